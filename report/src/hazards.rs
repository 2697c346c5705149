//! The findings of `ompzc check`, for the terminal.

use crate::Construct::{ExitData, Target, TargetData, Update};
use crate::check::{Hazard, HazardKind};
use crate::layout::Column::{Name, Number, Path};
use crate::layout::{known_or, line_or, paragraph, printable, table};
use crate::scratch::suggested;
use crate::units::{counted, size};
use textwrap::{Options, WordSplitter};

/// One block for each hazard, in the order given, and then one for all that look like scratch.
pub fn hazard_blocks(all: &[Hazard]) -> Vec<String> {
    let (scratch, hazards): (Vec<_>, Vec<_>) = all.iter().partition(|it| it.looks_like_scratch);
    let scratch = (!scratch.is_empty()).then(|| scratch_block(&scratch, &hazards));
    hazards.into_iter().map(block).chain(scratch).collect()
}

fn line(location: &Option<String>) -> String {
    line_or(location, "?")
}

fn block(hazard: &Hazard) -> String {
    let (problem, outcome) = words(hazard.kind);
    let (first, last, all) = (hazard.first_byte, hazard.last_byte, hazard.mapped_bytes);
    let differing = counted(hazard.differing_bytes, "differs", "differ");
    let mut facts = format!("bytes {first} to {last} of {all} ({differing})");
    let places = [("mapped", &hazard.mapped_at), ("written by the kernel", &hazard.written_at)];
    for (what, place) in places.iter().filter(|it| it.1.is_some() && *it.1 != hazard.location) {
        facts += &format!("; {what} at {}", line(place));
    }
    let name = known_or(&hazard.name, "a variable");
    let lines = [
        paragraph("", 4, &format!("{}: {name} {problem}", line(&hazard.location))),
        paragraph("  ", 4, &facts),
        paragraph("  with zero-copy: ", 4, outcome),
        paragraph("  fix: ", 7, remedy(hazard)),
    ];
    lines.join("\n")
}

/// What happens, and what sharing would make of it.
fn words(kind: HazardKind) -> (&'static str, &'static str) {
    match kind {
        HazardKind::DiscardedDeviceWrite => {
            ("is written on the device and never copied back", "the host's own data would change")
        }
        HazardKind::UnsentHostWrite => (
            "was written on the host, and this kernel runs without an update",
            "the kernel would see the new values",
        ),
        HazardKind::OverwrittenHostWrite => {
            ("is copied to the host over newer host data", "the host would keep what it wrote")
        }
        HazardKind::OverwrittenDeviceWrite => (
            "is copied to the device over newer device data",
            "the device would keep what it wrote",
        ),
    }
}

fn remedy(hazard: &Hazard) -> &'static str {
    use HazardKind::*;
    match (hazard.kind, hazard.construct) {
        (DiscardedDeviceWrite, _) if hazard.at_exit => {
            "to keep the result, end its `target enter data` with a `target exit data` that maps it \
             `from`; to keep the host's values, have the kernel write another array"
        }
        (DiscardedDeviceWrite, Some(Target)) => {
            "to keep the result, map it `tofrom` on this `target`; to keep the host's values, make \
             it `firstprivate` or write another array"
        }
        (DiscardedDeviceWrite, Some(TargetData)) => {
            "to keep the result, map it `tofrom` on this `target data`; to keep the host's values, \
             have the kernel write another array"
        }
        (DiscardedDeviceWrite, Some(ExitData)) => {
            "to keep the result, map it `from` on this `target exit data`; to keep the host's \
             values, have the kernel write another array"
        }
        (DiscardedDeviceWrite, _) => {
            "to keep the result, add `from` to the map that ends here; to keep the host's values, \
             have the kernel write another array"
        }
        (UnsentHostWrite, _) => {
            "put `target update to` before the kernel; if it should see the old values, write the \
             new ones to another array"
        }
        (OverwrittenHostWrite, Some(Update)) => {
            "send the host's write first, with `target update to`, or narrow this `target update \
             from` to what the device wrote"
        }
        (OverwrittenHostWrite, _) => {
            "send the host's write first, with `target update to`, or take `from` out of this map \
             and fetch only what the device wrote"
        }
        (OverwrittenDeviceWrite, Some(Update)) => {
            "fetch the device's write first, with `target update from`, or narrow this `target \
             update to`; to reset the data, write it again on the host"
        }
        (OverwrittenDeviceWrite, _) => {
            "fetch the device's write first, with `target update from`, or drop `always` from this \
             map; to reset the data, write it again on the host"
        }
    }
}

fn scratch_block(arrays: &[&Hazard], others: &[&Hazard]) -> String {
    let heading = format!(
        "{} like scratch: written on the device, with no values from or for the host",
        counted(arrays.len() as u64, "array looks", "arrays look"),
    );
    let rows = arrays.iter().map(|it| {
        let name = format!("  {}", known_or(&it.name, "?"));
        [name, size(it.mapped_bytes), line(&it.mapped_at), line(&it.written_at)]
    });
    let columns =
        [("  Variable", Name), ("Size", Number), ("Mapped at", Path), ("Written at", Path)];
    let mut lines = vec![paragraph("", 2, &heading)];
    lines.extend(table(columns, rows));
    lines.push(
        "  with zero-copy: the host's own data would change, which matters only if it is read"
            .into(),
    );
    let names = suggested(arrays, others);
    if !names.is_empty() {
        // A long list has to be broken somewhere, and the option may be repeated.
        let whole = Options::new(80).word_splitter(WordSplitter::NoHyphenation).break_words(false);
        let options = textwrap::fill(&Vec::from_iter(names).join(" "), whole);
        lines.push("  fix: none, if the host does not read them afterwards; say so with".into());
        let option = |names: &str| format!("--scratch {}", quoted(&names.replace(' ', ",")));
        lines.extend(options.lines().map(|names| format!("       {}", printable(&option(names)))));
    }
    lines.join("\n")
}

/// For a shell, to which `->` is a redirection.
fn quoted(names: &str) -> String {
    let is_plain = names.chars().all(|it| it.is_alphanumeric() || "_.,%:".contains(it));
    if is_plain { names.into() } else { format!("'{}'", names.replace('\'', r"'\''")) }
}
