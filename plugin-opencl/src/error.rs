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

/// The outcome of a function that returns a status; `None` if the driver does not have it.
pub fn status(call: &'static str, code: Option<i32>) -> Result<()> {
    match code {
        Some(0) => Ok(()),
        Some(code) => Err(code).during(call),
        None => Err(missing(call)),
    }
}

pub fn missing(call: &'static str) -> Error {
    Error::new(ErrorKind::Unsupported, format!("the OpenCL driver has no {call}"))
}

/// Calls a libOpenCL function that returns a status. cl3's wrappers would make an event for every
/// command, which nothing here waits on.
macro_rules! driver_call {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        let library = cl3::load_library().as_ref().ok();
        let code = library.and_then(|library| library.$function($($argument),*));
        $crate::error::status(stringify!($function), code)
    }};
}
pub(crate) use driver_call;
