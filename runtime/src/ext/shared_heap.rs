//! The runtime's half of `ompzc run --shared-heap`: host-visible blocks for the preloaded library
//! that stands in for `malloc`.
//!
//! `malloc` may be called with any lock held, ours and the driver's included. So the device is
//! started ahead of time, and the library never calls in from a thread that is already inside.
//! The heap's lock comes before the device's.

use crate::base::address::DeviceAddr;
use crate::base::error::Result;
use crate::base::stderr;
use crate::device::{Device, memory};
use crate::manager::{devices, startup};
use crate::mapping::Reach;
use crate::os::libomp;
use crate::os::lifecycle::{EntryGuard, is_inside};
use crate::pool::{self, Block, Driver, Limits, Placement, Pool};
use hashbrown::HashMap;
use libloading::os::unix::Library;
use ompzc_plugin_api::{Capabilities, Error, ErrorKind, MemoryKind};
use parking_lot::Mutex;
use std::ffi::c_void;
use std::panic::catch_unwind;
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// The library's `Source`.
#[repr(C)]
struct SharedHeapSource {
    allocate: extern "C" fn(usize) -> *mut c_void,
    free: unsafe extern "C" fn(*mut c_void),
    is_inside: extern "C" fn() -> bool,
    smallest_bytes: usize,
}

/// Pooled, since a driver's allocation costs far more than the `malloc` that it replaces.
struct Heap {
    device: &'static Device,
    kind: MemoryKind,
    pool: Pool,
    blocks: HashMap<DeviceAddr, Block>,
}

static HEAP: OnceLock<Mutex<Heap>> = OnceLock::new();

/// Starts serving, the first time that this is called with the library in the process.
pub fn attach() -> Result<()> {
    static ATTACHED: AtomicBool = AtomicBool::new(false);
    // SAFETY: the version in the name fixes the function's type.
    let attach = unsafe {
        Library::this().get::<extern "C" fn(&SharedHeapSource)>(c"ompzc_shared_heap_attach_1")
    };
    let Some(attach) = attach.ok().filter(|_| !ATTACHED.swap(true, Relaxed)) else {
        return Ok(());
    };
    let settings = startup::settings()?;
    let smallest_bytes = settings.shared_heap_min as usize;
    // Before the driver starts, so that the library sees which threads are the driver's.
    attach(&SharedHeapSource { allocate, free, is_inside, smallest_bytes });

    let number = libomp::default_device();
    let device = match devices::description(number)? {
        Some(_) => devices::device_for_routine(number)?,
        None => None,
    };
    let kind = |device| Ok(memory_of(device)?.map(|kind| (device, kind)));
    match device.ok_or("the default device is the host").and_then(kind) {
        Ok(Some((device, kind))) => {
            let pool = Pool::new(Limits::new(&settings.pool, &device.description.info));
            HEAP.get_or_init(|| Mutex::new(Heap { device, kind, pool, blocks: HashMap::new() }));
        }
        Ok(None) => {}
        Err(why) => stderr::warn(&format!("--shared-heap has no effect: {why}")),
    }
    Ok(())
}

/// `None` when the ordinary heap is shared already.
fn memory_of(device: &'static Device) -> std::result::Result<Option<MemoryKind>, &'static str> {
    let has = |capability| device.description.has(capability);
    match device.reach() {
        Reach::Everything => return Ok(None),
        _ if !device.is_zero_copy_on() => return Err("zero-copy is off; `ompzc devices` says why"),
        _ if has(Capabilities::COARSE_GRAINED_HOST_VISIBLE) => {
            return Err("the host could not use the device's shared memory while a kernel runs");
        }
        _ => {}
    }
    // Memory that migrates to a device's own RAM would make system calls on it fail.
    let kind =
        if has(Capabilities::SHARES_HOST_RAM) { MemoryKind::Shared } else { MemoryKind::Host };
    // The first allocation makes the driver load and start things, which is safe here.
    let first = memory::allocate(device, kind, 1).ok().flatten();
    // SAFETY: nothing has used the block.
    let _ = unsafe { memory::free(device, first.ok_or("the device gives no shared memory")?) };
    Ok(Some(kind))
}

impl Driver for Heap {
    fn pool(&mut self) -> &mut Pool {
        &mut self.pool
    }

    /// Whatever went wrong, `malloc` has the ordinary heap to fall back on.
    fn allocate(&mut self, bytes: u64) -> std::result::Result<DeviceAddr, Error> {
        let address = memory::allocate(self.device, self.kind, bytes).ok().flatten();
        address
            .map(DeviceAddr)
            .ok_or_else(|| Error::new(ErrorKind::OutOfMemory, "no shared memory"))
    }

    fn free_evicted(&mut self) {
        for chunk in self.pool.take_evicted() {
            // SAFETY: the program has freed everything in the chunk.
            let _ = unsafe { memory::free(self.device, chunk.0) };
        }
    }
}

extern "C" fn allocate(bytes: usize) -> *mut c_void {
    let _guard = EntryGuard::new();
    let serve = || {
        let mut heap = HEAP.get()?.lock();
        let block = pool::allocate(&mut *heap, Placement::plain(bytes as u64)).ok()?;
        heap.blocks.insert(block.address, block);
        Some(block.address.0 as *mut c_void)
    };
    catch_unwind(serve).ok().flatten().unwrap_or(null_mut())
}

unsafe extern "C" fn free(pointer: *mut c_void) {
    let (_guard, address) = (EntryGuard::new(), DeviceAddr(pointer as u64));
    let _ = catch_unwind(|| {
        let mut heap = HEAP.get()?.lock();
        let block = heap.blocks.remove(&address)?;
        heap.pool.release(block);
        heap.free_evicted();
        Some(())
    });
}
