//! The libraries that are registered now. Devices catch up with them when next used.
//!
//! `exit` and `dlclose` unregister a library in the same way, and after `exit` later destructors may
//! still offload. So where it may be either, a library counts until it has really left the process.
#![forbid(unsafe_code)]

use crate::address::HostAddr;
use crate::error::Result;
use crate::library::Library;
use crate::{ending, platform, process};
use ompzc_plugin_api::ImageKind;
use parking_lot::Mutex;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

static LIBRARIES: Mutex<Vec<Arc<Library>>> = Mutex::new(Vec::new());
/// Counts changes, so that a device sees with one load that it has nothing to do.
static GENERATION: AtomicU64 = AtomicU64::new(1);

#[inline]
pub fn generation() -> u64 {
    GENERATION.load(Ordering::Acquire)
}

/// In the order of registration.
pub fn libraries() -> Vec<Arc<Library>> {
    let mut libraries = LIBRARIES.lock().clone();
    if libraries.iter().any(|library| library.is_withdrawn()) {
        let objects = process::Objects::now();
        let has_left = |it: &mut Arc<Library>| it.is_withdrawn() && !it.is_among(&objects);
        for gone in libraries.extract_if(.., has_left) {
            remove(&gone);
        }
    }
    libraries
}

pub fn register(descriptor: HostAddr) -> Result<()> {
    // A wrong setting stops the program before it has done anything.
    platform::settings();
    let objects = process::Objects::now();
    let library = Arc::new(Library::read(&objects, descriptor)?);
    if !library.is_executable {
        process::publish_symbols(&objects);
    }
    if library.offer.kinds.contains(&ImageKind::OpenCl) {
        ending::await_regions();
    }
    let offloads = library.has_device_code();
    let mut libraries = LIBRARIES.lock();
    libraries.retain(|known| !known.is_withdrawn() || known.descriptor != descriptor);
    if libraries.iter().all(|known| known.descriptor != descriptor) {
        libraries.push(library);
        GENERATION.fetch_add(1, Ordering::Release);
    }
    drop(libraries);
    // The program may ask libomp for the default device before it calls us at all.
    if offloads {
        platform::spread_ranks();
    }
    Ok(())
}

pub fn unregister(descriptor: HostAddr) {
    let leaves = |it: &&Arc<Library>| it.descriptor == descriptor && !it.is_executable;
    let Some(library) = LIBRARIES.lock().iter().find(leaves).cloned() else { return };
    // Loading it made exit known, so this is `dlclose`. An image may keep other libraries open.
    if !ending::has_begun() && platform::open_devices().any(|device| device.has_loaded(&library)) {
        remove(&library);
        platform::open_devices().for_each(|device| device.unload(&library));
    }
    // Last, or another thread would catch up in time to load it again.
    library.withdraw();
    GENERATION.fetch_add(1, Ordering::Release);
}

fn remove(library: &Arc<Library>) {
    LIBRARIES.lock().retain(|known| !Arc::ptr_eq(known, library));
}
