//! Kernels from the oldest and the newest clang, each through its own libLLVM.

use super::kernels;
use super::source::{assert_is_opencl_1_2, gpu_variant, region_of};
use ompzc_loader::opencl_image::Shape;
use ompzc_tests::{Compiler, Driver, Program};

fn built(compiler: Compiler, source: &str, level: &str) -> Program {
    let flags = [level, "-latomic", "-Wno-pass-failed"];
    let program = kernels(source).compiler(compiler).flags(flags).build();
    let version = if compiler == Compiler::OmpzcOnClang19 { 19 } else { 23 };
    assert_eq!(program.image().clang, Some(version));
    program
}

fn passes(program: &Program) -> String {
    program.run().passes_as_kernels(Driver::quickest(), false).stdout
}

fn passes_in_a_gpus_shapes(program: &Program) {
    let outcome = program.run().driver(Driver::quickest()).pose("discrete").finish();
    outcome.assert_passed().assert_ran_on("opencl", "opencl").assert_posed_as("discrete");
}

fn constructs(compiler: Compiler) {
    for source in ["loops.c", "reductions.c", "teams.c", "classes.cpp"] {
        passes(&built(compiler, &format!("kernels/{source}"), "-O2"));
    }
    let printed = passes(&built(compiler, "kernels/printing.c", "-O2"));
    assert!(printed.starts_with("before\n-1  2.50 10000000000 x|pwn   |abc|"), "{printed}");
}

fn the_other_programs(compiler: Compiler) {
    for source in ["atomics.c", "functions.c", "library.c", "nests.c", "objects.c", "vectors.c"] {
        passes(&built(compiler, &format!("kernels/{source}"), "-O2"));
    }
    for source in ["globals.c", "mixed_pointers.c", "global_pointers.c", "kernels/teams.c"] {
        passes(&built(compiler, source, "-O0"));
    }
}

fn gpu_shapes(compiler: Compiler) {
    passes_in_a_gpus_shapes(&built(compiler, "kernels/reductions.c", "-O2"));
    let program = built(compiler, "kernels/spmd.c", "-O2");
    passes_in_a_gpus_shapes(&program);
    assert_is_opencl_1_2(&program);
    let image = program.image();
    for function in ["tiles", "inner_reductions", "plain_sum"] {
        gpu_variant(region_of(&image, function), Shape::Spmd);
    }
}

/// Clang 23 gives a combined loop with a reduction a schedule of its own.
fn combined_reductions(compiler: Compiler) {
    let program = built(compiler, "kernels/combined_reductions.c", "-O2");
    passes(&program);
    passes_in_a_gpus_shapes(&program);
}

macro_rules! with_each_clang {
    ($($module:ident: $compiler:ident),+) => {$(
        mod $module {
            const COMPILER: super::Compiler = super::Compiler::$compiler;

            #[test]
            fn constructs() {
                super::constructs(COMPILER);
            }

            #[test]
            fn combined_reductions() {
                super::combined_reductions(COMPILER);
            }

            #[test]
            #[ignore = "scripts/test --full"]
            fn the_other_programs() {
                super::the_other_programs(COMPILER);
            }

            #[test]
            #[ignore = "scripts/test --full"]
            fn gpu_shapes() {
                super::gpu_shapes(COMPILER);
            }
        }
    )+};
}

with_each_clang!(clang_19: OmpzcOnClang19, clang_23: OmpzcOnClang23);

#[test]
fn clang_23_does_not_link_the_kernels_of_another_version() {
    let object = kernels("kernels/printing.c").flags(["-c", "-Dmain=other_main"]).build();
    let build = kernels("examples/diffuse.c").compiler(Compiler::OmpzcOnClang23);
    let (mut command, _program) = build.flags([&object.path]).command();
    let output = command.output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    let explains = errors.contains("from clang 22, and the link uses clang 23");
    assert!(!output.status.success() && explains, "{errors}");
}
