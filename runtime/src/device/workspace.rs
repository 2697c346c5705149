//! The buffers and queues that a thread reuses from one construct to the next, so that a warm one
//! allocates nothing. A suspended construct takes its workspace with it.

use super::context::Device;
use super::queue::Queue;
use crate::base::address::DeviceAddr;
use crate::base::error::Result;
use crate::mapping::{MapItem, Plan, Translation};
use crate::os::lifecycle::{self, EntryGuard};
use ompzc_plugin_api::Argument;
use std::cell::Cell;

/// A thread keeps buffers for this many items. One huge mapper should not cost memory for ever.
const ITEMS_KEPT: usize = 1 << 20;

#[derive(Default)]
pub struct Workspace {
    /// The current construct's items, which the caller fills in.
    pub items: Vec<MapItem>,
    /// Where each item's base lies on the device, after entering.
    pub translations: Vec<Option<Translation>>,
    pub(super) plan: Plan,
    /// The copies out that are queued right behind a kernel.
    pub(super) returns: Plan,
    pub(super) arguments: Vec<Argument>,
    /// What a kernel reads its arguments from, if it takes them by address.
    pub(super) argument_block: Vec<u64>,
    /// Pointers to write into firstprivate data: where, and what.
    pub(super) private_pointers: Vec<(DeviceAddr, DeviceAddr)>,
    pub(super) queues: Queues,
}

thread_local!(static IDLE: Cell<Option<Box<Workspace>>> = const { Cell::new(None) });

/// A call from inside another, or from an exit handler, gets a fresh workspace.
#[inline]
pub fn with_workspace<T>(work: impl FnOnce(&mut Workspace) -> T) -> T {
    let mut workspace = IDLE.try_with(Cell::take).ok().flatten().unwrap_or_default();
    workspace.items.clear();
    let outcome = work(&mut workspace);
    if workspace.items.capacity() <= ITEMS_KEPT {
        let _ = IDLE.try_with(|idle| idle.set(Some(workspace)));
    }
    outcome
}

/// A workspace's queues, by device number. They go back to their devices when it is dropped.
#[derive(Default)]
pub(super) struct Queues(Vec<Option<(&'static Device, Queue)>>);

impl Queues {
    /// The first call for a device may reach its driver.
    #[inline(always)]
    pub fn to(&mut self, device: &'static Device) -> Result<&mut Queue> {
        let number = device.description.number as usize;
        if self.0.get(number).is_none_or(Option::is_none) {
            self.add(device)?;
        }
        Ok(&mut self.0[number].as_mut().expect("it has just been added").1)
    }

    #[cold]
    fn add(&mut self, device: &'static Device) -> Result<()> {
        let number = device.description.number as usize;
        self.0.resize_with(self.0.len().max(number + 1), || None);
        self.0[number] = Some((device, device.take_queue()?));
        Ok(())
    }
}

impl Drop for Queues {
    fn drop(&mut self) {
        let _guard = EntryGuard::new();
        for (device, queue) in self.0.drain(..).flatten() {
            match lifecycle::was_forked_while_busy() {
                true => std::mem::forget(queue),
                false => device.spare_queues.lock().push(queue),
            }
        }
    }
}
