//! The tool's callbacks, as libomp holds them.
//!
//! libomp finds and starts the tool. It hands its look-up function to whichever offload runtime
//! calls `ompt_libomp_connect`, and does so only if there is a tool.

use crate::os::libomp;
use crate::trace::observer::{call_back, in_callback};
use std::ffi::{c_char, c_int, c_uint, c_void};
use std::ptr::null_mut;
use std::sync::OnceLock;

/// `ompt_data_t`, a union of an integer and a pointer.
pub type Data = u64;
type Id = u64;
type Address = *const c_void;
pub type Lookup = unsafe extern "C" fn(*const c_char) -> *mut c_void;

/// A callback's number in `ompt_callbacks_t`, with its C type.
pub struct Callback<F>(c_int, std::marker::PhantomData<F>);

macro_rules! callbacks {
    ($($name:ident = $number:literal: ($($parameter:ty),+);)+) => {
        $(pub const $name: Callback<unsafe extern "C" fn($($parameter),+)> =
            Callback($number, std::marker::PhantomData);)+
        const NUMBERS: &[c_int] = &[$($number),+];
    };
}

callbacks! {
    TARGET = 8: (c_int, c_int, c_int, *mut Data, Id, Address);
    DATA_OP = 9: (Id, Id, c_int, Address, c_int, Address, c_int, usize, Address);
    SUBMIT = 10: (Id, Id, c_uint);
    DEVICE_INITIALIZE = 12: (c_int, *const c_char, Address, Lookup, *const c_char);
    DEVICE_FINALIZE = 13: (c_int);
    DEVICE_LOAD = 14: (c_int, *const c_char, i64, Address, usize, Address, Address, u64);
    TARGET_EMI = 33: (c_int, c_int, c_int, *mut Data, *mut Data, *mut Data, Address);
    DATA_OP_EMI = 34:
        (c_int, *mut Data, *mut Data, *mut Id, c_int, Address, c_int, Address, c_int, usize, Address);
    SUBMIT_EMI = 35: (c_int, *mut Data, *mut Id, c_uint);
}

/// `ompt_start_tool_result_t`.
#[repr(C)]
struct Client {
    initialize: unsafe extern "C" fn(Lookup, c_int, *mut Data) -> c_int,
    finalize: extern "C" fn(*mut Data),
    data: Data,
}

type TaskData = unsafe extern "C" fn() -> *mut Data;

struct Services {
    get_callback: unsafe extern "C" fn(c_int, &mut *mut c_void) -> c_int,
    task_data: Option<TaskData>,
    target_task_data: Option<TaskData>,
}

static SERVICES: OnceLock<Services> = OnceLock::new();

unsafe extern "C" fn initialize(lookup: Lookup, _host: c_int, _data: *mut Data) -> c_int {
    // SAFETY: each result is null, which is `None`, or the function that it is named for.
    unsafe {
        let task = |name: &std::ffi::CStr| {
            std::mem::transmute::<*mut c_void, Option<TaskData>>(lookup(name.as_ptr()))
        };
        let get_callback = lookup(c"ompt_get_callback".as_ptr());
        if !get_callback.is_null() {
            SERVICES.get_or_init(|| Services {
                get_callback: std::mem::transmute_copy(&get_callback),
                task_data: task(c"ompt_get_task_data"),
                target_task_data: task(c"ompt_get_target_task_data"),
            });
        }
    }
    1
}

extern "C" fn finalize(_data: *mut Data) {}

/// Returns whether there is a tool that cares about devices.
pub fn connect() -> bool {
    // libomp keeps the pointer.
    static mut CLIENT: Client = Client { initialize, finalize, data: 0 };
    // SAFETY: the client has the C layout, lives for ever, and only libomp uses it.
    unsafe { libomp::connect_to_tool((&raw mut CLIENT).cast()) };
    NUMBERS.iter().any(|&number| registered(number).is_some())
}

/// Asked at each use: a tool may set or clear a callback at any time.
fn registered(number: c_int) -> Option<*mut c_void> {
    let mut function = null_mut();
    // SAFETY: the function only reads libomp's list of callbacks.
    let found = unsafe { (SERVICES.get()?.get_callback)(number, &mut function) } != 0;
    (found && !function.is_null()).then_some(function)
}

impl<F: Copy> Callback<F> {
    /// Returns whether the tool has this callback. What it does in there is not reported to it.
    pub fn call(self, call: impl FnOnce(F)) -> bool {
        let Some(function) = registered(self.0).filter(|_| !in_callback()) else { return false };
        // SAFETY: `F` is the function type that OpenMP gives this callback.
        call_back(|| call(unsafe { std::mem::transmute_copy(&function) }));
        true
    }
}

/// The tool's data for the encountering task and for the target task. Either may be null.
pub fn task_data() -> [*mut Data; 2] {
    let queries = SERVICES.get().map_or([None; 2], |it| [it.task_data, it.target_task_data]);
    // SAFETY: the queries have no preconditions.
    queries.map(|query| query.map_or(null_mut(), |query| unsafe { query() }))
}
