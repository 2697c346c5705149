//! Writes results to the places that an OpenCL call was given.

use opencl_sys::{CL_INVALID_VALUE, CL_SUCCESS, cl_int};
use std::ffi::c_void;

/// Where an OpenCL query wants its answer.
pub struct Reply {
    pub capacity: usize,
    pub value: *mut c_void,
    pub size: *mut usize,
}

impl Reply {
    /// # Safety
    /// The fields are those of a valid query.
    pub unsafe fn give(self, bytes: &[u8]) -> cl_int {
        if !self.value.is_null() && self.capacity < bytes.len() {
            return CL_INVALID_VALUE;
        }
        // SAFETY: a valid query's places are null or writable, and the value fits.
        unsafe {
            if !self.value.is_null() {
                self.value.cast::<u8>().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
            }
            store(self.size, bytes.len());
        }
        CL_SUCCESS
    }
}

/// # Safety
/// `place` is null or writable.
pub unsafe fn store<T>(place: *mut T, value: T) {
    if !place.is_null() {
        // SAFETY: a valid query's places are null or writable, and the value fits.
        unsafe { place.write(value) };
    }
}
