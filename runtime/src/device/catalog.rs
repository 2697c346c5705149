//! The libraries, kernels and globals that a device has loaded.

use super::kernel::{LoadedImage, LoadedKernel};
use super::library::Library;
use crate::base::address::HostAddr;
use crate::base::error::{Error, Fault, Result};
use hashbrown::HashMap;
use ompzc_plugin_api::client::Image;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

#[derive(Default)]
pub(super) struct Catalog {
    pub libraries: Vec<LoadedLibrary>,
    /// By the address with which the host names each.
    pub kernels: HashMap<HostAddr, Arc<LoadedKernel>>,
    pub globals: HashMap<HostAddr, Definition>,
}

pub(super) struct LoadedLibrary {
    pub library: Arc<Library>,
    /// The image, or why this device can run none of the library's.
    pub image: std::result::Result<Arc<LoadedImage>, String>,
    pub globals: Vec<HostAddr>,
}

/// The image whose instance of a global is in the table.
pub(super) struct Definition {
    /// It stays for as long as any library has the global.
    pub _image: Arc<Image>,
    /// How many libraries have it.
    pub users: usize,
    /// That image's `Duplicates::has_originals`.
    pub is_duplicated: Arc<AtomicBool>,
}

impl Catalog {
    #[inline]
    pub fn kernel(&self, id: HostAddr, device: u32) -> Result<Arc<LoadedKernel>> {
        self.kernels.get(&id).cloned().ok_or_else(|| self.explain_missing(id, device))
    }

    #[cold]
    fn explain_missing(&self, id: HostAddr, device: u32) -> Error {
        let refusal = self.libraries.iter().find_map(|LoadedLibrary { library, image, .. }| {
            library.kernels().find(|entry| entry.host_address == id.0)?;
            let (library, why) = (library.path.clone(), image.as_ref().err()?.clone());
            Some(Fault::UnusableLibrary { library, device, why })
        });
        refusal.unwrap_or(Fault::UnknownKernel { id }).into()
    }
}
