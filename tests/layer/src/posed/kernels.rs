//! Remembers what each kernel was handed and told, and how its program was built.

use super::blocks::{Family, Kind};
use super::calls::violation;
use super::device::{Device, Kernel};
use crate::layer::driver;
use crate::pose::{DOUBLE, LONG_ATOMICS};
use opencl_sys::{self as cl, cl_int, cl_kernel, cl_uint};
use std::ffi::{CStr, CString, c_char, c_void};

pub const LARGE_BLOCK_OPTION: &str = "-cl-intel-greater-than-4GB-buffer-required";

/// The driver below has all extensions, so the names that come with a missing one are spoilt.
pub unsafe extern "C" fn create_program(
    context: cl::cl_context,
    count: cl_uint,
    texts: *mut *const c_char,
    lengths: *const usize,
    code: *mut cl_int,
) -> cl::cl_program {
    let spoil = |&extension: &&str| {
        let names: &[_] = match extension {
            DOUBLE => &["double"],
            LONG_ATOMICS => &["atom_add", "atom_xchg", "atom_cmpxchg"],
            _ => &[],
        };
        let macros = names.iter().map(|name| format!("#define {name} lacks_{extension}\n"));
        format!("#undef {extension}\n{}", macros.collect::<String>())
    };
    let mut source: Vec<u8> =
        Device::of_context(context).pose.lacks.iter().map(spoil).collect::<String>().into();
    // SAFETY: OpenCL asks for `count` texts, each with its length or else a terminator.
    unsafe {
        for index in 0..count as usize {
            let (text, length) =
                (*texts.add(index), lengths.as_ref().map_or(0, |_| *lengths.add(index)));
            source.extend(match length {
                0 => CStr::from_ptr(text).to_bytes(),
                _ => std::slice::from_raw_parts(text.cast(), length),
            });
        }
        driver!(clCreateProgramWithSource(
            context,
            1,
            &mut source.as_ptr().cast(),
            &source.len(),
            code
        ))
    }
}

pub unsafe extern "C" fn build(
    program: cl::cl_program,
    count: cl_uint,
    devices: *const cl::cl_device_id,
    options: *const c_char,
    notify: Option<unsafe extern "C" fn(cl::cl_program, *mut c_void)>,
    data: *mut c_void,
) -> cl_int {
    // SAFETY: OpenCL asks for options that are null or a C string.
    let options = if options.is_null() { c"" } else { unsafe { CStr::from_ptr(options) } };
    let options = options.to_string_lossy();
    let for_large_blocks = options.contains(LARGE_BLOCK_OPTION);
    let mut device = Device::of_program(program);
    if for_large_blocks && !device.pose.is_intel() {
        return cl::CL_INVALID_BUILD_OPTIONS;
    }
    device.programs.insert(program as usize, for_large_blocks);
    drop(device);
    let options = CString::new(options.replace(LARGE_BLOCK_OPTION, "")).unwrap_or_default();
    // SAFETY: the options are a C string, and the rest are the caller's own arguments.
    unsafe { driver!(clBuildProgram(program, count, devices, options.as_ptr(), notify, data)) }
}

pub unsafe extern "C" fn release(kernel: cl_kernel) -> cl_int {
    Device::of_kernel(kernel).kernels.remove(&(kernel as usize));
    // SAFETY: OpenCL asks for a live kernel.
    unsafe { driver!(clReleaseKernel(kernel)) }
}

pub unsafe extern "C" fn set_argument(
    kernel: cl_kernel,
    index: cl_uint,
    size: usize,
    value: *const c_void,
) -> cl_int {
    let mut device = Device::of_kernel(kernel);
    let could_be_buffer = size == size_of::<usize>() && !value.is_null();
    // SAFETY: OpenCL asks for `size` bytes at `value`.
    let handle = could_be_buffer.then(|| unsafe { value.cast::<usize>().read_unaligned() });
    let buffer = handle.and_then(|handle| device.buffers.get(&handle).copied());
    let Kernel { pointers, numbers, .. } = device.kernels.entry(kernel as usize).or_default();
    numbers.remove(&index);
    if let Some(start) = buffer {
        pointers.insert(index, (start, Family::Buffer));
        return cl::CL_SUCCESS;
    }
    pointers.remove(&index);
    numbers.extend(handle.map(|number| (index, number as u64)));
    // SAFETY: these are the caller's own arguments, which OpenCL asks to be valid.
    unsafe { driver!(clSetKernelArg(kernel, index, size, value)) }
}

/// The driver gets the pointer at the launch, when it is known what is within reach.
fn set_pointer(kernel: cl_kernel, index: cl_uint, address: u64, family: Family) -> cl_int {
    let mut device = Device::of_kernel(kernel);
    let kernel = device.kernels.entry(kernel as usize).or_default();
    kernel.numbers.remove(&index);
    kernel.pointers.insert(index, (address, family));
    cl::CL_SUCCESS
}

pub extern "C" fn set_svm_pointer(kernel: cl_kernel, index: cl_uint, at: *const c_void) -> cl_int {
    if Device::of_kernel(kernel).pose.svm == 0 {
        return violation("clSetKernelArgSVMPointer on a device without SVM");
    }
    set_pointer(kernel, index, at as u64, Family::Svm)
}

pub extern "C" fn set_usm_pointer(kernel: cl_kernel, index: cl_uint, at: *const c_void) -> cl_int {
    set_pointer(kernel, index, at as u64, Family::Usm)
}

pub extern "C" fn set_device_address(kernel: cl_kernel, index: cl_uint, address: u64) -> cl_int {
    set_pointer(kernel, index, address, Family::Buffer)
}

pub unsafe extern "C" fn set_exec_info(
    kernel: cl_kernel,
    name: cl_uint,
    size: usize,
    value: *const c_void,
) -> cl_int {
    let mut device = Device::of_kernel(kernel);
    let pose = device.pose;
    let kernel = device.kernels.entry(kernel as usize).or_default();
    let (offered, kind) = match name {
        cl::CL_KERNEL_EXEC_INFO_SVM_PTRS => (pose.svm != 0, None),
        cl::CL_KERNEL_EXEC_INFO_DEVICE_PTRS_EXT => (pose.buffer_addresses, None),
        cl::CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL => (pose.is_intel(), None),
        cl::CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL => {
            (pose.is_intel(), Some(Kind::DeviceUsm))
        }
        cl::CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL => {
            (pose.is_intel(), Some(Kind::HostUsm))
        }
        cl::CL_KERNEL_EXEC_INFO_INDIRECT_SHARED_ACCESS_INTEL => {
            (pose.is_intel(), Some(Kind::SharedUsm))
        }
        _ => (false, None),
    };
    match kind {
        _ if !offered => return violation(&format!("the device has no execution info {name:#x}")),
        Some(_) if size != size_of::<cl::cl_bool>() => return cl::CL_INVALID_VALUE,
        Some(kind) => {
            kernel.indirect.retain(|&other| other != kind);
            // SAFETY: OpenCL asks for `size` bytes at `value`, which is one `cl_bool`.
            kernel.indirect.extend((unsafe { *value.cast::<cl::cl_bool>() } != 0).then_some(kind));
        }
        None if size == 0 && pose.refuses_empty_lists => return cl::CL_INVALID_VALUE,
        None => {
            // SAFETY: OpenCL asks for `size` bytes at `value`, and no index goes beyond.
            let read = |index| unsafe { *value.cast::<u64>().add(index) };
            kernel.lists.insert(name, (0..size / size_of::<u64>()).map(read).collect());
        }
    }
    cl::CL_SUCCESS
}
