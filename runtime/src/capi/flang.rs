//! What the code in flang's native images calls. Flang compiles it as for a GPU, whose runtime libomp
//! lacks. A kernel has one team.

use crate::os::libomp;
use std::ffi::c_void;
use std::ops::Range;

type Pointer = *mut c_void;

/// Tells the caller to run the kernel's code.
#[unsafe(no_mangle)]
pub extern "C" fn __kmpc_target_init(_environment: Pointer, _launch: Pointer) -> i32 {
    -1
}

#[unsafe(no_mangle)]
pub extern "C" fn __kmpc_target_deinit() {}

/// Flang passes at most one argument, which points to all that the region captures.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn __kmpc_parallel_60(
    place: Pointer,
    _thread: i32,
    is_wanted: i32,
    threads: i32,
    _binding: i32,
    body: Pointer,
    _wrapper: Pointer,
    arguments: *const Pointer,
    count: i64,
) {
    // SAFETY: the C contract.
    unsafe {
        let argument = if count > 0 { *arguments } else { std::ptr::null_mut() };
        libomp::fork(place, if is_wanted != 0 { threads } else { 1 }, body, argument);
    }
}

fn own_block(count: u64) -> Range<u64> {
    let (rank, threads) = libomp::place_in_team();
    let start = |rank: u64| count / threads * rank + rank.min(count % threads);
    start(rank)..start(rank + 1)
}

/// The trailing arguments are left undeclared: they are chunk sizes, which flang always gives as 0.
macro_rules! loops {
    ($($Index:ty: $teams:ident, $both:ident, $threads:ident;)+) => {$(
        loops!($Index, $teams, |count| 0..count, |_| ());
        loops!($Index, $both, own_block, |_| ());
        // Flang leaves out the barrier at the end of the construct.
        loops!($Index, $threads, own_block, libomp::barrier);
    )+};
    ($Index:ty, $name:ident, $share:expr, $finish:expr) => {
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name(
            place: Pointer,
            body: unsafe extern "C" fn($Index, Pointer),
            captures: Pointer,
            count: $Index,
        ) {
            let (share, finish): (fn(u64) -> Range<u64>, unsafe fn(Pointer)) = ($share, $finish);
            // SAFETY: the C contract.
            unsafe {
                share(count.into()).for_each(|index| body(index as $Index, captures));
                finish(place);
            }
        }
    };
}

loops! {
    u32: __kmpc_distribute_static_loop_4u, __kmpc_distribute_for_static_loop_4u, __kmpc_for_static_loop_4u;
    u64: __kmpc_distribute_static_loop_8u, __kmpc_distribute_for_static_loop_8u, __kmpc_for_static_loop_8u;
}
