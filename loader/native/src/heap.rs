//! The process's heap, as the memory of a device that executes inside the process.

use ompzc_plugin_api::{BLOCK_ALIGNMENT, Error, ErrorKind, Result};
use std::ffi::c_void;

pub fn allocate(bytes: u64) -> Result<u64> {
    let mut block = std::ptr::null_mut();
    // SAFETY: `block` is writable, and the alignment is a power of two.
    if unsafe { libc::posix_memalign(&mut block, BLOCK_ALIGNMENT as usize, bytes as usize) } != 0 {
        return Err(Error::new(ErrorKind::OutOfMemory, "the host is out of memory"));
    }
    // A mapping's first copy fills its block, and would otherwise take a fault every 4 KiB.
    prefer_huge_pages(block as u64, bytes);
    Ok(block as u64)
}

/// # Safety
/// `address` came from [`allocate`], and nothing uses the block any more.
pub unsafe fn free(address: u64) {
    // SAFETY: the caller vouches that `posix_memalign` gave the block, and that it is unused.
    unsafe { libc::free(address as *mut c_void) }
}

/// Asks Linux to use a huge page for each one that fits in the range.
pub fn prefer_huge_pages(address: u64, bytes: u64) {
    const HUGE_PAGE: u64 = 2 << 20;
    let start = address.next_multiple_of(HUGE_PAGE);
    let length = (address + bytes).saturating_sub(start) / HUGE_PAGE * HUGE_PAGE;
    if length > 0 {
        // SAFETY: the advice changes no value, and fails on a range that is not mapped.
        unsafe { libc::madvise(start as *mut c_void, length as usize, libc::MADV_HUGEPAGE) };
    }
}

pub fn page_bytes() -> u64 {
    // SAFETY: no preconditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as u64 }
}

pub fn ram_bytes() -> u64 {
    // SAFETY: no preconditions.
    page_bytes() * unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) as u64 }
}
