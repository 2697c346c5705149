//! What the posed device says about itself.

use super::calls::pose;
use crate::layer::{driver, layer};
use crate::pose::MAX_BLOCK_BYTES;
use crate::reply::Reply;
use opencl_sys::{self as cl, cl_device_id, cl_int, cl_uint};
use std::ffi::c_void;

const USM: &str = "cl_intel_unified_shared_memory";
const ADDRESSES: &str = "cl_ext_buffer_device_address";
const NAME_BYTES: usize = 64;

pub unsafe extern "C" fn device_ids(
    platform: cl::cl_platform_id,
    kinds: cl::cl_device_type,
    capacity: cl_uint,
    devices: *mut cl_device_id,
    count: *mut cl_uint,
) -> cl_int {
    if kinds & (cl::CL_DEVICE_TYPE_GPU | cl::CL_DEVICE_TYPE_DEFAULT) == 0 {
        return cl::CL_DEVICE_NOT_FOUND;
    }
    // SAFETY: these are the caller's own arguments, which OpenCL asks to be valid.
    unsafe { driver!(clGetDeviceIDs(platform, cl::CL_DEVICE_TYPE_CPU, capacity, devices, count)) }
}

pub unsafe extern "C" fn device_info(
    device: cl_device_id,
    name: cl_uint,
    capacity: usize,
    value: *mut c_void,
    size: *mut usize,
) -> cl_int {
    let (pose, memory) = (pose(), layer().settings.capacity);
    let units = layer().settings.compute_units;
    let text = |text: &str| [text.as_bytes(), &[0]].concat();
    let answer = match name {
        cl::CL_DEVICE_NAME => text(&format!("Posed GPU ({})", pose.name)),
        cl::CL_DEVICE_TYPE => cl::CL_DEVICE_TYPE_GPU.to_ne_bytes().into(),
        cl::CL_DEVICE_VENDOR_ID => if pose.intel { 0x8086_u32 } else { 0 }.to_ne_bytes().into(),
        cl::CL_DEVICE_HOST_UNIFIED_MEMORY => u32::from(pose.shares_ram).to_ne_bytes().into(),
        cl::CL_DEVICE_EXECUTION_CAPABILITIES => cl::CL_EXEC_KERNEL.to_ne_bytes().into(),
        cl::CL_DEVICE_MAX_COMPUTE_UNITS if units.is_some() => {
            units.unwrap_or_default().to_ne_bytes().into()
        }
        cl::CL_DEVICE_GLOBAL_MEM_SIZE => memory.to_ne_bytes().into(),
        cl::CL_DEVICE_MAX_MEM_ALLOC_SIZE => MAX_BLOCK_BYTES.min(memory).to_ne_bytes().into(),
        cl::CL_DEVICE_EXTENSIONS => text(&extensions(device).join(" ")),
        cl::CL_DEVICE_VERSION if pose.svm == 0 => text("OpenCL 1.2"),
        cl::CL_DEVICE_OPENCL_C_VERSION if pose.svm == 0 => text("OpenCL C 1.2"),
        cl::CL_DEVICE_SVM_CAPABILITIES | cl::CL_DEVICE_EXTENSIONS_WITH_VERSION if pose.svm == 0 => {
            return cl::CL_INVALID_VALUE;
        }
        cl::CL_DEVICE_SVM_CAPABILITIES => pose.svm.to_ne_bytes().into(),
        cl::CL_DEVICE_EXTENSIONS_WITH_VERSION => {
            extensions(device).iter().flat_map(|name| versioned(name)).collect()
        }
        cl::CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL
            ..=cl::CL_DEVICE_SHARED_SYSTEM_MEM_CAPABILITIES_INTEL => {
            if !pose.intel {
                return cl::CL_INVALID_VALUE;
            }
            let offered = name <= cl::CL_DEVICE_SINGLE_DEVICE_SHARED_MEM_CAPABILITIES_INTEL;
            let access = cl::CL_UNIFIED_SHARED_MEMORY_ACCESS_INTEL
                | cl::CL_UNIFIED_SHARED_MEMORY_ATOMIC_ACCESS_INTEL;
            if offered { access } else { 0 }.to_ne_bytes().into()
        }
        // SAFETY: these are the caller's own arguments, which OpenCL asks to be valid.
        _ => return unsafe { driver!(clGetDeviceInfo(device, name, capacity, value, size)) },
    };
    // SAFETY: OpenCL asks that a query's places are null or writable.
    unsafe { Reply { capacity, value, size }.give(&answer) }
}

/// The driver's, with the pose's own for memory.
fn extensions(device: cl_device_id) -> Vec<String> {
    let (mut list, mut size) = (vec![0_u8; 1 << 16], 0);
    // SAFETY: the list has the size that is passed.
    unsafe {
        let (capacity, value) = (list.len(), list.as_mut_ptr().cast());
        driver!(clGetDeviceInfo(device, cl::CL_DEVICE_EXTENSIONS, capacity, value, &mut size));
    }
    list.truncate(size.saturating_sub(1));
    let own = [(USM, pose().intel), (ADDRESSES, pose().buffer_addresses)];
    String::from_utf8_lossy(&list)
        .split_whitespace()
        .filter(|name| ![USM, ADDRESSES].contains(name))
        .chain(own.into_iter().filter_map(|(name, offered)| offered.then_some(name)))
        .map(str::to_owned)
        .collect()
}

/// A `cl_name_version`.
fn versioned(name: &str) -> Vec<u8> {
    let version = cl::make_version(1, 0, if name == ADDRESSES { 2 } else { 0 });
    let mut entry = [&version.to_ne_bytes(), name.as_bytes()].concat();
    entry.resize(size_of_val(&version) + NAME_BYTES, 0);
    entry
}
