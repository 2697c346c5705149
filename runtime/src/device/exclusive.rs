//! The exclusive launch: the one rule for a kernel that cannot run beside others.
//!
//! Some data is right for a kernel only while the runtime has it prepared: a patched pointer, which
//! then holds a device address, and a duplicate global. A kernel that can reach such data runs alone
//! among those that can. All other kernels pay nothing.

use super::context::Device;
use super::kernel::LoadedKernel;
use super::queue::Queue;
use super::state::State;
use crate::base::address::{DeviceAddr, HostAddr, HostRange, POINTER_BYTES};
use crate::base::error::Result;
use crate::base::source::Name;
use crate::mapping::{MapFlags, MapItem, Mapping, PinReason, Plan, Storage};
use crate::trace::Origin;
use ompzc_plugin_api::Direction;
use parking_lot::RwLock;
use std::sync::atomic::Ordering;

/// One for all devices, since a pointer in host memory has one value at a time.
static PREPARED_DATA: RwLock<()> = RwLock::new(());

/// The prepared data that a kernel can reach.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Exclusion {
    patches: bool,
    duplicates: bool,
    /// These need no preparing, but must not change while a duplicate stands in for one.
    originals: bool,
}

impl Exclusion {
    /// For a region that `plan` has entered.
    #[inline]
    pub fn of(state: &State, kernel: &LoadedKernel, items: &[MapItem], plan: &Plan) -> Self {
        let duplicates = &kernel.image.duplicates;
        let existing = Self {
            patches: state.table.has_patches(),
            duplicates: !duplicates.list.is_empty(),
            originals: duplicates.has_originals.load(Ordering::Relaxed),
        };
        if existing.is_none() { existing } else { existing.reached(state, kernel, items, plan) }
    }

    #[inline]
    pub fn is_none(self) -> bool {
        self == Self::default()
    }

    /// A kernel that follows no address that it finds in memory reaches only its image's globals and
    /// what its arguments point into.
    #[cold]
    fn reached(self, state: &State, kernel: &LoadedKernel, items: &[MapItem], plan: &Plan) -> Self {
        // Under unified memory a pointer may be used beyond the part of its target that is mapped.
        let bounded = kernel.access().filter(|it| !it.follows_stored_pointers && !state.unified);
        let Some(access) = bounded else { return self };
        let through_argument = |concerns: &dyn Fn(Mapping) -> bool| {
            let arguments = items.iter().enumerate().filter(|it| it.1.has(MapFlags::TARGET_PARAM));
            arguments.zip(&access.is_pointer).any(|((index, item), &is_pointer)| {
                let is_allocation = state.allocations.contains_key(&DeviceAddr(item.base.0));
                let may_point_anywhere = item.base != HostAddr(0) && !is_allocation;
                let entry = state.table.mapping_of(index, plan);
                is_pointer && !item.is_private() && entry.map_or(may_point_anywhere, concerns)
            })
        };
        let globals =
            access.uses_globals || through_argument(&|it| it.pinned == Some(PinReason::Global));
        Self {
            patches: self.patches && through_argument(&|it| state.table.has_patch_in(it.host)),
            duplicates: self.duplicates && globals,
            originals: self.originals && globals,
        }
    }

    /// Has `start` queue the kernel, and runs that to its end with the data prepared.
    ///
    /// # Safety
    /// What is mapped is the program's valid data, and the kernel's image is loaded on the device.
    #[cold]
    pub unsafe fn run(
        self,
        (device, origin): (&Device, Origin),
        kernel: &LoadedKernel,
        queue: &mut Queue,
        start: impl FnOnce(&mut Queue) -> Result<()>,
    ) -> Result<()> {
        queue.finish()?;
        let prepares = self.patches || self.duplicates;
        let _turn =
            (prepares.then(|| PREPARED_DATA.write()), (!prepares).then(|| PREPARED_DATA.read()));
        // SAFETY: the caller promises that mapped data, where the pointers lie, is valid.
        let patches = self.patches.then(|| unsafe { Patches::apply(device) });
        let run = |queue: &mut Queue| {
            patches.as_ref().map_or(Ok(()), |it| it.tell_driver(queue))?;
            start(queue).and_then(|()| queue.finish())
        };
        match self.duplicates {
            // SAFETY: the caller promises that the image is loaded, the catalog keeps the images of
            // the originals, and the lock keeps other kernels away.
            true => unsafe { kernel.image.duplicates.around(queue, origin, run) },
            false => run(queue),
        }?;
        patches.map_or(Ok(()), |mut patches| patches.restore().tell_driver(queue))
    }
}

/// Gives the pointers their host values back when dropped.
struct Patches<'a> {
    device: &'a Device,
    host_values: Vec<(HostAddr, u64)>,
    /// Those that lie in imports, with their places there.
    imported: Vec<(HostAddr, DeviceAddr)>,
}

impl<'a> Patches<'a> {
    /// # Safety
    /// What is mapped is the program's valid data.
    unsafe fn apply(device: &'a Device) -> Self {
        let patches = device.state.lock().table.begin_patches();
        let imported = patches.iter().filter(|(.., parent)| parent.storage == Storage::Imported);
        let imported = imported.map(|&(at, _, parent)| (at, parent.device_address(at))).collect();
        // SAFETY: the caller promises that mapped data is valid, and the parents are now busy.
        let patch = |&(at, DeviceAddr(value), _): &(_, _, _)| (at, unsafe { replace(at, value) });
        Self { device, host_values: patches.iter().map(patch).collect(), imported }
    }

    fn restore(&mut self) -> &Self {
        for (at, value) in self.host_values.drain(..) {
            // SAFETY: the parents have been busy since `apply`, so they are still mapped.
            unsafe { replace(at, value) };
        }
        self
    }

    /// Passes the pointers' present values on to a driver that keeps a copy of an import.
    fn tell_driver(&self, queue: &mut Queue) -> Result<()> {
        let tell = |&(at, place): &(HostAddr, DeviceAddr)| {
            let pointer = HostRange::new(at, POINTER_BYTES);
            // SAFETY: the parents are busy, so they stay until the wait below.
            unsafe { queue.copy(Direction::HostToDevice, pointer, place, Name::default()) }
        };
        self.imported.iter().try_for_each(tell).and(queue.finish())
    }
}

impl Drop for Patches<'_> {
    fn drop(&mut self) {
        self.restore();
        self.device.state.lock().table.end_patches();
        self.device.changed.notify_all();
    }
}

/// # Safety
/// `at` is valid to read and write eight bytes. A packed struct may leave it unaligned.
unsafe fn replace(at: HostAddr, value: u64) -> u64 {
    // SAFETY: the caller promises the eight bytes.
    unsafe {
        let old = at.pointer::<u64>().read_unaligned();
        at.pointer::<u64>().write_unaligned(value);
        old
    }
}
