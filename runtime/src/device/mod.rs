//! One open device. The mapping table decides, and this layer executes through a plugin.

mod backlog;
mod bad_access;
mod bounds;
mod catalog;
mod context;
pub mod copies;
mod descriptors;
mod duplicates;
mod exclusive;
mod executor;
mod extents;
mod imports;
pub mod inspection;
#[cfg(test)]
mod interleaving_tests;
mod kernel;
mod library;
pub mod loading;
mod lock;
pub mod memory;
pub mod presence;
mod private;
mod queue;
mod region;
mod state;
mod submission;
mod workspace;

pub use context::Device;
pub use executor::{Suspended, run, run_or_suspend};
pub use library::{ImageSet, Library};
pub use submission::{Action, Request};
pub use workspace::{Workspace, with_workspace};
