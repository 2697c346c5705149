//! Hands memory to one launch: the pointer arguments, and whatever the kernel reaches through them.

use super::block::Block;
use super::choice::Backend;
use super::session::extension_call;
use super::{Memory, invented, unreachable_address};
use crate::error::driver_call;
use crate::queue::Queue;
use ompzc_plugin_api::{Argument, Error, ErrorKind, MemoryKind, Result};
use opencl_sys::{self as cl, cl_kernel};
use opencl3::command_queue::CommandQueue;
use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::Arc;

pub struct Binding<'a> {
    memory: &'a Memory,
    /// The blocks that the launch may use.
    blocks: Vec<Arc<Block>>,
    /// An argument came without an anchor, so it may have been moved out of its block.
    uncertain: bool,
}

impl Memory {
    pub fn binding(&self) -> Binding<'_> {
        Binding { memory: self, blocks: Vec::new(), uncertain: false }
    }

    /// Whether a pointer parameter needs an offset beside it. A buffer can be passed only whole, and
    /// a driver may refuse a pointer that an array section has moved out of its block.
    pub fn needs_offsets(&self) -> bool {
        !self.is_flat()
    }

    /// Whether every address is the process's own, so that the driver need be told of no block.
    fn is_flat(&self) -> bool {
        let flat = |backend| matches!(backend, Backend::SystemSvm | Backend::FineSvm);
        self.features.in_process
            && flat(self.choice.device)
            && self.choice.host_visible.is_none_or(flat)
    }

    fn uses(&self, backend: Backend) -> bool {
        self.choice.device == backend || self.choice.host_visible == Some(backend)
    }
}

impl Binding<'_> {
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
        self.uncertain |= anchor == 0;
        let inside = if anchor == 0 { value } else { anchor };
        let base = match self.memory.blocks.find(inside) {
            Some(block) => {
                // Drivers look the block up from the pointer, so it has to point at one of its bytes.
                let wanted =
                    if block.holds(value) && block.holds(value + 1) { value } else { inside };
                let base = parameter.set_block(&block, wanted)?;
                self.blocks.push(block);
                base
            }
            None if invented::block_start(inside).is_some() => {
                return Err(unreachable_address(inside));
            }
            None => parameter.set_foreign(inside)?,
        };
        Ok(value.wrapping_sub(base) as i64)
    }

    /// Tells the driver what the kernel may reach besides its arguments. Every launch needs this,
    /// after its pointers are set: a kernel remembers the last declaration, freed blocks included.
    ///
    /// # Safety
    /// As for [`Self::set_pointer`].
    pub unsafe fn declare(&mut self, kernel: cl_kernel, uses_stored_pointers: bool) -> Result<()> {
        let memory = self.memory;
        if memory.is_flat() {
            return Ok(());
        }
        if uses_stored_pointers && !memory.has_stable_addresses() {
            return Err(Error::new(
                ErrorKind::Unsupported,
                "it uses pointers that are stored in memory, and the device's memory is plain \
                 OpenCL buffers, which have no addresses (it takes SVM, USM or buffer addresses)",
            ));
        }
        let indirect = uses_stored_pointers || (self.uncertain && memory.has_stable_addresses());
        if indirect {
            // Taking a block from the host needs better grounds than a doubtful argument. Programs
            // fill `Host` blocks while kernels run, so those are taken only when they are passed.
            let reached = |block: &Block| {
                !block.changes_hands() || (uses_stored_pointers && block.kind == MemoryKind::Shared)
            };
            self.blocks.extend(memory.blocks.select(reached));
        }
        self.blocks.sort_unstable_by_key(|block| block.address);
        self.blocks.dedup_by_key(|block| block.address);

        let svm = [Backend::FineSvm, Backend::CoarseSvm];
        self.list(kernel, cl::CL_KERNEL_EXEC_INFO_SVM_PTRS, &svm)?;
        self.list(kernel, cl::CL_KERNEL_EXEC_INFO_DEVICE_PTRS_EXT, &[Backend::AddressedBuffer])?;
        if memory.uses(Backend::Usm) {
            self.allow_usm(kernel, indirect)?;
        }
        Ok(())
    }

    fn list(&self, kernel: cl_kernel, name: u32, backends: &[Backend]) -> Result<()> {
        let Some(&used) = backends.iter().find(|&&it| self.memory.uses(it)) else { return Ok(()) };
        let listed = self.blocks.iter().filter(|block| backends.contains(&block.backend));
        let mut addresses: Vec<u64> = listed.map(|block| block.address).collect();
        if addresses.is_empty() {
            if driver_call!(clSetKernelExecInfo(kernel, name, 0, null())).is_ok() {
                return Ok(());
            }
            // Older drivers refuse an empty list, and keep the last one.
            addresses.push(self.memory.placeholder(used)?);
        }
        let bytes = size_of_val(addresses.as_slice());
        driver_call!(clSetKernelExecInfo(kernel, name, bytes, addresses.as_ptr().cast()))
    }

    fn allow_usm(&self, kernel: cl_kernel, indirect: bool) -> Result<()> {
        let (usm, allowed) = (self.memory.features.usm_access(), cl::cl_bool::from(indirect));
        let (bytes, allowed) = (size_of_val(&allowed), (&raw const allowed).cast());
        [
            (usm.device, cl::CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL),
            (usm.host, cl::CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL),
            (usm.shared, cl::CL_KERNEL_EXEC_INFO_INDIRECT_SHARED_ACCESS_INTEL),
        ]
        .into_iter()
        .filter(|&(supported, _)| supported)
        .try_for_each(|(_, name)| driver_call!(clSetKernelExecInfo(kernel, name, bytes, allowed)))
    }

    /// Lets `enqueue` put the kernels on the queue, at a time when the device has their memory.
    /// With `here`, see [`Queue::run_here`].
    pub fn run(
        self,
        queue: &mut Queue,
        here: bool,
        enqueue: impl FnOnce(&CommandQueue) -> Result<()>,
    ) -> Result<()> {
        let context = self.memory.context()?;
        let lent: Vec<_> = self.blocks.iter().filter(|block| block.changes_hands()).collect();
        if !lent.is_empty() {
            return self.memory.hand_over.lend(context, queue, &lent, enqueue);
        }
        if here {
            return queue.run_here(context, enqueue);
        }
        let outcome = enqueue(queue.for_work(context)?);
        // Another thread may free a block that was declared only because it existed.
        queue.hold(self.blocks);
        outcome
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
            (_, Some(buffer)) => self.set_buffer(buffer).map(|()| block.address),
            (Backend::Usm, None) => self.set_usm(wanted).map(|()| wanted),
            (_, None) => self.set_svm(wanted).map(|()| wanted),
        }
    }

    /// For host memory, what the program got from the driver through `interop`, and pointers that
    /// the kernel never follows. Returns the address that the parameter then stands for.
    fn set_foreign(&self, address: u64) -> Result<u64> {
        let features = &self.memory.features;
        let prefers_usm = features.usm_access().system || self.memory.uses(Backend::Usm);
        let taken = (prefers_usm && !features.svm.system && self.set_usm(address).is_ok())
            || (features.svm.coarse && self.set_svm(address).is_ok());
        // A driver may refuse an address that it does not know; the offset can still carry it.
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
        // SAFETY: the type's promise; the driver does not follow the pointer.
        unsafe {
            extension_call!(
                session,
                clSetKernelArgMemPointerINTEL(self.kernel, self.index, pointer)
            )
        }
    }

    fn set_device_address(&self, address: u64) -> Result<()> {
        let (session, kernel, index) = (self.memory.session()?, self.kernel, self.index);
        // SAFETY: as for `set_usm`.
        unsafe { extension_call!(session, clSetKernelArgDevicePointerEXT(kernel, index, address)) }
    }
}
