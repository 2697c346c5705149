//! Compiles the device-side OpenMP runtime, whose source is part of this crate.

use crate::constructs::{ANY_CHUNK, ONE_BLOCK, Schedule, Sharing};
use crate::llvm::{Context, Linkage, Module};
use crate::{ARCHITECTURE, Error, Result, TRIPLE};
use ompzc_loader::opencl_image::{MAX_THREADS, Shape, heap, scratch};
use std::collections::HashSet;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

/// Once for `float`, and once for `double`.
macro_rules! maths {
    () => {
        concat!(
            include_str!("../device/real.h"),
            include_str!("../device/math.c"),
            include_str!("../device/complex.c"),
            include_str!("../device/bessel.c"),
            include_str!("../device/fortran_math.c"),
        )
    };
}

/// One translation unit: each file may use what the earlier ones define.
const SOURCE: &str = concat!(
    include_str!("../device/runtime.h"),
    include_str!("../device/regions.c"),
    include_str!("../device/state_machine.c"),
    include_str!("../device/queries.c"),
    include_str!("../device/synchronisation.c"),
    include_str!("../device/loops.c"),
    include_str!("../device/reductions.c"),
    include_str!("../device/tasks.c"),
    include_str!("../device/libc.c"),
    include_str!("../device/stack.c"),
    include_str!("../device/heap.c"),
    include_str!("../device/allocators.c"),
    include_str!("../device/fortran.c"),
    maths!(),
    maths!(),
);

/// Why a resumable function returned, unless it was suspended.
pub const FINISHED: u64 = 0;
pub const STOPPED: u64 = 1;
/// The team variable that has a part for each of up to [`MAX_THREADS`] threads.
pub const THREAD_RECORDS: &str = "__ompzc_thread_records";
/// A variable that has the type of a thread's state.
pub const THREAD_LAYOUT: &str = "__ompzc_thread_layout";
pub const STACK_ALIGNMENT: u64 = 16;
/// Starts the names of the functions that the compiler may add calls of.
pub const PREFIX: &str = "__ompzc_";
/// A hint on the runtime's loops, which take the program's lines once they are inlined.
pub const OWN_LOOP: &str = "ompzc.loop.runtime";

const CONSTANTS: &[(&str, i64)] = &[
    ("FLAT", Shape::Flat as i64),
    ("SPMD", Shape::Spmd as i64),
    ("GROUP", Shape::Group as i64),
    ("AMONG_THREADS", Sharing::Threads as i64),
    ("AMONG_TEAMS", Sharing::Teams as i64),
    ("AMONG_BOTH", Sharing::Both as i64),
    ("CYCLIC", Schedule::Cyclic as i64),
    ("BLOCKS", Schedule::Blocks as i64),
    ("BALANCED", Schedule::Balanced as i64),
    ("GUIDED", Schedule::Guided as i64),
    ("ANY_CHUNK", ANY_CHUNK),
    ("ONE_BLOCK", ONE_BLOCK),
    ("FINISHED", FINISHED as i64),
    ("STOPPED", STOPPED as i64),
    ("MAX_THREADS", MAX_THREADS as i64),
    ("FAILED_AT", scratch::FAILED_AT as i64),
    ("PRINTED_AT", scratch::PRINTED_AT as i64),
    ("OVERFLOWED_AT", scratch::OVERFLOWED_AT as i64),
    ("TICKETS_AT", scratch::TICKETS_AT as i64),
    ("RECORDS_AT", scratch::RECORDS_AT as i64),
    ("RECORDS_BYTES", scratch::RECORDS_BYTES as i64),
    ("STACK_ALIGNMENT", STACK_ALIGNMENT as i64),
    ("HEAP_WORDS_AT", heap::WORDS_AT as i64),
    ("HEAP_CURSORS_AT", heap::CURSORS_AT as i64),
    ("HEAP_MAP_AT", heap::MAP_AT as i64),
    ("HEAP_GRANULE", heap::GRANULE as i64),
];

/// Returns the names of the functions that it added. One that the program defines wins over the
/// runtime's, as it would over libc's.
pub fn link_into(module: Module, context: Context, clang: &Path) -> Result<HashSet<String>> {
    let bitcode =
        compile(clang).map_err(|why| Error::DeviceRuntime { clang: clang.into(), why })?;
    let runtime = context.parse("the device runtime", &bitcode)?;
    for function in runtime.definitions().into_iter().filter(|each| each.is_exported()) {
        function.set_linkage(Linkage::Weak);
    }
    let blocks = runtime.definitions().into_iter().flat_map(|each| each.blocks());
    for end in blocks.map(|it| it.terminator()).filter(|it| !it.loop_hints().is_empty()) {
        end.set_loop_hints(&end.loop_hints().with(OWN_LOOP, runtime.integer(1).constant(1)));
    }
    let names = || module.definitions().into_iter().map(|each| each.name()).collect::<HashSet<_>>();
    let own = names();
    module.link(runtime).map(|()| &names() - &own)
}

fn compile(clang: &Path) -> std::result::Result<Vec<u8>, String> {
    let mut child = Command::new(clang)
        .args([format!("--target={TRIPLE}"), format!("-mcpu={ARCHITECTURE}")])
        .args(CONSTANTS.iter().map(|(name, value)| format!("-D{name}={value}")))
        .args(["--no-default-config", "-nogpulib", "-std=gnu11", "-ffreestanding", "-O2"])
        .arg("-Werror=double-promotion")
        .args(["-fno-strict-aliasing", "-Xclang", "-disable-llvm-passes"])
        // Clang 19 does not assume it, and LLVM would then copy a barrier into both arms of a branch.
        .arg("-fconvergent-functions")
        .args(["-emit-llvm", "-c", "-x", "c", "-", "-o", "-"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .map_err(|cause| cause.to_string())?;
    // Clang reads all of its input before it writes, and a failure to read shows in its status.
    let _ = child.stdin.take().map(|mut input| input.write_all(SOURCE.as_bytes()));
    let output = child.wait_with_output().map_err(|cause| cause.to_string())?;
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into_owned());
    }
    Ok(output.stdout)
}
