//! What C and C++ have and OpenCL C lacks: recursion, calls through pointers, a heap, and the libraries.

use super::devices::{one_of_each, passes_on, plain_and_posed};
use super::source::assert_is_opencl_1_2;
use super::{from_text, inspect, kernels, optimised};
use ompzc_tests::{Build, Compiler, Driver};

const PROGRAMS: [&str; 7] = [
    "recursion.c",
    "dispatch.cpp",
    "heap.cpp",
    "standard_library.cpp",
    "number_types.c",
    "special_values.c",
    "ordering.c",
];

fn passes_everywhere(source: &str) {
    let program = optimised(source);
    passes_on(plain_and_posed(), &program, &[]);
    assert_is_opencl_1_2(&program);
}

#[test]
fn functions_may_be_recursive() {
    passes_everywhere("recursion.c");
}

#[test]
fn calls_may_go_through_pointers() {
    passes_everywhere("dispatch.cpp");
}

#[test]
fn kernels_share_a_heap() {
    passes_everywhere("heap.cpp");
}

#[test]
fn the_cxx_library_agrees_with_the_hosts() {
    passes_everywhere("standard_library.cpp");
}

#[test]
fn short_reals_and_wide_integers_agree_with_the_host() {
    passes_everywhere("number_types.c");
}

#[test]
fn special_values_follow_the_c_standard() {
    passes_everywhere("special_values.c");
}

#[test]
fn locks_dependences_and_scans_keep_their_order() {
    passes_everywhere("ordering.c");
}

#[test]
fn the_clock_counts_seconds_where_the_driver_has_one() {
    let program = optimised("clock.c");
    program.run().passes_as_kernels(Driver::DebianPocl, false);
    let outcome = program.run().driver(Driver::Oclgrind).finish();
    outcome.assert_refused(&["omp_get_wtime", "no clock"]);
}

fn all_pass(compiler: Compiler, flags: &[&str]) {
    for source in PROGRAMS {
        let program = kernels(format!("kernels/{source}")).compiler(compiler).flags(flags).build();
        program.run().passes_as_kernels(Driver::quickest(), false);
    }
}

#[test]
#[ignore = "scripts/test --full"]
fn all_of_it_works_unoptimised() {
    all_pass(Compiler::Ompzc, &["-O0"]);
}

#[test]
#[ignore = "scripts/test --full"]
fn all_but_conditional_lastprivate_works_with_clang_19() {
    let (mut command, _program) =
        kernels("kernels/ordering.c").compiler(Compiler::OmpzcOnClang19).command();
    let output = command.output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success() && errors.contains("`lastprivate(conditional:)`"), "{errors}");
    all_pass(Compiler::OmpzcOnClang19, &["-O2", "-DWITHOUT_CONDITIONAL"]);
}

#[test]
#[ignore = "scripts/test --full"]
fn all_of_it_works_with_clang_23() {
    all_pass(Compiler::OmpzcOnClang23, &["-O2"]);
}

#[test]
fn a_stack_that_overflows_stops_the_program_and_can_be_enlarged() {
    let program = optimised("recursion.c");
    for device in one_of_each() {
        let outcome = device.run(&program).args(["to_a_depth"]).env("DEPTH", "100000000").finish();
        outcome.assert_refused(&["recursive calls overflowed", "OMPZC_STACK_SIZE"]);
        device.passes(&program, |run| {
            run.args(["to_a_depth"]).env("DEPTH", "1000000").env("OMPZC_STACK_SIZE", "200M")
        });
    }
}

#[test]
fn the_heap_has_the_size_that_is_asked_for() {
    let program = optimised("heap.cpp");
    for (variable, size) in [("OMPZC_HEAP_SIZE", "2M"), ("LIBOMPTARGET_HEAP_SIZE", "2097152")] {
        let run = program.run().args(["until_it_is_full"]).env("HEAP_MIB", "2");
        run.env(variable, size).passes_as_kernels(Driver::quickest(), false);
    }
    let run = optimised("dispatch.cpp");
    let run = run.run().driver(Driver::quickest()).args(["objects_between_kernels"]);
    run.env("OMPZC_HEAP_SIZE", "1K").finish().assert_refused(&["no room", "OMPZC_HEAP_SIZE"]);
}

#[test]
fn a_failed_check_of_the_cxx_library_stops_with_its_message() {
    let program = kernels("kernels/standard_library.cpp").flags(["-D_GLIBCXX_ASSERTIONS"]).build();
    let messages = [
        "std::out_of_range: array::at: __n (which is 9) >= _Nm (which is 4)",
        "std::bad_optional_access",
        "assertion `__n < this->size()' failed",
    ];
    for (failure, message) in (1..).zip(messages) {
        let run = program.run().driver(Driver::quickest()).args(["checked_accessors"]);
        run.env("FAILURE", format!("{failure}")).finish().assert_refused(&[message]);
    }
}

#[test]
fn a_kernel_pays_nothing_for_what_its_neighbours_use() {
    let plain = "void plain(int *a) {\n#pragma omp target teams distribute parallel for map(a[0:99])\n\
                 for (int i = 0; i < 99; i++) a[i] += i; }\nint main(void) {}\n";
    let neighbour = "#include <stdlib.h>\nint *f(int n) { return n ? f(n - 1) + *f(n / 2) : malloc(4); }\n\
                     void g(int n) {\n#pragma omp target\n*(n ? f : 0)(n) = 1; }\n";
    let variants = |text: &str| {
        let program = from_text(text, Build::build);
        assert!(inspect(&program, &[]).contains("(plain, line 2)"));
        let kernel = program.image().kernels.into_iter().find(|it| it.name.contains("plain"));
        // The lines name each build's own folder.
        let code = |source: &str| {
            Vec::from_iter(source.lines().filter(|it| !it.starts_with("#line")).map(str::to_owned))
        };
        Vec::from_iter(kernel.unwrap().variants.into_iter().map(|it| (it.shape, code(&it.source))))
    };
    assert_eq!(variants(plain), variants(&format!("{plain}{neighbour}")));
}
