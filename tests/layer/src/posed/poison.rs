//! Makes pointers to unreachable memory fault, though the process itself can still use that memory.
//!
//! For the length of a kernel such a pointer carries a tag that no valid address has. A kernel that
//! only moves it is unaffected. One that compares it with an integer sees the tag.

use super::blocks::{Block, Blocks, is_mapped};
use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const TAG: u64 = 0x6B3D << 48;

/// How far into each block to look for stored pointers.
const SEARCHED_BYTES: u64 = 4 << 20;

pub struct Poison<'a> {
    pub blocks: &'a Blocks,
    /// The starts of the blocks that the launch may use.
    pub reachable: &'a BTreeSet<u64>,
    pub reaches_host: bool,
}

impl Poison<'_> {
    /// The pointer that the kernel gets in place of `pointer`, if it leads out of reach.
    pub fn for_argument(&self, pointer: u64) -> Option<u64> {
        self.leads_out_of_reach(pointer).then_some(pointer | TAG)
    }

    /// The same for what may not be a pointer at all.
    pub fn for_word(&self, word: u64) -> Option<u64> {
        if looks_like_pointer(word) { self.for_argument(word) } else { None }
    }

    /// Returns whether it changed anything. The block is open.
    pub fn spread(&self, block: &Block) -> bool {
        rewrite(block, SEARCHED_BYTES, |word| self.for_word(word))
    }

    /// The block is open.
    pub fn withdraw(&self, block: &Block) {
        rewrite(block, block.bytes, |word| {
            let pointer = word ^ TAG;
            (pointer >> 48 == 0 && self.leads_out_of_reach(pointer)).then_some(pointer)
        });
    }

    fn leads_out_of_reach(&self, pointer: u64) -> bool {
        match self.blocks.near(pointer).or_else(|| self.blocks.holding(pointer)) {
            _ if self.reaches_host => false,
            // Any other block that is out of reach has no access rights.
            Some(block) => block.is_open_to_host() && !self.reachable.contains(&block.start),
            None => is_mapped(pointer, 1),
        }
    }
}

/// Two small integers side by side can also spell an address, so those are left alone.
fn looks_like_pointer(word: u64) -> bool {
    (1 << 40..1 << 47).contains(&word) && word as u32 >= 1 << 20
}

fn rewrite(block: &Block, bytes: u64, change: impl Fn(u64) -> Option<u64>) -> bool {
    let count = bytes.min(block.bytes) as usize / size_of::<u64>();
    // SAFETY: the block is open and aligned. Other threads of the program may be using it.
    let words = unsafe { std::slice::from_raw_parts(block.start as *const AtomicU64, count) };
    let mut changed = false;
    for word in words {
        changed |= word.fetch_update(Relaxed, Relaxed, &change).is_ok();
    }
    changed
}
