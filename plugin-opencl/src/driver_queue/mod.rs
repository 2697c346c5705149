//! An in-order OpenCL command queue, which is made only when there is something to enqueue.

mod event;
mod polling;
mod profiler;
mod uploads;

pub use event::DriverEvent;
pub use polling::Poller;
pub use uploads::Effect;

use crate::error::{DriverResult, driver_call, not_retryable};
use crate::owned::Owned;
use ompzc_plugin_api::{Result, Timing, Transfer};
use opencl_sys::{cl_command_queue, cl_event};
use opencl3::command_queue::{CL_QUEUE_PROFILING_ENABLE, CommandQueue};
use opencl3::context::Context;
use profiler::Profiler;
use std::ptr::{null, null_mut};
use std::sync::Arc;
use uploads::Uploads;

/// Of `cl_intel_exec_by_local_thread`.
const CL_QUEUE_THREAD_LOCAL_EXEC_ENABLE_INTEL: u64 = 1 << 31;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    #[default]
    Idle,
    /// Every unfinished command comes before the event that [`DriverQueue::flush`] last gave.
    Flushed,
    Open,
}

#[derive(Default)]
pub struct DriverQueue {
    queue: Option<Owned<CommandQueue>>,
    /// Runs its commands on the thread that enqueues them.
    local_queue: Option<Owned<CommandQueue>>,
    state: State,
    /// The program has the queue through `interop`, and may put work on it at any time.
    is_exported: bool,
    /// The last work ended in `flush`, so the next probably will. Each command is then asked for an
    /// event, since a marker would cost as much as a small kernel.
    wants_events: bool,
    /// The event of the last command, if that has one.
    last: Option<Arc<DriverEvent>>,
    profiler: Profiler,
    uploads: Uploads,
    poller: Poller,
}

impl DriverQueue {
    /// True when work done on this thread now would keep the queue's order.
    #[inline]
    pub fn is_idle(&self) -> bool {
        self.state == State::Idle
    }

    /// Puts one command on the queue. `command` gets the queue and the place for an event, or null.
    pub fn enqueue(
        &mut self,
        context: &Context,
        command: impl FnOnce(cl_command_queue, *mut cl_event) -> Result<()>,
    ) -> Result<()> {
        // A copy behind a short kernel is probably short too.
        let may_poll = self.last.as_ref().is_some_and(|event| event.may_poll);
        self.enqueue_kernels(context, may_poll, command)
    }

    /// Like [`Self::enqueue`], for one or more commands, of which the last gives the event.
    /// `may_poll` says that a thread which spins on the event takes nothing from the work.
    pub fn enqueue_kernels(
        &mut self,
        context: &Context,
        may_poll: bool,
        commands: impl FnOnce(cl_command_queue, *mut cl_event) -> Result<()>,
    ) -> Result<()> {
        let (queue, mut event) = (self.open(context)?, null_mut());
        let is_watched = self.wants_events || (may_poll && self.poller.is_worthwhile());
        commands(queue, if is_watched { &raw mut event } else { null_mut() })?;
        self.last = DriverEvent::adopt(event, may_poll).map(Arc::new);
        Ok(())
    }

    /// Holds back later commands until `event`, whose own queue has been flushed, is complete.
    pub fn enqueue_barrier(&mut self, context: &Context, event: &DriverEvent) -> Result<()> {
        self.enqueue(context, |queue, out| {
            driver_call!(clEnqueueBarrierWithWaitList(queue, 1, &event.get(), out))
        })
    }

    /// The driver's queue, for a command that `finish` must then wait for.
    fn open(&mut self, context: &Context) -> Result<cl_command_queue> {
        let properties = if self.profiler.in_use { CL_QUEUE_PROFILING_ENABLE } else { 0 };
        let queue = get_or_create(&mut self.queue, context, properties)?;
        (self.state, self.last) = (State::Open, None);
        self.uploads.note_command();
        self.profiler.before_command(queue)?;
        Ok(queue.get())
    }

    /// Gives the queue to the program.
    pub fn export(&mut self, context: &Context) -> Result<cl_command_queue> {
        self.is_exported = true;
        self.open(context)
    }

    /// The last command was this copy to the device.
    pub fn note_upload(&mut self, transfer: &Transfer) {
        self.uploads.note_upload(transfer);
    }

    /// What the unfinished commands will do to a range of device memory.
    pub fn effect_on(&self, start: u64, end: u64) -> Effect {
        if self.is_exported { Effect::Unknown } else { self.uploads.effect_on(start, end) }
    }

    /// Whether [`Self::run_here`] would keep the queue's order and its timings.
    pub fn can_run_here(&self) -> bool {
        self.is_idle() && !self.profiler.in_use
    }

    /// Runs `commands` to their end, without waking the driver's threads. The device has
    /// `cl_intel_exec_by_local_thread`.
    pub fn run_here(
        &mut self,
        context: &Context,
        commands: impl FnOnce(cl_command_queue, *mut cl_event) -> Result<()>,
    ) -> Result<()> {
        let properties = CL_QUEUE_THREAD_LOCAL_EXEC_ENABLE_INTEL;
        let queue = get_or_create(&mut self.local_queue, context, properties)?;
        commands(queue.get(), null_mut()).and(queue.finish().during("clFinish"))
    }

    pub fn start_timing(&mut self) -> Result<()> {
        // Profiling is chosen when a queue is made.
        if !self.profiler.in_use && !self.is_exported {
            self.finish()?;
            self.queue = None;
        }
        self.profiler.start();
        Ok(())
    }

    /// Leaves what has happened so far out of the timing that is running.
    #[inline]
    pub fn restart_timing(&mut self) {
        self.profiler.restart();
    }

    pub fn stop_timing(&mut self) -> Result<()> {
        if self.profiler.stop(self.queue.as_deref())? {
            (self.state, self.last) = (State::Open, None);
        }
        Ok(())
    }

    pub fn take_timing(&mut self) -> Option<Timing> {
        self.profiler.take()
    }

    /// Starts the unfinished commands, and returns an event that is complete once they all are.
    /// `None` if there are none.
    pub fn flush(&mut self) -> Result<Option<Arc<DriverEvent>>> {
        let queue = match &self.queue {
            Some(queue) if self.state == State::Open => queue.get(),
            _ => return Ok(self.last.clone()),
        };
        if self.last.is_none() || self.is_exported {
            let mut event = null_mut();
            driver_call!(clEnqueueMarkerWithWaitList(queue, 0, null(), &mut event))?;
            self.last = DriverEvent::adopt(event, false).map(Arc::new);
        }
        // OpenCL 3.0, 5.15: without a flush the commands need never start, and no other queue may
        // wait for their events.
        driver_call!(clFlush(queue))?;
        self.wants_events = true;
        if !self.is_exported {
            self.state = State::Flushed;
        }
        // The caller may free the sources of these copies as soon as it sees their event complete.
        self.uploads.forget_sources();
        Ok(self.last.clone())
    }

    /// Starts the commands so far, for a caller that has work of its own before it finishes the queue.
    pub fn start(&mut self) -> Result<()> {
        let queue = self.queue.as_ref().filter(|_| !self.is_idle());
        queue.map_or(Ok(()), |queue| driver_call!(clFlush(queue.get())))
    }

    /// The event that `flush` last gave is complete.
    #[inline]
    pub fn note_flushed_complete(&mut self) {
        if self.state == State::Flushed {
            self.note_complete();
        }
    }

    /// Waits for every command.
    #[inline]
    pub fn finish(&mut self) -> Result<()> {
        if self.is_idle() { Ok(()) } else { self.wait() }
    }

    fn wait(&mut self) -> Result<()> {
        let Some(queue) = &self.queue else { return Ok(()) };
        crate::lifetime::check_driver()?;
        let polled = self.last.as_deref().filter(|event| event.may_poll);
        let flushed = polled.map_or(Ok(()), |_| driver_call!(clFlush(queue.get())));
        let finished = self.poller.wait(polled, || queue.finish().during("clFinish"));
        self.wants_events = false;
        self.note_complete();
        flushed.and(finished).map_err(not_retryable)
    }

    fn note_complete(&mut self) {
        self.state = if self.is_exported { State::Open } else { State::Idle };
        self.last = None;
        self.uploads.clear();
    }
}

fn get_or_create<'a>(
    slot: &'a mut Option<Owned<CommandQueue>>,
    context: &Context,
    properties: u64,
) -> Result<&'a CommandQueue> {
    match slot {
        Some(queue) => Ok(queue),
        None => {
            let queue = CommandQueue::create_default(context, properties);
            Ok(slot.insert(Owned::new(queue.during("clCreateCommandQueue")?)))
        }
    }
}
