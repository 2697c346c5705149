//! The entry points that compilers emit for `target` and the data constructs.
//!
//! The compiler wraps a `nowait` construct in a task, and libomp meets its dependences before it
//! calls us. So those entry points ignore the dependences, and may block.

use super::decode::{Arrays, Pointer};
use super::{FAILURE, Ident, SUCCESS, at_site, site};
use crate::address::HostAddr;
use crate::device::{Region, with_workspace};
use crate::error::Fault;
use crate::mapping::MapFlags;
use crate::observe::Construct;
use crate::platform;
use ompzc_plugin_api::Geometry;
use std::ffi::{c_char, c_int};

const NOWAIT: u64 = 1;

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
    // SAFETY: the module's contract. No field is read that the version lacks.
    unsafe {
        let site = site(ident);
        at_site(site, || {
            let Some(device) = platform::device_for_construct(device)? else { return Ok(FAILURE) };
            let (flags, group_memory) = match (*arguments).version {
                1 => (0, 0),
                2 | 3 => ((*arguments).flags, (*arguments).group_memory),
                version => Err(Fault::ArgumentVersion(version))?,
            };
            let geometry = Geometry {
                trip_count: (*arguments).trip_count,
                teams: teams.max(-1),
                threads: threads.max(0) as u32,
                group_memory,
                flags: if (*arguments).version < 3 { Geometry::NO_HIDDEN_PARAMETER } else { 0 },
            };
            let nowait = nowait || flags & NOWAIT != 0;
            let region = Region { id: HostAddr::of(id), geometry, nowait, site };
            with_workspace(|work| {
                let (arrays, count) = ((*arguments).arrays, (*arguments).count as usize);
                arrays.decode(count, Construct::Target, device, &mut work.items)?;
                device.run_region(&region, work).map(|()| SUCCESS)
            })
        })
    }
}

#[inline]
pub(super) unsafe fn data(
    construct: Construct,
    ident: *const Ident,
    device: i64,
    count: i32,
    arrays: Arrays,
) {
    // SAFETY: the module's contract. An item's position is an index into the arrays.
    unsafe {
        let site = site(ident);
        at_site(site, || {
            let Some(device) = platform::device_for_construct(device)? else { return Ok(()) };
            with_workspace(|work| {
                arrays.decode(count.max(0) as usize, construct, device, &mut work.items)?;
                device.run_data(construct, site, work)?;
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
            // SAFETY: the module's contract.
            unsafe { target(ident, device, (teams, threads), id, arguments, $nowait) }
        }
    )+};
}

kernel_entry_points! {
    __tgt_target_kernel, false;
    __tgt_target_kernel_nowait, true;
}

macro_rules! data_entry_points {
    ($($construct:ident: $($name:ident),+;)+) => {$($(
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
            // SAFETY: the module's contract.
            unsafe { data(Construct::$construct, ident, device, count, arrays) }
        }
    )+)+};
}

data_entry_points! {
    EnterData: __tgt_target_data_begin_mapper, __tgt_target_data_begin_nowait_mapper;
    ExitData: __tgt_target_data_end_mapper, __tgt_target_data_end_nowait_mapper;
    Update: __tgt_target_data_update_mapper, __tgt_target_data_update_nowait_mapper;
}
