//! Waits for short kernels without sleeping. A CPU driver's `clFinish` sleeps, and waking from that
//! is a third of the cost of a small launch.

use crate::owned::Owned;
use opencl3::event::{CL_COMPLETE, Event};
use std::time::{Duration, Instant};

/// Beyond this, a sleep and its wake-up are a small part of the wait.
const PATIENCE: Duration = Duration::from_micros(400);

#[derive(Default)]
pub struct Poller {
    /// The last wait was short, so the next one probably is.
    pub is_worthwhile: bool,
    /// Of the last kernel on the queue.
    pub event: Option<Owned<Event>>,
}

impl Poller {
    /// Polls the event if there is one, and then calls `finish`, which reports any failure.
    pub fn wait<T>(&mut self, finish: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        if let Some(event) = self.event.take() {
            let is_running = || event.command_execution_status().is_ok_and(|it| it.0 > CL_COMPLETE);
            while is_running() && start.elapsed() < PATIENCE {
                std::thread::yield_now();
            }
        }
        let outcome = finish();
        self.is_worthwhile = start.elapsed() < PATIENCE;
        outcome
    }
}
