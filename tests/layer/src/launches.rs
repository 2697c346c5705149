//! Logs each NDRange, and holds a posed GPU's to the limits of a real one.
//!
//! A line of the log has these fields, separated by tabs: the kernel's name, how many parameters it
//! has, the offset, the global size, the local size, and the options that its program was built with.

use crate::layer::{driver, layer, report};
use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::{self as cl, cl_event, cl_int, cl_kernel, cl_program, cl_uint};
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_void};
use std::io::Write;
use std::ptr::null_mut;
use std::sync::OnceLock;

/// CUDA's limit on the work-groups along dimensions 1 and 2, which NVIDIA's OpenCL shares.
const MAX_OUTER_GROUPS: usize = 65_535;

/// The functions that these wrap: a pose's, or the driver's.
static BELOW: OnceLock<cl_icd_dispatch> = OnceLock::new();
/// By each program's address.
static OPTIONS: Mutex<BTreeMap<usize, String>> = Mutex::new(BTreeMap::new());

pub fn cover(table: &mut cl_icd_dispatch) {
    BELOW.get_or_init(|| *table);
    table.clBuildProgram = Some(build);
    table.clEnqueueNDRangeKernel = Some(enqueue);
}

unsafe extern "C" fn build(
    program: cl_program,
    count: cl_uint,
    devices: *const cl::cl_device_id,
    options: *const c_char,
    notify: Option<unsafe extern "C" fn(cl_program, *mut c_void)>,
    data: *mut c_void,
) -> cl_int {
    let Some(next) = BELOW.get().and_then(|below| below.clBuildProgram) else {
        return cl::CL_INVALID_OPERATION;
    };
    // SAFETY: the caller's arguments are valid for `clBuildProgram`.
    unsafe {
        let text = if options.is_null() { c"" } else { CStr::from_ptr(options) };
        OPTIONS.lock().insert(program as usize, text.to_string_lossy().into_owned());
        next(program, count, devices, options, notify, data)
    }
}

unsafe extern "C" fn enqueue(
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
    let Some(next) = BELOW.get().and_then(|below| below.clEnqueueNDRangeKernel) else {
        return cl::CL_INVALID_OPERATION;
    };
    let settings = &layer().settings;
    // SAFETY: the caller's arguments are valid for `clEnqueueNDRangeKernel`.
    unsafe {
        let sizes = [(offset, 0), (global, 1), (local, 1)]
            .map(|(values, absent)| in_three_dimensions(values, dimensions, absent));
        if let Some(mut log) = settings.launch_log.as_ref() {
            // In one write, so that threads do not mix their lines.
            let _ = log.write_all(line(kernel, sizes).as_bytes());
        }
        let is_too_tall = |at: usize| sizes[1][at] / sizes[2][at].max(1) > MAX_OUTER_GROUPS;
        if !settings.poses.is_empty() && (is_too_tall(1) || is_too_tall(2)) {
            report(&format!("a launch has over {MAX_OUTER_GROUPS} groups in dimension 1 or 2"));
            return cl::CL_INVALID_GLOBAL_WORK_SIZE;
        }
        let mut global = sizes[1];
        if settings.is_wrong && global[0] > sizes[2][0] {
            global[0] -= sizes[2][0];
        }
        next(queue, kernel, dimensions, offset, global.as_ptr(), local, count, after, event)
    }
}

/// # Safety
/// `values` is null, or has one for each dimension.
unsafe fn in_three_dimensions(values: *const usize, given: cl_uint, absent: usize) -> [usize; 3] {
    std::array::from_fn(|at| match values.is_null() || at >= given as usize {
        true => absent,
        // SAFETY: the caller vouches for one value for each dimension.
        false => unsafe { *values.add(at) },
    })
}

/// # Safety
/// The kernel is live.
unsafe fn line(kernel: cl_kernel, sizes: [[usize; 3]; 3]) -> String {
    // SAFETY: the caller vouches for the kernel, and each query has a place of its own type.
    let (name, parameters, program) = unsafe {
        (
            kernel_info(kernel, cl::CL_KERNEL_FUNCTION_NAME, [0_u8; 256]),
            kernel_info(kernel, cl::CL_KERNEL_NUM_ARGS, 0_u32),
            kernel_info(kernel, cl::CL_KERNEL_PROGRAM, 0_usize),
        )
    };
    let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy();
    let [offset, global, local] = sizes.map(|[x, y, z]| format!("{x} {y} {z}"));
    let options = OPTIONS.lock().get(&program).cloned().unwrap_or_default();
    format!("{name}\t{parameters}\t{offset}\t{global}\t{local}\t{options}\n")
}

/// `value` comes back unchanged if the query fails.
///
/// # Safety
/// The kernel is live, and any bytes make a valid `T`.
unsafe fn kernel_info<T>(kernel: cl_kernel, name: cl_uint, mut value: T) -> T {
    let (size, place) = (size_of::<T>(), (&raw mut value).cast());
    // SAFETY: the caller vouches for the kernel, and that any bytes make a `T`.
    unsafe { driver!(clGetKernelInfo(kernel, name, size, place, null_mut())) };
    value
}
