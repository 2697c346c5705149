//! `ompzc cc`: target regions as OpenCL kernels.

mod code_size;
mod compiler;
mod devices;
mod differential;
mod failures;
mod format_1;
mod generator;
mod geometry;
mod limits;
mod machine_code;
mod passes;
mod programs;
mod source;
mod team_sizes;

use ompzc_tests::{Build, Compiler, Program, ompzc, succeed};
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};

fn kernels(source: impl AsRef<Path>) -> Build {
    Build::new(source).compiler(Compiler::Ompzc).flags(["-lm"])
}

/// A program of `tests/programs/kernels`, built once for all the tests that use it.
fn optimised(name: &str) -> Program {
    static BUILT: Mutex<BTreeMap<String, Arc<OnceLock<Program>>>> = Mutex::new(BTreeMap::new());
    let slot = Arc::clone(BUILT.lock().unwrap().entry(name.to_owned()).or_default());
    let build = || {
        let program = kernels(format!("kernels/{name}")).flags(["-O2", "-g0", "-latomic"]).build();
        program.kept_at(Path::new(env!("CARGO_TARGET_TMPDIR")).join("kernels").join(name))
    };
    slot.get_or_init(build).clone()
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
