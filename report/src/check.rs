//! What a checked process tells `ompzc check`.

use crate::Construct;
use serde::{Deserialize, Serialize};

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
    /// Which directive that is. `None` at exit, and for a data construct without `-g`.
    pub construct: Option<Construct>,
    /// It was still mapped when the program exited.
    #[serde(default)]
    pub at_exit: bool,
    pub mapped_at: Option<String>,
    /// The last kernel before that construct that could reach the data.
    pub kernel_at: Option<String>,
    /// The last kernel that is known to write it.
    pub written_at: Option<String>,
    /// A discarded write to data that the host shows no sign of using.
    #[serde(default)]
    pub looks_like_scratch: bool,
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
