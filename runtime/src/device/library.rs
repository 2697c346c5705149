//! What one executable or shared library registered: its images and entries.
#![forbid(unsafe_code)]

use crate::base::address::{DeviceAddr, HostAddr, HostRange, POINTER_BYTES};
use crate::base::error::{Fault, Result};
use crate::base::source::Name;
use crate::os::process::Objects;
use hashbrown::HashMap;
use ompzc_loader::Memory;
use ompzc_loader::descriptor::Descriptor;
use ompzc_loader::entry::{Entry, EntryKind, Requirements, requirements};
use ompzc_loader::format::ImageFormat;
use ompzc_loader::opencl_image::{Image, Parameter, Unpacked, Variant, bounds::Checks};
use ompzc_loader::producer::compilers_of;
use ompzc_plugin_api::ImageKind;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

pub struct Library {
    pub descriptor: HostAddr,
    pub path: String,
    /// All of its segments.
    pub extent: HostRange,
    pub is_executable: bool,
    pub images: ImageSet,
    /// Copied, so that a `dlclose` cannot take them from a thread that is loading them.
    bytes: Vec<(ImageKind, Vec<u8>)>,
    pub entries: Vec<Entry>,
    /// What the host's pointer of each `Reference` entry holds, by its address. Copied likewise.
    pub references: HashMap<HostAddr, DeviceAddr>,
    /// Under `requires unified_shared_memory`, the variables that those pointers lead to.
    pub unified_globals: Vec<UnifiedGlobal>,
    /// By kernel name. It is read from the opencl image at first use.
    access: OnceLock<HashMap<String, Access>>,
    regions_for_native: OnceLock<Vec<String>>,
    compilers: OnceLock<Vec<u32>>,
    withdrawn: AtomicBool,
}

/// A declare-target global of which there is only the host's instance.
pub struct UnifiedGlobal {
    /// The pointer through which kernels reach it.
    pub reference: HostAddr,
    pub name: Name,
    /// Without a symbol to give its size, this is all that it could occupy.
    pub range: HostRange,
    pub has_size: bool,
}

/// What a kernel can touch, in any of its variants.
#[derive(Clone)]
pub(super) struct Access {
    /// For each parameter.
    pub is_pointer: Vec<bool>,
    /// For each parameter: nothing depends on its value after the launch. May be empty.
    pub confined: Vec<bool>,
    pub descriptors: Vec<Unpacked>,
    pub uses_globals: bool,
    /// It follows addresses that it finds in memory, or makes from integers.
    pub follows_stored_pointers: bool,
    /// It may print, or stop at an `assert`.
    pub reports: bool,
    /// It was compiled with `--check-bounds`.
    pub checks_bounds: bool,
}

/// The images that a library has, and what they ask of a device.
#[derive(Debug, Clone, Default)]
pub struct ImageSet {
    /// The kinds of image that it has, the preferred one first.
    pub kinds: Vec<ImageKind>,
    /// What its other images hold.
    pub foreign: Vec<&'static str>,
    /// It `requires unified_shared_memory`.
    pub unified: bool,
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
        let unified_globals =
            if unified { unified_globals(objects, &read.entries, &references) } else { Vec::new() };
        Ok(Self {
            descriptor,
            path,
            extent: object.extent(),
            is_executable: object.is_executable(),
            images: ImageSet { kinds, foreign, unified },
            bytes: images,
            entries: read.entries,
            references,
            unified_globals,
            access: OnceLock::new(),
            regions_for_native: OnceLock::new(),
            compilers: OnceLock::new(),
            withdrawn: AtomicBool::new(false),
        })
    }

    /// The major versions of clang that its images name.
    pub fn compilers(&self) -> &[u32] {
        self.compilers
            .get_or_init(|| self.bytes.iter().flat_map(|it| compilers_of(&it.1)).collect())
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
        self.bytes.iter().find(|(it, _)| *it == kind).map_or(&[], |(_, bytes)| bytes)
    }

    /// One whose opencl image has one kernel, which takes a pointer and prints nothing.
    #[cfg(test)]
    pub(super) fn for_test(id: HostAddr) -> Self {
        let name = "test".to_owned();
        let (is_pointer, kind) = (vec![true], EntryKind::Kernel);
        let access = Access {
            is_pointer,
            confined: vec![true],
            descriptors: Vec::new(),
            uses_globals: false,
            follows_stored_pointers: false,
            reports: false,
            checks_bounds: false,
        };
        Self {
            descriptor: id,
            path: name.clone(),
            extent: HostRange::new(id, 1),
            is_executable: true,
            images: ImageSet::default(),
            bytes: Vec::new(),
            entries: vec![Entry { kind, name: name.clone(), host_address: id.0, bytes: 0 }],
            references: HashMap::new(),
            unified_globals: Vec::new(),
            access: HashMap::from([(name, access)]).into(),
            compilers: OnceLock::new(),
            regions_for_native: OnceLock::new(),
            withdrawn: AtomicBool::new(false),
        }
    }

    pub(super) fn kernels(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| entry.kind == EntryKind::Kernel)
    }

    pub(super) fn access_of(&self, kernel: &str) -> Option<Access> {
        let read = || {
            let Image { kernels, checks, .. } =
                Image::decode(self.image(ImageKind::OpenCl)).unwrap_or_default();
            let described = kernels.into_iter().map(|kernel| {
                let any = |has: fn(&Variant) -> bool| kernel.variants.iter().any(has);
                let access = Access {
                    is_pointer: kernel
                        .parameters
                        .iter()
                        .map(|it| *it == Parameter::Pointer)
                        .collect(),
                    confined: kernel.confined.clone(),
                    descriptors: kernel.descriptors.clone(),
                    uses_globals: any(|it| it.uses_globals),
                    follows_stored_pointers: any(|it| it.stored_pointers),
                    reports: any(|it| it.scratch.is_some_and(|needs| needs.reports)),
                    checks_bounds: checks.is_some(),
                };
                (kernel.name, access)
            });
            described.collect()
        };
        self.access.get_or_init(read).get(kernel).cloned()
    }

    /// What its kernels' reports of a bad access refer to.
    pub(super) fn checks(&self) -> Option<Checks> {
        Image::decode(self.image(ImageKind::OpenCl)).ok()?.checks
    }

    /// The reachable regions that have no OpenCL form, if there is a native image to run them.
    pub fn regions_for_native(&self) -> &[String] {
        self.regions_for_native.get_or_init(|| {
            let has_native = self.images.kinds.contains(&ImageKind::Native);
            let image =
                has_native.then(|| Image::decode(self.image(ImageKind::OpenCl)).ok()).flatten();
            image
                .into_iter()
                .flat_map(|it| it.refused)
                .filter(|it| it.is_reachable)
                .map(|it| it.name)
                .collect()
        })
    }

    /// False for a file that was linked for offloading but has nothing to offload.
    pub fn has_device_code(&self) -> bool {
        self.entries.iter().any(|entry| !matches!(entry.kind, EntryKind::Requires(_)))
    }
}

/// Compilers pass only a pointer to each, so its size comes from the symbols of the file it lies in.
fn unified_globals(
    objects: &Objects,
    entries: &[Entry],
    references: &HashMap<HostAddr, DeviceAddr>,
) -> Vec<UnifiedGlobal> {
    let mut sizes_by_object = HashMap::new();
    let global = |entry: &Entry| {
        let reference = HostAddr(entry.host_address);
        let begin = HostAddr(references.get(&reference)?.0);
        let (object, name) = (objects.holding(begin)?, Name::interned(entry.variable_name()));
        let sizes =
            sizes_by_object.entry(object.extent()).or_insert_with(|| object.variable_sizes());
        let sized = sizes.get(&begin).map(|&bytes| HostRange::new(begin, bytes));
        let range = sized.unwrap_or(HostRange { begin, end: object.extent().end });
        Some(UnifiedGlobal { reference, name, range, has_size: sized.is_some() })
    };
    entries.iter().filter_map(global).collect()
}
