//! Turns traces into a report, one event at a time.

use crate::advice::Occasion;
use crate::constructs::Constructs;
use crate::timeline::{Activity, Timeline};
use crate::trace::{self, Event, Fields, Header, TraceError, as_str};
use crate::units::counted;
use crate::waste::{Copy, Finder, Range};
use crate::{Direction, Report, RunningTotals, VariableId};
use std::io::Read;

/// The process whose events are being read.
#[derive(Default)]
struct Process {
    /// Its writer is one that marks a normal exit.
    promises_end: bool,
    ended: bool,
    error: Option<String>,
    /// The first kind of event that was not understood, and how many such events there were.
    unknown: Option<(String, u64)>,
}

#[derive(Default)]
pub struct Analysis {
    totals: RunningTotals,
    finder: Finder,
    constructs: Constructs,
    timeline: Timeline,
    process: Process,
    warnings: Vec<String>,
}

impl Analysis {
    /// Adds one trace, or several that were joined. `name` is for warnings.
    pub fn read(&mut self, name: &str, source: impl Read) -> Result<(), TraceError> {
        let cut_line = trace::read(source, |event, fields| self.note(name, event, fields))?;
        if let Some(line) = cut_line {
            self.process.promises_end = false;
            self.warnings
                .push(format!("{name} is cut short in line {line}; the lines before it were read"));
        }
        self.end_process(name);
        Ok(())
    }

    pub fn finish(mut self) -> (Report, Timeline) {
        self.timeline.name_rows(&self.totals);
        let waste = self.finder.into_findings(self.totals.variables(), &self.constructs);
        (Report { waste, warnings: self.warnings, ..self.totals.into_report() }, self.timeline)
    }

    fn note(&mut self, name: &str, event: Event<'_>, fields: &Fields<'_>) {
        let location = as_str(&fields.location);
        match event {
            Event::Header(header) => self.start_process(name, &header),
            Event::Device(device) => self.totals.add_device(device),
            Event::Transfer { bytes, elided: true, .. } => {
                let variable = self.variable(fields);
                self.totals.add_elisions(variable, 1, bytes);
                self.timeline.add(Activity::Elided(variable), fields.time_ns, 0, bytes);
            }
            Event::Transfer { direction, bytes, elided: false } => {
                let (variable, reason) = (self.variable(fields), as_str(&fields.reason));
                self.totals.add_copies(variable, direction, reason.unwrap_or_default(), 1, bytes);
            }
            Event::Copied { direction, bytes } => self.note_copied(direction, bytes, fields),
            Event::Launch { kernel } => {
                let kernel = self.totals.kernel(kernel, location);
                self.totals.add_launches(kernel, 1, 0);
                if let Some(shape) = as_str(&fields.shape) {
                    self.totals.layouts(kernel).add(shape, fields.teams, fields.threads);
                }
                self.constructs.note(location, |seen| seen.launch = true);
            }
            Event::Build { kernel } => {
                self.totals.add_build(kernel, fields.cached, fields.duration_ns);
            }
            Event::Chore(chore) => self.totals.add_chore(chore, fields.duration_ns),
            Event::Ran { kernel } => {
                let kernel = self.totals.kernel(kernel, location);
                self.totals.add_launches(kernel, 0, fields.duration_ns);
                self.timeline.add(Activity::Kernel(kernel), fields.start_ns, fields.duration_ns, 0);
                self.finder.note_launch(fields.device);
            }
            Event::Map => self.constructs.note(location, |seen| seen.map = true),
            Event::NewMapping { bytes } => {
                self.constructs.note(location, |seen| seen.map = true);
                self.finder.note_instance(range_of(fields, bytes));
            }
            Event::Unmap { bytes } => {
                self.constructs.note(location, |seen| seen.unmap = true);
                if fields.removed {
                    self.finder.note_removal(range_of(fields, bytes));
                }
            }
            Event::Pool(pool) => self.totals.add_pool(pool),
            Event::Error { message } => self.process.error = Some(message),
            Event::End => self.process.ended = true,
            Event::Unknown { kind } => {
                self.process.unknown.get_or_insert_with(|| (kind.into(), 0)).1 += 1
            }
            Event::Other => {}
        }
    }

    fn variable(&mut self, fields: &Fields<'_>) -> VariableId {
        self.totals.variable(as_str(&fields.name), as_str(&fields.location))
    }

    fn note_copied(&mut self, direction: Direction, bytes: u64, fields: &Fields<'_>) {
        let (variable, nanoseconds) = (self.variable(fields), fields.duration_ns);
        self.totals.add_copy_time(variable, nanoseconds);
        let activity = match direction {
            Direction::ToDevice => Activity::ToDevice(variable),
            Direction::ToHost => Activity::ToHost(variable),
            // The timeline and the search for waste are about traffic to and from the host.
            Direction::WithinDevice => return,
        };
        self.timeline.add(activity, fields.start_ns, nanoseconds, bytes);
        // Only copies of mapped data have a digest.
        if let Some(Ok(digest)) = as_str(&fields.digest).map(|it| u64::from_str_radix(it, 16)) {
            let occasion = Occasion::of(as_str(&fields.reason).unwrap_or_default());
            let copy = Copy { variable, direction, nanoseconds, digest, occasion };
            self.finder.note_copy(range_of(fields, bytes), copy);
        }
    }

    fn start_process(&mut self, name: &str, header: &Header) {
        self.end_process(name);
        self.process.promises_end = header.unix_us.is_some();
        self.totals.add_process();
        let label = match (header.rank, header.pid) {
            (Some(rank), _) => format!("rank {rank}"),
            (None, Some(pid)) => format!("process {pid}"),
            (None, None) => name.to_owned(),
        };
        self.timeline.start_process(label, header.unix_us);
    }

    fn end_process(&mut self, name: &str) {
        let Process { promises_end, ended, error, unknown } = std::mem::take(&mut self.process);
        self.finder.end_process(ended);
        self.warnings.extend(unknown.map(|(kind, count)| {
            let events = counted(count, "event", "events");
            format!(
                "{name} has {events} that this ompzc does not know and left out, such as {kind:?}"
            )
        }));
        self.warnings.extend(match error {
            Some(message) => Some(format!("{name} ends with an error: {message}")),
            None if promises_end && !ended => {
                Some(format!("{name} is cut short: its program crashed, was killed or still runs"))
            }
            None => None,
        });
    }
}

fn range_of(fields: &Fields<'_>, bytes: u64) -> Range {
    Range { device: fields.device, address: fields.address, bytes }
}
