//! A report for the terminal.

use crate::units::{counted, duration, size};
use crate::{Report, Variable};
use unicode_width::UnicodeWidthStr;

/// How many rows of each table are shown unless all are asked for.
pub const ROWS_SHOWN: usize = 20;

/// Spells out control characters, which would break a line or drive the terminal.
pub fn printable(text: &str) -> String {
    let mut shown = String::new();
    for character in text.chars() {
        match character.is_control() {
            true => shown.extend(character.escape_default()),
            false => shown.push(character),
        }
    }
    shown
}

pub(crate) fn known_or<'a>(text: &'a Option<String>, otherwise: &'a str) -> String {
    printable(text.as_deref().unwrap_or(otherwise))
}

/// `heading` starts the first line. Each table has at most `limit` rows.
pub fn text(report: &Report, heading: &str, limit: usize) -> String {
    let sections = [
        overview(report, heading),
        variables(report, limit),
        kernels(report, limit),
        pools(report),
        waste(report, limit),
    ];
    let sections: Vec<_> = sections.into_iter().filter(|lines| !lines.is_empty()).collect();
    sections.iter().map(|lines| lines.join("\n")).collect::<Vec<_>>().join("\n\n")
}

fn overview(report: &Report, heading: &str) -> Vec<String> {
    let (totals, flow) = (&report.totals, &report.totals.flow);
    let merged = match report.processes {
        0 | 1 => String::new(),
        count => format!(" of {count} processes"),
    };
    let (to, from, elided) = (size(flow.h2d_bytes), size(flow.d2h_bytes), size(flow.elided_bytes));
    let (copies, copying) = (counted(flow.copies, "copy", "copies"), duration(flow.copy_ns));
    let moved = match flow.d2d_bytes {
        0 => format!("{to} to the device and {from} to the host"),
        within => {
            format!("{to} to the device, {from} to the host and {} within the device", size(within))
        }
    };
    let launches = counted(totals.launches, "launch", "launches");
    let mut lines = vec![
        format!("{heading}{merged}"),
        format!("  copied   {moved}: {copies}, {copying}"),
        format!("  elided   {elided}: {}", counted(flow.elisions, "transfer", "transfers")),
        format!("  kernels  {launches}, {}", duration(totals.kernel_ns)),
    ];
    lines.extend(report.devices.iter().map(|it| {
        let state = if it.zero_copy { "on" } else { "off" };
        printable(&format!(
            "  device {} {}; zero-copy is {state}: {}",
            it.device, it.name, it.reason
        ))
    }));
    lines
}

/// Zero is a dash, so that what did happen stands out.
fn unless_zero(amount: u64, show: fn(u64) -> String) -> String {
    if amount == 0 { "-".into() } else { show(amount) }
}

/// `new mapping; X` and `last reference; X` become `new mapping, last reference; X`.
fn why_copied(variable: &Variable) -> String {
    let mut groups: Vec<(&str, Vec<&str>)> = Vec::new();
    for reason in &variable.reasons {
        let (occasion, cause) = reason.reason.split_once("; ").unwrap_or((&reason.reason, ""));
        match groups.iter_mut().find(|group| group.0 == cause) {
            Some(group) => group.1.push(occasion),
            None => groups.push((cause, vec![occasion])),
        }
    }
    let phrases = groups.iter().map(|(cause, occasions)| match *cause {
        "" => occasions.join(", "),
        _ => format!("{}; {cause}", occasions.join(", ")),
    });
    printable(&phrases.collect::<Vec<_>>().join(" / "))
}

fn variables(report: &Report, limit: usize) -> Vec<String> {
    let headings = ["Variable", "Line", ">To device", ">To host", ">Elided", ">Time", "Why copied"];
    let mut lines = table(headings, &report.variables, limit, |it| {
        [
            known_or(&it.name, "?"),
            known_or(&it.location, "?"),
            unless_zero(it.flow.h2d_bytes, size),
            unless_zero(it.flow.d2h_bytes, size),
            unless_zero(it.flow.elided_bytes, size),
            unless_zero(it.flow.copy_ns, duration),
            why_copied(it),
        ]
    });
    if !report.kernels.is_empty() && report.kernels.iter().all(|it| it.location.is_none()) {
        lines.push("Compile with -g for names and lines.".into());
    }
    lines
}

fn kernels(report: &Report, limit: usize) -> Vec<String> {
    table(["Kernel in", "Line", ">Launches", ">Time", ">Each"], &report.kernels, limit, |it| {
        let line = crate::kernel_source(&it.kernel).map_or("?", |(_, line)| line);
        [
            printable(&it.function),
            known_or(&it.location, line),
            it.launches.to_string(),
            unless_zero(it.kernel_ns, duration),
            unless_zero(it.kernel_ns / it.launches.max(1), duration),
        ]
    })
}

fn pools(report: &Report) -> Vec<String> {
    let lines = report.pools.iter().map(|it| {
        format!(
            "Pool of device {}: {}, {} from the driver, {} evicted; at most {} in use and {} held",
            it.device,
            counted(it.allocations, "allocation", "allocations"),
            it.driver_allocations,
            it.evictions,
            size(it.peak_live_bytes),
            size(it.peak_held_bytes),
        )
    });
    lines.collect()
}

fn waste(report: &Report, limit: usize) -> Vec<String> {
    let mut lines = Vec::from_iter((!report.waste.is_empty()).then(|| "Waste".to_owned()));
    let shown = &report.waste[..limit.min(report.waste.len())];
    for (index, it) in shown.iter().enumerate() {
        let (location, name) = (known_or(&it.location, "?"), known_or(&it.name, "a variable"));
        let (bytes, copies) = (size(it.bytes), counted(it.copies, "copy", "copies"));
        let cost = format!("{bytes} in {copies}, {}", duration(it.copy_ns));
        lines.push(format!("  {location}: {name} {} ({cost})", it.problem));
        // Neighbours of one kind share their remedy.
        if shown.get(index + 1).is_none_or(|next| next.kind != it.kind) {
            lines.push(format!("    fix: {}", it.remedy));
        }
    }
    lines.extend(left_out(report.waste.len(), limit));
    lines
}

fn left_out(count: usize, limit: usize) -> Option<String> {
    (count > limit)
        .then(|| format!("... and {} more; `ompzc report --all` lists them", count - limit))
}

/// A heading that starts with `>` is that of a right-aligned column.
fn table<T, const N: usize>(
    headings: [&str; N],
    items: &[T],
    limit: usize,
    cells: impl Fn(&T) -> [String; N],
) -> Vec<String> {
    if items.is_empty() {
        return Vec::new();
    }
    let mut rows = vec![headings.map(|heading| heading.trim_start_matches('>').to_owned())];
    rows.extend(items.iter().take(limit).map(cells));
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].width()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let padded = (0..N).map(|column| {
            let (cell, gap) = (&row[column], " ".repeat(widths[column] - row[column].width()));
            if headings[column].starts_with('>') { gap + cell } else { format!("{cell}{gap}") }
        });
        padded.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).chain(left_out(items.len(), limit)).collect()
}
