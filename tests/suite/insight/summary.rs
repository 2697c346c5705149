//! The table at exit.

use super::{assert_fits, json_report, source, traced, unwrapped};
use ompzc_tests::{Build, Compiler, Mode, ompzc, succeed};

#[test]
fn the_summary_is_the_report_of_the_same_run() {
    for (compiler, image, memory) in
        [(Compiler::Clang22, "native", "auto"), (Compiler::Ompzc, "opencl", "buffer")]
    {
        let program = source("waste.c").compiler(compiler).build();
        let (outcome, trace) = traced(&program, "trace", &[("OMPZC_MEMORY", memory)]);
        outcome.assert_ran_on("opencl", image);
        let report = succeed(ompzc().arg("report").arg(trace));
        let tables = report.split("\nWaste\n").next().unwrap();
        assert_eq!(outcome.stderr, tables.replacen("ompzc report", "ompzc summary", 1));
        assert_fits(&report);
    }
}

/// The cells of the row that starts with `name`, less its location.
fn row<'a>(summary: &'a str, name: &str) -> Vec<&'a str> {
    let line = summary.lines().find(|line| line.starts_with(&format!("{name} ")));
    let cells = line.unwrap_or_else(|| panic!("{summary}")).split("  ").map(str::trim);
    cells.filter(|cell| !cell.is_empty()).skip(2).collect()
}

#[test]
fn it_says_what_was_elided_and_why_the_rest_was_copied() {
    let program = Build::new("globals.c").build();
    let summary =
        program.run().env("OMPZC_SUMMARY", " Yes ").env("OMPZC_TRACE", "").finish().stderr;
    let (scale, heap) = (row(&summary, "scale"), row(&summary, "x[0:N]"));
    assert_eq!(scale[..3], ["8 B", "-", "-"]);
    let note =
        format!("{}: target update; a declare-target global lives in the device image", scale[4]);
    assert!(summary.contains(&note), "{summary}");
    assert!(heap.len() == 4 && heap[..2] == ["-", "-"] && heap[2].ends_with('B'), "{summary}");
}

#[test]
fn counts_stay_exact_when_only_a_sample_is_timed() {
    let program = source("many_launches.c").build();
    for zero_copy in [false, true] {
        let run = program.run().mode(Mode { plugin: "host", zero_copy }).options(["--summary"]);
        let outcome = run.env("OMPZC_TRACE", "").finish();
        let summary = &outcome.stderr;
        assert!(outcome.status.success(), "{}", outcome.context());
        assert_eq!(summary.matches("ompzc summary").count(), 1, "{summary}");
        let expected = match zero_copy {
            true => [["-", "-", "1.00 MiB"], ["-", "-", "64.0 KiB"], ["-", "-", "16 B"]],
            false => [["1.00 MiB", "-", "-"], ["32.0 KiB", "32.0 KiB", "-"], ["-", "16 B", "-"]],
        };
        assert_eq!(
            ["mine", "count", "last"].map(|name| row(summary, name)[..3].to_vec()),
            expected
        );
        let kernel = row(summary, "main");
        assert!(kernel[3] == "4096" && kernel[5].ends_with('s'), "{summary}");
    }
}

#[test]
fn copies_and_fills_within_a_device_are_shown() {
    let program = Build::new("insight/within_device.c").build();
    let outcome = program.run().env("OMPZC_SUMMARY", "1").finish();
    let line = "1.00 MiB to the device, 0 B to the host and 10.0 MiB within the device: 13 copies";
    assert!(
        outcome.status.success() && unwrapped(&outcome.stderr).contains(line),
        "{}",
        outcome.context()
    );
    for event in ["transfer", "copied"] {
        let within = outcome.events(event).into_iter().filter(|it| it["direction"] == "d2d");
        let bytes: u64 = within.map(|it| it["bytes"].as_u64().unwrap()).sum();
        assert_eq!(bytes, (10 << 20) + 32);
    }
    assert_eq!(outcome.events("fill")[0]["bytes"], 100);
}

#[test]
fn a_cold_run_shows_its_compiling_and_each_kernels_launch() {
    let (program, cache) =
        (source("within_device.c").compiler(Compiler::Ompzc).build(), tempfile::tempdir().unwrap());
    for words in ["1 kernel compiled and 0 from the cache", "1 kernel from the cache"] {
        let (outcome, trace) =
            traced(&program, "trace", &[("XDG_CACHE_HOME", cache.path().to_str().unwrap())]);
        let (summary, report) =
            (&outcome.assert_ran_on("opencl", "opencl").stderr, json_report(&[&trace]));
        for part in [words, "finding devices", "loading images", "allocating"] {
            assert!(summary.contains(part), "{summary}");
        }
        let time = |event| {
            outcome.events(event).iter().map(|it| it["duration_ns"].as_u64().unwrap()).sum::<u64>()
        };
        assert_eq!(report["totals"]["build_ns"], time("build"));
        assert_eq!(report["totals"]["kernel_ns"], time("ran"));
        let cells = row(summary, "main");
        assert_eq!([&cells[..4], &cells[6..]].concat(), ["solo", "1", "1", "1", "100%"]);
    }
}
