//! The library that `ompzc run --shared-heap` preloads. It serves the program's large allocations
//! from memory that the device can reach, so that mapping them copies nothing.
//!
//! It does nothing until the runtime attaches a [`served::Source`], so it is harmless in the other
//! programs that inherit `LD_PRELOAD`. Whatever it does not serve goes to the next allocator in the
//! process, as does anything that the source refuses. C++'s `new` arrives through `malloc`.
//!
//! Every exported function has the contract of the C function of the same name.

mod next;
mod served;
mod threads;

use next::next;
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

/// This library's own bookkeeping must not come back through its `malloc` and `free`.
#[global_allocator]
static ALLOCATOR: next::Allocator = next::Allocator;

/// Serves the request if it qualifies, and otherwise passes it on.
#[inline]
fn serve_or(
    bytes: usize,
    alignment: usize,
    pass_on: impl FnOnce(&next::Functions) -> *mut c_void,
) -> *mut c_void {
    served::allocate(bytes, alignment).or_else(|| next().map(pass_on)).unwrap_or(null_mut())
}

#[unsafe(no_mangle)]
extern "C" fn malloc(bytes: usize) -> *mut c_void {
    serve_or(bytes, 1, |next| (next.malloc)(bytes))
}

#[unsafe(no_mangle)]
extern "C" fn calloc(count: usize, size: usize) -> *mut c_void {
    let bytes = count.checked_mul(size).unwrap_or(0);
    let Some(block) = served::allocate(bytes, 1) else {
        return next().map_or(null_mut(), |next| (next.calloc)(count, size));
    };
    // SAFETY: the block is new, and has this many bytes.
    unsafe { block.write_bytes(0, bytes) };
    block
}

#[unsafe(no_mangle)]
extern "C" fn aligned_alloc(alignment: usize, bytes: usize) -> *mut c_void {
    serve_or(bytes, alignment, |next| (next.aligned_alloc)(alignment, bytes))
}

#[unsafe(no_mangle)]
extern "C" fn memalign(alignment: usize, bytes: usize) -> *mut c_void {
    serve_or(bytes, alignment, |next| (next.memalign)(alignment, bytes))
}

#[unsafe(no_mangle)]
extern "C" fn valloc(bytes: usize) -> *mut c_void {
    // SAFETY: `sysconf` has no preconditions.
    memalign(unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize, bytes)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn posix_memalign(
    out: *mut *mut c_void,
    alignment: usize,
    bytes: usize,
) -> c_int {
    let valid = alignment >= size_of::<usize>();
    // SAFETY: the caller passes a writable place.
    unsafe {
        let Some(block) = valid.then(|| served::allocate(bytes, alignment)).flatten() else {
            return next()
                .map_or(libc::ENOMEM, |next| (next.posix_memalign)(out, alignment, bytes));
        };
        out.write(block);
    }
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn free(block: *mut c_void) {
    if !served::release(block)
        && let Some(next) = next()
    {
        // SAFETY: a block that is not ours is the next allocator's.
        unsafe { (next.free)(block) }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn malloc_usable_size(block: *mut c_void) -> usize {
    // SAFETY: a block that is not ours is the next allocator's.
    let ask_next = || next().map(|next| unsafe { (next.malloc_usable_size)(block) });
    served::capacity(block).or_else(ask_next).unwrap_or(0)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn realloc(block: *mut c_void, bytes: usize) -> *mut c_void {
    let moved = match served::capacity(block) {
        // Like glibc's, a size of 0 frees the block.
        Some(_) if bytes == 0 => null_mut(),
        Some(capacity) if (capacity / 2..=capacity).contains(&bytes) => return block,
        Some(capacity) => {
            // Every move copies, so a block that grows in small steps is given room to grow into.
            let roomy = if bytes > capacity { bytes.max(capacity + capacity / 2) } else { bytes };
            match served::allocate(roomy, 1).unwrap_or_else(|| malloc(bytes)) {
                none if none.is_null() => return none,
                moved => moved,
            }
        }
        None => match served::allocate(bytes, 1) {
            Some(moved) => moved,
            None => {
                // SAFETY: a block that is not ours is the next allocator's.
                return next().map_or(null_mut(), |next| unsafe { (next.realloc)(block, bytes) });
            }
        },
    };
    // SAFETY: both blocks are live, and have at least the bytes that are copied.
    unsafe {
        if !block.is_null() && !moved.is_null() {
            moved.copy_from_nonoverlapping(block, malloc_usable_size(block).min(bytes));
        }
        free(block);
    }
    moved
}

#[unsafe(no_mangle)]
unsafe extern "C" fn reallocarray(block: *mut c_void, count: usize, size: usize) -> *mut c_void {
    // SAFETY: the caller promises a live block. No allocator has `usize::MAX` bytes, so an overflow fails.
    unsafe { realloc(block, count.saturating_mul(size)) }
}
