//! What registering and unregistering a library do.
#![forbid(unsafe_code)]

use super::{devices, registry, startup};
use crate::base::address::HostAddr;
use crate::base::error::Result;
use crate::device::{Library, loading};
use crate::os::{libomp, lifecycle, process};
use ompzc_plugin_api::ImageKind;

pub fn register(descriptor: HostAddr) -> Result<()> {
    // A wrong setting stops the program before it has done anything.
    startup::startup()?;
    let objects = process::Objects::now();
    let library = Library::read(&objects, descriptor)?;
    libomp::note_dependent(&objects, descriptor);
    if !library.is_executable {
        process::publish_symbols(&objects);
    }
    if library.images.kinds.contains(&ImageKind::OpenCl) {
        lifecycle::wait_for_work_at_exit();
    }
    let offloads = library.has_device_code();
    registry::add(library);
    // The program may ask libomp for the default device before it calls us at all.
    if offloads { devices::spread_ranks() } else { Ok(()) }
}

pub fn unregister(descriptor: HostAddr) -> Result<()> {
    let Some(library) = registry::find(descriptor).filter(|it| !it.is_executable) else {
        return Ok(());
    };
    // Loading an image starts to watch for an exit, ahead of this call. So if the image is loaded and
    // no exit has been seen, this is `dlclose`, and the image must go: it may keep other libraries open.
    if !lifecycle::is_exiting() && devices::all_open().any(|open| open.has_loaded(&library)) {
        registry::remove(&library);
        devices::open_devices().try_for_each(|device| loading::unload(device, &library))?;
    }
    // Last, or another thread could load it again.
    registry::withdraw(&library);
    Ok(())
}
