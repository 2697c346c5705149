//! Native device images, for devices that execute inside the process: the built-in host device and
//! OpenCL CPU devices.
//!
//! Each load makes a fresh instance of the ELF image, so each device has its own globals. The crate
//! also has what else the runtime and the OpenCL plugin share: [`heap`] and [`trust`].

mod call;
pub mod heap;
mod instance;
mod namespace;
pub mod trust;

pub use call::NativeKernel;
pub use namespace::{Namespace, NativeImage};

/// Whether this build can run native images, which are x86-64 code.
pub const SUPPORTED: bool = cfg!(target_arch = "x86_64");
