//! Self-checking programs, on every driver and under the checkers that a CPU driver is not.

use super::devices::{Device, SIMULATED, every_device, one_of_each, passes_on, plain_and_posed};
use super::source::{assert_is_opencl_1_2, gpu_variant, region_of};
use super::{inspect, kernels, optimised};
use ompzc_loader::opencl_image::Shape;
use ompzc_tests::{Driver, Program, drivers};

fn on_every_driver(program: &Program, arguments: &[&str]) {
    for driver in drivers() {
        for zero_copy in [true, false] {
            program.run().args(arguments).passes_as_kernels(driver, zero_copy);
        }
    }
    assert_is_opencl_1_2(program);
}

#[test]
fn globals_and_pointers_behave_alike_with_and_without_zero_copy() {
    for source in ["globals.c", "mixed_pointers.c", "global_pointers.c"] {
        on_every_driver(&kernels(source).build(), &[]);
    }
}

#[test]
fn the_time_stepping_loop_is_right_and_has_a_loop_free_kernel() {
    let program = kernels("benchmarks/programs/steps.c").flags(["-O3"]).build();
    on_every_driver(&program, &["16", "2"]);
    let image = program.image();
    let variants = image.kernels.iter().flat_map(|kernel| &kernel.variants);
    let flats: Vec<_> = variants.filter(|variant| variant.shape == Shape::Flat).collect();
    assert!(!flats.is_empty());
    for flat in flats.iter().map(|variant| &variant.source) {
        assert!(!flat.contains("for (") && !flat.contains("while ("), "it has a loop:\n{flat}");
        for (at, jump) in flat.match_indices("goto ") {
            let label = flat[at + jump.len()..].split(';').next().unwrap();
            assert!(flat[at..].contains(&format!("{label}:")), "a jump goes backwards:\n{flat}");
        }
    }
}

#[test]
fn loops_run_each_iteration_once() {
    let program = optimised("loops.c");
    on_every_driver(&program, &[]);
    passes_on(SIMULATED, &program, &["300"]);
}

#[test]
fn teams_synchronise_without_races_or_divergent_barriers() {
    let program = optimised("teams.c");
    on_every_driver(&program, &[]);
    passes_on(SIMULATED, &program, &[]);
}

#[test]
fn reductions_cross_threads_and_teams_without_races() {
    let program = optimised("reductions.c");
    on_every_driver(&program, &[]);
    passes_on(SIMULATED, &program, &[]);
}

#[test]
fn atomics_of_every_width_are_atomic() {
    let program = optimised("atomics.c");
    on_every_driver(&program, &[]);
    passes_on(SIMULATED, &program, &[]);
}

#[test]
fn floating_point_and_extreme_atomics_are_atomic() {
    let program = optimised("native_atomics.c");
    passes_on(every_device(), &program, &[]);
    assert_is_opencl_1_2(&program);
}

#[test]
fn an_atomic_read_never_writes() {
    let program = optimised("atomic_reads.c");
    // Only with zero-copy does the kernel see the read-only pages themselves.
    for driver in drivers() {
        assert_eq!(program.run().traced_as_kernels(driver, true).real_transfers().len(), 0);
    }
    passes_on([Device::Posed, Device::SimulatedGpu], &program, &[]);
}

#[test]
fn spmd_teams_are_right_and_need_no_state_machine() {
    let program = optimised("spmd.c");
    passes_on(every_device(), &program, &[]);
    assert_is_opencl_1_2(&program);
    let image = program.image();
    for function in [
        "tiles",
        "trees",
        "inner_loops",
        "inner_reductions",
        "empty_reductions",
        "sequential_effects",
        "single_master_and_nowait",
    ] {
        gpu_variant(region_of(&image, function), Shape::Spmd);
    }
}

/// PoCL compiles barriers by rules of its own, and meets a GPU's shapes only under a pose.
#[test]
#[ignore = "scripts/test --full"]
fn pocl_runs_a_gpus_barriers_rightly() {
    let program = optimised("spmd.c");
    for driver in drivers().into_iter().filter(|&driver| driver != Driver::Intel) {
        let run = program.run().driver(driver).pose("discrete");
        let outcome = run.args(["empty_reductions", "plain_sum"]).finish();
        outcome.assert_passed().assert_ran_on("opencl", "opencl").assert_posed_as("discrete");
    }
}

#[test]
#[ignore = "scripts/test --full"]
fn functions_serve_every_address_space_and_shape() {
    let program = optimised("functions.c");
    for device in plain_and_posed() {
        assert_eq!(device.passes(&program, |run| run).0.stdout, "thread 2 has 17\n", "{device:?}");
    }
    passes_on(SIMULATED, &program, &[]);
    assert_is_opencl_1_2(&program);
}

#[test]
#[ignore = "scripts/test --full"]
fn collapsed_nests_run_each_iteration_once() {
    let program = optimised("nests.c");
    passes_on(every_device(), &program, &[]);
    assert_is_opencl_1_2(&program);
}

#[test]
#[ignore = "scripts/test --full"]
fn every_pairing_of_schedules_deals_out_each_iteration_once() {
    let program = optimised("schedules.c");
    passes_on(one_of_each().into_iter().chain([Device::SimulatedGpu]), &program, &[]);
    // PoCL takes a second over each kernel, so each of its versions gets a third of them.
    for (driver, case) in drivers().into_iter().zip(["teams_in_chunks", "teams_by_default"]) {
        passes_on([Device::Cpu(driver)], &program, &[case]);
    }
}

#[test]
fn teams_pass_data_under_locks_flushes_and_ordered_atomics() {
    let program = optimised("between_teams.c");
    passes_on(plain_and_posed(), &program, &[]);
    assert_is_opencl_1_2(&program);
}

/// Oclgrind has no fence of device scope, and takes any data that passes between teams for a race.
#[test]
fn a_device_without_the_fence_warns_once_when_teams_pass_data() {
    let program = optimised("between_teams.c");
    for device in SIMULATED {
        let outcome = device.run(&program).env("OCLGRIND_DATA_RACES", "0").finish();
        outcome.assert_warned(&["no fence of device scope"]).assert_ran_on("opencl", "opencl");
    }
}

#[test]
fn one_team_of_one_thread_keeps_its_iterations_in_order() {
    passes_on(every_device(), &optimised("one_thread.c"), &[]);
}

#[test]
fn local_objects_may_escape_or_have_any_size() {
    on_every_driver(&optimised("objects.c"), &[]);
}

#[test]
fn vectorised_loops_agree_with_the_host() {
    let program = kernels("kernels/vectors.c").flags(["-O2", "-Wno-pass-failed"]).build();
    on_every_driver(&program, &[]);
    let source = inspect(&program, &["--source"]);
    assert!(source.contains("any_float16 *") && source.contains("any_float4 *"));
}

#[test]
fn the_maths_library_agrees_with_the_hosts() {
    on_every_driver(&optimised("library.c"), &[]);
}

#[test]
fn cxx_classes_templates_and_constructors_work() {
    on_every_driver(&optimised("classes.cpp"), &[]);
}

#[test]
fn concurrent_launches_share_no_scratch_state() {
    on_every_driver(&optimised("concurrent.c"), &[]);
}

#[test]
#[ignore = "scripts/test --full"]
fn unoptimised_builds_with_debug_information_work() {
    for source in ["loops.c", "teams.c", "reductions.c", "objects.c", "classes.cpp"] {
        let program = kernels(format!("kernels/{source}")).flags(["-O0", "-latomic"]).build();
        program.run().passes_as_kernels(Driver::quickest(), true);
    }
}

#[test]
fn printf_keeps_its_text_and_its_place_in_the_output() {
    let hardening = ["-D_FORTIFY_SOURCE=2", "-fcf-protection", "-fstack-protector-strong"];
    let program = kernels("kernels/printing.c").flags(["-O2", "-g0"]).flags(hardening).build();
    let expected = "before\n-1  2.50 10000000000 x|pwn   |abc|   7|44%\n\
                    \"); } kernel void k() { /* \\ ? é\nchosen 3\nafter\n";
    for driver in drivers().into_iter().chain([Driver::Oclgrind]) {
        assert_eq!(program.run().passes_as_kernels(driver, false).stdout, expected, "{driver:?}");
    }
    assert!(!inspect(&program, &["--source"]).contains("chosen"));
}
