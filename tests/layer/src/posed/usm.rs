//! Intel's unified shared memory.

use super::blocks::{Family, Kind};
use super::calls::{completed, created, property, status, violation};
use super::device::Device;
use super::fault;
use opencl_sys::{cl_command_queue, cl_context, cl_device_id, cl_event, cl_int, cl_uint};
use std::ffi::c_void;

const CL_MEM_FLAGS_INTEL: u64 = 0x10001;

/// # Safety
/// The properties are null or end in 0, and `code` is null or writable.
unsafe fn allocate(
    context: cl_context,
    kind: Kind,
    properties: *const u64,
    size: usize,
    code: *mut cl_int,
) -> *mut c_void {
    fault::catch();
    // SAFETY: the caller vouches for the properties and for `code`.
    unsafe {
        let flags = property(properties, CL_MEM_FLAGS_INTEL).unwrap_or(0);
        created(Device::of_context(context).blocks.allocate(kind, size as u64, flags), code)
    }
}

pub unsafe extern "C" fn allocate_on_device<const SHARED: bool>(
    context: cl_context,
    _: cl_device_id,
    properties: *const u64,
    size: usize,
    _alignment: cl_uint,
    code: *mut cl_int,
) -> *mut c_void {
    let kind = if SHARED { Kind::SharedUsm } else { Kind::DeviceUsm };
    // SAFETY: OpenCL asks the same of this function's caller.
    unsafe { allocate(context, kind, properties, size, code) }
}

pub unsafe extern "C" fn allocate_on_host(
    context: cl_context,
    properties: *const u64,
    size: usize,
    _alignment: cl_uint,
    code: *mut cl_int,
) -> *mut c_void {
    // SAFETY: OpenCL asks the same of this function's caller.
    unsafe { allocate(context, Kind::HostUsm, properties, size, code) }
}

pub extern "C" fn free(context: cl_context, pointer: *mut c_void) -> cl_int {
    status(Device::of_context(context).blocks.free(pointer as u64, Family::Usm))
}

pub unsafe extern "C" fn migrate(
    queue: cl_command_queue,
    pointer: *const c_void,
    _size: usize,
    _flags: u64,
    _: cl_uint,
    _: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    let outcome = match Device::of_queue(queue).blocks.holding(pointer as u64) {
        Some(block) if block.kind == Kind::SharedUsm => Ok(()),
        _ => Err(violation("only shared USM can migrate")),
    };
    // SAFETY: OpenCL asks for a live queue, and an event that is null or writable.
    unsafe { completed(outcome, queue, event) }
}
