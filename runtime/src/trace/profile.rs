//! `LIBOMPTARGET_PROFILE`: Chrome's trace-event JSON, for Perfetto.
//!
//! Each host thread has a track. Work that the device's clock timed is on a second one, for the
//! queue that the thread has to that device.

use super::event::{Event, Interval, Origin, Work};
use super::observer::{Needs, Observer};
use super::{output, reasons};

use crate::base::stderr;
use crate::mapping::{Step, Transfer};
use hashbrown::HashSet;
use parking_lot::Mutex;
use serde_json::{Value, json};
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

/// What closes the file. Each flush writes it and the next one overwrites it, so that the file is
/// valid even after a crash.
const ENDING: &[u8] = b"\n]}\n";
const FLUSH_BYTES: usize = 64 << 10;
const FLUSH_INTERVAL_NS: u64 = 100_000_000;
/// Track numbers of one device's queues start at a multiple of this.
const TRACKS_PER_DEVICE: u32 = 100_000;

struct Writer {
    file: File,
    path: PathBuf,
    pid: u32,
    /// Events that are not in the file yet.
    buffer: Vec<u8>,
    flushed_at: u64,
    shortest_ns: u64,
    named_tracks: HashSet<u32>,
}

static WRITER: Mutex<Option<Writer>> = Mutex::new(None);

/// Returns whether the file is open. Spans shorter than `granularity_us` are left out.
pub fn start(pattern: &Path, granularity_us: u64) -> bool {
    let Some((file, path)) = output::create("LIBOMPTARGET_PROFILE", pattern) else { return false };
    let (pid, program) = (std::process::id(), std::env::current_exe().unwrap_or_default());
    let program = program.file_name().unwrap_or_default().to_string_lossy();
    let rank = crate::os::mpi::rank().map(|rank| format!(", rank {rank}")).unwrap_or_default();
    let name = format!("{program}{rank}");
    let first = json!({"ph": "M", "name": "process_name", "pid": pid, "args": {"name": name}});
    *WRITER.lock() = Some(Writer {
        file,
        path,
        pid,
        buffer: format!("{{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n{first}").into(),
        flushed_at: 0,
        shortest_ns: granularity_us.saturating_mul(1000),
        named_tracks: HashSet::new(),
    });
    with_writer(|writer| writer.flush(false));
    true
}

fn with_writer(work: impl FnOnce(&mut Writer) -> io::Result<()>) {
    let mut slot = WRITER.lock();
    let Some(writer) = &mut *slot else { return };
    if let Err(cause) = work(writer) {
        stderr::warn(&format!(
            "LIBOMPTARGET_PROFILE: {} ends here: {cause}",
            writer.path.display()
        ));
        *slot = None;
    }
}

impl Writer {
    fn flush(&mut self, last: bool) -> io::Result<()> {
        use io::Seek;
        let mut buffer = std::mem::take(&mut self.buffer);
        self.flushed_at = output::now();
        let can_rewind = self.file.stream_position().is_ok();
        if last || can_rewind {
            buffer.extend(ENDING);
        }
        self.file.write_all(&buffer)?;
        if can_rewind { self.file.seek_relative(-(ENDING.len() as i64)) } else { Ok(()) }
    }

    fn push(&mut self, event: &Value) -> io::Result<()> {
        write!(self.buffer, ",\n{event}")
    }

    /// With no interval, `event` marks this instant.
    fn add(
        &mut self,
        mut event: Value,
        origin: Origin,
        interval: Option<Interval>,
    ) -> io::Result<()> {
        if interval.map_or(0, |it| it.nanoseconds) < self.shortest_ns {
            return Ok(());
        }
        let thread = interval.map_or_else(output::thread_number, |it| it.thread);
        let device = origin.device.number;
        let on_device = interval.is_some_and(|it| it.on_device);
        let (pid, tid) =
            (self.pid, thread + u32::from(on_device) * (device + 1) * TRACKS_PER_DEVICE);
        if self.named_tracks.insert(tid) {
            let name = match on_device {
                true => format!("device {device}, queue of thread {thread}"),
                false => format!("host thread {thread}"),
            };
            let args = json!({"name": name});
            self.push(
                &json!({"ph": "M", "name": "thread_name", "pid": pid, "tid": tid, "args": args}),
            )?;
        }
        let (now, microseconds) = (output::now(), |ns: u64| Value::from(ns as f64 / 1000.0));
        (event["pid"], event["tid"]) = (pid.into(), tid.into());
        event["ts"] = microseconds(interval.map_or(now, |it| it.start));
        match interval {
            Some(it) => (event["ph"], event["dur"]) = ("X".into(), microseconds(it.nanoseconds)),
            None => (event["ph"], event["s"]) = ("i".into(), "t".into()),
        }
        event["args"]["device"] = device.into();
        event["args"]["location"] = origin.location.file_line().into();
        self.push(&event)?;
        let due = self.buffer.len() >= FLUSH_BYTES || now - self.flushed_at >= FLUSH_INTERVAL_NS;
        if due { self.flush(false) } else { Ok(()) }
    }
}

fn transfer_event(transfer: &Transfer) -> Value {
    let variable = transfer.name.expression().unwrap_or_else(|| "data".into());
    let goal = reasons::goal(transfer.direction).replace("to the ", "to ");
    let (category, note) = if transfer.elided { ("elided", " (elided)") } else { ("transfer", "") };
    let args = json!({"bytes": transfer.host.bytes(), "reason": reasons::transfer(transfer)});
    json!({"cat": category, "name": format!("{variable} {goal}{note}"), "args": args})
}

fn kernel_event(symbol: &str) -> Value {
    let name = match ompzc_report::kernel_source(symbol) {
        Some((function, line)) => format!("kernel in {function}, line {line}"),
        None => symbol.to_owned(),
    };
    json!({"cat": "kernel", "name": name, "args": {"kernel": symbol}})
}

fn until_now(start: u64) -> Interval {
    let (nanoseconds, thread) = (output::now() - start, output::thread_number());
    Interval { start, nanoseconds, on_device: false, thread }
}

pub struct Profile;

impl Observer for Profile {
    fn needs(&self) -> Needs {
        Needs::STEPS | Needs::TIMES | Needs::END
    }

    fn record(&self, event: &Event<'_>) {
        let (described, origin, interval) = match *event {
            Event::Step { origin, step: Step::Transfer(transfer) } if transfer.elided => {
                (transfer_event(transfer), origin, None)
            }
            Event::Timed { origin, work: Work::Transfer { transfer, .. }, interval } => {
                (transfer_event(transfer), origin, Some(interval))
            }
            Event::Timed { origin, work: Work::Kernel(symbol), interval } => {
                (kernel_event(symbol), origin, Some(interval))
            }
            Event::Build { origin, kernel, cached, nanoseconds } => {
                let name = if cached { "load from the cache" } else { "compile" };
                let event = json!({"cat": "build", "name": name, "args": {"kernel": kernel}});
                (event, origin, Some(until_now(output::now().saturating_sub(nanoseconds))))
            }
            Event::Left { origin, construct, start } => {
                let interval = until_now(start);
                (json!({"cat": "construct", "name": construct.name()}), origin, Some(interval))
            }
            Event::End { .. } | Event::Error { .. } => {
                return with_writer(|writer| writer.flush(true));
            }
            _ => return,
        };
        with_writer(|writer| writer.add(described, origin, interval));
    }
}
