//! The C layout of the contract. The meaning of each function is on [`crate::Device`].

use crate::{Argument, Geometry, Global, InteropHandles, Timing};
use std::ffi::c_void;

/// Changes only when an existing field changes. New functions go at the end of the [`Table`], whose
/// `size` says which ones a plugin has.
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
        // SAFETY: the caller's promise.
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
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts(data, len) }
}

#[repr(C)]
pub struct Failure {
    pub kind: u32,
    pub message: Text,
}

#[repr(C)]
pub struct Options {
    pub memory: u32,
}

/// Its texts live as long as the plugin.
#[derive(Default)]
#[repr(C)]
pub struct DeviceInfo {
    pub name: Text,
    pub vendor: Text,
    pub driver: Text,
    pub memory: Text,
    pub memory_notes: Text,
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
    pub data: *const u8,
    pub len: usize,
    pub host_address: u64,
    pub kind: u32,
    pub device_number: u32,
    pub device_count: u32,
}

#[repr(C)]
pub struct Launch {
    pub arguments: *const Argument,
    pub count: usize,
    pub geometry: Geometry,
}

#[repr(C)]
pub struct Submission {
    /// Stays null if all of the queue's work has ended.
    pub event: Handle,
    pub flags: u32,
}

impl Submission {
    /// One of its kernels may print or fail an assertion, which shows only once it is seen to end.
    pub const HAS_OUTPUT: u32 = 1;
}

/// The first bytes of every version of the table.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Header {
    pub version: u32,
    /// `sizeof` the plugin's table.
    pub size: u32,
}

#[repr(C)]
pub struct Table {
    pub header: Header,
    pub name: Text,
    pub drop_failure: unsafe extern "C" fn(Status),

    pub start: unsafe extern "C" fn(&Options, plugin: &mut Handle, devices: &mut usize) -> Status,
    pub describe: unsafe extern "C" fn(plugin: Handle, index: usize, &mut DeviceInfo) -> Status,
    pub open: unsafe extern "C" fn(plugin: Handle, index: usize, device: &mut Handle) -> Status,

    pub allocate: unsafe extern "C" fn(Handle, kind: u32, bytes: u64, address: &mut u64) -> Status,
    pub free: unsafe extern "C" fn(Handle, kind: u32, address: u64) -> Status,

    pub create_queue: unsafe extern "C" fn(Handle, queue: &mut Handle) -> Status,
    pub drop_queue: unsafe extern "C" fn(Handle, queue: Handle) -> Status,
    pub copy: unsafe extern "C" fn(Handle, queue: Handle, &Transfer) -> Status,
    pub fill: unsafe extern "C" fn(Handle, queue: Handle, at: u64, bytes: u64, u8) -> Status,
    pub finish: unsafe extern "C" fn(Handle, queue: Handle) -> Status,

    pub load_image: unsafe extern "C" fn(Handle, &ImageSource, image: &mut Handle) -> Status,
    pub drop_image: unsafe extern "C" fn(Handle, image: Handle) -> Status,
    /// Leaves the address 0 when there is no such variable.
    pub find_global: unsafe extern "C" fn(Handle, image: Handle, Text, &mut Global) -> Status,
    pub find_kernel: unsafe extern "C" fn(Handle, image: Handle, Text, &mut Handle) -> Status,
    pub drop_kernel: unsafe extern "C" fn(Handle, kernel: Handle) -> Status,
    pub launch: unsafe extern "C" fn(Handle, queue: Handle, kernel: Handle, &Launch) -> Status,

    pub interop: unsafe extern "C" fn(Handle, queue: Handle, &mut InteropHandles) -> Status,
    pub prefetch: unsafe extern "C" fn(Handle, queue: Handle, at: u64, bytes: u64) -> Status,

    pub start_timing: Option<unsafe extern "C" fn(Handle, queue: Handle) -> Status>,
    pub stop_timing: Option<unsafe extern "C" fn(Handle, queue: Handle) -> Status>,
    /// Leaves the duration 0 when there is none.
    pub take_timing: Option<unsafe extern "C" fn(Handle, queue: Handle, &mut Timing) -> Status>,

    pub submit: Option<unsafe extern "C" fn(Handle, queue: Handle, &mut Submission) -> Status>,
    pub poll_event: Option<unsafe extern "C" fn(Handle, event: Handle, ended: &mut u32) -> Status>,
    pub wait_event: Option<unsafe extern "C" fn(Handle, event: Handle) -> Status>,
    pub queue_after: Option<unsafe extern "C" fn(Handle, queue: Handle, event: Handle) -> Status>,
    pub drop_event: Option<unsafe extern "C" fn(Handle, event: Handle) -> Status>,
}

impl Table {
    /// A plugin's table may end here, or have null for any of the later functions.
    pub const REQUIRED_BYTES: usize = std::mem::offset_of!(Self, start_timing);
}
