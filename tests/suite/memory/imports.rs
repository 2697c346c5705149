//! Zero-copy of ordinary memory on GPUs that cannot take a host pointer, and on those that can but
//! do not say so.

use super::{copied, kernels, passes_posed, posed, steps};
use ompzc_tests::{
    Build, Compiler, Driver, Outcome, drivers, is_quick, ompzc, repository, succeed,
};
use std::collections::BTreeSet;

const IMPORTED: &str = "the device has imported the host's pages";
/// The first import is the probe's.
const AFTER_THE_PROBE: (&str, &str) = ("OMPZC_TEST_COPY_IMPORTS", "2");

/// The reason of each new mapping with this name, in order.
fn reasons<'a>(outcome: &'a Outcome, name: &str) -> Vec<&'a str> {
    let maps = outcome.events("map").into_iter().filter(|it| it["name"] == name);
    let reasons = maps.map(|it| it["reason"].as_str().unwrap());
    reasons.filter(|it| !it.starts_with("already present")).collect()
}

#[test]
fn the_time_stepping_loop_copies_only_its_global_and_has_one_instance_of_its_arrays() {
    const ARRAYS_KIB: u64 = 3 * (8 << 23) / 1024;
    let build = Build::new("benchmarks/programs/steps.c").compiler(Compiler::Ompzc);
    let program = build.flags([repository().join("tests/programs/memory/one_instance.c")]).build();
    for pose in ["integrated", "integrated-coarse", "intel", "mi300a", "rusticl"] {
        let run = |size| passes_posed(posed(&program, pose).args([size, "2"]), pose);
        let peak =
            |it: &Outcome| it.stdout.rsplit(' ').next().unwrap().trim().parse::<u64>().unwrap();
        // The first run builds the kernel, which takes memory too.
        let [_, small, large] = ["17", "17", "23"].map(run);
        assert_eq!((copied(&large), large.storage_of("a[0:n]")), (vec!["factor"], "shared"));
        let growth = peak(&large).saturating_sub(peak(&small));
        assert!(growth < ARRAYS_KIB * 5 / 4, "{pose}: {growth} KiB");
    }
}

#[test]
fn real_drivers_share_what_they_import() {
    let program = kernels("memory/imports.c");
    for driver in drivers() {
        // Only PoCL 7.1 has buffers with addresses.
        let with_addresses = (driver == Driver::CondaPocl).then_some("rusticl:surface");
        for pose in ["integrated:surface"].into_iter().chain(with_addresses) {
            let outcome = passes_posed(program.run().driver(driver).pose(pose), pose);
            assert_eq!(reasons(&outcome, "updated[0:N]")[0], IMPORTED, "{driver:?}");
        }
    }
}

#[test]
fn each_mapping_says_why_it_is_imported_or_not() {
    let program = kernels("memory/imports.c");
    for pose in ["integrated", "integrated-coarse", "intel", "mali", "rusticl"] {
        let outcome = passes_posed(posed(&program, pose), pose);
        let needs_address = if pose == "rusticl" { IMPORTED } else { "through a stored pointer" };
        for (name, reason) in [
            ("updated[0:N]", IMPORTED),
            ("summed[0:N]", IMPORTED),
            ("first[0:N / 2]", IMPORTED),
            ("second[0:N / 2]", "shares a page"),
            ("table[0:N]", "read-only"),
            ("sum", "too small"),
            ("holder.data[0:N]", needs_address),
        ] {
            assert!(reasons(&outcome, name)[0].contains(reason), "{pose}: {name}");
        }
        assert!(!copied(&outcome).contains(&"summed[0:N]"), "{pose}");
        let late = reasons(&outcome, "late[0:N]");
        assert!(late[0] == IMPORTED && late.last().unwrap().contains(needs_address), "{late:?}");
    }
}

#[test]
fn answers_stay_right_where_the_driver_copies_in_secret() {
    let program = kernels("memory/imports.c");
    for pose in ["integrated", "intel", "rusticl"] {
        let outcome =
            passes_posed(posed(&program, pose).env(AFTER_THE_PROBE.0, AFTER_THE_PROBE.1), pose);
        assert_eq!(reasons(&outcome, "updated[0:N]")[0], IMPORTED);
    }
}

#[test]
fn nothing_is_called_elided_where_the_probe_finds_a_copy() {
    let program = kernels("memory/imports.c");
    let run = posed(&program, "intel").env("OMPZC_TEST_COPY_IMPORTS", "1");
    let (outcome, calls) = run.args(["updates", "neighbours"]).finish_with_calls();
    outcome.assert_passed().assert_posed_as("intel");
    assert!(outcome.events("transfer").iter().all(|it| it["elided"] == false));
    assert!(reasons(&outcome, "first[0:N / 2]")[0].contains("the driver only copies"));
    assert_eq!(calls.iter().filter(|it| *it == "clCreateBuffer").count(), 1);

    for (first_copied, said) in [("1", "imports    off: its driver copies"), ("2", "imports    on")]
    {
        let mut command = ompzc();
        command.arg("devices").envs(Driver::quickest().posing("intel"));
        let listing = succeed(command.env("OMPZC_TEST_COPY_IMPORTS", first_copied));
        assert!(listing.contains(said), "{listing}");
    }
}

#[test]
fn a_refused_import_becomes_a_copy_and_variables_switch_imports_off() {
    let program = kernels("memory/imports.c");
    for (variable, value, reason) in [
        ("OMPZC_TEST_FAIL", "clCreateBuffer:2", "refused to import"),
        ("OMPZC_TEST_FAIL", "clEnqueueCopyBuffer:1", "refused to import"),
        ("OMPZC_IMPORT_MIN", "1G", "too small"),
        ("OMPZC_ZERO_COPY", "off", "zero-copy is off"),
    ] {
        let outcome =
            passes_posed(posed(&program, "intel").env(variable, value).args(["updates"]), "intel");
        assert!(reasons(&outcome, "updated[0:N]")[0].contains(reason), "{variable}={value}");
    }
}

#[test]
fn random_sequences_mix_imported_copied_and_resident_data() {
    let program = kernels("random_sequence.c");
    let mut seen = BTreeSet::new();
    for seed in 1..=if is_quick() { 1 } else { 6 } {
        let run = |pose| {
            let run = posed(&program, pose).args([&seed.to_string(), "2500", "paged"]);
            run.env("LIBOMPTARGET_TREAT_ATTACH_AUTO_AS_ALWAYS", "1").env("OMPZC_IMPORT_MIN", "8K")
        };
        let expected = passes_posed(run("discrete"), "discrete").stdout;
        let secret = |pose| (pose, run(pose).env(AFTER_THE_PROBE.0, AFTER_THE_PROBE.1));
        let honest = ["integrated", "intel", "mali", "rusticl", "mi300a"].map(|it| (it, run(it)));
        for (pose, run) in
            honest.into_iter().chain(["integrated-coarse", "intel", "rusticl"].map(secret))
        {
            let outcome = passes_posed(run, pose);
            assert!(outcome.stdout == expected, "seed {seed}, {pose}");
            let events = outcome.events("map").into_iter().chain(outcome.events("transfer"));
            seen.extend(events.map(|it| it["reason"].as_str().unwrap().to_owned()));
        }
    }
    for reason in [
        IMPORTED,
        "lives in the device image",
        "too small",
        "shares a page",
        "no longer shared; it may be reached through a stored pointer",
        "no longer shared; it has an attached pointer",
    ] {
        assert!(seen.iter().any(|it| it.contains(reason)), "never met: {reason}");
    }
}

#[test]
fn xnack_follows_llvms_rule_and_users_can_vouch_for_other_devices() {
    const APU_MAPS: (&str, &str) = ("OMPX_APU_MAPS", "1");
    const REACHES: (&str, &str) = ("OMPZC_REACHES_HOST", " Yes ");
    let program = steps();
    let cases: [(_, &[_], _); 8] = [
        ("mi300a", &[], "shared"),
        ("mi300a", &[("HSA_XNACK", "0")], "copy"),
        ("mi300a", &[("OMPZC_REACHES_HOST", "0")], "copy"),
        ("mi300a-no-xnack", &[], "copy"),
        ("mi250x", &[], "copy"),
        ("mi250x", &[APU_MAPS], "shared"),
        ("nvidia-hmm", &[REACHES], "copy"),
        ("nvidia-hmm", &[REACHES, APU_MAPS], "shared"),
    ];
    for (pose, variables, storage) in cases {
        // These arrays are too small to import.
        let run = variables.iter().fold(posed(&program, pose), |run, it| run.env(it.0, it.1));
        let outcome = passes_posed(run.args(["10", "1"]), pose);
        assert_eq!(outcome.storage_of("a[0:n]"), storage, "{pose} {variables:?}");
    }
    posed(&program, "nvidia")
        .env(REACHES.0, "hmm")
        .finish()
        .assert_refused(&[REACHES.0, "on or off"]);
}

#[test]
fn an_mi300a_serves_unified_shared_memory() {
    let program = kernels("usm_presence.c");
    passes_posed(posed(&program, "mi300a"), "mi300a");
    let run = posed(&program, "mi300a-no-xnack").env("OMP_TARGET_OFFLOAD", "mandatory");
    run.finish().assert_refused(&["requires unified_shared_memory"]);
}
