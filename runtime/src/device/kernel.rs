//! A kernel of a loaded image.

use super::duplicates::Duplicates;
use super::library::{Access, Library};
use crate::base::description::DeviceDescription;
use crate::base::source::Location;
use crate::os::lifecycle;
use crate::os::running::Suspect;
use ompzc_loader::symbols::{entry_name, kernel_source};
use ompzc_plugin_api::client::{Image, Kernel};
use ompzc_plugin_api::{ImageKind, Result};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Once, OnceLock};

/// An image on one device.
pub(super) struct LoadedImage {
    pub library: Arc<Library>,
    pub kind: ImageKind,
    pub handle: Arc<Image>,
    pub duplicates: Duplicates,
}

pub(super) struct LoadedKernel {
    pub name: String,
    /// Found at the first launch, since a driver may compile it then.
    handle: OnceLock<Kernel>,
    access: OnceLock<Option<Access>>,
    suspect: OnceLock<&'static Suspect>,
    first_deferral: Once,
    /// Its last `nowait` launch ended soon.
    pub was_brief: AtomicBool,
    pub image: Arc<LoadedImage>,
}

impl LoadedKernel {
    pub fn new(name: String, image: Arc<LoadedImage>) -> Self {
        let (handle, access, suspect, was_brief) = Default::default();
        Self { name, handle, access, suspect, first_deferral: Once::new(), was_brief, image }
    }

    /// A failure is not remembered, since it may be a passing shortage of memory.
    #[inline]
    pub fn handle(&self) -> Result<&Kernel> {
        match self.handle.get() {
            Some(handle) => Ok(handle),
            None => {
                self.image.handle.find_kernel(&self.name).map(|it| self.handle.get_or_init(|| it))
            }
        }
    }

    /// `None` if it may do anything, as a native kernel may.
    pub fn access(&self) -> Option<&Access> {
        let LoadedImage { library, kind, .. } = &*self.image;
        let find = || (*kind == ImageKind::OpenCl).then(|| library.access_of(&self.name))?;
        self.access.get_or_init(find).as_ref()
    }

    #[inline]
    pub fn checks_bounds(&self) -> bool {
        self.access().is_some_and(|access| access.checks_bounds)
    }

    /// What to say if it faults.
    #[inline]
    pub fn suspect(&self, device: &DeviceDescription, at: Location) -> &'static Suspect {
        self.suspect.get_or_init(|| {
            let is_native = self.image.kind == ImageKind::Native;
            let region = match (at.file_line(), kernel_source(&self.name)) {
                (Some(line), _) => format!("the target region at {line}"),
                (_, Some((function, line))) => format!("the target region at line {line} of `{function}`"),
                _ => format!("the kernel {}", self.name),
            };
            let advice = match self.checks_bounds() {
                true => "its accesses to mapped memory are checked, so look at its own arrays and what it allocates",
                false if is_native => "to find the access, build with `ompzc cc --check-bounds` or run under gdb",
                false => "to find the access, build with --check-bounds",
            };
            let entry = (!is_native).then(|| entry_name(&self.name).unwrap_or_else(|| self.name.clone()));
            Suspect { device: device.number, region, entry, advice }.interned()
        })
    }

    /// Building a kernel can give the driver new exit handlers, and deferred work must end before
    /// those run.
    #[inline]
    pub fn note_deferred(&self) {
        self.first_deferral.call_once(lifecycle::watch_exit);
    }
}
