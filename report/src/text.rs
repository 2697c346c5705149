//! A report for the terminal. What cost the most time comes first.

use crate::layout::Column::{Function, Name, Number, Path, Word};
use crate::layout::{known_or, line_or, paragraph, printable, table};
use crate::overview::overview;
use crate::units::{counted, duration, percent, size};
use crate::{Extent, Kernel, Report, Variable, Waste, kernel_source, names};
use std::cmp::Reverse;

/// How many rows of each table are shown unless all are asked for.
pub const ROWS_SHOWN: usize = 20;

/// `heading` starts the first line. Each table has at most `limit` rows.
pub fn text(report: &Report, heading: &str, limit: usize) -> String {
    let mut tables = [variables(report, limit), kernels(report, limit)];
    if report.totals.kernel_ns > report.totals.flow.copy_ns {
        tables.reverse();
    }
    let last = [advice_on_names(report), pools(report), waste(report, limit)];
    let sections = [overview(report, heading)].into_iter().chain(tables).chain(last);
    let sections = sections.filter(|lines| !lines.is_empty());
    sections.map(|lines| lines.join("\n")).collect::<Vec<_>>().join("\n\n")
}

/// Zero is a dash, so that what did happen stands out.
fn unless_zero(amount: u64, show: fn(u64) -> String) -> String {
    if amount == 0 { "-".into() } else { show(amount) }
}

/// Items of equal time keep their order.
fn longest<T>(items: &[T], limit: usize, nanoseconds: impl Fn(&T) -> u64) -> Vec<&T> {
    let mut items = Vec::from_iter(items);
    items.sort_by_key(|it| Reverse(nanoseconds(it)));
    items.truncate(limit);
    items
}

/// `new mapping; X` and `last reference; X` become `new mapping, last reference; X`.
fn why_copied(variable: &Variable) -> Vec<String> {
    let mut groups: Vec<(&str, Vec<&str>)> = Vec::new();
    for reason in &variable.reasons {
        let (occasion, cause) = reason.reason.split_once("; ").unwrap_or((&reason.reason, ""));
        match groups.iter_mut().find(|group| group.0 == cause) {
            Some(group) => group.1.push(occasion),
            None => groups.push((cause, vec![occasion])),
        }
    }
    let phrases = groups.into_iter().map(|(cause, mut occasions)| {
        occasions.sort_unstable_by_key(|&it| Reverse(it));
        let occasions = occasions.join(", ");
        if cause.is_empty() { occasions } else { format!("{occasions}; {cause}") }
    });
    phrases.collect()
}

/// The reasons are long and much alike, so they are notes under the table.
fn variables(report: &Report, limit: usize) -> Vec<String> {
    if report.variables.is_empty() {
        return Vec::new();
    }
    let mut notes: Vec<String> = Vec::new();
    let mut note_for = |why: String| {
        let known = notes.iter().position(|it| *it == why);
        notes.extend(known.is_none().then_some(why));
        known.map_or(notes.len(), |at| at + 1).to_string()
    };
    let rows = longest(&report.variables, limit, |it| it.flow.copy_ns).into_iter().map(|it| {
        [
            known_or(&it.name, "?"),
            line_or(&it.location, "?"),
            unless_zero(it.flow.h2d_bytes, size),
            unless_zero(it.flow.d2h_bytes, size),
            unless_zero(it.flow.elided_bytes, size),
            unless_zero(it.flow.copy_ns, duration),
            why_copied(it).into_iter().map(&mut note_for).collect::<Vec<_>>().join(","),
        ]
    });
    let columns = [
        ("Variable", Name),
        ("Line", Path),
        ("To device", Number),
        ("To host", Number),
        ("Elided", Number),
        ("Time", Number),
        ("Why", Word),
    ];
    let mut lines = table(columns, rows);
    lines.extend(left_out(report.variables.len(), limit));
    lines
        .extend((1..).zip(&notes).map(|(number, why)| paragraph(&format!("  {number}: "), 5, why)));
    lines
}

fn kernels(report: &Report, limit: usize) -> Vec<String> {
    if report.kernels.is_empty() {
        return Vec::new();
    }
    let extent = |extent: Option<Extent>| match extent {
        None => "-".to_owned(),
        Some(Extent { least, most }) if least == most => least.to_string(),
        Some(Extent { least, most }) => format!("{least}-{most}"),
    };
    let row = |(it, name): (&&Kernel, String)| {
        let shapes = Vec::from_iter(it.layouts.shapes.iter().map(String::as_str)).join(",");
        [
            printable(&name),
            line_or(&it.location, kernel_source(&it.kernel).map_or("?", |(_, line)| line)),
            if shapes.is_empty() { "-".into() } else { printable(&shapes) },
            extent(it.layouts.teams),
            extent(it.layouts.threads),
            it.launches.to_string(),
            unless_zero(it.kernel_ns / it.launches.max(1), duration),
            unless_zero(it.kernel_ns, duration),
            percent(it.kernel_ns, report.totals.kernel_ns),
        ]
    };
    let columns = [
        ("Kernel in", Function),
        ("Line", Path),
        ("Shape", Word),
        ("Teams", Number),
        ("Threads", Number),
        ("Launches", Number),
        ("Each", Number),
        ("Time", Number),
        ("Share", Number),
    ];
    let shown = longest(&report.kernels, limit, |it| it.kernel_ns);
    let mut lines = table(columns, shown.iter().zip(names::distinct(&shown)).map(row));
    lines.extend(left_out(report.kernels.len(), limit));
    lines
}

fn advice_on_names(report: &Report) -> Vec<String> {
    let lacks = !report.kernels.is_empty() && report.kernels.iter().all(|it| it.location.is_none());
    Vec::from_iter(lacks.then(|| "Compile with -g for names and lines.".into()))
}

fn pools(report: &Report) -> Vec<String> {
    let lines = report.pools.iter().map(|it| {
        let text = format!(
            "Pool of device {}: {}, {} from the driver, {} evicted; peak {} in use, {} held",
            it.device,
            counted(it.allocations, "allocation", "allocations"),
            it.driver_allocations,
            it.evictions,
            size(it.peak_live_bytes),
            size(it.peak_held_bytes),
        );
        paragraph("", 2, &text)
    });
    lines.collect()
}

/// Findings that share a problem and a remedy stand together, under one statement of both.
fn waste(report: &Report, limit: usize) -> Vec<String> {
    let mut groups: Vec<Vec<&Waste>> = Vec::new();
    for finding in longest(&report.waste, limit, |it| it.copy_ns) {
        match groups.iter_mut().find(|group| group[0].remedy == finding.remedy) {
            Some(group) => group.push(finding),
            None => groups.push(vec![finding]),
        }
    }
    let time =
        |group: &[&Waste]| group.iter().fold(0_u64, |sum, it| sum.saturating_add(it.copy_ns));
    groups.sort_by_key(|group| Reverse(time(group)));
    let mut lines = Vec::from_iter((!groups.is_empty()).then(|| "Waste".to_owned()));
    for group in groups {
        let problem = format!("{} on data that {}", duration(time(&group)), group[0].problem);
        lines.push(paragraph("  ", 2, &problem));
        lines.extend(group.iter().map(|it| {
            let (line, name) = (line_or(&it.location, "?"), known_or(&it.name, "a variable"));
            let (bytes, copies) = (size(it.bytes), counted(it.copies, "copy", "copies"));
            let cost = format!("{bytes} in {copies}, {}", duration(it.copy_ns));
            paragraph("    ", 6, &format!("{line}: {name} ({cost})"))
        }));
        lines.push(paragraph("    fix: ", 9, group[0].remedy));
    }
    lines.extend(left_out(report.waste.len(), limit));
    lines
}

fn left_out(count: usize, limit: usize) -> Option<String> {
    (count > limit)
        .then(|| format!("... and {} more; `ompzc report --all` lists them", count - limit))
}
