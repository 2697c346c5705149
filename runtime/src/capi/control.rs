//! Registration, start-up and diagnostics.

use super::decode::Pointer;
use super::guard::{FAILURE, SUCCESS, guarded, or_fatal};
use crate::base::address::HostAddr;
use crate::base::error::Result;
use crate::base::source::Location;
use crate::device::Device;
use crate::ext::shared_heap;
use crate::manager::{devices, libraries, startup};
use crate::os::{libomp, lifecycle};
use crate::trace;
use std::ffi::{CString, c_int};

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = libomp::note_load;

/// A library's destructors run after the exit handlers and destructors of all that depend on it.
#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = devices::report_at_exit;

#[unsafe(no_mangle)]
pub extern "C" fn __tgt_register_lib(descriptor: Pointer) {
    change_registry(|| {
        lifecycle::set_exit_hook(finish_deferred_work);
        lifecycle::set_in_flight_hook(finish_suspended_constructs);
        libraries::register(HostAddr::of(descriptor)).and_then(|()| shared_heap::attach())
    });
}

#[unsafe(no_mangle)]
pub extern "C" fn __tgt_unregister_lib(descriptor: Pointer) {
    change_registry(|| libraries::unregister(HostAddr::of(descriptor)));
}

fn finish_deferred_work() {
    or_fatal(Location::default(), || {
        devices::open_devices().try_for_each(Device::finish_deferred_work)
    });
}

fn finish_suspended_constructs() {
    or_fatal(Location::default(), || {
        devices::open_devices().try_for_each(Device::finish_suspended_constructs)
    });
}

/// A child that may not offload may still load libraries, and exit.
fn change_registry(change: impl FnOnce() -> Result<()>) {
    if !lifecycle::was_forked_while_busy() {
        guarded(change);
    }
}

/// The runtime starts by itself when it is first needed, and never stops.
#[unsafe(no_mangle)]
pub extern "C" fn __tgt_rtl_init() {}

#[unsafe(no_mangle)]
pub extern "C" fn __tgt_rtl_deinit() {}

#[unsafe(no_mangle)]
pub extern "C" fn __tgt_init_all_rtls() {
    let open = |number| devices::device_for_construct(number as i64).map(drop);
    guarded(|| (0..devices::device_count()?).try_for_each(open));
}

#[unsafe(no_mangle)]
pub extern "C" fn __tgt_set_info_flag(bits: u32) {
    guarded(|| {
        // The variable is read first, or it would overwrite this later.
        startup::startup()?;
        trace::set_info_bits(bits);
        Ok(())
    });
}

#[unsafe(no_mangle)]
pub extern "C" fn ompx_dump_mapping_tables() {
    guarded(devices::dump_tables);
}

#[unsafe(no_mangle)]
pub extern "C" fn __tgt_print_device_info(number: i64) -> c_int {
    guarded(|| {
        let Some(device) = devices::description(number)? else { return Ok(FAILURE) };
        let info = &device.info;
        let text = format!(
            "Device {number}: {}\n  type: {}\n  vendor: {}\n  driver: {} ({} plugin)\n  memory: {} bytes, {}",
            info.name,
            info.device_type.name(),
            info.vendor,
            info.driver,
            device.plugin,
            info.total_bytes,
            info.memory,
        );
        // SAFETY: the text is a C string. It goes through stdio to keep its place in the output.
        unsafe { libc::puts(CString::new(text).unwrap_or_default().as_ptr()) };
        Ok(SUCCESS)
    })
}
