//! When the driver can no longer be called: in a forked child, which lacks its threads and shares
//! its device handles with the parent, and for builds, once its exit handlers have run.

use ompzc_plugin_api::{Error, ErrorKind, Result};
use std::sync::atomic::{AtomicBool, Ordering};

static FORKED: AtomicBool = AtomicBool::new(false);
static EXITING: AtomicBool = AtomicBool::new(false);

/// From now on, a child cannot use the driver.
pub fn watch_for_forks() {
    extern "C" fn in_child() {
        FORKED.store(true, Ordering::Relaxed);
    }
    // SAFETY: a plugin is never unloaded.
    unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
}

/// Exit handlers run in reverse, so this notices exit before those that the driver has by now.
pub fn watch_for_exit() {
    extern "C" fn notice() {
        EXITING.store(true, Ordering::Relaxed);
    }
    at_exit(notice);
}

pub fn at_exit(handler: extern "C" fn()) {
    // SAFETY: a plugin is never unloaded, so the handler stays valid.
    unsafe { libc::atexit(handler) };
}

#[inline]
pub fn is_forked() -> bool {
    FORKED.load(Ordering::Relaxed)
}

#[inline]
pub fn check_driver() -> Result<()> {
    const WHY: &str = "an OpenCL driver does not survive fork; \
                       fork before the first use of a device, or exec after forking";
    if is_forked() { Err(Error::new(ErrorKind::Failed, WHY)) } else { Ok(()) }
}

pub fn check_compiler() -> Result<()> {
    const WHY: &str = "the program is exiting, and the driver's compiler has shut down; \
                       launch this kernel once before the exit handlers and destructors run";
    if EXITING.load(Ordering::Relaxed) { Err(Error::new(ErrorKind::Failed, WHY)) } else { Ok(()) }
}
