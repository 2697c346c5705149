//! The C layout of the contract. The meaning of each function is on [`crate::Device`].
//!
//! `ompzc_plugin.h` is generated from this file and `types.rs`; `#[doc(alias)]` gives a C name.

use crate::{Argument, Build, Geometry, Global, InteropBuffer, InteropHandles, Progress, Timing};
use std::ffi::c_void;

/// Changes only when an existing field changes. New functions go at the end of the table, whose
/// `size` says which ones a plugin has.
#[doc(alias = "OMPZC_PLUGIN_VERSION")]
pub const VERSION: u32 = 1;

/// The same layout, for plugins in C.
pub const HEADER: &str = include_str!("../include/ompzc_plugin.h");

/// The one symbol that a plugin exports, of type [`EntryPoint`].
pub const ENTRY_POINT: &str = "ompzc_plugin_table";
pub type EntryPoint = unsafe extern "C" fn() -> *const Table;

/// A plugin's own object: the plugin, a device, a queue, an event, an image or a kernel.
pub type Handle = *mut c_void;

/// Null for success. Otherwise the caller reads it and passes it to `drop_failure`.
pub type Status = *mut Failure;

/// UTF-8 with no terminator.
#[derive(Debug, Clone, Copy)]
#[repr(C)]
pub struct Text {
    pub data: *const u8,
    #[doc(alias = "length")]
    pub len: usize,
}

// SAFETY: a `Text` is a read-only view, and only the unsafe `read` follows it.
unsafe impl Sync for Text {}

impl Text {
    pub const fn new(text: &str) -> Self {
        Self { data: text.as_ptr(), len: text.len() }
    }

    /// # Safety
    /// The text's bytes stay valid for `'a`.
    pub unsafe fn read<'a>(self) -> std::borrow::Cow<'a, str> {
        // SAFETY: the caller keeps the bytes valid for `'a`.
        String::from_utf8_lossy(unsafe { slice(self.data, self.len) })
    }
}

impl Default for Text {
    fn default() -> Self {
        Self::new("")
    }
}

/// A C array as a slice; C may pass null for an empty one.
///
/// # Safety
/// Unless `len` is 0, `data` points at `len` values that stay valid for `'a`.
pub unsafe fn slice<'a, T>(data: *const T, len: usize) -> &'a [T] {
    if len == 0 {
        return &[];
    }
    // SAFETY: the caller vouches for `len` values at `data`.
    unsafe { std::slice::from_raw_parts(data, len) }
}

/// Null is success. The runtime reads a failure, and then passes it to `drop_failure`.
#[repr(C)]
pub struct Failure {
    pub kind: u32,
    pub message: Text,
}

#[repr(C)]
pub struct Options {
    /// The user's `OMPZC_MEMORY`.
    pub memory: u32,
}

/// Its texts live as long as the plugin.
#[derive(Default)]
#[repr(C)]
pub struct DeviceInfo {
    pub name: Text,
    pub vendor: Text,
    pub driver: Text,
    /// The back end that serves device memory.
    pub memory: Text,
    /// Lines for `ompzc devices`.
    pub memory_notes: Text,
    /// Why it does or does not reach host memory: "it has ...".
    pub reach_reason: Text,
    pub total_bytes: u64,
    pub device_type: u32,
    pub capabilities: u32,
}

#[repr(C)]
pub struct Transfer {
    pub destination: u64,
    pub source: u64,
    pub bytes: u64,
    pub direction: u32,
}

#[repr(C)]
pub struct ImageSource {
    /// Valid only during the call.
    pub data: *const u8,
    #[doc(alias = "length")]
    pub len: usize,
    /// Inside the executable or library that holds the image.
    pub host_address: u64,
    pub kind: u32,
    /// These two are what a kernel's `omp_get_device_num` and `omp_get_num_devices` answer.
    pub device_number: u32,
    pub device_count: u32,
}

#[repr(C)]
pub struct Launch {
    /// Those after the hidden first parameter.
    pub arguments: *const Argument,
    pub count: usize,
    pub geometry: Geometry,
}

#[derive(Default)]
#[repr(C)]
pub struct Layout {
    /// It lives as long as the plugin, and stays empty if the plugin does not choose the layout.
    pub shape: Text,
    pub teams: u64,
    /// Of each team.
    pub threads: u64,
}

#[repr(C)]
pub struct Submission {
    /// Stays null if all of the queue's work has ended.
    pub event: Handle,
    pub flags: u32,
}

impl Submission {
    /// In a submission's `flags`: one of its kernels may print or fail an assertion.
    #[doc(alias = "OMPZC_HAS_OUTPUT")]
    pub const HAS_OUTPUT: u32 = 1;
}

#[repr(C)]
pub struct Precompilation {
    /// The most programs to compile at a time.
    pub jobs: usize,
    /// Called on the caller's thread, at the start and after each step.
    pub report: unsafe extern "C" fn(context: Handle, &Progress),
    pub context: Handle,
}

/// The first bytes of every version of the table.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Header {
    /// `OMPZC_PLUGIN_VERSION`.
    pub version: u32,
    /// `sizeof` the plugin's table.
    pub size: u32,
}

#[doc(alias = "ompzc_plugin")]
#[repr(C)]
pub struct Table {
    pub header: Header,
    /// The `plugin` of traces.
    pub name: Text,
    pub drop_failure: unsafe extern "C" fn(Status),

    pub start: unsafe extern "C" fn(&Options, plugin: &mut Handle, devices: &mut usize) -> Status,
    pub describe: unsafe extern "C" fn(plugin: Handle, index: usize, &mut DeviceInfo) -> Status,
    pub open: unsafe extern "C" fn(plugin: Handle, index: usize, device: &mut Handle) -> Status,

    pub allocate:
        unsafe extern "C" fn(device: Handle, kind: u32, bytes: u64, address: &mut u64) -> Status,
    pub free: unsafe extern "C" fn(device: Handle, kind: u32, address: u64) -> Status,

    pub create_queue: unsafe extern "C" fn(device: Handle, queue: &mut Handle) -> Status,
    pub drop_queue: unsafe extern "C" fn(device: Handle, queue: Handle) -> Status,
    pub copy: unsafe extern "C" fn(device: Handle, queue: Handle, &Transfer) -> Status,
    pub fill: unsafe extern "C" fn(
        device: Handle,
        queue: Handle,
        address: u64,
        bytes: u64,
        value: u8,
    ) -> Status,
    pub finish: unsafe extern "C" fn(device: Handle, queue: Handle) -> Status,

    pub load_image:
        unsafe extern "C" fn(device: Handle, &ImageSource, image: &mut Handle) -> Status,
    pub drop_image: unsafe extern "C" fn(device: Handle, image: Handle) -> Status,
    /// Leaves the address 0 when there is no such variable.
    pub find_global:
        unsafe extern "C" fn(device: Handle, image: Handle, name: Text, &mut Global) -> Status,
    pub find_kernel: unsafe extern "C" fn(
        device: Handle,
        image: Handle,
        name: Text,
        kernel: &mut Handle,
    ) -> Status,
    pub drop_kernel: unsafe extern "C" fn(device: Handle, kernel: Handle) -> Status,
    pub launch:
        unsafe extern "C" fn(device: Handle, queue: Handle, kernel: Handle, &Launch) -> Status,

    /// This and `prefetch` may do nothing.
    pub interop: unsafe extern "C" fn(device: Handle, queue: Handle, &mut InteropHandles) -> Status,
    pub prefetch:
        unsafe extern "C" fn(device: Handle, queue: Handle, address: u64, bytes: u64) -> Status,

    /// The rest may be null. These three time the work that is queued between a start and a stop.
    pub start_timing: Option<unsafe extern "C" fn(device: Handle, queue: Handle) -> Status>,
    pub stop_timing: Option<unsafe extern "C" fn(device: Handle, queue: Handle) -> Status>,
    /// The oldest timing not yet taken, once its work has ended. Leaves the duration 0 if there is none.
    pub take_timing:
        Option<unsafe extern "C" fn(device: Handle, queue: Handle, &mut Timing) -> Status>,

    /// A plugin has all five of these, or none. `submit` makes one submission of the work since the
    /// last `submit` or `finish`, and starts it without waiting.
    pub submit:
        Option<unsafe extern "C" fn(device: Handle, queue: Handle, &mut Submission) -> Status>,
    /// This and `wait_event` give the failure of a submission that has ended and failed.
    pub poll_event:
        Option<unsafe extern "C" fn(device: Handle, event: Handle, ended: &mut u32) -> Status>,
    pub wait_event: Option<unsafe extern "C" fn(device: Handle, event: Handle) -> Status>,
    /// Holds back the queue's later work until the event has ended.
    pub queue_after:
        Option<unsafe extern "C" fn(device: Handle, queue: Handle, event: Handle) -> Status>,
    pub drop_event: Option<unsafe extern "C" fn(device: Handle, event: Handle) -> Status>,

    /// Fails if the device lacks something that one of the image's kernels needs.
    pub check_image:
        Option<unsafe extern "C" fn(plugin: Handle, index: usize, &ImageSource) -> Status>,
    /// Lines for `ompzc devices`, which live as long as the plugin. The index after the last
    /// device's stands for the machine.
    pub remarks: Option<unsafe extern "C" fn(plugin: Handle, index: usize, &mut Text) -> Status>,

    /// A plugin with `OMPZC_IMPORTS_HOST_PAGES` has these three. The first fails, as unsupported,
    /// if the driver would only copy the pages.
    pub check_imports: Option<unsafe extern "C" fn(device: Handle) -> Status>,
    pub import: Option<
        unsafe extern "C" fn(device: Handle, pages: u64, bytes: u64, address: &mut u64) -> Status,
    >,
    pub drop_import: Option<unsafe extern "C" fn(device: Handle, address: u64) -> Status>,

    /// What the calling thread's `load_image` and `launch` have spent on building since it last
    /// asked. Leaves the duration 0 if they built nothing. No timing includes that time.
    pub take_build: Option<unsafe extern "C" fn(device: Handle, &mut Build) -> Status>,
    /// Does all that `launch` would, building the kernel too, but queues no kernel. Says how it
    /// would be laid out. It is called just before a `launch` that is traced or timed.
    pub plan_launch: Option<
        unsafe extern "C" fn(
            device: Handle,
            queue: Handle,
            kernel: Handle,
            &Launch,
            &mut Layout,
        ) -> Status,
    >,

    /// Stores whatever spares later runs of the image a compilation. It runs none of its code.
    pub precompile:
        Option<unsafe extern "C" fn(device: Handle, &ImageSource, &Precompilation) -> Status>,
    /// An OpenCL buffer that is those bytes themselves, not a copy. Fails, as unsupported, if there
    /// can be none.
    pub interop_buffer: Option<
        unsafe extern "C" fn(
            device: Handle,
            address: u64,
            bytes: u64,
            &mut InteropBuffer,
        ) -> Status,
    >,
}

impl Table {
    /// A plugin's table may end here, or have null for any of the later functions.
    pub const REQUIRED_BYTES: usize = std::mem::offset_of!(Self, start_timing);
}
