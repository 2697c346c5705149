//! The routines that ask about devices and mappings.

use super::decode::Pointer;
use super::guard::{guarded, status};
use crate::base::address::{DeviceAddr, HostAddr, HostRange};
use crate::base::error::Result;
use crate::base::source::Name;
use crate::device::{Device, presence};
use crate::manager::devices;
use std::ffi::{CStr, c_char, c_int};

const HOST_UID: &str = "HOST";
/// `omp_invalid_device`.
const INVALID_DEVICE: c_int = -2;

/// libomp has functions of the same names as the next three, which look for this one. Ours never call
/// each other, since the call could land in libomp and come back.
#[unsafe(no_mangle)]
pub extern "C" fn __tgt_get_num_devices() -> c_int {
    host_number()
}

#[unsafe(no_mangle)]
pub extern "C" fn omp_get_num_devices() -> c_int {
    host_number()
}

#[unsafe(no_mangle)]
pub extern "C" fn omp_get_initial_device() -> c_int {
    host_number()
}

/// A kernel never gets here: its image has its own answer.
#[unsafe(no_mangle)]
pub extern "C" fn omp_get_device_num() -> c_int {
    host_number()
}

/// libomp asks this in every forked child that uses it, including those that may not offload.
fn host_number() -> c_int {
    devices::known_device_count().unwrap_or_else(|| guarded(devices::device_count)) as c_int
}

fn is_host(number: c_int) -> bool {
    number == -1 || number == host_number()
}

fn uid(number: c_int) -> Result<Option<String>> {
    Ok(match devices::description(number.into())? {
        Some(device) => Some(format!("{}-{number}-{}", device.plugin, device.info.name)),
        None => is_host(number).then(|| HOST_UID.to_owned()),
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn omp_get_uid_from_device(number: c_int) -> *const c_char {
    guarded(|| {
        Ok(uid(number)?.map(|it| Name::interned(&it)).unwrap_or_default().address().pointer())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn omp_get_device_from_uid(wanted: *const c_char) -> c_int {
    if wanted.is_null() {
        return INVALID_DEVICE;
    }
    // SAFETY: the C contract.
    let wanted = unsafe { CStr::from_ptr(wanted) }.to_str().ok();
    let matches = |&number: &c_int| uid(number).is_ok_and(|uid| uid.as_deref() == wanted);
    guarded(|| Ok((0..=host_number()).find(matches).unwrap_or(INVALID_DEVICE)))
}

/// The answer of `query` for a device with its images loaded, or `for_host`.
fn ask<T>(number: c_int, for_host: T, query: impl FnOnce(&'static Device) -> Result<T>) -> T {
    guarded(|| devices::device_with_images(number.into())?.map_or(Ok(for_host), query))
}

/// These two routines answer "no" for a device that does not exist, where the others fail.
fn exists(number: c_int) -> bool {
    (-1..=host_number()).contains(&number)
}

#[unsafe(no_mangle)]
pub extern "C" fn omp_get_mapped_ptr(pointer: Pointer, number: c_int) -> Pointer {
    if pointer.is_null() || !exists(number) {
        return std::ptr::null_mut();
    }
    let mapped = |device| presence::mapped_pointer(device, HostAddr::of(pointer));
    ask(number, pointer, |device| Ok(mapped(device)?.unwrap_or_default().0 as Pointer))
}

#[unsafe(no_mangle)]
pub extern "C" fn omp_target_is_accessible(pointer: Pointer, bytes: usize, number: c_int) -> c_int {
    if pointer.is_null() || !exists(number) {
        return 0;
    }
    let range = HostRange::new(HostAddr::of(pointer), bytes as u64);
    guarded(|| {
        Ok(devices::device_for_routine(number.into())?
            .is_none_or(|it| presence::offer_access(it, range))
            .into())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn omp_target_is_present(pointer: Pointer, number: c_int) -> c_int {
    (!pointer.is_null() && ask(number, true, |it| presence::is_present(it, HostAddr::of(pointer))))
        .into()
}

#[unsafe(no_mangle)]
pub extern "C" fn omp_target_associate_ptr(
    host: Pointer,
    device_pointer: Pointer,
    bytes: usize,
    offset: usize,
    number: c_int,
) -> c_int {
    if host.is_null() || device_pointer.is_null() || bytes == 0 {
        return status(false);
    }
    let range = HostRange::new(HostAddr::of(host), bytes as u64);
    let at = DeviceAddr(device_pointer as u64).plus(offset as u64);
    status(ask(number, false, |device| presence::associate(device, range, at)))
}

#[unsafe(no_mangle)]
pub extern "C" fn omp_target_disassociate_ptr(host: Pointer, number: c_int) -> c_int {
    status(ask(number, false, |device| presence::disassociate(device, HostAddr::of(host))))
}
