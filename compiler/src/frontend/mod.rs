//! Turns a compiler's spelling of OpenMP into the one form of [`crate::constructs`].

pub mod clang;
pub mod flang;
mod outline;
pub mod printf;
pub mod variadic;
