//! `ompzc cc`: target regions as OpenCL kernels.

mod compiler;
mod differential;
mod failures;
mod generator;
mod programs;

use ompzc_tests::{Build, Compiler, Program, ompzc, succeed};
use std::path::Path;

fn kernels(source: impl AsRef<Path>) -> Build {
    Build::new(source).compiler(Compiler::Ompzc).flags(["-lm"])
}

/// Calls `with` on a build of the given text, which is in a file called `program.c`.
fn from_text<T>(text: &str, with: impl FnOnce(Build) -> T) -> T {
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("program.c");
    std::fs::write(&source, text).unwrap();
    with(kernels(source))
}

fn inspect(program: &Program, options: &[&str]) -> String {
    succeed(ompzc().arg("inspect").args(options).arg(&program.path))
}
