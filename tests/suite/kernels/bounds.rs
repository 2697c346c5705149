//! `--check-bounds`.

use super::devices::{Device, passes_on};
use super::project::Project;
use super::source::assert_is_opencl_1_2;
use super::{kernels, marked};
use ompzc_tests::{Driver, Outcome, Program, Run, drivers};

const SOURCE: &str = "kernels/bad_accesses.c";
const NOTHING: &str = "nothing is mapped or allocated there";

/// The program's argument, the comment on the bad line, the access, and what the report says of it.
type Case = (&'static str, &'static str, &'static str, &'static [&'static str]);

const EVERYWHERE: [Case; 3] = [
    ("past", "shifted", "write of 8", &["offset 512 of `a[0:N]`, just past", "offsets 0 to 511"]),
    ("unmapped", "total", "read of 8", &["offset 0 from `data`", NOTHING]),
    ("exited", "total", "read of 8", &["from `data`", NOTHING]),
];

const OTHERS: [Case; 12] = [
    ("before", "shifted", "write of 8", &["offset -8 of `a[0:N]`, 8 bytes before"]),
    ("far", "shifted", "write of 8", &["of `a[0:N]`, 343597"]),
    ("null", "total", "read of 8", &["from `data`", "is null"]),
    ("short", "total", "read of 8", &["offset 488 of `a[0:N - 3]`, just past"]),
    ("stored", "stored", "write of 8", &["offset 512 of `vector.data[0:N]`"]),
    ("unattached", "stored", "write of 8", &["read from memory", NOTHING]),
    ("allocated", "raw", "write of 512", &["a block, and runs over", "offsets 0 to 507"]),
    ("freed", "raw", "write of 512", &["from `block`", NOTHING]),
    ("variable", "variable", "write of 4", &["offset 40 of `table`", "offsets 0 to 39"]),
    ("callee", "callee", "write of 8", &["offset 512 of `a[0:N]`"]),
    ("search", "search", "read of 8", &["offset 512 of `a[0:N]`"]),
    ("team", "team", "write of 8", &["offset 512 of `a[0:N]`"]),
];

fn checked(source: &str) -> Program {
    kernels(source).flags(["-O2", "--check-bounds"]).build()
}

#[track_caller]
fn assert_finds(run: Run<'_>, source: &str, (argument, line, access, parts): Case) -> Outcome {
    let outcome = run.args([argument]).finish();
    outcome.assert_ran_on("opencl", "opencl");
    let first = outcome.stderr.lines().next().unwrap_or_default();
    let is_right = outcome.status.code() == Some(1)
        && first.starts_with("ompzc: error: ")
        && first.contains(&format!("{}: bad {access} bytes in the target", marked(source, line)))
        && parts.iter().all(|part| outcome.stderr.contains(part))
        && outcome.stdout == if argument == "exited" { "the first use passed\n" } else { "" };
    assert!(is_right, "{}", outcome.context());
    outcome
}

#[test]
fn an_overrun_an_unmapped_pointer_and_a_late_use_are_found_on_every_device() {
    let program = checked(SOURCE);
    for case in EVERYWHERE {
        for driver in drivers() {
            for zero_copy in ["on", "off"] {
                let run = program.run().driver(driver).env("OMPZC_ZERO_COPY", zero_copy);
                let outcome = assert_finds(run, SOURCE, case);
                assert_eq!(outcome.events("device")[0]["zero_copy"], zero_copy == "on");
            }
        }
        // The second has only plain buffers.
        for pose in ["discrete", "opencl-1.2"] {
            let run = program.run().driver(Driver::quickest()).pose(pose);
            assert_finds(run, SOURCE, case).assert_posed_as(pose);
        }
    }
    assert_is_opencl_1_2(&program);
}

#[test]
fn each_kind_of_pointer_is_held_to_its_own_memory() {
    let program = checked(SOURCE);
    for case in OTHERS {
        assert_finds(program.run().driver(Driver::quickest()), SOURCE, case);
    }
}

#[test]
fn fortran_arrays_are_checked() {
    const SOURCE: &str = "fortran/bad_accesses.f90";
    let program = checked(SOURCE);
    for case in [
        ("section", "section", "write of 4", &["offset 396 of `fixed(11", "offsets 40 to 395"][..]),
        (
            "allocatable",
            "allocatable",
            "write of 4",
            &["offset 400 of `field`", "offsets 0 to 399"],
        ),
    ] {
        assert_finds(program.run().driver(Driver::quickest()), SOURCE, case);
    }
}

#[test]
fn the_option_counts_when_compiling_or_when_linking() {
    let project = Project::new();
    let c =
        "int main(int n, char **v) { int a[4];\n#pragma omp target map(a[0:2])\na[n + 1] = 1; }";
    let fortran =
        "integer :: a(4), n\nn = 3\n!$omp target map(a(1:2))\na(n) = 1\n!$omp end target\nend";
    std::fs::write(project.path("a.c"), c).unwrap();
    std::fs::write(project.path("a.f90"), fortran).unwrap();
    for script in [
        "ompzc-cc --check-bounds -c a.c; ompzc-cc a.o",
        "ompzc-cc -c a.c; ompzc-cc --check-bounds a.o",
        "ompzc-fc --check-bounds -c a.f90; ompzc-fc a.o",
    ] {
        project.build(script);
        let (succeeded, errors) = project.attempt("./a.out", Driver::quickest());
        assert!(!succeeded && errors.contains("offset 8 of "), "{script}\n{errors}");
    }
}

/// Between them they have constructors, stored pointers, and objects in the scratch block.
#[test]
fn right_programs_raise_nothing() {
    for source in ["kernels/classes.cpp", "kernels/objects.c", "mixed_pointers.c"] {
        let program = checked(source);
        assert!(program.image().checks.is_some_and(|it| !it.sites.is_empty()));
        for zero_copy in [true, false] {
            program.run().passes_as_kernels(Driver::quickest(), zero_copy);
        }
    }
    let sections = checked("fortran/sections.f90");
    for case in ["stride", "backwards"] {
        sections.run().args([case]).passes_as_kernels(Driver::quickest(), true);
    }
    passes_on([Device::SimulatedGpu], &checked("kernels/one_thread.c"), &[]);
}
