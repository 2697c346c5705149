//! The values that every other layer uses.

pub mod address;
pub mod description;
pub mod error;
pub mod settings;
pub mod source;
pub mod stderr;
#[cfg(test)]
pub mod testing;
