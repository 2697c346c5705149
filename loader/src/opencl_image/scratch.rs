//! The block of global memory that a launch has to itself while it runs.
//!
//! It holds a status, reduction tickets, the numbers of a kernel with many parameters, printed
//! records, and one reduction record for each team. Last comes each team's share: the team's own
//! bytes followed by one arena for each of its work-items.

use serde::{Deserialize, Serialize};

/// A u32 that is non-zero once a work-item has failed.
pub const FAILED_AT: u64 = 0;
/// A u32: the bytes of printed records.
pub const PRINTED_AT: u64 = 4;
/// A u32 that is non-zero once a record did not fit.
pub const OVERFLOWED_AT: u64 = 8;
pub const STATUS_BYTES: u64 = 12;

/// u32 counters, zero before and after every launch that completes. Only format 1 uses more than one.
pub const TICKETS_AT: u64 = 256;
pub const TICKETS: u64 = 1 << 16;
pub const RECORDS_AT: u64 = TICKETS_AT + 4 * TICKETS + 256;
pub const RECORDS_BYTES: u64 = 4 << 20;
/// Where the bytes that depend on the launch begin.
pub const TEAMS_AT: u64 = RECORDS_AT + RECORDS_BYTES;
/// See [`super::Variant::numbers_in_scratch`].
pub const NUMBERS_AT: u64 = TEAMS_AT;

/// Of a team's bytes and of each arena.
pub const ALIGNMENT: u64 = 128;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Needs {
    /// At [`NUMBERS_AT`].
    pub numbers_bytes: u64,
    /// Of one team's part in a reduction across teams.
    pub record_bytes: u64,
    pub team_bytes: u64,
    /// The least size of a work-item's arena.
    pub arena_bytes: u64,
    /// The kernel has objects of run-time size, and can use a larger arena.
    pub grows: bool,
    /// The kernel may print or fail, so the host must read the status afterwards.
    pub reports: bool,
}

impl Needs {
    pub fn has_shares(&self) -> bool {
        self.team_bytes > 0 || self.arena_bytes > 0 || self.grows
    }

    /// Where the teams' reduction records lie, side by side.
    pub fn team_records_at(&self) -> u64 {
        NUMBERS_AT + self.numbers_bytes.next_multiple_of(ALIGNMENT)
    }

    pub fn shares_at(&self, teams: u64) -> u64 {
        let records = teams.saturating_mul(self.record_bytes);
        self.team_records_at().saturating_add(records).saturating_add(ALIGNMENT - 1)
            & !(ALIGNMENT - 1)
    }

    /// The size of the block for a launch.
    pub fn block_bytes(&self, teams: u64, threads: u64, arena_bytes: u64) -> u64 {
        let share = threads.saturating_mul(arena_bytes).saturating_add(self.team_bytes);
        self.shares_at(teams).saturating_add(teams.saturating_mul(share))
    }
}
