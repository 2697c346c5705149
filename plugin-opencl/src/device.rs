//! One open OpenCL device: routes each plugin call to memory, queue or image.

use crate::discovery::Found;
use crate::error::DriverResult;
use crate::memory::Backend;
use crate::queue::Queue;
use ompzc_native::{Namespace, NativeImage, NativeKernel};
use ompzc_plugin_api::{
    Capabilities, Device, Error, ErrorKind, Global, IMMEDIATE_COPY_BYTES, ImageKind, ImageSource,
    InteropHandles, Launch, MemoryKind, Result, Transfer,
};
use opencl3::context::Context;
use std::sync::OnceLock;

/// OpenMP's `omp_ifr_opencl`.
const FOREIGN_RUNTIME_OPENCL: u32 = 3;

pub struct OpenClDevice {
    found: Found,
    backend: Backend,
    /// Made at first need: a native image under zero-copy never has any.
    context: OnceLock<Result<Context>>,
    native_images: Namespace,
}

pub enum Image {
    Native(NativeImage),
}

pub enum Kernel {
    Native(NativeKernel),
}

impl OpenClDevice {
    pub fn open(found: &Found) -> Result<Self> {
        Ok(Self {
            found: found.clone(),
            backend: found.backend.clone()?,
            context: OnceLock::new(),
            native_images: Namespace::default(),
        })
    }

    fn context(&self) -> Result<&Context> {
        let create = || Context::from_device(&self.found.device).during("clCreateContext");
        self.context.get_or_init(create).as_ref().map_err(Clone::clone)
    }

    fn has(&self, capability: Capabilities) -> bool {
        self.found.description.capabilities.contains(capability)
    }

    /// A trip through the driver's queue costs more than a small `memcpy`.
    fn works_in_place(&self, queue: &Queue, bytes: u64) -> bool {
        self.has(Capabilities::IMMEDIATE_COPIES) && bytes <= IMMEDIATE_COPY_BYTES && queue.is_idle()
    }
}

impl Device for OpenClDevice {
    type Queue = Queue;
    type Image = Image;
    type Kernel = Kernel;

    fn allocate(&self, kind: MemoryKind, bytes: u64) -> Result<u64> {
        if kind != MemoryKind::Device && !self.has(Capabilities::HOST_VISIBLE_MEMORY) {
            return Err(Error::new(
                ErrorKind::Unsupported,
                "the device has no host-visible memory",
            ));
        }
        self.backend.allocate(self.context()?, bytes)
    }

    unsafe fn free(&self, _kind: MemoryKind, address: u64) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.backend.free(self.context()?, address) }
    }

    fn create_queue(&self) -> Result<Queue> {
        Ok(Queue::default())
    }

    unsafe fn copy(&self, queue: &mut Queue, transfer: &Transfer) -> Result<()> {
        if self.works_in_place(queue, transfer.bytes) {
            let (from, to) = (transfer.source as *const u8, transfer.destination as *mut u8);
            // SAFETY: the caller's promise; the host may touch fine-grained SVM at any time.
            unsafe { std::ptr::copy_nonoverlapping(from, to, transfer.bytes as usize) };
            return Ok(());
        }
        // SAFETY: the caller's promise.
        unsafe { self.backend.enqueue_copy(queue.for_work(self.context()?)?, transfer) }
    }

    unsafe fn fill(&self, queue: &mut Queue, address: u64, bytes: u64, value: u8) -> Result<()> {
        if self.works_in_place(queue, bytes) {
            // SAFETY: as for `copy`.
            unsafe { std::ptr::write_bytes(address as *mut u8, value, bytes as usize) };
            return Ok(());
        }
        let queue = queue.for_work(self.context()?)?;
        // SAFETY: the caller's promise.
        unsafe { self.backend.enqueue_fill(queue, address, bytes, value) }
    }

    fn finish(&self, queue: &mut Queue) -> Result<()> {
        queue.finish()
    }

    unsafe fn load_image(&self, source: &ImageSource<'_>) -> Result<Image> {
        match source.kind {
            ImageKind::Native if self.has(Capabilities::NATIVE_IMAGES) => {
                // SAFETY: the caller's promise.
                unsafe { self.native_images.load(source) }.map(Image::Native)
            }
            kind => {
                let why = format!("the device cannot run {} images", kind.name());
                Err(Error::new(ErrorKind::Unsupported, why))
            }
        }
    }

    fn find_global(&self, image: &Image, name: &str) -> Result<Option<Global>> {
        match image {
            Image::Native(image) => Ok(image.global(name)),
        }
    }

    fn find_kernel(&self, image: &Image, name: &str) -> Result<Kernel> {
        match image {
            Image::Native(image) => image.kernel(name).map(Kernel::Native),
        }
    }

    unsafe fn launch(&self, queue: &mut Queue, kernel: &Kernel, launch: &Launch<'_>) -> Result<()> {
        match kernel {
            Kernel::Native(kernel) => {
                // After a drained queue, a direct call is `clEnqueueNativeKernel` less its 5-25 us.
                queue.finish()?;
                // SAFETY: the caller's promise.
                unsafe { kernel.call(launch) };
                Ok(())
            }
        }
    }

    fn interop(&self, queue: &mut Queue) -> Result<InteropHandles> {
        let context = self.context()?;
        Ok(InteropHandles {
            foreign_runtime: FOREIGN_RUNTIME_OPENCL,
            vendor_id: self.found.device.vendor_id().during("clGetDeviceInfo")?,
            platform: self.found.platform.id() as u64,
            device: self.found.device.id() as u64,
            context: context.get() as u64,
            queue: queue.hand_out(context)?.get() as u64,
        })
    }
}
