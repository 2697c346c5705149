//! Starts processes that compile programs into the cache.
//!
//! Threads would not do. PoCL compiles one program at a time in a process, and a thread inside any
//! driver's compiler would race the program's `fork` and `exit`.

use super::order::Order;
use ompzc_native::trust;
use std::ffi::{CStr, OsStr};
use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{Command, Stdio};

/// Lies beside the plugin.
const EXECUTABLE: &str = "ompzc-opencl-builder";

/// The builders of one order. They end when this is dropped, or when this process ends in any way.
pub struct Builders(UnixStream);

impl Builders {
    /// `None` if there is nothing to do, or they cannot start. Then the caller compiles what it needs.
    pub fn start(order: &Order) -> Option<Self> {
        (order.processes > 0).then_some(())?;
        let plugin = own_file()?;
        let executable = trust::trusted(&plugin.with_file_name(EXECUTABLE)).ok()?;
        let mut line = serde_json::to_vec(order).ok()?;
        line.push(b'\n');
        let (mut ours, theirs) = UnixStream::pair().ok()?;
        let mut launcher = Command::new(executable)
            .arg(plugin)
            // Profilers, sanitizers and the shared heap are meant for the program.
            .env_remove("LD_PRELOAD")
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .ok()?;
        let sent = ours.write_all(&line).map(|()| Self(ours)).ok();
        // It forks the builders and exits, so the program's `wait` never meets a child of ours.
        let _ = launcher.wait();
        sent
    }

    /// Waits until the builders of a needed order have ended, and reports each job that they finish.
    pub fn follow(mut self, mut report: impl FnMut()) {
        while self.0.read_exact(&mut [0]).is_ok() {
            report();
        }
    }
}

fn own_file() -> Option<PathBuf> {
    // SAFETY: `Dl_info` is plain data, and its name lives as long as this library.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        let is_found = libc::dladdr(EXECUTABLE.as_ptr().cast(), &mut info) != 0;
        is_found.then(|| OsStr::from_bytes(CStr::from_ptr(info.dli_fname).to_bytes()).into())
    }
}
