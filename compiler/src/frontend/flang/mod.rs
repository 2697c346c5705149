//! The device code of flang 22, as its front end writes it for amdgcn.
//!
//! Flang calls the same runtime as clang does. These steps rewrite what it spells differently, and
//! leave the rest to clang's.

pub mod arrays;
pub mod constructs;
mod contexts;
pub mod descriptors;
pub mod host;
pub mod library;
pub mod objects;
pub mod printing;
pub mod teams;
