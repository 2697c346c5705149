//! The allocator that the program would have had: libc's, or one that it links.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::ffi::{CStr, c_int, c_void};
use std::ptr::null_mut;
use std::sync::OnceLock;

pub struct Functions {
    pub malloc: extern "C" fn(usize) -> *mut c_void,
    pub calloc: extern "C" fn(usize, usize) -> *mut c_void,
    pub realloc: unsafe extern "C" fn(*mut c_void, usize) -> *mut c_void,
    pub aligned_alloc: extern "C" fn(usize, usize) -> *mut c_void,
    pub memalign: extern "C" fn(usize, usize) -> *mut c_void,
    pub posix_memalign: unsafe extern "C" fn(*mut *mut c_void, usize, usize) -> c_int,
    pub free: unsafe extern "C" fn(*mut c_void),
    pub malloc_usable_size: unsafe extern "C" fn(*mut c_void) -> usize,
}

static FUNCTIONS: OnceLock<Option<Functions>> = OnceLock::new();

thread_local! {
    static SEARCHING: Cell<bool> = const { Cell::new(false) };
}

/// `None` only inside the search itself: an older glibc's `dlsym` allocates, and copes without.
#[inline]
pub fn next() -> Option<&'static Functions> {
    FUNCTIONS.get().map_or_else(search, Option::as_ref)
}

#[cold]
fn search() -> Option<&'static Functions> {
    if SEARCHING.replace(true) {
        return None;
    }
    // SAFETY: each field has the type of the C function of its name.
    let find_all = || unsafe {
        Some(Functions {
            malloc: find(c"malloc")?,
            calloc: find(c"calloc")?,
            realloc: find(c"realloc")?,
            aligned_alloc: find(c"aligned_alloc")?,
            memalign: find(c"memalign")?,
            posix_memalign: find(c"posix_memalign")?,
            free: find(c"free")?,
            malloc_usable_size: find(c"malloc_usable_size")?,
        })
    };
    FUNCTIONS.get_or_init(find_all).as_ref()
}

/// The definition of `name` that this library hides.
///
/// # Safety
/// `F` is a pointer to a function of that definition's type.
pub unsafe fn find<F>(name: &CStr) -> Option<F> {
    // SAFETY: the caller promises the type of the function with this name.
    unsafe {
        let address = libc::dlsym(libc::RTLD_NEXT, name.as_ptr());
        (!address.is_null()).then(|| std::mem::transmute_copy(&address))
    }
}

pub struct Allocator;

// SAFETY: `memalign` honours any layout, and `free` takes back what it gives.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        next().map_or(null_mut(), |next| (next.memalign)(layout.align(), layout.size()).cast())
    }

    unsafe fn dealloc(&self, block: *mut u8, _: Layout) {
        if let Some(next) = next() {
            // SAFETY: the block came from `alloc`.
            unsafe { (next.free)(block.cast()) }
        }
    }
}
