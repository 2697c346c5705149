//! The same programs on every back end.

use super::{count_allocations, kernels, posed, steps};
use Driver::{CondaPocl, DebianPocl, Intel};
use ompzc_tests::{Build, Driver, Outcome, POSES, Program, Run, drivers, ompzc, succeed};

/// One way to reach a back end.
#[derive(Debug, Clone, Copy)]
struct Setup {
    driver: Driver,
    pose: Option<&'static str>,
    /// `OMPZC_MEMORY`, or `auto` under a pose; and then the `memory` of the trace.
    memory: &'static str,
    plain: bool,
}

const fn real(driver: Driver, memory: &'static str) -> Setup {
    Setup { driver, pose: None, memory, plain: false }
}

/// The kernel tests cover each driver's default, which is fine-grained or system SVM.
const REAL: [Setup; 8] = [
    real(CondaPocl, "usm"),
    real(Intel, "usm"),
    real(CondaPocl, "buffer"),
    Setup { plain: true, ..real(DebianPocl, "buffer") },
    Setup { plain: true, ..real(Intel, "buffer") },
    // Each driver would serve better SVM, unless that is hidden.
    Setup { pose: Some("integrated-coarse:surface"), ..real(DebianPocl, "svm") },
    Setup { pose: Some("integrated-coarse:surface"), ..real(CondaPocl, "svm") },
    Setup { pose: Some("integrated-coarse:surface"), ..real(Intel, "svm") },
];

fn posed_setups() -> [Setup; POSES.len()] {
    POSES.map(|pose| {
        let memory = match pose {
            "intel" | "intel-discrete" => "usm",
            "discrete-addresses" | "opencl-1.2" => "buffer",
            _ => "svm",
        };
        Setup { pose: Some(pose), plain: pose == "opencl-1.2", ..real(Driver::quickest(), memory) }
    })
}

fn real_setups() -> impl Iterator<Item = Setup> {
    REAL.into_iter().filter(|setup| drivers().contains(&setup.driver))
}

fn every_setup() -> impl Iterator<Item = Setup> {
    real_setups().chain(posed_setups())
}

/// One for each back end and pose, on the driver that builds fastest where there is a choice.
fn quick_setups() -> impl Iterator<Item = Setup> {
    let quick =
        |it: &Setup| it.driver == Driver::quickest() || (it.memory == "buffer" && !it.plain);
    every_setup().filter(quick)
}

impl Setup {
    fn run(self, program: &Program) -> Run<'_> {
        let run = program.run().driver(self.driver);
        match self.pose {
            Some(pose) => run.pose(pose),
            None => run.env("OMPZC_MEMORY", self.memory).env("OMPZC_ZERO_COPY", "off"),
        }
    }

    /// Untraced. The tests that call `check` show that each setup gets its back end.
    #[track_caller]
    fn passes(self, program: &Program) {
        let (outcome, ranges) = self.run(program).untraced_on("opencl").finish_with_ranges();
        outcome.assert_passed();
        assert!(!ranges.is_empty(), "the layer saw no launch{}", outcome.context());
    }

    #[track_caller]
    fn check(self, outcome: &Outcome) {
        outcome.assert_passed().assert_ran_on("opencl", "opencl");
        assert_eq!(outcome.events("device")[0]["memory"], self.memory, "{self:?}");
        self.pose.map(|pose| outcome.assert_posed_as(pose));
    }
}

fn passes(program: &Program, setups: impl Iterator<Item = Setup>) {
    setups.for_each(|setup| setup.passes(program));
}

fn passes_unless_plain(program: &Program, setups: impl Iterator<Item = Setup>) {
    for setup in setups {
        if setup.plain {
            setup.run(program).finish().assert_refused(&["pointers", "plain", "buffers"]);
        } else {
            setup.passes(program);
        }
    }
}

#[test]
#[ignore = "scripts/test --full"]
fn copies_work_between_any_two_kinds_of_memory() {
    let program = kernels("memory/copies.c");
    for setup in every_setup().chain(drivers().into_iter().map(|driver| real(driver, "svm"))) {
        let outcome = setup.run(&program).finish();
        setup.check(&outcome);
        let kinds = if setup.pose == Some("opencl-1.2") { "1\n" } else { "3\n" };
        assert_eq!(outcome.stdout, kinds, "{setup:?}");
    }
}

#[test]
fn arguments_may_point_into_before_or_past_their_block() {
    passes(&kernels("memory/arguments.c"), every_setup());
}

#[test]
#[ignore = "scripts/test --full"]
fn stored_pointers_are_followed_or_refused() {
    passes_unless_plain(&kernels("memory/linked_blocks.c"), every_setup());
    for source in ["mixed_pointers.c", "global_pointers.c"] {
        passes_unless_plain(&kernels(source), quick_setups());
    }
}

#[test]
fn host_visible_memory_serves_several_threads() {
    let setups = every_setup().filter(|setup| setup.pose != Some("opencl-1.2"));
    passes(&kernels("memory/shared_threads.c"), setups);
}

#[test]
fn freeing_usm_waits_for_no_queue() {
    let program = kernels("memory/linked_blocks.c");
    for setup in every_setup().filter(|setup| setup.memory == "usm") {
        let (outcome, mut calls) = setup.run(&program).finish_with_calls();
        setup.check(&outcome);
        calls.retain(|call| call.ends_with("FreeINTEL"));
        calls.dedup();
        assert_eq!(calls, ["clMemFreeINTEL"], "{setup:?}");
    }
}

#[test]
fn a_freed_block_is_undeclared_even_where_an_empty_list_is_refused() {
    let program = kernels("memory/changing_kinds.c");
    let run = posed(&program, "discrete").env("LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD", "0");
    let (outcome, mut calls) =
        run.env("OMPZC_TEST_FAIL", "clSetKernelExecInfo:2:-30").finish_with_calls();
    outcome.assert_passed().assert_posed_as("discrete").assert_ran_on("opencl", "opencl");
    // The list, the free, the empty list, and a list of a block that is never freed.
    calls.retain(|call| call == "clSetKernelExecInfo" || call == "clSVMFree");
    let list = "clSetKernelExecInfo";
    assert_eq!(calls[..4], [list, "clSVMFree", list, list]);
}

macro_rules! kernel_tests {
    ($($name:ident: $source:literal, $check:ident;)+) => {$(
        #[test]
        #[ignore = "scripts/test --full"]
        fn $name() {
            $check(&kernels($source), quick_setups());
        }
    )+};
}

kernel_tests! {
    globals: "globals.c", passes;
    loops: "kernels/loops.c", passes;
    teams: "kernels/teams.c", passes;
    reductions: "kernels/reductions.c", passes;
    atomics: "kernels/atomics.c", passes;
    printing: "kernels/printing.c", passes;
    library: "kernels/library.c", passes;
    concurrent: "kernels/concurrent.c", passes;
    objects: "kernels/objects.c", passes_unless_plain;
    classes: "kernels/classes.cpp", passes_unless_plain;
}

#[test]
fn zero_copy_works_whichever_back_end_serves_the_rest() {
    let program = kernels("globals.c");
    for setup in real_setups().filter(|setup| setup.pose.is_none()) {
        let outcome = setup.run(&program).env("OMPZC_ZERO_COPY", "on").finish();
        setup.check(&outcome);
        assert_eq!(outcome.stdout, "heap: shared\n");
    }
}

#[test]
fn native_images_run_wherever_device_addresses_are_real() {
    for source in ["memory/copies.c", "memory/linked_blocks.c", "mixed_pointers.c"] {
        let program = Build::new(source).build();
        for setup in real_setups().filter(|setup| setup.pose.is_none()) {
            let outcome = setup.run(&program).env("OMPZC_PLUGIN", "opencl").finish();
            match setup.plain {
                true => outcome.assert_refused(&["native"]),
                false => outcome.assert_passed().assert_ran_on("opencl", "native"),
            };
        }
    }
}

#[test]
fn native_images_need_no_context_where_the_heap_serves() {
    let program = Build::new("globals.c").build();
    for driver in drivers() {
        // The newer drivers have system SVM, so their device memory is the heap too.
        let zero_copy = if driver == DebianPocl { "on" } else { "off" };
        let run = program.run().driver(driver).env("OMPZC_ZERO_COPY", zero_copy);
        let (outcome, calls) = run.finish_with_calls();
        outcome.assert_passed().assert_ran_on("opencl", "native");
        assert!(!calls.is_empty() && calls.iter().all(|it| it.starts_with("clGet")), "{calls:?}");
    }
}

#[test]
fn a_back_end_that_the_device_lacks_is_refused_by_name() {
    for program in [kernels("globals.c"), Build::new("globals.c").build()] {
        let outcome = program.run().driver(DebianPocl).options(["--memory=usm"]).finish();
        outcome.assert_refused(&["OMPZC_MEMORY=usm", "cl_intel_unified_shared_memory", "svm or"]);
    }
}

#[test]
fn the_device_list_says_why_each_back_end_won_or_lost() {
    let mut command = ompzc();
    command.arg("devices").envs(DebianPocl.variables()).env("OMPZC_MEMORY", "buffer");
    let listing = succeed(&mut command);
    for line in [
        "buffer (plain): serves device memory, without native images or kernels that use stored",
        "svm (fine-grained): passed over for OMPZC_MEMORY=buffer; serves host-visible memory\n",
        "usm: the device has no cl_intel_unified_shared_memory\n",
    ] {
        assert!(listing.contains(line), "{listing}");
    }
}

#[test]
#[ignore = "scripts/test --full"]
fn later_steps_make_no_driver_allocation() {
    let program = steps();
    for setup in every_setup().chain([real(DebianPocl, "svm")]) {
        let [one, many] = ["0", "5"].map(|steps| {
            let (outcome, calls) = setup.run(&program).args(["16", steps]).finish_with_calls();
            setup.check(&outcome);
            count_allocations(&calls)
        });
        // An APU with XNACK needs no block for the arrays.
        let least = if setup.pose == Some("mi300a") { 1 } else { 3 };
        assert!(one >= least && many == one, "{setup:?}: {one} and {many}");
    }
}

/// A driver goes through a kernel's list of allocations at each launch. So a kernel is given that
/// list only when it changes, and it stays short.
#[test]
fn a_launch_costs_the_same_beside_many_unrelated_blocks() {
    let program = kernels("memory/unrelated_blocks.c");
    for setup in quick_setups().filter(|setup| !setup.plain) {
        let count = |blocks, rounds| {
            let (outcome, calls) = setup.run(&program).args([blocks, rounds]).finish_with_calls();
            setup.check(&outcome);
            let named = |start| calls.iter().filter(|call| call.starts_with(start)).count();
            [named("clSetKernelExecInfo"), named("clEnqueue"), count_allocations(&calls)]
        };
        let ([lists, ..], [_, commands, _]) = (count("0", "2"), count("0", "5"));
        let crowded = count("300", "5");
        // For USM one flag stands for the list.
        let most_allocations = if setup.memory == "usm" { usize::MAX } else { 25 };
        assert!(lists > 0 && crowded[..2] == [lists, commands], "{setup:?}: {crowded:?}");
        assert!(crowded[2] <= most_allocations, "{setup:?}: {crowded:?}");
    }
}

#[test]
fn a_pose_stops_a_kernel_that_uses_unmapped_memory() {
    let program = kernels("memory/unmapped.c");
    for pose in ["discrete", "integrated", "intel"] {
        let outcome = posed(&program, pose).finish();
        let stopped = outcome.stderr.contains("memory that the device cannot reach");
        assert!(stopped && !outcome.status.success(), "{}", outcome.context());
    }
}
