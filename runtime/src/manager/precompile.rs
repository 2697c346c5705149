//! The devices for which `ompzc precompile` fills the kernel cache.
#![forbid(unsafe_code)]

use super::plugins::{self, Candidates};
use crate::base::error::{Fault, Result};
use crate::base::settings::Settings;
use ompzc_plugin_api::client::Plugin;
use ompzc_plugin_api::{self as api, Capabilities, DeviceInfo, ImageKind, ImageSource, Progress};
use std::path::Path;

pub struct Precompiler {
    plugin: Plugin,
    devices: Vec<usize>,
}

/// One device of a [`Precompiler`].
pub struct Target<'a> {
    plugin: &'a Plugin,
    index: usize,
}

impl Precompiler {
    /// Takes the devices that a program would be offered under this environment, and that compile
    /// opencl images. `folder` holds the plugins.
    pub fn start(folder: &Path) -> Result<Self> {
        let Candidates { plugins, remarks } =
            plugins::candidates(&Settings::from_environment()?, folder)?;
        let found = plugins.into_iter().find_map(|candidate| {
            let (plugin, mut devices) = (candidate.plugin, Vec::<usize>::new());
            for index in candidate.devices {
                let info = &plugin.devices[index];
                let is_new = !devices.iter().any(|&other| plugin.devices[other] == *info);
                if is_new && info.capabilities.contains(Capabilities::OPENCL_IMAGES) {
                    devices.push(index);
                }
            }
            (!devices.is_empty()).then_some(Self { plugin, devices })
        });
        let why = format!("none of the chosen devices compiles opencl images\n{remarks}");
        Ok(found.ok_or(Fault::NoUsableDevice { why: why.trim_end().into() })?)
    }

    /// One of each model.
    pub fn targets(&self) -> impl Iterator<Item = Target<'_>> {
        self.devices.iter().map(|&index| Target { plugin: &self.plugin, index })
    }
}

impl Target<'_> {
    pub fn info(&self) -> &DeviceInfo {
        &self.plugin.devices[self.index]
    }

    /// Fails if a program with this opencl image would pass the device over.
    pub fn check(&self, image: &[u8]) -> api::Result<()> {
        self.plugin.check_image(self.index, &source(image))
    }

    pub fn precompile(
        &self,
        image: &[u8],
        jobs: usize,
        report: impl FnMut(Progress),
    ) -> api::Result<()> {
        self.plugin.open(self.index)?.precompile(&source(image), jobs, report)
    }
}

fn source(bytes: &[u8]) -> ImageSource<'_> {
    ImageSource {
        kind: ImageKind::OpenCl,
        bytes,
        host_address: 0,
        device_number: 0,
        device_count: 1,
    }
}
