//! `ompzc report` on the traces of real runs. The `report` crate tests the reading of odd files.

use super::{assert_fits, file_name, json_report, marked_line, source, traced, unwrapped};
use ompzc_tests::{Compiler, ompzc, repository, succeed};
use serde_json::{Value, json};

#[test]
fn each_kind_of_waste_is_found_at_its_line_and_nothing_else() {
    const ARRAY: u64 = 2048 * 8;
    let expected = [
        ("remapped", "a[0:N]", 8, 8 * ARRAY),
        ("round_trip", "b[0:N]", 1, ARRAY),
        ("returned_unchanged", "c[0:N]", 1, ARRAY),
        ("unused", "e[0:N]", 1, ARRAY),
        ("resent", "constant", 4, 32),
    ];
    let expected = expected.map(|(kind, name, copies, bytes)| {
        json!([kind, name, marked_line("waste.c", kind), copies, bytes])
    });
    for (compiler, memory) in [(Compiler::Clang22, "auto"), (Compiler::Ompzc, "buffer")] {
        let program = source("waste.c").compiler(compiler).build();
        let report = json_report(&[&traced(&program, "trace", &[("OMPZC_MEMORY", memory)]).1]);
        let describe = |it: &Value| {
            json!([it["kind"], it["name"], file_name(&it["location"]), it["copies"], it["bytes"]])
        };
        let found: Vec<_> = report["waste"].as_array().unwrap().iter().map(describe).collect();
        assert_eq!(found, expected);
    }
}

#[test]
fn a_remedy_names_the_construct_at_its_line() {
    let program = source("remedies.c").build();
    let (_, trace) = traced(&program, "trace", &[]);
    let report = json_report(&[&trace]);
    let waste = report["waste"].as_array().unwrap();
    let cases = [
        ("target", "map it `to` on this `target`"),
        ("target data", "move this `target data` out of the loop"),
        ("target enter data", "map it `alloc` on this `target enter data`"),
        ("target exit data", "map it `release` on this `target exit data`"),
        ("target update", "take it out of this `target update from`"),
    ];
    for (construct, remedy) in cases {
        let line = marked_line("remedies.c", construct);
        let found = waste.iter().find(|it| file_name(&it["location"]) == line).expect(construct);
        assert_eq!(found["construct"], construct);
        assert!(found["remedy"].as_str().unwrap().starts_with(remedy), "{found}");
    }

    // Paths start at the current folder.
    let text =
        succeed(ompzc().arg("report").arg(trace).current_dir(repository().join("tests/suite")));
    assert!(text.contains("\n    ../programs/insight/remedies.c:"), "{text}");
    assert_fits(&text);
}

#[test]
fn filling_or_emptying_a_new_instance_is_no_waste() {
    let report = json_report(&[&traced(&source("new_instances.c").build(), "trace", &[]).1]);
    assert_eq!(report["totals"]["h2d_bytes"], 2 * 2047 * 8);
    assert_eq!(report["waste"], json!([]));
}

#[test]
fn ranks_are_merged_and_a_file_named_twice_counts_once() {
    let program = source("waste.c").build();
    let [first, second] = ["0", "1"].map(|rank| {
        let (outcome, trace) = traced(&program, rank, &[("PMI_RANK", rank)]);
        assert!(outcome.stderr.starts_with(&format!("ompzc summary of rank {rank}\n")));
        trace
    });
    let (one, both) = (json_report(&[&first]), json_report(&[&first, &second, &first]));
    assert_eq!(both["processes"], 2);
    for field in ["/totals/h2d_bytes", "/totals/launches", "/variables/0/copies", "/waste/0/bytes"]
    {
        let [one, both] =
            [&one, &both].map(|report| report.pointer(field).unwrap().as_u64().unwrap());
        assert!(one > 0 && both == 2 * one, "{field}: {one} and {both}");
    }
    let rows = |report: &Value| report["variables"].as_array().unwrap().len();
    assert_eq!(rows(&one), rows(&both));
}

#[test]
fn the_trace_of_a_crash_is_read_with_a_warning() {
    let program = source("harmless.c").build();
    let trace = program.folder().join("trace");
    let outcome = program.run().args(["crash"]).env("OMPZC_TRACE", &trace).finish();
    assert!(!outcome.status.success());
    let output = ompzc().arg("report").arg(&trace).output().unwrap();
    let [report, warning] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    assert!(output.status.success() && report.contains("207 launches"), "{report}");
    assert!(warning.starts_with("ompzc: warning: ") && warning.contains("cut short"), "{warning}");
}

#[test]
fn a_trace_is_never_overwritten_by_its_report() {
    let program = source("waste.c").build();
    let (_, trace) = traced(&program, "trace.json", &[]);
    let output = ompzc().args(["report", "-o"]).args([&trace, &trace]).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("is one of the traces"), "{output:?}");
    assert_eq!(json_report(&[&trace])["totals"]["launches"], 13);
}

pub const ODD_NAME: &str = r#"a<b>.cells["x"[0] - 'x':64]"#;
pub const ODD_FILE: &str =
    "déjà 日本/</script><img src=x onerror=\"document.title='broken'\">\x1b[31m.cpp";

#[test]
fn odd_names_stay_text_and_long_ones_fit() {
    let program = source("names.cpp").build();
    let profile = program.folder().join("profile");
    let (outcome, trace) =
        traced(&program, "trace", &[("LIBOMPTARGET_PROFILE", profile.to_str().unwrap())]);
    let variable = &json_report(&[&trace])["variables"][0];
    assert_eq!([&variable["name"], &variable["location"]], [ODD_NAME, &format!("{ODD_FILE}:1")]);

    let profile: Value = serde_json::from_slice(&std::fs::read(profile).unwrap()).unwrap();
    let copy =
        profile["traceEvents"].as_array().unwrap().iter().rfind(|it| it["cat"] == "transfer");
    assert_eq!(copy.unwrap()["name"], format!("{ODD_NAME} to device"));

    let findings = program.run().finish_under("check").stderr;
    assert!(unwrapped(&findings).contains(&ODD_FILE.replace('\x1b', "\\u{1b}")), "{findings}");
    let report = succeed(ompzc().arg("report").arg(trace));
    for name in ["\nscale<float> ", "\nscale<double> ", "_the_first ", "names.cpp:12 "] {
        assert!(report.contains(name) && !report.contains("Table"), "{report}");
    }
    assert!(report.contains("\\u{1b}[31m.cpp:1 "), "{report}");
    for text in [outcome.stderr, report, findings] {
        assert!(unwrapped(&text).contains(ODD_NAME) && !text.contains('\x1b'), "{text}");
        assert_fits(&text);
    }
}
