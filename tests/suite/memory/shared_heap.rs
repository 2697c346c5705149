//! `ompzc run --shared-heap`.

use super::{copied, kernels, passes_posed, posed, steps};
use ompzc_tests::{Build, Compiler, Driver, Outcome, Program, Run, drivers};

fn with_heap<'a>(program: &'a Program, pose: &str) -> Run<'a> {
    without_imports(program, pose).options(["--shared-heap"])
}

fn without_imports<'a>(program: &'a Program, pose: &str) -> Run<'a> {
    posed(program, pose).env("OMPZC_IMPORT_MIN", "1T")
}

#[test]
fn an_unmodified_program_copies_only_its_global() {
    let program = steps();
    for pose in ["integrated", "intel"] {
        let outcome = passes_posed(with_heap(&program, pose).args(["20", "3"]), pose);
        assert_eq!(copied(&outcome), ["factor"]);
        let outcome = passes_posed(without_imports(&program, pose).args(["20", "3"]), pose);
        assert_eq!(copied(&outcome), ["a[0:n]", "b[0:n]", "c[0:n]", "factor"]);
    }
}

#[test]
fn a_discrete_device_gets_blocks_that_never_migrate() {
    let program = steps();
    let run = with_heap(&program, "intel-discrete").env("OMPZC_ZERO_COPY", "on");
    let (outcome, calls) = run.args(["16", "1"]).finish_with_calls();
    assert!(outcome.status.success(), "{}", outcome.context());
    assert_eq!(copied(&outcome), ["factor"]);
    assert!(!calls.iter().any(|it| it == "clSharedMemAllocINTEL"));
}

#[test]
fn pointers_lead_both_ways_between_shared_and_copied_blocks() {
    let program = kernels("memory/heap_pointers.c");
    for pose in ["integrated", "intel"] {
        let outcome = passes_posed(with_heap(&program, pose), pose);
        for (name, storage) in [
            ("small[0:1]", "copy"),
            ("small->values[0:MANY]", "shared"),
            ("to_few->values[0:FEW]", "copy"),
            ("to_more[0:1]", "shared"),
            ("to_more->values[0:MANY]", "shared"),
        ] {
            assert_eq!(outcome.storage_of(name), storage, "{name}");
        }
    }
}

/// With a surface pose the driver's own allocator and threads meet the preloaded `malloc`.
#[test]
fn every_allocation_function_keeps_its_meaning() {
    // Optimisation would remove calls whose block is not used.
    let build = Build::new("memory/heap_calls.cpp").compiler(Compiler::Ompzc);
    let program = build.flags(["-fno-builtin"]).build();
    let surface = drivers().into_iter().map(|driver| (driver, "integrated:surface"));
    for (driver, pose) in surface.chain([(Driver::DebianPocl, "intel")]) {
        let run = program.run().driver(driver).pose(pose).options(["--shared-heap"]);
        let outcome = passes_posed(run, pose);
        assert_eq!((&*outcome.stdout, copied(&outcome)), ("5\n", vec![]));
    }
}

/// Then nearly every allocation of libc, libomp and the driver's compiler qualifies by size.
#[test]
fn even_the_smallest_threshold_is_safe() {
    let (program, pose) = (kernels("kernels/concurrent.c"), "integrated:surface");
    for driver in drivers() {
        let run = program.run().driver(driver).pose(pose).options(["--shared-heap"]);
        passes_posed(run.env("OMPZC_SHARED_HEAP_MIN", "1"), pose);
    }
}

#[test]
fn the_ordinary_heap_takes_over_when_the_driver_refuses() {
    let program = steps();
    // After the trial block and `a`, both the rounded size of `b` and its exact size are refused.
    let run = with_heap(&program, "intel").args(["20", "1"]);
    let outcome = passes_posed(run.env("OMPZC_TEST_FAIL", "clSharedMemAllocINTEL:3+"), "intel");
    assert_eq!(copied(&outcome), ["b[0:n]", "c[0:n]", "factor"]);
}

#[test]
fn it_says_when_it_cannot_help() {
    let warns = |outcome: Outcome, why: &str| {
        let expected = format!("ompzc: warning: --shared-heap has no effect: {why}");
        let said_once =
            outcome.stderr.starts_with(&expected) && outcome.stderr.lines().count() == 1;
        assert!(said_once && outcome.status.success(), "{}", outcome.context());
    };
    let program = steps();
    let under = |pose| with_heap(&program, pose).args(["16", "1"]);
    warns(under("discrete").finish(), "zero-copy is off");
    warns(under("integrated-coarse").finish(), "the host could not use");
    warns(under("intel").env("OMP_TARGET_OFFLOAD", "disabled").finish(), "the default device");
}

#[test]
fn it_stands_aside_where_the_ordinary_heap_is_shared() {
    let program = Build::new("benchmarks/programs/steps.c").build();
    let run = program.run().driver(Driver::DebianPocl).options(["--shared-heap"]).args(["16", "1"]);
    let (outcome, calls) = run.finish_with_calls();
    outcome.assert_passed().assert_ran_on("opencl", "native");
    assert_eq!((copied(&outcome), super::count_allocations(&calls)), (vec!["factor"], 0));
}
