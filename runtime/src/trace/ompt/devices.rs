//! Tells a tool of devices and their images.

use super::buffers::{self, Trace, with_trace};
use super::connection::{self, DEVICE_FINALIZE, DEVICE_INITIALIZE, DEVICE_LOAD};
use super::tracing_api::lookup;
use crate::base::address::HostAddr;
use crate::base::description::DeviceDescription;
use crate::os::process;
use parking_lot::Mutex;
use std::ffi::{CString, c_int, c_void};
use std::ptr::null;

/// The devices that the tool has been told of.
static INITIALIZED: Mutex<Vec<u32>> = Mutex::new(Vec::new());

/// `ompt_addr_none`.
const NO_ADDRESS: *const c_void = usize::MAX as _;

/// Returns whether there is a tool that cares about devices.
pub fn connect() -> bool {
    let has_tool = connection::connect();
    if has_tool {
        process::at_exit(finalize_devices);
    }
    has_tool
}

/// Tells the tool of the device, if that is new to it.
pub fn initialize(device: &DeviceDescription) {
    // Held, so that no other thread reports work on the device first.
    let mut initialized = INITIALIZED.lock();
    if !initialized.contains(&device.number) {
        initialized.push(device.number);
        // A tool may keep the name.
        let name = CString::new(device.info.name.as_str()).unwrap_or_default().into_raw();
        let (number, handle) = (device.number as c_int, buffers::add(device) as _);
        // SAFETY: the arguments are those of `ompt_callback_device_initialize_t`.
        DEVICE_INITIALIZE.call(|tool| unsafe { tool(number, name, handle, lookup, null()) });
    }
}

extern "C" fn finalize_devices() {
    let devices = INITIALIZED.try_lock().map(|devices| devices.clone()).unwrap_or_default();
    with_trace(0, Trace::flush);
    for number in devices {
        // SAFETY: the argument is that of `ompt_callback_device_finalize_t`.
        DEVICE_FINALIZE.call(|tool| unsafe { tool(number as c_int) });
    }
    with_trace(0, Trace::stop);
}

pub fn load(device: &DeviceDescription, image: &[u8], module: HostAddr) {
    initialize(device);
    let (number, bytes, at) = (device.number as c_int, image.len(), image.as_ptr().cast());
    // SAFETY: the arguments are those of `ompt_callback_device_load_t`.
    DEVICE_LOAD.call(|tool| unsafe {
        tool(number, null(), -1, NO_ADDRESS, bytes, at, NO_ADDRESS, module.0)
    });
}
