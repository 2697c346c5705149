//! Finds the OpenCL devices and works out what each can do.

use crate::error::DriverResult;
use crate::memory::Backend;
use ompzc_plugin_api::{Capabilities, DeviceInfo, DeviceType, Options, Result};
use opencl3::device::{
    CL_DEVICE_SVM_FINE_GRAIN_SYSTEM, CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_GPU,
    CL_EXEC_NATIVE_KERNEL, Device,
};
use opencl3::platform::{Platform, get_platforms};

#[derive(Clone)]
pub struct Found {
    pub platform: Platform,
    pub device: Device,
    pub backend: Result<Backend>,
    pub description: DeviceInfo,
}

pub fn find_devices(options: Options) -> Result<Vec<Found>> {
    let mut found = Vec::new();
    // No libOpenCL, no driver and a driver without its hardware all mean the same: no devices.
    for platform in get_platforms().unwrap_or_default() {
        for id in platform.get_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default() {
            let device = Device::new(id);
            if device.available().unwrap_or(false) {
                found.push(examine(platform, device, options)?);
            }
        }
    }
    Ok(found)
}

fn examine(platform: Platform, device: Device, options: Options) -> Result<Found> {
    const QUERY: &str = "clGetDeviceInfo";
    let device_type = match device.dev_type().during(QUERY)? {
        bits if bits & CL_DEVICE_TYPE_GPU != 0 => DeviceType::Gpu,
        bits if bits & CL_DEVICE_TYPE_CPU != 0 => DeviceType::Cpu,
        _ => DeviceType::Accelerator,
    };
    let shares_ram = device.host_unified_memory().unwrap_or(false);
    // The driver offers to call host functions, so calling one ourselves is equivalent.
    let in_process = device_type == DeviceType::Cpu
        && shares_ram
        && device.execution_capabilities().unwrap_or(0) & CL_EXEC_NATIVE_KERNEL != 0;
    let system_svm = device.svm_mem_capability() & CL_DEVICE_SVM_FINE_GRAIN_SYSTEM != 0;
    let reach_reason = match (system_svm, in_process) {
        (true, _) => "it has fine-grained system SVM",
        (false, true) => "it executes inside the process",
        (false, false) => "it has no system SVM and does not execute inside the process",
    };
    let backend = Backend::choose(&device, options.memory);

    let mut capabilities = Capabilities::empty();
    capabilities.set(Capabilities::NATIVE_IMAGES, in_process && ompzc_native::SUPPORTED);
    capabilities.set(Capabilities::REACHES_HOST_MEMORY, system_svm || in_process);
    capabilities.set(Capabilities::SHARES_HOST_RAM, shares_ram);
    let fine = backend == Ok(Backend::FineSvm);
    capabilities.set(Capabilities::HOST_VISIBLE_MEMORY, fine);
    capabilities.set(Capabilities::IMMEDIATE_COPIES, fine && in_process);

    let description = DeviceInfo {
        name: device.name().during(QUERY)?.trim().to_owned(),
        vendor: device.vendor().during(QUERY)?.trim().to_owned(),
        driver: format!(
            "{} {}",
            platform.name().during("clGetPlatformInfo")?.trim(),
            device.driver_version().during(QUERY)?.trim()
        ),
        device_type,
        capabilities,
        memory: if backend.is_ok() { "svm" } else { "none" }.to_owned(),
        memory_notes: backend.as_ref().map_or_else(ToString::to_string, |it| it.note().to_owned()),
        reach_reason: reach_reason.to_owned(),
        total_bytes: device.global_mem_size().during(QUERY)?,
    };
    Ok(Found { platform, device, backend, description })
}
