//! Registration, start-up and diagnostics.

use super::decode::Pointer;
use super::{FAILURE, SUCCESS, guarded};
use crate::address::HostAddr;
use crate::error::Result;
use crate::source::Site;
use crate::{observe, platform, registry, shared_heap, visit};
use std::ffi::{CString, c_int};

/// A library's destructors run after the exit handlers and destructors of all that depend on it.
#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = platform::report_at_exit;

#[unsafe(no_mangle)]
pub extern "C" fn __tgt_register_lib(descriptor: Pointer) {
    change_registry(|| {
        registry::register(HostAddr::of(descriptor)).and_then(|()| shared_heap::attach())
    });
}

#[unsafe(no_mangle)]
pub extern "C" fn __tgt_unregister_lib(descriptor: Pointer) {
    change_registry(|| {
        registry::unregister(HostAddr::of(descriptor));
        Ok(())
    });
}

/// A child that may not offload may still load libraries, and exit.
fn change_registry(change: impl FnOnce() -> Result<()>) {
    if !visit::was_forked_at_work() {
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
    let open = |number| platform::device_for_construct(number as i64).map(drop);
    guarded(|| (0..platform::device_count()).try_for_each(open));
}

/// libomp polls this for a task that left work unfinished. None of ours does.
#[unsafe(no_mangle)]
pub extern "C" fn __tgt_target_nowait_query(handle: Option<&mut Pointer>) {
    handle.into_iter().for_each(|handle| *handle = std::ptr::null_mut());
}

#[unsafe(no_mangle)]
pub extern "C" fn __tgt_set_info_flag(bits: u32) {
    guarded(|| {
        // The variable is read first, or it would overwrite this later.
        platform::settings();
        observe::set_info_bits(bits);
        Ok(())
    });
}

#[unsafe(no_mangle)]
pub extern "C" fn ompx_dump_mapping_tables() {
    guarded(|| {
        platform::open_devices().for_each(|device| device.dump_table(Site::default()));
        Ok(())
    });
}

#[unsafe(no_mangle)]
pub extern "C" fn __tgt_print_device_info(number: i64) -> c_int {
    guarded(|| {
        let Some(device) = platform::identity(number) else { return Ok(FAILURE) };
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
