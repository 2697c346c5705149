//! The plugin's side of the C table: decodes each call and hands it to a [`Plugin`].
//!
//! Every function here relies on one promise of the runtime: a handle is one that this table made,
//! of the type that its position says, and not yet dropped.

use crate::abi::{self, Failure, Handle, Header, Status, Table, Text};
use crate::{
    Build, Device, Error, ErrorKind, Event, Global, ImageSource, InteropBuffer, InteropHandles,
    Launch, Options, Plugin, Result, Timing, Transfer,
};
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Exports the entry point for a type that implements [`Plugin`].
#[macro_export]
macro_rules! export_plugin {
    ($plugin:ty) => {
        #[unsafe(no_mangle)]
        pub extern "C" fn ompzc_plugin_table() -> *const $crate::abi::Table {
            static TABLE: $crate::abi::Table = $crate::abi::Table::of::<$plugin>();
            &TABLE
        }
    };
}

impl Table {
    pub const fn of<P: Plugin>() -> Self {
        Self {
            header: Header { version: abi::VERSION, size: size_of::<Self>() as u32 },
            name: Text::new(P::NAME),
            drop_failure,
            start: start::<P>,
            describe: describe::<P>,
            open: open::<P>,
            allocate: allocate::<P::Device>,
            free: free::<P::Device>,
            create_queue: create_queue::<P::Device>,
            drop_queue: drop_object::<<P::Device as Device>::Queue>,
            copy: copy::<P::Device>,
            fill: fill::<P::Device>,
            finish: finish::<P::Device>,
            load_image: load_image::<P::Device>,
            drop_image: drop_object::<<P::Device as Device>::Image>,
            find_global: find_global::<P::Device>,
            find_kernel: find_kernel::<P::Device>,
            drop_kernel: drop_object::<<P::Device as Device>::Kernel>,
            launch: launch::<P::Device>,
            interop: interop::<P::Device>,
            prefetch: prefetch::<P::Device>,
            start_timing: Some(start_timing::<P::Device>),
            stop_timing: Some(stop_timing::<P::Device>),
            take_timing: Some(take_timing::<P::Device>),
            submit: Some(submit::<P::Device>),
            poll_event: Some(poll_event),
            wait_event: Some(wait_event),
            queue_after: Some(queue_after::<P::Device>),
            drop_event: Some(drop_object::<Box<dyn Event>>),
            check_image: Some(check_image::<P>),
            remarks: Some(remarks::<P>),
            check_imports: Some(check_imports::<P::Device>),
            import: Some(import::<P::Device>),
            drop_import: Some(drop_import::<P::Device>),
            interop_buffer: Some(interop_buffer::<P::Device>),
            precompile: Some(precompile::<P::Device>),
            take_build: Some(take_build::<P::Device>),
            plan_launch: Some(plan_launch::<P::Device>),
        }
    }
}

#[repr(C)]
struct OwnedFailure {
    view: Failure,
    message: String,
}

/// Runs one call, and turns its error or panic into a status.
#[inline]
fn guarded(call: impl FnOnce() -> Result<()>) -> Status {
    match catch_unwind(AssertUnwindSafe(call)) {
        Ok(Ok(())) => std::ptr::null_mut(),
        Ok(Err(error)) => failure(error),
        Err(_) => failure(Error::new(ErrorKind::Failed, "the plugin panicked; please report this")),
    }
}

#[cold]
fn failure(Error { kind, message }: Error) -> Status {
    let view = Failure { kind: kind as u32, message: Text::new(&message) };
    Box::into_raw(Box::new(OwnedFailure { view, message })).cast()
}

fn handle<T>(object: T) -> Handle {
    Box::into_raw(Box::new(object)).cast()
}

/// # Safety
/// `handle` is a live `T`.
unsafe fn shared<'a, T>(handle: Handle) -> &'a T {
    // SAFETY: the caller vouches that the handle is a live `T`.
    unsafe { &*handle.cast() }
}

/// # Safety
/// Both handles are live, and this thread alone uses the queue.
unsafe fn with_queue<D: Device>(
    device: Handle,
    queue: Handle,
    call: impl FnOnce(&D, &mut D::Queue) -> Result<()>,
) -> Status {
    // SAFETY: the caller vouches for both handles, and that the queue is this thread's alone.
    let (device, queue) = unsafe { (shared(device), &mut *queue.cast()) };
    guarded(|| call(device, queue))
}

unsafe extern "C" fn drop_failure(status: Status) {
    // SAFETY: every non-null status of this table is a boxed `OwnedFailure`.
    drop(unsafe { Box::from_raw(status.cast::<OwnedFailure>()) });
}

unsafe extern "C" fn drop_object<T>(_device: Handle, object: Handle) -> Status {
    guarded(|| {
        // SAFETY: `handle` boxed this object, and the runtime drops it once.
        drop(unsafe { Box::from_raw(object.cast::<T>()) });
        Ok(())
    })
}

unsafe extern "C" fn start<P: Plugin>(
    options: &abi::Options,
    plugin: &mut Handle,
    devices: &mut usize,
) -> Status {
    guarded(|| {
        let started = P::start(Options { memory: options.memory.try_into()? })?;
        *devices = started.devices().len();
        *plugin = handle(started);
        // No plugin is ever stopped, and a leak checker would report one that the runtime passed over.
        static STARTED: std::sync::Mutex<Vec<usize>> = std::sync::Mutex::new(Vec::new());
        STARTED.lock().unwrap_or_else(|it| it.into_inner()).push(plugin.addr());
        Ok(())
    })
}

unsafe extern "C" fn describe<P: Plugin>(
    plugin: Handle,
    index: usize,
    out: &mut abi::DeviceInfo,
) -> Status {
    guarded(|| {
        // SAFETY: the handle is a live one of this type.
        let info = &unsafe { shared::<P>(plugin) }.devices()[index];
        *out = abi::DeviceInfo {
            name: Text::new(&info.name),
            vendor: Text::new(&info.vendor),
            driver: Text::new(&info.driver),
            memory: Text::new(&info.memory),
            memory_notes: Text::new(&info.memory_notes),
            reach_reason: Text::new(&info.reach_reason),
            total_bytes: info.total_bytes,
            device_type: info.device_type as u32,
            capabilities: info.capabilities.bits(),
        };
        Ok(())
    })
}

unsafe extern "C" fn open<P: Plugin>(plugin: Handle, index: usize, out: &mut Handle) -> Status {
    // SAFETY: the handle is a live one of this type.
    guarded(|| unsafe { shared::<P>(plugin) }.open(index).map(|device| *out = handle(device)))
}

unsafe extern "C" fn check_image<P: Plugin>(
    plugin: Handle,
    index: usize,
    raw: &abi::ImageSource,
) -> Status {
    // SAFETY: the handle is a live one of this type, and the bytes are valid during the call.
    guarded(|| unsafe { shared::<P>(plugin).check_image(index, &image_source(raw)?) })
}

unsafe extern "C" fn remarks<P: Plugin>(plugin: Handle, index: usize, out: &mut Text) -> Status {
    guarded(|| {
        // SAFETY: the handle is a live one of this type.
        *out = Text::new(unsafe { shared::<P>(plugin) }.remarks(index));
        Ok(())
    })
}

unsafe extern "C" fn check_imports<D: Device>(device: Handle) -> Status {
    // SAFETY: the handle is a live one of this type.
    guarded(|| unsafe { shared::<D>(device) }.check_imports())
}

unsafe extern "C" fn import<D: Device>(
    device: Handle,
    pages: u64,
    bytes: u64,
    out: &mut u64,
) -> Status {
    // SAFETY: the handle is live, and the runtime imports only pages that the program has mapped.
    guarded(|| unsafe { shared::<D>(device).import(pages, bytes) }.map(|address| *out = address))
}

unsafe extern "C" fn drop_import<D: Device>(device: Handle, address: u64) -> Status {
    // SAFETY: the handle is live, and no unfinished work uses an import that the runtime drops.
    guarded(|| unsafe { shared::<D>(device).drop_import(address) })
}

unsafe extern "C" fn allocate<D: Device>(
    device: Handle,
    kind: u32,
    bytes: u64,
    out: &mut u64,
) -> Status {
    // SAFETY: the handle is a live one of this type.
    let device = unsafe { shared::<D>(device) };
    guarded(|| device.allocate(kind.try_into()?, bytes).map(|address| *out = address))
}

unsafe extern "C" fn free<D: Device>(device: Handle, kind: u32, address: u64) -> Status {
    // SAFETY: the handles are live, and no unfinished work uses a block that the runtime frees.
    guarded(|| unsafe { shared::<D>(device).free(kind.try_into()?, address) })
}

unsafe extern "C" fn create_queue<D: Device>(device: Handle, out: &mut Handle) -> Status {
    // SAFETY: the handle is a live one of this type.
    guarded(|| unsafe { shared::<D>(device) }.create_queue().map(|queue| *out = handle(queue)))
}

unsafe extern "C" fn copy<D: Device>(device: Handle, queue: Handle, raw: &abi::Transfer) -> Status {
    let &abi::Transfer { destination, source, bytes, direction } = raw;
    // SAFETY: the handles are live, and the runtime keeps both ranges valid.
    unsafe {
        with_queue(device, queue, |device: &D, queue| {
            let direction = direction.try_into()?;
            device.copy(queue, &Transfer { direction, destination, source, bytes })
        })
    }
}

unsafe extern "C" fn fill<D: Device>(
    device: Handle,
    queue: Handle,
    at: u64,
    bytes: u64,
    value: u8,
) -> Status {
    // SAFETY: the handles are live, and the runtime keeps the range valid.
    unsafe { with_queue(device, queue, |device: &D, queue| device.fill(queue, at, bytes, value)) }
}

unsafe extern "C" fn finish<D: Device>(device: Handle, queue: Handle) -> Status {
    // SAFETY: the handles are live, and a queue serves one thread at a time.
    unsafe { with_queue(device, queue, D::finish) }
}

unsafe extern "C" fn submit<D: Device>(
    device: Handle,
    queue: Handle,
    out: &mut abi::Submission,
) -> Status {
    let call = |device: &D, queue: &mut D::Queue| {
        if let Some(event) = device.submit(queue)? {
            let flags = if event.has_output() { abi::Submission::HAS_OUTPUT } else { 0 };
            *out = abi::Submission { event: handle(event), flags };
        }
        Ok(())
    };
    // SAFETY: the handles are live, and a queue serves one thread at a time.
    unsafe { with_queue(device, queue, call) }
}

unsafe extern "C" fn poll_event(_device: Handle, event: Handle, ended: &mut u32) -> Status {
    // SAFETY: the handle is a live one from `submit`.
    let event = unsafe { shared::<Box<dyn Event>>(event) };
    guarded(|| event.poll().map(|has_ended| *ended = has_ended.into()))
}

unsafe extern "C" fn wait_event(_device: Handle, event: Handle) -> Status {
    // SAFETY: the handle is a live one from `submit`.
    let event = unsafe { shared::<Box<dyn Event>>(event) };
    guarded(|| event.wait())
}

unsafe extern "C" fn queue_after<D: Device>(
    device: Handle,
    queue: Handle,
    event: Handle,
) -> Status {
    // SAFETY: the handles are live, and a queue serves one thread at a time.
    unsafe {
        let event = shared::<Box<dyn Event>>(event);
        with_queue(device, queue, |device: &D, queue| device.queue_after(queue, &**event))
    }
}

/// # Safety
/// The image's bytes are valid for as long as `raw` is borrowed.
unsafe fn image_source(raw: &abi::ImageSource) -> Result<ImageSource<'_>> {
    Ok(ImageSource {
        kind: raw.kind.try_into()?,
        // SAFETY: the caller vouches for the bytes.
        bytes: unsafe { abi::slice(raw.data, raw.len) },
        host_address: raw.host_address,
        device_number: raw.device_number,
        device_count: raw.device_count,
    })
}

unsafe extern "C" fn load_image<D: Device>(
    device: Handle,
    raw: &abi::ImageSource,
    out: &mut Handle,
) -> Status {
    // SAFETY: the handles are live, the bytes are valid during the call, and the image's code is
    // the program's own.
    let load = || unsafe { shared::<D>(device).load_image(&image_source(raw)?) };
    guarded(|| load().map(|image| *out = handle(image)))
}

unsafe extern "C" fn precompile<D: Device>(
    device: Handle,
    raw: &abi::ImageSource,
    &abi::Precompilation { jobs, report, context }: &abi::Precompilation,
) -> Status {
    // SAFETY: the handle is live, and the bytes and the context are valid during the call.
    guarded(|| unsafe {
        shared::<D>(device).precompile(&image_source(raw)?, jobs, &mut |it| report(context, &it))
    })
}

unsafe extern "C" fn find_global<D: Device>(
    device: Handle,
    image: Handle,
    name: Text,
    out: &mut Global,
) -> Status {
    // SAFETY: the handles are live, and the name is valid during the call.
    let (device, image, name) = unsafe { (shared::<D>(device), shared(image), name.read()) };
    guarded(|| device.find_global(image, &name).map(|found| *out = found.unwrap_or_default()))
}

unsafe extern "C" fn find_kernel<D: Device>(
    device: Handle,
    image: Handle,
    name: Text,
    out: &mut Handle,
) -> Status {
    // SAFETY: the handles are live, and the name is valid during the call.
    let (device, image, name) = unsafe { (shared::<D>(device), shared(image), name.read()) };
    guarded(|| device.find_kernel(image, &name).map(|kernel| *out = handle(kernel)))
}

unsafe extern "C" fn launch<D: Device>(
    device: Handle,
    queue: Handle,
    kernel: Handle,
    raw: &abi::Launch,
) -> Status {
    // SAFETY: the handles are live, and the runtime passes the arguments that the kernel takes.
    unsafe {
        let arguments = abi::slice(raw.arguments, raw.count);
        let launch = Launch { arguments, geometry: raw.geometry };
        with_queue(device, queue, |device: &D, queue| device.launch(queue, shared(kernel), &launch))
    }
}

unsafe extern "C" fn plan_launch<D: Device>(
    device: Handle,
    queue: Handle,
    kernel: Handle,
    raw: &abi::Launch,
    out: &mut abi::Layout,
) -> Status {
    // SAFETY: the handles are live, and the runtime passes the arguments that the kernel takes.
    unsafe {
        let arguments = abi::slice(raw.arguments, raw.count);
        let launch = Launch { arguments, geometry: raw.geometry };
        with_queue(device, queue, |device: &D, queue| {
            if let Some(it) = device.plan_launch(queue, shared(kernel), &launch)? {
                let shape = abi::Text::new(it.shape);
                *out = abi::Layout { shape, teams: it.teams, threads: it.threads };
            }
            Ok(())
        })
    }
}

unsafe extern "C" fn interop<D: Device>(
    device: Handle,
    queue: Handle,
    out: &mut InteropHandles,
) -> Status {
    let call = |device: &D, queue: &mut D::Queue| device.interop(queue).map(|found| *out = found);
    // SAFETY: the handles are live, and a queue serves one thread at a time.
    unsafe { with_queue(device, queue, call) }
}

unsafe extern "C" fn interop_buffer<D: Device>(
    device: Handle,
    address: u64,
    bytes: u64,
    out: &mut InteropBuffer,
) -> Status {
    // SAFETY: the handle is live, and the program vouches for the range.
    guarded(|| unsafe { shared::<D>(device).interop_buffer(address, bytes) }.map(|it| *out = it))
}

unsafe extern "C" fn prefetch<D: Device>(
    device: Handle,
    queue: Handle,
    at: u64,
    bytes: u64,
) -> Status {
    // SAFETY: the handles are live, and a queue serves one thread at a time.
    unsafe { with_queue(device, queue, |device: &D, queue| device.prefetch(queue, at, bytes)) }
}

unsafe extern "C" fn start_timing<D: Device>(device: Handle, queue: Handle) -> Status {
    // SAFETY: the handles are live, and a queue serves one thread at a time.
    unsafe { with_queue(device, queue, D::start_timing) }
}

unsafe extern "C" fn stop_timing<D: Device>(device: Handle, queue: Handle) -> Status {
    // SAFETY: the handles are live, and a queue serves one thread at a time.
    unsafe { with_queue(device, queue, D::stop_timing) }
}

unsafe extern "C" fn take_timing<D: Device>(
    device: Handle,
    queue: Handle,
    out: &mut Timing,
) -> Status {
    let call = |device: &D, queue: &mut D::Queue| {
        *out = device.take_timing(queue).unwrap_or_default();
        Ok(())
    };
    // SAFETY: the handles are live, and a queue serves one thread at a time.
    unsafe { with_queue(device, queue, call) }
}

unsafe extern "C" fn take_build<D: Device>(device: Handle, out: &mut Build) -> Status {
    guarded(|| {
        // SAFETY: the handle is a live one of this type.
        *out = unsafe { shared::<D>(device) }.take_build().unwrap_or_default();
        Ok(())
    })
}
