//! The libraries that are registered now. Devices load their images when next used.
#![forbid(unsafe_code)]

use crate::address::HostAddr;
use crate::error::Result;
use crate::library::Library;
use crate::{platform, process};
use parking_lot::Mutex;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

static LIBRARIES: Mutex<Vec<Arc<Library>>> = Mutex::new(Vec::new());
/// Counts registrations, so that a device sees with one load that it has nothing to do.
static GENERATION: AtomicU64 = AtomicU64::new(1);

#[inline]
pub fn generation() -> u64 {
    GENERATION.load(Ordering::Acquire)
}

/// In the order of registration.
pub fn libraries() -> Vec<Arc<Library>> {
    LIBRARIES.lock().clone()
}

pub fn register(descriptor: HostAddr) -> Result<()> {
    // A wrong setting stops the program before it has done anything.
    platform::settings();
    process::watch_for_exit();
    let objects = process::Objects::now();
    let library = Arc::new(Library::read(&objects, descriptor)?);
    if !library.is_executable {
        process::publish_symbols(&objects);
    }
    let offloads = library.has_device_code();
    let mut libraries = LIBRARIES.lock();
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

/// Does nothing at exit: destructors that run later may still offload.
pub fn unregister(descriptor: HostAddr) {
    let library = {
        let mut libraries = LIBRARIES.lock();
        let closing = |it: &Arc<Library>| it.descriptor == descriptor && !it.is_executable;
        match libraries.iter().position(closing) {
            Some(index) if !process::is_exiting() => libraries.remove(index),
            _ => return,
        }
    };
    library.withdrawn.store(true, Ordering::SeqCst);
    for device in platform::open_devices() {
        device.unload(&library);
    }
}
