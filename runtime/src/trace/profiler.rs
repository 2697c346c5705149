//! Counts and times the work on one queue.
//!
//! Timing adds no wait: the results are collected when the queue's work has ended anyway.

use super::digest::digest_of;
use super::event::{Event, Interval, Origin, Work};
use super::observer::{Needs, emit, needs};
use super::output::{now, thread_number};
use super::summary::{Counters, Sample};
use crate::base::address::HostRange;
use crate::base::error::Result;
use crate::mapping::Transfer;
use ompzc_plugin_api::client::Queue;
use ompzc_plugin_api::{Direction, Timing};

pub struct Profiler {
    counters: Option<Counters>,
    /// An observer wants the time of all work, not only of samples.
    times_all: bool,
    digests: bool,
    unfinished: Vec<Timed>,
}

struct Timed {
    origin: Origin,
    /// `None` for work that is only a sample.
    work: Option<Work>,
    sample: Option<Sample>,
    thread: u32,
    /// When the host began and ended queueing it.
    began: u64,
    ended: u64,
    on_device: Option<Timing>,
}

impl Timed {
    /// How far the host's clock must at least be ahead of the device's, since the device cannot
    /// start or end work before the host has queued it. Drivers offer no reliable common clock.
    fn least_lead(&self) -> Option<i64> {
        let Timing { start_ns, duration_ns } = self.on_device?;
        let earliest_start = self.began.max(self.ended.saturating_sub(duration_ns));
        Some(earliest_start.wrapping_sub(start_ns) as i64)
    }
}

impl Profiler {
    pub fn if_needed() -> Option<Box<Self>> {
        let counters = needs(Needs::COUNTS).then(Counters::new);
        let (times_all, digests) = (needs(Needs::TIMES), needs(Needs::DIGESTS));
        (times_all || counters.is_some())
            .then(|| Box::new(Self { counters, times_all, digests, unfinished: Vec::new() }))
    }

    /// Counts a transfer that is about to be queued. If this returns true, [`Self::end`] must follow.
    ///
    /// # Safety
    /// Its host range is valid now, and for a copy to the host also until [`Self::collect`].
    #[inline]
    pub unsafe fn begin_transfer(
        &mut self,
        queue: &mut Queue,
        origin: Origin,
        transfer: &Transfer,
    ) -> Result<bool> {
        let sample =
            self.counters.as_mut().and_then(|it| it.count_transfer(origin.location, transfer));
        if transfer.elided || !(self.times_all || sample.is_some()) {
            return Ok(false);
        }
        let work = self.times_all.then(|| {
            let wanted = self.wants_digest(transfer, Direction::HostToDevice);
            // SAFETY: the caller promises that the range is valid now.
            let digest = wanted.then(|| unsafe { digest_of(transfer.host) }).flatten();
            Work::Transfer { transfer: transfer.clone(), digest }
        });
        self.begin(queue, origin, work, sample)
    }

    /// Returns a sample if the summary wants the launch's layout and time.
    #[inline]
    pub fn count_launch(&mut self, origin: Origin, kernel: &str) -> Option<Sample> {
        self.counters.as_mut()?.count_launch(origin.location, kernel)
    }

    /// As [`Self::begin_transfer`], for a launch that has been counted.
    #[inline]
    pub fn begin_launch(
        &mut self,
        queue: &mut Queue,
        origin: Origin,
        kernel: &str,
        sample: Option<Sample>,
    ) -> Result<bool> {
        if !(self.times_all || sample.is_some()) {
            return Ok(false);
        }
        self.begin(queue, origin, self.times_all.then(|| Work::Kernel(kernel.into())), sample)
    }

    fn wants_digest(&self, transfer: &Transfer, direction: Direction) -> bool {
        self.digests && transfer.direction == direction && transfer.is_of_mapped_data()
    }

    #[cold]
    fn begin(
        &mut self,
        queue: &mut Queue,
        origin: Origin,
        work: Option<Work>,
        sample: Option<Sample>,
    ) -> Result<bool> {
        queue.start_timing().map_err(|cause| origin.device.failure("time its work", cause))?;
        let (thread, began) = (thread_number(), now());
        let timed = Timed { origin, work, sample, thread, began, ended: began, on_device: None };
        self.unfinished.push(timed);
        Ok(true)
    }

    /// When the work has been queued. `build_ns` of that went to building its kernel.
    #[cold]
    pub fn end(&mut self, queue: &mut Queue, build_ns: u64) -> Result<()> {
        let Some(timed) = self.unfinished.last_mut() else { return Ok(()) };
        timed.ended = now();
        timed.began = timed.ended.min(timed.began + build_ns);
        queue.stop_timing().map_err(|cause| timed.origin.device.failure("time its work", cause))
    }

    /// Reports the times, once all of the queue's work has ended.
    #[inline]
    pub fn collect(&mut self, queue: &mut Queue) {
        if !self.unfinished.is_empty() {
            self.report(queue);
        }
    }

    #[cold]
    fn report(&mut self, queue: &mut Queue) {
        let mut all = std::mem::take(&mut self.unfinished);
        all.iter_mut().for_each(|timed| timed.on_device = queue.take_timing());
        let lead = all.iter().filter_map(Timed::least_lead).max().unwrap_or(0);
        for Timed { origin, work, sample, thread, began, ended, on_device } in all.drain(..) {
            let (start, nanoseconds) = match on_device {
                Some(timing) => (timing.start_ns.wrapping_add_signed(lead), timing.duration_ns),
                None => (began, ended - began),
            };
            let interval = Interval { start, nanoseconds, on_device: on_device.is_some(), thread };
            sample.inspect(|sample| sample.record(interval, self.times_all));
            let Some(mut work) = work else { continue };
            if let Work::Transfer { transfer, digest } = &mut work
                && self.wants_digest(transfer, Direction::DeviceToHost)
            {
                // SAFETY: the caller of `begin_transfer` promised that the range is valid until now.
                *digest = unsafe { digest_of(transfer.host) };
            }
            emit(|| Event::Timed { origin, work: &work, interval });
        }
        self.unfinished = all;
    }

    /// Keeps the names and lines of unfinished work readable after a library has been closed.
    pub fn outlive(&mut self, extent: HostRange) {
        for timed in &mut self.unfinished {
            timed.origin.location = timed.origin.location.outliving(extent);
            if let Some(Work::Transfer { transfer, .. }) = &mut timed.work {
                transfer.name = transfer.name.outliving(extent);
            }
        }
    }
}
