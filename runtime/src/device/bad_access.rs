//! Words the report on a kernel's bad access.
#![forbid(unsafe_code)]

use super::extents::{Extent, Kind};
use crate::base::source::Name;
use ompzc_loader::opencl_image::bounds::{Fault, Site};
use std::ops::Range;

/// What the pointer of a bad access leads to.
pub(super) enum Target<'a> {
    /// With the pointer's device address.
    Extent(&'a Extent, u64),
    /// A declare-target variable that the kernel names, and its size.
    Variable(String, u64),
    /// A parameter that leads to nothing, and its value.
    Unmapped(Name, u64),
    /// The same for a pointer that the kernel found in memory.
    Stored(u64),
}

impl Target<'_> {
    /// The offsets from the pointer that may be used.
    fn valid(&self) -> Range<i64> {
        match *self {
            Self::Extent(Extent { range, .. }, pointer) => {
                range.start.wrapping_sub(pointer) as i64..range.end.wrapping_sub(pointer) as i64
            }
            Self::Variable(_, bytes) => 0..bytes as i64,
            _ => 0..0,
        }
    }
}

/// `region` is such as `the target region at a.c:9`.
pub(super) fn describe(fault: Fault, site: &Site, target: &Target<'_>, region: &str) -> String {
    let (valid, mut offset, mut bytes) = (target.valid(), fault.offset, fault.bytes);
    // Of a vector, the program knows only the elements.
    if let lane @ 1.. = site.lane_bytes as i64 {
        offset += if valid.contains(&offset) { (valid.end - offset) / lane * lane } else { 0 };
        bytes = site.lane_bytes;
    }
    let place = site.lines.first().map(|it| format!("{it}: ")).unwrap_or_default();
    let verb = if site.writes { "write" } else { "read" };
    let mut lines = vec![format!("{place}bad {verb} of {} in {region}", counted(bytes))];
    lines.extend(site.lines.iter().skip(1).map(|it| format!("called from {it}")));
    lines.extend(match *target {
        Target::Extent(extent, pointer) => {
            // A report counts from where the program's indices do.
            let shift = pointer.wrapping_sub(extent.base) as i64;
            let [offset, start, end] =
                [offset, valid.start, valid.end].map(|it| it.wrapping_add(shift));
            let (name, how, remedy) = words_for(extent.kind);
            let whereabouts =
                format!("{how} at {:#x}..{:#x}", extent.range.start, extent.range.end);
            outside(&name, (offset, start..end), &whereabouts, remedy)
        }
        Target::Variable(ref name, _) => {
            outside(&format!("`{name}`"), (offset, valid), "a variable of the device", INDEX)
        }
        Target::Unmapped(name, value) => {
            let name = name.expression().map_or("a pointer".into(), |it| format!("`{it}`"));
            let remedy = "map what it points to, and keep that mapped until the region has run";
            unmapped(&name, value, offset, remedy)
        }
        Target::Stored(value) => {
            let remedy = "map what it points to through that pointer, as in map(s, s.data[0:n])";
            unmapped("a pointer that was read from memory", value, offset, remedy)
        }
    });
    lines.join("\n  ")
}

const INDEX: &str = "check the index";

fn counted(bytes: u64) -> String {
    format!("{bytes} byte{}", if bytes == 1 { "" } else { "s" })
}

/// Its name, how it came to be, and the remedy.
fn words_for(kind: Kind) -> (String, String, &'static str) {
    match kind {
        Kind::Mapping(name, location) => {
            let by = location.file_line().map(|it| format!(" by {it}")).unwrap_or_default();
            (name.to_string(), format!("mapped{by}"), "check the index, or map more")
        }
        Kind::Private(name) => (name.to_string(), "the region's own copy".into(), INDEX),
        Kind::Allocation => {
            ("a block".into(), "allocated".into(), "check the index, or allocate more")
        }
        Kind::Variables => ("the device's variables and heap".into(), "found".into(), INDEX),
    }
}

fn outside(
    name: &str,
    (offset, valid): (i64, Range<i64>),
    whereabouts: &str,
    remedy: &str,
) -> [String; 3] {
    let distance = match offset.abs_diff(valid.end) {
        _ if offset < valid.start => {
            format!("{} before its start", counted(offset.abs_diff(valid.start)))
        }
        _ if offset < valid.end => "and runs over its end".into(),
        0 => "just past its end".into(),
        bytes => format!("{} past its end", counted(bytes)),
    };
    [
        format!("the access is at byte offset {offset} of {name}, {distance}"),
        format!("that has offsets {} to {}, and is {whereabouts}", valid.start, valid.end - 1),
        remedy.into(),
    ]
}

fn unmapped(pointer: &str, value: u64, offset: i64, remedy: &str) -> [String; 3] {
    let state = match value {
        0 => "that is null".into(),
        _ => format!("that is {value:#x}, and nothing is mapped or allocated there"),
    };
    [format!("the access is at byte offset {offset} from {pointer}"), state, remedy.into()]
}
