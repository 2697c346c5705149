//! Turns events into a tool's callbacks and trace records. One that has both forms of a callback gets
//! the `_emi` one. A record follows its callback, and has the ids that the tool has stored by then.

use super::buffers::{self, with_trace};
use super::connection::{
    DATA_OP, DATA_OP_EMI, Data, SUBMIT, SUBMIT_EMI, TARGET, TARGET_EMI, task_data,
};
use super::devices::{initialize, load};
use super::records::{self, Body, DATA_OP_TYPES, KERNEL_TYPES, TARGET_TYPES};
use crate::base::address::{DeviceAddr, HostAddr, HostRange};
use crate::base::description::DeviceDescription;
use crate::mapping::{Construct, Mapping, PinReason, Step, Storage};
use crate::os::process;
use crate::trace::event::{Event, Operation};
use crate::trace::observer::{Needs, Observer, in_callback};
use crate::trace::output::now;
use ompzc_plugin_api::Direction;
use std::cell::Cell;
use std::ffi::{c_int, c_uint, c_void};
use std::ptr::null;
use std::sync::atomic::{AtomicU64, Ordering};

const BEGIN: c_int = 1;
const END: c_int = 2;
/// What `ompt_target_t` adds to the kind of a `nowait` construct.
const NOWAIT: c_int = 8;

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

/// The construct that a thread is in; all zeros outside one.
#[derive(Clone, Copy)]
struct Region {
    id: u64,
    /// Its `ompt_target_t`.
    kind: c_int,
    caller: HostAddr,
    /// The `target_id` of its records.
    traced_id: u64,
    /// Those of its kernel, if the plugin tells.
    teams: Option<u64>,
}

impl Region {
    const NONE: Self = Self { id: 0, kind: 0, caller: HostAddr(0), traced_id: 0, teams: None };
}

// A tool gets the addresses of the last three, which stay the same from a beginning to its end.
thread_local! {
    static REGION: Cell<Region> = const { Cell::new(Region::NONE) };
    /// When the current operation started and ended.
    static TIMES: Cell<[u64; 2]> = const { Cell::new([0; 2]) };
    static REGION_DATA: Cell<Data> = const { Cell::new(0) };
    static DATA_OP_ID: Cell<u64> = const { Cell::new(0) };
    static SUBMIT_ID: Cell<u64> = const { Cell::new(0) };
}

fn new_id() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, Ordering::Relaxed) + 1
}

pub struct Tool;

impl Observer for Tool {
    fn needs(&self) -> Needs {
        Needs::STEPS | Needs::WAITS | Needs::TIMES
    }

    fn record(&self, event: &Event<'_>) {
        match *event {
            _ if in_callback() => {}
            Event::Loading { device, image, module } => load(device, image, module),
            Event::Construct { origin, construct, nowait, .. } => {
                initialize(origin.device);
                let (kind, caller) = (kind_of(construct, nowait), process::caller());
                REGION.set(Region { id: new_id(), kind, caller, ..Region::NONE });
                REGION_DATA.set(0);
                target(origin.device, BEGIN);
            }
            Event::Left { origin, .. } => {
                target(origin.device, END);
                REGION.set(Region::NONE);
                REGION_DATA.set(0);
            }
            Event::Launch { layout, .. } => {
                REGION.set(Region { teams: layout.map(|it| it.teams), ..REGION.get() });
            }
            Event::Timed { interval, .. } => {
                // The device's start is an estimate, but its work has surely ended by now.
                let start = interval.start.min(now().saturating_sub(interval.nanoseconds));
                let start = start.max(TIMES.get()[0]);
                TIMES.set([start, now().min(start + interval.nanoseconds)]);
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

fn kind_of(construct: Construct, nowait: bool) -> c_int {
    let kind = match construct {
        Construct::Target => 1,
        Construct::EnterData => 2,
        Construct::ExitData => 3,
        Construct::Update => 4,
    };
    if nowait { kind + NOWAIT } else { kind }
}

fn record(device: &DeviceDescription, types: [c_uint; 2], time: u64, target_id: u64, body: Body) {
    with_trace(buffers::handle_of(device), |trace| trace.append(types, time, target_id, body));
}

fn target(device: &DeviceDescription, endpoint: c_int) {
    let (number, Region { id, kind, caller, .. }) = (device.number as c_int, REGION.get());
    let ([task, target_task], data) = (task_data(), REGION_DATA.with(Cell::as_ptr));
    // SAFETY: the arguments are those of `ompt_callback_target_emi_t` and its plain form.
    let has_emi = TARGET_EMI.call(|tool| unsafe {
        tool(kind, endpoint, number, task, target_task, data, caller.pointer());
    });
    if !has_emi {
        // SAFETY: as above.
        TARGET.call(|tool| unsafe { tool(kind, endpoint, number, task, id, caller.pointer()) });
    }
    if endpoint == BEGIN {
        let traced_id = if has_emi { REGION_DATA.get() } else { id };
        REGION.set(Region { traced_id, ..REGION.get() });
    }
    // SAFETY: libomp gives null, or the data of the task that this thread runs.
    let task_id = unsafe { task.as_ref() }.copied().unwrap_or(0);
    let (target_id, caller) = (REGION.get().traced_id, caller.0);
    let target = records::Target { kind, endpoint, device: number, task_id, target_id, caller };
    record(device, TARGET_TYPES, now(), target_id, Body { target });
}

/// After an operation's first callback. The host times one that no queue does.
fn start_clock() {
    TIMES.set([now(), 0]);
}

fn stop_clock() -> [u64; 2] {
    let [start, end] = TIMES.get();
    [start, if end == 0 { now() } else { end }]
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
        Operation::Kernel { teams } => submit(device, teams.unsigned_abs(), endpoint),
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

fn submit(device: &DeviceDescription, teams: u32, endpoint: c_int) {
    if endpoint == BEGIN {
        SUBMIT_ID.set(new_id());
    }
    let (region, host_op_id, [start, end_time]) = (REGION.get(), SUBMIT_ID.get(), stop_clock());
    let (data, id) = (REGION_DATA.with(Cell::as_ptr), SUBMIT_ID.with(Cell::as_ptr));
    // SAFETY: the arguments are those of `ompt_callback_target_submit_emi_t` and its plain form.
    unsafe {
        if !SUBMIT_EMI.call(|tool| tool(endpoint, data, id, teams)) && endpoint == BEGIN {
            SUBMIT.call(|tool| tool(region.id, host_op_id, teams));
        }
    }
    if endpoint == BEGIN {
        return start_clock();
    }
    // libomp chooses a native kernel's teams, and does not tell. 0 says so.
    let granted = region.teams.unwrap_or((teams == 1).into());
    let granted_teams = granted.try_into().unwrap_or(u32::MAX);
    let kernel = records::Kernel { host_op_id, requested_teams: teams, granted_teams, end_time };
    record(device, KERNEL_TYPES, start, region.traced_id, Body { kernel });
}

/// Each end is an address, and the number of the device that it belongs to.
fn data_op(
    device: &DeviceDescription,
    kind: DataKind,
    [source, destination]: [(u64, u32); 2],
    bytes: u64,
    endpoint: c_int,
) {
    let Region { id: region, caller, traced_id, .. } = REGION.get();
    if endpoint == BEGIN {
        initialize(device);
        DATA_OP_ID.set(new_id());
        // A memory routine is in no region, and a tool may use the region's data for its own.
        if region == 0 {
            REGION_DATA.set(0);
        }
    }
    let target_id = if region == 0 { REGION_DATA.get() } else { traced_id };
    let (host_op_id, [start, end_time]) = (DATA_OP_ID.get(), stop_clock());
    let caller: *const c_void = if region == 0 { process::caller() } else { caller }.pointer();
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
    if endpoint == BEGIN {
        return start_clock();
    }
    let data_op = records::DataOp {
        host_op_id,
        kind,
        source: source.0,
        source_device: from_device,
        destination: destination.0,
        destination_device: to_device,
        bytes,
        end_time,
        caller: caller as u64,
    };
    record(device, DATA_OP_TYPES, start, target_id, Body { data_op });
}
