//! Turns a touch of protected memory into a message that says who broke the rules.

use super::device::DEVICE;
use crate::layer::stop;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

static KERNEL_IS_RUNNING: AtomicBool = AtomicBool::new(false);

/// Safe to repeat, and it has to be: a driver's compiler installs handlers of its own.
pub fn catch() {
    // SAFETY: `sigaction` is plain data, and the handler has the type that the flag announces.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = on_fault as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO;
        // A poisoned pointer gives SIGBUS when it is in a stack register.
        for signal in [libc::SIGSEGV, libc::SIGBUS] {
            libc::sigaction(signal, &action, null_mut());
        }
    }
}

pub fn while_kernel_runs<T>(run: impl FnOnce() -> T) -> T {
    catch();
    KERNEL_IS_RUNNING.store(true, SeqCst);
    let outcome = run();
    KERNEL_IS_RUNNING.store(false, SeqCst);
    outcome
}

unsafe extern "C" fn on_fault(signal: i32, info: *mut libc::siginfo_t, _: *mut c_void) {
    if KERNEL_IS_RUNNING.load(SeqCst) {
        stop(
            "a kernel touched memory that the device cannot reach, or the host touched the device's",
        );
    }
    // SAFETY: the system passes a fault's description.
    let address = unsafe { (*info).si_addr() } as u64;
    if DEVICE.try_lock().is_some_and(|device| device.blocks.near(address).is_some()) {
        stop("the host touched memory that belongs to the device");
    }
    // The fault is the program's own, and repeats when this returns.
    // SAFETY: the default action is always valid.
    unsafe { libc::signal(signal, libc::SIG_DFL) };
}
