//! Traces as crashes leave them and as editors save them.
#![allow(clippy::unwrap_used)]

use ompzc_report::{Analysis, Report};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// Only the fields that every writer of format 1 has.
const TRACE: &str = r#"{"event":"header","format":1}
{"event":"device","device":0,"name":"cpu","plugin":"opencl","memory":"svm","zero_copy":true,"reason":"it can"}
{"event":"transfer","device":0,"name":"a<b>[\"x\"]","location":"é.c:3","bytes":64,"direction":"h2d","elided":false,"reason":"why"}
{"event":"launch","device":0,"kernel":"k","location":null,"plugin":"opencl","image":"native"}
{"event":"transfer","device":0,"name":null,"location":null,"bytes":100,"direction":"d2h","elided":true,"reason":"shared"}
"#;

fn read(bytes: impl AsRef<[u8]>) -> Result<Report, String> {
    let mut analysis = Analysis::default();
    analysis.read("t", bytes.as_ref()).map_err(|error| error.to_string())?;
    Ok(analysis.finish().0)
}

#[test]
fn the_required_fields_are_enough() {
    let Report { totals, variables, warnings, .. } = read(TRACE).unwrap();
    assert_eq!((totals.flow.h2d_bytes, totals.flow.elided_bytes, totals.launches), (64, 100, 1));
    assert_eq!((variables[0].name.as_deref(), warnings.len()), (Some(r#"a<b>["x"]"#), 0));
}

#[test]
fn an_event_of_a_later_version_is_left_out_with_a_warning() {
    let report =
        read(format!("{TRACE}{}", r#"{"event":"weather","name":[1,2],"bytes":"many"}"#)).unwrap();
    assert!(report.warnings.len() == 1 && report.warnings[0].contains("such as \"weather\""));
    assert_eq!(Ok(Report { warnings: Vec::new(), ..report }), read(TRACE));
}

#[test]
fn a_saved_trace_reads_as_the_clean_one() {
    let marked = format!("\u{feff}{TRACE}");
    let variants = [
        TRACE.replace('\n', "\r\n").into_bytes(),
        TRACE.replace('\n', "\r").into_bytes(),
        format!("\n \n{}", TRACE.replace('\n', " \n\t\n")).into_bytes(),
        TRACE.trim_end().into(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        marked.clone().into_bytes(),
    ];
    for variant in variants {
        assert_eq!(read(variant), read(TRACE));
    }
    let joined = read(marked.repeat(2)).unwrap();
    assert_eq!((joined.processes, joined.totals.flow.h2d_bytes), (2, 128));
}

#[test]
fn a_cut_at_any_byte_keeps_the_whole_lines() {
    let bytes = TRACE.as_bytes();
    for cut in TRACE.find('\n').unwrap() + 2..bytes.len() {
        if bytes[cut - 1..=cut].contains(&b'\n') {
            continue;
        }
        let whole_lines = &bytes[..bytes[..cut].iter().rposition(|&it| it == b'\n').unwrap()];
        // A crashed file system may leave zeros after the last write.
        for tail in [&b""[..], b"\0\0\0"] {
            let report = read([&bytes[..cut], tail].concat()).unwrap();
            assert!(report.warnings.len() == 1 && report.warnings[0].contains("cut short in line"));
            assert_eq!(Ok(Report { warnings: Vec::new(), ..report }), read(whole_lines));
        }
    }
}

#[test]
fn anything_else_is_refused_with_its_cause() {
    let cases = [
        (" \n".to_owned(), "it is empty"),
        ("int main() {}\n".to_owned(), "line 1 is not the header"),
        (TRACE.split_once('\n').unwrap().1.to_owned(), "line 1 is not the header"),
        (TRACE.replace("\"format\":1", "\"format\":2"), "trace format 2"),
        (
            TRACE.replace("\"bytes\":64,", "").replace('\n', "\r\n"),
            "line 3 is damaged: missing field `bytes`",
        ),
        (TRACE.replace(":64", ":\"64\""), "line 3 is damaged: invalid type"),
        (TRACE.replace(":1}", ":1.0}"), "line 1 is damaged: invalid type"),
        (TRACE.replace("h2d", "up"), "line 3 is damaged: unknown variant `up`"),
        (TRACE.replace("\"why\"}", "\"wh"), "line 3 is damaged"),
    ];
    for (trace, cause) in cases {
        let message = read(trace).unwrap_err();
        assert!(message.contains(cause), "{message}");
    }
    assert!(read(b"\x1f\x8b\x08\0").unwrap_err().contains("compressed"));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 300,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]
    #[test]
    fn totals_saturate_whatever_the_numbers(
        copies in prop::collection::vec(prop::array::uniform3(prop_oneof![0..9u64, any::<u64>()]), 1..20),
    ) {
        let mut trace = String::from(r#"{"event":"header","format":1}"#);
        for [bytes, start, duration] in &copies {
            let common = format!(r#""bytes":{bytes},"direction":"h2d","elided":false,"digest":"1""#);
            let timing = format!(r#""start_ns":{start},"duration_ns":{duration}"#);
            trace += &format!("\n{{\"event\":\"transfer\",{common}}}\n{{\"event\":\"copied\",{common},{timing}}}");
        }
        let report = read(trace).unwrap();
        let sum = |index: usize| copies.iter().fold(0u64, |sum, it| sum.saturating_add(it[index]));
        prop_assert_eq!((report.totals.flow.h2d_bytes, report.totals.flow.copy_ns), (sum(0), sum(2)));
        prop_assert!(ompzc_report::text(&report, "report", 1).starts_with("report\n"));
    }
}
