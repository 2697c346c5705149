//! Loads the registered libraries' images on a device, and enters their kernels and globals.

use super::lane::Lane;
use super::mirrors::{Mirror, Mirrors};
use super::{Device, State, with_workspace};
use crate::address::{DeviceAddr, HostAddr, HostRange};
use crate::error::{Error, Fault, Result};
use crate::library::Library;
use crate::mapping::{Residence, Step, Way};
use crate::observe::{self, Event};
use crate::source::{Name, Site};
use crate::{check, ending, ompt, registry};
use hashbrown::HashMap;
use ompzc_loader::entry::{Entry, EntryKind};
use ompzc_plugin_api::client::{Image, Kernel};
use ompzc_plugin_api::{ErrorKind, ImageKind, ImageSource};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

pub(super) struct LoadedKernel {
    pub name: String,
    pub kind: ImageKind,
    pub mirrors: Arc<Mirrors>,
    /// Found at the first launch, since a driver may compile it then.
    handle: OnceLock<ompzc_plugin_api::Result<Kernel>>,
    image: Arc<Image>,
}

impl LoadedKernel {
    #[inline]
    pub fn handle(&self) -> ompzc_plugin_api::Result<&Kernel> {
        self.handle
            .get_or_init(|| self.image.find_kernel(&self.name))
            .as_ref()
            .map_err(Clone::clone)
    }
}

struct LoadedLibrary {
    library: Arc<Library>,
    /// The image, or why this device can run none of the library's.
    image: std::result::Result<Arc<Image>, String>,
    globals: Vec<HostAddr>,
}

/// The image whose instance of a global is in the table, and how many libraries have that global.
struct Owner {
    _image: Arc<Image>,
    users: usize,
    is_reflected: Arc<AtomicBool>,
}

#[derive(Default)]
pub(super) struct Images {
    libraries: Vec<LoadedLibrary>,
    kernels: HashMap<HostAddr, Arc<LoadedKernel>>,
    owners: HashMap<HostAddr, Owner>,
    device_number: u32,
}

impl Images {
    #[inline]
    pub fn kernel(&self, id: HostAddr) -> Result<Arc<LoadedKernel>> {
        self.kernels.get(&id).cloned().ok_or_else(|| self.explain_missing(id))
    }

    #[cold]
    fn explain_missing(&self, id: HostAddr) -> Error {
        let refusal = self.libraries.iter().find_map(|LoadedLibrary { library, image, .. }| {
            kernel_entries(library).find(|entry| entry.host_address == id.0)?;
            let why = image.as_ref().err()?.clone();
            Some(Fault::UnusableLibrary {
                library: library.path.clone(),
                device: self.device_number,
                why,
            })
        });
        refusal.unwrap_or(Fault::UnknownKernel { id }).into()
    }
}

fn kernel_entries(library: &Library) -> impl Iterator<Item = &Entry> {
    library.entries.iter().filter(|entry| entry.kind == EntryKind::Kernel)
}

/// A host range and its counterpart in an image.
struct Counterpart {
    host: HostRange,
    device: DeviceAddr,
    residence: Residence,
    name: Name,
}

impl Device {
    /// This device, with the image of every registered library loaded, and of no other.
    #[inline]
    pub fn with_images(&'static self) -> Result<&'static Self> {
        if self.loaded_generation.load(Ordering::Acquire) != registry::generation() {
            self.catch_up()?;
        }
        Ok(self)
    }

    #[cold]
    fn catch_up(&'static self) -> Result<()> {
        let loading = self.loading.lock();
        if loading.replace(true) {
            return Ok(());
        }
        let generation = registry::generation();
        let libraries = registry::libraries();
        self.unload_all_but(&libraries);
        if libraries.iter().any(|library| library.offer.unified) {
            self.require_unified_memory();
        }
        for library in &libraries {
            if !self.has_loaded(library) {
                ending::watch();
                with_workspace(|work| self.load(library, work.lanes.to(self)?))?;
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
        self.state.lock().images.libraries.iter().any(|it| Arc::ptr_eq(&it.library, library))
    }

    /// For a library that arrives after the device was opened. Existing mappings stay as they are.
    fn require_unified_memory(&self) {
        let mut state = self.state.lock();
        if !state.unified && crate::policy::offers_unified_memory(&self.identity.info) {
            state.unified = true;
            state.memory.reach = self.identity.decide(self.settings, true).reach;
            self.identity.announce(self.settings, true);
        }
    }

    /// The state is not locked while the plugin loads, since an image's constructors may need it.
    /// So may a `dlclose` on another thread, which holds the dynamic linker's lock.
    fn load(&self, library: &Arc<Library>, lane: &mut Lane) -> Result<()> {
        let kind = match library.has_device_code() {
            true => library.offer.choose(&self.identity.info, self.settings.image),
            false => Err("it has no device code".into()),
        };
        let kind = match kind {
            Ok(kind) => kind,
            Err(why) => {
                let images = &mut self.state.lock().images;
                images.device_number = self.identity.number;
                let library = Arc::clone(library);
                images.libraries.push(LoadedLibrary {
                    library,
                    image: Err(why),
                    globals: Vec::new(),
                });
                return Ok(());
            }
        };
        let source = ImageSource {
            kind,
            bytes: library.image(kind),
            host_address: library.descriptor.0,
            device_number: self.identity.number,
            device_count: self.identity.count,
        };
        ompt::loading(self.identity, source.bytes, library.descriptor);
        // SAFETY: the image is part of the program.
        let image = (self.making_room(|| unsafe { self.driver.load_image(&source) }))
            .map_err(|it| self.load_failure(library, it))?;
        let mut counterparts = Vec::new();
        for entry in &library.entries {
            counterparts.extend(self.counterpart(library, entry, &image, lane)?);
        }
        let mut state = self.state.lock();
        observe::emit(|| Event::Image { device: self.identity, library: &library.path, kind });
        if state.unified {
            point_references_at_host(library, &counterparts, lane)?;
        }
        self.publish(&mut state, library, (kind, image), counterparts)
    }

    fn load_failure(&self, library: &Library, cause: ompzc_plugin_api::Error) -> Error {
        match cause.kind {
            ErrorKind::BadImage => damaged(library, format!("in its device image, {cause}")),
            _ => self.identity.failure(format!("load the image of {}", library.path), cause),
        }
    }

    fn counterpart(
        &self,
        library: &Library,
        entry: &Entry,
        image: &Image,
        lane: &mut Lane,
    ) -> Result<Option<Counterpart>> {
        let is_variable = match entry.kind {
            EntryKind::Global | EntryKind::Reference => true,
            EntryKind::IndirectFunction | EntryKind::Vtable => false,
            _ => return Ok(None),
        };
        let found = image.find_global(&entry.name).map_err(|it| self.load_failure(library, it))?;
        let expected_bytes = if is_variable { entry.bytes } else { size_of::<u64>() as u64 };
        let global = match found {
            Some(global) if global.bytes == expected_bytes => global,
            // An image without function pointers has no use for their table.
            None if !is_variable => return Ok(None),
            None => return Err(damaged(library, format!("its image lacks `{}`", entry.name))),
            Some(global) => {
                let sizes = format!(
                    "{expected_bytes} bytes on the host and {} on the device",
                    global.bytes
                );
                return Err(damaged(library, format!("`{}` has {sizes}", entry.name)));
            }
        };
        let (name, mut device) =
            (Name::interned(entry.variable_name()), DeviceAddr(global.address));
        if !is_variable {
            let into = HostRange::new(HostAddr::of(&raw mut device.0), expected_bytes);
            // SAFETY: both sides have eight bytes, and the lane finishes at once.
            unsafe { lane.copy(Way::ToHost, into, DeviceAddr(global.address), name) }
                .and(lane.finish())?;
        }
        // Two small functions may lie less than the entry's eight bytes apart.
        let bytes = if entry.kind == EntryKind::IndirectFunction { 1 } else { entry.bytes };
        let writable = is_variable && !global.is_read_only();
        let residence = if writable { Residence::Global } else { Residence::ReadOnlyGlobal };
        let host = HostRange::new(HostAddr(entry.host_address), bytes);
        Ok(Some(Counterpart { host, device, residence, name }))
    }

    fn publish(
        &self,
        state: &mut State,
        library: &Arc<Library>,
        (kind, image): (ImageKind, Arc<Image>),
        counterparts: Vec<Counterpart>,
    ) -> Result<()> {
        let (mut mirrors, mut globals) = (Mirrors::default(), Vec::new());
        for Counterpart { host, device, residence, name } in counterparts {
            globals.push(host.begin);
            let known = state.table.mapping_at(host.begin).filter(|entry| entry.host == host);
            if let Some((owner, entry)) = state.images.owners.get_mut(&host.begin).zip(known) {
                owner.users += 1;
                if residence == Residence::Global && entry.device != device {
                    let (bytes, original) = (host.bytes(), entry.device);
                    mirrors.list.push(Mirror { name, bytes, original, reflection: device });
                    owner.is_reflected.store(true, Ordering::Relaxed);
                }
                continue;
            }
            let entry = state.table.insert_resident(host, device, residence, name)?;
            let is_reflected = Arc::clone(&mirrors.is_reflected);
            let owner = Owner { _image: Arc::clone(&image), users: 1, is_reflected };
            state.images.owners.insert(host.begin, owner);
            let step = &Step::Mapped { name, range: host, entry, new: true };
            observe::emit(|| Event::Step { origin: self.origin(Site::default()), step });
        }
        let mirrors = Arc::new(mirrors);
        for entry in kernel_entries(library) {
            let (name, mirrors, image) =
                (entry.name.clone(), Arc::clone(&mirrors), Arc::clone(&image));
            let kernel = LoadedKernel { name, kind, mirrors, handle: OnceLock::new(), image };
            // A template's kernel may be in several libraries, under one id. Any of them will do.
            state
                .images
                .kernels
                .entry(HostAddr(entry.host_address))
                .or_insert_with(|| kernel.into());
        }
        let library = Arc::clone(library);
        state.images.libraries.push(LoadedLibrary { library, image: Ok(image), globals });
        Ok(())
    }

    pub(super) fn unload_all_but(&self, kept: &[Arc<Library>]) {
        let mut gone: Vec<_> =
            self.state.lock().images.libraries.iter().map(|it| Arc::clone(&it.library)).collect();
        gone.retain(|library| {
            library.is_withdrawn() && !kept.iter().any(|it| Arc::ptr_eq(it, library))
        });
        gone.iter().for_each(|library| self.unload(library));
    }

    /// Forgets a closed library, so that opening it again starts afresh.
    pub fn unload(&self, library: &Arc<Library>) {
        let mut state = self.state.lock();
        self.settled.wait_while(&mut state, |it| it.table.is_busy(library.extent));
        let State { table, memory, images, .. } = &mut *state;
        let place = images.libraries.iter().position(|it| Arc::ptr_eq(&it.library, library));
        let Some(loaded) = place.map(|place| images.libraries.remove(place)) else { return };
        let mut orphans = Vec::new();
        for address in &loaded.globals {
            let Some(owner) = images.owners.get_mut(address) else { continue };
            owner.users -= 1;
            if owner.users == 0 {
                orphans.extend(images.owners.remove(address));
                table.remove_resident(*address);
            }
        }
        let kernels: Vec<_> =
            images.kernels.extract_if(|id, _| library.extent.holds(*id)).collect();
        table.forget_library(library.extent, memory);
        check::forget(self.identity, library.extent);
        // The image's destructors run as these go, and may call the runtime.
        drop(state);
        drop((kernels, orphans, loaded));
    }
}

#[cfg(test)]
impl Device {
    pub(super) fn add_kernel_for_test(&self, id: HostAddr, kind: ImageKind) {
        let source =
            ImageSource { kind, bytes: &[], host_address: 0, device_number: 0, device_count: 1 };
        // SAFETY: the plugin is a fake.
        let image = unsafe { self.driver.load_image(&source) }.unwrap();
        let kernel = LoadedKernel {
            name: "test".into(),
            kind,
            mirrors: Arc::default(),
            handle: OnceLock::new(),
            image,
        };
        self.state.lock().images.kernels.insert(id, kernel.into());
    }
}

fn damaged(library: &Library, cause: String) -> Error {
    Fault::DamagedLibrary { library: library.path.clone(), cause }.into()
}

/// Under `requires unified_shared_memory` kernels use the host's globals, through these pointers.
/// No other global is ever given the host's bytes at load.
fn point_references_at_host(
    library: &Library,
    globals: &[Counterpart],
    lane: &mut Lane,
) -> Result<()> {
    for global in globals {
        if let Some(value) = library.references.get(&global.host.begin) {
            // SAFETY: the global is a pointer, and the lane finishes while the library is borrowed.
            unsafe { lane.write_pointer(global.device, value, global.name) }?;
        }
    }
    lane.finish()
}
