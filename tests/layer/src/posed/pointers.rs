//! The commands that SVM and USM have in common.

use super::blocks::Family;
use super::calls::{Result, completed, violation};
use super::device::Device;
use opencl_sys::{cl_bool, cl_command_queue, cl_event, cl_int, cl_uint};
use std::ffi::c_void;

pub const SVM: bool = false;
pub const USM: bool = true;

fn family(device: &Device, usm: bool) -> Result<Family> {
    match usm {
        USM => Ok(Family::Usm),
        SVM if device.pose.svm == 0 => Err(violation("an SVM command on a device without SVM")),
        SVM => Ok(Family::Svm),
    }
}

pub unsafe extern "C" fn copy<const IS_USM: bool>(
    queue: cl_command_queue,
    _blocking: cl_bool,
    to: *mut c_void,
    from: *const c_void,
    size: usize,
    _: cl_uint,
    _: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    let device = Device::of_queue(queue);
    // SAFETY: OpenCL asks for valid host memory, a live queue, and a null or writable event.
    unsafe {
        let copy = |family| device.blocks.copy(family, to as u64, from as u64, size);
        completed(family(&device, IS_USM).and_then(copy), queue, event)
    }
}

pub unsafe extern "C" fn fill<const IS_USM: bool>(
    queue: cl_command_queue,
    to: *mut c_void,
    pattern: *const c_void,
    pattern_size: usize,
    size: usize,
    _: cl_uint,
    _: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    let device = Device::of_queue(queue);
    // SAFETY: OpenCL asks for a valid pattern, a live queue, and a null or writable event.
    unsafe {
        let fill = |family| device.blocks.fill(family, to as u64, (pattern, pattern_size), size);
        completed(family(&device, IS_USM).and_then(fill), queue, event)
    }
}
