//! The time that each thread has spent on building kernels, until the runtime asks for it.

#![forbid(unsafe_code)]

use ompzc_plugin_api::Build;
use std::cell::Cell;
use std::time::Instant;

// It has no destructor, so exit handlers can launch.
thread_local!(static UNREPORTED: Cell<Option<Build>> = const { Cell::new(None) });

/// This thread has been building since `start`.
pub fn add(start: Instant, is_cached: bool) {
    let earlier = UNREPORTED.get().unwrap_or(Build { duration_ns: 0, flags: Build::CACHED });
    UNREPORTED.set(Some(Build {
        duration_ns: earlier.duration_ns + start.elapsed().as_nanos() as u64,
        flags: if is_cached { earlier.flags } else { 0 },
    }));
}

pub fn take() -> Option<Build> {
    UNREPORTED.take()
}
