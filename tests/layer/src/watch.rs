//! Logs each call and fails the chosen ones, before a pose or the driver sees them.

use crate::layer::{driver, layer};
use crate::posed;
use crate::reply::store;
use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::{self as cl, cl_int};
use std::ffi::{CStr, c_char, c_void};
use std::io::Write;
use std::mem::transmute;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering::SeqCst};

/// One watched function.
struct Watch {
    name: &'static str,
    calls: AtomicU64,
    next: AtomicPtr<c_void>,
}

impl Watch {
    const fn new(name: &'static str) -> Self {
        Self { name, calls: AtomicU64::new(0), next: AtomicPtr::new(null_mut()) }
    }

    /// The code that this call must fail with, if any.
    fn enter(&self) -> Option<cl_int> {
        let (settings, call) = (&layer().settings, self.calls.fetch_add(1, SeqCst) + 1);
        if let Some(mut log) = settings.call_log.as_ref() {
            // In one write, so that threads do not mix their lines.
            let _ = log.write_all(format!("{}\n", self.name).as_bytes());
        }
        let mut faults = settings.faults.iter();
        faults.find(|it| it.function == self.name && it.calls.contains(&call)).map(|it| it.code)
    }
}

/// What a function returns when it fails.
trait Failure {
    fn with(code: cl_int) -> Self;
}

impl Failure for cl_int {
    fn with(code: cl_int) -> Self {
        code
    }
}

impl Failure for *mut c_void {
    fn with(_: cl_int) -> Self {
        null_mut()
    }
}

impl Failure for () {
    fn with(_: cl_int) {}
}

/// Wraps `$next`, an optional function, whose type gives the parameters theirs. The one after a
/// semicolon receives the error code.
macro_rules! wrap {
    ($name:ident($($parameter:ident)+ $(; $code:ident)?), $next:expr) => {{
        static WATCH: Watch = Watch::new(stringify!($name));

        #[allow(non_camel_case_types)]
        unsafe extern "C" fn wrapper<$($parameter,)+ R: Failure>(
            $($parameter: $parameter,)+ $($code: *mut cl_int)?
        ) -> R {
            // SAFETY: `next` has this function's type, and the caller's arguments are valid for it.
            unsafe {
                let next = transmute::<
                    *mut c_void,
                    unsafe extern "C" fn($($parameter,)+ $($code: *mut cl_int)?) -> R,
                >(WATCH.next.load(SeqCst));
                let Some(failure) = WATCH.enter() else {
                    return next($($parameter,)+ $($code)?);
                };
                // A device that has failed is running nothing, so the wait still takes place.
                if matches!(WATCH.name, "clFinish" | "clWaitForEvents") {
                    next($($parameter,)+ $($code)?);
                }
                $(store($code, failure);)?
                R::with(failure)
            }
        }

        let mut function = $next;
        if let Some(next) = function {
            WATCH.next.store(next as *mut c_void, SeqCst);
            function = Some(wrapper);
        }
        function
    }};
}

macro_rules! watched {
    (core { $($core:ident $core_parameters:tt)+ } extensions { $($name:ident: $type:ident $parameters:tt)+ }) => {
        pub fn knows(function: &str) -> bool {
            [$(stringify!($core),)+ $(stringify!($name),)+].contains(&function)
        }

        pub fn cover(table: &mut cl_icd_dispatch) {
            $(table.$core = wrap!($core $core_parameters, table.$core);)+
            table.clGetExtensionFunctionAddressForPlatform = Some(find_extension);
        }

        /// # Safety
        /// `next` is null, or the extension function of this name.
        unsafe fn cover_extension(name: &str, next: *mut c_void) -> *mut c_void {
            match name {
                $(stringify!($name) => {
                    // SAFETY: the caller vouches that `next` is null or has this type.
                    let next = unsafe { transmute::<*mut c_void, cl::$type>(next) };
                    wrap!($name $parameters, next).map_or(null_mut(), |it| it as *mut c_void)
                })+
                _ => next,
            }
        }
    };
}

watched! {
    core {
        clGetPlatformIDs(capacity platforms count)
        clGetPlatformInfo(platform name capacity value size)
        clGetDeviceIDs(platform kind capacity devices count)
        clGetDeviceInfo(device name capacity value size)
        clCreateContext(properties count devices notify data; code)
        clCreateCommandQueue(context device properties; code)
        clCreateCommandQueueWithProperties(context device properties; code)
        clReleaseCommandQueue(queue)
        clFlush(queue)
        clFinish(queue)
        clWaitForEvents(count events)
        clEnqueueMarkerWithWaitList(queue count after event)
        clEnqueueBarrierWithWaitList(queue count after event)

        clCreateProgramWithSource(context count texts lengths; code)
        clCreateProgramWithBinary(context count devices lengths binaries statuses; code)
        clBuildProgram(program count devices options notify data)
        clGetProgramInfo(program name capacity value size)
        clGetProgramBuildInfo(program device name capacity value size)
        clReleaseProgram(program)
        clCreateKernel(program name; code)
        clGetKernelWorkGroupInfo(kernel device name capacity value size)
        clReleaseKernel(kernel)
        clSetKernelArg(kernel index size value)
        clSetKernelArgSVMPointer(kernel index pointer)
        clSetKernelExecInfo(kernel name size value)
        clEnqueueNDRangeKernel(queue kernel dimensions offset global local count after event)

        clCreateBuffer(context flags size host; code)
        clCreateBufferWithProperties(context properties flags size host; code)
        clGetMemObjectInfo(buffer name capacity value size)
        clRetainMemObject(buffer)
        clReleaseMemObject(buffer)
        clEnqueueReadBuffer(queue buffer blocking offset size to count after event)
        clEnqueueWriteBuffer(queue buffer blocking offset size from count after event)
        clEnqueueCopyBuffer(queue from to from_offset to_offset size count after event)
        clEnqueueFillBuffer(queue buffer pattern pattern_size offset size count after event)
        clEnqueueMapBuffer(queue buffer blocking flags offset size count after event; code)
        clEnqueueUnmapMemObject(queue buffer pointer count after event)

        clSVMAlloc(context flags size alignment)
        clSVMFree(context pointer)
        clEnqueueSVMMemcpy(queue blocking to from size count after event)
        clEnqueueSVMMemFill(queue to pattern pattern_size size count after event)
        clEnqueueSVMMap(queue blocking flags pointer size count after event)
        clEnqueueSVMUnmap(queue pointer count after event)
        clEnqueueSVMMigrateMem(queue ranges pointers sizes flags count after event)
    }
    extensions {
        clDeviceMemAllocINTEL: clDeviceMemAllocINTEL_t(context device properties size align; code)
        clSharedMemAllocINTEL: clSharedMemAllocINTEL_t(context device properties size align; code)
        clHostMemAllocINTEL: clHostMemAllocINTEL_t(context properties size align; code)
        clMemFreeINTEL: clMemFreeINTEL_t(context pointer)
        clMemBlockingFreeINTEL: clMemBlockingFreeINTEL_t(context pointer)
        clEnqueueMemcpyINTEL: clEnqueueMemcpyINTEL_t(queue blocking to from size count after event)
        clEnqueueMemFillINTEL:
            clEnqueueMemFillINTEL_t(queue to pattern pattern_size size count after event)
        clEnqueueMigrateMemINTEL:
            clEnqueueMigrateMemINTEL_t(queue pointer size flags count after event)
        clSetKernelArgMemPointerINTEL: clSetKernelArgMemPointerINTEL_t(kernel index pointer)
        clSetKernelArgDevicePointerEXT: clSetKernelArgDevicePointerEXT_t(kernel index address)
        clImportMemoryARM: clImportMemoryARM_t(context flags properties memory size; code)
    }
}

unsafe extern "C" fn find_extension(
    platform: cl::cl_platform_id,
    name: *const c_char,
) -> *mut c_void {
    // SAFETY: the caller passes a C string, and each source gives the function of that name.
    unsafe {
        let text = CStr::from_ptr(name).to_string_lossy();
        let settings = &layer().settings;
        let next = match settings.poses.is_empty() || settings.surface_only {
            true => driver!(clGetExtensionFunctionAddressForPlatform(platform, name)),
            false => (settings.poses.iter().flatten())
                .find_map(|pose| posed::extension(pose, &text))
                .unwrap_or(null_mut()),
        };
        cover_extension(&text, next)
    }
}
