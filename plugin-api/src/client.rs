//! The runtime's side of the C table: owning types whose methods return `Result`.
//!
//! Each call into the table relies on the table keeping the contract, which the caller of
//! [`Plugin::start`] vouches for, and on these types holding only live handles of that table.

use crate::abi::{self, Handle, Status, Table, Text};
use crate::{
    Build, Capabilities, DeviceInfo, Error, ErrorKind, Global, ImageSource, InteropBuffer,
    InteropHandles, Launch, MemoryKind, Options, Progress, Result, Timing, Transfer,
};
use std::ptr::null_mut;
use std::sync::Arc;

#[derive(Clone, Copy)]
struct Object {
    table: &'static Table,
    handle: Handle,
}

// SAFETY: the contract lets any thread use any handle.
unsafe impl Send for Object {}
// SAFETY: the contract lets threads share any handle but a queue, whose methods take `&mut self`.
unsafe impl Sync for Object {}

impl Object {
    #[inline]
    fn check(self, status: Status) -> Result<()> {
        if status.is_null() { Ok(()) } else { Err(self.take_failure(status)) }
    }

    #[cold]
    fn take_failure(self, status: Status) -> Error {
        // SAFETY: a non-null status is a valid failure until it is dropped.
        unsafe {
            let kind = (*status).kind.try_into().unwrap_or(ErrorKind::Failed);
            let error = Error::new(kind, (*status).message.read());
            (self.table.drop_failure)(status);
            error
        }
    }

    /// The handle that `call` produces.
    fn produce(self, call: impl FnOnce(&mut Handle) -> Status) -> Result<Self> {
        let mut handle = null_mut();
        self.check(call(&mut handle))?;
        Ok(Self { handle, ..self })
    }
}

/// An object of a device that is released when dropped.
struct Owned {
    device: Object,
    object: Object,
    release: unsafe extern "C" fn(Handle, Handle) -> Status,
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: `release` is the table's function for this type, and runs once.
        let status = unsafe { (self.release)(self.device.handle, self.object.handle) };
        // Nobody can act on a failed release.
        let _ = self.device.check(status);
    }
}

#[derive(Debug, thiserror::Error)]
pub enum TableError {
    #[error("it returned no function table")]
    Null,
    #[error("it speaks plugin interface {0}, and this runtime speaks {v}", v = abi::VERSION)]
    Version(u32),
    #[error("its function table has {0} bytes, fewer than the {n} needed", n = Table::REQUIRED_BYTES)]
    Short(u32),
    #[error("it has some of the five functions for submissions and events, but not all")]
    PartialEvents,
}

/// Checks what an entry point returned.
///
/// # Safety
/// `table` is null, or starts with a truthful header and lives for ever.
pub unsafe fn accept(table: *const Table) -> std::result::Result<&'static Table, TableError> {
    // SAFETY: the caller vouches for a header behind any table that is not null.
    let header = unsafe { table.cast::<abi::Header>().as_ref() }.ok_or(TableError::Null)?;
    if header.version != abi::VERSION {
        return Err(TableError::Version(header.version));
    }
    if (header.size as usize) < Table::REQUIRED_BYTES {
        return Err(TableError::Short(header.size));
    }
    let whole = Box::leak(Box::new(std::mem::MaybeUninit::<Table>::zeroed()));
    let bytes = size_of::<Table>().min(header.size as usize);
    // SAFETY: the header vouches for those bytes, and zero is `None` in each field that they leave.
    let table = unsafe {
        whole.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(table.cast(), bytes);
        whole.assume_init_ref()
    };
    match table.submit.is_some() && EventFunctions::of(table).is_none() {
        true => Err(TableError::PartialEvents),
        false => Ok(table),
    }
}

/// The optional functions for submissions, of which a plugin has all or none.
#[derive(Clone, Copy)]
struct EventFunctions {
    submit: unsafe extern "C" fn(Handle, Handle, &mut abi::Submission) -> Status,
    poll: unsafe extern "C" fn(Handle, Handle, &mut u32) -> Status,
    wait: unsafe extern "C" fn(Handle, Handle) -> Status,
    queue_after: unsafe extern "C" fn(Handle, Handle, Handle) -> Status,
    release: unsafe extern "C" fn(Handle, Handle) -> Status,
}

impl EventFunctions {
    #[inline]
    fn of(table: &Table) -> Option<Self> {
        Some(Self {
            submit: table.submit?,
            poll: table.poll_event?,
            wait: table.wait_event?,
            queue_after: table.queue_after?,
            release: table.drop_event?,
        })
    }
}

pub struct Plugin {
    object: Object,
    pub name: String,
    pub devices: Vec<DeviceInfo>,
}

impl Plugin {
    /// # Safety
    /// The table's functions keep the contract.
    pub unsafe fn start(table: &'static Table, options: Options) -> Result<Self> {
        let options = abi::Options { memory: options.memory as u32 };
        let mut count = 0;
        let object = Object { table, handle: null_mut() }
            // SAFETY: the caller vouches that the table keeps the contract.
            .produce(|out| unsafe { (table.start)(&options, out, &mut count) })?;
        let devices = (0..count).map(|index| describe(object, index)).collect::<Result<_>>()?;
        // SAFETY: the name lives as long as the table.
        Ok(Self { object, name: unsafe { table.name.read() }.into_owned(), devices })
    }

    pub fn open(&self, index: usize) -> Result<Device> {
        let Object { table, handle } = self.object;
        // SAFETY: the handles are live ones of this function's table.
        self.object.produce(|out| unsafe { (table.open)(handle, index, out) }).map(Device)
    }

    /// See [`crate::Plugin::check_image`].
    pub fn check_image(&self, index: usize, image: &ImageSource<'_>) -> Result<()> {
        let Some(check) = self.object.table.check_image else { return Ok(()) };
        // SAFETY: the handles are live ones of this function's table.
        self.object.check(unsafe { check(self.object.handle, index, &raw_source(image)) })
    }

    /// See [`crate::Plugin::remarks`].
    pub fn remarks(&self, index: usize) -> String {
        let (Object { table, handle }, mut text) = (self.object, Text::default());
        // SAFETY: the handles are live ones of this function's table, and so is the text.
        unsafe {
            let _ = table.remarks.map(|ask| self.object.check(ask(handle, index, &mut text)));
            text.read().into_owned()
        }
    }
}

fn raw_source(source: &ImageSource<'_>) -> abi::ImageSource {
    abi::ImageSource {
        data: source.bytes.as_ptr(),
        len: source.bytes.len(),
        host_address: source.host_address,
        kind: source.kind as u32,
        device_number: source.device_number,
        device_count: source.device_count,
    }
}

fn describe(plugin: Object, index: usize) -> Result<DeviceInfo> {
    let mut raw = abi::DeviceInfo::default();
    // SAFETY: the handles are live ones of this function's table.
    plugin.check(unsafe { (plugin.table.describe)(plugin.handle, index, &mut raw) })?;
    // SAFETY: a description's texts live as long as the plugin.
    let own = |text: Text| unsafe { text.read() }.into_owned();
    Ok(DeviceInfo {
        name: own(raw.name),
        vendor: own(raw.vendor),
        driver: own(raw.driver),
        device_type: raw.device_type.try_into()?,
        capabilities: Capabilities::from_bits_truncate(raw.capabilities),
        memory: own(raw.memory),
        memory_notes: own(raw.memory_notes),
        reach_reason: own(raw.reach_reason),
        total_bytes: raw.total_bytes,
    })
}

/// An open device. It is never closed.
#[derive(Clone, Copy)]
pub struct Device(Object);

impl Device {
    pub fn allocate(self, kind: MemoryKind, bytes: u64) -> Result<u64> {
        let (Object { table, handle }, mut address) = (self.0, 0);
        // SAFETY: the handles are live ones of this function's table.
        self.0.check(unsafe { (table.allocate)(handle, kind as u32, bytes, &mut address) })?;
        Ok(address)
    }

    /// # Safety
    /// See [`crate::Device::free`].
    pub unsafe fn free(self, kind: MemoryKind, address: u64) -> Result<()> {
        // SAFETY: the handles are live, and the caller vouches that the block is unused.
        self.0.check(unsafe { (self.0.table.free)(self.0.handle, kind as u32, address) })
    }

    /// See [`crate::Device::check_imports`].
    pub fn check_imports(self) -> Result<()> {
        let check = self.0.table.check_imports.ok_or_else(crate::no_imports)?;
        // SAFETY: the handles are live ones of this function's table.
        self.0.check(unsafe { check(self.0.handle) })
    }

    /// # Safety
    /// See [`crate::Device::import`].
    pub unsafe fn import(self, pages: u64, bytes: u64) -> Result<u64> {
        let (import, mut address) = (self.0.table.import.ok_or_else(crate::no_imports)?, 0);
        // SAFETY: the handles are live, and the caller vouches for the pages.
        self.0.check(unsafe { import(self.0.handle, pages, bytes, &mut address) })?;
        Ok(address)
    }

    /// # Safety
    /// See [`crate::Device::drop_import`].
    pub unsafe fn drop_import(self, address: u64) -> Result<()> {
        let drop_import = self.0.table.drop_import.ok_or_else(crate::no_imports)?;
        // SAFETY: the handles are live, and the caller vouches that the import is unused.
        self.0.check(unsafe { drop_import(self.0.handle, address) })
    }

    /// # Safety
    /// See [`crate::Device::interop_buffer`].
    pub unsafe fn interop_buffer(self, address: u64, bytes: u64) -> Result<InteropBuffer> {
        let ask = self.0.table.interop_buffer.ok_or_else(crate::no_buffers)?;
        let mut found = InteropBuffer::default();
        // SAFETY: the handles are live, and the caller vouches for the range.
        self.0.check(unsafe { ask(self.0.handle, address, bytes, &mut found) }).map(|()| found)
    }

    /// See [`crate::Device::precompile`].
    pub fn precompile<F: FnMut(Progress)>(
        self,
        source: &ImageSource<'_>,
        jobs: usize,
        mut report: F,
    ) -> Result<()> {
        unsafe extern "C" fn forward<F: FnMut(Progress)>(context: Handle, progress: &Progress) {
            // SAFETY: the context is the closure below, which lasts as long as the call.
            unsafe { (*context.cast::<F>())(*progress) }
        }
        let Some(precompile) = self.0.table.precompile else { return Ok(()) };
        let context = (&raw mut report).cast();
        let request = abi::Precompilation { jobs, report: forward::<F>, context };
        // SAFETY: the handles are live ones of this function's table.
        self.0.check(unsafe { precompile(self.0.handle, &raw_source(source), &request) })
    }

    /// See [`crate::Device::take_build`].
    #[inline]
    pub fn take_build(self) -> Option<Build> {
        let (take, mut build) = (self.0.table.take_build?, Build::default());
        // SAFETY: the handles are live ones of this function's table.
        self.0.check(unsafe { take(self.0.handle, &mut build) }).ok()?;
        (build.duration_ns > 0).then_some(build)
    }

    /// Without them, [`Queue::submit`] always waits.
    pub fn has_events(self) -> bool {
        EventFunctions::of(self.0.table).is_some()
    }

    pub fn create_queue(self) -> Result<Queue> {
        let Object { table, handle } = self.0;
        // SAFETY: the handles are live ones of this function's table.
        let object = self.0.produce(|out| unsafe { (table.create_queue)(handle, out) })?;
        Ok(Queue(Owned { device: self.0, object, release: table.drop_queue }))
    }

    /// # Safety
    /// See [`crate::Device::load_image`].
    pub unsafe fn load_image(self, source: &ImageSource<'_>) -> Result<Arc<Image>> {
        let Object { table, handle } = self.0;
        let raw = raw_source(source);
        // SAFETY: the handles are live, and the caller trusts the image's code.
        let object = self.0.produce(|out| unsafe { (table.load_image)(handle, &raw, out) })?;
        Ok(Arc::new(Image(Owned { device: self.0, object, release: table.drop_image })))
    }
}

pub struct Image(Owned);

impl Image {
    pub fn find_global(&self, name: &str) -> Result<Option<Global>> {
        let (Owned { device, object, .. }, mut global) = (&self.0, Global::default());
        // SAFETY: the handles are live ones of this function's table.
        device.check(unsafe {
            (device.table.find_global)(device.handle, object.handle, Text::new(name), &mut global)
        })?;
        Ok((global.address != 0).then_some(global))
    }

    pub fn find_kernel(self: &Arc<Self>, name: &str) -> Result<Kernel> {
        let Owned { device, object: image, .. } = self.0;
        // SAFETY: the handles are live ones of this function's table.
        let object = device.produce(|out| unsafe {
            (device.table.find_kernel)(device.handle, image.handle, Text::new(name), out)
        })?;
        let owned = Owned { device, object, release: device.table.drop_kernel };
        Ok(Kernel { owned, _image: Arc::clone(self) })
    }
}

pub struct Kernel {
    // Fields drop in order: the kernel goes before its image.
    owned: Owned,
    _image: Arc<Image>,
}

/// See [`crate::Event`].
pub struct Event {
    owned: Owned,
    functions: EventFunctions,
    has_output: bool,
}

impl Event {
    /// See [`crate::Event::has_output`].
    pub fn has_output(&self) -> bool {
        self.has_output
    }

    /// Whether the submission has ended. An error means that it has, and failed.
    #[inline]
    pub fn poll(&self) -> Result<bool> {
        let (Owned { device, object, .. }, mut ended) = (&self.owned, 0);
        // SAFETY: the handles are live ones of this function's table.
        device.check(unsafe { (self.functions.poll)(device.handle, object.handle, &mut ended) })?;
        Ok(ended != 0)
    }

    #[inline]
    pub fn wait(&self) -> Result<()> {
        let Owned { device, object, .. } = &self.owned;
        // SAFETY: the handles are live ones of this function's table.
        device.check(unsafe { (self.functions.wait)(device.handle, object.handle) })
    }
}

pub struct Queue(Owned);

impl Queue {
    #[inline]
    fn call(&mut self, call: impl FnOnce(&Table, Handle, Handle) -> Status) -> Result<()> {
        let Owned { device, object, .. } = self.0;
        device.check(call(device.table, device.handle, object.handle))
    }

    /// # Safety
    /// See [`crate::Device::copy`].
    #[inline]
    pub unsafe fn copy(&mut self, transfer: Transfer) -> Result<()> {
        let Transfer { direction, destination, source, bytes } = transfer;
        let raw = abi::Transfer { destination, source, bytes, direction: direction as u32 };
        // SAFETY: the handles are live, and the caller keeps both ranges valid.
        self.call(|table, device, queue| unsafe { (table.copy)(device, queue, &raw) })
    }

    /// # Safety
    /// See [`crate::Device::fill`].
    pub unsafe fn fill(&mut self, address: u64, bytes: u64, value: u8) -> Result<()> {
        // SAFETY: the handles are live, and the caller keeps the range valid.
        self.call(|table, device, queue| unsafe {
            (table.fill)(device, queue, address, bytes, value)
        })
    }

    /// # Safety
    /// See [`crate::Device::launch`]; the kernel belongs to this queue's device.
    #[inline]
    pub unsafe fn launch(&mut self, kernel: &Kernel, launch: &Launch<'_>) -> Result<()> {
        let &Launch { arguments, geometry } = launch;
        let raw = abi::Launch { arguments: arguments.as_ptr(), count: arguments.len(), geometry };
        let kernel = kernel.owned.object.handle;
        // SAFETY: the handles are live, and the caller vouches for the arguments.
        self.call(|table, device, queue| unsafe { (table.launch)(device, queue, kernel, &raw) })
    }

    /// # Safety
    /// As for [`Self::launch`].
    pub unsafe fn plan_launch(
        &mut self,
        kernel: &Kernel,
        launch: &Launch<'_>,
    ) -> Result<Option<crate::Layout>> {
        let Some(plan) = self.0.device.table.plan_launch else { return Ok(None) };
        let &Launch { arguments, geometry } = launch;
        let raw = abi::Launch { arguments: arguments.as_ptr(), count: arguments.len(), geometry };
        let (kernel, mut layout) = (kernel.owned.object.handle, abi::Layout::default());
        // SAFETY: the handles are live, and the caller vouches for the arguments.
        self.call(|_, device, queue| unsafe { plan(device, queue, kernel, &raw, &mut layout) })?;
        // SAFETY: the text lives as long as the plugin, which is never unloaded.
        let shape = str::from_utf8(unsafe { abi::slice(layout.shape.data, layout.shape.len) });
        let shape = shape.ok().filter(|it| !it.is_empty());
        Ok(shape.map(|shape| crate::Layout { shape, teams: layout.teams, threads: layout.threads }))
    }

    #[inline]
    pub fn finish(&mut self) -> Result<()> {
        // SAFETY: the handles are live ones of this function's table.
        self.call(|table, device, queue| unsafe { (table.finish)(device, queue) })
    }

    /// See [`crate::Device::submit`]. For a plugin without events, this is `finish`.
    #[inline]
    pub fn submit(&mut self) -> Result<Option<Event>> {
        let Owned { device, object: queue, .. } = self.0;
        let Some(functions) = EventFunctions::of(device.table) else {
            return self.finish().map(|()| None);
        };
        let mut out = abi::Submission { event: null_mut(), flags: 0 };
        // SAFETY: the handles are live ones of this function's table.
        device.check(unsafe { (functions.submit)(device.handle, queue.handle, &mut out) })?;
        let (object, release) = (Object { handle: out.event, ..device }, functions.release);
        let has_output = out.flags & abi::Submission::HAS_OUTPUT != 0;
        let event = || Event { owned: Owned { device, object, release }, functions, has_output };
        Ok((!out.event.is_null()).then(event))
    }

    /// See [`crate::Device::queue_after`]. The host itself waits for an event of another device.
    pub fn wait_for(&mut self, event: &Event) -> Result<()> {
        let (Owned { device, object, .. }, own) = (&event.owned, self.0.device);
        if device.handle != own.handle || !std::ptr::eq(device.table, own.table) {
            let _ = event.wait();
            return Ok(());
        }
        let after = event.functions.queue_after;
        // SAFETY: the handles are live ones of this function's table, and of one device.
        self.call(|_, device, queue| unsafe { after(device, queue, object.handle) })
    }

    #[inline]
    pub fn device(&self) -> Device {
        Device(self.0.device)
    }

    pub fn interop(&mut self) -> Result<InteropHandles> {
        let mut handles = InteropHandles::default();
        // SAFETY: the handles are live ones of this function's table.
        self.call(|table, device, queue| unsafe { (table.interop)(device, queue, &mut handles) })?;
        Ok(handles)
    }

    pub fn prefetch(&mut self, address: u64, bytes: u64) -> Result<()> {
        // SAFETY: the handles are live, and a hint touches no memory.
        self.call(|table, device, queue| unsafe { (table.prefetch)(device, queue, address, bytes) })
    }

    pub fn start_timing(&mut self) -> Result<()> {
        let Some(start) = self.0.device.table.start_timing else { return Ok(()) };
        // SAFETY: the handles are live ones of this function's table.
        self.call(|_, device, queue| unsafe { start(device, queue) })
    }

    pub fn stop_timing(&mut self) -> Result<()> {
        let Some(stop) = self.0.device.table.stop_timing else { return Ok(()) };
        // SAFETY: the handles are live ones of this function's table.
        self.call(|_, device, queue| unsafe { stop(device, queue) })
    }

    pub fn take_timing(&mut self) -> Option<Timing> {
        let (take, mut timing) = (self.0.device.table.take_timing?, Timing::default());
        // SAFETY: the handles are live ones of this function's table.
        self.call(|_, device, queue| unsafe { take(device, queue, &mut timing) }).ok()?;
        (timing.duration_ns > 0).then_some(timing)
    }
}
