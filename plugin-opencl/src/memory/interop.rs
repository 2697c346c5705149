//! Buffers for a program that passes device memory to an OpenCL library.
//!
//! Nothing tells us when the library has used one, so a buffer that a driver might keep as a copy
//! would give wrong answers in silence. Such memory is refused.

use super::allocator::Memory;
use super::block::Block;
use super::buffer::{Buffer, Recipe};
use super::choice::Backend;
use super::synthetic;
use crate::driver_queue::DriverQueue;
use crate::error::driver_call;
use crate::owned::Owned;
use ompzc_native::heap;
use ompzc_plugin_api::{Error, ErrorKind, InteropBuffer, Result};
use opencl_sys as cl;
use std::ptr::null;

impl Memory {
    /// # Safety
    /// See [`ompzc_plugin_api::Device::interop_buffer`].
    pub unsafe fn buffer_for_program(&self, address: u64, bytes: u64) -> Result<InteropBuffer> {
        self.export()?;
        let block = self.blocks.find(address).filter(|it| it.holds(address));
        if block.as_ref().is_some_and(|it| !it.holds(address.saturating_add(bytes))) {
            return refuse("the range runs past the end of its allocation");
        }
        match block.as_deref() {
            Some(block) if block.is_mapped_svm() || block.backend == Backend::Pinned => refuse(
                "this device lets only the host use host-visible memory between kernels; map the \
                 data with OMPZC_ZERO_COPY=off, or use omp_target_alloc",
            ),
            Some(block) if matches!(block.backend, Backend::FineSvm | Backend::CoarseSvm) => {
                self.over_svm(block, address)
            }
            Some(block) if block.buffer().is_some() => {
                share(block.buffer().expect("it has one"), address - block.address)
            }
            // SAFETY: the caller vouches for the range.
            _ if self.features.in_process && synthetic::block_start(address).is_none() => unsafe {
                self.over_own_memory(address, bytes)
            },
            Some(block) if block.backend == Backend::Usm => refuse(
                "OpenCL has no buffers over USM; set OMPZC_MEMORY=svm or OMPZC_MEMORY=buffer",
            ),
            _ if self.features.reaches_host_memory() => refuse(
                "it is the host's memory, and the driver may copy a buffer over that; map it, and \
                 set OMPZC_ZERO_COPY=off and OMPZC_MEMORY=buffer",
            ),
            _ => refuse("it is neither mapped nor memory of this device"),
        }
    }

    /// OpenCL 3.0, 5.2.1: a buffer over a pointer from `clSVMAlloc` is that memory. Two would be
    /// undefined, so a block has one.
    fn over_svm(&self, block: &Block, address: u64) -> Result<InteropBuffer> {
        let mut slot = block.view.lock();
        let view = match &mut *slot {
            Some(view) => view,
            // SAFETY: the block releases its view first, and the program must release its own.
            None => slot.insert(unsafe { self.wrap(block.address, block.bytes) }?),
        };
        share(view, address - block.address)
    }

    /// A driver that runs inside the process works on aligned memory in place. The probe makes sure.
    ///
    /// # Safety
    /// The range is valid for as long as the buffer is used.
    unsafe fn over_own_memory(&self, address: u64, bytes: u64) -> Result<InteropBuffer> {
        let offset = address % heap::page_bytes();
        if self.wraps_in_place.get().is_none() && !self.probe_wrapping()? {
            return refuse(
                "the driver would copy it; set OMPZC_ZERO_COPY=off and OMPZC_MEMORY=buffer",
            );
        }
        self.wraps_in_place.get_or_init(|| ());
        // SAFETY: the caller vouches for the range, and the rest lies in its first page.
        let buffer = unsafe { self.wrap(address - offset, offset.saturating_add(bytes)) }?;
        share(&buffer, offset)
    }

    /// Whether the host sees what a command writes to a buffer over its memory, with no map.
    fn probe_wrapping(&self) -> Result<bool> {
        let mut memory = vec![0_u8; 2 * heap::page_bytes() as usize];
        let page = (memory.as_mut_ptr() as u64).next_multiple_of(heap::page_bytes());
        let (mut queue, pattern) = (DriverQueue::default(), 1_u8);
        // SAFETY: the page is the vector's, which outlives the buffer.
        let buffer = unsafe { self.wrap(page, heap::page_bytes()) }?;
        let filled = queue.enqueue(self.context()?, |queue, event| {
            let (buffer, pattern) = (buffer.get(), (&raw const pattern).cast());
            driver_call!(clEnqueueFillBuffer(queue, buffer, pattern, 1, 0, 1, 0, null(), event))
        });
        filled.and(queue.finish())?;
        // SAFETY: the page is the vector's, and the command has ended.
        Ok(unsafe { (page as *const u8).read_volatile() } == pattern)
    }

    /// # Safety
    /// As for [`Buffer::create`].
    unsafe fn wrap(&self, host: u64, bytes: u64) -> Result<Owned<Buffer>> {
        let recipe = Recipe { flags: cl::CL_MEM_READ_WRITE, bytes, host, has_address: false };
        // SAFETY: the caller vouches for the memory.
        unsafe { Buffer::create(self.session()?, recipe) }
    }
}

fn share(buffer: &Buffer, offset: u64) -> Result<InteropBuffer> {
    driver_call!(clRetainMemObject(buffer.get()))?;
    Ok(InteropBuffer { buffer: buffer.get() as u64, offset })
}

fn refuse(why: &str) -> Result<InteropBuffer> {
    Err(Error::new(ErrorKind::Unsupported, why))
}
