//! Device memory, as shared virtual memory.

use crate::error::DriverResult;
use ompzc_plugin_api::{BLOCK_ALIGNMENT, Error, ErrorKind, MemoryChoice, Result, Transfer};
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_SVM_COARSE_GRAIN_BUFFER, CL_DEVICE_SVM_FINE_GRAIN_BUFFER, Device};
use opencl3::memory::{CL_MEM_READ_WRITE, CL_MEM_SVM_FINE_GRAIN_BUFFER};
use opencl3::types::CL_NON_BLOCKING;
use std::ffi::c_void;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Backend {
    FineSvm,
    CoarseSvm,
}

impl Backend {
    pub fn choose(device: &Device, choice: MemoryChoice) -> Result<Self> {
        let unsupported = |why: &str| Err(Error::new(ErrorKind::Unsupported, why));
        let svm = device.svm_mem_capability();
        match choice {
            MemoryChoice::Usm | MemoryChoice::Buffer => {
                unsupported("OMPZC_MEMORY names a back end that this plugin lacks; use svm")
            }
            _ if svm & CL_DEVICE_SVM_FINE_GRAIN_BUFFER != 0 => Ok(Self::FineSvm),
            _ if svm & CL_DEVICE_SVM_COARSE_GRAIN_BUFFER != 0 => Ok(Self::CoarseSvm),
            _ => unsupported("the device has no shared virtual memory"),
        }
    }

    pub fn note(self) -> &'static str {
        match self {
            Self::FineSvm => "svm: fine-grained buffers",
            Self::CoarseSvm => "svm: coarse-grained buffers",
        }
    }

    pub fn allocate(self, context: &Context, bytes: u64) -> Result<u64> {
        let grain = if self == Self::FineSvm { CL_MEM_SVM_FINE_GRAIN_BUFFER } else { 0 };
        let (flags, alignment) = (CL_MEM_READ_WRITE | grain, BLOCK_ALIGNMENT as u32);
        // SAFETY: the context is live.
        let block =
            unsafe { cl3::memory::svm_alloc(context.get(), flags, bytes as usize, alignment) };
        // The call gives no code, and its arguments are valid, so it can only have run out.
        block
            .map(|pointer| pointer as u64)
            .map_err(|_| Error::new(ErrorKind::OutOfMemory, "clSVMAlloc returned null"))
    }

    /// # Safety
    /// `address` came from `allocate` with this context, and no unfinished work uses it.
    pub unsafe fn free(self, context: &Context, address: u64) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { cl3::memory::svm_free(context.get(), address as *mut c_void) }.during("clSVMFree")
    }

    /// # Safety
    /// Both ranges are valid and disjoint until the queue is finished.
    pub unsafe fn enqueue_copy(self, queue: &CommandQueue, transfer: &Transfer) -> Result<()> {
        let (to, from) = (transfer.destination as *mut c_void, transfer.source as *const c_void);
        // SAFETY: the caller's promise.
        unsafe {
            queue.enqueue_svm_mem_cpy(CL_NON_BLOCKING, to, from, transfer.bytes as usize, &[])
        }
        .during("clEnqueueSVMMemcpy")
        .map(drop)
    }

    /// # Safety
    /// The range is device memory until the queue is finished.
    pub unsafe fn enqueue_fill(
        self,
        queue: &CommandQueue,
        address: u64,
        bytes: u64,
        value: u8,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { queue.enqueue_svm_mem_fill(address as *mut c_void, &[value], bytes as usize, &[]) }
            .during("clEnqueueSVMMemFill")
            .map(drop)
    }
}
