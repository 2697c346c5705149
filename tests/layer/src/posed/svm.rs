//! Shared virtual memory, coarse- and fine-grained.

use super::blocks::{Family, Kind};
use super::calls::{completed, created, violation};
use super::device::Device;
use super::fault;
use opencl_sys::{self as cl, cl_command_queue, cl_context, cl_event, cl_int, cl_uint};
use std::ffi::c_void;
use std::ptr::null_mut;

pub extern "C" fn allocate(
    context: cl_context,
    flags: u64,
    size: usize,
    _: cl_uint,
) -> *mut c_void {
    let (kind, capability) = match flags & cl::CL_MEM_SVM_FINE_GRAIN_BUFFER {
        0 => (Kind::CoarseSvm, cl::CL_DEVICE_SVM_COARSE_GRAIN_BUFFER),
        _ => (Kind::FineSvm, cl::CL_DEVICE_SVM_FINE_GRAIN_BUFFER),
    };
    fault::catch();
    let mut device = Device::of_context(context);
    let outcome = match device.pose.svm & capability {
        0 => Err(violation(&format!("the device has no {kind:?}"))),
        _ => device.blocks.allocate(kind, size as u64, flags),
    };
    // SAFETY: no code is asked for.
    unsafe { created(outcome, null_mut()) }
}

pub extern "C" fn free(context: cl_context, pointer: *mut c_void) {
    // The call has no way to fail, but a violation is printed.
    let _ = Device::of_context(context).blocks.free(pointer as u64, Family::Svm);
}

pub unsafe extern "C" fn map(
    queue: cl_command_queue,
    _blocking: cl::cl_bool,
    _flags: cl::cl_map_flags,
    pointer: *mut c_void,
    _size: usize,
    _: cl_uint,
    _: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    // SAFETY: OpenCL asks for a live queue, and an event that is null or writable.
    unsafe {
        completed(
            Device::of_queue(queue).blocks.count_map(pointer as u64, Family::Svm, 1),
            queue,
            event,
        )
    }
}

pub unsafe extern "C" fn unmap(
    queue: cl_command_queue,
    pointer: *mut c_void,
    _: cl_uint,
    _: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    // SAFETY: OpenCL asks for a live queue, and an event that is null or writable.
    unsafe {
        completed(
            Device::of_queue(queue).blocks.count_map(pointer as u64, Family::Svm, -1),
            queue,
            event,
        )
    }
}

/// Nothing has to move.
pub unsafe extern "C" fn migrate(
    queue: cl_command_queue,
    _ranges: cl_uint,
    _pointers: *mut *const c_void,
    _sizes: *const usize,
    _flags: cl::cl_mem_migration_flags,
    _: cl_uint,
    _: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    // SAFETY: OpenCL asks for a live queue, and an event that is null or writable.
    unsafe { completed(Ok(()), queue, event) }
}
