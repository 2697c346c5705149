//! The ompzc plugin for OpenCL devices. libOpenCL is loaded at run time.

mod compile;
mod device;
mod discovery;
mod driver_queue;
mod error;
mod hardware;
mod kernels;
mod lifetime;
mod memory;
mod optional;
mod owned;
mod pocl;
mod queue;
mod registration;

use ompzc_loader::opencl_image::Image;
use ompzc_plugin_api::{Capabilities, Error, ErrorKind};
use ompzc_plugin_api::{DeviceInfo, DeviceType, ImageKind, ImageSource, Options, Plugin, Result};
use std::sync::OnceLock;

struct OpenCl {
    found: Vec<discovery::Found>,
    descriptions: Vec<DeviceInfo>,
    /// Each device's, and then the machine's. Few runs ask for them.
    remarks: OnceLock<Vec<String>>,
}

impl Plugin for OpenCl {
    const NAME: &'static str = "opencl";
    type Device = device::OpenClDevice;

    fn start(options: Options) -> Result<Self> {
        lifetime::watch_for_forks();
        let found = discovery::find_devices(options)?;
        lifetime::watch_for_exit();
        let descriptions = found.iter().map(|device| device.description.clone()).collect();
        Ok(Self { found, descriptions, remarks: OnceLock::new() })
    }

    fn devices(&self) -> &[DeviceInfo] {
        &self.descriptions
    }

    fn open(&self, index: usize) -> Result<Self::Device> {
        device::OpenClDevice::open(&self.found[index])
    }

    fn check_image(&self, index: usize, image: &ImageSource<'_>) -> Result<()> {
        let (description, optional) = (&self.descriptions[index], &self.found[index].optional);
        let runs_native = description.capabilities.contains(Capabilities::NATIVE_IMAGES);
        // Such a device lacks nothing, and need not read the image twice.
        if image.kind == ImageKind::Native || (runs_native && optional.remarks().is_empty()) {
            return Ok(());
        }
        // A damaged image passes, and is reported when it is loaded.
        let image = Image::decode(image.bytes).unwrap_or_default();
        match image.refused.iter().find(|it| it.is_reachable && !runs_native) {
            Some(region) => Err(Error::new(ErrorKind::Unsupported, region.summary())),
            None => optional.check_image(&image, description.device_type == DeviceType::Cpu),
        }
    }

    fn remarks(&self, index: usize) -> &str {
        let all = self.remarks.get_or_init(|| {
            let devices = (0..self.found.len()).map(|index| discovery::remarks(&self.found, index));
            devices.chain([discovery::missing_devices(&self.found)]).collect()
        });
        all.get(index).map_or("", String::as_str)
    }
}

ompzc_plugin_api::export_plugin!(OpenCl);
