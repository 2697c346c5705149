//! The program's C streams.

use super::threads;
use std::time::Duration;

/// Lets what the program printed come first. A thread that waits for input holds its stream's lock
/// for ever, so the flush gets a thread and a time limit.
pub fn flush() {
    const TIMEOUT: Duration = Duration::from_secs(2);
    unsafe extern "C" {
        static stdout: *mut libc::FILE;
    }
    // SAFETY: the stream is libc's own, and null asks for all of them.
    let flush = || unsafe { (libc::fflush(stdout), libc::fflush(std::ptr::null_mut())) };
    let (done, outcome) = std::sync::mpsc::channel();
    match threads::spawn(c"ompzc-flush", 8 << 20, move || _ = done.send(flush())) {
        Ok(()) => _ = outcome.recv_timeout(TIMEOUT),
        Err(_) => _ = flush(),
    }
}
