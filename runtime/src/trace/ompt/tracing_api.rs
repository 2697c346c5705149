//! The entry points that a tool gets from the look-up function of `device_initialize`.
//!
//! A device's clock is that of the [trace](crate::trace::now), onto which its own timings are moved.

use super::buffers::{Complete, Request, Trace, with_trace};
use super::records::{DATA_OP_TYPES, KERNEL_TYPES, RECORD_BYTES, TARGET_TYPES};
use crate::os::libomp;
use crate::trace::output::now;
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr::null_mut;
use std::sync::LazyLock;

// Of `ompt_set_result_t`.
const SET_ERROR: c_int = 0;
const SET_NEVER: c_int = 1;
const SET_ALWAYS: c_int = 5;
// Of `ompt_record_t`.
const RECORD_OMPT: c_int = 1;
const RECORD_INVALID: c_int = 3;

/// # Safety
/// `name` is null or a C string.
pub unsafe extern "C" fn lookup(name: *const c_char) -> *mut c_void {
    if name.is_null() {
        return null_mut();
    }
    // SAFETY: the caller promises the string.
    match unsafe { CStr::from_ptr(name) }.to_bytes() {
        b"ompt_get_device_time" => device_time as _,
        b"ompt_translate_time" => translate_time as _,
        b"ompt_set_trace_ompt" => set_trace as _,
        b"ompt_set_trace_native" => set_native_trace as _,
        b"ompt_start_trace" => start as _,
        b"ompt_pause_trace" => pause as _,
        b"ompt_flush_trace" => flush as _,
        b"ompt_stop_trace" => stop as _,
        b"ompt_advance_buffer_cursor" => advance as _,
        b"ompt_get_record_type" => record_type as _,
        b"ompt_get_record_ompt" => record as _,
        b"ompt_get_record_native" => native_record as _,
        b"ompt_get_record_abstract" => abstract_record as _,
        _ => null_mut(),
    }
}

extern "C" fn device_time(_device: usize) -> u64 {
    now()
}

/// To the scale of `omp_get_wtime`.
extern "C" fn translate_time(_device: usize, time: u64) -> f64 {
    static ORIGIN: LazyLock<f64> = LazyLock::new(|| libomp::wall_seconds() - now() as f64 * 1e-9);
    *ORIGIN + time as f64 * 1e-9
}

/// Type 0 stands for all.
extern "C" fn set_trace(device: usize, enable: c_uint, kind: c_uint) -> c_int {
    let events = [TARGET_TYPES, DATA_OP_TYPES, KERNEL_TYPES];
    let bits = match kind {
        0 if enable == 0 => u64::MAX,
        0 => events.iter().fold(0, |all, [plain, _]| all | 1 << plain),
        _ if events.as_flattened().contains(&kind) => 1 << kind,
        _ => return SET_NEVER,
    };
    let set =
        |it: &Trace| it.types.update(|old| if enable == 0 { old & !bits } else { old | bits });
    if with_trace(device, set) { SET_ALWAYS } else { SET_ERROR }
}

extern "C" fn set_native_trace(_device: usize, _enable: c_int, _flags: c_int) -> c_int {
    SET_NEVER
}

extern "C" fn start(device: usize, request: Option<Request>, complete: Option<Complete>) -> c_int {
    let Some((request, complete)) = request.zip(complete) else { return 0 };
    with_trace(device, |it| it.start(request, complete)).into()
}

extern "C" fn pause(device: usize, begins: c_int) -> c_int {
    with_trace(device, |it| it.is_paused.set(begins != 0)).into()
}

extern "C" fn flush(device: usize) -> c_int {
    with_trace(device, Trace::flush).into()
}

extern "C" fn stop(device: usize) -> c_int {
    with_trace(device, Trace::stop).into()
}

/// It needs no state, so a tool may read a completed buffer at any time and on any thread.
extern "C" fn advance(
    _device: usize,
    buffer: u64,
    bytes: usize,
    current: u64,
    next: Option<&mut u64>,
) -> c_int {
    let (after, end) =
        (current.saturating_add(RECORD_BYTES as u64), buffer.saturating_add(bytes as u64));
    let has_next =
        current >= buffer && current != 0 && after.saturating_add(RECORD_BYTES as u64) <= end;
    if let Some(next) = next {
        *next = if has_next { after } else { 0 };
    }
    has_next.into()
}

extern "C" fn record_type(_buffer: u64, current: u64) -> c_int {
    if current == 0 { RECORD_INVALID } else { RECORD_OMPT }
}

extern "C" fn record(_buffer: u64, current: u64) -> *mut c_void {
    current as _
}

/// No record is a native one.
extern "C" fn native_record(_buffer: u64, _current: u64, _host_op_id: *mut u64) -> *mut c_void {
    null_mut()
}

extern "C" fn abstract_record(_native: *mut c_void) -> *mut c_void {
    null_mut()
}
