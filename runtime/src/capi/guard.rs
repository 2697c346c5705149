//! What every entry point does around its work.

use crate::base::error::{Error, Fault, Result};
use crate::base::source::Location;
use crate::base::stderr;
use crate::os::lifecycle::{self, EntryGuard};
use crate::os::{running, stdio};
use crate::trace::{self, Event};
use std::ffi::{c_char, c_int};
use std::panic::{AssertUnwindSafe, catch_unwind};

pub const SUCCESS: c_int = 0;
pub const FAILURE: c_int = -1;

pub fn status(succeeded: bool) -> c_int {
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
pub unsafe fn location(ident: *const Ident) -> Location {
    // SAFETY: the caller promises that the ident is valid, and that its text lasts.
    unsafe { ident.as_ref().map_or(Location::default(), |ident| Location::new(ident.source)) }
}

/// Runs the body of an entry point. An error or a panic ends the program with a message.
#[inline]
pub fn guarded_at<T>(location: Location, body: impl FnOnce() -> Result<T>) -> T {
    if lifecycle::was_forked_while_busy() {
        fatal(&Fault::ForkedWhileBusy.into(), location);
    }
    lifecycle::park_during_exit();
    or_fatal(location, body)
}

/// As [`guarded_at`], for work that an exit waits for, and so must not park.
#[inline]
pub fn or_fatal<T>(location: Location, body: impl FnOnce() -> Result<T>) -> T {
    let _guard = EntryGuard::new();
    match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(value)) => value,
        Ok(Err(error)) => fatal(&error, location),
        Err(_) => fatal(&Fault::Panic.into(), location),
    }
}

/// Prints one message and ends the program with status 1.
///
/// Exit handlers do not run: they may offload, and the table may be half changed and locked.
#[cold]
fn fatal(error: &Error, location: Location) -> ! {
    lifecycle::claim_termination();
    let mut message = error.message(location);
    if let Some(note) = error.failed_device().and_then(running::note_on_failure) {
        message += &format!("; {note}");
    }
    trace::announce(&Event::Error { message: &message });
    stdio::flush();
    stderr::print_line(&format!("ompzc: error: {message}"));
    // SAFETY: no preconditions.
    unsafe { libc::_exit(1) }
}

/// As [`guarded_at`], for an entry point that is told no source line.
#[inline]
pub fn guarded<T>(body: impl FnOnce() -> Result<T>) -> T {
    guarded_at(Location::default(), body)
}
