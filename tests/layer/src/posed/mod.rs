//! The posed device. The driver below only builds and runs kernels: all memory is the layer's own,
//! protected from whoever may not touch it. Commands run one at a time, as they are enqueued.
//!
//! Every `extern` function here relies on its caller to pass what OpenCL's specification asks for,
//! apart from the rules that the function checks.

mod blocks;
mod buffers;
mod describe;
mod fault;
mod kernels;
mod launch;
mod pointers;
mod poison;
mod svm;
mod usm;

use crate::pose::Pose;
use crate::{complain, driver, layer, stop, store};
use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::{CL_INVALID_OPERATION, CL_SUCCESS, cl_command_queue, cl_event, cl_int};
use parking_lot::{Mutex, MutexGuard};
use pointers::{SVM, USM};
use std::collections::HashMap;
use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::LazyLock;

/// The error is an OpenCL code.
type Result<T> = std::result::Result<T, cl_int>;

/// OpenCL's handles are keys by address.
#[derive(Default)]
struct Device {
    blocks: blocks::Blocks,
    /// Where each buffer's block starts.
    buffers: HashMap<usize, u64>,
    kernels: HashMap<usize, kernels::Kernel>,
    /// Whether each program was built to address blocks over 4 GiB.
    programs: HashMap<usize, bool>,
}

static DEVICE: LazyLock<Mutex<Device>> = LazyLock::new(Mutex::default);

fn device() -> MutexGuard<'static, Device> {
    DEVICE.lock()
}

fn pose() -> &'static Pose {
    layer().settings.pose.unwrap_or_else(|| stop("there is no pose"))
}

/// Reports something that a real driver might let pass, and then compute wrongly.
fn violation(message: &str) -> cl_int {
    complain(message);
    CL_INVALID_OPERATION
}

fn status(outcome: Result<()>) -> cl_int {
    outcome.err().unwrap_or(CL_SUCCESS)
}

fn checked(code: cl_int) -> Result<()> {
    if code == CL_SUCCESS { Ok(()) } else { Err(code) }
}

/// The return value of a command that has already run.
///
/// # Safety
/// The queue is live, and `event` is null or writable.
unsafe fn completed(outcome: Result<()>, queue: cl_command_queue, event: *mut cl_event) -> cl_int {
    if outcome.is_err() || event.is_null() {
        return status(outcome);
    }
    // SAFETY: the caller's promise.
    unsafe { driver!(clEnqueueMarkerWithWaitList(queue, 0, null(), event)) }
}

/// The return value of a function that creates something.
///
/// # Safety
/// `code` is null or writable.
unsafe fn created(outcome: Result<u64>, code: *mut cl_int) -> *mut c_void {
    // SAFETY: the caller's promise.
    unsafe { store(code, status(outcome.map(drop))) };
    outcome.map_or(null_mut(), |address| address as *mut c_void)
}

/// Looks `key` up in a list of pairs that ends in 0.
///
/// # Safety
/// `properties` is null or such a list.
unsafe fn property(mut properties: *const u64, key: u64) -> Option<u64> {
    // SAFETY: the caller's promise.
    unsafe {
        while properties.as_ref().is_some_and(|&found| found != 0) {
            if *properties == key {
                return Some(*properties.add(1));
            }
            properties = properties.add(2);
        }
    }
    None
}

pub fn disguise(table: &mut cl_icd_dispatch) {
    table.clGetDeviceIDs = Some(describe::device_ids);
    table.clGetDeviceInfo = Some(describe::device_info);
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

    table.clSVMAlloc = Some(svm::allocate);
    table.clSVMFree = Some(svm::free);
    table.clEnqueueSVMMemcpy = Some(pointers::copy::<SVM>);
    table.clEnqueueSVMMemFill = Some(pointers::fill::<SVM>);
    table.clEnqueueSVMMap = Some(svm::map);
    table.clEnqueueSVMUnmap = Some(svm::unmap);
    table.clEnqueueSVMMigrateMem = Some(svm::migrate);

    table.clBuildProgram = Some(kernels::build);
    table.clReleaseKernel = Some(kernels::release);
    table.clSetKernelArg = Some(kernels::set_argument);
    table.clSetKernelArgSVMPointer = Some(kernels::set_svm_pointer);
    table.clSetKernelExecInfo = Some(kernels::set_exec_info);
    table.clEnqueueNDRangeKernel = Some(launch::enqueue);
}

/// Null unless the pose has the function.
pub fn extension(pose: &Pose, name: &str) -> *mut c_void {
    match name {
        "clSetKernelArgDevicePointerEXT" if pose.buffer_addresses => {
            kernels::set_device_address as *mut c_void
        }
        _ if !pose.intel => null_mut(),
        "clDeviceMemAllocINTEL" => usm::allocate_on_device::<false> as *mut c_void,
        "clSharedMemAllocINTEL" => usm::allocate_on_device::<true> as *mut c_void,
        "clHostMemAllocINTEL" => usm::allocate_on_host as *mut c_void,
        "clMemFreeINTEL" | "clMemBlockingFreeINTEL" => usm::free as *mut c_void,
        "clEnqueueMemcpyINTEL" => pointers::copy::<USM> as *mut c_void,
        "clEnqueueMemFillINTEL" => pointers::fill::<USM> as *mut c_void,
        "clEnqueueMigrateMemINTEL" => usm::migrate as *mut c_void,
        "clSetKernelArgMemPointerINTEL" => kernels::set_usm_pointer as *mut c_void,
        _ => null_mut(),
    }
}
