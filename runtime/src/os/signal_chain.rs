//! Puts a handler before the one that a fault's signal has, and passes the signal on to that one as the
//! system would have. All that runs in a handler is safe in one.

use super::running::this_thread;
use std::ffi::{c_int, c_void};
use std::mem::transmute;
use std::ptr::{null, null_mut};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

/// How long a thread waits for another's one-shot handler, which may have left by `siglongjmp`.
const PATIENCE: Duration = Duration::from_secs(5);

pub type Handler = unsafe extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

pub struct Chain {
    pub signal: c_int,
    ours: Handler,
    earlier: OnceLock<libc::sigaction>,
    /// The thread that has called the earlier handler, if that has `SA_RESETHAND`.
    caller: AtomicUsize,
    has_returned: AtomicBool,
}

impl Chain {
    pub const fn new(signal: c_int, ours: Handler) -> Self {
        let (caller, has_returned) = (AtomicUsize::new(0), AtomicBool::new(false));
        Self { signal, ours, earlier: OnceLock::new(), caller, has_returned }
    }

    pub fn install(&self) {
        // With its mask and flags, the earlier handler runs as it asked to.
        let mut action = *self.earlier.get_or_init(|| self.in_force());
        action.sa_sigaction = self.ours as usize;
        // A reset on delivery would let a second faulting thread end the process before ours is done.
        action.sa_flags = (action.sa_flags | libc::SA_SIGINFO) & !libc::SA_RESETHAND;
        // SAFETY: the handler has the form that the flags say.
        unsafe { libc::sigaction(self.signal, &action, null_mut()) };
    }

    fn in_force(&self) -> libc::sigaction {
        // SAFETY: a `sigaction` is plain data.
        unsafe {
            let mut action = std::mem::zeroed();
            libc::sigaction(self.signal, null(), &mut action);
            action
        }
    }

    /// A fault comes again when our handler returns, so a core dump shows the code that faulted. A
    /// signal that was sent has to be raised again.
    ///
    /// # Safety
    /// `info` and `context` are what our handler was given.
    pub unsafe fn pass_on(&self, is_fault: bool, info: *mut libc::siginfo_t, context: *mut c_void) {
        let Some(earlier) = self.earlier.get() else { return };
        let (signal, handler) = (self.signal, earlier.sa_sigaction);
        // SAFETY: the earlier handler has the form that its flags say.
        let call = || unsafe {
            match earlier.sa_flags & libc::SA_SIGINFO {
                0 => transmute::<usize, extern "C" fn(c_int)>(handler)(signal),
                _ => transmute::<usize, Handler>(handler)(signal, info, context),
            }
        };
        let is_handled = match handler {
            libc::SIG_IGN if !is_fault => true,
            libc::SIG_DFL | libc::SIG_IGN => {
                self.reset();
                false
            }
            _ if earlier.sa_flags & libc::SA_RESETHAND != 0 => self.once(call),
            _ => {
                call();
                true
            }
        };
        if !is_handled && !is_fault {
            // SAFETY: no preconditions.
            unsafe { libc::raise(signal) };
        }
    }

    /// Whether this thread was the one to call a one-shot handler. LLVM's, which CPU drivers install,
    /// puts the program's handler back. So the reset comes last, and only if nothing has replaced ours,
    /// and the kernel's other threads wait for that.
    fn once(&self, call: impl FnOnce()) -> bool {
        let turn = self.caller.compare_exchange(0, this_thread(), AcqRel, Acquire);
        match turn {
            Ok(_) => {
                call();
                self.has_returned.store(true, Release);
            }
            Err(caller) if caller == this_thread() => {}
            Err(_) => {
                let start = Instant::now();
                while !self.has_returned.load(Acquire) && start.elapsed() < PATIENCE {
                    std::thread::sleep(Duration::from_millis(1));
                }
            }
        }
        if self.in_force().sa_sigaction == self.ours as usize {
            self.reset();
        }
        turn.is_ok()
    }

    fn reset(&self) {
        // SAFETY: the default action is always valid.
        unsafe { libc::signal(self.signal, libc::SIG_DFL) };
    }
}
