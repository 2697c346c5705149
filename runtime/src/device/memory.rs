//! Device memory. The pool is under the state's lock, and each call to the driver is made without it.

use super::context::Device;
use super::lock::MutexGuard;
use super::state::{Locked, State};
use crate::base::address::{DeviceAddr, HostAddr, HostRange};
use crate::base::error::{Error, Fault, Result};
use crate::base::source::Name;
use crate::mapping::Import;
use crate::mapping::Table;
use crate::pool::{self, Block, Placement, Pool};
use crate::trace::{self, Chore, Event};
use ompzc_plugin_api::{self as api, Capabilities, ErrorKind, MemoryKind, client};

// What `OMPZC_POOL_FILL` writes to a block when it is handed out, and when it comes back.
const FRESH_BYTE: u8 = 0xA5;
const FREED_BYTE: u8 = 0x5A;

/// The pool's driver, which unlocks the state around each call.
struct Unlocking<'a, 'b> {
    device: &'a Device,
    state: &'a mut Locked<'b>,
}

impl pool::Driver for Unlocking<'_, '_> {
    fn pool(&mut self) -> &mut Pool {
        &mut self.state.pool
    }

    fn allocate(&mut self, bytes: u64) -> api::Result<DeviceAddr> {
        let allocate = || self.device.driver.allocate(MemoryKind::Device, bytes).map(DeviceAddr);
        MutexGuard::unlocked(self.state, || trace::timed(Chore::Allocate, allocate))
    }

    fn free_evicted(&mut self) {
        free_evicted(self.device, self.state);
        self.device.changed.wait_while(self.state, |state| state.freeing > 0);
    }
}

fn free_evicted(device: &Device, state: &mut Locked<'_>) {
    let chunks = state.pool.take_evicted();
    state.freeing += 1;
    MutexGuard::unlocked(state, || {
        for chunk in chunks {
            // A chunk that the driver will not take back is lost, and the program can go on.
            // SAFETY: the driver gave it, and its blocks were released only after their last use.
            let free = || unsafe { device.driver.free(MemoryKind::Device, chunk.0) };
            let _ = trace::timed(Chore::Free, free);
        }
    });
    state.freeing -= 1;
    device.changed.notify_all();
}

/// A block that can be had without unlocking the state.
#[inline]
pub(super) fn try_allocate(
    device: &Device,
    state: &mut State,
    placement: Placement,
) -> Option<Block> {
    if device.settings.pool.debug_fill { None } else { state.pool.try_allocate(placement) }
}

/// May unlock the state meanwhile. The outer error is a failure of deferred work.
#[cold]
pub(super) fn allocate_block(
    device: &Device,
    state: &mut Locked<'_>,
    placement: Placement,
) -> Result<api::Result<Block>> {
    // Reuse comes before growth, so that deferring waits takes no more device memory.
    if !state.retired.is_empty() {
        MutexGuard::unlocked(state, || device.backlog.drain())?;
        tidy(device, state);
    }
    let mut block = pool::allocate(&mut Unlocking { device, state }, placement);
    // A driver may hold on to what has been freed until the kernels that were running then have ended.
    if block.is_err() && !device.backlog.is_empty() {
        MutexGuard::unlocked(state, || device.backlog.drain())?;
        block = pool::allocate(&mut Unlocking { device, state }, placement);
    }
    Ok(block.inspect(|&block| debug_fill(device, state, block, FRESH_BYTE)))
}

pub(super) fn shortage(name: Name, bytes: u64, cause: &api::Error) -> Error {
    let remedy = "map less at a time, or release data that is no longer needed";
    Fault::Clause(format!("no device memory for {name} ({bytes} bytes): {cause}; {remedy}")).into()
}

/// The table, and what takes the blocks that it gives up. [`unlock`] must end this hold of the lock.
#[inline]
pub(super) fn releasing<'a>(
    device: &Device,
    state: &'a mut State,
) -> (&'a mut Table, impl FnMut(Block) + use<'a>) {
    let State { table, pool, retired, .. } = state;
    let position = device.backlog.position();
    let is_idle = device.backlog.has_passed(position) && !device.settings.pool.debug_fill;
    (
        table,
        move |block| {
            if is_idle { pool.release(block) } else { retired.push_back((position, block)) }
        },
    )
}

/// Unlocks the state, and gives the pool and the driver what has become free.
#[inline]
pub(super) fn unlock(device: &Device, mut state: Locked<'_>) {
    if state.table.has_ended_imports() {
        drop_ended_imports(device, &mut state);
    }
    if !state.retired.is_empty() || state.pool.has_evicted() {
        tidy(device, &mut state);
    }
}

/// Drops the imports of the entries that this thread has just removed.
#[cold]
fn drop_ended_imports(device: &Device, state: &mut Locked<'_>) {
    for import in state.table.take_ended_imports() {
        // SAFETY: an entry is removed only after its last use.
        unsafe { drop_import(device, state, import) };
    }
}

/// # Safety
/// No entry has the import any more, and no unfinished work uses it.
pub(super) unsafe fn drop_import(device: &Device, state: &mut Locked<'_>, import: Import) {
    // SAFETY: the caller promises that it is unused.
    let drop = || unsafe { device.driver.drop_import(import.address.0) };
    let dropped = MutexGuard::unlocked(state, || trace::timed(Chore::Import, drop));
    // Pages that the driver may still have are never imported again.
    if dropped.is_ok() {
        state.table.release_pages(import.pages);
    }
}

#[cold]
fn tidy(device: &Device, state: &mut Locked<'_>) {
    while let Some(&(position, block)) = state.retired.front()
        && device.backlog.has_passed(position)
    {
        state.retired.pop_front();
        debug_fill(device, state, block, FREED_BYTE);
        state.pool.release(block);
    }
    if state.pool.has_evicted() {
        free_evicted(device, state);
    }
}

/// A device that fails this debugging aid will fail the next real work too.
fn debug_fill(device: &Device, state: &mut Locked<'_>, block: Block, value: u8) {
    if device.settings.pool.debug_fill {
        let (start, bytes) = state.pool.extent(block);
        MutexGuard::unlocked(state, || {
            let Ok(mut queue) = device.take_queue() else { return };
            // SAFETY: the block is the caller's alone, and the queue finishes at once.
            let _ = unsafe { queue.fill(start, bytes, value) }.and(queue.finish());
            device.spare_queues.lock().push(queue);
        });
    }
}

/// For a plugin's call that allocates past the pool: if the device is full, tries once more with
/// the pool's idle memory freed. The state and the backlog must be unlocked.
#[inline]
pub(super) fn retry_if_full<T>(
    device: &Device,
    mut call: impl FnMut() -> api::Result<T>,
) -> api::Result<T> {
    match call() {
        // The backlog keeps a failure of its work, for the next wait to report.
        Err(cause) if cause.kind == ErrorKind::OutOfMemory => _ = device.backlog.drain(),
        outcome => return outcome,
    }
    trim(device);
    call()
}

/// As [`retry_if_full`], for a launch on the backlog's queue, whose lock the caller holds.
#[inline]
pub(super) fn retry_in_backlog(
    device: &Device,
    queue: &mut client::Queue,
    mut launch: impl FnMut(&mut client::Queue) -> api::Result<()>,
) -> api::Result<()> {
    match launch(queue) {
        Err(cause) if cause.kind == ErrorKind::OutOfMemory => queue.finish()?,
        outcome => return outcome,
    }
    device.backlog.note_earlier_ended();
    trim(device);
    launch(queue)
}

#[cold]
fn trim(device: &Device) {
    let state = &mut device.state.lock();
    tidy(device, state);
    state.pool.trim();
    pool::Driver::free_evicted(&mut Unlocking { device, state });
}

/// `omp_target_alloc` and its kin. `None` when there is not enough memory of that kind.
pub fn allocate(device: &Device, kind: MemoryKind, bytes: u64) -> Result<Option<u64>> {
    let outcome = match kind {
        MemoryKind::Device => allocate_pooled(device, bytes)?,
        MemoryKind::Host | MemoryKind::Shared => allocate_host_visible(device, kind, bytes),
    };
    match outcome {
        Ok(address) => {
            let (host, at) = (HostRange::new(HostAddr(0), bytes), DeviceAddr(address));
            trace::emit(|| Event::Allocated { device: device.description, kind, host, at });
            Ok(Some(address))
        }
        Err(cause) if matches!(cause.kind, ErrorKind::OutOfMemory | ErrorKind::Unsupported) => {
            Ok(None)
        }
        Err(cause) => Err(device.description.failure(format!("allocate {bytes} bytes"), cause)),
    }
}

fn allocate_pooled(device: &Device, bytes: u64) -> Result<api::Result<u64>> {
    let mut state = device.state.lock();
    let block = any_block(device, &mut state, Placement::plain(bytes))?;
    Ok(block.map(|it| state.allocations.entry(it.address).or_insert((it, bytes)).0.address.0))
}

/// As [`allocate_block`], but first tries for one that the pool has at hand.
pub(super) fn any_block(
    device: &Device,
    state: &mut Locked<'_>,
    placement: Placement,
) -> Result<api::Result<Block>> {
    match try_allocate(device, state, placement) {
        Some(block) => Ok(Ok(block)),
        None => allocate_block(device, state, placement),
    }
}

/// Gives a block back, and unlocks the state.
pub(super) fn release(device: &Device, mut state: Locked<'_>, block: Block) {
    releasing(device, &mut state).1(block);
    unlock(device, state);
}

fn allocate_host_visible(device: &Device, kind: MemoryKind, bytes: u64) -> api::Result<u64> {
    // What is mapped as shared has to be reachable through attached pointers too.
    let is_coarse_grained = device.description.has(Capabilities::COARSE_GRAINED_HOST_VISIBLE);
    let kind =
        if is_coarse_grained && device.is_zero_copy_on() { MemoryKind::Shared } else { kind };
    let allocate = || trace::timed(Chore::Allocate, || device.driver.allocate(kind, bytes));
    let address = retry_if_full(device, allocate)?;
    let range = HostRange::new(HostAddr(address), bytes);
    device.state.lock().sharing.host_visible.insert(range.begin, (range.end, kind));
    Ok(address)
}

/// Returns false if [`allocate`] did not give this address.
///
/// # Safety
/// Every construct that uses the block has ended, as the program sees it.
pub unsafe fn free(device: &Device, address: u64) -> Result<bool> {
    let (mut state, at) = (device.state.lock(), DeviceAddr(address));
    let freed = || Event::Freed { device: device.description, at };
    if let Some((block, _)) = state.allocations.remove(&at) {
        release(device, state, block);
        trace::emit(freed);
        return Ok(true);
    }
    let Some((_, kind)) = state.sharing.host_visible.remove(&HostAddr(address)) else {
        return Ok(false);
    };
    drop(state);
    trace::emit(freed);
    // SAFETY: the plugin gave the block with this kind. The caller promises that its constructs have
    // ended, and none is deferred while a host-visible block exists.
    let outcome = trace::timed(Chore::Free, || unsafe { device.driver.free(kind, address) });
    outcome.map(|()| true).map_err(|cause| device.description.failure("free a block", cause))
}
