//! The contenders: one source, built and started in each way.

use ompzc_tests::{Build, Compiler, Driver, Program, clean, product_folder, repository};
use std::process::Command;

pub fn build(source: &str, compiler: Compiler) -> Build {
    Build::new(format!("benchmarks/programs/{source}")).compiler(compiler).flags(["-O2", "-g0"])
}

/// With no offloading, the regions are plain host OpenMP.
pub fn without_offload(source: &str) -> Program {
    build(source, Compiler::HostOnly).flags(["-fopenmp"]).build()
}

/// A native program that puts LLVM's runtime into its auto zero-copy mode.
pub fn with_llvm_zero_copy(source: &str) -> Program {
    let switch = repository().join("benchmarks/programs/llvm_zero_copy.c");
    build(source, Compiler::Clang22).flags([switch]).build()
}

/// Starts the program on the runtime that it was linked with, and forbids a fallback to the host.
pub fn as_linked(program: &Program, arguments: &[&str]) -> Command {
    let mut command = clean(Command::new(&program.path));
    command.args(arguments).env("TMPDIR", program.folder());
    if program.compiler != Compiler::HostOnly {
        command.env("OMP_TARGET_OFFLOAD", "mandatory");
    }
    command
}

/// Starts the same binary on ompzc's OpenCL plugin.
pub fn on_ompzc(program: &Program, zero_copy: bool, arguments: &[&str]) -> Command {
    let mut command = as_linked(program, arguments);
    command.env("LD_LIBRARY_PATH", product_folder()).env("OMPZC_PLUGIN", "opencl");
    command.env("OMPZC_ZERO_COPY", if zero_copy { "auto" } else { "off" });
    command
}

pub fn with(mut command: Command, variable: &str, value: impl AsRef<std::ffi::OsStr>) -> Command {
    command.env(variable, value);
    command
}

pub fn on(driver: Driver, mut command: Command) -> Command {
    command.envs(driver.variables());
    command
}
