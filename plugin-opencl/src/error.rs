//! Driver status codes as plugin errors.

use ompzc_plugin_api::{Error, ErrorKind, Result};
use opencl3::error_codes::{
    CL_INVALID_BUFFER_SIZE, CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY,
    CL_OUT_OF_RESOURCES, ClError, error_text,
};

pub trait DriverResult<T> {
    /// Names the driver call that gave this result.
    fn during(self, call: &'static str) -> Result<T>;
}

impl<T, E: Into<ClError>> DriverResult<T> for std::result::Result<T, E> {
    fn during(self, call: &'static str) -> Result<T> {
        self.map_err(|cause| {
            let ClError(code) = cause.into();
            let kind = match code {
                CL_MEM_OBJECT_ALLOCATION_FAILURE
                | CL_OUT_OF_RESOURCES
                | CL_OUT_OF_HOST_MEMORY
                | CL_INVALID_BUFFER_SIZE => ErrorKind::OutOfMemory,
                _ => ErrorKind::Failed,
            };
            Error::new(kind, format!("{call} failed with {} ({code})", error_text(code)))
        })
    }
}
