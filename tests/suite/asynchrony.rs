//! `nowait` regions, `OMPZC_DEFER_WAITS`, and kernels that must run alone.

use ompzc_tests::{Build, Compiler, Driver, Mode, Program, Run, drivers};

const COPIES: Mode = Mode { plugin: "opencl", zero_copy: false };

fn kernels(source: &str) -> Program {
    Build::new(source).compiler(Compiler::Ompzc).build()
}

fn deferring(program: &Program) -> Run<'_> {
    program.run().env("OMPZC_DEFER_WAITS", "1")
}

#[test]
fn a_nowait_region_holds_no_thread_while_it_waits() {
    let program = kernels("asynchrony.c");
    for driver in drivers() {
        for zero_copy in [false, true] {
            let run = program.run().env("LIBOMP_NUM_HIDDEN_HELPER_THREADS", "2");
            run.args(["waiting_regions_hold_no_thread"]).passes_as_kernels(driver, zero_copy);
        }
    }
}

#[test]
fn a_librarys_regions_are_suspended_only_where_libomp_can_resume_them() {
    let source = || Build::new("libraries/late.c");
    let library =
        source().compiler(Compiler::Ompzc).shared_library("late").flags(["-DLIBRARY"]).build();
    let host = |flags: &[&str]| source().compiler(Compiler::HostOnly).beside(&library).flags(flags);
    let path = library.path.to_str().unwrap();
    for (flags, arguments) in [
        (&["-fopenmp"][..], &[path][..]),
        (&["-fopenmp"], &[path, "global"]),
        (&[], &[path]),
        (&["-fopenmp", "-DLINKED", "-llate"], &[]),
    ] {
        let program = host(flags).build();
        let run = program.run().env("LIBOMP_NUM_HIDDEN_HELPER_THREADS", "2");
        run.args(arguments).passes_as_kernels(Driver::DebianPocl, false);
    }
}

#[test]
fn an_exit_ends_the_regions_that_no_thread_polls() {
    let program = kernels("asynchrony.c");
    let run = program.run().env("LIBOMP_USE_HIDDEN_HELPER_TASK", "0");
    run.args(["exit_ends_a_suspended_region"]).passes_as_kernels(Driver::DebianPocl, false);
}

#[test]
fn nowait_constructs_overlap_and_keep_their_order() {
    let program = kernels("asynchrony.c");
    let run = || {
        program.run().args([
            "a_copy_overlaps_a_running_kernel",
            "many_regions_share_their_arrays",
            "dependences_order_copies_and_kernels",
        ])
    };
    for driver in drivers() {
        run().passes_as_kernels(driver, false);
    }
    run().traced_as_kernels(Driver::quickest(), false);
    // Where a copy is a command of the driver, and with no threads set aside for target tasks.
    let cases = ["many_regions_share_their_arrays", "dependences_order_copies_and_kernels"];
    for (helpers, defers) in [("1", "0"), ("0", "0"), ("1", "1")] {
        let run = program.run().args(cases).pose("discrete").env("OMPZC_DEFER_WAITS", defers);
        run.env("LIBOMP_USE_HIDDEN_HELPER_TASK", helpers)
            .passes_as_kernels(Driver::quickest(), false);
    }
}

#[test]
fn a_deferred_construct_returns_at_once_and_the_host_cannot_tell() {
    let program = kernels("asynchrony.c");
    let cases = [
        "whatever_could_see_deferred_work_waits_for_it",
        "a_kernel_with_a_host_pointer_is_not_deferred",
        "deferred_work_keeps_its_data",
    ];
    for driver in drivers() {
        let outcome = deferring(&program).args(cases).passes_as_kernels(driver, false);
        assert_eq!(outcome.stdout, "kernel\nhost\n");
        for case in ["exit_waits", "exit_from_another_thread_waits"] {
            deferring(&program).args([case]).passes_as_kernels(driver, false);
        }
    }
    // A trace changes nothing of that, and has the time of every kernel.
    let traced = deferring(&program).args(cases).traced_as_kernels(Driver::quickest(), false);
    assert_eq!(traced.events("ran").len(), traced.events("launch").len());
}

#[test]
fn deferred_work_outlives_its_library() {
    let build = || Build::new("libraries/deferred.c").compiler(Compiler::Ompzc);
    let library = build().shared_library("deferred").flags(["-DLIBRARY"]).build();
    let program = build().build();
    let outcome =
        deferring(&program).args([&library.path]).traced_as_kernels(Driver::DebianPocl, false);
    assert!(outcome.events("ran")[0]["location"].to_string().contains("deferred.c:14"));
}

#[test]
fn suspended_regions_leave_room_on_the_device() {
    let program = kernels("asynchrony.c");
    let run = program.run().args(["regions_that_do_not_all_fit_at_once"]);
    run.env("LIBOMP_NUM_HIDDEN_HELPER_THREADS", "3").passes_as_kernels(Driver::quickest(), false);
}

#[test]
fn random_sequences_give_the_same_answers_with_deferred_waits() {
    let program = kernels("random_sequence.c");
    for seed in ["1", "2", "3"] {
        let run = || {
            let run = program.run().driver(Driver::quickest()).args([seed, "1500"]);
            run.env("LIBOMPTARGET_TREAT_ATTACH_AUTO_AS_ALWAYS", "1").untraced_on("opencl")
        };
        let expected = run().mode(COPIES).finish();
        expected.assert_passed();
        for run in [run().mode(COPIES), run().pose("discrete"), run().env("OMPZC_ZERO_COPY", "on")]
        {
            let deferred = run.env("OMPZC_DEFER_WAITS", "1").finish();
            assert!(deferred.assert_passed().stdout == expected.stdout, "{}", deferred.context());
        }
    }
}

#[test]
fn only_kernels_that_can_reach_a_patched_pointer_run_alone() {
    let program = kernels("exclusive.c");
    let run = program.run().env("LIBOMPTARGET_TREAT_ATTACH_AUTO_AS_ALWAYS", "1");
    let outcome = run.traced_as_kernels(Driver::DebianPocl, true);
    let is_patched =
        |it: &&serde_json::Value| it["reason"].to_string().contains("while kernels run");
    assert!(outcome.events("attach").iter().any(is_patched), "{}", outcome.context());
}
