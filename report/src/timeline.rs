//! When each process copied and computed, in bounded memory: as a track fills up, neighbouring spans
//! are merged.

use crate::model::add;
use crate::{KernelId, RunningTotals, VariableId};
use serde::Serialize;

const SPANS_KEPT: usize = 2000;
const PROCESSES_KEPT: usize = 32;

#[derive(Clone, Copy)]
pub(crate) enum Activity {
    ToDevice(VariableId),
    Kernel(KernelId),
    ToHost(VariableId),
    Elided(VariableId),
}

impl Activity {
    /// The track, in the order of the page's, and the row of the totals.
    fn place(self) -> (usize, usize) {
        match self {
            Self::ToDevice(id) => (0, id.0),
            Self::Kernel(id) => (1, id.0),
            Self::ToHost(id) => (2, id.0),
            Self::Elided(id) => (3, id.0),
        }
    }
}

#[derive(Clone, Copy, Serialize)]
struct Span {
    start: u64,
    end: u64,
    busy: u64,
    count: u64,
    bytes: u64,
    /// Which kernel or variable; `None` if it stands for several.
    row: Option<usize>,
}

#[derive(Default, Serialize)]
#[serde(transparent)]
struct Track {
    spans: Vec<Span>,
    /// Spans that fit together into this many nanoseconds are one.
    #[serde(skip)]
    resolution: u64,
}

impl Track {
    fn push(&mut self, span: Span) {
        self.append(span);
        while self.spans.len() > SPANS_KEPT {
            self.resolution = self.resolution.saturating_mul(2).max(1000);
            std::mem::take(&mut self.spans).into_iter().for_each(|span| self.append(span));
        }
    }

    fn append(&mut self, span: Span) {
        let Some(last) = self.spans.last_mut() else { return self.spans.push(span) };
        let (start, end) = (last.start.min(span.start), last.end.max(span.end));
        if end - start > self.resolution {
            return self.spans.push(span);
        }
        (last.start, last.end, last.row) = (start, end, last.row.filter(|_| last.row == span.row));
        add(&mut last.busy, span.busy);
        add(&mut last.count, span.count);
        add(&mut last.bytes, span.bytes);
    }
}

#[derive(Serialize)]
struct Process {
    label: String,
    /// Lines the processes up with each other.
    unix_us: Option<u64>,
    tracks: [Track; 4],
}

#[derive(Default, Serialize)]
pub struct Timeline {
    processes: Vec<Process>,
    processes_left_out: u64,
    /// The name and location of each row.
    variables: Vec<[Option<String>; 2]>,
    kernels: Vec<[Option<String>; 2]>,
}

impl Timeline {
    pub(crate) fn start_process(&mut self, label: String, unix_us: Option<u64>) {
        match self.processes.len() {
            ..PROCESSES_KEPT => {
                self.processes.push(Process { label, unix_us, tracks: Default::default() });
            }
            _ => self.processes_left_out += 1,
        }
    }

    pub(crate) fn add(&mut self, activity: Activity, start: u64, busy: u64, bytes: u64) {
        let Some(process) = self.processes.last_mut().filter(|_| self.processes_left_out == 0)
        else {
            return;
        };
        let ((track, row), end) = (activity.place(), start.saturating_add(busy));
        process.tracks[track].push(Span { start, end, busy, count: 1, bytes, row: Some(row) });
    }

    pub(crate) fn name_rows(&mut self, totals: &RunningTotals) {
        let (variables, kernels) = (totals.variables().iter(), totals.kernels().iter());
        self.variables = variables.map(|it| [it.name.clone(), it.location.clone()]).collect();
        self.kernels = kernels.map(|it| [Some(it.function.clone()), it.location.clone()]).collect();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_track_loses_detail_but_no_time() {
        let mut track = Track::default();
        for step in 0..100_000 {
            let (start, end) = (step * 700, step * 700 + 300);
            track.push(Span { start, end, busy: 300, count: 1, bytes: 8, row: Some(0) });
        }
        assert!((SPANS_KEPT / 4..=SPANS_KEPT).contains(&track.spans.len()));
        assert_eq!(track.spans.iter().map(|span| span.busy).sum::<u64>(), 30_000_000);
        assert!(track.spans.is_sorted_by_key(|span| span.start));
    }
}
