//! One open OpenCL device: routes each plugin call to memory, queue or image.

use crate::discovery::Found;
use crate::error::DriverResult;
use crate::kernels::{self, SourceImage, SourceKernel};
use crate::memory::Memory;
use crate::queue::{Queue, SubmissionEvent};
use ompzc_native::{Namespace, NativeImage, NativeKernel};
use ompzc_plugin_api::{
    Build, Capabilities, Device, Error, ErrorKind, Event, Global, ImageKind, ImageSource,
    InteropHandles, Launch, MemoryKind, Result, Timing, Transfer,
};
use std::any::Any;
use std::sync::Arc;

pub struct OpenClDevice {
    found: Found,
    memory: Arc<Memory>,
    native_images: Namespace,
}

pub enum Image {
    Native(NativeImage),
    Source(Arc<SourceImage>),
}

pub enum Kernel {
    Native(NativeKernel),
    Source(SourceKernel),
}

impl OpenClDevice {
    pub fn open(found: &Found) -> Result<Self> {
        Ok(Self {
            found: found.clone(),
            memory: Arc::new(Memory::new(
                found.platform,
                found.device,
                found.features,
                found.choice.clone()?,
            )),
            native_images: Namespace::default(),
        })
    }

    fn has(&self, capability: Capabilities) -> bool {
        self.found.description.capabilities.contains(capability)
    }
}

impl Device for OpenClDevice {
    type Queue = Queue;
    type Image = Image;
    type Kernel = Kernel;

    fn allocate(&self, kind: MemoryKind, bytes: u64) -> Result<u64> {
        self.memory.allocate(kind, bytes)
    }

    unsafe fn free(&self, _kind: MemoryKind, address: u64) -> Result<()> {
        // SAFETY: the caller vouches that no unfinished work uses the block.
        unsafe { self.memory.free(address) }
    }

    fn check_imports(&self) -> Result<()> {
        self.memory.check_imports()
    }

    unsafe fn import(&self, pages: u64, bytes: u64) -> Result<u64> {
        // SAFETY: the caller vouches for the pages.
        unsafe { self.memory.import(pages, bytes) }
    }

    unsafe fn drop_import(&self, address: u64) -> Result<()> {
        // SAFETY: the caller vouches that no unfinished work uses the import.
        unsafe { self.memory.drop_import(address) }
    }

    fn create_queue(&self) -> Result<Queue> {
        Ok(Queue::new(&self.memory))
    }

    unsafe fn copy(&self, queue: &mut Queue, transfer: &Transfer) -> Result<()> {
        // SAFETY: the caller keeps both ranges valid until the copy has ended.
        unsafe { self.memory.copy(queue.commands(), transfer) }
    }

    unsafe fn fill(&self, queue: &mut Queue, address: u64, bytes: u64, value: u8) -> Result<()> {
        // SAFETY: the caller keeps the range valid until the fill has ended.
        unsafe { self.memory.fill(queue.commands(), address, bytes, value) }
    }

    fn prefetch(&self, queue: &mut Queue, address: u64, bytes: u64) -> Result<()> {
        self.memory.prefetch(queue.commands(), address, bytes)
    }

    fn start_timing(&self, queue: &mut Queue) -> Result<()> {
        queue.commands().start_timing()
    }

    fn stop_timing(&self, queue: &mut Queue) -> Result<()> {
        queue.commands().stop_timing()
    }

    fn take_timing(&self, queue: &mut Queue) -> Option<Timing> {
        queue.commands().take_timing()
    }

    fn take_build(&self) -> Option<Build> {
        kernels::build_time::take()
    }

    fn finish(&self, queue: &mut Queue) -> Result<()> {
        queue.finish()
    }

    fn submit(&self, queue: &mut Queue) -> Result<Option<Box<dyn Event>>> {
        Ok(queue.submit()?.map(|event| Box::new(event) as _))
    }

    fn queue_after(&self, queue: &mut Queue, event: &dyn Event) -> Result<()> {
        let foreign = || Error::new(ErrorKind::Failed, "the event is not one of this plugin's");
        queue.after((event as &dyn Any).downcast_ref::<SubmissionEvent>().ok_or_else(foreign)?)
    }

    unsafe fn load_image(&self, source: &ImageSource<'_>) -> Result<Image> {
        match source.kind {
            ImageKind::Native if self.has(Capabilities::NATIVE_IMAGES) => {
                // SAFETY: the caller trusts the image's code.
                unsafe { self.native_images.load(source) }.map(Image::Native)
            }
            ImageKind::OpenCl => {
                kernels::load(&self.found, &self.memory, source).map(Image::Source)
            }
            kind => {
                let why = format!("the device cannot run {} images", kind.name());
                Err(Error::new(ErrorKind::Unsupported, why))
            }
        }
    }

    fn precompile(
        &self,
        source: &ImageSource<'_>,
        jobs: usize,
        report: &mut dyn FnMut(ompzc_plugin_api::Progress),
    ) -> Result<()> {
        match source.kind {
            ImageKind::Native => Ok(()),
            ImageKind::OpenCl => {
                kernels::precompile((&self.found, &self.memory), source.bytes, jobs, report)
            }
        }
    }

    fn find_global(&self, image: &Image, name: &str) -> Result<Option<Global>> {
        match image {
            Image::Native(image) => Ok(image.global(name)),
            Image::Source(image) => Ok(image.global(name)),
        }
    }

    fn find_kernel(&self, image: &Image, name: &str) -> Result<Kernel> {
        match image {
            Image::Native(image) => image.kernel(name).map(Kernel::Native),
            Image::Source(image) => SourceKernel::find(image, name).map(Kernel::Source),
        }
    }

    unsafe fn launch(&self, queue: &mut Queue, kernel: &Kernel, launch: &Launch<'_>) -> Result<()> {
        match kernel {
            Kernel::Native(kernel) => {
                // After a drained queue, a direct call is `clEnqueueNativeKernel` less its 5-25 us.
                queue.finish()?;
                // SAFETY: the caller vouches for the arguments and the memory that they lead to.
                unsafe { kernel.call(launch) };
                Ok(())
            }
            // SAFETY: the caller vouches for the arguments and the memory that they lead to.
            Kernel::Source(kernel) => unsafe { kernel.launch(&self.memory, queue, launch) },
        }
    }

    unsafe fn plan_launch(
        &self,
        queue: &mut Queue,
        kernel: &Kernel,
        launch: &Launch<'_>,
    ) -> Result<Option<ompzc_plugin_api::Layout>> {
        let Kernel::Source(kernel) = kernel else { return Ok(None) };
        // SAFETY: the caller vouches for the arguments and the memory that they lead to.
        unsafe { kernel.layout(&self.memory, queue, launch) }.map(Some)
    }

    unsafe fn interop_buffer(
        &self,
        address: u64,
        bytes: u64,
    ) -> Result<ompzc_plugin_api::InteropBuffer> {
        // SAFETY: the caller vouches for the range.
        unsafe { self.memory.buffer_for_program(address, bytes) }
    }

    fn interop(&self, queue: &mut Queue) -> Result<InteropHandles> {
        let context = self.memory.export()?;
        Ok(InteropHandles {
            foreign_runtime: InteropHandles::OPENCL,
            vendor_id: self.found.device.vendor_id().during("clGetDeviceInfo")?,
            platform: self.found.platform.id() as u64,
            device: self.found.device.id() as u64,
            context: context.get() as u64,
            queue: queue.commands().export(context)? as u64,
        })
    }
}
