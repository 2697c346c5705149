//! The block of global memory that a queue lends to each of its launches in turn.
//!
//! It holds a status, reduction tickets, printed records, and then each team's share: the team's
//! own bytes followed by one arena for each of its work-items.

use serde::{Deserialize, Serialize};

/// A u32 that is non-zero once a work-item has failed.
pub const FAILED_AT: u64 = 0;
/// A u32: the bytes of printed records.
pub const PRINTED_AT: u64 = 4;
/// A u32 that is non-zero once a record did not fit.
pub const OVERFLOWED_AT: u64 = 8;
pub const STATUS_BYTES: u64 = 12;

/// u32 counters, zero before and after every launch that completes.
pub const TICKETS_AT: u64 = 256;
/// The most teams of a launch that has a share of the block.
pub const MAX_TEAMS: u64 = 1 << 16;
pub const RECORDS_AT: u64 = TICKETS_AT + 4 * MAX_TEAMS + 256;
pub const RECORDS_BYTES: u64 = 4 << 20;
pub const TEAMS_AT: u64 = RECORDS_AT + RECORDS_BYTES;

/// Of a team's bytes and of each arena.
pub const ALIGNMENT: u64 = 128;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Needs {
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
}
