//! What cannot be done is refused with its cause, at link time or when it runs.

use super::devices::{Device, one_of_each, passes_on, plain_and_posed};
use super::{from_text, inspect, optimised};
use ompzc_loader::opencl_image::{Image, MAGIC};
use ompzc_tests::{Build, Driver, Mode, Program};

/// Its region's statement is on line 5, after one line of `declarations`.
fn program_text(declarations: &str, statement: &str) -> String {
    format!(
        "{declarations}\nint main(int n, char **argv) {{\n  int r = 0;\n\
         #pragma omp target map(r)\n  {statement}\n  return r != 1;\n}}\n"
    )
}

fn build(declarations: &str, statement: &str) -> Program {
    from_text(&program_text(declarations, statement), Build::build)
}

fn link_errors(build: Build) -> String {
    let (mut command, program) = build.command();
    let output = command.output().unwrap();
    assert!(!output.status.success() && !program.path.exists());
    String::from_utf8(output.stderr).unwrap()
}

const ROLL: &str = "int rand(void); int roll(void) { return rand(); }";

#[test]
fn what_opencl_cannot_express_is_a_link_error_with_its_function_and_line() {
    let region = "program.c:5: in the target region at line 4 of `main`";
    let wave = "#ifdef __AMDGCN__\n r = __builtin_amdgcn_ds_bpermute(n, r);\n#endif\n;";
    let cases = [
        (ROLL, "r = roll();", "`rand` is not defined", "program.c:1: in `roll`"),
        ("", "r = (long double)n / 3 > r;", "long double", region),
        ("", &format!("{{\n{wave} }}"), "__AMDGCN__", "program.c:7: in the target region"),
        ("#include <stdio.h>", "printf(\"%n\", &r);", "literal format", region),
    ];
    for (declarations, statement, reason, place) in cases {
        let errors = from_text(&program_text(declarations, statement), link_errors);
        assert!(errors.contains(reason) && errors.contains(place), "{statement}\n{errors}");
        assert!(!errors.contains("llvm.") && !errors.contains("__omp"), "{errors}");
    }
}

#[test]
fn one_link_names_all_that_is_missing() {
    let text = program_text("int first(void), second(int);", "r = first() + second(n);")
        + "int third(void);\n__attribute__((constructor)) void early(void) {\n#pragma omp target\nthird(); }";
    let host = "\n#ifndef __AMDGCN__\nint first(void) { return 1; } int second(int n) { return 0; } \
                int third(void) { return 0; }\n#endif\n";
    let errors = from_text(&(text + host), link_errors);
    for name in ["first", "second", "third"] {
        assert!(errors.contains(&format!("`{name}` is not defined")), "{errors}");
    }
}

#[test]
fn a_reduction_over_a_section_that_clang_breaks_is_explained() {
    for (section, level) in [("a[1][0:n]", "-O1"), ("a[1:2][0:9]", "-O2"), ("a[1:2][0:9]", "-O0")] {
        let text = format!(
            "int main(int n, char **argv) {{ int a[4][9];\n\
             #pragma omp target parallel reduction(+ : {section})\n a[1][0]++; }}"
        );
        let errors = from_text(&text, |build| link_errors(build.flags([level])));
        assert!(errors.contains("line 2 of `main`: clang writes broken device code"), "{errors}");
    }

    let damaged = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&damaged, b"BC\xc0\xde and no more").unwrap();
    let errors = super::passes::link_errors_of(damaged.path());
    assert!(errors.contains("is damaged") && !errors.contains("reduction"), "{errors}");
}

#[test]
fn device_code_that_clang_optimised_is_refused() {
    let text = program_text("", "r = 1;");
    let errors = from_text(&text, |build| link_errors(build.flags(["-O2", "-save-temps=obj"])));
    assert!(errors.contains("already optimised"), "{errors}");
}

/// `good` has a kernel, and `bad` cannot. `main` calls what it is given.
fn link_two_regions(calls: &str, flags: &[&str]) -> (String, Program) {
    let region = |name: &str, value: &str| {
        format!(
            "int {name}(void) {{ int r = 0;\n#pragma omp target map(r)\nr = {value};\nreturn r; }}\n"
        )
    };
    let regions = region("good", "1") + &region("bad", "roll() >= 0");
    let text = format!("{ROLL}\n{regions}int main(void) {{ return !({calls}); }}");
    let (output, program) = from_text(&text, |build| {
        let (mut command, program) = build.flags(flags).command();
        (command.output().unwrap(), program)
    });
    let warnings = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success() && warnings.contains("ompzc: warning: "), "{warnings}");
    assert!(warnings.contains("`rand` is not defined"), "{warnings}");
    (warnings, program)
}

#[test]
fn a_refused_region_that_nothing_calls_is_left_out() {
    let (warnings, program) = link_two_regions("good()", &[]);
    assert!(warnings.contains("left out"), "{warnings}");
    passes_on(one_of_each(), &program, &[]);
}

#[test]
fn with_a_native_image_only_the_refused_region_runs_from_it() {
    let (warnings, program) = link_two_regions("good() && bad()", &["--native"]);
    assert!(warnings.contains("will run from the native image"), "{warnings}");
    let (outcome, ranges) = program.run().driver(Driver::quickest()).finish_with_ranges();
    assert_eq!((outcome.assert_passed().events("launch").len(), ranges.len()), (2, 1));

    let (_, program) = link_two_regions("good()", &["--native"]);
    passes_on([Device::Posed], &program, &[]);
}

#[test]
fn a_failed_assertion_stops_the_program_with_its_text() {
    let program = build("#include <assert.h>", "{ assert(n == 1); r = 1; }");
    program.run().passes_as_kernels(Driver::quickest(), true);
    let outcome = program.run().driver(Driver::quickest()).args(["more"]).finish();
    outcome.assert_refused(&["program.c:5: assertion `n == 1' failed"]);
}

/// The cases of `stops.c`.
const PLACES: [&str; 7] = [
    "loop",
    "sequential_part",
    "region_in_a_loop",
    "between_barriers",
    "reduction",
    "holding_locks",
    "callee",
];

fn assert_stops(device: Device, places: &[&str], failure: &str, message: &str) {
    let program = optimised("stops.c");
    for place in places {
        let outcome = device.run(&program).args([place]).env("FAILURE", failure).finish();
        device.assert_was_chosen(outcome.assert_refused(&[message]));
    }
}

#[test]
#[ignore = "scripts/test --full"]
fn a_failed_assertion_ends_a_kernel_whose_other_threads_wait() {
    const MESSAGE: &str = "stops.c:16: assertion `how != ASSERT' failed";
    for device in plain_and_posed() {
        passes_on([device], &optimised("stops.c"), &PLACES);
        assert_stops(device, &PLACES, "assert", MESSAGE);
    }
    // Oclgrind would report a barrier that only part of a team reaches. The threads' news of a
    // failure may race, and it has no fence for the locks.
    for place in PLACES.into_iter().filter(|&place| place != "holding_locks") {
        let program = optimised("stops.c");
        let run = Device::SimulatedGpu.run(&program).args([place]).env("OCLGRIND_DATA_RACES", "0");
        run.env("FAILURE", "assert").finish().assert_refused(&[MESSAGE]);
    }
}

#[test]
fn abort_and_traps_end_a_kernel_whose_other_threads_wait() {
    for device in one_of_each() {
        assert_stops(device, &PLACES, "abort", "abort");
        assert_stops(device, &PLACES, "trap", "trap");
    }
}

#[test]
fn an_array_too_large_for_the_stack_stops_the_program() {
    let program =
        build("int use(long n) { volatile char big[n << 33]; return big[n] = 1; }", "r = use(n);");
    program
        .run()
        .driver(Driver::quickest())
        .finish()
        .assert_refused(&["8589934592 bytes does not fit"]);
}

#[test]
fn a_drivers_build_failure_shows_its_log() {
    let program = build("", "r = 1;");
    let cache = tempfile::tempdir().unwrap();
    let run = program.run().driver(Driver::DebianPocl).env("XDG_CACHE_HOME", cache.path());
    let outcome = run.env("POCL_EXTRA_BUILD_FLAGS", "-Dregion=7").finish();
    assert_eq!(outcome.status.code(), Some(1), "{}", outcome.context());
    let log = outcome.stderr.split("the driver's log:").nth(1);
    assert!(log.is_some_and(|log| log.contains("expected identifier")), "{}", outcome.context());
}

#[test]
fn a_damaged_image_is_reported() {
    let program = build("", "r = 1;");
    assert!(inspect(&program, &[]).contains("(main, line 4): solo"));
    let damaged = program.patched("damaged", |bytes| {
        let at = bytes.windows(11).position(|text| text == b"kernel void").unwrap();
        bytes[at] ^= 1;
    });
    let outcome = damaged.run().mode(Mode { plugin: "opencl", zero_copy: true }).finish();
    outcome.assert_refused(&["damaged", "checksum"]);
}

/// Every driver here has what kernels can need, so the image is made to ask for something else.
#[test]
fn extensions_are_recorded_and_checked_against_the_device() {
    let total = "long total;\n#pragma omp declare target(total)";
    let program = build(total, "r = __atomic_add_fetch(&total, n, 0) * 0.5 + 0.75;");
    let demanding = program.patched("demanding", |bytes| {
        let start = bytes.windows(MAGIC.len()).position(|text| text == MAGIC).unwrap();
        let mut image = Image::decode(&bytes[start..]).unwrap();
        let extensions = &mut image.kernels[0].variants[0].extensions;
        assert_eq!(*extensions, ["cl_khr_fp64", "cl_khr_int64_base_atomics"]);
        extensions[0] = "cl_khr_fp99".into();
        let changed = image.encode();
        bytes[start..start + changed.len()].copy_from_slice(&changed);
    });
    program.run().passes_as_kernels(Driver::quickest(), true);
    demanding.run().driver(Driver::quickest()).finish().assert_refused(&["lacks cl_khr_fp99"]);
}
