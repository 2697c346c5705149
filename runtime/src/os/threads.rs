//! The operating system's threads.

use std::ffi::{CStr, CString, c_void};
use std::ptr::null_mut;

/// Starts a detached thread, whose `work` must not panic. The standard library's way takes the
/// dynamic linker's lock, which a constructor that offloads from a team holds.
pub fn spawn<W: FnOnce() + Send + 'static>(
    name: &CStr,
    stack_bytes: usize,
    work: W,
) -> std::io::Result<()> {
    extern "C" fn start<W: FnOnce()>(boxed: *mut c_void) -> *mut c_void {
        // SAFETY: `spawn` gave this thread the box.
        let (name, work) = *unsafe { Box::from_raw(boxed.cast::<(CString, W)>()) };
        // SAFETY: the name is a C string.
        unsafe { libc::pthread_setname_np(libc::pthread_self(), name.as_ptr()) };
        work();
        null_mut()
    }
    let boxed = Box::into_raw(Box::new((name.to_owned(), work)));
    // SAFETY: the attributes are initialised before use, and the box goes to the thread or is freed.
    unsafe {
        let (mut thread, mut attributes) = std::mem::zeroed();
        libc::pthread_attr_init(&mut attributes);
        libc::pthread_attr_setstacksize(&mut attributes, stack_bytes);
        libc::pthread_attr_setdetachstate(&mut attributes, libc::PTHREAD_CREATE_DETACHED);
        let code = libc::pthread_create(&mut thread, &attributes, start::<W>, boxed.cast());
        libc::pthread_attr_destroy(&mut attributes);
        if code != 0 {
            drop(Box::from_raw(boxed));
            return Err(std::io::Error::from_raw_os_error(code));
        }
    }
    Ok(())
}

pub fn is_main() -> bool {
    // SAFETY: no preconditions.
    unsafe { libc::gettid() == libc::getpid() }
}
