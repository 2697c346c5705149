//! What a checked process tells `ompzc check`, and how a finding is worded.

use crate::text::known_or;
use crate::units::counted;
use serde::{Deserialize, Serialize};
use std::fmt;

/// One line of the file that `OMPZC_CHECK` names. All processes of a run append to it.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Message {
    Start,
    Hazard(Hazard),
    /// The process `requires unified_shared_memory`, so it shares whatever the settings are.
    Unified,
    End {
        launches: u64,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HazardKind {
    /// The device wrote, and the mapping ended without a copy back.
    DiscardedDeviceWrite,
    /// The host wrote, and a kernel ran without an update.
    UnsentHostWrite,
    /// A copy to the host replaced what the host had written since.
    OverwrittenHostWrite,
    /// A copy to the device replaced what the device had written since.
    OverwrittenDeviceWrite,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hazard {
    pub kind: HazardKind,
    pub device: u32,
    pub name: Option<String>,
    /// The construct at which the two kinds of storage part ways.
    pub location: Option<String>,
    pub mapped_at: Option<String>,
    /// The last kernel before that construct that could reach the data.
    pub kernel_at: Option<String>,
    /// The size of the named data, from whose start the offsets count.
    pub mapped_bytes: u64,
    pub first_byte: u64,
    pub last_byte: u64,
    /// How many bytes from the first to the last differ.
    pub differing_bytes: u64,
}

/// Findings at the same place are one finding.
#[derive(PartialEq, Eq, Hash)]
pub struct Place(HazardKind, Option<String>, Option<String>, Option<u64>);

impl Hazard {
    pub fn place(&self) -> Place {
        // Without `-g`, only sizes tell variables apart.
        let size = self.name.is_none().then_some(self.mapped_bytes);
        Place(self.kind, self.name.clone(), self.location.clone(), size)
    }
}

impl HazardKind {
    /// What happens, what sharing would make of it, and the fix.
    fn words(self) -> [&'static str; 3] {
        match self {
            Self::DiscardedDeviceWrite => [
                "is written on the device and never copied back",
                "the host's own data would change",
                "map it `from` or `tofrom` to keep the result, or work on a `firstprivate` copy; if the \
                 host never reads it again, say so with --scratch",
            ],
            Self::UnsentHostWrite => [
                "was written on the host, and this kernel runs without an update",
                "the kernel would see the new values",
                "put `target update to` before the kernel; if it should see the old values, write the \
                 new ones to another array",
            ],
            Self::OverwrittenHostWrite => [
                "is copied to the host over newer host data",
                "the host would keep what it wrote",
                "send the host's write with `target update to`, or copy back only what the device wrote",
            ],
            Self::OverwrittenDeviceWrite => [
                "is copied to the device over newer device data",
                "the device would keep what it wrote",
                "fetch the device's write with `target update from` first; to reset the data, write \
                 it again or keep the original in another array",
            ],
        }
    }
}

impl fmt::Display for Hazard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [problem, outcome, fix] = self.kind.words();
        let (location, name) = (known_or(&self.location, "?"), known_or(&self.name, "a variable"));
        writeln!(f, "{location}: {name} {problem}")?;
        let (first, last, all) = (self.first_byte, self.last_byte, self.mapped_bytes);
        let differing = counted(self.differing_bytes, "differs", "differ");
        write!(f, "  bytes {first} to {last} of {all} ({differing})")?;
        for (what, place) in [("mapped", &self.mapped_at), ("last kernel", &self.kernel_at)] {
            if place.is_some() && *place != self.location {
                write!(f, "; {what} at {}", known_or(place, ""))?;
            }
        }
        write!(f, "\n  with zero-copy: {outcome}\n  fix: {fix}")
    }
}
