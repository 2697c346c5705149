//! What one executable or shared library registered: its images and entries.
#![forbid(unsafe_code)]

use crate::address::{DeviceAddr, HostAddr, HostRange, POINTER_BYTES};
use crate::error::{Fault, Result};
use crate::process::Objects;
use hashbrown::HashMap;
use ompzc_loader::Memory;
use ompzc_loader::descriptor::Descriptor;
use ompzc_loader::entry::{Entry, EntryKind, Requirements, requirements};
use ompzc_loader::format::ImageFormat;
use ompzc_plugin_api::{DeviceInfo, ImageKind};
use std::sync::atomic::{AtomicBool, Ordering};

pub struct Library {
    pub descriptor: HostAddr,
    pub path: String,
    /// All of its segments.
    pub extent: HostRange,
    pub is_executable: bool,
    pub offer: Offer,
    /// Copied, so that a `dlclose` cannot take them from a thread that is loading them.
    images: Vec<(ImageKind, Vec<u8>)>,
    pub entries: Vec<Entry>,
    /// What the host's pointer of each `Reference` entry holds, by its address. Copied likewise.
    pub references: HashMap<HostAddr, DeviceAddr>,
    withdrawn: AtomicBool,
}

/// What a library offers a device, and asks of it.
#[derive(Debug, Clone, Default)]
pub struct Offer {
    /// The kinds of image that it has, the preferred one first.
    pub kinds: Vec<ImageKind>,
    /// What its other images hold.
    pub foreign: Vec<&'static str>,
    /// It `requires unified_shared_memory`.
    pub unified: bool,
}

impl Offer {
    /// The kind of image that `device` would run, or why there is none. `only` is `OMPZC_IMAGE`.
    pub fn choose(
        &self,
        device: &DeviceInfo,
        only: Option<ImageKind>,
    ) -> std::result::Result<ImageKind, String> {
        if self.kinds.is_empty() {
            let held = self.foreign.first().unwrap_or(&"no device code");
            return Err(format!(
                "it holds {held}, which ompzc cannot run; build it with `ompzc cc`"
            ));
        }
        if let Some(only) = only.filter(|only| !self.kinds.contains(only)) {
            let kind = only.name();
            return Err(format!("OMPZC_IMAGE={kind}, but it has no {kind} image"));
        }
        if self.unified && !crate::policy::offers_unified_memory(device) {
            let (name, because) = (&device.name, &device.reach_reason);
            return Err(format!(
                "it requires unified_shared_memory, which {name} cannot give, as {because}"
            ));
        }
        let mut allowed =
            self.kinds.iter().copied().filter(|&kind| only.is_none_or(|it| it == kind));
        allowed.find(|kind| device.capabilities.contains(kind.capability())).ok_or_else(|| {
            let remedy = match only.unwrap_or(self.kinds[0]) {
                ImageKind::OpenCl => {
                    "an opencl image needs an OpenCL driver (on Debian, pocl-opencl-icd) with a \
                     compiler, for a 64-bit little-endian device"
                }
                ImageKind::Native => "a native image needs a CPU device; build it with `ompzc cc`",
            };
            format!("{} cannot run its image: {remedy}", device.name)
        })
    }
}

impl Library {
    pub fn read(objects: &Objects, descriptor: HostAddr) -> Result<Self> {
        let object = objects.holding(descriptor).cloned().unwrap_or_default();
        let path = object.path().display().to_string();
        let damaged = |cause: String| Fault::DamagedLibrary { library: path.clone(), cause };
        let read = Descriptor::read(objects, descriptor.0).map_err(|it| damaged(it.to_string()))?;

        let (mut images, mut foreign) = (Vec::new(), Vec::new());
        for image in read.images {
            match ImageFormat::of(image) {
                ImageFormat::OpenCl => images.insert(0, (ImageKind::OpenCl, image.to_vec())),
                ImageFormat::Native => images.push((ImageKind::Native, image.to_vec())),
                ImageFormat::Foreign(what) => foreign.push(what),
                ImageFormat::Unknown => Err(damaged("a device image is of no known kind".into()))?,
            }
        }
        let required = requirements(&read.entries);
        let unsupported = |feature| Fault::UnsupportedFeature { library: path.clone(), feature };
        if required.contains(Requirements::REVERSE_OFFLOAD) {
            Err(unsupported("`requires reverse_offload`"))?;
        }
        if read.entries.iter().any(|entry| entry.kind == EntryKind::Initializer) {
            Err(unsupported("the device constructors of clang 17 and earlier"))?;
        }
        let kinds = images.iter().map(|&(kind, _)| kind).collect();
        let unified = required.contains(Requirements::UNIFIED_SHARED_MEMORY);
        let references = (read.entries.iter().filter(|entry| entry.kind == EntryKind::Reference))
            .filter_map(|entry| {
                let value = objects.bytes(entry.host_address, POINTER_BYTES)?.try_into().ok()?;
                Some((HostAddr(entry.host_address), DeviceAddr(u64::from_ne_bytes(value))))
            })
            .collect();
        Ok(Self {
            descriptor,
            path,
            extent: object.extent(),
            is_executable: object.is_executable(),
            offer: Offer { kinds, foreign, unified },
            images,
            entries: read.entries,
            references,
            withdrawn: AtomicBool::new(false),
        })
    }

    pub fn withdraw(&self) {
        self.withdrawn.store(true, Ordering::Release);
    }

    /// Whether it has been unregistered, and so may leave the process at any moment.
    pub fn is_withdrawn(&self) -> bool {
        self.withdrawn.load(Ordering::Acquire)
    }

    pub fn is_among(&self, objects: &Objects) -> bool {
        objects.holding(self.descriptor).is_some_and(|object| {
            object.extent() == self.extent && object.path().display().to_string() == self.path
        })
    }

    pub fn image(&self, kind: ImageKind) -> &[u8] {
        self.images.iter().find(|(it, _)| *it == kind).map_or(&[], |(_, bytes)| bytes)
    }

    /// False for a file that was linked for offloading but has nothing to offload.
    pub fn has_device_code(&self) -> bool {
        self.entries.iter().any(|entry| !matches!(entry.kind, EntryKind::Requires(_)))
    }
}
