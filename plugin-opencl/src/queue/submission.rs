//! What a submission owns, and how it ended.

#![forbid(unsafe_code)]

use super::scratch::Scratch;
use crate::driver_queue::DriverEvent;
use crate::memory::Lease;
use ompzc_plugin_api::Result;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

/// What must stay as it is until a submission's commands have ended.
#[derive(Default)]
pub struct Resources {
    /// The scratch block in which its kernels may have printed or failed.
    pub reporting: Option<Scratch>,
    /// The sources of copies that the plugin queued itself.
    pub staged: Vec<Vec<u64>>,
    pub lease: Option<Lease>,
}

impl Resources {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.reporting.is_none() && self.staged.is_empty() && self.lease.is_none()
    }
}

pub struct Submission {
    /// Of its last command.
    pub event: Arc<DriverEvent>,
    outcome: OnceLock<Result<()>>,
    was_read: AtomicBool,
}

impl Submission {
    pub fn new(event: Arc<DriverEvent>) -> Self {
        Self { event, outcome: OnceLock::new(), was_read: AtomicBool::new(false) }
    }

    pub fn has_ended(&self) -> bool {
        self.outcome.get().is_some()
    }

    pub fn end(&self, outcome: Result<()>) {
        self.outcome.get_or_init(|| outcome);
    }

    /// How it ended, for passing on to the runtime; `None` if it has not.
    pub fn read(&self) -> Option<Result<()>> {
        let outcome = self.outcome.get()?.clone();
        self.was_read.store(true, Relaxed);
        Some(outcome)
    }

    pub fn was_read(&self) -> bool {
        self.was_read.load(Relaxed)
    }
}
