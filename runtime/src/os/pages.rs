//! The host's memory, as the operating system holds it.

use crate::base::address::HostRange;
use std::ffi::{c_int, c_void};

/// # Safety
/// The range is valid to read for `'a`.
pub unsafe fn bytes_at<'a>(range: HostRange) -> &'a [u8] {
    // SAFETY: the caller promises that the range is readable.
    unsafe { ompzc_plugin_api::abi::slice(range.begin.pointer(), range.bytes() as usize) }
}

/// False if any of the range has gone back to the system, as a large block does when it is freed.
pub fn has_pages(range: HostRange) -> bool {
    // SAFETY: no preconditions; this kind of `msync` only checks that the range is mapped.
    unsafe {
        let start = range.begin.0 & !(libc::sysconf(libc::_SC_PAGESIZE) as u64 - 1);
        libc::msync(start as *mut c_void, (range.end.0 - start) as usize, libc::MS_ASYNC) == 0
    }
}

/// Asks the kernel to back a range with pages now, rather than at each first touch.
pub fn prefault(range: HostRange) {
    // Read-only data refuses the first.
    let _ = advise(range, libc::MADV_POPULATE_WRITE) || advise(range, libc::MADV_POPULATE_READ);
}

/// For advice that changes no byte. A range under a page long is not worth the call.
fn advise(range: HostRange, advice: c_int) -> bool {
    // SAFETY: no preconditions.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as u64;
    let start = range.begin.0 & !(page - 1);
    // SAFETY: the advice is harmless, and fails on a range that is not mapped.
    range.bytes() < page
        || unsafe {
            libc::madvise(start as *mut c_void, (range.end.0 - start) as usize, advice) == 0
        }
}
