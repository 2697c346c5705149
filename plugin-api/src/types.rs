//! The values that cross the plugin line, as Rust sees them.

/// Every block from `allocate` starts at a multiple of this.
#[doc(alias = "OMPZC_BLOCK_ALIGNMENT")]
pub const BLOCK_ALIGNMENT: u64 = 64;

pub type Result<T> = std::result::Result<T, Error>;

/// A plugin's failure. The message names the driver call and its code; the runtime adds the device,
/// the variable and the source line.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl ToString) -> Self {
        Self { kind, message: message.to_string() }
    }
}

/// Declares an enum that C sees as a `u32`. Decoding is checked, since C can send any number.
macro_rules! coded_enum {
    ($(#[$meta:meta])* pub enum $name:ident { $($(#[$doc:meta])* $variant:ident = $code:literal,)+ }) => {
        $(#[$meta])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        #[repr(u32)]
        pub enum $name { $($(#[$doc])* $variant = $code,)+ }

        impl TryFrom<u32> for $name {
            type Error = $crate::Error;

            fn try_from(code: u32) -> Result<Self> {
                match code {
                    $($code => Ok(Self::$variant),)+
                    _ => Err(Error::new(
                        ErrorKind::Unsupported,
                        format!("{code} is not a known {}", stringify!($name)),
                    )),
                }
            }
        }
    };
}

/// Starts the message of a kernel that has ended itself, as at a failed `assert`.
pub const KERNEL_STOPPED: &str = "a kernel stopped";

coded_enum! {
    /// The kind of a failure.
    pub enum ErrorKind {
        Failed = 0,
        /// The runtime may release memory and try again.
        OutOfMemory = 1,
        Unsupported = 2,
        BadImage = 3,
    }
}

coded_enum! {
    pub enum DeviceType {
        Cpu = 0,
        Gpu = 1,
        Accelerator = 2,
    }
}

coded_enum! {
    /// The kind of a block.
    pub enum MemoryKind {
        /// Only the device need be able to touch it.
        #[doc(alias = "OMPZC_DEVICE_BLOCK")]
        Device = 0,
        /// Stays in system RAM; host and device use the same address.
        #[doc(alias = "OMPZC_HOST_BLOCK")]
        Host = 1,
        /// May migrate; host and device use the same address.
        #[doc(alias = "OMPZC_SHARED_BLOCK")]
        Shared = 2,
    }
}

coded_enum! {
    /// The user's `OMPZC_MEMORY`.
    pub enum MemoryChoice {
        #[doc(alias = "OMPZC_MEMORY_AUTO")]
        Auto = 0,
        #[doc(alias = "OMPZC_MEMORY_USM")]
        Usm = 1,
        #[doc(alias = "OMPZC_MEMORY_SVM")]
        Svm = 2,
        #[doc(alias = "OMPZC_MEMORY_BUFFER")]
        Buffer = 3,
    }
}

coded_enum! {
    pub enum ImageKind {
        /// An ELF shared object for the host's processor.
        #[doc(alias = "OMPZC_NATIVE_IMAGE")]
        Native = 0,
        /// OpenCL C with its tables, from `ompzc cc`.
        #[doc(alias = "OMPZC_OPENCL_IMAGE")]
        OpenCl = 1,
    }
}

coded_enum! {
    pub enum Direction {
        HostToDevice = 0,
        DeviceToHost = 1,
        WithinDevice = 2,
    }
}

impl DeviceType {
    pub fn name(self) -> &'static str {
        match self {
            Self::Cpu => "cpu",
            Self::Gpu => "gpu",
            Self::Accelerator => "accelerator",
        }
    }
}

impl ImageKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Native => "native",
            Self::OpenCl => "opencl",
        }
    }

    /// What a device needs in order to run this kind.
    pub fn capability(self) -> Capabilities {
        match self {
            Self::Native => Capabilities::NATIVE_IMAGES,
            Self::OpenCl => Capabilities::OPENCL_IMAGES,
        }
    }
}

bitflags::bitflags! {
    /// What a device promises.
    #[derive(Debug, Clone, Copy, PartialEq, Eq)]
    pub struct Capabilities: u32 {
        /// Executes inside the process. A native kernel runs on the thread that launches it.
        const NATIVE_IMAGES = 1 << 0;
        const OPENCL_IMAGES = 1 << 1;
        /// Kernels can use any host address.
        const REACHES_HOST_MEMORY = 1 << 2;
        const SHARES_HOST_RAM = 1 << 3;
        /// Offers host blocks and shared blocks.
        const HOST_VISIBLE_MEMORY = 1 << 4;
        /// On an idle queue, a copy of up to 1 MiB is a plain `memcpy`.
        const IMMEDIATE_COPIES = 1 << 5;
        /// While a kernel that can reach a host-visible block runs, the host may not touch any of it.
        /// A kernel reaches a host block only if an argument points into it.
        const COARSE_GRAINED_HOST_VISIBLE = 1 << 6;
        /// An older name for the same.
        const HOST_VISIBLE_BY_TURNS = 1 << 6;
        /// It can `import` the host's pages, if `check_imports` agrees.
        const IMPORTS_HOST_PAGES = 1 << 7;
        /// An import's address works wherever a block's does. Without this it serves only for
        /// copies, and as an argument that the kernel neither stores nor turns into a number.
        const IMPORTS_HAVE_ADDRESSES = 1 << 8;
        /// Its driver copies a host-visible block for each kernel that can reach it.
        const COPIES_HOST_VISIBLE = 1 << 9;
        /// Another of the plugin's devices is the same hardware, under a better driver.
        const DUPLICATE = 1 << 10;
    }
}

/// See [`Capabilities::IMMEDIATE_COPIES`].
pub const IMMEDIATE_COPY_BYTES: u64 = 1 << 20;

#[derive(Debug, Clone, Copy)]
pub struct Options {
    pub memory: MemoryChoice,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DeviceInfo {
    pub name: String,
    pub vendor: String,
    /// The driver and its version.
    pub driver: String,
    pub device_type: DeviceType,
    pub capabilities: Capabilities,
    /// The back end that serves device memory: the `memory` of the trace.
    pub memory: String,
    /// Why each back end won or lost, one a line.
    pub memory_notes: String,
    /// Why the device does or does not reach host memory, as a clause such as `it executes inside
    /// the process`.
    pub reach_reason: String,
    pub total_bytes: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Transfer {
    pub direction: Direction,
    pub destination: u64,
    pub source: u64,
    pub bytes: u64,
}

#[derive(Debug, Clone, Copy)]
pub struct ImageSource<'a> {
    pub kind: ImageKind,
    /// Valid only during the call.
    pub bytes: &'a [u8],
    /// An address inside the executable or shared library that holds the image.
    pub host_address: u64,
    /// What `omp_get_device_num` answers inside a kernel.
    pub device_number: u32,
    /// What `omp_get_num_devices` answers inside a kernel.
    pub device_count: u32,
}

/// A variable of a loaded image.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Global {
    pub address: u64,
    pub bytes: u64,
    pub flags: u64,
}

impl Global {
    /// In a global's `flags`.
    #[doc(alias = "OMPZC_READ_ONLY")]
    pub const READ_ONLY: u64 = 1;

    pub fn is_read_only(&self) -> bool {
        self.flags & Self::READ_ONLY != 0
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Argument {
    /// A device address, or a scalar's bits.
    pub value: u64,
    /// A device address inside the storage that `value` refers to, or 0 if none is known. `value`
    /// itself lies outside it when an array section does not start at element 0.
    pub anchor: u64,
}

/// How much parallelism the program asked for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Geometry {
    /// Iterations of the distributed loop; 0 if unknown.
    pub trip_count: u64,
    /// `num_teams`; 0 if unspecified, -1 without a `teams` construct.
    pub teams: i32,
    /// `thread_limit`; 0 if unspecified.
    pub threads: u32,
    /// Bytes of dynamic work-group memory. The built-in plugins ignore it.
    pub group_memory: u32,
    pub flags: u32,
}

impl Geometry {
    /// In a launch's `flags`: the kernel predates the hidden first parameter.
    #[doc(alias = "OMPZC_NO_HIDDEN_PARAMETER")]
    pub const NO_HIDDEN_PARAMETER: u32 = 1;
}

#[derive(Debug, Clone, Copy)]
pub struct Launch<'a> {
    /// One for each parameter after the hidden first one, which the plugin supplies.
    pub arguments: &'a [Argument],
    pub geometry: Geometry,
}

/// The foreign runtime's objects, as addresses; 0 where there is none.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[doc(alias = "ompzc_interop")]
#[repr(C)]
pub struct InteropHandles {
    /// OpenMP's `omp_interop_fr_t`; 0 is none.
    pub foreign_runtime: u32,
    /// As on the PCI bus.
    pub vendor_id: u32,
    pub platform: u64,
    pub device: u64,
    pub context: u64,
    pub queue: u64,
}

impl InteropHandles {
    /// OpenMP's `omp_ifr_opencl`.
    pub const OPENCL: u32 = 3;
}

/// What a launch is given, which may differ from what its [`Geometry`] asks for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Layout {
    /// The plugin's word for how teams and threads are laid on the device.
    pub shape: &'static str,
    pub teams: u64,
    /// Of each team.
    pub threads: u64,
}

/// Where the foreign runtime finds some of a device's memory.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[repr(C)]
pub struct InteropBuffer {
    /// A `cl_mem`, with one reference that is the program's.
    pub buffer: u64,
    /// In bytes.
    pub offset: u64,
}

/// When some work ran, by the device's clock.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Timing {
    /// From any origin that stays the same.
    pub start_ns: u64,
    pub duration_ns: u64,
}

/// The time that a call spent on getting code ready to run.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Build {
    pub duration_ns: u64,
    pub flags: u32,
}

impl Build {
    /// In a build's `flags`: the call neither ran a compiler nor waited for one.
    #[doc(alias = "OMPZC_CACHED")]
    pub const CACHED: u32 = 1;

    pub fn is_cached(&self) -> bool {
        self.flags & Self::CACHED != 0
    }
}

/// How far `precompile` has come, in programs. A kernel may have several.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Progress {
    pub total: u64,
    /// Those that the cache had already.
    pub cached: u64,
    pub compiled: u64,
}

/// The value of an environment variable that is a switch.
pub fn parse_switch(value: &str) -> Option<bool> {
    match value.trim().to_lowercase().as_str() {
        "on" | "1" | "true" | "yes" => Some(true),
        "off" | "0" | "false" | "no" => Some(false),
        _ => None,
    }
}
