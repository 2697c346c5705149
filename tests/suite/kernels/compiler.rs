//! `ompzc cc` as a project's compiler, and the cache of built programs.

use super::devices::one_of_each;
use super::{from_text, inspect, kernels};
use ompzc_tests::{Build, Driver, clean, ompzc, product_folder, repository, succeed};
use std::fs;
use std::path::Path;
use std::process::Command;

const LIBRARY: &str = "
#pragma omp begin declare target
int scale = 3;
int scaled(int x) { return scale * x; }
#pragma omp end declare target
int from_library(int x) {
#pragma omp target map(x)
  x = scaled(x);
  return x;
}";

/// Runs an executable directly, and returns how many OpenCL C kernels it launched.
fn launches_by_itself(executable: &Path, arguments: &[&str]) -> usize {
    let trace = executable.with_extension("trace");
    let mut command = clean(Command::new(executable));
    succeed(
        command.args(arguments).envs(Driver::quickest().variables()).env("OMPZC_TRACE", &trace),
    );
    let is_launch =
        |line: &&str| line.contains(r#""launch""#) && line.contains(r#""image":"opencl""#);
    fs::read_to_string(trace).unwrap().lines().filter(is_launch).count()
}

#[test]
fn objects_and_libraries_link_as_usual_and_the_result_finds_its_runtime() {
    let folder = tempfile::Builder::new().prefix("a space, a comma").tempdir().unwrap();
    let cc = |arguments: &str| {
        succeed(ompzc().arg("cc").args(arguments.split(' ')).current_dir(&folder))
    };
    let main = "int scaled(int), from_library(int);\nint main(void) { int r = 2;\n\
                #pragma omp target map(r)\n  r = IN_KERNEL;\n  return from_library(r) != 18; }";
    fs::write(folder.path().join("library.c"), LIBRARY).unwrap();
    fs::write(folder.path().join("main.c"), main).unwrap();

    cc("-Wall -Werror -O2 -march=native -fPIC -MD -c library.c");
    assert!(fs::read_to_string(folder.path().join("library.d")).unwrap().starts_with("library.o:"));
    succeed(Command::new("ar").args(["rc", "libstatic.a", "library.o"]).current_dir(&folder));
    cc("-shared library.o -o libshared.so");
    cc("-DIN_KERNEL=scaled(r) main.c -L. -lstatic -o static");
    cc("-DIN_KERNEL=6 main.c -L. -lshared -Wl,-rpath,$ORIGIN -o shared");
    for executable in ["static", "shared"] {
        assert_eq!(launches_by_itself(&folder.path().join(executable), &[]), 2, "{executable}");
    }
    assert!(cc("--version").contains("clang version"));
}

#[test]
fn a_program_with_both_images_runs_the_one_asked_for() {
    let program = kernels("globals.c").flags(["--native"]).build();
    let listing = inspect(&program, &[]);
    assert!(listing.contains(": native, ") && listing.contains(": opencl, "), "{listing}");
    for (asked, used) in [("auto", "opencl"), ("native", "native")] {
        let outcome = program.run().driver(Driver::quickest()).env("OMPZC_IMAGE", asked).finish();
        outcome.assert_passed().assert_ran_on("opencl", used);
    }
}

#[test]
fn fast_math_reaches_the_driver_only_when_asked_for() {
    let text = "int main(int n, char **argv) { float roots[64];\n\
                #pragma omp target teams distribute parallel for map(from : roots)\n\
                for (int i = 0; i < 64; i++) roots[i] = __builtin_sqrtf(i) / n;\n\
                return roots[49] < 6.99f || roots[49] > 7.01f; }";
    for (flag, is_fast) in [("-ffast-math", true), ("-fno-math-errno", false)] {
        let program = from_text(text, |build| build.flags(["-O2", flag]).build());
        for device in one_of_each() {
            for range in device.passes(&program, |run| run).1 {
                assert_eq!(range.options.contains("-cl-fast-relaxed-math"), is_fast, "{range:?}");
            }
        }
    }
}

#[test]
fn a_missing_clang_is_explained() {
    let output = ompzc().args(["cc", "x.c"]).env("OMPZC_CLANG", "gcc").output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success() && errors.contains("needs clang 19 to 23"), "{errors}");
}

#[test]
fn a_missing_libomp_is_explained() {
    let folder = tempfile::tempdir().unwrap();
    let (draft, clang) = (folder.path().join("draft"), folder.path().join("clang"));
    fs::write(&draft, "#!/bin/sh\nexec clang-22 -nobuiltininc \"$@\"\n").unwrap();
    succeed(Command::new("install").arg(draft).arg(&clang));
    let (mut command, _program) = kernels("examples/diffuse.c").command();
    let errors =
        String::from_utf8(command.env("OMPZC_CLANG", clang).output().unwrap().stderr).unwrap();
    assert!(
        errors.contains("install libomp-22-dev") && !errors.contains("clang-tools"),
        "{errors}"
    );
}

#[test]
fn the_cache_is_reused_and_survives_races_and_damage() {
    let text = format!("{LIBRARY}\nint main(void) {{ return from_library(2) != 6; }}");
    let (program, cache) = (from_text(&text, Build::build), tempfile::tempdir().unwrap());
    let run = || {
        let run = program.run().driver(Driver::quickest()).env("XDG_CACHE_HOME", cache.path());
        run.finish().assert_passed().assert_ran_on("opencl", "opencl");
    };
    std::thread::scope(|scope| [(); 3].map(|()| drop(scope.spawn(run))));
    let entries: Vec<_> = fs::read_dir(cache.path().join("ompzc/programs")).unwrap().collect();
    let [Ok(entry)] = &entries[..] else { panic!("expected one entry: {entries:?}") };
    let written = || fs::metadata(entry.path()).unwrap().modified().unwrap();

    let first = written();
    run();
    assert_eq!(written(), first, "the program was built again");
    fs::write(entry.path(), [0xFF; 100]).unwrap();
    run();
    assert!(fs::metadata(entry.path()).unwrap().len() > 100, "the damaged entry was kept");
}

#[test]
fn the_c_examples_check_their_own_answers() {
    for (example, size) in
        [("stencil.c", "64"), ("spmv.c", "500"), ("diffuse.c", "10"), ("events.c", "")]
    {
        let program =
            kernels(format!("examples/{example}")).flags(["-O2", "-Wall", "-Werror"]).build();
        program.run().args([size]).passes_as_kernels(Driver::quickest(), true);
        program.run().args([size]).passes_as_kernels(Driver::DebianPocl, false);
    }
}

#[test]
fn the_cmake_example_builds_with_cxx_set() {
    let folder = tempfile::tempdir().unwrap();
    let cmake = || clean(Command::new("cmake"));
    let compiler = format!("{} c++", product_folder().join("ompzc").display());
    let source = repository().join("examples/particles");
    succeed(cmake().arg("-S").arg(source).arg("-B").arg(folder.path()).env("CXX", compiler));
    succeed(cmake().arg("--build").arg(folder.path()));
    assert!(launches_by_itself(&folder.path().join("particles"), &["200"]) > 2);
}
