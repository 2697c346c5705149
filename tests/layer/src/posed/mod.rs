//! The posed device. The driver below only builds and runs kernels: all memory is the layer's own,
//! protected from whoever may not touch it. Commands run one at a time, as they are enqueued.
//!
//! Every `extern` function here relies on its caller to pass what OpenCL's specification asks for,
//! apart from the rules that the function checks.

mod blocks;
mod buffers;
mod calls;
mod describe;
mod device;
mod fault;
mod imports;
mod kernels;
mod launch;
mod maps;
mod pointers;
mod poison;
mod svm;
mod usm;

use crate::pose::{Imports, Pose};
use opencl_sys::cl_icd::cl_icd_dispatch;
use pointers::{SVM, USM};
use std::ffi::c_void;

pub fn pose_as_gpu(table: &mut cl_icd_dispatch) {
    table.clGetDeviceIDs = Some(describe::device_ids);
    table.clGetDeviceInfo = Some(describe::device_info);
    table.clGetPlatformInfo = Some(describe::platform_info);
}

pub fn take_over(table: &mut cl_icd_dispatch) {
    table.clCreateBuffer = Some(buffers::create);
    table.clCreateBufferWithProperties = Some(buffers::create_with_properties);
    table.clGetMemObjectInfo = Some(buffers::info);
    table.clReleaseMemObject = Some(buffers::release);
    table.clEnqueueReadBuffer = Some(buffers::read);
    table.clEnqueueWriteBuffer = Some(buffers::write);
    table.clEnqueueCopyBuffer = Some(buffers::copy);
    table.clEnqueueFillBuffer = Some(buffers::fill);
    table.clEnqueueMapBuffer = Some(maps::map);
    table.clEnqueueUnmapMemObject = Some(maps::unmap);

    table.clSVMAlloc = Some(svm::allocate);
    table.clSVMFree = Some(svm::free);
    table.clEnqueueSVMMemcpy = Some(pointers::copy::<SVM>);
    table.clEnqueueSVMMemFill = Some(pointers::fill::<SVM>);
    table.clEnqueueSVMMap = Some(svm::map);
    table.clEnqueueSVMUnmap = Some(svm::unmap);
    table.clEnqueueSVMMigrateMem = Some(svm::migrate);

    table.clCreateProgramWithSource = Some(kernels::create_program);
    table.clBuildProgram = Some(kernels::build);
    table.clReleaseKernel = Some(kernels::release);
    table.clSetKernelArg = Some(kernels::set_argument);
    table.clSetKernelArgSVMPointer = Some(kernels::set_svm_pointer);
    table.clSetKernelExecInfo = Some(kernels::set_exec_info);
    table.clEnqueueNDRangeKernel = Some(launch::enqueue);
}

/// `None` unless the pose has the function.
pub fn extension(pose: &Pose, name: &str) -> Option<*mut c_void> {
    Some(match name {
        "clSetKernelArgDevicePointerEXT" if pose.buffer_addresses => {
            kernels::set_device_address as *mut c_void
        }
        "clImportMemoryARM" if pose.imports == Imports::Arm => imports::import_arm as *mut c_void,
        _ if !pose.is_intel() => return None,
        "clDeviceMemAllocINTEL" => usm::allocate_on_device::<false> as *mut c_void,
        "clSharedMemAllocINTEL" => usm::allocate_on_device::<true> as *mut c_void,
        "clHostMemAllocINTEL" => usm::allocate_on_host as *mut c_void,
        "clMemFreeINTEL" | "clMemBlockingFreeINTEL" => usm::free as *mut c_void,
        "clEnqueueMemcpyINTEL" => pointers::copy::<USM> as *mut c_void,
        "clEnqueueMemFillINTEL" => pointers::fill::<USM> as *mut c_void,
        "clEnqueueMigrateMemINTEL" => usm::migrate as *mut c_void,
        "clSetKernelArgMemPointerINTEL" => kernels::set_usm_pointer as *mut c_void,
        _ => return None,
    })
}
