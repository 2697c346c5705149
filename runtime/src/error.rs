//! What can go wrong, and how the program then ends.

use crate::address::HostAddr;
use crate::mapping::MapError;
use crate::mapping::strided::StrideError;
use crate::observe::{self, Event};
use crate::plans::PlanError;
use crate::settings::SettingError;
use crate::source::{Name, Site};
use std::fs::File;
use std::io::Write;
use std::mem::ManuallyDrop;
use std::os::fd::FromRawFd;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

pub type Result<T> = std::result::Result<T, Error>;
type PluginError = ompzc_plugin_api::Error;

/// Boxed, so that a `Result` costs a launch no more than a pointer.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(Box<Fault>);

impl<T: Into<Fault>> From<T> for Error {
    #[cold]
    fn from(fault: T) -> Self {
        Self(Box::new(fault.into()))
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error(transparent)]
    Setting(#[from] SettingError),
    #[error(transparent)]
    Map(#[from] MapError),
    #[error("memory plan: {0}")]
    Plan(#[from] PlanError),
    #[error("cannot update {name}: {cause}")]
    Stride { name: Name, cause: StrideError },
    #[error("{name} has a size of {bytes} bytes; check the length of its array section")]
    NegativeSize { name: Name, bytes: i64 },

    #[error(
        "cannot use the plugin {}: {cause}; check its driver, install the plugin that was built \
         with this runtime, or set OMPZC_PLUGIN=host",
        path.display()
    )]
    Plugin { path: PathBuf, cause: String },
    #[error(
        "OMPZC_PLUGIN chose the {plugin} plugin, which found no device; install a driver \
         (on Debian, pocl-opencl-icd), or unset the variable"
    )]
    NoPluginDevice { plugin: String },
    #[error(
        "OMPZC_DEVICES: {word:?} matches no device; use all, a type (cpu, gpu, accelerator), an index or part of a name: {devices}"
    )]
    NoMatchingDevice { word: String, devices: String },
    #[error("no device can run this program: {why}")]
    NoUsableDevice { why: String },
    #[error(
        "there is no device {number}: devices are numbered from 0, this program has {count}, and {count} means the host; check `device` clauses, OMP_DEFAULT_DEVICE and `ompzc devices`"
    )]
    BadDeviceNumber { number: i64, count: usize },
    #[error("device {device} ({name}): cannot {action}: {cause}")]
    Device { device: u32, name: String, action: String, cause: PluginError },

    #[error("the offload data of {library} is damaged: {cause}; build it again")]
    DamagedLibrary { library: String, cause: String },
    #[error("{library} cannot run on device {device}: {why}")]
    UnusableLibrary { library: String, device: u32, why: String },
    #[error("{library} uses {feature}, which ompzc does not support")]
    UnsupportedFeature { library: String, feature: &'static str },
    #[error(
        "no loaded executable or library has the kernel with id {id}; \
         link the program with the same -fopenmp-targets that it was compiled with"
    )]
    UnknownKernel { id: HostAddr },
    #[error(
        "the program passes kernel arguments of version {0}, and this runtime knows versions 1 to 3; \
         build it with clang 19 to 22"
    )]
    ArgumentVersion(u32),
    #[error("{routine}: {problem}")]
    Misuse { routine: &'static str, problem: String },
    #[error("cannot start a thread for a target region: {0}")]
    Thread(std::io::Error),
    #[error(
        "this process was forked while another thread was using a device, so it cannot offload; \
         fork when no region is running, or exec after forking"
    )]
    ForkedAtWork,
    #[error("the runtime panicked; please report this")]
    Panic,
}

/// Prints one message and ends the program with status 1.
///
/// Exit handlers do not run: they may offload, and the table may be half changed and locked.
#[cold]
pub fn fatal(error: &Error, site: Site) -> ! {
    // The process that is ending, which may be the parent of this one.
    static ENDING: AtomicU32 = AtomicU32::new(0);
    while ENDING.swap(std::process::id(), Ordering::SeqCst) == std::process::id() {
        std::thread::park();
    }
    let concerns_source =
        matches!(*error.0, Fault::Map(_) | Fault::Stride { .. } | Fault::NegativeSize { .. });
    let message = match site.location() {
        Some(location) => format!("{location}: {error}"),
        None if concerns_source => format!("{error} (compile with -g for names and lines)"),
        None => error.to_string(),
    };
    observe::emit(|| Event::Error { message: &message });
    flush_streams();
    print_line(&format!("ompzc: error: {message}"));
    // SAFETY: no preconditions.
    unsafe { libc::_exit(1) }
}

/// Lets what the program printed come first. A thread that waits for input holds its stream's lock
/// for ever, so the flush gets a thread and a time limit.
fn flush_streams() {
    const PATIENCE: Duration = Duration::from_secs(2);
    unsafe extern "C" {
        static stdout: *mut libc::FILE;
    }
    // SAFETY: the stream is libc's own, and null asks for all of them.
    let flush = || unsafe { (libc::fflush(stdout), libc::fflush(std::ptr::null_mut())) };
    let (done, outcome) = std::sync::mpsc::channel();
    match crate::threads::spawn(c"ompzc-flush", 8 << 20, move || _ = done.send(flush())) {
        Ok(()) => _ = outcome.recv_timeout(PATIENCE),
        Err(_) => _ = flush(),
    }
}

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
