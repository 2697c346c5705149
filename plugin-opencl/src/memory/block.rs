//! One allocation of any back end: how it is made and how it is released.

use super::choice::Backend;
use super::features::{Features, Usm};
use super::session::{Session, extension_call};
use super::synthetic::SyntheticAddress;
use crate::driver_queue::DriverQueue;
use crate::error::{DriverResult, driver_call, missing};
use crate::lifetime;
use crate::owned::{Object, Owned};
use ompzc_native::heap;
use ompzc_plugin_api::{BLOCK_ALIGNMENT, Error, ErrorKind, MemoryKind, Result};
use opencl_sys as cl;
use parking_lot::Mutex;
use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::Arc;

const CL_MEM_FLAGS_INTEL: u64 = 0x10001;

/// Released when dropped, which may be after `free`: see [`super::Lease`].
pub struct Block {
    pub address: u64,
    pub bytes: u64,
    pub kind: MemoryKind,
    pub backend: Backend,
    /// For a block that [`Self::is_mapped_svm`]. Whoever holds the lock decides which side has it.
    pub is_mapped_now: Mutex<bool>,
    storage: Storage,
}

enum Storage {
    Heap,
    Usm(Arc<Session>),
    Svm(Arc<Session>),
    Buffer { buffer: Owned<Buffer>, _address: Option<SyntheticAddress> },
}

struct Buffer(cl::cl_mem);

// SAFETY: OpenCL's memory objects may be used from any thread.
unsafe impl Send for Buffer {}
// SAFETY: OpenCL's calls on a memory object are thread-safe.
unsafe impl Sync for Buffer {}

#[derive(Clone, Copy)]
pub struct Request {
    pub backend: Backend,
    pub kind: MemoryKind,
    pub bytes: u64,
}

impl Block {
    /// Needs no context.
    pub fn on_heap(request: Request) -> Result<Self> {
        Ok(Self::new(request, heap::allocate(request.bytes)?, Storage::Heap))
    }

    pub fn from_driver(
        session: &Arc<Session>,
        features: &Features,
        request: Request,
    ) -> Result<Self> {
        let (address, storage) = match request.backend {
            Backend::Usm => (
                allocate_usm(session, features.usm_access(), request)?,
                Storage::Usm(session.clone()),
            ),
            Backend::SystemSvm | Backend::FineSvm | Backend::CoarseSvm => {
                (allocate_svm(session, request)?, Storage::Svm(session.clone()))
            }
            Backend::AddressedBuffer => {
                let (address, buffer) = allocate_addressed_buffer(session, request.bytes)?;
                (address, Storage::Buffer { buffer, _address: None })
            }
            Backend::PlainBuffer => {
                let (address, buffer) =
                    (SyntheticAddress::reserve()?, allocate_buffer(session, request)?);
                (address.address(), Storage::Buffer { buffer, _address: Some(address) })
            }
        };
        let block = Self::new(request, address, storage);
        if block.is_mapped_svm() {
            block.set_mapped_and_wait(true)?;
        }
        Ok(block)
    }

    fn new(Request { backend, kind, bytes }: Request, address: u64, storage: Storage) -> Self {
        Self { address, bytes, kind, backend, is_mapped_now: Mutex::new(false), storage }
    }

    pub fn pointer(&self) -> *mut c_void {
        self.address as *mut c_void
    }

    pub fn buffer(&self) -> Option<cl::cl_mem> {
        match &self.storage {
            Storage::Buffer { buffer, .. } => Some(buffer.0),
            _ => None,
        }
    }

    /// The end counts, since C lets a pointer rest there.
    pub fn holds(&self, address: u64) -> bool {
        address.checked_sub(self.address).is_some_and(|offset| offset <= self.bytes)
    }

    pub fn is_host_visible(&self) -> bool {
        self.kind != MemoryKind::Device
    }

    /// Whether it is mapped for the host, and has to be unmapped for a kernel.
    pub fn is_mapped_svm(&self) -> bool {
        self.is_host_visible() && self.backend == Backend::CoarseSvm
    }

    /// Queues a map or an unmap, unless the block is already so. `now` is its locked `is_mapped_now`.
    pub fn set_mapped(&self, queue: &mut DriverQueue, now: &mut bool, wanted: bool) -> Result<()> {
        if let Storage::Svm(session) = &self.storage
            && *now != wanted
        {
            let (start, bytes, after) = (self.pointer(), self.bytes as usize, null());
            let (wait, access) = (cl::CL_FALSE, cl::CL_MAP_READ | cl::CL_MAP_WRITE);
            queue.enqueue(&session.context, |queue, event| match wanted {
                true => {
                    driver_call!(clEnqueueSVMMap(
                        queue, wait, access, start, bytes, 0, after, event
                    ))
                }
                false => driver_call!(clEnqueueSVMUnmap(queue, start, 0, after, event)),
            })?;
            *now = wanted;
        }
        Ok(())
    }

    fn set_mapped_and_wait(&self, wanted: bool) -> Result<()> {
        let Storage::Svm(session) = &self.storage else { return Ok(()) };
        let mut queue = session.mapping_queue.lock();
        self.set_mapped(&mut queue, &mut self.is_mapped_now.lock(), wanted).and(queue.finish())
    }
}

impl Drop for Block {
    /// Nobody can act on a failed release.
    fn drop(&mut self) {
        if !lifetime::is_forked() && *self.is_mapped_now.get_mut() {
            let _ = self.set_mapped_and_wait(false);
        }
        let pointer = self.pointer();
        // SAFETY: the pointer came from the matching allocator. `free`'s caller vouches that no
        // command uses the block, and a lease keeps it for those that were only told of it. So the
        // free need not be `clMemBlockingFreeINTEL`, which would wait for unrelated kernels.
        unsafe {
            match &self.storage {
                Storage::Heap => heap::free(self.address),
                _ if lifetime::is_forked() => {}
                Storage::Usm(session) => {
                    _ = extension_call!(session, clMemFreeINTEL(session.context.get(), pointer));
                }
                Storage::Svm(session) => _ = cl3::memory::svm_free(session.context.get(), pointer),
                Storage::Buffer { .. } => {}
            }
        }
    }
}

impl Object for Buffer {
    unsafe fn release(&self) {
        // SAFETY: this is the only reference that the plugin holds.
        let _ = unsafe { cl3::memory::release_mem_object(self.0) };
    }
}

fn allocate_usm(session: &Session, usm: Usm, request: Request) -> Result<u64> {
    let flags = [CL_MEM_FLAGS_INTEL, session.size_flags(), 0];
    let properties = if session.is_unrestricted() { flags.as_ptr() } else { null() };
    let (context, device, functions) =
        (session.context.get(), session.device.id(), &session.extensions);
    let (bytes, alignment, mut code) = (request.bytes as usize, BLOCK_ALIGNMENT as u32, 0);
    // Either host-visible kind stands in for the other where the device has only one.
    let in_host_ram = usm.host && (request.kind == MemoryKind::Host || !usm.shared);
    // SAFETY: the context and device are live, and the properties end in 0.
    let (call, pointer) = unsafe {
        let for_device = |allocate: unsafe extern "C" fn(_, _, _, _, _, _) -> _| {
            allocate(context, device, properties, bytes, alignment, &raw mut code)
        };
        match request.kind {
            MemoryKind::Device => {
                ("clDeviceMemAllocINTEL", functions.clDeviceMemAllocINTEL.map(for_device))
            }
            _ if in_host_ram => (
                "clHostMemAllocINTEL",
                (functions.clHostMemAllocINTEL)
                    .map(|allocate| allocate(context, properties, bytes, alignment, &mut code)),
            ),
            _ => ("clSharedMemAllocINTEL", functions.clSharedMemAllocINTEL.map(for_device)),
        }
    };
    match pointer.ok_or_else(|| missing(call))? as u64 {
        0 if code == 0 => Err(returned_null(call)),
        0 => Err(code).during(call),
        address => Ok(address),
    }
}

fn allocate_svm(session: &Session, request: Request) -> Result<u64> {
    let coarse = request.backend == Backend::CoarseSvm;
    let grain = if coarse { 0 } else { cl::CL_MEM_SVM_FINE_GRAIN_BUFFER };
    let flags = cl::CL_MEM_READ_WRITE | grain | session.size_flags();
    let (bytes, alignment) = (request.bytes as usize, BLOCK_ALIGNMENT as u32);
    // SAFETY: the context is live.
    let pointer = unsafe { cl3::memory::svm_alloc(session.context.get(), flags, bytes, alignment) };
    // The call gives no code, and its arguments are valid, so it can only have run out.
    pointer.map(|pointer| pointer as u64).map_err(|_| returned_null("clSVMAlloc"))
}

fn allocate_buffer(session: &Session, request: Request) -> Result<Owned<Buffer>> {
    let (flags, bytes) = (cl::CL_MEM_READ_WRITE | session.size_flags(), request.bytes as usize);
    // SAFETY: the context is live.
    unsafe { cl3::memory::create_buffer(session.context.get(), flags, bytes, null_mut()) }
        .map(|buffer| Owned::new(Buffer(buffer)))
        .during("clCreateBuffer")
}

fn allocate_addressed_buffer(session: &Session, bytes: u64) -> Result<(u64, Owned<Buffer>)> {
    let properties = [cl::CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT, 1, 0];
    let (context, flags) = (session.context.get(), cl::CL_MEM_READ_WRITE | session.size_flags());
    // SAFETY: the context is live, and the properties end in 0.
    let buffer = unsafe {
        let (properties, bytes) = (properties.as_ptr(), bytes as usize);
        cl3::memory::create_buffer_with_properties(context, properties, flags, bytes, null_mut())
    };
    let buffer = Owned::new(Buffer(buffer.during("clCreateBufferWithProperties")?));
    // One address for each device of the context, which has one.
    let address = cl3::memory::get_mem_object_data(buffer.0, cl::CL_MEM_DEVICE_ADDRESS_EXT)
        .during("clGetMemObjectInfo")?;
    match address.first_chunk().copied().map(u64::from_ne_bytes) {
        Some(address) if address != 0 => Ok((address, buffer)),
        _ => Err(Error::new(ErrorKind::Failed, "clGetMemObjectInfo gave no device address")),
    }
}

fn returned_null(call: &str) -> Error {
    Error::new(ErrorKind::OutOfMemory, format!("{call} returned null"))
}
