//! `interop`: hands the program the driver's own platform, device, context and queue.

use super::decode::Pointer;
use super::guard::{Ident, guarded, guarded_at, location};
use crate::base::error::Result;
use crate::device::Device;
use crate::manager::devices;
use crate::os::libomp::{self, Dependence};
use ompzc_plugin_api::{InteropHandles, client};
use std::ffi::{CStr, c_char, c_int};
use std::ptr::{null, null_mut};

/// clang's code for `init(targetsync: ...)`.
const TARGET_SYNC: i32 = 2;

// `omp_interop_rc_t`.
const NO_VALUE: c_int = 1;
const FOUND: c_int = 0;
const EMPTY: c_int = -1;
const OUT_OF_RANGE: c_int = -2;
const IS_INTEGER: c_int = -3;
const IS_POINTER: c_int = -4;
const IS_TEXT: c_int = -5;

/// The name and C type of each `omp_interop_property_t`, from -1 downwards.
const PROPERTIES: [(&CStr, &CStr); 9] = [
    (c"fr_id", c"omp_interop_fr_t"),
    (c"fr_name", c"const char *"),
    (c"vendor", c"int"),
    (c"vendor_name", c"const char *"),
    (c"device_num", c"int"),
    (c"platform", c"cl_platform_id"),
    (c"device", c"cl_device_id"),
    (c"device_context", c"cl_context"),
    (c"targetsync", c"cl_command_queue"),
];

pub struct Interop {
    device: &'static Device,
    queue: client::Queue,
    handles: InteropHandles,
}

/// `None` where this object has no such value.
enum Value {
    Integer(Option<isize>),
    Text(Option<&'static CStr>),
    Pointer(u64),
}

impl Interop {
    fn new(device: &'static Device, with_queue: bool) -> Result<Self> {
        let mut queue = device.open_interop()?;
        let handles =
            queue.interop().map_err(|cause| device.description.failure("start interop", cause))?;
        let handles =
            InteropHandles { queue: if with_queue { handles.queue } else { 0 }, ..handles };
        Ok(Self { device, queue, handles })
    }

    /// Waits for what the program has put on the queue.
    fn finish(&mut self) -> Result<()> {
        self.queue
            .finish()
            .map_err(|cause| self.device.description.failure("finish an interop queue", cause))
    }

    /// The numbers and names of OpenMP's "Additional Definitions", from the PCI vendor id.
    fn vendor(&self) -> (isize, &'static CStr) {
        match self.handles.vendor_id {
            0x1002 | 0x1022 => (1, c"amd"),
            0x13B5 => (2, c"arm"),
            0x8086 => (8, c"intel"),
            0x10DE => (11, c"nvidia"),
            _ => (0, c"unknown"),
        }
    }

    fn value(&self, property: c_int) -> Option<Value> {
        let is_opencl = self.handles.foreign_runtime == InteropHandles::OPENCL;
        Some(match property {
            -1 => Value::Integer(Some(self.handles.foreign_runtime as isize).filter(|&id| id != 0)),
            -2 => Value::Text(is_opencl.then_some(c"opencl")),
            -3 => Value::Integer(Some(self.vendor().0)),
            -4 => Value::Text(Some(self.vendor().1)),
            -5 => Value::Integer(Some(self.device.description.number as isize)),
            -6 => Value::Pointer(self.handles.platform),
            -7 => Value::Pointer(self.handles.device),
            -8 => Value::Pointer(self.handles.context),
            -9 => Value::Pointer(self.handles.queue),
            _ => return None,
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn __tgt_interop_init(
    ident: *const Ident,
    thread: i32,
    object: &mut *mut Interop,
    kind: i32,
    device: i32,
    count: i32,
    dependences: *mut Dependence,
) {
    // SAFETY: the C contract.
    guarded_at(unsafe { location(ident) }, || {
        // SAFETY: the C contract: the list has `count` dependences, and the thread is this one.
        unsafe { libomp::wait_for(thread, count, dependences) };
        *object = match devices::device_for_construct(device.into())? {
            Some(device) => Box::into_raw(Box::new(Interop::new(device, kind == TARGET_SYNC)?)),
            None => null_mut(),
        };
        Ok(())
    });
}

/// This and `destroy` wait even with `nowait`, which OpenMP allows.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn __tgt_interop_use(
    ident: *const Ident,
    thread: i32,
    object: &mut *mut Interop,
    _device: i32,
    count: i32,
    dependences: *mut Dependence,
) {
    // SAFETY: the C contract.
    unsafe { synchronise(ident, thread, *object, count, dependences) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn __tgt_interop_destroy(
    ident: *const Ident,
    thread: i32,
    object: &mut *mut Interop,
    _device: i32,
    count: i32,
    dependences: *mut Dependence,
) {
    let object = std::mem::replace(object, null_mut());
    // SAFETY: the C contract: the object is null, or came from `__tgt_interop_init`.
    unsafe {
        synchronise(ident, thread, object, count, dependences);
        if !object.is_null() {
            guarded(|| {
                Box::from_raw(object).device.close_interop();
                Ok(())
            });
        }
    }
}

unsafe fn synchronise(
    ident: *const Ident,
    thread: i32,
    object: *mut Interop,
    count: i32,
    list: *mut Dependence,
) {
    // SAFETY: the C contract.
    unsafe {
        guarded_at(location(ident), || {
            libomp::wait_for(thread, count, list);
            object.as_mut().map_or(Ok(()), Interop::finish)
        });
    }
}

/// Looks a property up for the routine that reads values of type `wanted`.
fn lookup(
    object: Option<&Interop>,
    property: c_int,
    wanted: c_int,
    code: Option<&mut c_int>,
) -> usize {
    let (kind, value) = match object.map(|object| object.value(property)) {
        None => (EMPTY, None),
        Some(None) => (OUT_OF_RANGE, None),
        Some(Some(Value::Integer(number))) => (IS_INTEGER, number.map(|it| it as usize)),
        Some(Some(Value::Text(text))) => (IS_TEXT, text.map(|it| it.as_ptr() as usize)),
        Some(Some(Value::Pointer(address))) => {
            (IS_POINTER, (address != 0).then_some(address as usize))
        }
    };
    let outcome = if kind == wanted { value.ok_or(NO_VALUE) } else { Err(kind) };
    code.into_iter().for_each(|code| *code = outcome.err().unwrap_or(FOUND));
    outcome.unwrap_or(0)
}

#[unsafe(no_mangle)]
pub extern "C" fn omp_get_interop_int(
    object: Option<&Interop>,
    property: c_int,
    code: Option<&mut c_int>,
) -> isize {
    lookup(object, property, IS_INTEGER, code) as isize
}

#[unsafe(no_mangle)]
pub extern "C" fn omp_get_interop_ptr(
    object: Option<&Interop>,
    property: c_int,
    code: Option<&mut c_int>,
) -> Pointer {
    lookup(object, property, IS_POINTER, code) as Pointer
}

#[unsafe(no_mangle)]
pub extern "C" fn omp_get_interop_str(
    object: Option<&Interop>,
    property: c_int,
    code: Option<&mut c_int>,
) -> *const c_char {
    lookup(object, property, IS_TEXT, code) as *const c_char
}

fn describe(property: c_int) -> Option<(&'static CStr, &'static CStr)> {
    PROPERTIES.get(usize::try_from(!property).ok()?).copied()
}

#[unsafe(no_mangle)]
pub extern "C" fn omp_get_interop_name(_: Option<&Interop>, property: c_int) -> *const c_char {
    describe(property).map_or(null(), |(name, _)| name.as_ptr())
}

#[unsafe(no_mangle)]
pub extern "C" fn omp_get_interop_type_desc(
    object: Option<&Interop>,
    property: c_int,
) -> *const c_char {
    object.and(describe(property)).map_or(null(), |(_, c_type)| c_type.as_ptr())
}

/// There are none beyond the standard ones.
#[unsafe(no_mangle)]
pub extern "C" fn omp_get_num_interop_properties(_: Option<&Interop>) -> c_int {
    0
}

#[unsafe(no_mangle)]
pub extern "C" fn omp_get_interop_rc_desc(_: Option<&Interop>, code: c_int) -> *const c_char {
    describe_code(code)
}

/// libomp's function of the right name looks for this one.
#[unsafe(no_mangle)]
pub extern "C" fn omp_get_interop_rec_desc(_: Option<&Interop>, code: c_int) -> *const c_char {
    describe_code(code)
}

fn describe_code(code: c_int) -> *const c_char {
    let text = match code {
        NO_VALUE => c"the object has no value for this property",
        FOUND => c"success",
        EMPTY => c"the object is omp_interop_none",
        OUT_OF_RANGE => c"there is no such property",
        IS_INTEGER => c"the property is an integer; use omp_get_interop_int",
        IS_POINTER => c"the property is a pointer; use omp_get_interop_ptr",
        IS_TEXT => c"the property is a string; use omp_get_interop_str",
        _ => c"another error",
    };
    text.as_ptr()
}
