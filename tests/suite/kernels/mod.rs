//! `ompzc cc`: target regions as OpenCL kernels.

mod bounds;
mod build_systems;
mod clang_versions;
mod code_size;
mod compiler;
mod crashes;
mod devices;
mod differential;
mod explanations;
mod failures;
mod format_1;
mod fortran;
mod generator;
mod geometry;
mod language;
mod limits;
mod loop_generator;
mod machine_code;
mod opencl_libraries;
mod options;
mod overrides;
mod passes;
mod programs;
mod project;
mod runtime_choice;
mod rusticl;
mod source;
mod start_up;
mod team_sizes;

use ompzc_tests::{Build, Compiler, Program, ompzc, repository, succeed};
use std::path::Path;

fn kernels(source: impl AsRef<Path>) -> Build {
    Build::new(source).compiler(Compiler::Ompzc).flags(["-lm"])
}

/// A program of `tests/programs/kernels`.
fn optimised(name: &str) -> Program {
    kernels(format!("kernels/{name}")).flags(["-O2", "-g0", "-latomic"]).build()
}

/// Calls `with` on a build of the given text, which is in a file called `program.c`.
fn from_text<T>(text: &str, with: impl FnOnce(Build) -> T) -> T {
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("program.c");
    std::fs::write(&source, text).unwrap();
    with(kernels(source))
}

/// `name:line` of the line that ends with this comment, in a program of `tests/programs`.
fn marked(program: &str, comment: &str) -> String {
    let text = std::fs::read_to_string(repository().join("tests/programs").join(program)).unwrap();
    let is_marked =
        |line: &str| ["//", "!"].iter().any(|it| line.ends_with(&format!("{it} {comment}")));
    format!("{program}:{}", text.lines().position(is_marked).unwrap() + 1)
}

fn inspect(program: &Program, options: &[&str]) -> String {
    succeed(ompzc().arg("inspect").args(options).arg(&program.path))
}
