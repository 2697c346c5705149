//! Maps of buffers: of those in pinned memory, and of those over the host's.

use super::blocks::Family;
use super::calls::{Result, checked, completed, created};
use super::device::Device;
use opencl_sys::{self as cl, cl_command_queue, cl_event, cl_int, cl_mem, cl_uint};
use std::ffi::c_void;

impl Device {
    fn map(&mut self, buffer: cl_mem, flags: u64, offset: usize, size: usize) -> Result<u64> {
        let address = self.address_in(buffer, offset)?;
        self.blocks.count_map(address, Family::Buffer, 1)?;
        let Some(import) = self.imports.get_mut(&(buffer as usize)) else { return Ok(address) };
        let host = import.host + offset as u64;
        import.written = (flags != cl::CL_MAP_READ).then_some((offset, size));
        if flags != cl::CL_MAP_WRITE_INVALIDATE_REGION || self.pose.ignores_invalidation {
            // SAFETY: OpenCL asks that an import's host memory stays valid.
            unsafe { self.blocks.copy(Family::Buffer, host, address, size) }?;
        }
        Ok(host)
    }

    fn unmap(&mut self, buffer: cl_mem, pointer: u64) -> Result<()> {
        let start = self.address_in(buffer, 0)?;
        let import = self.imports.get_mut(&(buffer as usize));
        if let Some((offset, size)) = import.and_then(|import| import.written.take()) {
            // SAFETY: OpenCL asks for the pointer that the map gave.
            unsafe { self.blocks.copy(Family::Buffer, start + offset as u64, pointer, size) }?;
        }
        self.blocks.count_map(start, Family::Buffer, -1)
    }
}

pub unsafe extern "C" fn map(
    queue: cl_command_queue,
    buffer: cl_mem,
    _blocking: cl::cl_bool,
    flags: cl::cl_map_flags,
    offset: usize,
    size: usize,
    _: cl_uint,
    _: *const cl_event,
    event: *mut cl_event,
    code: *mut cl_int,
) -> *mut c_void {
    let mapped = Device::of_queue(queue).map(buffer, flags, offset, size);
    // SAFETY: OpenCL asks for a live queue, and an event and a code that are null or writable.
    unsafe { created(checked(completed(mapped.map(drop), queue, event)).and(mapped), code) }
}

pub unsafe extern "C" fn unmap(
    queue: cl_command_queue,
    buffer: cl_mem,
    pointer: *mut c_void,
    _: cl_uint,
    _: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    let outcome = Device::of_queue(queue).unmap(buffer, pointer as u64);
    // SAFETY: OpenCL asks for a live queue, and an event that is null or writable.
    unsafe { completed(outcome, queue, event) }
}
