//! What tells users about their program: the summary, reports, the checker, profiles and OMPT.

mod check;
mod ompt;
mod page;
mod profile;
mod report;
mod summary;

use ompzc_tests::{Build, Driver, Outcome, Program, ompzc, repository, succeed};
use serde_json::Value;
use std::path::{Path, PathBuf};

fn source(name: &str) -> Build {
    Build::new(format!("insight/{name}"))
}

/// `file:line` of the line that ends in `// marker`.
fn marked_line(file: &str, marker: &str) -> String {
    let text = std::fs::read_to_string(repository().join("tests/programs/insight").join(file));
    let line = text.unwrap().lines().position(|line| line.ends_with(&format!("// {marker}")));
    format!("{file}:{}", line.unwrap() + 1)
}

fn file_name(location: &Value) -> &str {
    location.as_str().unwrap().rsplit('/').next().unwrap()
}

#[track_caller]
fn assert_fits(text: &str) {
    assert!(text.lines().all(|line| line.chars().count() <= 100), "{text}");
}

/// For finding words wherever their line was broken.
fn unwrapped(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Runs with copies and a summary, and keeps the trace beside the program under `name`.
fn traced(program: &Program, name: &str, variables: &[(&str, &str)]) -> (Outcome, PathBuf) {
    let run = program.run().driver(Driver::DebianPocl).options(["--zero-copy", "off", "--summary"]);
    let outcome = variables.iter().fold(run, |run, (name, value)| run.env(name, value)).finish();
    assert!(outcome.status.success(), "{}", outcome.context());
    let path = program.folder().join(name);
    std::fs::write(&path, outcome.trace.iter().map(|line| format!("{line}\n")).collect::<String>())
        .unwrap();
    (outcome, path)
}

fn json_report(traces: &[&Path]) -> Value {
    let printed = succeed(ompzc().args(["report", "--json"]).args(traces));
    let report: Value = serde_json::from_str(&printed).unwrap();
    assert_eq!(report["warnings"], serde_json::json!([]));
    report
}
