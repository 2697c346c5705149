//! The libraries that are registered now. Devices load their images when next used.
//!
//! `exit` and `dlclose` unregister a library in the same way, and after `exit` later destructors may
//! still offload. So where it may be either, a library counts until it has really left the process.
#![forbid(unsafe_code)]

use crate::base::address::{HostAddr, HostRange};
use crate::device::Library;
use crate::os::process;
use crate::trace::{self, Event};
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

pub fn requires_unified() -> bool {
    libraries().iter().any(|library| library.images.unified)
}

pub fn find(descriptor: HostAddr) -> Option<Arc<Library>> {
    LIBRARIES.lock().iter().find(|library| library.descriptor == descriptor).cloned()
}

pub fn holding(address: HostAddr) -> Option<Arc<Library>> {
    let point = HostRange::new(address, 1);
    LIBRARIES.lock().iter().rfind(|library| library.extent.contains(point)).cloned()
}

pub fn add(library: Library) {
    let mut libraries = LIBRARIES.lock();
    libraries.retain(|known| !known.is_withdrawn() || known.descriptor != library.descriptor);
    if libraries.iter().all(|known| known.descriptor != library.descriptor) {
        libraries.push(Arc::new(library));
        drop(libraries);
        note_change();
    }
}

pub fn withdraw(library: &Library) {
    library.withdraw();
    note_change();
}

fn note_change() {
    GENERATION.fetch_add(1, Ordering::Release);
    trace::announce(&Event::LibrariesChanged);
}

pub fn remove(library: &Arc<Library>) {
    LIBRARIES.lock().retain(|known| !Arc::ptr_eq(known, library));
}
