//! `LIBOMPTARGET_PROFILE` is a Chrome trace whose spans nest as Perfetto needs them to.

use super::source;
use ompzc_tests::{Compiler, Driver, Outcome, Program, Run, drivers};
use serde_json::Value;

fn profiled(program: &Program, finish: impl FnOnce(Run<'_>) -> Outcome) -> (Outcome, Vec<Value>) {
    let outcome =
        finish(program.run().env("LIBOMPTARGET_PROFILE", program.folder().join("%r.json")));
    let profile: Value =
        serde_json::from_slice(&std::fs::read(program.folder().join("0.json")).unwrap()).unwrap();
    (outcome, profile["traceEvents"].as_array().unwrap().clone())
}

fn of_category<'a>(events: &'a [Value], category: &str) -> Vec<&'a Value> {
    events.iter().filter(|event| event["cat"] == category).collect()
}

/// In nanoseconds.
fn span(event: &Value) -> (i64, i64) {
    let [start, length] =
        ["ts", "dur"].map(|it| (event[it].as_f64().unwrap() * 1e3).round() as i64);
    (start, start + length)
}

fn track_name<'a>(events: &'a [Value], event: &Value) -> &'a str {
    let names = |it: &&Value| it["name"] == "thread_name" && it["tid"] == event["tid"];
    events.iter().find(names).unwrap()["args"]["name"].as_str().unwrap()
}

fn assert_spans_nest(events: &[Value]) {
    let spans: Vec<_> = events.iter().filter(|it| it["ph"] == "X").collect();
    for (one, other) in spans.iter().flat_map(|one| spans.iter().map(move |other| (one, other))) {
        let ((start, end), (other_start, other_end)) = (span(one), span(other));
        let straddles = start < other_start && other_start < end && end < other_end;
        assert!(one["tid"] != other["tid"] || !straddles, "{one} and {other}");
    }
}

fn assert_inside_their_regions(events: &[Value]) {
    let (mut regions, kernels) = (of_category(events, "construct"), of_category(events, "kernel"));
    regions.retain(|it| it["name"] == "target");
    assert_eq!((regions.len(), kernels.len()), (13, 13));
    for (region, kernel) in regions.into_iter().zip(kernels) {
        let inside = span(region).0 <= span(kernel).0 && span(kernel).1 <= span(region).1;
        assert!(inside, "{kernel} is outside {region}");
    }
}

#[test]
fn opencl_kernels_are_timed_by_the_device() {
    let program = source("waste.c").compiler(Compiler::Ompzc).build();
    for driver in drivers() {
        let (outcome, events) = profiled(&program, |run| {
            run.env("OMPZC_MEMORY", "buffer").traced_as_kernels(driver, false)
        });
        let (kernels, copies) = (of_category(&events, "kernel"), of_category(&events, "transfer"));
        assert_eq!((kernels.len(), copies.len()), (13, outcome.real_transfers().len()));
        assert_inside_their_regions(&events);
        // Where the host can address a buffer, it makes small copies itself.
        let queued = copies.into_iter().filter(|_| driver != Driver::CondaPocl);
        for event in kernels.into_iter().chain(queued) {
            assert_eq!(
                track_name(&events, event),
                "device 0, queue of thread 1",
                "{driver:?}: {event}"
            );
        }
        assert!(outcome.events("ran").iter().all(|it| it["clock"] == "device"));
        assert_spans_nest(&events);
    }
}

#[test]
fn native_kernels_lie_inside_their_constructs_and_elided_copies_are_marked() {
    let (outcome, events) = profiled(&source("waste.c").build(), |run| run.finish());
    outcome.assert_passed().assert_ran_on("opencl", "native");
    assert_inside_their_regions(&events);
    assert_eq!(track_name(&events, of_category(&events, "kernel")[0]), "host thread 1");
    let elided = outcome.events("transfer").len() - outcome.real_transfers().len();
    assert!(elided > 0 && of_category(&events, "elided").len() == elided);
    assert_spans_nest(&events);
}

#[test]
fn the_file_is_whole_after_a_crash_and_short_spans_can_be_left_out() {
    let program = source("harmless.c").build();
    let (outcome, events) = profiled(&program, |run| run.args(["crash"]).finish());
    assert!(!outcome.status.success() && !of_category(&events, "kernel").is_empty());
    let (_, events) =
        profiled(&program, |run| run.env("LIBOMPTARGET_PROFILE_GRANULARITY", "600000000").finish());
    assert!(events.iter().all(|event| event["ph"] == "M"));
}
