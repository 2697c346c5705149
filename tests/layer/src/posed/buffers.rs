//! Buffers, with and without device addresses. The driver supplies only their handles.

use super::blocks::{Family, Kind};
use super::calls::{Result, checked, completed, created, property, status};
use super::device::Device;
use super::device::Import;
use super::fault;
use crate::layer::driver;
use crate::reply::Reply;
use opencl_sys::{self as cl, cl_command_queue, cl_context, cl_event, cl_int, cl_mem, cl_uint};
use std::ffi::c_void;
use std::ptr::{null, null_mut};

impl Device {
    /// Returns its handle.
    pub fn add_buffer(
        &mut self,
        context: cl_context,
        kind: Kind,
        (bytes, flags): (u64, u64),
        import: Option<Import>,
    ) -> Result<u64> {
        fault::catch();
        let start = match import {
            // OpenCL 3.0, 5.2.1: it is the SVM itself.
            Some(import) if self.is_start_of_svm(import.host) => Ok(import.host),
            Some(import) => self.import(import, kind, flags),
            None => self.blocks.allocate(kind, bytes, flags),
        }?;
        let mut code = 0;
        // SAFETY: OpenCL asks for a live context.
        let handle = unsafe { driver!(clCreateBuffer(context, 0, 1, null_mut(), &mut code)) };
        checked(code).inspect_err(|_| _ = self.blocks.free(start, Family::Buffer))?;
        self.buffers.insert(handle as usize, start);
        self.imports.extend(import.map(|import| (handle as usize, import)));
        Ok(handle as u64)
    }

    fn is_start_of_svm(&self, address: u64) -> bool {
        let block = self.blocks.holding(address);
        block.is_some_and(|it| it.start == address && it.kind.family() == Family::Svm)
    }

    /// That of the block which the buffer is.
    fn family_of(&self, buffer: cl_mem) -> Family {
        let is_svm =
            self.buffers.get(&(buffer as usize)).is_some_and(|&it| self.is_start_of_svm(it));
        if is_svm { Family::Svm } else { Family::Buffer }
    }

    /// For a command.
    pub fn address_in(&self, buffer: cl_mem, offset: usize) -> Result<u64> {
        self.check_commands_allowed(buffer)?;
        let start = self.buffers.get(&(buffer as usize)).ok_or(cl::CL_INVALID_MEM_OBJECT)?;
        let address = start.wrapping_add(offset as u64);
        let inside = self.blocks.holding(address).is_some_and(|block| block.start == *start);
        inside.then_some(address).ok_or(cl::CL_INVALID_VALUE)
    }
}

pub unsafe extern "C" fn create(
    context: cl_context,
    flags: cl::cl_mem_flags,
    size: usize,
    host: *mut c_void,
    code: *mut cl_int,
) -> cl_mem {
    // SAFETY: these are the caller's own arguments, which OpenCL asks to be valid.
    unsafe { create_with_properties(context, null(), flags, size, host, code) }
}

pub unsafe extern "C" fn create_with_properties(
    context: cl_context,
    properties: *const cl::cl_mem_properties,
    flags: cl::cl_mem_flags,
    size: usize,
    host: *mut c_void,
    code: *mut cl_int,
) -> cl_mem {
    let make = || {
        let mut device = Device::of_context(context);
        // SAFETY: OpenCL asks for properties that are null or end in 0.
        let kind = match unsafe { property(properties, cl::CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT) } {
            Some(_) if !device.pose.buffer_addresses => return Err(cl::CL_INVALID_PROPERTY),
            _ if host.is_null()
                == (flags & (cl::CL_MEM_USE_HOST_PTR | cl::CL_MEM_COPY_HOST_PTR) != 0) =>
            {
                return Err(cl::CL_INVALID_HOST_PTR);
            }
            Some(1) => Kind::AddressedBuffer,
            _ if flags & cl::CL_MEM_ALLOC_HOST_PTR != 0 => Kind::PinnedBuffer,
            _ => Kind::Buffer,
        };
        let is_import = flags & cl::CL_MEM_USE_HOST_PTR != 0;
        let import = is_import.then(|| Import::new(host as u64, size as u64, false));
        let handle = device.add_buffer(context, kind, (size as u64, flags), import)?;
        if flags & cl::CL_MEM_COPY_HOST_PTR != 0 {
            let start = device.address_in(handle as cl_mem, 0)?;
            // SAFETY: OpenCL asks for `size` bytes at `host`.
            unsafe { device.blocks.copy(Family::Buffer, start, host as u64, size) }?;
        }
        Ok(handle)
    };
    // SAFETY: OpenCL asks for a `code` that is null or writable.
    unsafe { created(make(), code) }
}

pub unsafe extern "C" fn info(
    buffer: cl_mem,
    name: cl_uint,
    capacity: usize,
    value: *mut c_void,
    size: *mut usize,
) -> cl_int {
    let device = Device::of_buffer(buffer);
    let block = device.address_in(buffer, 0).ok().and_then(|start| device.blocks.holding(start));
    let Some(block) = block else { return cl::CL_INVALID_MEM_OBJECT };
    let answer = match name {
        cl::CL_MEM_SIZE => block.bytes,
        cl::CL_MEM_DEVICE_ADDRESS_EXT if block.kind == Kind::AddressedBuffer => block.start,
        _ => return cl::CL_INVALID_OPERATION,
    };
    // SAFETY: OpenCL asks that a query's places are null or writable.
    unsafe { Reply { capacity, value, size }.give(&answer.to_ne_bytes()) }
}

pub unsafe extern "C" fn release(buffer: cl_mem) -> cl_int {
    let mut device = Device::of_buffer(buffer);
    device.check_imports();
    let (name, mut references) = (cl::CL_MEM_REFERENCE_COUNT, 1 as cl_uint);
    let (bytes, place) = (size_of_val(&references), (&raw mut references).cast());
    // SAFETY: OpenCL asks for a live buffer, and the place has the size that is passed.
    unsafe { driver!(clGetMemObjectInfo(buffer, name, bytes, place, null_mut())) };
    let mut freed = Ok(());
    if references == 1 {
        let is_svm = device.family_of(buffer) == Family::Svm;
        device.imports.remove(&(buffer as usize));
        let start = device.buffers.remove(&(buffer as usize)).ok_or(cl::CL_INVALID_MEM_OBJECT);
        freed = start
            .and_then(|it| if is_svm { Ok(()) } else { device.blocks.free(it, Family::Buffer) });
    }
    // SAFETY: OpenCL asks for a live buffer.
    status(freed.and_then(|()| checked(unsafe { driver!(clReleaseMemObject(buffer)) })))
}

pub unsafe extern "C" fn read(
    queue: cl_command_queue,
    buffer: cl_mem,
    _blocking: cl::cl_bool,
    offset: usize,
    size: usize,
    to: *mut c_void,
    _: cl_uint,
    _: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    let device = Device::of_queue(queue);
    // SAFETY: OpenCL asks for valid host memory, a live queue, and a null or writable event.
    unsafe {
        let copy = |from| device.blocks.copy(device.family_of(buffer), to as u64, from, size);
        completed(device.address_in(buffer, offset).and_then(copy), queue, event)
    }
}

pub unsafe extern "C" fn write(
    queue: cl_command_queue,
    buffer: cl_mem,
    _blocking: cl::cl_bool,
    offset: usize,
    size: usize,
    from: *const c_void,
    _: cl_uint,
    _: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    let device = Device::of_queue(queue);
    // SAFETY: OpenCL asks for valid host memory, a live queue, and a null or writable event.
    unsafe {
        let copy = |to| device.blocks.copy(device.family_of(buffer), to, from as u64, size);
        completed(device.address_in(buffer, offset).and_then(copy), queue, event)
    }
}

pub unsafe extern "C" fn copy(
    queue: cl_command_queue,
    from: cl_mem,
    to: cl_mem,
    from_offset: usize,
    to_offset: usize,
    size: usize,
    _: cl_uint,
    _: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    let device = Device::of_queue(queue);
    let (to, from) = (device.address_in(to, to_offset), device.address_in(from, from_offset));
    // SAFETY: OpenCL asks for a live queue, and an event that is null or writable.
    unsafe {
        completed(
            to.and_then(|to| device.blocks.copy(Family::Buffer, to, from?, size)),
            queue,
            event,
        )
    }
}

pub unsafe extern "C" fn fill(
    queue: cl_command_queue,
    buffer: cl_mem,
    pattern: *const c_void,
    pattern_size: usize,
    offset: usize,
    size: usize,
    _: cl_uint,
    _: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    let device = Device::of_queue(queue);
    // SAFETY: OpenCL asks for a valid pattern, a live queue, and a null or writable event.
    unsafe {
        let fill =
            |to| device.blocks.fill(device.family_of(buffer), to, (pattern, pattern_size), size);
        completed(device.address_in(buffer, offset).and_then(fill), queue, event)
    }
}
