//! The C interface of `libomptarget.so`. Each function decodes its arguments, makes one call and
//! translates the result.
//!
//! Their safety contract is the same throughout, and is called the C contract here: the arguments
//! are what the compiler emits, or what the OpenMP specification demands of the routine's caller.
#![allow(clippy::missing_safety_doc)]

mod buffers;
mod constructs;
mod control;
mod copies;
mod decode;
mod descriptor;
mod flang;
mod guard;
mod interop;
mod legacy;
mod memory;
mod plans;
mod queries;
