//! `ompzc selftest`, and the folder that it packs.

use ompzc_tests::{Driver, clean, ompzc, succeed};
use serde_json::Value;
use std::path::Path;
use std::process::Command;

fn status_and_text(command: &mut Command) -> (Option<i32>, String) {
    let output = command.output().unwrap();
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

/// The table's row for a check, with single spaces.
fn row(text: &str, check: &str) -> String {
    let line = text.lines().find(|line| line.split_whitespace().nth(1) == Some(check));
    line.unwrap_or_else(|| panic!("no {check} in\n{text}"))
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
}

fn bytes_in(folder: &Path) -> u64 {
    succeed(Command::new("du").arg("-sb").arg(folder)).split('\t').next().unwrap().parse().unwrap()
}

#[test]
#[ignore = "scripts/test --full"]
fn a_packed_selftest_needs_only_a_driver_and_fails_on_a_wrong_device() {
    let away = tempfile::tempdir().unwrap();
    let (packed, moved) = (away.path().join("packed"), away.path().join("on a node"));
    succeed(ompzc().args(["selftest", "--pack"]).arg(&packed));
    std::fs::rename(packed, &moved).unwrap();
    assert!(bytes_in(&moved) < 40 << 20);
    let run = |pose| {
        let mut command = clean(Command::new(moved.join("run")));
        command.envs(Driver::quickest().posing(pose)).current_dir(&away);
        // Debian's PoCL links each kernel with a program of its own.
        if Driver::quickest() != Driver::DebianPocl {
            command.env("PATH", "/nonexistent");
        }
        command
    };

    let (status, text) = status_and_text(run("intel").args(["--json", "report.json"]));
    assert_eq!(status, Some(0), "{text}");
    assert!(row(&text, "memory/sharing").ends_with("ok ordinary memory is really shared"));
    assert!(row(&text, "memory/buffer").ends_with("ok, 2 of 3 plain buffers have no addresses"));
    assert!(row(&text, "speed/spmv").contains("hand-written"), "{text}");
    let report: Value =
        serde_json::from_slice(&std::fs::read(away.path().join("report.json")).unwrap()).unwrap();
    assert_eq!([&report["format"], &report["failures"]], [1, 0]);
    assert_eq!(report["devices"][0]["checks"][0]["cases"][0]["verdict"], "passed");

    let loads = away.path().join("loads");
    std::fs::create_dir(&loads).unwrap();
    let mut logged = run("nvidia");
    let (status, text) = status_and_text(
        logged.arg("memory/").env("LD_DEBUG", "libs").env("LD_DEBUG_OUTPUT", loads.join("log")),
    );
    assert!(status == Some(0) && row(&text, "memory/usm").contains("unsupported"), "{text}");
    let logs: String = std::fs::read_dir(&loads)
        .unwrap()
        .map(|it| std::fs::read_to_string(it.unwrap().path()).unwrap())
        .collect();
    let loaded: Vec<_> =
        logs.lines().filter_map(|line| Some(line.split_once("calling init: ")?.1)).collect();
    for library in ["/libomp.so", "/libomptarget", "/libompzc_opencl.so"] {
        let mut paths = loaded.iter().filter(|path| path.contains(library)).peekable();
        assert!(
            paths.peek().is_some() && paths.all(|path| Path::new(path).starts_with(&moved)),
            "{library}"
        );
    }

    let (status, text) =
        status_and_text(run("nvidia").args(["loops", "triad"]).env("OMPZC_TEST_WRONG", "1"));
    assert_eq!(status, Some(1), "{text}");
    assert!(
        ["kernels/loops", "speed/triad"].iter().all(|it| row(&text, it).contains("FAILED")),
        "{text}"
    );

    let (status, text) =
        status_and_text(run("intel").arg("sharing").env("OMPZC_TEST_COPY_IMPORTS", "2"));
    assert!(
        status == Some(1) && text.contains(r#"says "shared", and the program finds "copy""#),
        "{text}"
    );

    let (status, text) =
        status_and_text(run("iris-xe").args(["library", "stress", "triad", "nbody"]));
    assert!(status == Some(0) && row(&text, "speed/triad").ends_with("has no `double`"), "{text}");
    assert!(row(&text, "speed/nbody").contains("hand-written"), "{text}");
}

#[test]
fn a_case_that_runs_too_long_is_ended_and_the_rest_go_on() {
    let mut command = ompzc();
    command
        .args(["selftest", "stress", "--time-limit", "2", "Memory/usm "])
        .envs(Driver::quickest().posing("nvidia"));
    let (status, text) = status_and_text(&mut command);
    assert!(
        status == Some(1) && row(&text, "kernels/stress").ends_with("no end within 2s"),
        "{text}"
    );
    assert!(row(&text, "memory/usm").contains("unsupported"));
}

#[test]
fn what_stops_a_selftest_is_named() {
    let empty = tempfile::tempdir().unwrap();
    let refusal = |arguments: &[&str], variable: (&str, &Path)| {
        let mut command = ompzc();
        command.arg("selftest").args(arguments).envs(Driver::quickest().variables());
        let (status, text) = status_and_text(command.env(variable.0, variable.1));
        assert_eq!(status, Some(1), "{text}");
        text
    };
    let (no_driver, no_path) = (("OCL_ICD_VENDORS", empty.path()), ("PATH", empty.path()));
    assert!(refusal(&[], no_driver).contains("no OpenCL device to test"));
    assert!(refusal(&["stress"], no_path).contains("ompzc selftest --pack"));
    assert!(refusal(&["trial"], no_path).contains("speed/triad"));
    assert!(refusal(&["--pack", "/usr"], no_path).contains("/usr is not empty"));
}
