//! The first lines of a report: where the time went, most first.

use crate::layout::paragraph;
use crate::units::{counted, duration, percent, size};
use crate::{Chore, Report};
use std::cmp::Reverse;

/// Where the text of a line starts.
const INDENT: usize = 28;

/// A line's label, time and text.
type Cost = (&'static str, u64, String);

pub fn overview(report: &Report, heading: &str) -> Vec<String> {
    let (totals, flow) = (&report.totals, &report.totals.flow);
    let merged = match report.processes {
        0 | 1 => String::new(),
        count => format!(" of {count} processes"),
    };
    let launches = ("kernels", totals.kernel_ns, counted(totals.launches, "launch", "launches"));
    let mut costs = vec![copies(report), launches];
    costs.extend([builds(report), start_up(report), memory(report)].into_iter().flatten());
    costs.sort_by_key(|it| Reverse(it.1));
    let all = costs.iter().fold(0_u64, |sum, it| sum.saturating_add(it.1));

    let line = |label: &str, time: &str, share: &str, text: &str| {
        paragraph(&format!("  {label:9} {time:>8} {share:>5}  "), INDENT, text)
    };
    let mut lines = vec![format!("{heading}{merged}")];
    lines.extend(costs.iter().map(|(label, nanoseconds, text)| {
        line(label, &duration(*nanoseconds), &percent(*nanoseconds, all), text)
    }));
    let elisions = counted(flow.elisions, "transfer", "transfers");
    lines.push(line("elided", "", "", &format!("{}: {elisions}", size(flow.elided_bytes))));
    lines.extend(report.devices.iter().map(|it| {
        let state = if it.zero_copy { "on" } else { "off" };
        let lead = format!("  device {:<2} ", it.device);
        paragraph(&lead, lead.len(), &format!("{}; zero-copy is {state}: {}", it.name, it.reason))
    }));
    lines
}

fn copies(report: &Report) -> Cost {
    let flow = &report.totals.flow;
    let (to, from) = (size(flow.h2d_bytes), size(flow.d2h_bytes));
    let moved = match flow.d2d_bytes {
        0 => format!("{to} to the device and {from} to the host"),
        within => {
            format!("{to} to the device, {from} to the host and {} within the device", size(within))
        }
    };
    ("copied", flow.copy_ns, format!("{moved}: {}", counted(flow.copies, "copy", "copies")))
}

fn builds(report: &Report) -> Option<Cost> {
    let totals = &report.totals;
    let text = match (totals.builds - totals.cached_builds, totals.cached_builds) {
        (0, 0) => return None,
        (0, cached) => format!("{} from the cache", counted(cached, "kernel", "kernels")),
        (compiled, cached) => {
            let compiled = counted(compiled, "kernel", "kernels");
            format!("{compiled} compiled and {cached} from the cache; see `ompzc precompile`")
        }
    };
    Some(("compiling", totals.build_ns, text))
}

fn start_up(report: &Report) -> Option<Cost> {
    let chores = [
        (Chore::FindDevices, "finding devices"),
        (Chore::OpenDevice, "opening them"),
        (Chore::LoadImage, "loading images"),
    ];
    chores_of(report, "start-up", &chores)
}

fn memory(report: &Report) -> Option<Cost> {
    let chores =
        [(Chore::Allocate, "allocating"), (Chore::Free, "freeing"), (Chore::Import, "importing")];
    chores_of(report, "memory", &chores)
}

fn chores_of(report: &Report, label: &'static str, chores: &[(Chore, &str)]) -> Option<Cost> {
    let time_of = |&(chore, words)| Some((*report.totals.chore_ns.get(&chore)?, words));
    let mut times: Vec<(u64, &str)> = chores.iter().filter_map(time_of).collect();
    times.sort_by_key(|it| Reverse(it.0));
    let parts: Vec<_> = times.iter().map(|it| format!("{} {}", it.1, duration(it.0))).collect();
    let sum = times.iter().map(|it| it.0).reduce(u64::saturating_add)?;
    Some((label, sum, parts.join(", ")))
}
