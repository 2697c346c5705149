//! The C interface of `libomptarget.so`. Each function decodes its arguments, makes one call and
//! translates the result.
//!
//! Their safety contract is the same throughout: the arguments are what the compiler emits, or what
//! the OpenMP specification demands of the routine.
#![allow(clippy::missing_safety_doc)]

mod constructs;
mod control;
mod copies;
mod decode;
mod interop;
mod legacy;
mod memory;
mod plans;
mod queries;

use crate::error::{self, Fault, Result};
use crate::source::Site;
use crate::visit::{self, Visit};
use std::ffi::{c_char, c_int};
use std::panic::{AssertUnwindSafe, catch_unwind};

const SUCCESS: c_int = 0;
const FAILURE: c_int = -1;

fn status(succeeded: bool) -> c_int {
    if succeeded { SUCCESS } else { FAILURE }
}

/// libomp's `ident_t`.
#[repr(C)]
pub struct Ident {
    reserved: [i32; 4],
    source: *const c_char,
}

/// # Safety
/// `ident` is null or valid, and its text lives as long as the code that passed it.
#[inline]
unsafe fn site(ident: *const Ident) -> Site {
    // SAFETY: the caller's promise.
    unsafe { ident.as_ref().map_or(Site::default(), |ident| Site::new(ident.source)) }
}

/// Runs the body of an entry point. An error or a panic ends the program with a message.
#[inline]
fn at_site<T>(site: Site, body: impl FnOnce() -> Result<T>) -> T {
    if visit::was_forked_at_work() {
        error::fatal(&Fault::ForkedAtWork.into(), site);
    }
    crate::ending::hold_other_threads();
    let _visit = Visit::begin();
    match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(value)) => value,
        Ok(Err(error)) => error::fatal(&error, site),
        Err(_) => error::fatal(&Fault::Panic.into(), site),
    }
}

/// As [`at_site`], for an entry point that is told no source line.
#[inline]
fn guarded<T>(body: impl FnOnce() -> Result<T>) -> T {
    at_site(Site::default(), body)
}
