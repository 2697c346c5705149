//! The plugin table's queue: a driver's queue, whose work is grouped into submissions.
//!
//! The work since the last `submit` or `finish` is the open submission. It collects what its
//! commands use, and `submit` hands all that to the [`Timeline`], which keeps it until they end.

mod records;
mod scratch;
mod submission;
mod timeline;

pub use timeline::SubmissionEvent;

use crate::driver_queue::DriverQueue;
use crate::error::not_retryable;
use crate::lifetime;
use crate::memory::{Holder, Lease, Memory};
use ompzc_loader::opencl_image::scratch::{NUMBERS_AT, Needs};
use ompzc_plugin_api::{Direction, ErrorKind, Result, Transfer};
use scratch::Scratch;
use std::sync::Arc;
use submission::Resources;
use timeline::Timeline;

pub struct Queue {
    memory: Arc<Memory>,
    commands: DriverQueue,
    timeline: Arc<Timeline>,
    /// The queue runs its launches in order, so each has this block to itself. Between submissions
    /// the timeline has it, so that a thread which finds the device full can free it.
    scratch: Option<Scratch>,
    /// A launch of the open submission may print or fail, and says so in the scratch block.
    may_report: bool,
    open: Resources,
}

impl Queue {
    pub fn new(memory: &Arc<Memory>) -> Self {
        Self {
            memory: Arc::clone(memory),
            commands: DriverQueue::default(),
            timeline: Timeline::new(memory),
            scratch: None,
            may_report: false,
            open: Resources::default(),
        }
    }

    /// For adding to the open submission.
    #[inline]
    pub fn commands(&mut self) -> &mut DriverQueue {
        if !self.commands.is_idle() && self.timeline.has_ended() {
            self.commands.note_flushed_complete();
        }
        &mut self.commands
    }

    /// Keeps a lease until the open submission ends. Its first one covers all that later ones would.
    pub fn hold(&mut self, lease: Option<Lease>) {
        if self.open.lease.is_none() {
            self.open.lease = lease;
        }
    }

    /// The address of a scratch block of at least `bytes`, for the next launch.
    pub fn scratch(&mut self, needs: Needs, bytes: u64) -> Result<u64> {
        if self.scratch.is_none() {
            lifetime::check_driver()?;
            self.scratch = self.timeline.spare_scratch();
        }
        let address = match &self.scratch {
            Some(scratch) if bytes <= scratch.bytes() => scratch.address(),
            _ => self.replace_scratch(bytes)?,
        };
        self.may_report |= needs.reports;
        Ok(address)
    }

    #[cold]
    fn replace_scratch(&mut self, bytes: u64) -> Result<u64> {
        let memory = Arc::clone(&self.memory);
        if self.scratch.is_some() {
            self.free_scratch()?;
        }
        let scratch = match Scratch::new(&memory, self.commands(), bytes) {
            // The open submission's lease may be keeping freed blocks.
            Err(cause) if cause.kind == ErrorKind::OutOfMemory && self.open.lease.is_some() => {
                self.finish().and_then(|()| Scratch::new(&memory, self.commands(), bytes))
            }
            first_try => first_try,
        }?;
        Ok(self.scratch.insert(scratch).address())
    }

    /// Waits until no scratch block is in use, and frees them all.
    fn free_scratch(&mut self) -> Result<()> {
        self.finish()?;
        self.scratch = None;
        self.timeline.release_memory();
        Ok(())
    }

    #[inline]
    fn park_scratch(&mut self) {
        if let Some(scratch) = self.scratch.take() {
            self.timeline.park(scratch);
        }
    }

    /// Copies a launch's numbers to the scratch block, for a kernel with too many parameters.
    ///
    /// # Safety
    /// `scratch` is what [`Self::scratch`] just gave, and has room for the numbers.
    pub unsafe fn stage(&mut self, scratch: u64, numbers: Vec<u64>) -> Result<()> {
        let transfer = Transfer {
            direction: Direction::HostToDevice,
            destination: scratch + NUMBERS_AT,
            source: numbers.as_ptr() as u64,
            bytes: size_of_val(numbers.as_slice()) as u64,
        };
        self.open.staged.push(numbers);
        // SAFETY: the caller vouches for the destination, and the submission keeps the source.
        unsafe { self.memory.copy(&mut self.commands, &transfer) }
    }

    /// Holds back later work until `event` has ended.
    pub fn after(&mut self, event: &SubmissionEvent) -> Result<()> {
        match event.unless_ordered_before(&self.timeline) {
            Some(event) => self.commands.enqueue_barrier(self.memory.context()?, event),
            None => Ok(()),
        }
    }

    /// A submission that may report takes the scratch block with it, so that later launches cannot
    /// disturb what it left there.
    fn close(&mut self) -> Result<()> {
        if std::mem::take(&mut self.may_report) {
            self.open.reporting = self.scratch.take();
        }
        let Some(scratch) = &mut self.open.reporting else { return Ok(()) };
        // SAFETY: the submission keeps the block until the copy has ended.
        unsafe { scratch.fetch_status(&self.memory, &mut self.commands) }
    }

    /// `None` if all of the queue's work has ended.
    pub fn submit(&mut self) -> Result<Option<SubmissionEvent>> {
        if self.commands().is_idle() {
            return self.finish().map(|()| None);
        }
        match lifetime::check_driver().and(self.close()).and_then(|()| self.commands.flush()) {
            Ok(Some(event)) => {
                let event = self.timeline.push(event, std::mem::take(&mut self.open));
                self.park_scratch();
                Ok(Some(event))
            }
            outcome => self.end(outcome.map(drop)).map(|()| None),
        }
    }

    /// Waits for the queue and prints what its kernels printed. It fails if the open submission
    /// does, or if one did whose event was dropped unread.
    #[inline]
    pub fn finish(&mut self) -> Result<()> {
        let has_nothing = self.commands().is_idle() && !self.may_report && self.open.is_empty();
        if has_nothing && self.timeline.is_clear() {
            self.park_scratch();
            return Ok(());
        }
        let closed = self.close();
        self.end(closed)
    }

    fn end(&mut self, closed: Result<()>) -> Result<()> {
        let ran = closed.and(self.commands.finish()).map_err(not_retryable);
        let outcome = self.timeline.finish(std::mem::take(&mut self.open), ran);
        self.park_scratch();
        outcome
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // Unfinished work may be using the scratch block. Nobody is left to hear of a failure.
        if !lifetime::is_forked() {
            let _ = self.finish();
        }
    }
}
