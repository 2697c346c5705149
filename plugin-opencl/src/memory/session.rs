//! A device's context, with what can be learnt only once it exists.

use crate::driver_queue::DriverQueue;
use crate::error::DriverResult;
use crate::owned::Owned;
use ompzc_plugin_api::Result;
use opencl_sys as cl;
use opencl3::context::Context;
use opencl3::device::Device;
use opencl3::platform::Platform;
use parking_lot::Mutex;
use std::ffi::{CStr, c_void};
use std::ptr::null_mut;

pub struct Session {
    /// For mapping a block when it is made, and unmapping it when it is released.
    pub mapping_queue: Mutex<DriverQueue>,
    pub context: Owned<Context>,
    pub device: Device,
    pub extensions: Extensions,
}

impl Session {
    pub fn open(platform: Platform, device: Device) -> Result<Self> {
        let context = Owned::new(Context::from_device(&device).during("clCreateContext")?);
        let (mapping_queue, extensions) = (Mutex::default(), Extensions::find(platform));
        Ok(Self { mapping_queue, context, device, extensions })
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
    clImportMemoryARM: clImportMemoryARM_t,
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
