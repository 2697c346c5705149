//! Buffers over the host's memory, which a driver shares or copies without saying which.

use super::blocks::{Kind, is_mapped};
use super::calls::{Result, created, violation};
use super::device::{Device, Import};
use crate::layer::{layer, stop};
use crate::pose::Imports;
use opencl_sys::{self as cl, cl_int, cl_mem};
use std::ffi::c_void;
use std::sync::atomic::{AtomicU64, Ordering};

impl Device {
    /// Returns the start of the import's block, which is the host's memory itself if that is shared.
    pub fn import(&mut self, import: Import, kind: Kind, flags: u64) -> Result<u64> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let Import { host, bytes, is_arm, .. } = import;
        self.check_imports();
        if self.imports.values().any(|it| it.host < host + bytes && host < it.host + it.bytes) {
            stop("two buffers are over the same host memory");
        }
        let number = COUNT.fetch_add(1, Ordering::Relaxed) + 1;
        let is_shared = match self.pose.imports {
            _ if is_arm => true,
            _ if layer().settings.copies_imports_from.is_some_and(|first| number >= first) => false,
            Imports::Shared { address, size } => host % address == 0 && bytes % size == 0,
            Imports::Copied | Imports::Arm => false,
        };
        if is_shared {
            return self.blocks.adopt(kind, host, bytes, flags);
        }
        let start = self.blocks.allocate(kind, bytes, flags)?;
        // SAFETY: OpenCL asks for valid host memory.
        unsafe { self.blocks.copy(kind.family(), start, host, bytes as usize) }.map(|()| start)
    }

    /// A GPU's driver fails all work while it holds pages that have gone back to the system.
    pub fn check_imports(&self) {
        if !self.imports.values().all(|it| is_mapped(it.host, it.bytes)) {
            stop("a buffer has outlived the host memory that it is over");
        }
    }

    pub fn check_commands_allowed(&self, buffer: cl_mem) -> Result<()> {
        match self.imports.get(&(buffer as usize)) {
            Some(import) if import.is_arm => Err(violation("a command names an import of Arm's")),
            _ => Ok(()),
        }
    }
}

pub unsafe extern "C" fn import_arm(
    context: cl::cl_context,
    flags: cl::cl_mem_flags,
    _properties: *const isize,
    host: *mut c_void,
    size: usize,
    code: *mut cl_int,
) -> cl_mem {
    let import = Import::new(host as u64, size as u64, true);
    let made = Device::of_context(context).add_buffer(
        context,
        Kind::Buffer,
        (import.bytes, flags),
        Some(import),
    );
    // SAFETY: OpenCL asks for a `code` that is null or writable.
    unsafe { created(made, code) }
}
