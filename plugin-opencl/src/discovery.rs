//! Finds the OpenCL devices and works out what each can do.

use crate::error::DriverResult;
use crate::hardware::{Hardware, rank_of_driver};
use crate::memory::{Choice, Features};
use crate::optional::OptionalFeatures;
use crate::{pocl, registration};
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
    pub optional: OptionalFeatures,
    platform_name: String,
    hardware: Hardware,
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
    mark_duplicates(&mut found);
    // A device that answers no queries must not keep a program from the others.
    failure.filter(|_| found.is_empty()).map_or(Ok(found), Err)
}

/// The devices that are the same GPU as `found[index]`, under other drivers.
fn twins(found: &[Found], index: usize) -> impl Iterator<Item = usize> {
    let Found { platform, hardware, .. } = &found[index];
    let is_twin =
        |other: &Found| other.platform.id() != platform.id() && other.hardware.is(hardware);
    (0..found.len()).filter(move |&other| is_twin(&found[other]))
}

fn mark_duplicates(found: &mut [Found]) {
    for index in 0..found.len() {
        let rank = |index: usize| (rank_of_driver(&found[index].platform_name), index);
        let is_duplicate = twins(found, index).any(|other| rank(other) < rank(index));
        found[index].description.capabilities.set(Capabilities::DUPLICATE, is_duplicate);
    }
}

/// See [`ompzc_plugin_api::Plugin::remarks`].
pub fn remarks(found: &[Found], index: usize) -> String {
    let others = twins(found, index).map(|other| {
        let Found { description, platform_name, .. } = &found[other];
        let word = shlex::try_quote(platform_name).unwrap_or_default();
        format!("{} drives it too; OMPZC_DEVICES={word} chooses that", description.driver)
    });
    found[index].optional.remarks().into_iter().chain(others).collect::<Vec<_>>().join("\n")
}

/// Lines on the devices that the machine may have, and that were not found.
pub fn missing_devices(found: &[Found]) -> String {
    let is_empty = |it: &Platform| found.iter().all(|device| device.platform.id() != it.id());
    let empty = get_platforms().unwrap_or_default().into_iter().filter(is_empty);
    let lines: Vec<_> = empty
        .filter_map(pocl::cache_obstacle)
        .chain(registration::unregistered_drivers())
        .collect();
    if lines.is_empty() && found.is_empty() {
        return "No OpenCL device was found. On Debian, pocl-opencl-icd is a driver for the CPU."
            .into();
    }
    lines.join("\n")
}

fn examine(platform: Platform, device: Device, options: Options) -> Result<Found> {
    const QUERY: &str = "clGetDeviceInfo";
    let device_type = match device.dev_type().during(QUERY)? {
        bits if bits & CL_DEVICE_TYPE_GPU != 0 => DeviceType::Gpu,
        bits if bits & CL_DEVICE_TYPE_CPU != 0 => DeviceType::Cpu,
        _ => DeviceType::Accelerator,
    };
    let features = Features::query(platform, &device)?;
    let platform_name = platform.name().during("clGetPlatformInfo")?.trim().to_owned();
    let extensions = device.extensions().during(QUERY)?;
    let optional = OptionalFeatures::new(extensions, &platform_name, features.is_intel_gpu);
    let hardware = match device_type {
        DeviceType::Gpu => Hardware::query(&device, |name| optional.has(name)),
        _ => Hardware::default(),
    };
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
        driver: format!("{platform_name} {}", device.driver_version().during(QUERY)?.trim()),
        device_type,
        capabilities,
        memory: memory.to_owned(),
        memory_notes,
        reach_reason: features.reach_reason().to_owned(),
        total_bytes: features.total_bytes,
    };
    Ok(Found { platform, device, features, choice, description, optional, platform_name, hardware })
}
