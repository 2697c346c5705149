//! The runtime's half of `ompzc run --shared-heap`: host-visible blocks for the preloaded library
//! that stands in for `malloc`.
//!
//! `malloc` may be called with any lock held, ours and the driver's included. So the device is
//! started ahead of time, and the library never calls in from a thread that is already inside.
//! The heap's lock comes before the device's.

use crate::address::DeviceAddr;
use crate::device::Device;
use crate::error::{self, Result};
use crate::policy::Reach;
use crate::pool::{Block, Driver, Limits, Placement, Pool};
use crate::visit::{Visit, is_inside};
use crate::{libomp, platform};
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
    pool: Pool<HostVisible>,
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
    let settings = platform::settings();
    let smallest_bytes = settings.shared_heap_min as usize;
    // Before the driver starts, so that the library sees which threads are the driver's.
    attach(&SharedHeapSource { allocate, free, is_inside, smallest_bytes });

    let number = libomp::default_device();
    let device = match platform::identity(number) {
        Some(_) => platform::device_for_routine(number)?,
        None => None,
    };
    match device.ok_or("the default device is the host").and_then(memory_of) {
        Ok(Some(memory)) => {
            let limits = Limits::new(&settings.pool, &memory.device.identity.info);
            let heap = Heap { pool: Pool::new(memory, limits, false), blocks: HashMap::new() };
            HEAP.get_or_init(|| Mutex::new(heap));
        }
        Ok(None) => {}
        Err(why) => error::warn(&format!("--shared-heap has no effect: {why}")),
    }
    Ok(())
}

/// `None` when the ordinary heap is shared already.
fn memory_of(device: &'static Device) -> std::result::Result<Option<HostVisible>, &'static str> {
    let has = |capability| device.identity.has(capability);
    match device.reach() {
        Reach::Everything => return Ok(None),
        Reach::Nothing => return Err("zero-copy is off; `ompzc devices` says why"),
        Reach::DriverMemory if has(Capabilities::HOST_VISIBLE_BY_TURNS) => {
            return Err("the host could not use the device's shared memory while a kernel runs");
        }
        Reach::DriverMemory => {}
    }
    // Memory that migrates to a device's own RAM would make system calls on it fail.
    let kind =
        if has(Capabilities::SHARES_HOST_RAM) { MemoryKind::Shared } else { MemoryKind::Host };
    let mut memory = HostVisible { device, kind };
    // The first allocation makes the driver load and start things, which is safe here.
    let first = memory.allocate(1).map_err(|_| "the device gives no shared memory")?;
    memory.free(first);
    Ok(Some(memory))
}

struct HostVisible {
    device: &'static Device,
    kind: MemoryKind,
}

impl Driver for HostVisible {
    /// Whatever went wrong, `malloc` has the ordinary heap to fall back on.
    fn allocate(&mut self, bytes: u64) -> std::result::Result<DeviceAddr, Error> {
        let address = self.device.allocate(self.kind, bytes).ok().flatten();
        address
            .map(DeviceAddr)
            .ok_or_else(|| Error::new(ErrorKind::OutOfMemory, "no shared memory"))
    }

    fn free(&mut self, address: DeviceAddr) {
        // SAFETY: the program has freed everything in the block.
        let _ = unsafe { self.device.free(address.0) };
    }

    /// The debug fill is for device memory, and is off in this pool.
    fn fill(&mut self, _: DeviceAddr, _: u64, _: u8) {}
}

extern "C" fn allocate(bytes: usize) -> *mut c_void {
    let _visit = Visit::begin();
    let serve = || {
        let mut heap = HEAP.get()?.lock();
        let block = heap.pool.allocate(Placement::plain(bytes as u64)).ok()?;
        heap.blocks.insert(block.address, block);
        Some(block.address.0 as *mut c_void)
    };
    catch_unwind(serve).ok().flatten().unwrap_or(null_mut())
}

unsafe extern "C" fn free(pointer: *mut c_void) {
    let (_visit, address) = (Visit::begin(), DeviceAddr(pointer as u64));
    let _ = catch_unwind(|| {
        let mut heap = HEAP.get()?.lock();
        let block = heap.blocks.remove(&address)?;
        heap.pool.release(block);
        Some(())
    });
}
