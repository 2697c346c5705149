//! Finds the OpenCL devices and works out what each can do.

use crate::error::DriverResult;
use crate::memory::{Choice, Features};
use ompzc_plugin_api::{Capabilities, DeviceInfo, DeviceType, MemoryChoice, Options, Result};
use opencl3::device::{CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_GPU, Device};
use opencl3::platform::{Platform, get_platforms};

#[derive(Clone)]
pub struct Found {
    pub platform: Platform,
    pub device: Device,
    pub features: Features,
    /// A device that lacks the back end of `OMPZC_MEMORY` is listed, and fails to open.
    pub choice: Result<Choice>,
    pub description: DeviceInfo,
}

pub fn find_devices(options: Options) -> Result<Vec<Found>> {
    let (mut found, mut failure) = (Vec::new(), None);
    // No libOpenCL, no driver and a driver without its hardware all mean the same: no devices.
    for platform in get_platforms().unwrap_or_default() {
        for id in platform.get_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default() {
            let device = Device::new(id);
            if device.available().unwrap_or(false) {
                match examine(platform, device, options) {
                    Ok(device) => found.push(device),
                    Err(cause) => failure = Some(cause),
                }
            }
        }
    }
    // A device that answers no queries must not keep a program from the others.
    failure.filter(|_| found.is_empty()).map_or(Ok(found), Err)
}

fn examine(platform: Platform, device: Device, options: Options) -> Result<Found> {
    const QUERY: &str = "clGetDeviceInfo";
    let device_type = match device.dev_type().during(QUERY)? {
        bits if bits & CL_DEVICE_TYPE_GPU != 0 => DeviceType::Gpu,
        bits if bits & CL_DEVICE_TYPE_CPU != 0 => DeviceType::Cpu,
        _ => DeviceType::Accelerator,
    };
    let features = Features::query(&device)?;
    let choice = Choice::make(&features, options.memory);
    let (memory, memory_notes) = match &choice {
        Ok(choice) => (choice.device.name(), choice.notes(&features, options.memory)),
        Err(cause) => ("none", cause.to_string()),
    };
    // A refused device still claims its images, so that a program meets the refusal and does not
    // quietly run elsewhere.
    let nearest = choice.clone().or_else(|_| Choice::make(&features, MemoryChoice::Auto))?;
    let mut capabilities = nearest.capabilities(&features);
    let runs_images = device.compiler_available().during(QUERY)?
        && device.address_bits().during(QUERY)? == 64
        && device.endian_little().during(QUERY)?;
    capabilities.set(Capabilities::OPENCL_IMAGES, runs_images);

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
        memory: memory.to_owned(),
        memory_notes,
        reach_reason: features.reach_reason().to_owned(),
        total_bytes: features.total_bytes,
    };
    Ok(Found { platform, device, features, choice, description })
}
