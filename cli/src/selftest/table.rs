//! The selftest's findings for the terminal, a row at a time.

use super::checks::Finding;
use super::child::Verdict;
use ompzc_report::printable;
use std::io::{Result, Write};

pub fn heading(out: &mut impl Write) -> Result<()> {
    row(out, "device", "check", "verdict", "")
}

fn row(out: &mut impl Write, device: &str, check: &str, verdict: &str, detail: &str) -> Result<()> {
    let line = format!("{device:<7} {check:<23} {verdict:<12} {}", printable(detail));
    writeln!(out, "{}", line.trim_end())
}

pub fn rows(out: &mut impl Write, device: usize, finding: &Finding) -> Result<()> {
    let (mut passed, mut failed, mut details) = (0, 0, finding.results.clone());
    for case in &finding.cases {
        let warnings = case.stderr.lines().filter_map(|it| it.strip_prefix("ompzc: warning: "));
        details.extend(warnings.take(1).map(str::to_owned));
        match &case.verdict {
            Verdict::Passed => passed += 1,
            Verdict::Unsupported(why) => details.push(why.to_string()),
            Verdict::Failed(why) => {
                failed += 1;
                details.push(format!("{}: {why}", case.command));
            }
        }
    }
    details.dedup();
    let verdict = match (failed, passed) {
        (1.., _) => "FAILED".into(),
        (0, 0) => "unsupported".into(),
        _ if passed == finding.cases.len() => "ok".into(),
        _ => format!("ok, {passed} of {}", finding.cases.len()),
    };
    let mut details = details.iter();
    row(out, &device.to_string(), &finding.check, &verdict, details.next().map_or("", |it| it))?;
    details.try_for_each(|detail| row(out, "", "", "", detail))
}
