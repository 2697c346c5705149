//! The host's memory, as the operating system holds it.

use crate::base::address::HostRange;
use ompzc_native::heap::page_bytes;
use std::ffi::{c_int, c_void};

/// # Safety
/// The range is valid to read for `'a`.
pub unsafe fn bytes_at<'a>(range: HostRange) -> &'a [u8] {
    // SAFETY: the caller promises that the range is readable.
    unsafe { ompzc_plugin_api::abi::slice(range.begin.pointer(), range.bytes() as usize) }
}

/// False if any of the range has gone back to the system, as a large block does when it is freed.
pub fn has_pages(range: HostRange) -> bool {
    let start = range.begin.0 & !(page_bytes() - 1);
    // SAFETY: no preconditions; this kind of `msync` only checks that the range is mapped.
    unsafe {
        libc::msync(start as *mut c_void, (range.end.0 - start) as usize, libc::MS_ASYNC) == 0
    }
}

/// Whether the process may write the first and the last of these whole pages.
pub fn is_writable(pages: HostRange) -> bool {
    // This has the kernel OR a word with zero, atomically. It fails where a store would fault.
    let or_zero = libc::FUTEX_OP(libc::FUTEX_OP_OR, 0, libc::FUTEX_OP_CMP_EQ, -1);
    let (operation, nobody) = (libc::FUTEX_WAKE_OP | libc::FUTEX_PRIVATE_FLAG, 0_u32);
    // SAFETY: the call changes no byte, and checks the address. Waiters allow for spurious wake-ups.
    let takes_store = |at: u64| unsafe {
        libc::syscall(libc::SYS_futex, &nobody, operation, 0, 0_usize, at, or_zero) >= 0
    };
    takes_store(pages.begin.0) && takes_store(pages.end.0 - 4)
}

/// Asks the kernel to back a range with pages now, rather than at each first touch.
pub fn prefault(range: HostRange) {
    // Read-only data refuses the first.
    let _ = advise(range, libc::MADV_POPULATE_WRITE) || advise(range, libc::MADV_POPULATE_READ);
}

/// For advice that changes no byte. A range under a page long is not worth the call.
fn advise(range: HostRange, advice: c_int) -> bool {
    let page = page_bytes();
    let start = range.begin.0 & !(page - 1);
    // SAFETY: the advice is harmless, and fails on a range that is not mapped.
    range.bytes() < page
        || unsafe {
            libc::madvise(start as *mut c_void, (range.end.0 - start) as usize, advice) == 0
        }
}
