//! The ompzc plugin for OpenCL devices. libOpenCL is loaded at run time.

mod device;
mod discovery;
mod driver_queue;
mod error;
mod kernels;
mod lifetime;
mod memory;
mod owned;
mod queue;

use ompzc_plugin_api::{DeviceInfo, Options, Plugin, Result};

struct OpenCl {
    found: Vec<discovery::Found>,
    descriptions: Vec<DeviceInfo>,
}

impl Plugin for OpenCl {
    const NAME: &'static str = "opencl";
    type Device = device::OpenClDevice;

    fn start(options: Options) -> Result<Self> {
        lifetime::watch_for_forks();
        let found = discovery::find_devices(options)?;
        lifetime::watch_for_exit();
        let descriptions = found.iter().map(|device| device.description.clone()).collect();
        Ok(Self { found, descriptions })
    }

    fn devices(&self) -> &[DeviceInfo] {
        &self.descriptions
    }

    fn open(&self, index: usize) -> Result<Self::Device> {
        device::OpenClDevice::open(&self.found[index])
    }
}

ompzc_plugin_api::export_plugin!(OpenCl);
