//! OpenCL's memory models, on real drivers and under the layer that poses as GPUs.

mod backends;
mod imports;
mod limits;
mod pinned;
mod shared_heap;
mod sharing;

use ompzc_tests::{Build, Compiler, Driver, Outcome, Program, Run};

fn kernels(source: &str) -> Program {
    Build::new(source).compiler(Compiler::Ompzc).flags(["-lm", "-latomic"]).build()
}

fn steps() -> Program {
    kernels("benchmarks/programs/steps.c")
}

fn posed<'a>(program: &'a Program, pose: &str) -> Run<'a> {
    program.run().driver(Driver::quickest()).pose(pose)
}

#[track_caller]
fn passes_posed(run: Run<'_>, pose: &str) -> Outcome {
    let outcome = run.finish();
    outcome.assert_passed().assert_posed_as(pose).assert_ran_on("opencl", "opencl");
    outcome
}

/// The names of the variables that were really copied, once each.
fn copied(outcome: &Outcome) -> Vec<&str> {
    let transfers = outcome.real_transfers();
    let mut names: Vec<_> = transfers.iter().map(|it| it["name"].as_str().unwrap()).collect();
    names.sort_unstable();
    names.dedup();
    names
}

fn count_allocations(calls: &[String]) -> usize {
    calls.iter().filter(|it| it.contains("Alloc") || it.starts_with("clCreateBuffer")).count()
}
