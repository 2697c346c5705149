//! The selftest's programs, which the command carries as source.

use anyhow::{Context, Result, bail};
use indicatif::ProgressBar;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::Mutex;

#[derive(Clone, Copy)]
pub struct Source {
    /// From the repository's root.
    path: &'static str,
    text: &'static str,
}

macro_rules! sources {
    ($folder:literal: $($file:literal),+) => {
        [$(Source {
            path: concat!($folder, $file),
            text: include_str!(concat!("../../../", $folder, $file)),
        }),+]
    };
}

pub const KERNEL_TESTS: &[Source] = &sources!("tests/programs/kernels/":
    "loops.c", "nests.c", "bounds.cpp", "teams.c", "spmd.c", "one_thread.c", "reductions.c",
    "atomics.c", "native_atomics.c", "between_teams.c", "functions.c", "objects.c", "vectors.c",
    "library.c", "classes.cpp", "concurrent.c");
pub const LARGE_MAPS: Source = sources!("tests/programs/memory/": "imports.c")[0];
const OWN: [Source; 4] =
    sources!("cli/selftest/": "stress.c", "memory.c", "sharing.c", "bandwidth.c");
pub const STRESS: Source = OWN[0];
pub const MEMORY: Source = OWN[1];
pub const SHARING: Source = OWN[2];
pub const BANDWIDTH: Source = OWN[3];
const PEERS: [Source; 5] = sources!("benchmarks/programs/kernels/":
    "openmp.c", "opencl.c", "kernels.cl", "problems.h", "opencl.h");
pub const BENCHMARK: Source = PEERS[0];
pub const TWIN: Source = PEERS[1];
pub const TWIN_KERNELS: Source = PEERS[2];
const HEADERS: [Source; 2] =
    sources!("": "tests/programs/check.h", "benchmarks/programs/least_time.h");

impl Source {
    /// Of the program that is built from it.
    pub fn name(self) -> &'static str {
        let file = self.path.rsplit('/').next().unwrap_or(self.path);
        file.split('.').next().unwrap_or(file)
    }

    /// The arguments that each run one part of it. There are none if it has only one.
    pub fn cases(self) -> Vec<&'static str> {
        self.text.split("CASE(").skip(1).filter_map(|rest| rest.split(')').next()).collect()
    }
}

/// Builds each program into `folder`, and puts the twin's kernels beside them.
pub fn build(programs: Vec<Source>, folder: &Path, progress: &ProgressBar) -> Result<()> {
    let sources = tempfile::tempdir().context("cannot create a temporary folder")?;
    for Source { path, text } in programs.iter().chain(&PEERS).chain(&HEADERS) {
        let path = sources.path().join(path);
        fs::create_dir_all(path.with_file_name(""))?;
        fs::write(path, text)?;
    }
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    fs::write(folder.join(TWIN_KERNELS.name()), TWIN_KERNELS.text)?;

    let (folder, pending) = (std::path::absolute(folder)?, Mutex::new(programs));
    let next = || pending.lock().ok()?.pop();
    let work = || {
        std::iter::from_fn(next).try_for_each(|program| {
            progress.set_message(format!("building {}", program.name()));
            compile(program, sources.path(), &folder)
        })
    };
    std::thread::scope(|scope| {
        let threads = std::thread::available_parallelism().map_or(1, |it| it.get().min(16));
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
        workers.into_iter().try_for_each(|it| it.join().expect("a build does not panic"))
    })
}

fn compile(program: Source, sources: &Path, folder: &Path) -> Result<()> {
    let mut command = Command::new(std::env::current_exe()?);
    // A packed selftest must not bring a C++ library that is older than its driver's.
    match program.path.ends_with(".cpp") {
        true => command.args(["c++", "-static-libstdc++"]),
        false => command.arg("cc"),
    };
    command.args(["-O2", "-w", "-s", "-Itests/programs", "-Ibenchmarks/programs", program.path]);
    command.args(["-lm", "-ldl", "-l:libatomic.a", "-o"]).arg(folder.join(program.name()));
    let output = command.current_dir(sources).output()?;
    if !output.status.success() {
        bail!(
            "cannot build the selftest's {}. Where there is no compiler, use a folder from \
             `ompzc selftest --pack`.\n{}",
            program.name(),
            String::from_utf8_lossy(&output.stderr).trim_end()
        );
    }
    Ok(())
}
