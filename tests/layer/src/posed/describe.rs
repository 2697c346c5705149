//! What the posed device says about itself.

use super::device::{SLOTS, pose_of};
use crate::layer::{driver, layer};
use crate::pose::{Imports, Pose};
use crate::reply::{Reply, store};
use opencl_sys::{self as cl, cl_device_id, cl_int, cl_uint};
use std::ffi::c_void;

const USM: &str = "cl_intel_unified_shared_memory";
const ADDRESSES: &str = "cl_ext_buffer_device_address";
const ARM_IMPORTS: &str = "cl_arm_import_memory_host";
const PCI: &str = "cl_khr_pci_bus_info";
/// Through this, the posed devices of two CPU drivers could look like one.
const UUID: &str = "cl_khr_device_uuid";
const NAME_BYTES: usize = 64;

pub unsafe extern "C" fn device_ids(
    platform: cl::cl_platform_id,
    kinds: cl::cl_device_type,
    capacity: cl_uint,
    devices: *mut cl_device_id,
    count: *mut cl_uint,
) -> cl_int {
    let is_of_kind = |is_posed| {
        let kind = if is_posed { cl::CL_DEVICE_TYPE_GPU } else { cl::CL_DEVICE_TYPE_CPU };
        kinds & (kind | cl::CL_DEVICE_TYPE_DEFAULT) != 0
    };
    let own = SLOTS.iter().filter(|it| it.platform == platform as usize);
    let ids: Vec<_> = own.filter(|it| is_of_kind(it.pose.is_some())).map(|it| it.id).collect();
    // SAFETY: OpenCL asks for places that are null or writable, with room for `capacity` devices.
    unsafe {
        store(count, ids.len() as cl_uint);
        for (index, &id) in ids.iter().enumerate().take(capacity as usize) {
            store(devices.add(index), id as cl_device_id);
        }
    }
    if ids.is_empty() { cl::CL_DEVICE_NOT_FOUND } else { cl::CL_SUCCESS }
}

fn text(text: &str) -> Vec<u8> {
    [text.as_bytes(), &[0]].concat()
}

pub unsafe extern "C" fn platform_info(
    platform: cl::cl_platform_id,
    name: cl_uint,
    capacity: usize,
    value: *mut c_void,
    size: *mut usize,
) -> cl_int {
    let mut own = SLOTS.iter().filter(|slot| slot.platform == platform as usize);
    // SAFETY: these are the caller's own arguments, which OpenCL asks to be valid.
    unsafe {
        match own.find_map(|slot| slot.pose?.platform).filter(|_| name == cl::CL_PLATFORM_NAME) {
            Some(posed) => Reply { capacity, value, size }.give(&text(posed)),
            None => driver!(clGetPlatformInfo(platform, name, capacity, value, size)),
        }
    }
}

pub unsafe extern "C" fn device_info(
    device: cl_device_id,
    name: cl_uint,
    capacity: usize,
    value: *mut c_void,
    size: *mut usize,
) -> cl_int {
    // SAFETY: these are the caller's own arguments, which OpenCL asks to be valid.
    let ask_driver = || unsafe { driver!(clGetDeviceInfo(device, name, capacity, value, size)) };
    let Some(pose) = pose_of(device) else { return ask_driver() };
    let (memory, units) = (layer().settings.capacity, layer().settings.compute_units);
    let answer = match name {
        cl::CL_DEVICE_NAME => text(&format!("Posed GPU ({}){}", pose.name, pose.target_id)),
        cl::CL_DEVICE_TYPE => cl::CL_DEVICE_TYPE_GPU.to_ne_bytes().into(),
        cl::CL_DEVICE_VENDOR_ID => pose.vendor_id.to_ne_bytes().into(),
        cl::CL_DEVICE_PCI_BUS_INFO_KHR => {
            [0, pose.pci_bus.unwrap_or(0), 0, 0].map(u32::to_ne_bytes).concat()
        }
        cl::CL_DEVICE_HOST_UNIFIED_MEMORY => u32::from(pose.shares_ram).to_ne_bytes().into(),
        cl::CL_DEVICE_EXECUTION_CAPABILITIES => cl::CL_EXEC_KERNEL.to_ne_bytes().into(),
        cl::CL_DEVICE_MAX_COMPUTE_UNITS if units.is_some() => {
            units.unwrap_or_default().to_ne_bytes().into()
        }
        cl::CL_DEVICE_GLOBAL_MEM_SIZE => memory.to_ne_bytes().into(),
        cl::CL_DEVICE_MAX_MEM_ALLOC_SIZE => {
            pose.max_block_bytes.unwrap_or(memory / 4).min(memory).to_ne_bytes().into()
        }
        cl::CL_DEVICE_EXTENSIONS => text(&extensions(device, pose).join(" ")),
        cl::CL_DEVICE_VERSION if pose.svm == 0 => text("OpenCL 1.2"),
        cl::CL_DEVICE_OPENCL_C_VERSION if pose.svm == 0 => text("OpenCL C 1.2"),
        cl::CL_DEVICE_SVM_CAPABILITIES | cl::CL_DEVICE_EXTENSIONS_WITH_VERSION if pose.svm == 0 => {
            return cl::CL_INVALID_VALUE;
        }
        cl::CL_DEVICE_SVM_CAPABILITIES => pose.svm.to_ne_bytes().into(),
        cl::CL_DEVICE_EXTENSIONS_WITH_VERSION => {
            extensions(device, pose).iter().flat_map(|name| versioned(name)).collect()
        }
        cl::CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL
            ..=cl::CL_DEVICE_SHARED_SYSTEM_MEM_CAPABILITIES_INTEL => {
            if !pose.is_intel() {
                return cl::CL_INVALID_VALUE;
            }
            let offered = name <= cl::CL_DEVICE_SINGLE_DEVICE_SHARED_MEM_CAPABILITIES_INTEL;
            let access = cl::CL_UNIFIED_SHARED_MEMORY_ACCESS_INTEL
                | cl::CL_UNIFIED_SHARED_MEMORY_ATOMIC_ACCESS_INTEL;
            if offered { access } else { 0 }.to_ne_bytes().into()
        }
        _ => return ask_driver(),
    };
    // SAFETY: OpenCL asks that a query's places are null or writable.
    unsafe { Reply { capacity, value, size }.give(&answer) }
}

/// The driver's, with the pose's own for memory and for telling devices apart.
fn extensions(device: cl_device_id, pose: &Pose) -> Vec<String> {
    let (mut list, mut size) = (vec![0_u8; 1 << 16], 0);
    // SAFETY: the list has the size that is passed.
    unsafe {
        let (capacity, value) = (list.len(), list.as_mut_ptr().cast());
        driver!(clGetDeviceInfo(device, cl::CL_DEVICE_EXTENSIONS, capacity, value, &mut size));
    }
    list.truncate(size.saturating_sub(1));
    let own = [
        (USM, pose.is_intel()),
        (ADDRESSES, pose.buffer_addresses),
        (ARM_IMPORTS, pose.imports == Imports::Arm),
        (PCI, pose.pci_bus.is_some()),
        (UUID, false),
    ];
    String::from_utf8_lossy(&list)
        .split_whitespace()
        .filter(|name| own.iter().all(|it| it.0 != *name) && !pose.lacks.contains(name))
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
