//! What the posed device's functions share: their arguments and their return values.

use crate::layer::{driver, report};
use crate::reply::store;
use opencl_sys::{CL_INVALID_OPERATION, CL_SUCCESS, cl_command_queue, cl_event, cl_int};
use std::ffi::c_void;
use std::ptr::{null, null_mut};

/// The error is an OpenCL code.
pub type Result<T> = std::result::Result<T, cl_int>;

/// Reports something that a real driver might let pass, and then compute wrongly.
pub fn violation(message: &str) -> cl_int {
    report(message);
    CL_INVALID_OPERATION
}

pub fn status(outcome: Result<()>) -> cl_int {
    outcome.err().unwrap_or(CL_SUCCESS)
}

pub fn checked(code: cl_int) -> Result<()> {
    if code == CL_SUCCESS { Ok(()) } else { Err(code) }
}

/// The return value of a command that has already run.
///
/// # Safety
/// The queue is live, and `event` is null or writable.
pub unsafe fn completed(
    outcome: Result<()>,
    queue: cl_command_queue,
    event: *mut cl_event,
) -> cl_int {
    if outcome.is_err() || event.is_null() {
        return status(outcome);
    }
    // SAFETY: the caller vouches for the queue and for `event`.
    unsafe { driver!(clEnqueueMarkerWithWaitList(queue, 0, null(), event)) }
}

/// The return value of a function that creates something.
///
/// # Safety
/// `code` is null or writable.
pub unsafe fn created(outcome: Result<u64>, code: *mut cl_int) -> *mut c_void {
    // SAFETY: the caller vouches that `code` is null or writable.
    unsafe { store(code, status(outcome.map(drop))) };
    outcome.map_or(null_mut(), |address| address as *mut c_void)
}

/// Looks `key` up in a list of pairs that ends in 0.
///
/// # Safety
/// `properties` is null or such a list.
pub unsafe fn property(mut properties: *const u64, key: u64) -> Option<u64> {
    // SAFETY: the caller vouches for the list, and this stops at its 0.
    unsafe {
        while properties.as_ref().is_some_and(|&found| found != 0) {
            if *properties == key {
                return Some(*properties.add(1));
            }
            properties = properties.add(2);
        }
    }
    None
}
