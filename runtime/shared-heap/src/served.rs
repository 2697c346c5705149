//! The blocks that come from the runtime, and when it is safe to ask for one.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, Once, OnceLock, PoisonError};

/// Every served block starts at a multiple of this, so `free` tells nearly all others by a glance.
const ALIGNMENT: usize = 4096;

/// What the runtime offers. Its `SharedHeapSource` has the same layout.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Source {
    /// Null when it has no such block, or serves none.
    allocate: extern "C" fn(bytes: usize) -> *mut c_void,
    free: unsafe extern "C" fn(*mut c_void),
    /// Whether the calling thread is in a call to the runtime.
    is_inside: extern "C" fn() -> bool,
    smallest_bytes: usize,
}

struct Served {
    /// What the source returned, before alignment.
    origin: usize,
    capacity: usize,
}

struct Registry {
    by_address: BTreeMap<usize, Served>,
    /// Origins of blocks that were freed when the source could not be called.
    overdue: Vec<usize>,
}

static SOURCE: OnceLock<Source> = OnceLock::new();
/// A copy of the source's, so that a small `malloc` costs one comparison.
static SMALLEST_BYTES: AtomicUsize = AtomicUsize::new(usize::MAX);
/// Set in a forked child, which lacks the driver's threads, and at exit, when the driver goes away.
static CLOSED: AtomicBool = AtomicBool::new(false);
/// Never held across a call to the source.
static REGISTRY: Mutex<Registry> =
    Mutex::new(Registry { by_address: BTreeMap::new(), overdue: Vec::new() });

fn lock_registry() -> MutexGuard<'static, Registry> {
    REGISTRY.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Other libraries' fork handlers may free blocks while this thread holds the lock for a fork.
fn with_registry<T>(work: impl FnOnce(&mut Registry) -> T) -> T {
    let Some(mut held) = HELD_FOR_FORK.take() else { return work(&mut lock_registry()) };
    let outcome = work(&mut held);
    HELD_FOR_FORK.set(Some(held));
    outcome
}

/// The runtime calls this once, before it starts any driver.
#[unsafe(no_mangle)]
extern "C" fn ompzc_shared_heap_attach_1(source: &Source) {
    if SOURCE.set(*source).is_ok() {
        // SAFETY: the handlers live as long as the process, like any preloaded library.
        unsafe { libc::pthread_atfork(Some(before_fork), Some(after_fork), Some(in_child)) };
        SMALLEST_BYTES.store(source.smallest_bytes.max(1), Relaxed);
    }
}

thread_local!(static BELONGS_TO_DRIVER: Cell<bool> = const { Cell::new(false) });

/// From now on this thread counts as inside the runtime.
pub fn mark_driver_thread() {
    BELONGS_TO_DRIVER.set(true);
}

pub fn is_inside_runtime() -> bool {
    SOURCE.get().is_some_and(|source| BELONGS_TO_DRIVER.get() || (source.is_inside)())
}

fn callable_source() -> Option<&'static Source> {
    SOURCE.get().filter(|_| !CLOSED.load(Relaxed) && !IS_FORKING.get() && !is_inside_runtime())
}

#[inline]
pub fn allocate(bytes: usize, alignment: usize) -> Option<*mut c_void> {
    if bytes < SMALLEST_BYTES.load(Relaxed) { None } else { allocate_large(bytes, alignment) }
}

#[cold]
fn allocate_large(bytes: usize, alignment: usize) -> Option<*mut c_void> {
    let source = callable_source().filter(|_| alignment.is_power_of_two())?;
    let alignment = alignment.max(ALIGNMENT);
    let padded = bytes.checked_add(alignment)?;
    let origin = keeping_errno(|| (source.allocate)(padded)) as usize;
    if origin == 0 {
        return None;
    }
    // Exit handlers run in reverse, so this one precedes those that the driver has by now.
    static CLOSE_AT_EXIT: Once = Once::new();
    // SAFETY: the handler lives as long as the process, like any preloaded library.
    CLOSE_AT_EXIT.call_once(|| _ = unsafe { libc::atexit(close) });
    let address = origin.next_multiple_of(alignment);
    let served = Served { origin, capacity: origin + padded - address };
    with_registry(|registry| registry.by_address.insert(address, served));
    Some(address as *mut c_void)
}

#[inline]
fn could_be_served(block: *mut c_void) -> bool {
    (block as usize).is_multiple_of(ALIGNMENT) && !block.is_null() && SOURCE.get().is_some()
}

/// `None` for any block that is not served from here.
#[inline]
pub fn capacity(block: *mut c_void) -> Option<usize> {
    let find = |registry: &mut Registry| Some(registry.by_address.get(&(block as usize))?.capacity);
    could_be_served(block).then(|| with_registry(find))?
}

/// Frees the block if it is served from here, and returns whether it was.
#[inline]
pub fn release(block: *mut c_void) -> bool {
    could_be_served(block) && keeping_errno(|| release_aligned(block as usize))
}

#[cold]
fn release_aligned(address: usize) -> bool {
    let source = callable_source();
    let due = with_registry(|registry| {
        let served = registry.by_address.remove(&address)?;
        registry.overdue.push(served.origin);
        Some(if source.is_some() { std::mem::take(&mut registry.overdue) } else { Vec::new() })
    });
    if let Some((source, origins)) = source.zip(due.as_ref()) {
        // SAFETY: each came from the source, and the program has freed it.
        origins.iter().for_each(|&origin| unsafe { (source.free)(origin as *mut c_void) });
    }
    due.is_some()
}

/// POSIX has `free` leave `errno` alone, and programs expect the same of a `malloc` that succeeds.
fn keeping_errno<T>(call: impl FnOnce() -> T) -> T {
    // SAFETY: the location is this thread's own.
    unsafe {
        let before = *libc::__errno_location();
        let outcome = call();
        *libc::__errno_location() = before;
        outcome
    }
}

extern "C" fn close() {
    CLOSED.store(true, Relaxed);
}

thread_local! {
    /// Keeps the child from inheriting the registry in the middle of another thread's change.
    /// It has no destructor, since registering one would allocate.
    static HELD_FOR_FORK: Cell<Option<ManuallyDrop<MutexGuard<'static, Registry>>>> =
        const { Cell::new(None) };
    static IS_FORKING: Cell<bool> = const { Cell::new(false) };
}

extern "C" fn before_fork() {
    IS_FORKING.set(true);
    HELD_FOR_FORK.set(Some(ManuallyDrop::new(lock_registry())));
}

extern "C" fn after_fork() {
    drop(HELD_FOR_FORK.take().map(ManuallyDrop::into_inner));
    IS_FORKING.set(false);
}

extern "C" fn in_child() {
    close();
    after_fork();
}
