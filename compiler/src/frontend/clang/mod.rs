//! The device code of clang 19 to 23, as its front end writes it for amdgcn.
//!
//! A call that no step here rewrites is served by the device runtime, or else refused by the printer.

mod collapse;
pub mod doacross;
mod fused;
pub mod library;
pub mod loops;
pub mod mends;
pub mod objects;
pub mod reductions;
pub mod regions;
mod scaffolding;
pub mod symbols;
mod tasks;
