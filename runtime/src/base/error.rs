//! What can go wrong. Every error ends the program, at the C edge.

use super::address::HostAddr;
use super::settings::SettingError;
use super::source::Location;
use std::path::PathBuf;
use std::sync::Arc;

pub type Result<T> = std::result::Result<T, Error>;
type PluginError = ompzc_plugin_api::Error;

/// Behind a pointer, so that a `Result` costs a launch next to nothing.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{}", .0.0)]
pub struct Error(Arc<(Fault, Option<Location>)>);

impl<T: Into<Fault>> From<T> for Error {
    #[cold]
    fn from(fault: T) -> Self {
        Self(Arc::new((fault.into(), None)))
    }
}

impl Error {
    /// Names the construct at fault, for an error that comes to light during another one.
    #[cold]
    pub(crate) fn at(mut self, location: Location) -> Self {
        if let Some((_, own)) = Arc::get_mut(&mut self.0) {
            own.get_or_insert(location);
        }
        self
    }

    /// Adds a plugin's lines, if it has any, on why a device may be missing.
    #[cold]
    pub(crate) fn with_remarks(self, remarks: &str) -> Self {
        if remarks.is_empty() {
            self
        } else {
            Fault::Remarked(self, remarks.replace('\n', "; ")).into()
        }
    }

    /// The device whose driver has failed, if a kernel's fault could be the cause.
    pub(crate) fn failed_device(&self) -> Option<u32> {
        use ompzc_plugin_api::ErrorKind::{Failed, OutOfMemory};
        match &self.0.0 {
            Fault::Device { device, cause, .. } if matches!(cause.kind, Failed | OutOfMemory) => {
                (!cause.message.starts_with(ompzc_plugin_api::KERNEL_STOPPED)).then_some(*device)
            }
            Fault::Deferred(inner) => inner.failed_device(),
            _ => None,
        }
    }

    /// What the user reads. `current` is the construct that this thread is running.
    pub(crate) fn message(&self, current: Location) -> String {
        let (fault, own) = &*self.0;
        match (own.unwrap_or(current).file_line(), fault) {
            (_, Fault::BadAccess(report)) => report.clone(),
            (Some(line), _) => format!("{line}: {fault}"),
            (None, Fault::Clause(_) | Fault::Deferred(_)) => {
                format!("{fault} (compile with -g for names and lines)")
            }
            (None, _) => fault.to_string(),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error(transparent)]
    Setting(#[from] SettingError),
    /// A list item of a construct cannot be mapped or moved.
    #[error("{0}")]
    Clause(String),
    /// What `--check-bounds` found. It names its own lines.
    #[error("{0}")]
    BadAccess(String),
    #[error("memory plan: {0}")]
    MemoryPlan(String),
    #[error("{0} (the construct had returned already, as OMPZC_DEFER_WAITS allows)")]
    Deferred(Error),

    #[error(
        "cannot use the plugin {}: {cause}; check its driver, install the plugin that was built \
         with this runtime, or set OMPZC_PLUGIN=host",
        path.display()
    )]
    Plugin { path: PathBuf, cause: String },
    #[error(
        "OMPZC_PLUGIN chose the {plugin} plugin, which found no device; unset it to use the host"
    )]
    NoPluginDevice { plugin: String },
    #[error(
        "OMPZC_DEVICES: {word:?} matches no device; use all, a type (cpu, gpu, accelerator), an index or part of a name: {devices}"
    )]
    NoMatchingDevice { word: String, devices: String },
    #[error("{0}; {1}")]
    Remarked(Error, String),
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
        "the program passes kernel arguments of version {0}, and this runtime knows versions 1 to 3 \
         and 5; build it with clang 19 to 23"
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
    ForkedWhileBusy,
    #[error("the runtime panicked; please report this")]
    Panic,
}
