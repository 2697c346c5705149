//! Tells the driver which blocks a kernel may reach besides those of its arguments (OpenCL 3.0,
//! 5.9.2, `clSetKernelExecInfo`).
//!
//! A kernel keeps what it was last told, so the driver is called only when that has changed. For USM
//! a flag covers all blocks. SVM and buffers have to be listed, again after any allocation or free.

use super::allocator::Memory;
use super::choice::Backend;
use super::index::List;
use crate::error::driver_call;
use ompzc_plugin_api::Result;
use opencl_sys::{self as cl, cl_kernel};
use std::ptr::null;

/// Some of the coarse-grained blocks that the host has mapped.
#[derive(Default)]
pub struct MappedBlocks {
    /// Of [`List::MappedSvm`]; 0 with no blocks.
    pub version: u64,
    pub addresses: Vec<u64>,
}

/// What one of the driver's kernels was last told. A list is known by its version, and version 0 is
/// the empty one.
#[derive(Default)]
pub struct Declared {
    svm: [u64; 2],
    buffers: u64,
    usm: bool,
}

impl Declared {
    /// With `mapped`, the kernel may reach those blocks and all that need no unmapping. Without it,
    /// the kernel reaches only those of its arguments.
    pub(super) fn update(
        &mut self,
        memory: &Memory,
        kernel: cl_kernel,
        mapped: Option<&MappedBlocks>,
    ) -> Result<()> {
        let is_indirect = mapped.is_some();
        let version = |list| if is_indirect { memory.blocks.version(list) } else { 0 };
        let contents = |list| match is_indirect {
            true => memory.blocks.list(list, |block| block.address),
            false => (0, Vec::new()),
        };
        let mapped_version = mapped.map_or(0, |mapped| mapped.version);
        if self.svm != [version(List::Svm), mapped_version] {
            let (version, mut addresses) = contents(List::Svm);
            addresses.extend(mapped.iter().flat_map(|mapped| &mapped.addresses));
            let is_fine = memory.uses(Backend::FineSvm);
            let backend = if is_fine { Backend::FineSvm } else { Backend::CoarseSvm };
            set_list(memory, kernel, (cl::CL_KERNEL_EXEC_INFO_SVM_PTRS, backend), addresses)?;
            self.svm = [version, mapped_version];
        }
        if self.buffers != version(List::AddressedBuffers) {
            let (version, addresses) = contents(List::AddressedBuffers);
            let kind = (cl::CL_KERNEL_EXEC_INFO_DEVICE_PTRS_EXT, Backend::AddressedBuffer);
            set_list(memory, kernel, kind, addresses)?;
            self.buffers = version;
        }
        if self.usm != is_indirect && memory.uses(Backend::Usm) {
            // If only some of the flags get cleared, they must all be set again before they count.
            self.usm = false;
            allow_usm(memory, kernel, is_indirect)?;
            self.usm = is_indirect;
        }
        Ok(())
    }
}

fn set_list(
    memory: &Memory,
    kernel: cl_kernel,
    (name, backend): (u32, Backend),
    mut addresses: Vec<u64>,
) -> Result<()> {
    if addresses.is_empty() {
        if driver_call!(clSetKernelExecInfo(kernel, name, 0, null())).is_ok() {
            return Ok(());
        }
        // Older drivers refuse an empty list, and keep the last one, freed blocks included.
        addresses.push(memory.placeholder(backend)?);
    }
    let bytes = size_of_val(addresses.as_slice());
    driver_call!(clSetKernelExecInfo(kernel, name, bytes, addresses.as_ptr().cast()))
}

fn allow_usm(memory: &Memory, kernel: cl_kernel, allowed: bool) -> Result<()> {
    let (usm, allowed) = (memory.features.usm_access(), cl::cl_bool::from(allowed));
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
