//! An in-order queue of a device, whose work observers are told of.

use crate::base::address::{DeviceAddr, HostAddr, HostRange, POINTER_BYTES};
use crate::base::description::DeviceDescription;
use crate::base::error::Result;
use crate::base::source::Name;
use crate::mapping::{Attachment, Owner, Plan, Step, Transfer};
use crate::os::pages;
use crate::os::running::Running;
use crate::trace::{self, Event, Needs, Operation, Origin, Profiler};
use ompzc_plugin_api::{self as api, Capabilities, Direction, Geometry, ImageKind, Layout, client};
use std::num::NonZeroU32;
use std::sync::atomic::{AtomicU32, Ordering};

pub(super) struct Queue {
    /// Stands for the construct that is using this queue.
    pub owner: Owner,
    device: &'static DeviceDescription,
    driver: client::Queue,
    pub running: &'static Running,
    profiler: Option<Box<Profiler>>,
    /// `None` unless the queue is one that [`Self::staging`] made.
    staged: Option<Staged>,
}

/// The queue's own copies of the data that is on its way to the device.
#[derive(Default)]
struct Staged {
    buffers: Vec<Box<[u8]>>,
    bytes: u64,
}

impl Queue {
    pub fn new(device: &'static DeviceDescription, driver: client::Queue) -> Self {
        // Queues are reused and never dropped, so the numbers stay small.
        static QUEUES: AtomicU32 = AtomicU32::new(0);
        let owner = Owner(NonZeroU32::MIN.saturating_add(QUEUES.fetch_add(1, Ordering::Relaxed)));
        let running = Running::for_new_queue();
        Self { owner, device, driver, running, profiler: Profiler::if_needed(), staged: None }
    }

    /// Makes each copy to the device read its source at once, so that the host may then change it.
    pub fn staging(self) -> Self {
        Self { staged: Some(Staged::default()), ..self }
    }

    /// Whether it is the backlog's.
    #[inline]
    pub fn is_staging(&self) -> bool {
        self.staged.is_some()
    }

    pub fn staged_bytes(&self) -> u64 {
        self.staged.as_ref().map_or(0, |staged| staged.bytes)
    }

    /// Queues a copy that observers do not hear of. Within the device, `host` is the source.
    ///
    /// # Safety
    /// Both sides are valid until the queue's work has ended. A staging queue needs the source of a
    /// copy to the device only during the call.
    #[inline]
    pub unsafe fn copy(
        &mut self,
        direction: Direction,
        host: HostRange,
        at: DeviceAddr,
        name: Name,
    ) -> Result<()> {
        let (source, destination) = match (direction, &mut self.staged) {
            (Direction::DeviceToHost, _) => (at.0, host.begin.0),
            (Direction::HostToDevice, Some(staged)) => {
                // SAFETY: the caller promises that the source is valid now.
                (staged.keep(unsafe { pages::bytes_at(host) }), at.0)
            }
            _ => (host.begin.0, at.0),
        };
        let transfer = api::Transfer { direction, destination, source, bytes: host.bytes() };
        // SAFETY: the caller promises that both sides last, and so does what has been staged.
        unsafe { self.driver.copy(transfer) }.map_err(|cause| {
            self.device.failure(format!("copy {name} ({host}) {}", trace::goal(direction)), cause)
        })
    }

    /// # Safety
    /// As for [`Self::copy`], from `value` to `at`.
    pub unsafe fn write_pointer(
        &mut self,
        at: DeviceAddr,
        value: &DeviceAddr,
        name: Name,
    ) -> Result<()> {
        // SAFETY: the caller promises that both sides last.
        unsafe { self.copy(Direction::HostToDevice, bytes_of(value), at, name) }
    }

    /// Queues a plan's steps.
    ///
    /// # Safety
    /// The plan is for this device, and its host ranges are the program's valid data. They, the plan
    /// and its entries last as [`Self::copy`] demands.
    #[inline]
    pub unsafe fn run_steps(&mut self, plan: &Plan, origin: Origin) -> Result<()> {
        for step in &plan.steps {
            trace::emit(|| Event::Step { origin, step });
            match step {
                // SAFETY: the caller promises that the plan's ranges and entries last.
                Step::Transfer(transfer) => unsafe {
                    let Transfer { direction, name, .. } = *transfer;
                    self.observed_transfer(origin, transfer, |queue| {
                        let mut pieces = plan.pieces(transfer);
                        pieces.try_for_each(|(host, at)| queue.copy(direction, host, at, name))
                    })?;
                },
                &Step::Attach { name, ref value, how: Attachment::Written(at), .. } => {
                    let (direction, host) = (Direction::HostToDevice, bytes_of(value));
                    let operation = Operation::Copy { direction, host, device: at };
                    // SAFETY: the caller promises that the plan, which holds the value, lasts.
                    let write = |queue: &mut Self| unsafe { queue.write_pointer(at, value, name) };
                    self.observed(origin, operation, |_, _| Ok(false), |it| write(it).map(|()| 0))?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Queues a transfer that is in no plan.
    ///
    /// # Safety
    /// As for [`Self::copy`].
    #[inline]
    pub unsafe fn transfer(&mut self, origin: Origin, transfer: &Transfer) -> Result<()> {
        let Transfer { direction, host, device, name, .. } = *transfer;
        // SAFETY: the caller promises that both sides last.
        unsafe { self.transfer_by(origin, transfer, |it| it.copy(direction, host, device, name)) }
    }

    /// As [`Self::transfer`], with `copy` to move the bytes.
    ///
    /// # Safety
    /// The same.
    #[inline]
    pub unsafe fn transfer_by(
        &mut self,
        origin: Origin,
        transfer: &Transfer,
        copy: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        if trace::needs(Needs::STEPS) {
            trace::announce(&Event::Step { origin, step: &Step::Transfer(transfer.clone()) });
        }
        // SAFETY: the caller promises that both sides last.
        unsafe { self.observed_transfer(origin, transfer, copy) }
    }

    /// # Safety
    /// The transfer's host range lasts as [`Self::copy`] demands.
    #[inline]
    unsafe fn observed_transfer(
        &mut self,
        origin: Origin,
        transfer: &Transfer,
        copy: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        // SAFETY: the caller promises that the range lasts, and the profiler collects at the end.
        let begin = |it: &mut Profiler, queue: &mut _| unsafe {
            it.begin_transfer(queue, origin, transfer)
        };
        if transfer.elided {
            self.profiler.as_mut().map(|it| begin(it, &mut self.driver)).transpose()?;
            return if transfer.is_queued { copy(self) } else { Ok(()) };
        }
        let Transfer { direction, host, device, .. } = *transfer;
        let operation = Operation::Copy { direction, host, device };
        self.observed(origin, operation, begin, |queue| copy(queue).map(|()| 0))
    }

    /// Has `start` put a kernel on the plugin's queue. For an observer `plan` comes first, which keeps
    /// the building of the kernel out of its time.
    #[inline]
    pub fn launch(
        &mut self,
        origin: Origin,
        (kernel, image, geometry): (&str, ImageKind, Geometry),
        plan: impl FnOnce(&mut client::Queue) -> Result<Option<Layout>>,
        start: impl FnOnce(&mut client::Queue) -> Result<()>,
    ) -> Result<()> {
        let sample = self.profiler.as_mut().and_then(|it| it.count_launch(origin, kernel));
        if sample.is_some() || trace::needs(Needs::STEPS) {
            let planned = plan(&mut self.driver);
            let layout = planned.as_ref().ok().copied().flatten();
            report_build(self.driver.device(), origin, kernel);
            sample.zip(layout).inspect(|(sample, layout)| sample.record_layout(*layout));
            trace::emit(|| Event::Launch { origin, kernel, image, geometry, layout });
            planned?;
        }
        let begin =
            |it: &mut Profiler, queue: &mut _| it.begin_launch(queue, origin, kernel, sample);
        let operation = Operation::Kernel { teams: geometry.teams };
        self.observed(origin, operation, begin, |queue| {
            start(&mut queue.driver)?;
            Ok(report_build(queue.driver.device(), origin, kernel))
        })
    }

    /// `begin` says whether the operation is timed, and `enqueue` how long it spent on building.
    #[inline]
    fn observed(
        &mut self,
        origin: Origin,
        operation: Operation,
        begin: impl FnOnce(&mut Profiler, &mut client::Queue) -> Result<bool>,
        enqueue: impl FnOnce(&mut Self) -> Result<u64>,
    ) -> Result<()> {
        let waits = trace::needs(Needs::WAITS);
        if waits {
            trace::announce(&Event::Started { origin, operation });
        }
        let is_timed = match &mut self.profiler {
            Some(profiler) => begin(profiler, &mut self.driver)?,
            None => false,
        };
        let build_ns = enqueue(self)?;
        if let Some(profiler) = self.profiler.as_mut().filter(|_| is_timed) {
            profiler.end(&mut self.driver, build_ns)?;
        }
        if waits {
            self.finish()?;
            trace::announce(&Event::Ended { origin, operation });
        }
        Ok(())
    }

    /// # Safety
    /// The range is memory of this device until the queue's work has ended.
    pub unsafe fn fill(&mut self, at: DeviceAddr, bytes: u64, value: u8) -> Result<()> {
        // SAFETY: the caller promises that the range lasts.
        unsafe { self.driver.fill(at.0, bytes, value) }
            .map_err(|cause| self.device.failure(format!("fill {bytes} bytes"), cause))
    }

    /// Brings shared data to where kernels will use it. It is only a hint.
    pub fn prefetch(&mut self, range: HostRange) {
        match self.device.has(Capabilities::SHARES_HOST_RAM) {
            true => pages::prefault(range),
            false => _ = self.driver.prefetch(range.begin.0, range.bytes()),
        }
    }

    /// Starts what has been queued, without waiting. `None` if it has all ended.
    #[inline]
    pub fn submit(&mut self) -> Result<Option<client::Event>> {
        self.driver.submit().map_err(|cause| self.device.failure("finish its work", cause))
    }

    #[inline]
    pub fn finish(&mut self) -> Result<()> {
        self.driver.finish().map_err(|cause| self.device.failure("finish its work", cause))?;
        self.note_ended();
        Ok(())
    }

    /// To be called when an event has shown that all of the queue's work has ended.
    #[inline]
    pub fn note_ended(&mut self) {
        self.running.truncate(0);
        if let Some(profiler) = &mut self.profiler {
            profiler.collect(&mut self.driver);
        }
        if let Some(staged) = &mut self.staged {
            staged.buffers.clear();
            staged.bytes = 0;
        }
    }

    /// Lets unfinished work outlive the library with this extent.
    pub fn outlive(&mut self, extent: HostRange) {
        self.profiler.iter_mut().for_each(|profiler| profiler.outlive(extent));
    }
}

impl Staged {
    /// Returns the address of the copy.
    fn keep(&mut self, data: &[u8]) -> u64 {
        self.bytes += data.len() as u64;
        self.buffers.push(data.into());
        self.buffers.last().map_or(0, |buffer| buffer.as_ptr() as u64)
    }
}

/// Tells observers of any building that this thread has just done, and returns its nanoseconds.
#[inline]
pub(super) fn report_build(device: client::Device, origin: Origin, kernel: &str) -> u64 {
    let is_observed = trace::needs(Needs::STEPS) || trace::needs(Needs::COUNTS);
    let Some(build) = is_observed.then(|| device.take_build()).flatten() else { return 0 };
    let (cached, nanoseconds) = (build.is_cached(), build.duration_ns);
    trace::account_for(nanoseconds);
    trace::announce(&Event::Build { origin, kernel, cached, nanoseconds });
    nanoseconds
}

fn bytes_of(pointer: &DeviceAddr) -> HostRange {
    HostRange::new(HostAddr::of(&raw const pointer.0), POINTER_BYTES)
}
