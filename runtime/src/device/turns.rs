//! The blocks that host and device hold by turns. Another thread's kernel may have one at any moment,
//! so the trace must not read them for a digest.

use crate::address::{HostAddr, HostRange};
use parking_lot::RwLock;
use std::collections::BTreeMap;

/// Each block's end, by its beginning, for all devices.
static BLOCKS: RwLock<BTreeMap<HostAddr, HostAddr>> = RwLock::new(BTreeMap::new());

pub fn add(block: HostRange) {
    BLOCKS.write().insert(block.begin, block.end);
}

pub fn remove(begin: HostAddr) {
    BLOCKS.write().remove(&begin);
}

pub fn overlaps(range: HostRange) -> bool {
    BLOCKS.read().range(..range.end).next_back().is_some_and(|(_, &end)| end > range.begin)
}
