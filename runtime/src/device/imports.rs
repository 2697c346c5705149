//! Makes imports of the host's pages, and copies of them. Each call to the driver is made with the state unlocked.

use super::context::Device;
use super::lock::MutexGuard;
use super::memory;
use super::queue::Queue;
use super::state::{Locked, State};
use crate::base::address::{DeviceAddr, HostAddr, HostRange};
use crate::base::error::Result;
use crate::mapping::{Mapping, Step, StorageReason, Transfer, TransferReason};
use crate::os::pages;
use crate::pool::Placement;
use crate::trace::{self, Chore, Event, Origin};
use ompzc_plugin_api::{Direction, ErrorKind};

/// # Safety
/// The table wants these pages for a busy entry, whose data is the program's and valid.
pub(super) unsafe fn make(
    device: &Device,
    state: &mut Locked<'_>,
    pages: HostRange,
) -> std::result::Result<DeviceAddr, StorageReason> {
    probe_once(device, state)?;
    MutexGuard::unlocked(state, || {
        // A driver may pin the pages only at a launch, and would then fail that.
        pages::is_writable(pages).then_some(()).ok_or(StorageReason::ReadOnly)?;
        // SAFETY: the table has given the pages to no other import. Each holds some of the entry's
        // data, which the program keeps while it is mapped.
        let import = || unsafe { device.driver.import(pages.begin.0, pages.bytes()) };
        let address = trace::timed(Chore::Import, import);
        address.map(DeviceAddr).map_err(|_| StorageReason::ImportRefused)
    })
}

fn probe_once(device: &Device, state: &mut Locked<'_>) -> std::result::Result<(), StorageReason> {
    let is_real = match state.sharing.imports.and_then(|rules| rules.is_real) {
        Some(known) => known,
        None => match MutexGuard::unlocked(state, || {
            trace::timed(Chore::Import, || device.driver.check_imports())
        }) {
            Ok(()) => true,
            Err(cause) if cause.kind == ErrorKind::Unsupported => false,
            Err(_) => return Err(StorageReason::ImportRefused),
        },
    };
    state.sharing.imports.iter_mut().for_each(|rules| rules.is_real = Some(is_real));
    is_real.then_some(()).ok_or(StorageReason::ImportIsCopy)
}

/// Makes a copy of an imported entry that `find` names, unless it has to wait for a kernel first.
/// Returns false if there is none; otherwise the state has been unlocked, and the caller looks again.
/// The entry must not be busy, and the caller must keep no other so.
#[cold]
pub(super) fn replace_one(
    (device, origin): (&Device, Origin),
    state: &mut Locked<'_>,
    queue: &mut Queue,
    find: impl FnOnce(&State) -> Option<(Mapping, StorageReason)>,
) -> Result<bool> {
    let Some((old, why)) = find(state) else { return Ok(false) };
    if device.wait_for(state, |state| state.table.user_of_import(&old))? {
        return Ok(true);
    }
    state.table.set_busy(old.host, Some(queue.owner));
    let placement = Placement::for_mapping(old.host, old.base, device.description.is_cpu());
    let block = memory::allocate_block(device, state, placement)?
        .map_err(|cause| memory::shortage(old.name, placement.bytes, &cause))?;
    let (entry, import) = state.table.replace_import(&old, block, why).expect("a busy entry stays");
    MutexGuard::unlocked(state, || {
        let step = Step::Mapped { name: entry.name, range: entry.host, entry, new: true };
        trace::emit(|| Event::Step { origin, step: &step });
        fill_from_import(queue, origin, &entry, old.device)
    })?;
    // SAFETY: the entry has a block now, and the copy has ended.
    unsafe { memory::drop_import(device, state, import) };
    state.table.set_busy(old.host, None);
    device.changed.notify_all();
    Ok(true)
}

/// The bytes come from the device's side, which is ahead of the host's if the driver keeps a copy.
fn fill_from_import(
    queue: &mut Queue,
    origin: Origin,
    entry: &Mapping,
    from: DeviceAddr,
) -> Result<()> {
    let Mapping { host, device, name, reason, .. } = *entry;
    let transfer =
        Transfer::outside_table(Direction::HostToDevice, host, device, TransferReason::Unshared);
    let transfer = Transfer { name, storage_reason: Some(reason), ..transfer };
    let source = HostRange::new(HostAddr(from.0), host.bytes());
    // SAFETY: the busy entry keeps its data, its import and its block until the wait here.
    unsafe {
        queue.transfer_by(origin, &transfer, |it| {
            it.copy(Direction::WithinDevice, source, device, name)
        })
    }
    .and(queue.finish())
}
