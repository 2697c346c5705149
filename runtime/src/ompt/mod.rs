//! OMPT's device, target, data-operation and submit callbacks (OpenMP 5.1, 4.5.2).
//!
//! A tool that has both forms of a callback gets the `_emi` one. No table is locked
//! during a callback.

mod connection;

pub use connection::in_callback;

use crate::address::{DeviceAddr, HostAddr, HostRange};
use crate::device::Identity;
use crate::mapping::Way;
use crate::observe::{self, Construct};
use crate::process;
use connection::*;
use parking_lot::Mutex;
use std::cell::Cell;
use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr::{null, null_mut};
use std::sync::Once;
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

thread_local! {
    /// The current construct's `ompt_data_t`. Tools may keep its address, so it never moves.
    static REGION_DATA: Cell<Data> = const { Cell::new(0) };
    /// The current construct's id and caller, or zeros.
    static REGION: Cell<(u64, HostAddr)> = const { Cell::new((0, HostAddr(0))) };
}

fn new_id() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, Ordering::Relaxed) + 1
}

/// Looks for a tool, once, before the first device is opened.
pub fn connect() {
    static CONNECTED: Once = Once::new();
    CONNECTED.call_once(|| {
        // The checker keeps the table locked, which a callback could not bear.
        if !observe::is_checking() && connection::connect() {
            observe::admit_tool();
            process::at_exit(finalize_devices);
        }
    });
}

/// Returns whether there is a tool, having told it of the device if that is new to it.
fn introduce(device: &Identity) -> bool {
    /// Device tracing is not offered.
    extern "C" fn lookup(_name: *const c_char) -> *mut c_void {
        null_mut()
    }
    if !observe::has_tool() || in_callback() {
        return false;
    }
    // Held, so that no other thread reports work on the device first.
    let mut initialized = INITIALIZED.lock();
    if !initialized.contains(&device.number) {
        initialized.push(device.number);
        // A tool may keep the name.
        let name = CString::new(device.info.name.as_str()).unwrap_or_default().into_raw();
        let (number, handle) = (device.number as c_int, std::ptr::from_ref(device).cast());
        // SAFETY: the arguments are those that OpenMP specifies, here and for each callback below.
        DEVICE_INITIALIZE.call(|tool| unsafe { tool(number, name, handle, lookup, null()) });
    }
    true
}

extern "C" fn finalize_devices() {
    let devices = INITIALIZED.try_lock().map(|devices| devices.clone()).unwrap_or_default();
    for number in devices {
        // SAFETY: see `introduce`.
        DEVICE_FINALIZE.call(|tool| unsafe { tool(number as c_int) });
    }
}

/// `module` tells one library's image from another's.
pub fn loading(device: &Identity, image: &[u8], module: HostAddr) {
    if introduce(device) {
        let (number, bytes, at) = (device.number as c_int, image.len(), image.as_ptr().cast());
        // SAFETY: see `introduce`.
        DEVICE_LOAD.call(|tool| unsafe {
            tool(number, null(), -1, NO_ADDRESS, bytes, at, NO_ADDRESS, module.0)
        });
    }
}

pub fn begin_construct(device: &Identity, construct: Construct) {
    if introduce(device) {
        REGION.set((new_id(), process::caller()));
        REGION_DATA.set(0);
        target(device, construct, BEGIN);
    }
}

pub fn end_construct(device: &Identity, construct: Construct) {
    if observe::has_tool() && !in_callback() {
        target(device, construct, END);
        REGION.take();
        REGION_DATA.set(0);
    }
}

fn target(device: &Identity, construct: Construct, endpoint: c_int) {
    let kind = match construct {
        Construct::Target => 1,
        Construct::EnterData => 2,
        Construct::ExitData => 3,
        Construct::Update => 4,
    };
    let (number, (id, caller)) = (device.number as c_int, REGION.get());
    let ([task, target_task], data) = (task_data(), REGION_DATA.with(Cell::as_ptr));
    // SAFETY: see `introduce`.
    unsafe {
        if !TARGET_EMI
            .call(|tool| tool(kind, endpoint, number, task, target_task, data, caller.pointer()))
        {
            TARGET.call(|tool| tool(kind, endpoint, number, task, id, caller.pointer()));
        }
    }
}

/// An address, and the number of the device that it belongs to.
type Place = (u64, u32);

#[derive(Clone, Copy)]
enum Action {
    Data { kind: DataKind, source: Place, destination: Place, bytes: u64, caller: HostAddr },
    Submit { teams: u32 },
}

/// A data operation or a launch whose beginning the tool has heard of.
#[must_use]
pub struct Operation {
    action: Action,
    /// Boxed, so that both callbacks get the same address.
    id: Box<u64>,
}

impl Operation {
    /// `teams` is -1 without a `teams` construct.
    pub fn submit(teams: i32) -> Option<Self> {
        observe::has_tool().then(|| Self::begin(Action::Submit { teams: teams.unsigned_abs() }))
    }

    pub fn copy(device: &Identity, way: Way, host: HostRange, at: DeviceAddr) -> Option<Self> {
        let kind = if way == Way::ToDevice { DataKind::ToDevice } else { DataKind::FromDevice };
        Self::data(device, kind, host, at)
    }

    fn data(device: &Identity, kind: DataKind, host: HostRange, at: DeviceAddr) -> Option<Self> {
        introduce(device).then(|| {
            let (on_host, on_device) = ((host.begin.0, device.count), (at.0, device.number));
            let (source, destination) = match kind {
                DataKind::FromDevice | DataKind::Delete => (on_device, on_host),
                _ => (on_host, on_device),
            };
            let caller =
                Some(REGION.get().1).filter(|it| it.0 != 0).unwrap_or_else(process::caller);
            Self::begin(Action::Data { kind, source, destination, bytes: host.bytes(), caller })
        })
    }

    fn begin(action: Action) -> Self {
        let mut operation = Self { action, id: Box::new(new_id()) };
        operation.report(BEGIN);
        operation
    }

    pub fn end(mut self) {
        self.report(END);
    }

    fn report(&mut self, endpoint: c_int) {
        let (region, data, id) =
            (REGION.get().0, REGION_DATA.with(Cell::as_ptr), &raw mut *self.id);
        match self.action {
            // SAFETY: see `introduce`.
            Action::Submit { teams } => unsafe {
                if !SUBMIT_EMI.call(|tool| tool(endpoint, data, id, teams)) && endpoint == BEGIN {
                    SUBMIT.call(|tool| tool(region, *id, teams));
                }
            },
            Action::Data { kind, source, destination, bytes, caller } => {
                // An allocation has its address only at the end, so the plain callback comes then.
                let plain_endpoint = if kind == DataKind::Allocate { END } else { BEGIN };
                let unknown = kind == DataKind::Allocate && endpoint == BEGIN;
                let (from, to) = (source.0 as _, if unknown { null() } else { destination.0 as _ });
                let (from_device, to_device) = (source.1 as c_int, destination.1 as c_int);
                let (task, kind, bytes, caller) =
                    (task_data()[1], kind as c_int, bytes as usize, caller.pointer());
                // SAFETY: see `introduce`.
                unsafe {
                    let told = DATA_OP_EMI.call(|tool| {
                        tool(
                            endpoint,
                            task,
                            data,
                            id,
                            kind,
                            from,
                            from_device,
                            to,
                            to_device,
                            bytes,
                            caller,
                        );
                    });
                    if !told && endpoint == plain_endpoint {
                        DATA_OP.call(|tool| {
                            tool(region, *id, kind, from, from_device, to, to_device, bytes, caller)
                        });
                    }
                }
            }
        }
    }
}

/// Reports a change to the table or the pool, which was made under the lock a moment ago.
#[inline]
fn instant(device: &Identity, kind: DataKind, host: HostRange, at: DeviceAddr) {
    if observe::has_tool() {
        Operation::data(device, kind, host, at).into_iter().for_each(Operation::end);
    }
}

/// `host` starts at null for memory that mirrors nothing.
pub fn allocated(device: &Identity, host: HostRange, at: DeviceAddr) {
    instant(device, DataKind::Allocate, host, at);
}

pub fn freed(device: &Identity, at: DeviceAddr) {
    instant(device, DataKind::Delete, HostRange::default(), at);
}

pub fn associated(device: &Identity, host: HostRange, at: DeviceAddr) {
    instant(device, DataKind::Associate, host, at);
}

pub fn disassociated(device: &Identity, host: HostAddr) {
    instant(device, DataKind::Disassociate, HostRange::new(host, 0), DeviceAddr(0));
}
