//! The runs of the host's pages that a device has imported, and the rules for making them.

use super::entry::Owner;
use crate::base::address::{DeviceAddr, HostAddr, HostRange};
use std::collections::BTreeMap;

#[derive(Debug, Clone, Copy)]
pub struct ImportRules {
    /// Below this, pinning the pages costs more than copying them.
    pub min_bytes: u64,
    pub page_bytes: u64,
    /// A kernel can follow an import's address that it finds in memory.
    pub has_addresses: bool,
    /// Whether the driver really shares; `None` until it has been probed.
    pub is_real: Option<bool>,
}

#[derive(Debug, Clone, Copy)]
pub struct Import {
    pub pages: HostRange,
    pub address: DeviceAddr,
}

#[derive(Default)]
pub(super) struct Imports {
    /// The end of each run of pages that the driver has, or is about to get, by its start.
    pub pages: BTreeMap<HostAddr, HostAddr>,
    /// The entries that unfinished kernels have as arguments.
    pub in_use: Vec<(HostAddr, Owner)>,
    /// Those of removed entries, which the driver still has.
    pub ended: Vec<Import>,
}

impl Imports {
    pub fn pages_in(&self, range: HostRange) -> Option<HostRange> {
        let (&begin, &end) = self.pages.range(..range.end).next_back()?;
        (range.begin < end).then_some(HostRange { begin, end })
    }
}

impl ImportRules {
    pub(super) fn pages_of(&self, range: HostRange) -> HostRange {
        let begin = HostAddr(range.begin.0 / self.page_bytes * self.page_bytes);
        let end = range.end.0.checked_next_multiple_of(self.page_bytes).unwrap_or(u64::MAX);
        HostRange { begin, end: HostAddr(end) }
    }
}
