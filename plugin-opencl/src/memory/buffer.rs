//! OpenCL's buffer objects: the ways to make one, and to map it.

use super::session::Session;
use crate::driver_queue::DriverQueue;
use crate::error::{DriverResult, driver_call, missing, status};
use crate::owned::{Object, Owned};
use ompzc_plugin_api::{Error, ErrorKind, Result};
use opencl_sys as cl;
use parking_lot::Mutex;
use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// Held to make or release a buffer with an address. PoCL 7.1 frees a buffer's memory before it forgets
/// the address, and would confuse it with one that another thread makes there meanwhile.
static ADDRESSES: Mutex<()> = Mutex::new(());

pub struct Buffer {
    handle: cl::cl_mem,
    has_address: bool,
}

// SAFETY: OpenCL's memory objects may be used from any thread.
unsafe impl Send for Buffer {}
// SAFETY: OpenCL's calls on a memory object are thread-safe.
unsafe impl Sync for Buffer {}

impl Object for Buffer {
    unsafe fn release(&self) {
        let _alone = self.has_address.then(|| ADDRESSES.lock());
        // SAFETY: this is the only reference that the plugin holds.
        let _ = unsafe { cl3::memory::release_mem_object(self.handle) };
    }
}

/// What a buffer is to be.
#[derive(Clone, Copy)]
pub struct Recipe {
    pub flags: cl::cl_mem_flags,
    pub bytes: u64,
    /// The host memory that it uses, or 0.
    pub host: u64,
    pub has_address: bool,
}

impl Buffer {
    /// # Safety
    /// Any host memory in the recipe is writable, and outlives the buffer.
    pub unsafe fn create(session: &Session, recipe: Recipe) -> Result<Owned<Self>> {
        let (context, host) = (session.context.get(), recipe.host as *mut c_void);
        let flags = recipe.flags | if host.is_null() { 0 } else { cl::CL_MEM_USE_HOST_PTR };
        let (properties, bytes) =
            ([cl::CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT, 1, 0], recipe.bytes as _);
        let _alone = recipe.has_address.then(|| ADDRESSES.lock());
        // SAFETY: the context is live, the properties end in 0, and the caller vouches for `host`.
        let made = unsafe {
            use cl3::memory::{create_buffer, create_buffer_with_properties as create_with};
            match recipe.has_address {
                true => create_with(context, properties.as_ptr(), flags, bytes, host)
                    .during("clCreateBufferWithProperties"),
                false => create_buffer(context, flags, bytes, host).during("clCreateBuffer"),
            }
        };
        made.map(|handle| Owned::new(Self { handle, has_address: recipe.has_address }))
    }

    /// Such a buffer serves only as a kernel's argument.
    ///
    /// # Safety
    /// As for [`Self::create`].
    pub unsafe fn import_arm(session: &Session, recipe: Recipe) -> Result<Owned<Self>> {
        const CALL: &str = "clImportMemoryARM";
        let import = session.extensions.clImportMemoryARM.ok_or_else(|| missing(CALL))?;
        let (context, host, mut code) = (session.context.get(), recipe.host as *mut c_void, 0);
        // SAFETY: the context is live, and the caller vouches for `host`.
        let buffer =
            unsafe { import(context, recipe.flags, null(), host, recipe.bytes as _, &mut code) };
        status(CALL, Some(code)).map(|()| Owned::new(Self { handle: buffer, has_address: false }))
    }

    pub fn get(&self) -> cl::cl_mem {
        self.handle
    }

    /// Waits until a release would delete it at once, if it has an address. PoCL holds it for a moment
    /// after its commands have ended. A driver that seems to hold one for good is not waited for again.
    pub fn wait_for_last_reference(&self) {
        const PATIENCE: Duration = Duration::from_millis(250);
        static IS_IN_VAIN: AtomicBool = AtomicBool::new(false);
        let count = || cl3::memory::get_mem_object_info(self.handle, cl::CL_MEM_REFERENCE_COUNT);
        let start = Instant::now();
        while self.has_address
            && !IS_IN_VAIN.load(Relaxed)
            && count().is_ok_and(|it| it.to_uint() > 1)
        {
            IS_IN_VAIN.fetch_or(start.elapsed() > PATIENCE, Relaxed);
            std::thread::sleep(Duration::from_micros(50));
        }
    }

    pub fn device_address(&self) -> Result<u64> {
        // One address for each device of the context, which has one.
        let address = cl3::memory::get_mem_object_data(self.handle, cl::CL_MEM_DEVICE_ADDRESS_EXT)
            .during("clGetMemObjectInfo")?;
        match address.first_chunk().copied().map(u64::from_ne_bytes) {
            Some(address) if address != 0 => Ok(address),
            _ => Err(Error::new(ErrorKind::Failed, "clGetMemObjectInfo gave no device address")),
        }
    }

    /// Queues a map, and returns the address at which the host will then find the bytes.
    pub fn map(
        &self,
        (session, queue): (&Session, &mut DriverQueue),
        access: cl::cl_map_flags,
        (offset, bytes): (usize, usize),
    ) -> Result<u64> {
        let (mut pointer, mut code) = (None, 0);
        queue.enqueue(&session.context, |queue, event| {
            pointer = cl3::load_library().as_ref().ok().and_then(|library| {
                let (wait, after) = (cl::CL_FALSE, null());
                library.clEnqueueMapBuffer(
                    queue,
                    self.handle,
                    wait,
                    access,
                    offset,
                    bytes,
                    0,
                    after,
                    event,
                    &mut code,
                )
            });
            status("clEnqueueMapBuffer", pointer.map(|_| code))
        })?;
        Ok(pointer.unwrap_or(null_mut()) as u64)
    }

    /// Queues the end of the map that gave `address`.
    pub fn unmap(
        &self,
        (session, queue): (&Session, &mut DriverQueue),
        address: u64,
    ) -> Result<()> {
        let pointer = address as *mut c_void;
        queue.enqueue(&session.context, |queue, event| {
            driver_call!(clEnqueueUnmapMemObject(queue, self.handle, pointer, 0, null(), event))
        })
    }
}
