//! The routines that look into the table, or put an entry there without a construct.

use super::context::Device;
use super::imports;
use super::state::{Locked, State};
use super::workspace::with_workspace;
use crate::base::address::{DeviceAddr, HostAddr, HostRange};
use crate::base::error::Result;
use crate::base::source::{Location, Name};
use crate::mapping::{Mapping, PinReason, Step, Storage, StorageReason};
use crate::trace::{self, Event};
use ompzc_plugin_api::{Capabilities, InteropBuffer};

pub fn is_present(device: &Device, address: HostAddr) -> Result<bool> {
    Ok(device.lock_at(address)?.table.mapping_at(address).is_some())
}

/// It may be busy, so only its host range and its storage are to be relied on.
pub fn mapping_for_pointer(device: &Device, address: HostAddr) -> Option<Mapping> {
    device.state.lock().table.mapping_for_pointer(address)
}

/// The program may pass the result to another library, so deferred work is finished first.
pub fn mapped_pointer(device: &'static Device, address: HostAddr) -> Result<Option<DeviceAddr>> {
    let without_address = |state: &State| {
        state.sharing.imports.filter(|rules| !rules.has_addresses)?;
        let entry = state.table.mapping_at(address).filter(|it| it.storage == Storage::Imported)?;
        Some((entry, StorageReason::NeedsAddress))
    };
    let mut state = device.lock_at(address)?;
    while without_address(&state).is_some() {
        drop(state);
        with_workspace(|work| {
            let (queue, place) =
                (work.queues.to(device)?, (device, device.origin(Location::default())));
            imports::replace_one(place, &mut device.lock_at(address)?, queue, without_address)
        })?;
        state = device.lock_at(address)?;
    }
    let pointer = state.table.hand_out(address);
    drop(state);
    device.backlog.drain().map(|()| pointer)
}

/// The driver's buffer for a mapped range or for device memory, or why there is none.
///
/// # Safety
/// The range stays mapped, or allocated, for as long as the program uses the buffer.
pub unsafe fn interop_buffer(
    device: &'static Device,
    address: HostAddr,
    bytes: u64,
) -> Result<std::result::Result<InteropBuffer, String>> {
    let entry = device.lock_at(address)?.table.mapping_at(address);
    if let Some(Mapping { host, name, .. }) = entry
        && bytes > host.bytes() - (address.0 - host.begin.0)
    {
        return Ok(Err(format!("the range runs past the end of the mapping of {name}")));
    }
    let at = mapped_pointer(device, address)?.map_or(address.0, |it| it.0);
    // SAFETY: the caller vouches for the range.
    Ok(unsafe { device.driver.interop_buffer(at, bytes) }.map_err(|cause| cause.message))
}

/// Whether a kernel can use the range as it is, whether or not zero-copy is on.
pub(super) fn can_access(device: &Device, range: HostRange) -> bool {
    device.description.has(Capabilities::REACHES_HOST_MEMORY)
        || device.state.lock().sharing.is_host_visible(range)
}

/// As [`can_access`], for the program, which may then have its kernels do so.
pub fn offer_access(device: &Device, range: HostRange) -> bool {
    let accessible = can_access(device, range);
    if accessible && device.settings.defer_waits {
        device.state.lock().host_memory_offered = true;
    }
    accessible
}

/// OpenMP 5.2, 18.8.9: it fails if any of the range is mapped already, unless by this very association.
pub fn associate(device: &Device, host: HostRange, at: DeviceAddr) -> Result<bool> {
    let (state, reason) = (device.lock_at(host.begin)?, PinReason::Association);
    Ok(match state.table.mapping_at(host.begin) {
        Some(known) => (known.pinned, known.host, known.device) == (Some(reason), host, at),
        None => pin(device, state, host, at, reason, Name::default()).is_ok(),
    })
}

/// OpenMP 5.2, 18.8.10: only an association can be removed. One that `ompx_hold` holds cannot.
pub fn disassociate(device: &Device, begin: HostAddr) -> Result<bool> {
    let state = device.lock_at(begin)?;
    let removable = |it: Mapping| it.pinned == Some(PinReason::Association) && it.hold_count == 0;
    Ok(state.table.mapping_at(begin).is_some_and(removable) && unpin(device, state, begin))
}

/// Makes a memory plan's resource present: in place if it can be shared, and otherwise at `at`.
pub fn add_resource(device: &Device, host: HostRange, at: DeviceAddr, name: Name) -> Result<()> {
    let state = device.lock_at(host.begin)?;
    let (at, reason) = match state.sharing.obstacle(host) {
        None => (DeviceAddr(host.begin.0), PinReason::PlannedShared),
        Some(_) => (at, PinReason::Planned),
    };
    pin(device, state, host, at, reason, name)
}

pub fn remove_resource(device: &Device, begin: HostAddr) -> Result<()> {
    unpin(device, device.lock_at(begin)?, begin);
    Ok(())
}

fn pin(
    device: &Device,
    mut state: Locked<'_>,
    host: HostRange,
    at: DeviceAddr,
    reason: PinReason,
    name: Name,
) -> Result<()> {
    let entry = state.table.insert_pinned(host, at, reason, name)?;
    drop(state);
    report(device, &Step::Mapped { name, range: host, entry, new: true });
    Ok(())
}

fn unpin(device: &Device, mut state: Locked<'_>, begin: HostAddr) -> bool {
    let Some(entry) = state.table.remove_pinned(begin) else { return false };
    drop(state);
    report(device, &Step::Unmapped { name: entry.name, entry, last: true });
    true
}

fn report(device: &Device, step: &Step) {
    trace::emit(|| Event::Step { origin: device.origin(Location::default()), step });
}
