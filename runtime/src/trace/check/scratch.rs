//! Tells work arrays from data that the host uses.
//!
//! Reads leave no mark, so this goes by what the host can be seen to do. A program that counts on
//! the host's values surviving a kernel has first put values there, or has fetched some.

use super::findings::tell;
use crate::base::address::{HostAddr, HostRange};
use ompzc_plugin_api::Direction;
use ompzc_report::check::Hazard;
use std::collections::BTreeMap;

/// Past this many, the arrays are forgotten, which bounds the memory.
const ARRAYS_KEPT: usize = 100_000;

/// What the host has had to do with one mapping.
#[derive(Default)]
pub struct HostUse {
    /// It has sent something other than zeros, or has fetched.
    has_values: bool,
    has_copied: bool,
    /// Those that could reach it.
    launches: u64,
}

fn is_blank(bytes: &[u8]) -> bool {
    const ZEROS: [u8; 4096] = [0; 4096];
    bytes.chunks(ZEROS.len()).all(|chunk| *chunk == ZEROS[..chunk.len()])
}

impl HostUse {
    pub fn note_transfer(&mut self, direction: Direction, bytes: &[u8]) {
        self.has_values =
            self.has_values || direction != Direction::HostToDevice || !is_blank(bytes);
        self.has_copied = true;
    }

    pub fn note_launch(&mut self) {
        self.launches += 1;
    }

    /// Zeros that only one kernel gets are an input like any other.
    pub fn is_scratch(&self) -> bool {
        !self.has_values && (!self.has_copied || self.launches > 1)
    }
}

/// The findings that looked like scratch when their mappings ended, by the start of each.
#[derive(Default)]
pub struct Discarded(BTreeMap<HostAddr, (HostRange, Hazard)>);

impl Discarded {
    pub fn keep(&mut self, range: HostRange, hazard: &Hazard) {
        if self.0.len() >= ARRAYS_KEPT {
            self.0.clear();
        }
        self.0.insert(range.begin, (range, hazard.clone()));
    }

    /// If the host sends its zeros again, it does read them, and sharing would have spoilt them.
    pub fn note_sent(&mut self, sent: HostRange, bytes: &[u8]) {
        let last = self.0.range(..sent.end).next_back().map(|it| it.1.0);
        let earlier = last.filter(|it| it.end > sent.begin).and_then(|it| self.0.remove(&it.begin));
        if let Some((_, hazard)) = earlier.filter(|_| is_blank(bytes)) {
            tell(Hazard { looks_like_scratch: false, ..hazard });
        }
    }
}
