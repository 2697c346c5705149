//! An OpenCL layer for tests, loaded through `OPENCL_LAYERS`. It is never installed.
//!
//! CPU drivers accept any pointer, so they cannot show that a GPU would have run a launch. This
//! layer poses as a GPU over one of them, and makes that GPU's rules bite. It can also fail chosen
//! calls, and log every call or every NDRange. `docs/test-layer.md` lists its variables. A program may
//! open devices of only one platform.

#![allow(non_snake_case)]

mod launches;
mod layer;
mod pose;
mod posed;
mod reply;
mod settings;
mod watch;

use layer::{LAYER, Layer, driver, stop};
use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::cl_layer::{CL_LAYER_API_VERSION, CL_LAYER_API_VERSION_100};
use opencl_sys::{
    CL_DEVICE_TYPE, CL_DEVICE_TYPE_CPU, CL_INVALID_VALUE, CL_SUCCESS, cl_int, cl_uint,
};
use reply::{Reply, store};
use settings::Settings;
use std::ffi::c_void;

const ENTRY_BYTES: usize = size_of::<*const c_void>();
const ENTRIES: usize = size_of::<cl_icd_dispatch>() / ENTRY_BYTES;

unsafe extern "C" fn cpu_device_info(
    device: opencl_sys::cl_device_id,
    name: cl_uint,
    capacity: usize,
    value: *mut c_void,
    size: *mut usize,
) -> cl_int {
    // SAFETY: the caller makes a valid query.
    unsafe {
        match name {
            CL_DEVICE_TYPE => {
                Reply { capacity, value, size }.give(&CL_DEVICE_TYPE_CPU.to_ne_bytes())
            }
            _ => driver!(clGetDeviceInfo(device, name, capacity, value, size)),
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clGetLayerInfo(
    name: cl_uint,
    capacity: usize,
    value: *mut c_void,
    size: *mut usize,
) -> cl_int {
    if name != CL_LAYER_API_VERSION {
        return CL_INVALID_VALUE;
    }
    // SAFETY: the loader makes a valid query.
    unsafe { Reply { capacity, value, size }.give(&CL_LAYER_API_VERSION_100.to_ne_bytes()) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clInitLayer(
    entries: cl_uint,
    below: *const cl_icd_dispatch,
    entries_out: *mut cl_uint,
    table_out: *mut *const cl_icd_dispatch,
) -> cl_int {
    let entries = ENTRIES.min(entries as usize);
    // SAFETY: the table is optional function pointers, of which the loader has `entries`.
    let driver = unsafe {
        let mut driver: cl_icd_dispatch = std::mem::zeroed();
        (&raw mut driver).cast::<u8>().copy_from(below.cast(), entries * ENTRY_BYTES);
        driver
    };
    let settings = Settings::from_environment().unwrap_or_else(|why| stop(&why));
    let mut table = driver;
    if !settings.poses.is_empty() {
        posed::pose_as_gpu(&mut table);
        if !settings.surface_only {
            posed::take_over(&mut table);
        }
    }
    if settings.claims_cpu {
        table.clGetDeviceInfo = Some(cpu_device_info);
    }
    launches::cover(&mut table);
    watch::cover(&mut table);
    if let Some(name) = settings.faults.iter().map(|it| &it.function).find(|it| !watch::knows(it)) {
        stop(&format!("OMPZC_TEST_FAIL names {name}, which the layer does not watch"));
    }
    LAYER.get_or_init(|| Layer { driver, settings });
    // SAFETY: the loader passes writable places.
    unsafe {
        store(entries_out, entries as cl_uint);
        store(table_out, Box::leak(Box::new(table)));
    }
    CL_SUCCESS
}
