//! Self-checking programs, on every driver and under the checkers that a CPU driver is not.

use super::{inspect, kernels};
use ompzc_tests::{Driver, Program, drivers, succeed};
use std::process::Command;

fn on_every_driver(program: &Program, arguments: &[&str]) {
    for driver in drivers() {
        for zero_copy in [true, false] {
            program.run().args(arguments).passes_as_kernels(driver, zero_copy);
        }
    }
    assert_is_opencl_1_2(program);
}

/// It has plain buffers only, so it cannot run kernels that follow stored pointers.
fn under_oclgrind(program: &Program, arguments: &[&str]) {
    program.run().args(arguments).passes_as_kernels(Driver::Oclgrind, false);
}

/// Every variant, including those that no device here would choose.
fn assert_is_opencl_1_2(program: &Program) {
    let source = inspect(program, &["--source"]);
    let (prelude, variants) = source.split_once("\n// ---- ").unwrap();
    let mut text = prelude.to_owned();
    for (number, variant) in variants.split("\n// ---- ").enumerate() {
        let renamed = variant.replace("region(", &format!("region{number}("));
        text += &format!("\n// {}", renamed.replace("kernel(", &format!("kernel{number}(")));
    }
    let path = program.folder().join("all.cl");
    std::fs::write(&path, text).unwrap();
    let options = ["--target=spir64", "-cl-std=CL1.2", "-pedantic-errors", "-fsyntax-only"];
    succeed(Command::new("clang-22").args(options).arg(path));
}

fn optimised(name: &str) -> Program {
    kernels(format!("kernels/{name}")).flags(["-O2", "-g0", "-latomic"]).build()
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
    let source = inspect(&program, &["--source"]);
    let flat = source.split("// ---- ").find(|part| part.starts_with("flat variant")).unwrap();
    for (at, jump) in flat.match_indices("goto ") {
        let label = flat[at + jump.len()..].split(';').next().unwrap();
        assert!(flat[at..].contains(&format!("{label}:")), "a jump goes backwards:\n{flat}");
    }
}

#[test]
fn loops_run_each_iteration_once() {
    let program = optimised("loops.c");
    on_every_driver(&program, &[]);
    under_oclgrind(&program, &["300"]);
}

#[test]
fn teams_synchronise_without_races_or_divergent_barriers() {
    let program = optimised("teams.c");
    on_every_driver(&program, &[]);
    under_oclgrind(&program, &[]);
}

#[test]
fn reductions_cross_threads_and_teams_without_races() {
    let program = optimised("reductions.c");
    on_every_driver(&program, &[]);
    under_oclgrind(&program, &[]);
}

#[test]
fn atomics_of_every_width_are_atomic() {
    let program = optimised("atomics.c");
    on_every_driver(&program, &[]);
    under_oclgrind(&program, &[]);
}

#[test]
fn local_objects_may_escape_or_have_any_size() {
    on_every_driver(&optimised("objects.c"), &[]);
}

#[test]
fn vectorised_loops_agree_with_the_host() {
    let program = kernels("kernels/vectors.c").flags(["-O2", "-Wno-pass-failed"]).build();
    on_every_driver(&program, &[]);
    assert!(inspect(&program, &["--source"]).contains("any_float8 *"));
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
