//! Driver status codes as plugin errors, and warnings.

use ompzc_plugin_api::{Error, ErrorKind, Result};
use opencl3::error_codes::{
    CL_INVALID_BUFFER_SIZE, CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY,
    CL_OUT_OF_RESOURCES, ClError, error_text,
};
use std::io::Write;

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
            // Few programs use SVM, so it is the least tested part of some drivers.
            let is_svm = call.contains("SVM") || call == "clSetKernelExecInfo";
            let advice = if is_svm { "; OMPZC_MEMORY=buffer does without SVM" } else { "" };
            Error::new(kind, format!("{call} failed with {} ({code}){advice}", error_text(code)))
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

/// For a failure after which work may have run or been lost. The runtime answers a shortage of
/// memory by trying again, so it must not look like one.
pub fn not_retryable(cause: Error) -> Error {
    Error { kind: ErrorKind::Failed, ..cause }
}

/// A closed stderr must not stop the program, as `eprintln!` would.
pub fn warn(message: std::fmt::Arguments<'_>) {
    let _ = std::io::stderr().write_all(format!("ompzc: warning: {message}\n").as_bytes());
}

/// Calls a libOpenCL function that returns a status. cl3's wrappers would make an event for every
/// command, wanted or not.
macro_rules! driver_call {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        let library = cl3::load_library().as_ref().ok();
        let code = library.and_then(|library| library.$function($($argument),*));
        $crate::error::status(stringify!($function), code)
    }};
}
pub(crate) use driver_call;
