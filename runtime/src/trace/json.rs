//! `OMPZC_TRACE`: JSON Lines in trace format 1.
//!
//! Each line is one write, so whatever ends the program, the lines so far are in the file.

use super::event::{Event, Interval, Origin, Work};
use super::observer::{Needs, Observer};
use super::{output, reasons};

use crate::base::address::HostRange;
use crate::base::source::Name;
use crate::base::stderr;
use crate::mapping::Step;
use crate::pool::Statistics;
use ompzc_report::{Chore, FORMAT};
use parking_lot::Mutex;
use serde::Serialize;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

#[derive(Serialize)]
struct Place {
    device: u32,
    location: Option<String>,
}

#[derive(Serialize)]
struct Subject {
    name: Option<String>,
    #[serde(flatten)]
    place: Place,
    /// The host address.
    address: u64,
    bytes: u64,
}

#[derive(Serialize)]
struct Timing {
    start_ns: u64,
    duration_ns: u64,
    clock: &'static str,
    thread: u32,
}

#[derive(Serialize)]
struct Layout {
    shape: &'static str,
    teams: u64,
    threads: u64,
}

#[derive(Serialize)]
#[serde(tag = "event", rename_all = "lowercase")]
enum Record<'a> {
    Header {
        format: u32,
        version: &'a str,
        pid: u32,
        rank: Option<u32>,
        unix_us: u64,
    },
    Device {
        device: u32,
        name: &'a str,
        plugin: &'a str,
        memory: &'a str,
        zero_copy: bool,
        reason: &'a str,
    },
    Image {
        device: u32,
        library: &'a str,
        image: &'a str,
    },
    Map {
        #[serde(flatten)]
        subject: Subject,
        storage: &'a str,
        reason: String,
        new: bool,
        references: Option<u32>,
    },
    Unmap {
        #[serde(flatten)]
        subject: Subject,
        storage: &'a str,
        removed: bool,
        references: Option<u32>,
    },
    Transfer {
        #[serde(flatten)]
        subject: Subject,
        direction: &'a str,
        elided: bool,
        reason: String,
    },
    Attach {
        #[serde(flatten)]
        subject: Subject,
        reason: &'a str,
    },
    Skip {
        #[serde(flatten)]
        subject: Subject,
        reason: &'a str,
    },
    Launch {
        kernel: &'a str,
        #[serde(flatten)]
        place: Place,
        plugin: &'a str,
        image: &'a str,
        #[serde(flatten)]
        layout: Option<Layout>,
    },
    Build {
        kernel: &'a str,
        #[serde(flatten)]
        place: Place,
        cached: bool,
        duration_ns: u64,
    },
    Chore {
        chore: Chore,
        duration_ns: u64,
    },
    Fill {
        #[serde(flatten)]
        place: Place,
        address: u64,
        bytes: u64,
    },
    Copied {
        #[serde(flatten)]
        subject: Subject,
        direction: &'a str,
        reason: String,
        digest: Option<String>,
        #[serde(flatten)]
        timing: Timing,
    },
    Ran {
        kernel: &'a str,
        #[serde(flatten)]
        place: Place,
        #[serde(flatten)]
        timing: Timing,
    },
    Pool {
        device: u32,
        #[serde(flatten)]
        statistics: Statistics,
    },
    Error {
        message: &'a str,
    },
    End,
}

#[derive(Serialize)]
struct Line<'a> {
    #[serde(flatten)]
    record: Record<'a>,
    /// Since the header.
    time_ns: u64,
}

struct Writer {
    file: File,
    path: PathBuf,
    buffer: Vec<u8>,
}

static WRITER: Mutex<Option<Writer>> = Mutex::new(None);

/// Returns whether the file is open.
pub fn start(pattern: &Path) -> bool {
    let Some((file, path)) = output::create("OMPZC_TRACE", pattern) else { return false };
    *WRITER.lock() = Some(Writer { file, path, buffer: Vec::new() });
    let unix_us = UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64;
    let (version, pid, rank) =
        (env!("CARGO_PKG_VERSION"), std::process::id(), crate::os::mpi::rank());
    write(Record::Header { format: FORMAT, version, pid, rank, unix_us });
    true
}

fn write(record: Record<'_>) {
    let mut slot = WRITER.lock();
    let Some(Writer { file, path, buffer }) = &mut *slot else { return };
    buffer.clear();
    let line = Line { record, time_ns: output::now() };
    let written = serde_json::to_writer(&mut *buffer, &line).map_err(Into::into).and_then(|()| {
        buffer.push(b'\n');
        file.write_all(buffer)
    });
    if let Err(cause) = written {
        stderr::warn(&format!("OMPZC_TRACE: {} ends here: {cause}", path.display()));
        *slot = None;
    }
}

pub struct JsonTrace;

impl Observer for JsonTrace {
    fn needs(&self) -> Needs {
        Needs::STEPS | Needs::TIMES | Needs::END
    }

    fn record(&self, event: &Event<'_>) {
        write(match *event {
            Event::Device { device, zero_copy, reason } => Record::Device {
                device: device.number,
                name: &device.info.name,
                plugin: &device.plugin,
                memory: &device.info.memory,
                zero_copy,
                reason,
            },
            Event::Loaded { device, library, kind } => {
                Record::Image { device: device.number, library, image: kind.name() }
            }
            Event::Timed { origin, work, interval } => work_record(origin, work, interval),
            Event::End { .. } => Record::End,
            Event::Step { origin, step } => step_record(origin, step),
            Event::Launch { origin, kernel, image, layout, .. } => Record::Launch {
                kernel,
                place: place(origin),
                plugin: &origin.device.plugin,
                image: image.name(),
                layout: layout.map(|it| Layout {
                    shape: it.shape,
                    teams: it.teams,
                    threads: it.threads,
                }),
            },
            Event::Build { origin, kernel, cached, nanoseconds } => {
                Record::Build { kernel, place: place(origin), cached, duration_ns: nanoseconds }
            }
            Event::Chore { chore, nanoseconds } => {
                Record::Chore { chore, duration_ns: nanoseconds }
            }
            Event::Pool { device, statistics } => {
                Record::Pool { device: device.number, statistics }
            }
            Event::Error { message } => Record::Error { message },
            Event::Fill { origin, at, bytes } => {
                Record::Fill { place: place(origin), address: at.0, bytes }
            }
            _ => return,
        });
    }
}

fn place(origin: Origin) -> Place {
    Place { device: origin.device.number, location: origin.location.file_line() }
}

fn subject(origin: Origin, (name, range): (Name, HostRange)) -> Subject {
    let (address, bytes) = (range.begin.0, range.bytes());
    Subject { name: name.expression(), place: place(origin), address, bytes }
}

fn work_record(origin: Origin, work: &Work, interval: Interval) -> Record<'_> {
    let timing = Timing {
        start_ns: interval.start,
        duration_ns: interval.nanoseconds,
        clock: if interval.on_device { "device" } else { "host" },
        thread: interval.thread,
    };
    match work {
        Work::Transfer { transfer, digest } => Record::Copied {
            subject: subject(origin, (transfer.name, transfer.host)),
            direction: reasons::direction(transfer.direction),
            reason: reasons::transfer(transfer),
            digest: digest.map(|digest| format!("{digest:016x}")),
            timing,
        },
        Work::Kernel(kernel) => Record::Ran { kernel, place: place(origin), timing },
    }
}

fn step_record(origin: Origin, step: &Step) -> Record<'_> {
    let subject = subject(origin, step.subject());
    match step {
        Step::Mapped { entry, new, .. } => Record::Map {
            subject,
            storage: entry.storage.name(),
            reason: reasons::mapped(entry, *new),
            new: *new,
            references: entry.references(),
        },
        Step::Unmapped { entry, last, .. } => Record::Unmap {
            subject,
            storage: entry.storage.name(),
            removed: *last,
            references: entry.references(),
        },
        Step::Transfer(transfer) => Record::Transfer {
            subject,
            direction: reasons::direction(transfer.direction),
            elided: transfer.elided,
            reason: reasons::transfer(transfer),
        },
        Step::Attach { how, .. } => Record::Attach { subject, reason: reasons::attachment(*how) },
        Step::Skipped { reason, .. } => Record::Skip { subject, reason: reasons::skip(*reason) },
    }
}
