//! Waits for short kernels without sleeping. A CPU driver's wait sleeps, and waking from that is a
//! third of the cost of a small launch.

use super::event::DriverEvent;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// Beyond this, a sleep and its wake-up are a small part of the wait.
const TIMEOUT: Duration = Duration::from_micros(400);

#[derive(Default)]
pub struct Poller {
    was_short: AtomicBool,
}

impl Poller {
    /// The last wait was short, so the next one probably is.
    pub fn is_worthwhile(&self) -> bool {
        self.was_short.load(Relaxed)
    }

    /// Polls the event if that is worthwhile, and then calls `sleep`, which reports any failure.
    pub fn wait<T>(&self, event: Option<&DriverEvent>, sleep: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        if let Some(event) = event.filter(|event| event.may_poll && self.is_worthwhile()) {
            while event.is_running() && start.elapsed() < TIMEOUT {
                std::thread::yield_now();
            }
        }
        let outcome = sleep();
        self.was_short.store(start.elapsed() < TIMEOUT, Relaxed);
        outcome
    }
}
