//! Reads trace format 1, which `docs/trace.md` describes.

use crate::lines::{Line, for_each_line};
use crate::{Chore, Device, Direction, Pool};
use serde::Deserialize;
use std::borrow::Cow;
use std::io::Read;

/// The version of the trace, and of the report's JSON.
pub const FORMAT: u32 = 1;

#[derive(Debug, thiserror::Error)]
pub enum TraceError {
    #[error(transparent)]
    Read(#[from] std::io::Error),
    #[error("it is empty; make a trace with `ompzc run --trace FILE -- PROGRAM`")]
    Empty,
    #[error("it is compressed; unpack it first, or pipe it into `ompzc report -`")]
    Compressed,
    #[error(
        "line {0} is not the header that a trace starts with; \
         make a trace with `ompzc run --trace FILE -- PROGRAM`"
    )]
    NoHeader(u64),
    #[error("it is in trace format {0}, and this ompzc reads format {FORMAT}; use a newer ompzc")]
    Format(u32),
    #[error("line {line} is damaged: {problem}")]
    Damaged { line: u64, problem: String },
}

/// Borrowed from the line, unless it has escapes.
#[derive(Deserialize)]
pub struct Text<'a>(#[serde(borrow)] pub Cow<'a, str>);

pub fn as_str<'a>(text: &'a Option<Text<'_>>) -> Option<&'a str> {
    text.as_ref().map(|text| &*text.0)
}

/// The fields of all frequent events, so that a line is parsed once.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Fields<'a> {
    #[serde(borrow)]
    event: Option<Text<'a>>,
    pub device: u32,
    #[serde(borrow)]
    pub name: Option<Text<'a>>,
    #[serde(borrow)]
    pub location: Option<Text<'a>>,
    #[serde(borrow)]
    pub reason: Option<Text<'a>>,
    #[serde(borrow)]
    pub digest: Option<Text<'a>>,
    #[serde(borrow)]
    kernel: Option<Text<'a>>,
    #[serde(borrow)]
    pub shape: Option<Text<'a>>,
    pub teams: u64,
    pub threads: u64,
    pub cached: bool,
    chore: Option<Chore>,
    bytes: Option<u64>,
    direction: Option<Direction>,
    elided: Option<bool>,
    pub address: u64,
    new: bool,
    pub removed: bool,
    pub time_ns: u64,
    pub start_ns: u64,
    pub duration_ns: u64,
}

#[derive(Deserialize)]
pub struct Header {
    format: u32,
    pub pid: Option<u32>,
    pub rank: Option<u32>,
    pub unix_us: Option<u64>,
}

/// What a report uses of an event, beside its [`Fields`].
pub enum Event<'a> {
    Header(Header),
    Device(Device),
    Transfer {
        direction: Direction,
        bytes: u64,
        elided: bool,
    },
    Copied {
        direction: Direction,
        bytes: u64,
    },
    Launch {
        kernel: &'a str,
    },
    Ran {
        kernel: &'a str,
    },
    Build {
        kernel: &'a str,
    },
    Chore(Chore),
    /// Of data that is present already.
    Map,
    NewMapping {
        bytes: u64,
    },
    Unmap {
        bytes: u64,
    },
    Pool(Pool),
    Error {
        message: String,
    },
    End,
    /// One that adds nothing to a report.
    Other,
    Unknown {
        kind: &'a str,
    },
}

const USED_EVENTS: [&str; 12] = [
    "header", "device", "transfer", "copied", "launch", "ran", "build", "chore", "unmap", "pool",
    "error", "end",
];

#[derive(Deserialize)]
struct Kind {
    event: String,
}

#[derive(Deserialize)]
struct Failure {
    message: String,
}

fn fields_of(line: &[u8]) -> serde_json::Result<Fields<'_>> {
    // Checking the whole line at once is much faster than checking each string.
    let parsed = match str::from_utf8(line) {
        Ok(line) => serde_json::from_str(line),
        Err(_) => serde_json::from_slice(line),
    };
    // An event of a later version may use a field's name for something else.
    parsed.or_else(|cause| match serde_json::from_slice::<Kind>(line) {
        Ok(Kind { event }) if !USED_EVENTS.contains(&event.as_str()) => {
            Ok(Fields { event: Some(Text(event.into())), ..Fields::default() })
        }
        Err(broken) if !broken.is_data() => Err(broken),
        _ => Err(cause),
    })
}

fn event_of<'a>(fields: &'a Fields<'_>, line: &[u8]) -> serde_json::Result<Event<'a>> {
    let missing = <serde_json::Error as serde::de::Error>::missing_field;
    let bytes = || fields.bytes.ok_or_else(|| missing("bytes"));
    let direction = || fields.direction.ok_or_else(|| missing("direction"));
    let kernel = || as_str(&fields.kernel).ok_or_else(|| missing("kernel"));
    Ok(match as_str(&fields.event).ok_or_else(|| missing("event"))? {
        "header" => Event::Header(serde_json::from_slice(line)?),
        "device" => Event::Device(serde_json::from_slice(line)?),
        "transfer" => Event::Transfer {
            direction: direction()?,
            bytes: bytes()?,
            elided: fields.elided.ok_or_else(|| missing("elided"))?,
        },
        "copied" => Event::Copied { direction: direction()?, bytes: bytes()? },
        "launch" => Event::Launch { kernel: kernel()? },
        "ran" => Event::Ran { kernel: kernel()? },
        "map" if fields.new => Event::NewMapping { bytes: bytes()? },
        "map" => Event::Map,
        "build" => Event::Build { kernel: kernel()? },
        "chore" => Event::Chore(fields.chore.ok_or_else(|| missing("chore"))?),
        "unmap" => Event::Unmap { bytes: bytes()? },
        "pool" => Event::Pool(serde_json::from_slice(line)?),
        "error" => Event::Error { message: serde_json::from_slice::<Failure>(line)?.message },
        "end" => Event::End,
        "image" | "attach" | "skip" | "fill" => Event::Other,
        kind => Event::Unknown { kind },
    })
}

fn damaged(line: u64, cause: &serde_json::Error) -> TraceError {
    // serde_json has seen only this line, so its own line number is always 1.
    let problem = cause.to_string().replace(" at line 1 column ", " at column ");
    TraceError::Damaged { line, problem }
}

fn not_a_trace(line: &Line<'_>) -> TraceError {
    const GZIP_ZSTD_XZ_BZIP2: [&[u8]; 4] = [b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"\xfd7zXZ", b"BZh"];
    match GZIP_ZSTD_XZ_BZIP2.iter().any(|magic| line.text.starts_with(magic)) {
        true => TraceError::Compressed,
        false => TraceError::NoHeader(line.number),
    }
}

/// Calls `visit` for each event. If the file stops inside a line, returns that line's number.
pub fn read(
    source: impl Read,
    mut visit: impl FnMut(Event<'_>, &Fields<'_>),
) -> Result<Option<u64>, TraceError> {
    let (mut started, mut unfinished) = (false, None);
    for_each_line(source, |line| {
        // Only the last line can be one that a crash cut short.
        if let Some((number, cause)) = &unfinished {
            return Err(damaged(*number, cause));
        }
        let expected = started || memchr::memmem::find(line.text, b"\"header\"").is_some();
        let fields = match fields_of(line.text) {
            Ok(fields) => fields,
            Err(_) if !expected => return Err(not_a_trace(&line)),
            Err(cause) if !started => return Err(damaged(line.number, &cause)),
            Err(cause) if cause.is_eof() || (cause.is_syntax() && !line.terminated) => {
                unfinished = Some((line.number, cause));
                return Ok(());
            }
            Err(cause) => return Err(damaged(line.number, &cause)),
        };
        match event_of(&fields, line.text) {
            Ok(Event::Header(Header { format, .. })) if format != FORMAT => {
                return Err(TraceError::Format(format));
            }
            Ok(event) if started || matches!(event, Event::Header(_)) => visit(event, &fields),
            Err(cause) if expected => return Err(damaged(line.number, &cause)),
            _ => return Err(not_a_trace(&line)),
        }
        started = true;
        Ok(())
    })?;
    if started { Ok(unfinished.map(|(number, _)| number)) } else { Err(TraceError::Empty) }
}
