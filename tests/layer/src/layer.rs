//! The layer's settings and the driver below it, and how it tells of a broken rule.

use crate::settings::Settings;
use opencl_sys::cl_icd::cl_icd_dispatch;
use std::io::Write;
use std::sync::OnceLock;

/// The exit status of a program that the layer stops.
const STOPPED: i32 = 70;

pub struct Layer {
    pub driver: cl_icd_dispatch,
    pub settings: Settings,
}

pub static LAYER: OnceLock<Layer> = OnceLock::new();

pub fn layer() -> &'static Layer {
    LAYER.get().unwrap_or_else(|| stop("the layer was called before clInitLayer"))
}

pub fn report(message: &str) {
    let _ = writeln!(std::io::stderr(), "ompzc-test-layer: {message}");
}

pub fn stop(message: &str) -> ! {
    report(message);
    // SAFETY: ending the process is always sound.
    unsafe { libc::_exit(STOPPED) }
}

/// Calls the driver under the layer. The arguments must be valid for that function.
macro_rules! driver {
    ($function:ident($($argument:expr),* $(,)?)) => {
        match $crate::layer::layer().driver.$function {
            Some(function) => function($($argument),*),
            None => $crate::layer::stop(concat!("the loader has no ", stringify!($function))),
        }
    };
}
pub(crate) use driver;
