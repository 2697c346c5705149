//! The `ompzc` command, and the variables that choose and report.

use ompzc_tests::{Build, Compiler, ompzc, product_folder, succeed};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;

#[test]
fn run_passes_status_and_signals_through() {
    let program = Build::new("where.c").build();
    let status =
        |ending| ompzc().arg("run").arg(&program.path).arg(ending).output().unwrap().status;
    assert_eq!((status("37").code(), status("-15").signal()), (Some(37), Some(15)));
    let missing =
        ompzc().args(["run", "--", "where"]).current_dir(program.folder()).output().unwrap();
    assert_eq!(missing.status.code(), Some(127));
    assert!(String::from_utf8_lossy(&missing.stderr).contains("write ./where"));
}

#[test]
fn options_set_the_variables() {
    let program = Build::new("globals.c").build();
    let outcome = program
        .run()
        .env("OMPZC_ZERO_COPY", "on")
        .options(["--zero-copy", "off", "--plugin=host"])
        .finish();
    outcome.assert_passed().assert_ran_on("host", "native");
    assert_eq!(outcome.stdout, "heap: copied\n");

    let pattern = program.folder().join("rank %r.jsonl");
    program
        .run()
        .env("PMI_RANK", "3")
        .options([Path::new("--trace"), &pattern])
        .finish()
        .assert_passed();
    let trace = std::fs::read_to_string(program.folder().join("rank 3.jsonl")).unwrap();
    assert!(trace.starts_with(r#"{"event":"header","format":1,"#));
}

#[test]
fn run_wins_over_a_path_to_llvms_runtime_in_the_program() {
    let llvm = succeed(std::process::Command::new("clang-22").arg("-print-resource-dir"));
    for tags in ["--disable-new-dtags", "--enable-new-dtags"] {
        let program = Build::new("globals.c")
            .flags([format!("-Wl,{tags},-rpath,{}/../..", llvm.trim())])
            .build();
        program.run().finish().assert_passed().assert_ran_on("opencl", "native");
    }
}

#[test]
fn programs_that_ask_for_any_soname_run() {
    let program = Build::new("globals.c").build();
    for version in [b"20.1", b"21.1", b"23.1"] {
        let renamed = program.patched("renamed", |bytes| {
            let name = b"libomptarget.so.22.1";
            let places: Vec<_> =
                (0..bytes.len()).filter(|&at| bytes[at..].starts_with(name)).collect();
            places.into_iter().for_each(|at| bytes[at + 16..][..4].copy_from_slice(version));
        });
        renamed.run().finish_without_launcher().assert_passed().assert_ran_on("opencl", "native");
    }
}

#[test]
fn the_host_device_serves_when_there_is_no_driver() {
    let program = Build::new("globals.c").build();
    let without_driver = || program.run().env("OCL_ICD_VENDORS", program.folder());
    without_driver().finish().assert_passed().assert_ran_on("host", "native");
    without_driver()
        .env("OMPZC_PLUGIN", "opencl")
        .finish()
        .assert_refused(&["found no device", "pocl-opencl-icd"]);
    let listing = succeed(ompzc().arg("devices").env("OCL_ICD_VENDORS", program.folder()));
    assert!(listing.starts_with("0  host\n") && listing.contains("No OpenCL device"), "{listing}");
}

#[test]
fn offloading_can_be_disabled_or_sent_to_the_host() {
    let program = Build::new("where.c").build();
    for (variable, value, expected) in [
        ("OMP_TARGET_OFFLOAD", "disabled", "0 devices, ran on the host\n"),
        ("OMP_TARGET_OFFLOAD", "mandatory", "1 devices, ran on the device\n"),
        ("OMP_DEFAULT_DEVICE", "1", "1 devices, ran on the host\n"),
        ("OMPZC_DEVICES", " CPU ", "1 devices, ran on the device\n"),
    ] {
        assert_eq!(program.run().env(variable, value).finish().assert_passed().stdout, expected);
    }
    program
        .run()
        .env("OMP_DEFAULT_DEVICE", "5")
        .finish()
        .assert_refused(&["no device 5", "OMP_DEFAULT_DEVICE"]);
}

#[test]
fn the_log_gives_each_decision_its_name_line_and_reason() {
    let program = Build::new("globals.c").build();
    let log = program.run().options(["--log", "info"]).finish().stderr;
    let has_line =
        |parts: &[&str]| log.lines().any(|line| parts.iter().all(|part| line.contains(part)));
    assert!(has_line(&["ompzc::device", "zero-copy is on", "inside the process"]), "{log}");
    assert!(has_line(&["globals.c:23", "`x[0:N]`", "mapped as shared"]), "{log}");
    assert!(
        has_line(&["globals.c:20", "`scale`", "is copied to the device", "declare-target global"]),
        "{log}"
    );
    let filtered = program.run().env("OMPZC_LOG", "ompzc::map=debug").finish().stderr;
    assert!(
        filtered.contains("is unmapped")
            && filtered.lines().all(|line| line.contains(" ompzc::map: "))
    );
}

#[test]
fn each_info_bit_prints_its_own_lines() {
    let program = Build::new("maps.c").build();
    let bits = [
        (1, "Entering OpenMP kernel at"),
        (2, "Mapping exists"),
        (4, "Host-Device pointer mappings"),
        (8, "Creating new map entry"),
        (16, "Launching kernel"),
        (32, "Copying data from host to device"),
        (64, "No device counterpart"),
    ];
    for mask in bits.map(|(bit, _)| bit).into_iter().chain([-1]) {
        let run = program
            .run()
            .options(["--plugin=host", "--zero-copy=off"])
            .env("LIBOMPTARGET_INFO", mask.to_string());
        let printed = run.args(["pointers_find_their_section_from_its_base"]).finish().stderr;
        assert!(
            printed.lines().all(|line| line.starts_with("omptarget device 0 info: ")),
            "{printed}"
        );
        for (bit, words) in bits {
            assert_eq!(printed.contains(words), mask & bit != 0, "{mask}: {words}\n{printed}");
        }
    }
}

#[test]
fn a_program_can_ask_for_diagnostics_itself() {
    let outcome = Build::new("by_hand.c").build().run().args(["diagnostics"]).finish();
    assert!(outcome.stdout.starts_with("Device 0: "), "{}", outcome.context());
    let lines_naming = |name| outcome.stderr.lines().filter(|line| line.contains(name)).count();
    assert_eq!(
        [lines_naming("quiet"), lines_naming("loud"), lines_naming(" shared   ")],
        [1, 2, 2]
    );
}

#[test]
fn devices_says_whether_zero_copy_is_on_and_why() {
    let listing = succeed(ompzc().arg("devices"));
    assert!(listing.starts_with("0  ") && listing.contains("plugin     opencl"), "{listing}");
    assert!(listing.contains("zero-copy  on: the device shares the host's RAM"), "{listing}");
    assert!(
        succeed(ompzc().arg("devices").env("HSA_XNACK", "0"))
            .contains("zero-copy  off: HSA_XNACK=0")
    );
}

#[test]
fn inspect_lists_kernels_and_globals() {
    for (compiler, flags) in [(Compiler::Clang22, "-pie"), (Compiler::Clang19, "-no-pie")] {
        let program = Build::new("cplusplus.cpp")
            .compiler(compiler)
            .flags(["-fopenmp-version=52", flags])
            .build();
        let listing = succeed(ompzc().arg("inspect").arg(&program.path));
        for part in [
            "image 0: native",
            "(Scaler::run(), line ",
            "global counter, 4 bytes",
            "indirect function",
        ] {
            assert!(listing.contains(part), "{part}\n{listing}");
        }
    }
    let unified = Build::new("unified.c").build();
    assert!(
        succeed(ompzc().arg("inspect").arg(&unified.path))
            .contains("requires unified_shared_memory")
    );

    let truncated = unified.patched("truncated", |bytes| bytes.truncate(bytes.len() / 2));
    for (path, part) in [
        (truncated.path.as_path(), "cannot inspect"),
        (Path::new("/bin/sh"), "has no device image"),
        (Path::new(env!("CARGO_MANIFEST_PATH")), "not an executable"),
        (unified.folder(), "cannot read"),
    ] {
        let output = ompzc().arg("inspect").arg(path).output().unwrap();
        assert!(
            output.status.code() == Some(1)
                && String::from_utf8_lossy(&output.stderr).contains(part),
            "{output:?}"
        );
    }
}

#[test]
fn libdir_is_where_the_runtime_is() {
    assert_eq!(Path::new(succeed(ompzc().arg("libdir")).trim_end()), product_folder());
}
