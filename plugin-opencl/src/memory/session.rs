//! A device's context, with what can be learnt only once it exists.

use crate::driver_queue::DriverQueue;
use crate::error::DriverResult;
use crate::owned::Owned;
use ompzc_plugin_api::Result;
use opencl_sys as cl;
use opencl3::context::Context;
use opencl3::device::Device;
use opencl3::error_codes::ClError;
use opencl3::platform::Platform;
use parking_lot::Mutex;
use std::ffi::{CStr, c_void};
use std::ptr::null_mut;

const INTEL: u32 = 0x8086;
const CL_MEM_ALLOW_UNRESTRICTED_SIZE_INTEL: cl::cl_mem_flags = 1 << 23;
const LARGE_BLOCK_BUILD_OPTION: &str = "-cl-intel-greater-than-4GB-buffer-required";

pub struct Session {
    /// For mapping a block when it is made, and unmapping it when it is released.
    pub mapping_queue: Mutex<DriverQueue>,
    pub context: Owned<Context>,
    pub device: Device,
    pub extensions: Extensions,
    /// Allocations and builds both follow this one field: the flag without the option allocates
    /// well and computes garbage.
    unrestricted: bool,
}

impl Session {
    pub fn open(platform: Platform, device: Device) -> Result<Self> {
        let context = Owned::new(Context::from_device(&device).during("clCreateContext")?);
        // Other vendors may ignore the flag or give its bit another meaning.
        let intel = device.vendor_id().during("clGetDeviceInfo")? == INTEL;
        let unrestricted = intel && takes_unrestricted_size(&context)?;
        let (mapping_queue, extensions) = (Mutex::default(), Extensions::find(platform));
        Ok(Self { mapping_queue, context, device, extensions, unrestricted })
    }

    /// Whether a block may exceed `CL_DEVICE_MAX_MEM_ALLOC_SIZE`.
    pub fn is_unrestricted(&self) -> bool {
        self.unrestricted
    }

    pub fn size_flags(&self) -> cl::cl_mem_flags {
        if self.unrestricted { CL_MEM_ALLOW_UNRESTRICTED_SIZE_INTEL } else { 0 }
    }

    pub fn build_options(&self) -> &'static str {
        if self.unrestricted { LARGE_BLOCK_BUILD_OPTION } else { "" }
    }
}

/// No query tells, and CPU drivers report Intel's vendor id too; but the flag is valid at any size.
fn takes_unrestricted_size(context: &Context) -> Result<bool> {
    let flags = cl::CL_MEM_READ_WRITE | CL_MEM_ALLOW_UNRESTRICTED_SIZE_INTEL;
    // SAFETY: the context is live, and nothing else sees the buffer.
    let probe = unsafe {
        cl3::memory::create_buffer(context.get(), flags, 1, null_mut())
            .map(|buffer| _ = cl3::memory::release_mem_object(buffer))
    };
    match probe {
        Ok(()) => Ok(true),
        Err(code @ (cl::CL_OUT_OF_HOST_MEMORY | cl::CL_OUT_OF_RESOURCES)) => {
            Err(ClError(code)).during("clCreateBuffer")
        }
        Err(_) => Ok(false),
    }
}

macro_rules! extensions {
    ($($function:ident: $type:ident,)+) => {
        /// libOpenCL does not export these, so each platform is asked for them.
        #[allow(non_snake_case)]
        pub struct Extensions { $(pub $function: cl::$type,)+ }

        impl Extensions {
            fn find(platform: Platform) -> Self {
                Self { $($function: {
                    let address = find_function(platform, concat!(stringify!($function), "\0"));
                    // SAFETY: the address is null, which is `None`, or a function of this type.
                    unsafe { std::mem::transmute::<*mut c_void, cl::$type>(address) }
                },)+ }
            }
        }
    };
}

extensions! {
    clDeviceMemAllocINTEL: clDeviceMemAllocINTEL_t,
    clHostMemAllocINTEL: clHostMemAllocINTEL_t,
    clSharedMemAllocINTEL: clSharedMemAllocINTEL_t,
    clMemFreeINTEL: clMemFreeINTEL_t,
    clEnqueueMemcpyINTEL: clEnqueueMemcpyINTEL_t,
    clEnqueueMemFillINTEL: clEnqueueMemFillINTEL_t,
    clEnqueueMigrateMemINTEL: clEnqueueMigrateMemINTEL_t,
    clSetKernelArgMemPointerINTEL: clSetKernelArgMemPointerINTEL_t,
    clSetKernelArgDevicePointerEXT: clSetKernelArgDevicePointerEXT_t,
}

fn find_function(platform: Platform, name: &str) -> *mut c_void {
    let (Ok(library), Ok(name)) = (cl3::load_library(), CStr::from_bytes_with_nul(name.as_bytes()))
    else {
        return null_mut();
    };
    library
        .clGetExtensionFunctionAddressForPlatform(platform.id(), name.as_ptr())
        .unwrap_or(null_mut())
}

/// Like `driver_call!`, for one of a session's [`Extensions`].
macro_rules! extension_call {
    ($session:expr, $function:ident($($argument:expr),* $(,)?)) => {{
        let code = $session.extensions.$function.map(|function| function($($argument),*));
        $crate::error::status(stringify!($function), code)
    }};
}
pub(super) use extension_call;
