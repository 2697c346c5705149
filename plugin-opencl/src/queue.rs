//! An in-order queue that reaches the driver only when there is something to enqueue.

use crate::error::DriverResult;
use crate::kernels::{Numbers, Scratch};
use crate::memory::{Block, Uploads};
use crate::owned::Owned;
use crate::polling::Poller;
use crate::stopwatch::Stopwatch;
use ompzc_plugin_api::{Error, ErrorKind, Result, Timing, Transfer};
use opencl3::command_queue::{CL_QUEUE_PROFILING_ENABLE, CommandQueue};
use opencl3::context::Context;
use std::collections::HashMap;
use std::sync::Arc;

/// Of `cl_intel_exec_by_local_thread`.
const CL_QUEUE_THREAD_LOCAL_EXEC_ENABLE_INTEL: u64 = 1 << 31;

#[derive(Default)]
pub struct Queue {
    driver_queue: Option<Owned<CommandQueue>>,
    /// Runs its commands on the thread that enqueues them.
    local_queue: Option<Owned<CommandQueue>>,
    unfinished: bool,
    /// The program has the driver's queue, and may put work on it at any time.
    handed_out: bool,
    stopwatch: Stopwatch,
    /// Blocks that unfinished launches named to the driver, by address.
    held: HashMap<u64, Arc<Block>>,
    pub scratch: Scratch,
    pub numbers: Numbers,
    pub uploads: Uploads,
    pub poller: Poller,
}

impl Queue {
    /// True when work done on this thread now would keep the queue's order.
    pub fn is_idle(&self) -> bool {
        !self.unfinished
    }

    /// The unfinished copies to the device, if nothing else is unfinished.
    pub fn only_uploads(&self) -> Option<&[Transfer]> {
        self.uploads.if_alone().filter(|_| !self.handed_out)
    }

    /// The driver's queue, for work that `finish` must then wait for.
    pub fn for_work(&mut self, context: &Context) -> Result<&CommandQueue> {
        let properties = if self.stopwatch.in_use { CL_QUEUE_PROFILING_ENABLE } else { 0 };
        let queue = match self.driver_queue.take() {
            Some(queue) => queue,
            None => create(context, properties)?,
        };
        self.unfinished = true;
        self.uploads.note_command();
        let queue = self.driver_queue.insert(queue);
        self.stopwatch.before_command(queue)?;
        Ok(queue)
    }

    /// Whether [`Self::run_here`] would keep the queue's order and its timings.
    pub fn can_run_here(&self) -> bool {
        self.is_idle() && !self.stopwatch.in_use
    }

    /// Runs what `enqueue` adds to its end, without waking the driver's threads. The device has
    /// `cl_intel_exec_by_local_thread`.
    pub fn run_here(
        &mut self,
        context: &Context,
        enqueue: impl FnOnce(&CommandQueue) -> Result<()>,
    ) -> Result<()> {
        let queue = match self.local_queue.take() {
            Some(queue) => queue,
            None => create(context, CL_QUEUE_THREAD_LOCAL_EXEC_ENABLE_INTEL)?,
        };
        let queue = self.local_queue.insert(queue);
        let outcome = enqueue(queue).and(queue.finish().during("clFinish"));
        self.numbers.recycle();
        outcome
    }

    pub fn start_timing(&mut self) -> Result<()> {
        // Profiling is chosen when a queue is made.
        if !self.stopwatch.in_use && !self.handed_out {
            self.finish()?;
            self.driver_queue = None;
        }
        self.stopwatch.start();
        Ok(())
    }

    pub fn stop_timing(&mut self) -> Result<()> {
        self.unfinished |= self.stopwatch.stop(self.driver_queue.as_deref())?;
        Ok(())
    }

    pub fn take_timing(&mut self) -> Option<Timing> {
        self.stopwatch.take()
    }

    pub fn hand_out(&mut self, context: &Context) -> Result<&CommandQueue> {
        self.handed_out = true;
        self.for_work(context)
    }

    /// Keeps `blocks` allocated until the queue is finished.
    pub fn hold(&mut self, blocks: Vec<Arc<Block>>) {
        self.held.extend(blocks.into_iter().map(|block| (block.address, block)));
    }

    #[inline]
    pub fn finish(&mut self) -> Result<()> {
        match &self.driver_queue {
            Some(queue) if self.unfinished => {
                self.unfinished = self.handed_out;
                let outcome = self.poller.wait(|| queue.finish()).during("clFinish");
                self.held.clear();
                self.numbers.recycle();
                self.uploads.clear();
                // Queued work may be lost, so this must not look like a shortage that a retry mends.
                outcome.map_err(|cause| Error::new(ErrorKind::Failed, cause))
            }
            _ => Ok(()),
        }
    }
}

fn create(context: &Context, properties: u64) -> Result<Owned<CommandQueue>> {
    CommandQueue::create_default(context, properties).map(Owned::new).during("clCreateCommandQueue")
}
