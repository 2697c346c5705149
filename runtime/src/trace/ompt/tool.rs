//! Turns events into a tool's callbacks. One that has both forms of a callback gets the `_emi` one.

use super::connection::{
    self, DATA_OP, DATA_OP_EMI, DEVICE_FINALIZE, DEVICE_INITIALIZE, DEVICE_LOAD, Data, SUBMIT,
    SUBMIT_EMI, TARGET, TARGET_EMI, task_data,
};
use crate::base::address::{DeviceAddr, HostAddr, HostRange};
use crate::base::description::DeviceDescription;
use crate::mapping::{Construct, Mapping, PinReason, Step, Storage};
use crate::os::process;
use crate::trace::event::{Event, Operation};
use crate::trace::observer::{Needs, Observer, in_callback};
use ompzc_plugin_api::Direction;
use parking_lot::Mutex;
use std::cell::Cell;
use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicU64, Ordering};

const BEGIN: c_int = 1;
const END: c_int = 2;
/// `ompt_addr_none`.
const NO_ADDRESS: *const c_void = usize::MAX as _;

/// `ompt_target_data_op_t`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum DataKind {
    Allocate = 1,
    ToDevice,
    FromDevice,
    Delete,
    Associate,
    Disassociate,
}

/// The devices that the tool has been told of.
static INITIALIZED: Mutex<Vec<u32>> = Mutex::new(Vec::new());

// A tool gets the addresses of the last three, which stay the same from a beginning to its end.
thread_local! {
    /// The current construct's id and caller, or zeros.
    static REGION: Cell<(u64, HostAddr)> = const { Cell::new((0, HostAddr(0))) };
    static REGION_DATA: Cell<Data> = const { Cell::new(0) };
    static DATA_OP_ID: Cell<u64> = const { Cell::new(0) };
    static SUBMIT_ID: Cell<u64> = const { Cell::new(0) };
}

fn new_id() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, Ordering::Relaxed) + 1
}

/// Returns whether there is a tool that cares about devices.
pub fn connect() -> bool {
    let has_tool = connection::connect();
    if has_tool {
        process::at_exit(finalize_devices);
    }
    has_tool
}

pub struct Tool;

impl Observer for Tool {
    fn needs(&self) -> Needs {
        Needs::STEPS | Needs::WAITS
    }

    fn record(&self, event: &Event<'_>) {
        match *event {
            _ if in_callback() => {}
            Event::Loading { device, image, module } => load(device, image, module),
            Event::Construct { origin, construct, .. } => {
                initialize(origin.device);
                REGION.set((new_id(), process::caller()));
                REGION_DATA.set(0);
                target(origin.device, construct, BEGIN);
            }
            Event::Left { origin, construct, .. } => {
                target(origin.device, construct, END);
                REGION.take();
                REGION_DATA.set(0);
            }
            Event::Step { origin, step: Step::Mapped { entry, new: true, .. } } => {
                entry_changed(origin.device, entry, [DataKind::Allocate, DataKind::Associate]);
            }
            Event::Step { origin, step: Step::Unmapped { entry, last: true, .. } } => {
                entry_changed(origin.device, entry, [DataKind::Delete, DataKind::Disassociate]);
            }
            Event::Started { origin, operation } => report(origin.device, operation, BEGIN),
            Event::Ended { origin, operation } => report(origin.device, operation, END),
            Event::Allocated { device, host, at, .. } => {
                instant(device, DataKind::Allocate, host, at)
            }
            Event::Freed { device, at } => {
                instant(device, DataKind::Delete, HostRange::default(), at)
            }
            _ => {}
        }
    }
}

/// Tells the tool of the device, if that is new to it.
fn initialize(device: &DeviceDescription) {
    /// Device tracing is not offered.
    extern "C" fn lookup(_name: *const c_char) -> *mut c_void {
        null_mut()
    }
    // Held, so that no other thread reports work on the device first.
    let mut initialized = INITIALIZED.lock();
    if !initialized.contains(&device.number) {
        initialized.push(device.number);
        // A tool may keep the name.
        let name = CString::new(device.info.name.as_str()).unwrap_or_default().into_raw();
        let (number, handle) = (device.number as c_int, std::ptr::from_ref(device).cast());
        // SAFETY: the arguments are those of `ompt_callback_device_initialize_t`.
        DEVICE_INITIALIZE.call(|tool| unsafe { tool(number, name, handle, lookup, null()) });
    }
}

extern "C" fn finalize_devices() {
    let devices = INITIALIZED.try_lock().map(|devices| devices.clone()).unwrap_or_default();
    for number in devices {
        // SAFETY: the argument is that of `ompt_callback_device_finalize_t`.
        DEVICE_FINALIZE.call(|tool| unsafe { tool(number as c_int) });
    }
}

fn load(device: &DeviceDescription, image: &[u8], module: HostAddr) {
    initialize(device);
    let (number, bytes, at) = (device.number as c_int, image.len(), image.as_ptr().cast());
    // SAFETY: the arguments are those of `ompt_callback_device_load_t`.
    DEVICE_LOAD.call(|tool| unsafe {
        tool(number, null(), -1, NO_ADDRESS, bytes, at, NO_ADDRESS, module.0)
    });
}

fn target(device: &DeviceDescription, construct: Construct, endpoint: c_int) {
    let kind = match construct {
        Construct::Target => 1,
        Construct::EnterData => 2,
        Construct::ExitData => 3,
        Construct::Update => 4,
    };
    let (number, (id, caller)) = (device.number as c_int, REGION.get());
    let ([task, target_task], data) = (task_data(), REGION_DATA.with(Cell::as_ptr));
    // SAFETY: the arguments are those of `ompt_callback_target_emi_t` and its plain form.
    unsafe {
        if !TARGET_EMI
            .call(|tool| tool(kind, endpoint, number, task, target_task, data, caller.pointer()))
        {
            TARGET.call(|tool| tool(kind, endpoint, number, task, id, caller.pointer()));
        }
    }
}

/// The two kinds are for an entry with a block of its own, and for an association.
fn entry_changed(device: &DeviceDescription, entry: &Mapping, [owned, associated]: [DataKind; 2]) {
    let kind = match (entry.storage, entry.pinned) {
        (Storage::Copy, _) => owned,
        (_, Some(PinReason::Association)) => associated,
        _ => return,
    };
    let (host, at) = match kind {
        DataKind::Delete => (HostRange::default(), entry.device),
        DataKind::Disassociate => (HostRange::new(entry.host.begin, 0), DeviceAddr(0)),
        _ => (entry.host, entry.device),
    };
    instant(device, kind, host, at);
}

/// A change to the table or the pool, which was made under the lock a moment ago.
fn instant(device: &DeviceDescription, kind: DataKind, host: HostRange, at: DeviceAddr) {
    let (on_host, on_device) = ((host.begin.0, device.count), (at.0, device.number));
    let ends = if kind == DataKind::Delete { [on_device, on_host] } else { [on_host, on_device] };
    for endpoint in [BEGIN, END] {
        data_op(device, kind, ends, host.bytes(), endpoint);
    }
}

fn report(device: &DeviceDescription, operation: Operation, endpoint: c_int) {
    match operation {
        Operation::Kernel { teams } => submit(teams.unsigned_abs(), endpoint),
        Operation::Copy { direction, host, device: at } => {
            let (on_host, on_device) = ((host.begin.0, device.count), (at.0, device.number));
            let (kind, ends) = match direction {
                Direction::HostToDevice => (DataKind::ToDevice, [on_host, on_device]),
                Direction::DeviceToHost => (DataKind::FromDevice, [on_device, on_host]),
                Direction::WithinDevice => {
                    (DataKind::FromDevice, [(host.begin.0, device.number), on_device])
                }
            };
            data_op(device, kind, ends, host.bytes(), endpoint);
        }
    }
}

fn submit(teams: u32, endpoint: c_int) {
    if endpoint == BEGIN {
        SUBMIT_ID.set(new_id());
    }
    let (data, id) = (REGION_DATA.with(Cell::as_ptr), SUBMIT_ID.with(Cell::as_ptr));
    // SAFETY: the arguments are those of `ompt_callback_target_submit_emi_t` and its plain form.
    unsafe {
        if !SUBMIT_EMI.call(|tool| tool(endpoint, data, id, teams)) && endpoint == BEGIN {
            SUBMIT.call(|tool| tool(REGION.get().0, SUBMIT_ID.get(), teams));
        }
    }
}

/// Each end is an address, and the number of the device that it belongs to.
fn data_op(
    device: &DeviceDescription,
    kind: DataKind,
    [source, destination]: [(u64, u32); 2],
    bytes: u64,
    endpoint: c_int,
) {
    if endpoint == BEGIN {
        initialize(device);
        DATA_OP_ID.set(new_id());
    }
    let (region, caller) = REGION.get();
    let caller = if region == 0 { process::caller() } else { caller }.pointer();
    // An allocation has its address only at the end, so the plain callback comes then.
    let plain_endpoint = if kind == DataKind::Allocate { END } else { BEGIN };
    let is_unknown = kind == DataKind::Allocate && endpoint == BEGIN;
    let (from, to) = (source.0 as _, if is_unknown { null() } else { destination.0 as _ });
    let (from_device, to_device) = (source.1 as c_int, destination.1 as c_int);
    let (data, id) = (REGION_DATA.with(Cell::as_ptr), DATA_OP_ID.with(Cell::as_ptr));
    let (task, kind, bytes) = (task_data()[1], kind as c_int, bytes as usize);
    // SAFETY: the arguments are those of `ompt_callback_target_data_op_emi_t` and its plain form.
    unsafe {
        let told = DATA_OP_EMI.call(|tool| {
            tool(endpoint, task, data, id, kind, from, from_device, to, to_device, bytes, caller);
        });
        if !told && endpoint == plain_endpoint {
            DATA_OP.call(|tool| {
                tool(region, *id, kind, from, from_device, to, to_device, bytes, caller);
            });
        }
    }
}
