//! A driver's threads and device handles are not in a forked child, where a call would hang.

use ompzc_plugin_api::{Error, ErrorKind, Result};
use std::sync::atomic::{AtomicBool, Ordering};

static FORKED: AtomicBool = AtomicBool::new(false);

/// From now on, a child cannot use the driver.
pub fn watch() {
    extern "C" fn in_child() {
        FORKED.store(true, Ordering::Relaxed);
    }
    // SAFETY: a plugin is never unloaded.
    unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
}

#[inline]
pub fn check() -> Result<()> {
    const WHY: &str = "an OpenCL driver does not survive fork; \
                       fork before the first use of a device, or exec after forking";
    if FORKED.load(Ordering::Relaxed) { Err(Error::new(ErrorKind::Failed, WHY)) } else { Ok(()) }
}
