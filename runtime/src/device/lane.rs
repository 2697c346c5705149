//! One thread's way to one device: a queue, and scratch memory for its launches.

use super::meter::Meter;
use super::{Device, Identity};
use crate::address::{DeviceAddr, HostAddr, HostRange};
use crate::error::Result;
use crate::mapping::{Attachment, Plan, Step, Storage, Way};
use crate::observe::{self, Event, Origin};
use crate::pool::{Block, Stack};
use crate::process;
use crate::source::Name;
use crate::visit::{self, Visit};
use ompzc_plugin_api::{Capabilities, Direction, Transfer, client};

pub(super) struct Lane {
    pub queue: client::Queue,
    pub scratch: Option<(Block, Stack)>,
    pub meter: Option<Box<Meter>>,
    device: &'static Identity,
    eager_maps: bool,
}

impl Lane {
    /// Queues one copy.
    ///
    /// # Safety
    /// Both sides are valid until the lane is finished.
    #[inline]
    pub unsafe fn copy(
        &mut self,
        way: Way,
        host: HostRange,
        at: DeviceAddr,
        name: Name,
    ) -> Result<()> {
        let (direction, source, destination, goal) = match way {
            Way::ToDevice => (Direction::HostToDevice, host.begin.0, at.0, "device"),
            Way::ToHost => (Direction::DeviceToHost, at.0, host.begin.0, "host"),
        };
        let bytes = host.bytes();
        // SAFETY: the caller's promise.
        unsafe { self.queue.copy(Transfer { direction, destination, source, bytes }) }.map_err(
            |cause| self.device.failure(format!("copy {name} ({host}) to the {goal}"), cause),
        )
    }

    /// Queues the writing of a pointer.
    ///
    /// # Safety
    /// `at` is device memory, and `value` stays where it is, until the lane is finished.
    pub unsafe fn write_pointer(
        &mut self,
        at: DeviceAddr,
        value: &DeviceAddr,
        name: Name,
    ) -> Result<()> {
        let source = HostRange::new(HostAddr::of(&raw const value.0), size_of_val(&value.0) as u64);
        // SAFETY: the caller's promise.
        unsafe { self.copy(Way::ToDevice, source, at, name) }
    }

    #[inline]
    pub fn finish(&mut self) -> Result<()> {
        self.queue.finish().map_err(|cause| self.device.failure("finish its work", cause))?;
        self.collect_timings();
        Ok(())
    }

    /// Queues a plan's steps, and reports them.
    ///
    /// # Safety
    /// The plan is for this device, the host ranges in it are the program's valid data, and the plan
    /// and its entries stay as they are until the lane is finished.
    #[inline]
    pub unsafe fn queue_steps(&mut self, plan: &Plan, origin: Origin) -> Result<()> {
        self.count_elisions(origin.site, plan);
        // SAFETY: the caller's promise.
        plan.steps.iter().try_for_each(|step| unsafe { self.queue_step(plan, step, origin) })
    }

    /// # Safety
    /// As for [`Self::queue_steps`], and the step is one of the plan's.
    #[inline]
    pub unsafe fn queue_step(&mut self, plan: &Plan, step: &Step, origin: Origin) -> Result<()> {
        observe::emit(|| Event::Step { origin, step });
        match step {
            // SAFETY: the caller's promise.
            Step::Transfer(transfer) => unsafe {
                self.metered_transfer(origin, transfer, |lane| {
                    let (way, name) = (transfer.way, transfer.name);
                    plan.pieces(transfer).try_for_each(|(host, at)| lane.copy(way, host, at, name))
                })?;
            },
            Step::Attach { name, value, how: Attachment::Written(at), .. } => {
                // SAFETY: the caller's promise.
                unsafe { self.write_pointer(*at, value, *name) }?;
            }
            Step::Mapped { entry, new: true, .. }
                if self.eager_maps && entry.storage == Storage::Shared =>
            {
                self.prepare_shared(entry.host);
            }
            _ => {}
        }
        Ok(())
    }

    fn prepare_shared(&mut self, range: HostRange) {
        if self.device.has(Capabilities::SHARES_HOST_RAM) {
            process::prefault(range);
        } else {
            // Only a hint.
            let _ = self.queue.prefetch(range.begin.0, range.bytes());
        }
    }
}

/// The lanes that one thread has, by device number. They outlive it, for the next thread to use.
#[derive(Default)]
pub(super) struct Lanes(Vec<Option<(&'static Device, Lane)>>);

impl Lanes {
    #[inline]
    pub fn to(&mut self, device: &'static Device) -> Result<&mut Lane> {
        let number = device.identity.number as usize;
        if self.0.len() <= number {
            self.0.resize_with(number + 1, || None);
        }
        match &mut self.0[number] {
            Some((_, lane)) => Ok(lane),
            vacant => Ok(&mut vacant.insert((device, device.take_lane()?)).1),
        }
    }
}

impl Drop for Lanes {
    fn drop(&mut self) {
        let _visit = Visit::begin();
        for (device, lane) in self.0.drain(..).flatten() {
            match visit::was_forked_at_work() {
                true => std::mem::forget(lane),
                false => device.spare_lanes.lock().push(lane),
            }
        }
    }
}

impl Device {
    #[cold]
    fn take_lane(&self) -> Result<Lane> {
        if let Some(lane) = self.spare_lanes.lock().pop() {
            return Ok(lane);
        }
        let (device, eager_maps) = (self.identity, self.settings.eager_maps);
        Ok(Lane {
            queue: self.create_queue()?,
            scratch: None,
            meter: Meter::if_wanted(),
            device,
            eager_maps,
        })
    }

    pub fn create_queue(&self) -> Result<client::Queue> {
        self.driver.create_queue().map_err(|cause| self.identity.failure("create a queue", cause))
    }
}
