//! Tells the driver's threads from the program's.
//!
//! A driver's thread may allocate while it holds one of the driver's locks, or while the runtime
//! waits for it, so it must never be served. Such a thread is one that was started from inside the
//! runtime, or by another such thread.

use crate::{next, served};
use std::ffi::{c_int, c_void};
use std::sync::OnceLock;

type Routine = unsafe extern "C-unwind" fn(*mut c_void) -> *mut c_void;
type Create = unsafe extern "C" fn(*mut c_void, *const c_void, Routine, *mut c_void) -> c_int;

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_create(
    thread: *mut c_void,
    attributes: *const c_void,
    routine: Routine,
    argument: *mut c_void,
) -> c_int {
    static CREATE: OnceLock<Create> = OnceLock::new();
    // Looked up outside the cell: a thread that holds the dynamic linker's lock may arrive here too.
    // SAFETY: `Create` is the function's type.
    let found = CREATE.get().copied().or_else(|| unsafe { next::find(c"pthread_create") });
    let Some(create) = found.map(|found| *CREATE.get_or_init(|| found)) else {
        return libc::EAGAIN;
    };
    if !served::is_inside_runtime() {
        // SAFETY: the caller promises what `pthread_create` demands of these arguments.
        return unsafe { create(thread, attributes, routine, argument) };
    }
    let start = Box::into_raw(Box::new((routine, argument)));
    // SAFETY: the caller promises the thread and its attributes; a new thread owns `start`.
    unsafe {
        let code = create(thread, attributes, start_driver_thread, start.cast());
        if code != 0 {
            drop(Box::from_raw(start));
        }
        code
    }
}

/// `pthread_exit` unwinds through this frame, so nothing in it is left to drop.
unsafe extern "C-unwind" fn start_driver_thread(start: *mut c_void) -> *mut c_void {
    served::mark_driver_thread();
    // SAFETY: `pthread_create` boxed the pair for this thread, and its caller vouches for them.
    unsafe {
        let (routine, argument) = *Box::from_raw(start.cast::<(Routine, *mut c_void)>());
        routine(argument)
    }
}
