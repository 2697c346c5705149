//! The kernel tests on a real GPU driver: on llvmpipe for answers, and on radeonsi for builds and launches.

use super::{kernels, optimised};
use ompzc_tests::{Outcome, Program, Run, Rusticl};

const PROGRAMS: [&str; 14] = [
    "atomic_reads.c",
    "bounds.cpp",
    "classes.cpp",
    "concurrent.c",
    "functions.c",
    "loops.c",
    "nests.c",
    "objects.c",
    "one_thread.c",
    "reductions.c",
    "schedules.c",
    "spmd.c",
    "teams.c",
    "vectors.c",
];

fn on_llvmpipe(program: &Program) -> Run<'_> {
    program.run().rusticl(Rusticl::Llvmpipe).env("OMP_TARGET_OFFLOAD", "mandatory")
}

#[track_caller]
fn assert_ran_on<'a>(outcome: &'a Outcome, device: &str) -> &'a Outcome {
    let name = outcome.assert_ran_on("opencl", "opencl").events("device")[0]["name"].to_string();
    assert!(name.contains(device), "{name}");
    outcome
}

#[test]
#[ignore = "scripts/test --full"]
fn answers_are_right_with_and_without_zero_copy() {
    for program in PROGRAMS.map(optimised) {
        for zero_copy in ["auto", "off"] {
            let outcome = on_llvmpipe(&program).env("OMPZC_ZERO_COPY", zero_copy).finish();
            assert_ran_on(outcome.assert_passed(), "llvmpipe");
        }
    }
    let printing = on_llvmpipe(&optimised("printing.c")).finish();
    assert!(printing.assert_passed().stdout.ends_with("chosen 3\nafter\n"));
}

/// Each of these fails once the driver is mended, and its entry in `docs/devices.md` can then go.
#[test]
#[ignore = "scripts/test --full"]
fn the_drivers_own_faults_are_the_known_ones() {
    for name in ["atomics.c", "native_atomics.c"] {
        on_llvmpipe(&optimised(name)).finish().assert_refused(&["lacks 64-bit atomics"]);
    }
    on_llvmpipe(&optimised("between_teams.c"))
        .finish()
        .assert_warned(&["no fence of device scope"]);
    // This is `isinf(x / 0)`.
    let library = on_llvmpipe(&optimised("library.c")).finish();
    assert_eq!(assert_ran_on(&library, "llvmpipe").stdout, "result 24 is 0, not 1\n");
}

#[test]
#[ignore = "scripts/test --full"]
fn double_is_there_only_if_asked_for() {
    let without = |name| {
        let program = optimised(name);
        on_llvmpipe(&program).env("RUSTICL_FEATURES", "").finish()
    };
    without("library.c").assert_refused(&["`double`", "RUSTICL_FEATURES=fp64"]);
    let floats = without("floats.c");
    let (host, device) = floats.assert_passed().stdout.split_at(floats.stdout.len() / 2);
    assert_eq!(host, device);
}

#[test]
#[ignore = "scripts/test --full"]
fn it_imports_the_hosts_pages_where_its_system_svm_is_hidden() {
    let program = kernels("memory/imports.c").build();
    for pose in ["integrated-coarse:surface", "rusticl:surface"] {
        let outcome = on_llvmpipe(&program).pose(pose).finish();
        outcome.assert_passed().assert_posed_as(pose);
        assert_eq!(outcome.storage_of("updated[0:N]"), "shared");
    }
}

#[test]
#[ignore = "scripts/test --full"]
fn radeonsi_builds_and_launches_every_kernel() {
    let names = PROGRAMS.into_iter().chain(["between_teams.c", "library.c", "printing.c"]);
    for name in names {
        let flags = ["-O2", "-g0", "-latomic", "-DIGNORE_ANSWERS=1"];
        let program = kernels(format!("kernels/{name}")).flags(flags).build();
        let outcome = program.run().rusticl(Rusticl::Radeonsi("navi31")).finish();
        assert!(!outcome.stderr.contains("ompzc: error"), "{}", outcome.context());
        let launches = assert_ran_on(&outcome, "navi31").events("launch");
        let launched: std::collections::BTreeSet<_> =
            launches.iter().map(|it| it["kernel"].to_string()).collect();
        assert_eq!(launched.len(), program.image().kernels.len(), "{name}{}", outcome.context());
    }
}

/// Behind the shim the probe sees nothing of the device's writes, just as with a driver that copies.
#[test]
#[ignore = "scripts/test --full"]
fn an_integrated_radeon_claims_no_sharing_that_it_has_not_shown() {
    let program = kernels("memory/shared_threads.c").flags(["-DIGNORE_ANSWERS=1"]).build();
    let steps = kernels("benchmarks/programs/steps.c").build();
    for (run, reason) in [
        (program.run(), "would copy this memory at every launch"),
        (steps.run().args(["18", "1"]), "only copies the pages that it imports"),
    ] {
        let outcome = run.rusticl(Rusticl::Radeonsi("strix1")).finish();
        let transfers = assert_ran_on(&outcome, "strix1").events("transfer");
        assert!(transfers.iter().all(|it| it["elided"] == false));
        assert!(transfers.iter().any(|it| it["reason"].to_string().contains(reason)), "{reason}");
    }
}
