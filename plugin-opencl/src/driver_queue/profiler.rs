//! Times work on a queue by the device's clock, with a marker event before it and one after.

use crate::error::DriverResult;
use crate::owned::Owned;
use ompzc_plugin_api::{Result, Timing};
use opencl3::command_queue::CommandQueue;
use opencl3::event::Event;
use std::collections::VecDeque;

#[derive(Default)]
pub struct Profiler {
    /// It has been used, so the driver's queue is made with profiling.
    pub in_use: bool,
    running: bool,
    /// Set at the first command. Work done on the calling thread needs no marker.
    before: Option<Owned<Event>>,
    intervals: VecDeque<Option<[Owned<Event>; 2]>>,
}

fn mark(queue: &CommandQueue) -> Result<Owned<Event>> {
    // SAFETY: the marker waits for no event but the queue's own earlier commands.
    let marker = unsafe { queue.enqueue_marker_with_wait_list(&[]) };
    marker.map(Owned::new).during("clEnqueueMarkerWithWaitList")
}

impl Profiler {
    pub fn start(&mut self) {
        (self.in_use, self.running) = (true, true);
    }

    #[inline]
    pub fn restart(&mut self) {
        self.before = None;
    }

    #[inline]
    pub fn before_command(&mut self, queue: &CommandQueue) -> Result<()> {
        if self.running && self.before.is_none() {
            self.before = Some(mark(queue)?);
        }
        Ok(())
    }

    /// Returns whether it has put a marker on the queue.
    pub fn stop(&mut self, queue: Option<&CommandQueue>) -> Result<bool> {
        self.running = false;
        let interval = match self.before.take().zip(queue) {
            Some((before, queue)) => Some([before, mark(queue)?]),
            None => None,
        };
        let marked = interval.is_some();
        self.intervals.push_back(interval);
        Ok(marked)
    }

    pub fn take(&mut self) -> Option<Timing> {
        let [before, after] = self.intervals.pop_front()??;
        let (start, end) =
            (before.profiling_command_end().ok()?, after.profiling_command_end().ok()?);
        Some(Timing { start_ns: start, duration_ns: end.checked_sub(start)? })
    }
}
