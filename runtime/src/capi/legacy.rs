//! The entry points of older compilers, which hand-written code also calls. As in `constructs`, the
//! trailing dependences of the `nowait` forms are left undeclared. Those of the data constructs block.

use super::constructs::{KernelArguments, data, target};
use super::decode::{Arrays, Pointer};
use super::guard::Ident;
use crate::mapping::Construct;
use std::ffi::{c_char, c_int};
use std::ptr::null;

const NO_TEAMS: (i32, i32) = (-1, 0);

macro_rules! data_entry_points {
    ($($construct:ident: $($name:ident),+;)+) => {$($(
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name(
            device: i64,
            count: i32,
            bases: *mut Pointer,
            begins: *const Pointer,
            sizes: *const i64,
            types: *const i64,
        ) {
            let arrays = Arrays { bases, begins, sizes, types, names: null(), mappers: null() };
            // SAFETY: the C contract.
            unsafe { data((Construct::$construct, false), null(), device, count, arrays) }
        }
    )+)+};
}

data_entry_points! {
    EnterData: __tgt_target_data_begin, __tgt_target_data_begin_nowait;
    ExitData: __tgt_target_data_end, __tgt_target_data_end_nowait;
    Update: __tgt_target_data_update, __tgt_target_data_update_nowait;
}

/// The first alternative if it is given, or else the second.
macro_rules! either {
    (; $otherwise:expr) => {
        $otherwise
    };
    ($given:expr; $otherwise:expr) => {
        $given
    };
}

/// The forms differ in whether they have a source line with names and mappers, and a team size.
macro_rules! kernel_entry_points {
    ($($name:ident, $nowait:literal $(, mapper($ident:ident, $names:ident, $mappers:ident))?
        $(, teams($teams:ident, $threads:ident))?;)+) => {$(
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name(
            $($ident: *const Ident,)?
            device: i64,
            id: Pointer,
            count: u32,
            bases: *mut Pointer,
            begins: *const Pointer,
            sizes: *const i64,
            types: *const i64,
            $($names: *const *const c_char, $mappers: *const Pointer,)?
            $($teams: i32, $threads: i32,)?
        ) -> c_int {
            let (names, mappers) = either!($(($names, $mappers.cast()))?; (null(), null()));
            let arguments = first_version(count, Arrays { bases, begins, sizes, types, names, mappers });
            let (ident, size) = (either!($($ident)?; null()), either!($(($teams, $threads))?; NO_TEAMS));
            // SAFETY: the C contract.
            unsafe { target(ident, device, size, id, &arguments, $nowait) }
        }
    )+};
}

kernel_entry_points! {
    __tgt_target, false;
    __tgt_target_nowait, true;
    __tgt_target_teams, false, teams(teams, threads);
    __tgt_target_teams_nowait, true, teams(teams, threads);
    __tgt_target_mapper, false, mapper(ident, names, mappers);
    __tgt_target_nowait_mapper, true, mapper(ident, names, mappers);
    __tgt_target_teams_mapper, false, mapper(ident, names, mappers), teams(teams, threads);
    __tgt_target_teams_nowait_mapper, true, mapper(ident, names, mappers), teams(teams, threads);
}

fn first_version(count: u32, arrays: Arrays) -> KernelArguments {
    let (teams, threads) = ([0; 3], [0; 3]);
    KernelArguments {
        version: 1,
        count,
        arrays,
        trip_count: 0,
        flags: 0,
        teams,
        threads,
        group_memory: 0,
    }
}

/// The trip count is only a hint.
#[unsafe(no_mangle)]
pub extern "C" fn __kmpc_push_target_tripcount(_device: i64, _trips: u64) {}

#[unsafe(no_mangle)]
pub extern "C" fn __kmpc_push_target_tripcount_mapper(_: *const Ident, _device: i64, _trips: u64) {}

/// Requirements now come in the entry table. Ignoring a real one would give wrong answers.
#[unsafe(no_mangle)]
pub extern "C" fn __tgt_register_requires(bits: u64) {
    use ompzc_loader::entry::Requirements;
    super::guard::guarded(|| {
        match Requirements::from_bits_retain(bits).contains(Requirements::UNIFIED_SHARED_MEMORY) {
            true => Err(crate::base::error::Fault::UnsupportedFeature {
                library: "the program".to_owned(),
                feature: "`requires unified_shared_memory` as clang 18 and earlier compile it",
            })?,
            false => Ok(()),
        }
    });
}
