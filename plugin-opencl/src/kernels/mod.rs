//! Runs opencl images: builds their OpenCL C, keeps their globals, and launches their kernels.

pub mod build_time;
mod built;
mod entry;
mod environment;
mod image;
mod inputs;
mod launch;
mod load;
mod overrides;
mod plan;
mod precompile;
mod profile;
mod program;
mod vendor;

pub use image::SourceImage;
pub use launch::SourceKernel;
pub use load::load;
pub use precompile::precompile;
