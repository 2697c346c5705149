//! Counts and times the work on one lane, for the summary, the trace, the profile and OMPT tools.
//!
//! Timing adds no wait: the results are collected when the lane is finished anyway. Only for a tool
//! does each piece of work end before the next begins, since its callbacks mark those moments.

use super::lane::Lane;
use crate::error::Result;
use crate::mapping::{Plan, Transfer, Way};
use crate::observe::{self, Event, Interval, Origin, Sample, Tally, Work};
use crate::ompt;
use crate::source::Site;
use ompzc_plugin_api::{Geometry, Timing};
use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

pub(super) struct Meter {
    tally: Option<Tally>,
    /// Something wants to hear of every piece of work, not only of samples.
    exact: bool,
    digests: bool,
    unfinished: Vec<Timed>,
}

struct Timed {
    origin: Origin,
    /// `None` unless the meter is exact.
    work: Option<Work>,
    sample: Option<Sample>,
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

/// Work that is being queued.
struct Open {
    timed: Timed,
    operation: Option<ompt::Operation>,
}

impl Meter {
    pub fn if_wanted() -> Option<Box<Self>> {
        let (tally, exact) = (observe::new_tally(), observe::wants_all_work());
        let digests = observe::wants_digests();
        (exact || tally.is_some())
            .then(|| Box::new(Self { tally, exact, digests, unfinished: Vec::new() }))
    }
}

/// Tells whether data changed between two copies. The seed keeps it from telling anything else.
///
/// # Safety
/// The transfer's host range is valid to read.
unsafe fn digest_of(transfer: &Transfer) -> Option<u64> {
    static SEED: LazyLock<u64> = LazyLock::new(|| RandomState::new().hash_one(0));
    if super::turns::overlaps(transfer.host) {
        return None;
    }
    // SAFETY: the caller's promise.
    let bytes = unsafe { crate::process::bytes_at(transfer.host) };
    Some(xxhash_rust::xxh3::xxh3_64_with_seed(bytes, *SEED))
}

impl Lane {
    /// Accounts for a transfer, and has `queue` queue its copies unless it is elided.
    ///
    /// # Safety
    /// The transfer's host range is valid until the lane is finished.
    #[inline]
    pub unsafe fn metered_transfer(
        &mut self,
        origin: Origin,
        transfer: &Transfer,
        queue: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let (sample, exact) = self.count(|tally| tally.count_transfer(origin.site, transfer));
        if transfer.elided {
            return Ok(());
        }
        let open = match sample.is_some() || exact {
            // SAFETY: the caller's promise.
            true => Some(unsafe { self.open_transfer(origin, transfer, sample) }?),
            false => None,
        };
        queue(self)?;
        open.map_or(Ok(()), |open| self.close(open))
    }

    #[inline]
    pub fn count_elisions(&mut self, site: Site, plan: &Plan) {
        if let Some(tally) = self.meter.as_mut().and_then(|meter| meter.tally.as_mut()) {
            plan.elisions.iter().for_each(|&(name, bytes)| tally.count_elision(site, name, bytes));
        }
    }

    /// Accounts for the launch that `queue` makes.
    #[inline]
    pub fn metered_launch(
        &mut self,
        origin: Origin,
        (kernel, geometry): (&str, &Geometry),
        queue: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let open = match self.count(|tally| tally.count_launch(origin.site, kernel)) {
            (None, false) => None,
            (sample, exact) => {
                let operation = ompt::Operation::submit(geometry.teams);
                Some(self.open(
                    origin,
                    exact.then(|| Work::Kernel(kernel.into())),
                    sample,
                    operation,
                )?)
            }
        };
        queue(self)?;
        open.map_or(Ok(()), |open| self.close(open))
    }

    /// Returns the summary's sample, and whether the meter is exact.
    #[inline]
    fn count(
        &mut self,
        count: impl FnOnce(&mut Tally) -> Option<Sample>,
    ) -> (Option<Sample>, bool) {
        match &mut self.meter {
            Some(meter) => (meter.tally.as_mut().and_then(count), meter.exact),
            None => (None, false),
        }
    }

    #[cold]
    unsafe fn open_transfer(
        &mut self,
        origin: Origin,
        transfer: &Transfer,
        sample: Option<Sample>,
    ) -> Result<Open> {
        let work = self.meter.as_ref().filter(|meter| meter.exact).map(|meter| {
            let now =
                meter.digests && transfer.way == Way::ToDevice && transfer.is_of_mapped_data();
            // SAFETY: the promise made to `metered_transfer`.
            let digest = now.then(|| unsafe { digest_of(transfer) }).flatten();
            Work::Transfer { transfer: transfer.clone(), digest }
        });
        let operation =
            ompt::Operation::copy(origin.device, transfer.way, transfer.host, transfer.device);
        self.open(origin, work, sample, operation)
    }

    #[cold]
    fn open(
        &mut self,
        origin: Origin,
        work: Option<Work>,
        sample: Option<Sample>,
        operation: Option<ompt::Operation>,
    ) -> Result<Open> {
        self.queue.start_timing().map_err(|cause| origin.device.failure("time its work", cause))?;
        Ok(Open {
            timed: Timed { origin, work, sample, began: observe::now(), ended: 0, on_device: None },
            operation,
        })
    }

    #[cold]
    fn close(&mut self, Open { timed, operation }: Open) -> Result<()> {
        let (ended, device) = (observe::now(), timed.origin.device);
        self.queue.stop_timing().map_err(|cause| device.failure("time its work", cause))?;
        if let Some(meter) = &mut self.meter {
            meter.unfinished.push(Timed { ended, ..timed });
        }
        let Some(operation) = operation else { return Ok(()) };
        self.finish().map(|()| operation.end())
    }

    /// After the queue has finished.
    #[inline]
    pub(super) fn collect_timings(&mut self) {
        if self.meter.as_ref().is_some_and(|meter| !meter.unfinished.is_empty()) {
            self.report_finished();
        }
    }

    #[cold]
    fn report_finished(&mut self) {
        let Some(meter) = &mut self.meter else { return };
        meter.unfinished.iter_mut().for_each(|timed| timed.on_device = self.queue.take_timing());
        let lead = meter.unfinished.iter().filter_map(Timed::least_lead).max().unwrap_or(0);
        for Timed { origin, work, sample, began, ended, on_device } in meter.unfinished.drain(..) {
            let interval = match on_device {
                Some(Timing { start_ns, duration_ns }) => {
                    let start = start_ns.wrapping_add_signed(lead);
                    Interval { start, nanoseconds: duration_ns, on_device: true }
                }
                None => Interval { start: began, nanoseconds: ended - began, on_device: false },
            };
            sample.inspect(|sample| sample.record(interval, meter.exact));
            let Some(mut work) = work else { continue };
            if let Work::Transfer { transfer, digest: digest @ None } = &mut work
                && meter.digests
                && transfer.is_of_mapped_data()
            {
                // SAFETY: the promise made to `metered_transfer`; `finish` has not returned yet.
                *digest = unsafe { digest_of(transfer) };
            }
            observe::emit(|| Event::Done { origin, work: &work, interval });
        }
    }
}
