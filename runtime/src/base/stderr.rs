//! Lines on the standard error stream.

use std::fs::File;
use std::io::Write;
use std::mem::ManuallyDrop;
use std::os::fd::FromRawFd;

pub fn warn(message: &str) {
    print_line(&format!("ompzc: warning: {message}"));
}

/// In one write, so that threads and ranks do not interleave. A closed stderr is no error.
pub fn print_line(line: &str) {
    // SAFETY: the descriptor is only written, and never closed. `io::stderr` has a lock, which a
    // forked child may find held.
    let mut stderr = ManuallyDrop::new(unsafe { File::from_raw_fd(libc::STDERR_FILENO) });
    let _ = stderr.write_all(format!("{line}\n").as_bytes());
}
