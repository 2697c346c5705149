//! `OMPZC_TRACE`: JSON Lines in trace format 1.
//!
//! Each line is one write, so whatever ends the program, the lines so far are in the file.

use super::{Event, Origin, reasons};
use crate::error;
use crate::mapping::Step;
use crate::pool::Statistics;
use parking_lot::Mutex;
use serde::Serialize;
use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::time::Instant;

const FORMAT: u32 = 1;
const RANK_VARIABLES: [&str; 4] = ["OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"];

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
#[serde(tag = "event", rename_all = "lowercase")]
enum Record<'a> {
    Header {
        format: u32,
        version: &'a str,
        pid: u32,
        rank: Option<u32>,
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
    },
    Pool {
        device: u32,
        #[serde(flatten)]
        statistics: Statistics,
    },
    Error {
        message: &'a str,
    },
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
    start: Instant,
    buffer: Vec<u8>,
}

static WRITER: Mutex<Option<Writer>> = Mutex::new(None);

/// Returns whether the file is open. A failure of tracing never stops the program.
pub fn start(pattern: &Path) -> bool {
    let rank = RANK_VARIABLES.iter().find_map(|name| std::env::var(name).ok()?.trim().parse().ok());
    let pid = std::process::id();
    let path = expand(pattern, pid, rank.unwrap_or(0));
    match File::create(&path) {
        Ok(file) => {
            *WRITER.lock() = Some(Writer { file, path, start: Instant::now(), buffer: Vec::new() });
            write(Record::Header { format: FORMAT, version: env!("CARGO_PKG_VERSION"), pid, rank });
            true
        }
        Err(cause) => {
            error::warn(&format!("OMPZC_TRACE: cannot create {}: {cause}", path.display()));
            false
        }
    }
}

/// Fills in `%p` and `%r`; `%%` is a percent sign.
fn expand(pattern: &Path, pid: u32, rank: u32) -> PathBuf {
    let (mut path, mut rest) = (Vec::new(), pattern.as_os_str().as_bytes());
    while let Some((&first, after)) = rest.split_first() {
        let replacement = match (first, after.first()) {
            (b'%', Some(b'p')) => Some(pid.to_string()),
            (b'%', Some(b'r')) => Some(rank.to_string()),
            (b'%', Some(b'%')) => Some("%".to_owned()),
            _ => None,
        };
        rest = &after[usize::from(replacement.is_some())..];
        path.extend(replacement.map_or(vec![first], String::into_bytes));
    }
    OsString::from_vec(path).into()
}

fn write(record: Record<'_>) {
    let mut slot = WRITER.lock();
    let Some(Writer { file, path, start, buffer }) = &mut *slot else { return };
    buffer.clear();
    let line = Line { record, time_ns: start.elapsed().as_nanos() as u64 };
    let written = serde_json::to_writer(&mut *buffer, &line).map_err(Into::into).and_then(|()| {
        buffer.push(b'\n');
        file.write_all(buffer)
    });
    if let Err(cause) = written {
        error::warn(&format!("OMPZC_TRACE: {} ends here: {cause}", path.display()));
        *slot = None;
    }
}

pub fn record(event: &Event<'_>) {
    write(match *event {
        Event::Device { device, decision } => Record::Device {
            device: device.number,
            name: &device.info.name,
            plugin: &device.plugin,
            memory: &device.info.memory,
            zero_copy: decision.zero_copy(),
            reason: &decision.reason,
        },
        Event::Image { device, library, kind } => {
            Record::Image { device: device.number, library, image: kind.name() }
        }
        Event::Construct { .. } => return,
        Event::Step { origin, step } => step_record(origin, step),
        Event::Launch { origin, kernel, image, .. } => Record::Launch {
            kernel,
            place: place(origin),
            plugin: &origin.device.plugin,
            image: image.name(),
        },
        Event::Pool { device, statistics } => Record::Pool { device: device.number, statistics },
        Event::Error { message } => Record::Error { message },
    });
}

fn place(origin: Origin) -> Place {
    Place { device: origin.device.number, location: origin.site.location() }
}

fn step_record(origin: Origin, step: &Step) -> Record<'_> {
    let (name, range) = step.subject();
    let (address, bytes) = (range.begin.0, range.bytes());
    let subject = Subject { name: name.expression(), place: place(origin), address, bytes };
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
            direction: reasons::direction(transfer.way),
            elided: transfer.elided,
            reason: reasons::transfer(transfer),
        },
        Step::Attach { how, .. } => Record::Attach { subject, reason: reasons::attachment(*how) },
        Step::Skipped { reason, .. } => Record::Skip { subject, reason: reasons::skip(*reason) },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pattern_takes_a_process_id_and_a_rank() {
        assert_eq!(expand(Path::new("é/%p-%r.%%p%x%"), 12, 3), Path::new("é/12-3.%p%x%"));
    }
}
