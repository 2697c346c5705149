//! A queue's submissions in flight, shared between the queue and their events.
//!
//! Whichever thread first sees a submission's commands complete retires it, after all earlier ones:
//! it prints the kernels' output, records the outcome, and releases what the submission owned.

#![forbid(unsafe_code)]

use super::scratch::Scratch;
use super::submission::{Resources, Submission};
use crate::driver_queue::{DriverEvent, DriverQueue, Poller};
use crate::lifetime;
use crate::memory::{Holder, Memory};
use ompzc_plugin_api::{Event, Result};
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

/// Each submission that may report owns a scratch block of some megabytes. With this many in flight,
/// the next launch that needs a block waits for the oldest.
const MAX_REPORTING: usize = 4;

pub struct Timeline {
    memory: Arc<Memory>,
    state: Mutex<State>,
    /// These two let the queue look without the lock.
    in_flight: AtomicUsize,
    has_failures: AtomicBool,
    poller: Poller,
}

#[derive(Default)]
struct State {
    /// Oldest first.
    in_flight: VecDeque<(Arc<Submission>, Resources)>,
    /// Those of them that own a scratch block.
    reporting: VecDeque<Arc<Submission>>,
    /// Retired submissions whose failure the runtime may not have read yet.
    failed: Vec<Arc<Submission>>,
    /// The queue's scratch block between two submissions. Those in flight may be using it.
    parked_scratch: Option<Scratch>,
    spare_scratch: Vec<Scratch>,
    /// Fetches printed text, without waiting behind the queue's later work.
    reader: DriverQueue,
}

impl Timeline {
    pub fn new(memory: &Arc<Memory>) -> Arc<Self> {
        let (state, in_flight, has_failures, poller) = Default::default();
        let timeline =
            Arc::new(Self { memory: Arc::clone(memory), state, in_flight, has_failures, poller });
        memory.add_holder(Arc::<Self>::downgrade(&timeline));
        timeline
    }

    /// Whether every submission has been retired.
    #[inline]
    pub fn has_ended(&self) -> bool {
        self.in_flight.load(Ordering::Acquire) == 0
    }

    /// Whether [`Self::finish`] would find nothing to do for earlier submissions.
    #[inline]
    pub fn is_clear(&self) -> bool {
        self.has_ended() && !self.has_failures.load(Ordering::Relaxed)
    }

    pub fn push(self: &Arc<Self>, event: Arc<DriverEvent>, owned: Resources) -> SubmissionEvent {
        let submission = Arc::new(Submission::new(event));
        let (mut state, has_output) = (self.state.lock(), owned.reporting.is_some());
        if has_output {
            state.reporting.push_back(Arc::clone(&submission));
        }
        state.in_flight.push_back((Arc::clone(&submission), owned));
        self.in_flight.fetch_add(1, Ordering::Relaxed);
        SubmissionEvent { timeline: Arc::clone(self), submission, has_output }
    }

    /// Keeps the queue's scratch block. All work that uses it has been pushed, or has ended.
    pub fn park(&self, scratch: Scratch) {
        self.state.lock().parked_scratch = Some(scratch);
    }

    /// The parked block, or one that a retired submission has given back. `None` means: allocate one.
    pub fn spare_scratch(&self) -> Option<Scratch> {
        let mut state = self.state.lock();
        if state.parked_scratch.is_some() {
            return state.parked_scratch.take();
        }
        if state.spare_scratch.is_empty()
            && let Some(oldest) = state.reporting.front().cloned()
            && (state.reporting.len() >= MAX_REPORTING || !oldest.event.is_running())
        {
            drop(state);
            self.wait(&oldest);
            state = self.state.lock();
        }
        state.spare_scratch.pop()
    }

    fn wait(&self, submission: &Submission) {
        let ran = self.poller.wait(Some(&submission.event), || submission.event.wait());
        self.retire_through(submission, ran);
    }

    /// `ran` is what the driver said of the commands of `last`.
    fn retire_through(&self, last: &Submission, ran: Result<()>) {
        let mut state = self.state.lock();
        while !last.has_ended()
            && let Some((oldest, owned)) = state.in_flight.pop_front()
        {
            let ran = if std::ptr::eq(&*oldest, last) { ran.clone() } else { oldest.event.wait() };
            self.retire(&mut state, oldest, owned, ran);
        }
    }

    fn retire(&self, state: &mut State, it: Arc<Submission>, owned: Resources, ran: Result<()>) {
        if owned.reporting.is_some() {
            state.reporting.pop_front();
        }
        let outcome = self.release(state, owned, ran);
        if outcome.is_err() {
            state.failed.push(Arc::clone(&it));
            self.has_failures.store(true, Ordering::Relaxed);
        }
        // In this order, a thread that has read the last outcome finds the queue idle.
        self.in_flight.fetch_sub(1, Ordering::Release);
        it.end(outcome);
    }

    /// The scratch block of a failed submission is freed, since a kernel that stops half-way leaves
    /// the block's reduction counters non-zero.
    fn release(&self, state: &mut State, owned: Resources, ran: Result<()>) -> Result<()> {
        ran?;
        if let Some(scratch) = owned.reporting {
            scratch.report(&self.memory, &mut state.reader)?;
            // Many large blocks would keep memory from the program.
            if scratch.is_small() || state.spare_scratch.is_empty() {
                state.spare_scratch.push(scratch);
            }
        }
        Ok(())
    }

    /// Retires everything, and last the open submission. The driver's queue has been finished, and
    /// `ran` says how that went.
    pub fn finish(&self, open: Resources, ran: Result<()>) -> Result<()> {
        if self.is_clear() && open.reporting.is_none() {
            return ran;
        }
        lifetime::check_driver()?;
        let mut state = self.state.lock();
        while let Some((oldest, owned)) = state.in_flight.pop_front() {
            let ran = oldest.event.wait();
            self.retire(&mut state, oldest, owned, ran);
        }
        let own = self.release(&mut state, open, ran);
        state.failed.retain(|failed| !failed.was_read());
        let abandoned = state.failed.iter().position(|failed| Arc::strong_count(failed) == 1);
        let earlier = abandoned.and_then(|index| state.failed.remove(index).read());
        self.has_failures.store(!state.failed.is_empty(), Ordering::Relaxed);
        earlier.unwrap_or(own)
    }
}

impl Holder for Timeline {
    fn scratch_bytes(&self) -> u64 {
        let state = self.state.lock();
        let reporting = state.in_flight.iter().filter_map(|(_, owned)| owned.reporting.as_ref());
        let others = state.parked_scratch.iter().chain(&state.spare_scratch);
        reporting.chain(others).map(Scratch::bytes).sum()
    }

    fn release_memory(&self) {
        if lifetime::is_forked() {
            return;
        }
        let last = self.state.lock().in_flight.back().map(|(it, _)| Arc::clone(it));
        if let Some(last) = last {
            self.wait(&last);
        }
        let mut state = self.state.lock();
        let is_idle = state.in_flight.is_empty();
        let blocks =
            (state.parked_scratch.take_if(|_| is_idle), std::mem::take(&mut state.spare_scratch));
        // The driver is called with no lock held.
        drop(state);
        drop(blocks);
    }
}

/// The runtime's handle on a submission.
pub struct SubmissionEvent {
    timeline: Arc<Timeline>,
    submission: Arc<Submission>,
    has_output: bool,
}

impl SubmissionEvent {
    /// The driver's event, unless later work on `timeline` is sure to come after it anyway.
    pub(super) fn unless_ordered_before(&self, timeline: &Arc<Timeline>) -> Option<&DriverEvent> {
        let is_ordered = self.submission.has_ended() || Arc::ptr_eq(&self.timeline, timeline);
        (!is_ordered).then(|| &*self.submission.event)
    }
}

impl Event for SubmissionEvent {
    fn has_output(&self) -> bool {
        self.has_output
    }

    fn poll(&self) -> Result<bool> {
        let Self { timeline, submission, .. } = self;
        if !submission.has_ended() {
            lifetime::check_driver()?;
            if !submission.event.is_running() {
                timeline.retire_through(submission, submission.event.wait());
            }
        }
        submission.read().transpose().map(|ended| ended.is_some())
    }

    fn wait(&self) -> Result<()> {
        loop {
            if let Some(outcome) = self.submission.read() {
                return outcome;
            }
            lifetime::check_driver()?;
            self.timeline.wait(&self.submission);
        }
    }
}
