//! Bad input gets one clear message and status 1, with the trace so far intact.

use ompzc_tests::{Build, Compiler, MODES, Program, product_folder};

#[test]
fn mistakes_name_their_variable_and_line() {
    let program = Build::new("mistakes.c").build();
    let cases: [(&str, &[&str]); 10] = [
        (
            "overlap",
            &["mistakes.c:13: `a[15:10]` (40 bytes", "overlaps `a[10:10]`", "mistakes.c:8)"],
        ),
        ("absent_in_region", &["mistakes.c:19: `a[50:10]`", "`present`"]),
        ("absent_in_update", &["mistakes.c:25: `a[15:10]`", "`present`"]),
        ("absent_in_exit", &["mistakes.c:30: `a[0:5]`", "`present`"]),
        ("bad_device", &["mistakes.c:35: there is no device 7", "has 1"]),
        ("bad_device_in_routine", &["there is no device -2"]),
        ("double_free", &["omp_target_free", "freed twice"]),
        ("negative_length", &["`a[0:length]` has a size of -8 bytes"]),
        ("while_a_thread_reads", &["there is no device 7"]),
        ("in_many_threads", &["`a[0:1]`", "`present`"]),
    ];
    for (mode, (case, parts)) in
        [MODES[0], MODES[3]].into_iter().flat_map(|mode| cases.map(|case| (mode, case)))
    {
        let outcome = program.run().mode(mode).args([case]).finish();
        outcome.assert_refused(parts);
        assert_eq!((outcome.stdout.as_str(), outcome.events("map").len()), ("started\n", 1));
        assert_eq!(outcome.trace.last().unwrap()["event"], "error");
    }
    for mode in MODES.into_iter().filter(|mode| !mode.zero_copy) {
        let outcome = program.run().mode(mode).args(["too_large"]).finish();
        outcome
            .assert_refused(&["no device memory for `beyond[0:length]` (1125899906842624 bytes)"]);
    }
}

#[test]
fn without_debug_information_the_message_says_how_to_get_names() {
    let program = Build::new("mistakes.c").flags(["-g0"]).build();
    let outcome = program.run().args(["overlap"]).finish();
    outcome.assert_refused(&["a variable (40 bytes", "compile with -g"]);
    assert!(
        outcome.events("map")[0]["name"].is_null()
            && outcome.events("map")[0]["location"].is_null()
    );
}

#[test]
fn a_region_that_cannot_reach_every_mapped_part_is_warned_once() {
    let program = Build::new("mistakes.c").build();
    for mode in MODES {
        let outcome = program.run().mode(mode).args(["in_two_parts"]).finish();
        match mode.zero_copy {
            true => outcome.assert_passed(),
            false => outcome.assert_warned(&["mistakes.c:88: `a` is mapped in separate parts"]),
        };
    }
}

#[test]
fn a_wrong_setting_names_its_choices() {
    let program = Build::new("where.c").build();
    let cases: [(&str, &str, &[&str]); 5] = [
        ("OMPZC_ZERO_COPY", "maybe", &["OMPZC_ZERO_COPY=\"maybe\"", "auto, on or off"]),
        ("OMPZC_PLUGIN", "cuda", &["OMPZC_PLUGIN", "auto, opencl, host"]),
        ("OMPZC_MEMORY", "hbm", &["OMPZC_MEMORY", "usm, svm, buffer"]),
        ("OMPZC_DEVICES", "quantum", &["OMPZC_DEVICES", "\"quantum\" matches no device", "0 is "]),
        ("OMPZC_IMAGE", "opencl", &["OMPZC_IMAGE=opencl, but it has no opencl image"]),
    ];
    for (variable, value, parts) in cases {
        program.run().env(variable, value).finish().assert_refused(parts);
        let outcome = program.run().env(variable, value).finish_without_launcher();
        assert_eq!(outcome.assert_refused(parts).stdout, "");
    }
}

#[test]
fn a_missing_or_mismatched_plugin() {
    let program = Build::new("where.c").build();
    let stand_in = |flags: [&str; 2]| {
        Build::new("stand_in_plugin.c")
            .compiler(Compiler::HostOnly)
            .shared_library("plugin")
            .flags(flags)
            .build()
    };
    let (newer, short) =
        (stand_in(["-DVERSION=99", "-DSIZE=8"]), stand_in(["-DVERSION=1", "-DSIZE=8"]));
    for (path, part) in [
        (program.folder().join("absent.so"), "No such file"),
        (product_folder().join("libomptarget.so"), "it is no ompzc plugin"),
        (newer.path.clone(), "interface 99, and this runtime speaks 1"),
        (short.path.clone(), "has 8 bytes"),
    ] {
        program
            .run()
            .env("OMPZC_PLUGIN", &path)
            .finish()
            .assert_refused(&[path.to_str().unwrap(), part]);
    }
    // An installation that has lost its plugin.
    std::fs::copy(
        product_folder().join("libomptarget.so"),
        program.folder().join("libomptarget.so.22.1"),
    )
    .unwrap();
    let outcome = program.run().env("LD_LIBRARY_PATH", program.folder()).finish_without_launcher();
    outcome.assert_refused(&["libompzc_opencl.so", "OMPZC_PLUGIN=host"]);
}

/// The program with some bytes of its embedded image overwritten.
fn damaged(program: &Program, offset: usize, replacement: &[u8]) -> Program {
    program.patched("damaged", |bytes| {
        let image = 1 + bytes[1..].windows(4).position(|window| window == b"\x7fELF").unwrap();
        bytes[image + offset..][..replacement.len()].copy_from_slice(replacement);
    })
}

#[test]
fn a_damaged_image() {
    const FIRST_SEGMENT_SIZE: usize = 64 + 32;
    let program = Build::new("globals.c").build();
    for (offset, replacement, part) in [
        (0, &b"junk"[..], "no known kind"),
        (16, &[1, 0], "not an ELF shared object"),
        (32, &[0xFF; 6], "ELF headers"),
        (FIRST_SEGMENT_SIZE, &[0xFF; 4], "a segment is cut short"),
    ] {
        let program = damaged(&program, offset, replacement);
        for plugin in ["opencl", "host"] {
            program
                .run()
                .env("OMPZC_PLUGIN", plugin)
                .finish()
                .assert_refused(&["damaged is damaged", part]);
        }
    }
}

#[test]
fn an_image_for_another_runtime_is_named() {
    const AMD_GPU: [u8; 2] = [224, 0];
    let program = damaged(&Build::new("where.c").build(), 18, &AMD_GPU);
    let outcome = program.run().finish();
    assert_eq!(outcome.stdout, "0 devices, ran on the host\n");
    assert!(
        outcome.stderr.starts_with("ompzc: warning: target regions run on the host"),
        "{}",
        outcome.context()
    );
    program
        .run()
        .env("OMP_TARGET_OFFLOAD", "MANDATORY")
        .finish()
        .assert_refused(&["AMD GPU code", "mandatory"]);
}

#[test]
fn calls_that_this_runtime_cannot_know() {
    let program = Build::new("by_hand.c").build();
    program
        .run()
        .args(["a_newer_argument_version"])
        .finish()
        .assert_refused(&["arguments of version 4"]);
    program.run().args(["an_unknown_kernel"]).finish().assert_refused(&["kernel with id 0x10"]);
}
