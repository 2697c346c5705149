//! Loads a library's image on a device, enters its kernels and globals, and unloads it again.

use super::catalog::{Definition, LoadedLibrary};
use super::context::Device;
use super::duplicates::{Duplicate, Duplicates};
use super::kernel::{LoadedImage, LoadedKernel};
use super::library::{Library, UnifiedGlobal};
use super::memory;
use super::queue::{Queue, report_build};
use super::state::State;
use super::workspace::with_workspace;
use crate::base::address::{DeviceAddr, HostAddr, HostRange, POINTER_BYTES};
use crate::base::error::{Error, Fault, Result};
use crate::base::source::{Location, Name};
use crate::mapping::{Mapping, PinReason, Step};
use crate::trace::{self, Event};
use ompzc_loader::entry::{Entry, EntryKind};
use ompzc_loader::opencl_image::HOST_RANGE_SUFFIX;
use ompzc_plugin_api::client::Image;
use ompzc_plugin_api::{Direction, ErrorKind, ImageKind, ImageSource};
use std::sync::Arc;
use std::sync::atomic::Ordering;

/// What observers call an image's own kernels, such as the one that runs its constructors.
const START_UP_KERNELS: &str = "(image start-up)";

/// A host range and its counterpart on the device.
struct Counterpart {
    host: HostRange,
    device: DeviceAddr,
    reason: PinReason,
    name: Name,
}

/// Those that the device has loaded, or has refused.
pub fn libraries(device: &Device) -> Vec<Arc<Library>> {
    device.state.lock().catalog.libraries.iter().map(|it| Arc::clone(&it.library)).collect()
}

/// Notes why the device cannot run a library, for the error that a launch of its kernels gets.
pub fn refuse(device: &Device, library: &Arc<Library>, why: String) {
    let refused =
        LoadedLibrary { library: Arc::clone(library), image: Err(why), globals: Vec::new() };
    device.state.lock().catalog.libraries.push(refused);
}

/// A library's second image serves the regions that its first has no kernel for.
///
/// The state is not locked while the plugin loads, since an image's constructors may need it. So may
/// a `dlclose` on another thread, which holds the dynamic linker's lock.
pub fn load(device: &'static Device, library: &Arc<Library>, kind: ImageKind) -> Result<()> {
    let description = device.description;
    let source = ImageSource {
        kind,
        bytes: library.image(kind),
        host_address: library.descriptor.0,
        device_number: description.number,
        device_count: description.count,
    };
    let module = library.descriptor;
    trace::announce(&Event::Loading { device: description, image: source.bytes, module });
    // SAFETY: the image is part of the program, so its code is trusted.
    let image = memory::retry_if_full(device, || unsafe { device.driver.load_image(&source) })
        .map_err(|cause| load_failure(device, library, cause))?;
    report_build(device.driver, device.origin(Location::default()), START_UP_KERNELS);
    let mut counterparts = Vec::new();
    with_workspace(|work| {
        let queue = work.queues.to(device)?;
        for entry in &library.entries {
            counterparts.extend(counterpart(device, library, entry, &image, queue)?);
        }
        let is_unified = device.state.lock().unified;
        if is_unified { point_references_at_host(library, &counterparts, queue) } else { Ok(()) }
    })?;
    counterparts.extend(library.unified_globals.iter().map(unified_counterpart));
    let mut state = device.state.lock();
    let entries = publish(&mut state, library, (kind, image), counterparts)?;
    drop(state);
    trace::announce(&Event::Loaded { device: description, library: &library.path, kind });
    for entry in entries {
        let step = &Step::Mapped { name: entry.name, range: entry.host, entry, new: true };
        trace::emit(|| Event::Step { origin: device.origin(Location::default()), step });
    }
    Ok(())
}

fn load_failure(device: &Device, library: &Library, cause: ompzc_plugin_api::Error) -> Error {
    match cause.kind {
        ErrorKind::BadImage => damaged(library, format!("in its device image, {cause}")),
        _ => device.description.failure(format!("load the image of {}", library.path), cause),
    }
}

fn damaged(library: &Library, cause: String) -> Error {
    Fault::DamagedLibrary { library: library.path.clone(), cause }.into()
}

fn counterpart(
    device: &Device,
    library: &Library,
    entry: &Entry,
    image: &Image,
    queue: &mut Queue,
) -> Result<Option<Counterpart>> {
    let is_variable = match entry.kind {
        EntryKind::Global | EntryKind::Reference => true,
        EntryKind::IndirectFunction | EntryKind::Vtable => false,
        _ => return Ok(None),
    };
    let found = image.find_global(&entry.name).map_err(|it| load_failure(device, library, it))?;
    let expected_bytes = if is_variable { entry.bytes } else { POINTER_BYTES };
    let global = match found {
        Some(global) if global.bytes == expected_bytes => global,
        // An image without function pointers has no use for their table.
        None if !is_variable => return Ok(None),
        None => return Err(damaged(library, format!("its image lacks `{}`", entry.name))),
        Some(global) => {
            let sizes =
                format!("{expected_bytes} bytes on the host and {} on the device", global.bytes);
            return Err(damaged(library, format!("`{}` has {sizes}", entry.name)));
        }
    };
    let (name, mut at) = (Name::interned(entry.variable_name()), DeviceAddr(global.address));
    // Two small functions may lie less than the entry's eight bytes apart.
    let bytes = if entry.kind == EntryKind::IndirectFunction { 1 } else { entry.bytes };
    if !is_variable {
        let (into, from) =
            (HostRange::new(HostAddr::of(&raw mut at.0), POINTER_BYTES), global.address);
        // SAFETY: both sides have eight bytes, and the queue finishes at once.
        unsafe { queue.copy(Direction::DeviceToHost, into, DeviceAddr(from), name) }
            .and(queue.finish())?;
        // By this a kernel recognises the host's pointer, wherever it finds one.
        let range = image.find_global(&format!("{}{HOST_RANGE_SUFFIX}", entry.name));
        let range = range.map_err(|it| load_failure(device, library, it))?;
        if let Some(range) = range.filter(|it| it.bytes == 2 * POINTER_BYTES) {
            let words = [entry.host_address, bytes];
            let from = HostRange::new(HostAddr::of(words.as_ptr().cast_mut()), range.bytes);
            // SAFETY: both sides have two words, and the queue finishes at once.
            unsafe { queue.copy(Direction::HostToDevice, from, DeviceAddr(range.address), name) }
                .and(queue.finish())?;
        }
    }
    let writable = is_variable && !global.is_read_only();
    let reason = if writable { PinReason::Global } else { PinReason::ReadOnlyGlobal };
    let host = HostRange::new(HostAddr(entry.host_address), bytes);
    Ok(Some(Counterpart { host, device: at, reason, name }))
}

/// OpenMP 5.2, 5.8.4: a declare-target global is present from the start, even where it has no copy.
fn unified_counterpart(global: &UnifiedGlobal) -> Counterpart {
    let begin = global.range.begin;
    let host = if global.has_size { global.range } else { HostRange::new(begin, 1) };
    Counterpart {
        host,
        device: DeviceAddr(begin.0),
        reason: PinReason::UnifiedGlobal,
        name: global.name,
    }
}

/// Under `requires unified_shared_memory` kernels use the host's globals, through these pointers.
/// No other global is ever given the host's bytes at load.
fn point_references_at_host(
    library: &Library,
    globals: &[Counterpart],
    queue: &mut Queue,
) -> Result<()> {
    for global in globals {
        if let Some(value) = library.references.get(&global.host.begin) {
            // SAFETY: the global is a pointer, and the queue finishes while the library is borrowed.
            unsafe { queue.write_pointer(global.device, value, global.name) }?;
        }
    }
    queue.finish()
}

/// Returns the entries that it has made.
fn publish(
    State { table, catalog, .. }: &mut State,
    library: &Arc<Library>,
    (kind, handle): (ImageKind, Arc<Image>),
    counterparts: Vec<Counterpart>,
) -> Result<Vec<Mapping>> {
    let (mut duplicates, mut globals, mut entries) =
        (Duplicates::default(), Vec::new(), Vec::new());
    for Counterpart { host, device, reason, name } in counterparts {
        let is_unified = reason == PinReason::UnifiedGlobal;
        let known = table.mapping_at(host.begin).filter(|entry| entry.host == host || is_unified);
        if let Some((definition, entry)) = catalog.globals.get_mut(&host.begin).zip(known) {
            definition.users += 1;
            if reason == PinReason::Global && entry.device != device {
                let (bytes, original) = (host.bytes(), entry.device);
                duplicates.list.push(Duplicate { name, bytes, original, own: device });
                definition.is_duplicated.store(true, Ordering::Relaxed);
            }
        } else {
            match table.insert_pinned(host, device, reason, name) {
                // Code that was loaded earlier has mapped the variable, and so it is present already.
                Err(_) if is_unified => continue,
                entry => entries.push(entry?),
            }
            let is_duplicated = Arc::clone(&duplicates.has_originals);
            let definition = Definition { _image: Arc::clone(&handle), users: 1, is_duplicated };
            catalog.globals.insert(host.begin, definition);
        }
        globals.push(host.begin);
    }
    for global in library.unified_globals.iter().filter(|global| !global.has_size) {
        table.add_unsized_global(global.reference, global.range);
    }
    let image = Arc::new(LoadedImage { library: Arc::clone(library), kind, handle, duplicates });
    let is_second = catalog.libraries.iter().any(|it| Arc::ptr_eq(&it.library, library));
    for entry in library.kernels() {
        if is_second && library.regions_for_native().contains(&entry.name) {
            catalog.kernels.remove(&HostAddr(entry.host_address));
        }
        let kernel = || LoadedKernel::new(entry.name.clone(), Arc::clone(&image)).into();
        // A template's kernel may be in several libraries, under one id. Any of them will do.
        catalog.kernels.entry(HostAddr(entry.host_address)).or_insert_with(kernel);
    }
    catalog.libraries.push(LoadedLibrary {
        library: Arc::clone(library),
        image: Ok(image),
        globals,
    });
    Ok(entries)
}

/// Forgets a closed library, so that opening it again starts afresh.
pub fn unload(device: &Device, library: &Arc<Library>) -> Result<()> {
    let extent = library.extent;
    trace::announce(&Event::Unloaded { device: device.description, extent });
    let mut state = device.state.lock();
    device.wait_for(&mut state, |state| state.table.owner_of(extent))?;
    let State { table, catalog, .. } = &mut *state;
    let loaded: Vec<_> =
        catalog.libraries.extract_if(.., |it| Arc::ptr_eq(&it.library, library)).collect();
    if loaded.is_empty() {
        return Ok(());
    }
    let mut unused = Vec::new();
    for address in loaded.iter().flat_map(|it| &it.globals) {
        let Some(definition) = catalog.globals.get_mut(address) else { continue };
        definition.users -= 1;
        if definition.users == 0 {
            unused.extend(catalog.globals.remove(address));
            table.remove_pinned(*address);
        }
    }
    let kernels: Vec<_> = catalog.kernels.extract_if(|id, _| extent.holds(*id)).collect();
    let (table, release) = memory::releasing(device, &mut state);
    table.forget_library(extent, release);
    memory::unlock(device, state);
    // The image's destructors run as these are dropped, and may call the runtime.
    device.backlog.outlive(extent, (kernels, unused, loaded));
    Ok(())
}
