//! Runs a kernel with access to the memory that it was given or told about, and no other.

use super::blocks::{Block, Blocks, Family, Kind};
use super::calls::{Result, checked, status, violation};
use super::device::{Device, Kernel};
use super::fault;
use super::kernels::LARGE_BLOCK_OPTION;
use super::poison::Poison;
use crate::layer::driver;
use opencl_sys::{self as cl, cl_event, cl_int, cl_kernel, cl_uint};
use std::collections::BTreeSet;
use std::ffi::c_void;
use std::ptr::null_mut;

pub unsafe extern "C" fn enqueue(
    queue: cl::cl_command_queue,
    kernel: cl_kernel,
    dimensions: cl_uint,
    offset: *const usize,
    global: *const usize,
    local: *const usize,
    count: cl_uint,
    after: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    // SAFETY: these are the caller's own arguments, which OpenCL asks to be valid.
    let run = || unsafe {
        checked(driver!(clEnqueueNDRangeKernel(
            queue, kernel, dimensions, offset, global, local, count, after, event
        )))?;
        checked(driver!(clFinish(queue)))
    };
    status(confine(&Device::of_queue(queue), kernel, run))
}

fn confine(device: &Device, handle: cl_kernel, run: impl FnOnce() -> Result<()>) -> Result<()> {
    let untouched = Kernel::default();
    let kernel = device.kernels.get(&(handle as usize)).unwrap_or(&untouched);
    let passed = passed_blocks(device, kernel)?;
    device.check_imports();
    let reachable = &passed | &declared_blocks(&device.blocks, kernel)?;
    let blocks = || device.blocks.all().filter(|block| reachable.contains(&block.start));
    blocks().try_for_each(Block::check_unmapped)?;
    if blocks().any(|block| block.bytes > 4 << 30)
        && device.pose.is_intel()
        && !takes_large_blocks(device, handle)?
    {
        let why = format!("a kernel built without {LARGE_BLOCK_OPTION} has a block over 4 GiB");
        return Err(violation(&why));
    }

    let poison = Poison {
        blocks: &device.blocks,
        reachable: &reachable,
        reaches_host: device.pose.reaches_host,
    };
    let mut poisoned = false;
    for (&index, &(address, _)) in &kernel.pointers {
        let pointer = poison.for_argument(address).unwrap_or(address);
        poisoned |= pointer != address;
        // SAFETY: the kernel is live, and the CPU drivers take any pointer.
        checked(unsafe {
            driver!(clSetKernelArgSVMPointer(handle, index, pointer as *const c_void))
        })?;
    }
    // A pointer that the driver does not know comes as null, with an offset after it.
    let follows_null = |index: u32| index > 0 && kernel.numbers.get(&(index - 1)) == Some(&0);
    for (&index, &number) in kernel.numbers.iter().filter(|it| follows_null(*it.0)) {
        let offset = poison.for_word(number).unwrap_or(number);
        poisoned |= offset != number;
        // SAFETY: the kernel is live, and this argument has 8 bytes.
        checked(unsafe { driver!(clSetKernelArg(handle, index, 8, (&raw const offset).cast())) })?;
    }
    // An import's pages have the program's other data in them too.
    let blocks = || blocks().filter(|block| !block.is_adopted);
    for block in blocks() {
        block.open();
        // The program's other threads may be following the pointers of a block that is open to it.
        if !block.is_open_to_host() || passed.contains(&block.start) {
            poisoned |= poison.spread(block);
        }
    }
    let outcome = fault::while_kernel_runs(run);
    for block in blocks() {
        if poisoned {
            poison.withdraw(block);
        }
        block.restore_access();
    }
    outcome
}

fn passed_blocks(device: &Device, kernel: &Kernel) -> Result<BTreeSet<u64>> {
    let found = kernel.pointers.values().filter_map(|&(address, family)| {
        match device.blocks.holding(address) {
            None if device.pose.checks_svm_pointers => {
                Some(Err(violation("an argument is not SVM")))
            }
            block => block.map(|block| start_if_of(family, block)),
        }
    });
    found.collect()
}

fn declared_blocks(blocks: &Blocks, kernel: &Kernel) -> Result<BTreeSet<u64>> {
    let by_kind = blocks.all().filter(|block| kernel.indirect.contains(&block.kind));
    let mut starts: BTreeSet<u64> = by_kind.map(|block| block.start).collect();
    for (&name, addresses) in &kernel.lists {
        let family = match name {
            cl::CL_KERNEL_EXEC_INFO_SVM_PTRS => Family::Svm,
            cl::CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL => Family::Usm,
            _ => Family::Buffer,
        };
        for &address in addresses {
            let block = blocks.holding(address).filter(|block| block.kind != Kind::Buffer);
            let block = block.ok_or_else(|| violation("a kernel lists memory that is no block"))?;
            starts.insert(start_if_of(family, block)?);
        }
    }
    Ok(starts)
}

fn start_if_of(family: Family, block: &Block) -> Result<u64> {
    if block.kind.family() == family {
        return Ok(block.start);
    }
    Err(violation(&format!("a kernel got {:?} memory through a {family:?} call", block.kind)))
}

fn takes_large_blocks(device: &Device, kernel: cl_kernel) -> Result<bool> {
    let mut program = 0_usize;
    let (size, value) = (size_of_val(&program), (&raw mut program).cast());
    // SAFETY: the kernel is live, and a program's handle has this size.
    checked(unsafe {
        driver!(clGetKernelInfo(kernel, cl::CL_KERNEL_PROGRAM, size, value, null_mut()))
    })?;
    Ok(device.programs.get(&program) == Some(&true))
}
