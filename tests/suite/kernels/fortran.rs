//! `ompzc fc`.

use super::devices::{one_of_each, passes_on};
use super::project::Project;
use super::source::{assert_is_opencl_1_2, gpu_variant, region_of};
use super::{inspect, kernels};
use ompzc_loader::opencl_image::Shape;
use ompzc_tests::{Driver, MODES, Program, drivers, repository};
use std::collections::BTreeSet;

fn built(name: &str, flags: &[&str]) -> Program {
    kernels(format!("fortran/{name}.f90")).flags(flags).build()
}

#[test]
fn constructs_are_right_on_every_driver_and_get_the_shapes_of_c() {
    let program = built("constructs", &["-O2"]);
    for driver in drivers() {
        for zero_copy in [true, false] {
            program.run().passes_as_kernels(driver, zero_copy);
        }
    }
    for pose in ["discrete", "integrated"] {
        let outcome = program.run().driver(Driver::quickest()).pose(pose).finish();
        outcome.assert_passed().assert_ran_on("opencl", "opencl").assert_posed_as(pose);
    }
    assert_is_opencl_1_2(&program);
    let listing = inspect(&program, &[]);
    let shapes = |name: &str| {
        let lines = listing.lines().filter(|it| it.contains(&format!("(cases::{name}, line")));
        Vec::from_iter(lines.map(|it| it.rsplit_once("): ").unwrap().1))
    };
    assert_eq!(shapes("nests"), ["solo, flat, spmd"; 2]);
    assert_eq!([shapes("by_value"), shapes("described")], [["solo, flat, spmd"]; 2]);
    assert_eq!(shapes("across_teams"), ["solo, spmd"; 3]);
    assert_eq!(shapes("within_teams"), ["solo, spmd"; 2]);
    let image = program.image();
    assert_eq!(gpu_variant(region_of(&image, "cases::described"), Shape::Flat).extents.len(), 2);
}

#[test]
fn array_operations_intrinsics_and_printing_agree_with_the_host() {
    let program = built("library", &["-O2"]);
    for device in one_of_each() {
        let printed = device.passes(&program, |run| run).0.stdout;
        assert_eq!(printed, " seen -7 1.50000000 T (0.25000000000000000,-2.0000000000000000)\n");
    }
    let outcome = program.run().driver(Driver::quickest()).args(["stop"]).finish();
    outcome.assert_refused(&["ERROR STOP asked to stop"]);
}

#[test]
fn an_unoptimised_build_runs_from_either_image() {
    let program = built("constructs", &["-O0", "--native"]);
    program.run().passes_as_kernels(Driver::quickest(), false);
    for mode in MODES {
        let outcome = program.run().mode(mode).env("OMPZC_IMAGE", "native").finish();
        outcome.assert_passed().assert_ran_on(mode.plugin, "native");
    }
}

#[test]
fn descriptors_stay_off_the_device_and_out_of_the_trace() {
    let program = built("descriptors", &["-O2", "-g"]);
    let run = || program.run().driver(Driver::quickest());
    let imported = run().pose("integrated").finish();
    imported.assert_passed().assert_ran_on("opencl", "opencl").assert_posed_as("integrated");
    assert!(imported.real_transfers().iter().all(|it| it["name"] == "total"));

    let copied = run().pose("discrete").env("OMPZC_MEMORY", "buffer").finish();
    copied.assert_passed().assert_ran_on("opencl", "opencl");
    let describe = |it: &serde_json::Value| {
        let line =
            it["location"].as_str().unwrap().rsplit_once("fortran/descriptors.f90:").unwrap();
        format!("{} {} {}", it["name"].as_str().unwrap(), line.1, it["bytes"])
    };
    assert_eq!(
        Vec::from_iter(copied.real_transfers().into_iter().map(describe)),
        ["heat 31 2097152", "old 31 2097152", "total 10 8", "total 10 8", "heat 44 2097152"]
    );
    let names = copied.events("map").into_iter().map(|it| it["name"].as_str().unwrap());
    assert_eq!(BTreeSet::from_iter(names), ["heat", "new", "old", "source", "total"].into());
}

#[test]
fn faults_of_flang_are_mended() {
    for program in ["mended", "device_addresses"].map(|it| built(it, &["-O2"])) {
        for zero_copy in [true, false] {
            program.run().passes_as_kernels(Driver::quickest(), zero_copy);
        }
        let outcome = program.run().env("OMP_TARGET_OFFLOAD", "disabled").finish();
        assert!(outcome.assert_passed().events("launch").is_empty());
    }
}

#[test]
fn a_region_gets_every_component_that_it_uses() {
    for program in ["-O0", "-O2"].map(|it| built("components", &[it])) {
        program.run().passes_as_kernels(Driver::quickest(), true);
        let outcome = program.run().driver(Driver::quickest()).pose("discrete").finish();
        outcome.assert_passed().assert_ran_on("opencl", "opencl").assert_posed_as("discrete");
    }
}

#[test]
fn a_nowait_region_keeps_its_frame_and_fetches_no_private_array() {
    let program = built("outliving", &["-O0"]);
    program.run().passes_as_kernels(Driver::quickest(), true);
    let outcome = program.run().traced_as_kernels(Driver::quickest(), false);
    let moves = |name, direction| {
        let transfers = outcome.events("transfer");
        transfers.iter().any(|it| it["name"] == name && it["direction"] == direction)
    };
    assert!(moves("pair", "h2d") && !moves("pair", "d2h"));
}

#[test]
fn a_nowait_region_sees_its_scalars_as_they_were_at_the_construct() {
    for flag in ["-UFIRSTPRIVATE", "-DFIRSTPRIVATE"] {
        let program = kernels("fortran/captured.F90").flags([flag]).build();
        program.run().passes_as_kernels(Driver::quickest(), false);
        let outcome = program.run().env("OMP_TARGET_OFFLOAD", "disabled").finish();
        assert!(outcome.assert_passed().events("launch").is_empty());
    }
}

#[test]
fn loops_need_no_directive() {
    let flags = ["-O2", "-stdpar=gpu", "-fopenmp-version=60"];
    passes_on(one_of_each(), &built("implicit", &flags), &[]);
}

#[test]
fn fortran_and_c_share_an_image_through_libraries() {
    let (project, programs) = (Project::new(), repository().join("tests/programs"));
    project.build(&format!(
        "cp '{}'/{{check.h,fortran/mixed.*}} .; mkdir modules
         ompzc-fc -mp=gpu -gpu=cc80 -module modules -c mixed.f -o half.o; ar rc libhalf.a half.o
         test -f modules/shared.mod
         ompzc-cc -c mixed.c; ompzc-fc mixed.o -L. -lhalf",
        programs.display()
    ));
    project.launches("./a.out", "opencl");
    project.build(
        "ompzc-fc -fPIC -module modules -c mixed.f -o half.o; ompzc-cc -fPIC -c mixed.c
         ompzc-fc -shared half.o mixed.o -o libwhole.so; ompzc-fc -L. -lwhole -Wl,-rpath,$PWD",
    );
    project.launches("./a.out", "opencl");
}

#[test]
fn cmake_builds_the_example() {
    let project = Project::new();
    let source = repository().join("examples/poisson");
    project
        .build(&format!("FC=ompzc-fc cmake -S '{}' -B out; cmake --build out", source.display()));
    project.launches("OMPZC_ZERO_COPY=off out/poisson 30", "opencl");
}

#[test]
fn the_advice_on_one_component_leaves_the_hazard_of_another() {
    let (project, source) = (Project::new(), repository().join("tests/programs/fortran/tiles.f90"));
    project.build(&format!("ompzc-fc -O2 -g '{}'", source.display()));
    let said = |options: &str| {
        let script = format!("ompzc check {options} -- ./a.out");
        let (is_safe, said) = project.attempt(&script, Driver::quickest());
        assert!(!is_safe && said.contains(" grid%tiles(1,k)%density is written"), "{said}");
        said
    };
    let advice = "--scratch 'grid%tiles(1,k)%work'";
    assert!(said("").contains(advice));
    assert!(!said(advice).contains("%work"));
}

#[test]
fn a_warning_of_flang_is_given_once() {
    let project = Project::new();
    let source = "real :: a(9)\ndo concurrent (i = 1:9)\na(i) = i\nend do\nend\n";
    std::fs::write(project.path("a.f90"), source).unwrap();
    let (succeeded, said) = project.attempt("ompzc-fc -stdpar -c a.f90", Driver::quickest());
    assert!(succeeded && said.matches("still experimental").count() == 1, "{said}");
}

#[test]
fn what_cannot_be_done_is_named() {
    let project = Project::new();
    for (name, source) in [
        ("read", "real :: x\n!$omp target\nread *, x\n!$omp end target"),
        ("sum", "s = 0\ndo concurrent (i = 1:9) reduce(+:s)\ns = s + i\nend do\nprint *, s"),
        ("step", "real :: a(9)\n!$omp target update to(a(1:9:2))"),
        ("plane", "subroutine s(a)\nreal :: a(:, :, :)\n!$omp target update to(a(:, 2, 3))"),
        (
            "wide",
            "complex(8) :: z\n!$omp target defaultmap(to: scalar)\nprint *, z%im\n!$omp end target",
        ),
        (
            "alias",
            "real, save :: a(9, 2)\nassociate (b => a(:, 2))\n!$omp target\nb(3) = 1\n\
             !$omp end target\nend associate",
        ),
        (
            "part",
            "type t\nreal, allocatable :: a(:)\nreal :: s\nend type\ntype(t) :: x\nx = t([1], 2)\n\
             !$omp target enter data map(to: x%a)\n!$omp target\nx%a(1) = x%s\n!$omp end target",
        ),
        ("common", "common /b/ s, a(4)\n!$omp target\na(2) = s\n!$omp end target"),
    ] {
        std::fs::write(project.path(&format!("{name}.f90")), format!("{source}\nend\n")).unwrap();
    }
    for (script, message) in [
        (
            "ompzc-fc read.f90",
            "read.f90:3: in the target region at line 2 of `main`: of Fortran's input",
        ),
        ("ompzc-fc -stdpar sum.f90", "its result would be lost"),
        ("ompzc-fc -c step.f90", "stride cannot be specified"),
        ("ompzc-fc -c plane.f90", "would map the wrong elements for `a(:,2,3)`"),
        ("ompzc-fc -c common.f90", "wrong part of the common block `b`"),
        ("ompzc-fc -c alias.f90", "that `associate` or `equivalence` names"),
        ("ompzc-fc -g part.f90; ./a.out", "part.f90:8: `x` (52 bytes"),
        ("ompzc-fc -g -c wide.f90", "would pass `z` by value"),
        ("OMPZC_FLANG=absent ompzc-fc read.f90", "install flang-22"),
        ("OMPZC_FLANG=clang-19 ompzc-fc read.f90", "is version 19"),
    ] {
        let (succeeded, errors) = project.attempt(script, Driver::quickest());
        assert!(!succeeded && errors.contains(message), "{script}\n{errors}");
    }
}

#[test]
fn text_that_flang_would_lose_needs_a_map() {
    let project = Project::new();
    let (local, read) = ("subroutine s(k)\ncharacter(4) :: word", "k = index(word, 'd')");
    for (head, body) in [
        (local, "word = 'cold'"),
        (
            local,
            "!$omp teams\n!$omp parallel\nword(2:2) = 'o'\n!$omp end parallel\n!$omp end teams",
        ),
        (local, "call unseen(word)"),
        ("subroutine s(k)\ncharacter(9) :: word", "word = 'cold'"),
        ("subroutine s(k, word)\ncharacter(9) :: word", "word = 'cold'"),
        ("subroutine s(k)\ncharacter(k) :: word", read),
        ("subroutine s(k)\ncharacter(4) :: word\ncommon /b/ word", read),
        ("subroutine s(k, word)\ncharacter(4) :: word", read),
        ("subroutine s(k, word)\ncharacter(*) :: word", read),
    ] {
        let source = |map| format!("{head}\n!$omp target {map}\n{body}\n!$omp end target\nend\n");
        std::fs::write(project.path("bare.f90"), source("")).unwrap();
        let (succeeded, errors) = project.attempt("ompzc-fc -g -c bare.f90", Driver::quickest());
        assert!(!succeeded && errors.contains("pass `word` by value"), "{}{errors}", source(""));
        std::fs::write(project.path("mapped.f90"), source("map(word)")).unwrap();
        project.build("ompzc-fc -c mapped.f90");
    }
}

#[test]
fn a_value_that_would_stay_private_is_refused() {
    let project = Project::new();
    let attempt = |source: String| {
        std::fs::write(project.path("a.f90"), &source).unwrap();
        let (succeeded, errors) = project.attempt("ompzc-fc -c a.f90", Driver::quickest());
        (succeeded, format!("{source}{errors}"))
    };
    for (ty, value, map) in [
        ("real", "k", "map(x)"),
        ("complex(8)", "k", "map(x)"),
        ("character(4)", "'cold'", "map(x)"),
        ("character", "'c'", ""),
        ("character(9)", "'cold'", ""),
    ] {
        let procedure = |head: &str, map: &str, body: &str| {
            format!("{head}\n!$omp target firstprivate(k) {map}\n{body}\n!$omp end target\nend\n")
        };
        let (own, assigns) = (format!("subroutine s(k)\n{ty} :: x"), format!("x = {value}"));
        let of_host = format!("{ty} :: x\ncall s(1)\ncontains\nsubroutine s(k)");
        let (head, end) = if map.is_empty() { (&own, "") } else { (&of_host, "end\n") };
        let (succeeded, shown) = attempt(procedure(head, map, &assigns) + end);
        assert!(!succeeded && shown.contains("private and lose its value"), "{shown}");
        let reads = procedure(head, map, &format!("if (x == {value}) k = 1")) + end;
        for source in [reads, procedure(&own, "map(x)", &assigns)] {
            let (succeeded, shown) = attempt(source);
            assert!(succeeded, "{shown}");
        }
    }
}

#[test]
fn a_section_with_gaps_is_refused_where_it_would_be_copied_wrongly() {
    let program = built("sections", &[]);
    for case in ["stride", "backwards", "rows"] {
        program.run().args([case]).passes_as_kernels(Driver::quickest(), true);
        let run = program.run().driver(Driver::quickest()).env("OMPZC_ZERO_COPY", "off");
        run.args([case]).finish().assert_refused(&["`cells` is not contiguous"]);
    }
    for case in ["columns", "within"] {
        program.run().args([case]).passes_as_kernels(Driver::quickest(), false);
    }
}
