//! The entry points that compilers emit for `target` and the data constructs.
//!
//! The compiler wraps a `nowait` construct in a task, and libomp meets its dependences before it
//! calls us. So those entry points ignore the dependences. One that has to wait for the device leaves
//! its task unfinished, and libomp then polls it through `__tgt_target_nowait_query`.

use super::decode::{Arrays, Pointer};
use super::guard::{FAILURE, Ident, SUCCESS, guarded_at, location, or_fatal};
use crate::base::address::HostAddr;
use crate::base::error::{Fault, Result};
use crate::base::source::Location;
use crate::device::{self, Action, Device, Request, Suspended, Workspace, with_workspace};
use crate::manager::devices;
use crate::mapping::{Construct, MapFlags, TransferReason};
use crate::os::libomp::TaskHandle;
use ompzc_plugin_api::Geometry;
use std::ffi::{c_char, c_int};
use std::sync::Arc;

const NOWAIT: u64 = 1;
/// The version of clang 23. The arrays end with an item for the hidden parameter, and a native kernel
/// takes the addresses of its arguments.
const BY_ADDRESS: u32 = 5;

/// Version 1 ends after `trip_count`.
#[repr(C)]
pub struct KernelArguments {
    pub version: u32,
    pub count: u32,
    pub arrays: Arrays,
    pub trip_count: u64,
    pub flags: u64,
    pub teams: [u32; 3],
    pub threads: [u32; 3],
    pub group_memory: u32,
}

/// Returns non-zero to have the program run its host version of the region.
#[inline]
pub(super) unsafe fn target(
    ident: *const Ident,
    device: i64,
    (teams, threads): (i32, i32),
    id: Pointer,
    arguments: *const KernelArguments,
    nowait: bool,
) -> c_int {
    // SAFETY: the C contract. No field is read that the version lacks.
    unsafe {
        let location = location(ident);
        guarded_at(location, || {
            let Some(device) = devices::device_for_construct(device)? else { return Ok(FAILURE) };
            let version = (*arguments).version;
            let (flags, group_memory) = match version {
                1 => (0, 0),
                2 | 3 | BY_ADDRESS => ((*arguments).flags, (*arguments).group_memory),
                _ => Err(Fault::ArgumentVersion(version))?,
            };
            let geometry = Geometry {
                trip_count: (*arguments).trip_count,
                teams: teams.max(-1),
                threads: threads.max(0) as u32,
                group_memory,
                flags: if version < 3 { Geometry::NO_HIDDEN_PARAMETER } else { 0 },
            };
            let nowait = nowait || flags & NOWAIT != 0;
            let by_address = version == BY_ADDRESS;
            let action = Action::Region { id: HostAddr::of(id), geometry, by_address };
            with_workspace(|work| {
                let count = (*arguments).count.saturating_sub(by_address.into()) as usize;
                let arrays = (*arguments).arrays;
                arrays.decode(count, Construct::Target, device, &mut work.items)?;
                run(device, &Request { action, location, nowait }, work).map(|()| SUCCESS)
            })
        })
    }
}

#[inline]
pub(super) unsafe fn data(
    (construct, nowait): (Construct, bool),
    ident: *const Ident,
    device: i64,
    count: i32,
    arrays: Arrays,
) {
    // SAFETY: the C contract. An item's position is an index into the arrays.
    unsafe {
        let location = location(ident);
        guarded_at(location, || {
            let Some(device) = devices::device_for_construct(device)? else { return Ok(()) };
            with_workspace(|work| {
                arrays.decode(count.max(0) as usize, construct, device, &mut work.items)?;
                let action = match construct {
                    Construct::ExitData => Action::ExitData,
                    Construct::Update => Action::Update(TransferReason::Update),
                    _ => Action::EnterData,
                };
                run(device, &Request { action, location, nowait }, work)?;
                if construct != Construct::EnterData {
                    return Ok(());
                }
                for (index, item) in work.items.iter().enumerate() {
                    if item.has(MapFlags::RETURN_PARAM) {
                        let unmapped = if item.has(MapFlags::NULLIFY) { 0 } else { item.base.0 };
                        let address = work.translations[index].map_or(unmapped, |it| it.address.0);
                        *arrays.bases.add(item.position as usize) = address as Pointer;
                    }
                }
                Ok(())
            })
        })
    }
}

/// # Safety
/// The items are the program's valid data until the construct's task has ended.
#[inline]
unsafe fn run(device: &'static Device, request: &Request, work: &mut Workspace) -> Result<()> {
    let Some(task) = request.nowait.then(TaskHandle::of_current_task).flatten() else {
        // SAFETY: the caller promises the items.
        return unsafe { device::run(device, request, work) };
    };
    // SAFETY: the caller promises the items, and the task ends only when its handle is null again.
    if let Some(suspended) = unsafe { device::run_or_suspend(device, request, work) }? {
        task.set(Arc::into_raw(suspended) as Pointer);
    }
    Ok(())
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn __tgt_target_nowait_query(handle: Option<&mut Pointer>) {
    let Some(handle) = handle.filter(|handle| !handle.is_null()) else { return };
    // SAFETY: the C contract: the handle is the reference that `run` left in the task.
    unsafe {
        if or_fatal(Location::default(), || (*handle.cast::<Suspended>()).poll()) {
            drop(Arc::from_raw(std::mem::take(handle).cast::<Suspended>()));
        }
    }
}

macro_rules! kernel_entry_points {
    ($($name:ident, $nowait:literal;)+) => {$(
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name(
            ident: *const Ident,
            device: i64,
            teams: i32,
            threads: i32,
            id: Pointer,
            arguments: *const KernelArguments,
        ) -> c_int {
            // SAFETY: the C contract.
            unsafe { target(ident, device, (teams, threads), id, arguments, $nowait) }
        }
    )+};
}

kernel_entry_points! {
    __tgt_target_kernel, false;
    __tgt_target_kernel_nowait, true;
}

macro_rules! data_entry_points {
    ($($name:ident, $construct:ident, $nowait:literal;)+) => {$(
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name(
            ident: *const Ident,
            device: i64,
            count: i32,
            bases: *mut Pointer,
            begins: *const Pointer,
            sizes: *const i64,
            types: *const i64,
            names: *const *const c_char,
            mappers: *const Pointer,
        ) {
            let arrays = Arrays { bases, begins, sizes, types, names, mappers: mappers.cast() };
            // SAFETY: the C contract.
            unsafe { data((Construct::$construct, $nowait), ident, device, count, arrays) }
        }
    )+};
}

data_entry_points! {
    __tgt_target_data_begin_mapper, EnterData, false;
    __tgt_target_data_begin_nowait_mapper, EnterData, true;
    __tgt_target_data_end_mapper, ExitData, false;
    __tgt_target_data_end_nowait_mapper, ExitData, true;
    __tgt_target_data_update_mapper, Update, false;
    __tgt_target_data_update_nowait_mapper, Update, true;
}
