//! The contract between the runtime and its device plugins.
//!
//! A plugin is a shared library that exports one function, [`abi::ENTRY_POINT`], which returns a
//! [`abi::Table`]. A plugin written in Rust implements [`Plugin`] and [`Device`] and calls
//! [`export_plugin!`]. The runtime drives any table through [`client`].
//!
//! Plugins allocate, copy, load and run. They know nothing of map types or reference counts.

pub mod abi;
pub mod client;
mod export;
mod size;
mod types;

pub use size::parse_size;
pub use types::*;

/// A source of devices. The runtime starts it once and never stops it.
pub trait Plugin: Sized + Send + Sync + 'static {
    /// The `plugin` of the trace, such as `opencl`.
    const NAME: &'static str;
    type Device: Device;

    /// Finds the devices. A machine without a driver has none; that is no error.
    fn start(options: Options) -> Result<Self>;

    fn devices(&self) -> &[DeviceInfo];

    /// Prepares `devices()[index]` for use.
    fn open(&self, index: usize) -> Result<Self::Device>;

    /// Fails if `devices()[index]` lacks something that one of the image's kernels needs. The
    /// message is a clause about the device, with the remedy if there is one.
    fn check_image(&self, _index: usize, _image: &ImageSource<'_>) -> Result<()> {
        Ok(())
    }

    /// Lines for `ompzc devices`, on what a device lacks or why one is missing. The index after
    /// the last device's stands for the machine.
    fn remarks(&self, _index: usize) -> &str {
        ""
    }
}

fn no_imports() -> Error {
    Error::new(ErrorKind::Unsupported, "the plugin imports no host memory")
}

fn no_buffers() -> Error {
    Error::new(ErrorKind::Unsupported, "the device is not an OpenCL device")
}

/// The end of a submission, which comes after that of all earlier work on its queue. Any thread may
/// use it, whatever has become of the queue.
///
/// Dropping it does not wait. A failure that nobody has read by then goes to the queue's next `finish`.
pub trait Event: std::any::Any + Send + Sync {
    /// Whether the submission has ended. An error means that it has, and failed.
    fn poll(&self) -> Result<bool>;

    /// Waits for the end, and gives the submission's own failure, as often as it is asked.
    fn wait(&self) -> Result<()>;

    /// Whether one of its kernels may print or fail an assertion. The program learns of either only
    /// once the submission has been seen to end.
    fn has_output(&self) -> bool;
}

/// An open device. Any thread may call any method, but a queue serves one thread at a time.
///
/// Work on one queue happens in order. It may still be running when the method returns, until
/// [`Device::finish`] or the end of its submission. "Until the queue is finished" below means either.
pub trait Device: Send + Sync + 'static {
    type Queue: Send;
    type Image: Send + Sync;
    type Kernel: Send + Sync;

    /// Returns the device address of a block aligned to [`BLOCK_ALIGNMENT`]. `bytes` is not 0.
    fn allocate(&self, kind: MemoryKind, bytes: u64) -> Result<u64>;

    /// # Safety
    /// `address` came from `allocate` with this `kind`, and no unfinished work uses the block.
    unsafe fn free(&self, kind: MemoryKind, address: u64) -> Result<()>;

    /// Finds out whether the device would really use imported pages in place. It fails with
    /// [`ErrorKind::Unsupported`] if not.
    fn check_imports(&self) -> Result<()> {
        Err(no_imports())
    }

    /// Returns the device address of whole pages of the host's, with their present contents. Each
    /// side is sure to see the other's later writes only after a `copy` between the two addresses
    /// of the same bytes.
    ///
    /// # Safety
    /// The pages are writable, belong to no other import, and stay until `drop_import` returns.
    unsafe fn import(&self, _pages: u64, _bytes: u64) -> Result<u64> {
        Err(no_imports())
    }

    /// Returns once the driver has let go of the pages.
    ///
    /// # Safety
    /// `address` came from `import`, and no unfinished work reads or writes there.
    unsafe fn drop_import(&self, _address: u64) -> Result<()> {
        Err(no_imports())
    }

    fn create_queue(&self) -> Result<Self::Queue>;

    /// # Safety
    /// Both ranges are valid and disjoint, and stay valid until the queue is finished.
    unsafe fn copy(&self, queue: &mut Self::Queue, transfer: &Transfer) -> Result<()>;

    /// # Safety
    /// The range is device memory, and stays valid until the queue is finished.
    unsafe fn fill(
        &self,
        queue: &mut Self::Queue,
        address: u64,
        bytes: u64,
        value: u8,
    ) -> Result<()>;

    /// Waits for all work on the queue. Even after a failure, none of it is still running.
    fn finish(&self, queue: &mut Self::Queue) -> Result<()>;

    /// Makes one submission of the work queued since the last `submit` or `finish`, and starts it
    /// without waiting. `None` means that all of the queue's work has ended.
    fn submit(&self, queue: &mut Self::Queue) -> Result<Option<Box<dyn Event>>> {
        self.finish(queue).map(|()| None)
    }

    /// Holds back the queue's later work until `event`, which is one of this device's, has ended.
    /// The event's failure is not this call's.
    fn queue_after(&self, _queue: &mut Self::Queue, event: &dyn Event) -> Result<()> {
        let _ = event.wait();
        Ok(())
    }

    /// Makes this device's own instance of an image, with its globals initialised.
    ///
    /// # Safety
    /// The image's code is trusted: its constructors run.
    unsafe fn load_image(&self, source: &ImageSource<'_>) -> Result<Self::Image>;

    /// Stores whatever spares later runs of the image a compilation, with at most `jobs` under way
    /// at a time. It runs none of the image's code.
    fn precompile(
        &self,
        _source: &ImageSource<'_>,
        _jobs: usize,
        _report: &mut dyn FnMut(Progress),
    ) -> Result<()> {
        Ok(())
    }

    /// `None` when the image has no such variable.
    fn find_global(&self, image: &Self::Image, name: &str) -> Result<Option<Global>>;

    /// The kernel is dropped before its image.
    fn find_kernel(&self, image: &Self::Image, name: &str) -> Result<Self::Kernel>;

    /// # Safety
    /// The arguments are those that the kernel was compiled for, and the memory they lead to stays
    /// valid until the queue is finished.
    unsafe fn launch(
        &self,
        queue: &mut Self::Queue,
        kernel: &Self::Kernel,
        launch: &Launch<'_>,
    ) -> Result<()>;

    /// Does all that [`Device::launch`] would, building the kernel too, but queues no kernel. `None`
    /// if the plugin does not choose the teams and threads.
    ///
    /// # Safety
    /// As for [`Device::launch`].
    unsafe fn plan_launch(
        &self,
        _queue: &mut Self::Queue,
        _kernel: &Self::Kernel,
        _launch: &Launch<'_>,
    ) -> Result<Option<Layout>> {
        Ok(None)
    }

    /// The driver's own objects, for `interop`. From now on `finish` also covers whatever the
    /// program puts on the queue.
    fn interop(&self, _queue: &mut Self::Queue) -> Result<InteropHandles> {
        Ok(InteropHandles::default())
    }

    /// An OpenCL buffer that is these bytes themselves, not a copy.
    ///
    /// # Safety
    /// Kernels can use the range for as long as the program uses the buffer.
    unsafe fn interop_buffer(&self, _address: u64, _bytes: u64) -> Result<InteropBuffer> {
        Err(no_buffers())
    }

    /// A hint that kernels are about to use this host range in place.
    fn prefetch(&self, _queue: &mut Self::Queue, _address: u64, _bytes: u64) -> Result<()> {
        Ok(())
    }

    /// Starts timing what is put on the queue from now until `stop_timing`. Neither waits.
    fn start_timing(&self, _queue: &mut Self::Queue) -> Result<()> {
        Ok(())
    }

    fn stop_timing(&self, _queue: &mut Self::Queue) -> Result<()> {
        Ok(())
    }

    /// The oldest timing not yet taken, once the queue is finished. `None` if the device did not
    /// measure it, as when the work was done on the calling thread.
    fn take_timing(&self, _queue: &mut Self::Queue) -> Option<Timing> {
        None
    }

    /// What this thread's `load_image` and `launch` have spent on building since it last asked. No
    /// timing includes that time.
    fn take_build(&self) -> Option<Build> {
        None
    }
}
