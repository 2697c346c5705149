//! Turns a touch of protected memory into a message that says who broke the rules.

use super::device::SLOTS;
use crate::layer::stop;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

static RUNNING_KERNELS: AtomicU32 = AtomicU32::new(0);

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
    RUNNING_KERNELS.fetch_add(1, SeqCst);
    let outcome = run();
    RUNNING_KERNELS.fetch_sub(1, SeqCst);
    outcome
}

unsafe extern "C" fn on_fault(signal: i32, info: *mut libc::siginfo_t, _: *mut c_void) {
    if RUNNING_KERNELS.load(SeqCst) > 0 {
        stop(
            "a kernel touched memory that the device cannot reach, or the host touched the device's",
        );
    }
    // SAFETY: the system passes a fault's description.
    let address = unsafe { (*info).si_addr() } as u64;
    let mut devices = SLOTS.iter().filter_map(|slot| slot.device.as_ref()?.try_lock());
    if devices.any(|device| device.blocks.near(address).is_some()) {
        stop("the host touched memory that belongs to the device");
    }
    // The fault is the program's own, and repeats when this returns.
    // SAFETY: the default action is always valid.
    unsafe { libc::signal(signal, libc::SIG_DFL) };
}
