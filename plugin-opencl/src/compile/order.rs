//! What there is to compile, in the form in which it goes to builder processes.

#![forbid(unsafe_code)]

use super::cache::{Cache, Entry, digest};
use opencl3::device::{CL_DEVICE_TYPE_ALL, Device};
use opencl3::platform::{Platform, get_platforms};
use serde::{Deserialize, Serialize};

/// What the programs of one image on one device have in common.
#[derive(Clone, Serialize, Deserialize)]
pub struct Preamble {
    /// The OpenCL C that each starts with.
    pub(super) text: String,
    /// Changes with that, and whenever the driver's binaries may stop being valid.
    pub(super) digest: String,
}

/// One program.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Job {
    pub options: String,
    /// What follows the preamble.
    pub source: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Urgency {
    /// The program may never launch it.
    Ahead,
    Needed,
}

#[derive(Serialize, Deserialize)]
pub struct Order {
    /// The same for each process that runs the image, whatever it finds in the cache.
    pub(super) name: String,
    /// The device's place in [`all_devices`].
    pub(super) device: Option<usize>,
    pub(super) preamble: Preamble,
    pub(super) jobs: Vec<Job>,
    pub(super) urgency: Urgency,
    pub(super) processes: usize,
}

impl Preamble {
    pub fn new(device: Device, text: String) -> Self {
        let platform = device.platform().map(Platform::new);
        let identity = [
            platform.as_ref().ok().and_then(|it| it.name().ok()),
            platform.as_ref().ok().and_then(|it| it.version().ok()),
            device.name().ok(),
            device.version().ok(),
            device.driver_version().ok(),
            device.extensions().ok(),
        ];
        Self { digest: digest(&[&format!("{identity:?}"), &text]), text }
    }

    pub fn entry<'a>(&self, cache: &'a Cache, job: &Job) -> Entry<'a> {
        cache.entry(&[&self.digest, &job.options, &job.source])
    }
}

impl Order {
    /// For those of `jobs` that the cache lacks. At most `processes` builders start at their front.
    pub fn new(
        (device, preamble, cache): (Device, &Preamble, &Cache),
        mut jobs: Vec<Job>,
        urgency: Urgency,
        processes: usize,
    ) -> Self {
        let folder = cache.folder().to_string_lossy();
        let sources = jobs.iter().flat_map(|job| [&*job.options, &job.source]);
        let name = digest(&sources.chain([&*folder, &preamble.digest]).collect::<Vec<_>>());
        jobs.retain(|job| preamble.entry(cache, job).read().is_none());
        let device = all_devices().iter().position(|it| it.id() == device.id());
        let processes = processes.min(jobs.len());
        Self { name, device, preamble: preamble.clone(), jobs, urgency, processes }
    }

    pub fn without(mut self, job: &Job) -> Self {
        self.jobs.retain(|it| it != job);
        Self { processes: self.processes.min(self.jobs.len()), ..self }
    }

    pub fn jobs(&self) -> &[Job] {
        &self.jobs
    }

    /// `None` if this process sees other devices than the one that gave the order did.
    pub(super) fn find_device(&self) -> Option<Device> {
        let device = *all_devices().get(self.device?)?;
        let seen = Preamble::new(device, self.preamble.text.clone());
        (seen.digest == self.preamble.digest).then_some(device)
    }
}

fn all_devices() -> Vec<Device> {
    let platforms = get_platforms().unwrap_or_default();
    let ids =
        platforms.iter().flat_map(|it| it.get_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default());
    ids.map(Device::new).collect()
}
