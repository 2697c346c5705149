//! Tells a user at a terminal, once, why the program is slow to start.

#![forbid(unsafe_code)]

use std::io::{IsTerminal, Write};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

const QUIET_FOR: Duration = Duration::from_secs(2);
const NOTICE: &str = "ompzc: compiling kernels, which later runs will find in the cache; \
                      `ompzc precompile` does it beforehand\n";

static SPENT_NS: AtomicU64 = AtomicU64::new(0);
static IS_OVER: AtomicBool = AtomicBool::new(false);

/// For a process that shows its progress in another way.
pub fn forgo() {
    IS_OVER.store(true, Relaxed);
}

/// Gives the notice as soon as all such work together has taken too long, even in the middle of it.
pub fn while_compiling<T>(work: impl FnOnce() -> T) -> T {
    if IS_OVER.load(Relaxed) || !std::io::stderr().is_terminal() {
        return work();
    }
    let left = QUIET_FOR.saturating_sub(Duration::from_nanos(SPENT_NS.load(Relaxed)));
    std::thread::scope(|scope| {
        let (start, (_working, ended)) = (Instant::now(), mpsc::channel::<()>());
        let _ = std::thread::Builder::new().spawn_scoped(scope, move || {
            let is_due = ended.recv_timeout(left) == Err(RecvTimeoutError::Timeout);
            if is_due && !IS_OVER.swap(true, Relaxed) {
                let _ = std::io::stderr().write_all(NOTICE.as_bytes());
            }
        });
        let outcome = work();
        SPENT_NS.fetch_add(start.elapsed().as_nanos() as u64, Relaxed);
        outcome
    })
}
