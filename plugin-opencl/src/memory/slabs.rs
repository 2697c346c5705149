//! Cuts blocks from a few large driver allocations, as arithmetic on addresses.
//!
//! A kernel that may follow any pointer must be given a list of all SVM allocations or addressed
//! buffers, and drivers go through that list at every launch. Slabs keep it short: each new one is
//! as large as all the others together, up to a small part of the device's memory.

#![forbid(unsafe_code)]

use range_alloc::RangeAllocator;
use std::collections::{BTreeMap, HashMap};

/// A list this short costs a driver next to nothing, and a slab would only tie up memory.
pub const SHORT_LIST: usize = 16;
const MIN_SLAB_BYTES: u64 = 4 << 20;
/// What drivers align their own allocations to, so that accesses coalesce as well in a slab.
const ALIGNMENT: u64 = 256;

#[derive(Default)]
pub struct Slabs {
    /// By each slab's address.
    slabs: BTreeMap<u64, RangeAllocator<u64>>,
    /// The size of each block that has been cut.
    blocks: HashMap<u64, u64>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Freed {
    /// The address lies in a slab, but no block starts there.
    Nothing,
    Block,
    /// The caller must free the driver's allocation at this address.
    Allocation(u64),
}

impl Slabs {
    /// A block from one of the slabs, if any has room.
    pub fn cut(&mut self, bytes: u64) -> Option<u64> {
        let bytes = bytes.checked_next_multiple_of(ALIGNMENT)?;
        let mut slabs = self.slabs.values_mut();
        let address = slabs.find_map(|slab| slab.allocate_range(bytes).ok())?.start;
        self.blocks.insert(address, bytes);
        Some(address)
    }

    /// The size of the next slab; `None` if a block of `bytes` is too large to share one.
    pub fn next_size(&self, bytes: u64, largest: u64) -> Option<u64> {
        let least = bytes.checked_next_multiple_of(ALIGNMENT)?.checked_mul(8)?;
        let ranges = self.slabs.values().map(RangeAllocator::initial_range);
        let so_far: u64 = ranges.map(|range| range.end - range.start).sum();
        (least <= largest).then(|| so_far.max(least).max(MIN_SLAB_BYTES).min(largest))
    }

    pub fn add(&mut self, address: u64, bytes: u64) {
        self.slabs.insert(address, RangeAllocator::new(address..address + bytes));
    }

    /// `None` if the address lies in none of the slabs.
    pub fn free(&mut self, address: u64) -> Option<Freed> {
        let nearest = self.slabs.range_mut(..=address).next_back();
        let (&start, slab) = nearest.filter(|(_, slab)| slab.initial_range().contains(&address))?;
        let Some(bytes) = self.blocks.remove(&address) else { return Some(Freed::Nothing) };
        slab.free_range(address..address + bytes);
        if !slab.is_empty() {
            return Some(Freed::Block);
        }
        self.slabs.remove(&start);
        Some(Freed::Allocation(start))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_blocks_take_few_slabs_which_go_with_their_last_block() {
        const BYTES: u64 = 65_000;
        let (mut slabs, mut made, mut blocks) = (Slabs::default(), Vec::new(), Vec::new());
        while blocks.len() < 5000 {
            match slabs.cut(BYTES) {
                Some(address) => blocks.push(address),
                None => {
                    made.push((made.len() as u64 + 1) << 32);
                    slabs.add(made[made.len() - 1], slabs.next_size(BYTES, 256 << 20).unwrap());
                }
            }
        }
        assert_eq!(made.len(), 8);
        assert!(blocks.is_sorted_by(|a, b| a + BYTES <= *b && b % ALIGNMENT == 0));
        let freed = [1, blocks[0], blocks[0]].map(|address| slabs.free(address));
        assert_eq!(freed, [None, Some(Freed::Block), Some(Freed::Nothing)]);
        assert_eq!(slabs.cut(BYTES), Some(blocks[0]));
        let freed = blocks.iter().flat_map(|&block| slabs.free(block));
        assert!(freed.filter(|it| *it != Freed::Block).eq(made.into_iter().map(Freed::Allocation)));
    }

    #[test]
    fn a_large_block_gets_no_slab() {
        let size = |bytes| Slabs::default().next_size(bytes, 256 << 20);
        assert_eq!([32 << 20, (32 << 20) + 1, u64::MAX].map(size), [Some(256 << 20), None, None]);
    }
}
