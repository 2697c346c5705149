//! Hands memory to one launch: the pointer arguments, and whatever the kernel reaches through them.

use super::allocator::{Memory, unreachable_address};
use super::block::Block;
use super::choice::Backend;
use super::declaration::{Declared, MappedBlocks};
use super::index::{Lease, List};
use super::session::extension_call;
use super::stand_in::StandIns;
use super::{coarse, synthetic};
use crate::driver_queue::DriverQueue;
use crate::error::driver_call;
use ompzc_plugin_api::{Argument, Error, ErrorKind, Result};
use opencl_sys::{self as cl, cl_kernel};
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

pub struct Binding<'a> {
    memory: &'a Memory,
    /// The coarse-grained blocks that must be unmapped for the launch.
    to_unmap: Vec<Arc<Block>>,
    /// Those of them that it reaches through stored pointers.
    reached: MappedBlocks,
    stand_ins: StandIns,
    /// Present if the launch may reach any block: it follows stored pointers, or an argument came
    /// with no anchor, and so may point outside the block that it belongs to.
    lease: Option<Lease>,
}

impl<'a> Binding<'a> {
    pub fn new(memory: &'a Memory, uses_stored_pointers: bool) -> Result<Self> {
        let (to_unmap, reached, stand_ins, lease) = Default::default();
        let mut binding = Self { memory, to_unmap, reached, stand_ins, lease };
        if !uses_stored_pointers || memory.is_flat() {
            return Ok(binding);
        }
        if !memory.has_stable_addresses() {
            return Err(Error::new(
                ErrorKind::Unsupported,
                "it uses pointers that are stored in memory, and the device's memory is plain \
                 OpenCL buffers, which have no addresses (it takes SVM, USM or buffer addresses)",
            ));
        }
        binding.lease = Some(memory.blocks.lease());
        // An unmap takes a block from the program's other threads, so a missing anchor is not
        // reason enough for this.
        let (version, blocks) = memory.blocks.list(List::MappedSvm, Arc::clone);
        let addresses = blocks.iter().map(|block| block.address).collect();
        (binding.reached, binding.to_unmap) = (MappedBlocks { version, addresses }, blocks);
        Ok(binding)
    }

    /// Sets a `global` pointer parameter. The kernel must add the returned offset to it, which is 0
    /// unless [`Memory::needs_offsets`].
    ///
    /// # Safety
    /// The kernel is live, and this thread alone uses it until the launch is enqueued.
    pub unsafe fn set_pointer(
        &mut self,
        kernel: cl_kernel,
        index: u32,
        Argument { value, anchor }: Argument,
    ) -> Result<i64> {
        let parameter = Parameter { memory: self.memory, kernel, index };
        if value == 0 && (anchor == 0 || self.memory.is_flat()) {
            return parameter.set_buffer(null_mut()).map(|()| 0);
        }
        if self.memory.is_flat() {
            return parameter.set_svm(value).map(|()| 0);
        }
        if anchor == 0 && self.lease.is_none() {
            self.lease = Some(self.memory.blocks.lease());
        }
        let inside = if anchor == 0 { value } else { anchor };
        let base = match self.memory.blocks.find(inside) {
            Some(block) if block.backend == Backend::Pinned => {
                let shift = self.stand_ins.shift_for(self.memory, block)?;
                let [value, anchor] = [value, inside].map(|it| it.wrapping_add(shift));
                // SAFETY: the caller vouches for the kernel.
                return unsafe { self.set_pointer(kernel, index, Argument { value, anchor }) };
            }
            Some(block) => {
                // Drivers look the block up from the pointer, so it has to point at one of its bytes.
                let wanted =
                    if block.holds(value) && block.holds(value + 1) { value } else { inside };
                let base = parameter.set_block(&block, wanted)?;
                self.to_unmap.extend(block.is_mapped_svm().then_some(block));
                base
            }
            None if synthetic::block_start(inside).is_some() => {
                return Err(unreachable_address(inside));
            }
            None => parameter.set_foreign(inside)?,
        };
        Ok(value.wrapping_sub(base) as i64)
    }

    /// Whether the kernel finds this argument's memory at another address than the program does.
    pub fn moves(&self, Argument { value, anchor }: Argument) -> bool {
        let block = || self.memory.blocks.find(if anchor == 0 { value } else { anchor });
        !self.stand_ins.is_empty() && block().is_some_and(|it| it.backend == Backend::Pinned)
    }

    /// Tells the driver what the kernel may reach besides its arguments. Every launch needs this,
    /// after its pointers are set.
    ///
    /// # Safety
    /// As for [`Self::set_pointer`], and `declared` is this kernel's.
    pub unsafe fn declare(&self, kernel: cl_kernel, declared: &mut Declared) -> Result<()> {
        // Plain buffers cannot be declared, and the process's own memory need not be.
        if self.memory.is_flat() || !self.memory.has_stable_addresses() {
            return Ok(());
        }
        declared.update(self.memory, kernel, self.lease.as_ref().map(|_| &self.reached))
    }

    /// Lets `enqueue` put the kernels on the queue, at a time when the device has their memory.
    /// Even after a failure, the lease must be kept until they have ended.
    pub fn run(
        self,
        queue: &mut DriverQueue,
        enqueue: impl FnOnce(&mut DriverQueue) -> Result<()>,
    ) -> (Result<()>, Option<Lease>) {
        let unmapped = |queue: &mut DriverQueue| match self.to_unmap.is_empty() {
            true => enqueue(queue),
            false => coarse::while_unmapped(queue, self.to_unmap, enqueue),
        };
        let outcome = match self.stand_ins.is_empty() {
            true => unmapped(queue),
            false => self.stand_ins.around(self.memory, queue, unmapped),
        };
        (outcome, self.lease)
    }
}

/// A pointer parameter of a live kernel that no other thread is using.
struct Parameter<'a> {
    memory: &'a Memory,
    kernel: cl_kernel,
    index: u32,
}

impl Parameter<'_> {
    /// Returns the address that the parameter then stands for: `wanted`, where the back end can.
    fn set_block(&self, block: &Block, wanted: u64) -> Result<u64> {
        match (block.backend, block.buffer()) {
            (Backend::AddressedBuffer, _) => self.set_device_address(wanted).map(|()| wanted),
            (_, Some(buffer)) => self.set_buffer(buffer.get()).map(|()| block.address),
            (Backend::Usm, None) => self.set_usm(wanted).map(|()| wanted),
            (_, None) => self.set_svm(wanted).map(|()| wanted),
        }
    }

    /// For host memory, what the program got from the driver through `interop`, and pointers that
    /// the kernel never follows. Returns the address that the parameter then stands for.
    fn set_foreign(&self, address: u64) -> Result<u64> {
        // OpenCL 3.0, 5.9.2: the calls take only the driver's own memory, unless the device has
        // system SVM or USM. A driver may accept any other address, and then fail the launch.
        let (features, may_be_own) = (&self.memory.features, self.memory.is_exported());
        let is_usm = features.usm_access().system || (may_be_own && self.memory.uses(Backend::Usm));
        let is_svm = features.svm.system || (may_be_own && features.svm.coarse);
        let taken = (is_usm && !features.svm.system && self.set_usm(address).is_ok())
            || (is_svm && self.set_svm(address).is_ok());
        // The offset can carry any address.
        if taken { Ok(address) } else { self.set_buffer(null_mut()).map(|()| 0) }
    }

    fn set_buffer(&self, buffer: cl::cl_mem) -> Result<()> {
        let (bytes, value) = (size_of_val(&buffer), (&raw const buffer).cast());
        driver_call!(clSetKernelArg(self.kernel, self.index, bytes, value))
    }

    fn set_svm(&self, address: u64) -> Result<()> {
        driver_call!(clSetKernelArgSVMPointer(self.kernel, self.index, address as *const c_void))
    }

    fn set_usm(&self, address: u64) -> Result<()> {
        let (session, pointer) = (self.memory.session()?, address as *const c_void);
        // SAFETY: the kernel is live and this thread's alone; the driver does not follow the pointer.
        unsafe {
            extension_call!(
                session,
                clSetKernelArgMemPointerINTEL(self.kernel, self.index, pointer)
            )
        }
    }

    fn set_device_address(&self, address: u64) -> Result<()> {
        let (session, kernel, index) = (self.memory.session()?, self.kernel, self.index);
        // SAFETY: the kernel is live and this thread's alone; the driver does not follow the address.
        unsafe { extension_call!(session, clSetKernelArgDevicePointerEXT(kernel, index, address)) }
    }
}
