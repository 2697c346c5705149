//! Compiles the device-side OpenMP runtime, whose source is part of this crate.

use crate::llvm::{Context, Linkage, Module};
use crate::{ARCHITECTURE, Error, Result, TRIPLE};
use ompzc_loader::opencl_image::{Shape, format_1::MAX_THREADS, scratch};
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

/// One translation unit: each file may use what the earlier ones define.
const SOURCE: &str = concat!(
    include_str!("../device/runtime.h"),
    include_str!("../device/team.c"),
    include_str!("../device/queries.c"),
    include_str!("../device/synchronisation.c"),
    include_str!("../device/loops.c"),
    include_str!("../device/reductions.c"),
    include_str!("../device/tasks.c"),
    include_str!("../device/libc.c"),
    include_str!("../device/math.c"),
);

/// A bit that the linker adds to the schedule of a loop that is not part of a combined construct.
pub const LOOPS_OVER_CHUNKS: u64 = 1 << 28;

const CONSTANTS: [(&str, u64); 10] = [
    ("LOOPS_OVER_CHUNKS", LOOPS_OVER_CHUNKS),
    ("FLAT", Shape::Flat as u64),
    ("GROUP", Shape::Group as u64),
    ("MAX_THREADS", MAX_THREADS as u64),
    ("FAILED_AT", scratch::FAILED_AT),
    ("PRINTED_AT", scratch::PRINTED_AT),
    ("OVERFLOWED_AT", scratch::OVERFLOWED_AT),
    ("TICKETS_AT", scratch::TICKETS_AT),
    ("RECORDS_AT", scratch::RECORDS_AT),
    ("RECORDS_BYTES", scratch::RECORDS_BYTES),
];

/// A function that the program defines wins over the runtime's, as it would over libc's.
pub fn link_into(module: Module, context: Context, clang: &Path) -> Result<()> {
    let bitcode =
        compile(clang).map_err(|why| Error::DeviceRuntime { clang: clang.into(), why })?;
    let runtime = context.parse("the device runtime", &bitcode)?;
    for function in runtime.functions() {
        if function.is_defined() && function.is_exported() {
            function.set_linkage(Linkage::Weak);
        }
    }
    module.link(runtime)
}

fn compile(clang: &Path) -> std::result::Result<Vec<u8>, String> {
    let mut child = Command::new(clang)
        .args([format!("--target={TRIPLE}"), format!("-mcpu={ARCHITECTURE}")])
        .args(CONSTANTS.map(|(name, value)| format!("-D{name}={value}")))
        .args(["--no-default-config", "-nogpulib", "-std=gnu11", "-ffreestanding", "-O2"])
        .args(["-fno-strict-aliasing", "-Xclang", "-disable-llvm-passes"])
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
