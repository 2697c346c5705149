//! An open device, kept in step with the registered libraries.
#![forbid(unsafe_code)]

use super::{image_choice, policy, registry};
use crate::base::description::DeviceDescription;
use crate::base::error::Result;
use crate::base::settings::Settings;
use crate::device::{Device, Library, loading};
use crate::os::lifecycle;
use crate::trace::{self, Chore};
use ompzc_plugin_api::ImageKind;
use ompzc_plugin_api::client::Plugin;
use parking_lot::ReentrantMutex;
use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

pub struct OpenDevice {
    pub device: Device,
    settings: &'static Settings,
    /// The registry's generation whose images are all loaded.
    loaded_generation: AtomicU64,
    /// Held while images load; true inside the load, which an image's constructor may re-enter.
    loading: ReentrantMutex<Cell<bool>>,
}

impl OpenDevice {
    pub fn open(
        description: &'static DeviceDescription,
        (plugin, index): (&Plugin, usize),
        settings: &'static Settings,
    ) -> Result<Self> {
        let driver = trace::timed(Chore::OpenDevice, || plugin.open(index))
            .map_err(|cause| description.failure("open it", cause))?;
        let unified =
            policy::offers_unified_memory(&description.info) && registry::requires_unified();
        let decision = policy::decide(settings.zero_copy, unified, &description.info);
        let sharing = decision.sharing(description, settings);
        let device = Device::new(description, driver, settings, (sharing, unified));
        Ok(Self {
            device,
            settings,
            loaded_generation: AtomicU64::new(0),
            loading: Default::default(),
        })
    }

    /// Whether it has the image of every registered library loaded, and of no other.
    #[inline]
    pub fn is_current(&self) -> bool {
        self.loaded_generation.load(Ordering::Acquire) == registry::generation()
    }

    #[cold]
    pub fn load_pending_images(&'static self) -> Result<()> {
        let loading = self.loading.lock();
        if loading.replace(true) {
            return Ok(());
        }
        let (generation, libraries) = (registry::generation(), registry::libraries());
        self.unload_all_but(&libraries)?;
        let (device, info) = (&self.device, &self.device.description.info);
        if libraries.iter().any(|it| it.images.unified) && policy::offers_unified_memory(info) {
            let decision = policy::decide(self.settings.zero_copy, true, info);
            if device.require_unified_memory(decision.reach) {
                decision.announce(device.description);
            }
        }
        for library in libraries.iter().filter(|library| !self.has_loaded(library)) {
            lifecycle::watch_exit();
            let kind = match library.has_device_code() {
                true => image_choice::choose(&library.images, info, self.settings.image),
                false => Err("it has no device code".into()),
            };
            let needs_both = kind == Ok(ImageKind::OpenCl)
                && info.capabilities.contains(ImageKind::Native.capability())
                && self.settings.image.is_none()
                && !library.regions_for_native().is_empty();
            let load =
                |kind| trace::timed(Chore::LoadImage, || loading::load(device, library, kind));
            match kind {
                Ok(kind) => load(kind)?,
                Err(why) => loading::refuse(device, library, why),
            }
            if needs_both {
                load(ImageKind::Native)?;
            }
        }
        // Nothing tells when a withdrawn library has left, so each construct looks again.
        if !libraries.iter().any(|library| library.is_withdrawn()) {
            self.loaded_generation.store(generation, Ordering::Release);
        }
        loading.set(false);
        Ok(())
    }

    pub fn has_loaded(&self, library: &Arc<Library>) -> bool {
        loading::libraries(&self.device).iter().any(|it| Arc::ptr_eq(it, library))
    }

    /// Unloads the withdrawn libraries that are not among `kept`.
    pub fn unload_all_but(&self, kept: &[Arc<Library>]) -> Result<()> {
        let has_left = |it: &&Arc<Library>| {
            it.is_withdrawn() && !kept.iter().any(|kept| Arc::ptr_eq(kept, it))
        };
        let loaded = loading::libraries(&self.device);
        loaded
            .iter()
            .filter(has_left)
            .try_for_each(|library| loading::unload(&self.device, library))
    }
}
