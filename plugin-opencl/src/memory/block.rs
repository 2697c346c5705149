//! One allocation of any back end: how it is made and how it is released.

use super::buffer::{Buffer, Recipe};
use super::choice::Backend;
use super::features::Features;
use super::session::{Session, extension_call};
use super::synthetic::SyntheticAddress;
use crate::driver_queue::DriverQueue;
use crate::error::{DriverResult, driver_call, missing};
use crate::lifetime;
use crate::owned::Owned;
use ompzc_native::heap;
use ompzc_plugin_api::{BLOCK_ALIGNMENT, Error, ErrorKind, MemoryKind, Result};
use opencl_sys as cl;
use parking_lot::Mutex;
use std::ffi::c_void;
use std::ptr::null;
use std::sync::Arc;

const CL_MEM_FLAGS_INTEL: u64 = 0x10001;
const CL_MEM_ALLOW_UNRESTRICTED_SIZE_INTEL: cl::cl_mem_flags = 1 << 23;

/// Released when dropped, which may be after `free`: see [`super::Lease`].
pub struct Block {
    pub address: u64,
    pub bytes: u64,
    pub kind: MemoryKind,
    pub backend: Backend,
    /// For an import, the address of its pages on the host.
    pub imported_from: Option<u64>,
    /// For a block that [`Self::is_mapped_svm`]. Whoever holds the lock decides which side has it.
    pub is_mapped_now: Mutex<bool>,
    /// A buffer over all of an SVM block, made when the program first asks for one.
    pub view: Mutex<Option<Owned<Buffer>>>,
    storage: Storage,
}

enum Storage {
    Heap,
    Usm(Arc<Session>),
    Svm(Arc<Session>),
    Buffer { buffer: Owned<Buffer>, _address: Option<SyntheticAddress> },
    Pinned(Arc<Session>, Owned<Buffer>),
}

#[derive(Clone, Copy)]
pub struct Request {
    pub backend: Backend,
    pub kind: MemoryKind,
    pub bytes: u64,
}

impl Request {
    /// Whether it takes Intel's flag. A kernel that reaches such a block needs a build option too,
    /// and computes garbage without it.
    pub fn is_oversized(self, features: &Features) -> bool {
        features.is_intel_gpu && self.bytes > features.max_block_bytes
    }

    fn size_flag(self, features: &Features) -> cl::cl_mem_flags {
        if self.is_oversized(features) { CL_MEM_ALLOW_UNRESTRICTED_SIZE_INTEL } else { 0 }
    }

    fn recipe(self, features: &Features, host: u64) -> Recipe {
        let flags = cl::CL_MEM_READ_WRITE | self.size_flag(features);
        let has_address = self.backend == Backend::AddressedBuffer;
        Recipe { flags, bytes: self.bytes, host, has_address }
    }
}

impl Block {
    /// Needs no context.
    pub fn on_heap(request: Request) -> Result<Self> {
        Ok(Self::new(request, (heap::allocate(request.bytes)?, Storage::Heap)))
    }

    pub fn from_driver(
        session: &Arc<Session>,
        features: &Features,
        request: Request,
    ) -> Result<Self> {
        let recipe = request.recipe(features, 0);
        let made = match request.backend {
            Backend::Usm => {
                (allocate_usm(session, features, request)?, Storage::Usm(session.clone()))
            }
            Backend::SystemSvm | Backend::FineSvm | Backend::CoarseSvm => {
                (allocate_svm(session, features, request)?, Storage::Svm(session.clone()))
            }
            Backend::AddressedBuffer | Backend::PlainBuffer => {
                // SAFETY: the recipe has no host memory.
                with_address(unsafe { Buffer::create(session, recipe) }?, recipe)?
            }
            Backend::Pinned => allocate_pinned(session, recipe)?,
        };
        let block = Self::new(request, made);
        if block.is_mapped_svm() {
            block.set_mapped_and_wait(true)?;
        }
        Ok(block)
    }

    /// The request is for a buffer.
    ///
    /// # Safety
    /// The pages are writable, and outlive the block.
    pub unsafe fn import(
        session: &Session,
        features: &Features,
        request: Request,
        pages: u64,
    ) -> Result<Self> {
        let recipe = request.recipe(features, pages);
        let create = if features.arm_imports { Buffer::import_arm } else { Buffer::create };
        // SAFETY: the caller vouches for the pages.
        let mut block =
            Self::new(request, with_address(unsafe { create(session, recipe) }?, recipe)?);
        block.imported_from = Some(pages);
        Ok(block)
    }

    fn new(Request { backend, kind, bytes }: Request, (address, storage): (u64, Storage)) -> Self {
        let (is_mapped_now, view) = Default::default();
        Self { address, bytes, kind, backend, imported_from: None, is_mapped_now, view, storage }
    }

    pub fn pointer(&self) -> *mut c_void {
        self.address as *mut c_void
    }

    pub fn buffer(&self) -> Option<&Buffer> {
        match &self.storage {
            Storage::Buffer { buffer, .. } => Some(buffer),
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
        // OpenCL 3.0, 5.6.1: it must go before the SVM does.
        *self.view.get_mut() = None;
        if !lifetime::is_forked() && *self.is_mapped_now.get_mut() {
            let _ = self.set_mapped_and_wait(false);
        }
        if let (false, Storage::Pinned(session, buffer)) = (lifetime::is_forked(), &self.storage) {
            let queue = &mut *session.mapping_queue.lock();
            let _ = buffer.unmap((session, queue), self.address).and(queue.finish());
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
                Storage::Buffer { .. } | Storage::Pinned(..) => {}
            }
        }
    }
}

fn allocate_usm(session: &Session, features: &Features, request: Request) -> Result<u64> {
    let (usm, flags) =
        (features.usm_access(), [CL_MEM_FLAGS_INTEL, request.size_flag(features), 0]);
    let properties = if request.is_oversized(features) { flags.as_ptr() } else { null() };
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

fn allocate_svm(session: &Session, features: &Features, request: Request) -> Result<u64> {
    let coarse = request.backend == Backend::CoarseSvm;
    let grain = if coarse { 0 } else { cl::CL_MEM_SVM_FINE_GRAIN_BUFFER };
    let flags = cl::CL_MEM_READ_WRITE | grain | request.size_flag(features);
    let (bytes, alignment) = (request.bytes as usize, BLOCK_ALIGNMENT as u32);
    // SAFETY: the context is live.
    let pointer = unsafe { cl3::memory::svm_alloc(session.context.get(), flags, bytes, alignment) };
    // The call gives no code, and its arguments are valid, so it can only have run out.
    pointer.map(|pointer| pointer as u64).map_err(|_| returned_null("clSVMAlloc"))
}

fn allocate_pinned(session: &Arc<Session>, recipe: Recipe) -> Result<(u64, Storage)> {
    let recipe = Recipe { flags: recipe.flags | cl::CL_MEM_ALLOC_HOST_PTR, ..recipe };
    // SAFETY: the recipe has no host memory.
    let buffer = unsafe { Buffer::create(session, recipe) }?;
    let (queue, access) = (&mut *session.mapping_queue.lock(), cl::CL_MAP_READ | cl::CL_MAP_WRITE);
    let address = buffer.map((session, queue), access, (0, recipe.bytes as usize));
    Ok((queue.finish().and(address)?, Storage::Pinned(session.clone(), buffer)))
}

fn with_address(buffer: Owned<Buffer>, recipe: Recipe) -> Result<(u64, Storage)> {
    let synthetic = (!recipe.has_address).then(SyntheticAddress::reserve).transpose()?;
    let address = synthetic.as_ref().map_or_else(|| buffer.device_address(), |it| Ok(it.address()));
    Ok((address?, Storage::Buffer { buffer, _address: synthetic }))
}

fn returned_null(call: &str) -> Error {
    Error::new(ErrorKind::OutOfMemory, format!("{call} returned null"))
}
