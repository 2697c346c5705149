//! The start of the program's exit.
#![forbid(unsafe_code)]

use crate::{libomp, process, threads, visit};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// Long enough for a driver to build a kernel. A longer kernel must not hold an exit up for ever.
const PATIENCE: Duration = Duration::from_secs(20);
/// Most exits are over by then. One that is not may be waiting for the threads that are held.
const HOLD: Duration = Duration::from_secs(2);

static HAS_BEGUN: AtomicBool = AtomicBool::new(false);
static HOLDS_THREADS: AtomicBool = AtomicBool::new(false);
static RELEASE_AT: OnceLock<Instant> = OnceLock::new();

/// True before `exit` unregisters any library that was registered at the last [`watch`].
pub fn has_begun() -> bool {
    HAS_BEGUN.load(Ordering::Relaxed)
}

/// Exit handlers run in reverse, and each library adds the one that unregisters it.
pub fn watch() {
    extern "C" fn begin() {
        HAS_BEGUN.store(true, Ordering::Relaxed);
    }
    process::at_exit(begin);
}

/// Makes the main thread's exit wait for regions that other threads are running. An OpenCL driver's
/// exit handlers destroy its compiler, even if it is in use.
pub fn await_regions() {
    extern "C" fn wait() {
        if visit::was_forked_at_work() || visit::is_inside() {
            return;
        }
        libomp::wait_for_deferred_regions();
        if visit::others_are_inside() {
            HOLDS_THREADS.store(true, Ordering::SeqCst);
            let start = Instant::now();
            sleep_while(|| visit::others_are_inside() && start.elapsed() < PATIENCE);
            RELEASE_AT.get_or_init(|| Instant::now() + HOLD);
        }
    }
    process::before_exit_handlers(wait);
}

/// Keeps a thread that goes on offloading out of the driver while that shuts down.
#[inline]
pub fn hold_other_threads() {
    #[cold]
    fn hold() {
        if !threads::is_main() && !visit::is_inside() {
            sleep_while(|| RELEASE_AT.get().is_none_or(|&release| Instant::now() < release));
        }
    }
    if HOLDS_THREADS.load(Ordering::Relaxed) {
        hold();
    }
}

fn sleep_while(condition: impl Fn() -> bool) {
    while condition() {
        std::thread::sleep(Duration::from_micros(100));
    }
}
