//! The live blocks of one device, by address and as the lists that kernels are given.

#![forbid(unsafe_code)]

use super::block::Block;
use super::choice::Backend;
use super::synthetic;
use ompzc_plugin_api::MemoryKind;
use parking_lot::{Mutex, RwLock};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// The blocks that a kernel which may follow any pointer is told about one by one. USM needs no list.
#[derive(Clone, Copy)]
pub enum List {
    /// SVM that needs no unmapping.
    Svm,
    /// Coarse-grained SVM that the host has mapped.
    MappedSvm,
    AddressedBuffers,
}

impl List {
    pub fn of(backend: Backend, kind: MemoryKind) -> Option<Self> {
        match (backend, kind) {
            (Backend::CoarseSvm, MemoryKind::Shared) => Some(Self::MappedSvm),
            (Backend::FineSvm | Backend::CoarseSvm, _) => Some(Self::Svm),
            (Backend::AddressedBuffer, _) => Some(Self::AddressedBuffers),
            (Backend::Usm | Backend::SystemSvm | Backend::PlainBuffer | Backend::Pinned, _) => None,
        }
    }
}

#[derive(Default)]
pub struct BlockIndex {
    live: RwLock<Live>,
    leases: Mutex<Leases>,
    releases: AtomicU64,
}

#[derive(Default)]
struct Live {
    by_address: BTreeMap<u64, Arc<Block>>,
    /// For each [`List`]: how often it has changed, and its blocks' addresses.
    lists: [(u64, BTreeSet<u64>); 3],
    device_bytes: u64,
}

impl BlockIndex {
    pub fn insert(&self, block: Block) {
        let mut live = self.live.write();
        live.device_bytes += bytes_on_device(&block);
        if let Some(list) = List::of(block.backend, block.kind) {
            let (version, addresses) = &mut live.lists[list as usize];
            *version += 1;
            addresses.insert(block.address);
        }
        live.by_address.insert(block.address, Arc::new(block));
    }

    /// Releases a block, at once or when every [`Lease`] so far has ended. False if there is none.
    pub fn remove(&self, address: u64) -> bool {
        let mut live = self.live.write();
        let Some(block) = live.by_address.remove(&address) else { return false };
        live.device_bytes -= bytes_on_device(&block);
        if let Some(list) = List::of(block.backend, block.kind) {
            let (version, addresses) = &mut live.lists[list as usize];
            *version += 1;
            addresses.remove(&address);
        }
        drop(live);
        // No kernel can be told of a buffer that has no address.
        let unleased = match block.backend {
            Backend::PlainBuffer | Backend::Pinned => Some(block),
            _ => self.leases.lock().keep_if_leased(block),
        };
        self.release(unleased);
        true
    }

    /// Calls the driver, so no lock may be held.
    fn release(&self, blocks: impl IntoIterator<Item = Arc<Block>>) {
        for block in blocks {
            drop(block);
            self.releases.fetch_add(1, Ordering::Release);
        }
    }

    /// How many blocks have gone back to the driver.
    pub fn releases(&self) -> u64 {
        self.releases.load(Ordering::Acquire)
    }

    /// Whether a lease is keeping a freed block from the driver.
    pub fn has_freed_blocks(&self) -> bool {
        !self.leases.lock().freed.is_empty()
    }

    /// How much device memory is allocated.
    pub fn device_bytes(&self) -> u64 {
        self.live.read().device_bytes
    }

    /// The block that holds the byte at `address`, or that a synthetic address was derived from.
    pub fn find(&self, address: u64) -> Option<Arc<Block>> {
        let blocks = &self.live.read().by_address;
        if let Some(start) = synthetic::block_start(address) {
            return blocks.get(&start).cloned();
        }
        let (start, block) = blocks.range(..=address).next_back()?;
        (address - start < block.bytes).then(|| block.clone())
    }

    pub fn count(&self, list: List) -> usize {
        self.live.read().lists[list as usize].1.len()
    }

    /// Changes whenever the list does.
    pub fn version(&self, list: List) -> u64 {
        self.live.read().lists[list as usize].0
    }

    /// The list's version, and something of each of its blocks.
    pub fn list<T>(&self, list: List, each: impl Fn(&Arc<Block>) -> T) -> (u64, Vec<T>) {
        let live = self.live.read();
        let (version, addresses) = &live.lists[list as usize];
        (*version, addresses.iter().map(|address| each(&live.by_address[address])).collect())
    }

    pub fn lease(self: &Arc<Self>) -> Lease {
        Lease { epoch: self.leases.lock().begin(), index: Arc::clone(self) }
    }
}

fn bytes_on_device(block: &Block) -> u64 {
    if block.is_host_visible() || block.imported_from.is_some() { 0 } else { block.bytes }
}

/// Keeps every block that is live now or later from going back to the driver, at a cost that does
/// not depend on how many there are. A kernel that was told of all blocks needs one, since the
/// runtime may free those that the kernel does not really use.
pub struct Lease {
    index: Arc<BlockIndex>,
    epoch: u64,
}

impl Drop for Lease {
    fn drop(&mut self) {
        let unleased = self.index.leases.lock().end(self.epoch);
        self.index.release(unleased);
    }
}

/// An epoch is the time between two frees.
struct Leases<T = Arc<Block>> {
    epoch: u64,
    /// How many leases are left of those that began in each epoch.
    counts: BTreeMap<u64, usize>,
    /// Freed blocks, each with the last epoch in which it was live.
    freed: VecDeque<(u64, T)>,
}

impl<T> Default for Leases<T> {
    fn default() -> Self {
        Self { epoch: 0, counts: BTreeMap::new(), freed: VecDeque::new() }
    }
}

impl<T> Leases<T> {
    fn begin(&mut self) -> u64 {
        *self.counts.entry(self.epoch).or_default() += 1;
        self.epoch
    }

    /// Gives the block back if there is no lease.
    fn keep_if_leased(&mut self, block: T) -> Option<T> {
        if self.counts.is_empty() {
            return Some(block);
        }
        self.freed.push_back((self.epoch, block));
        self.epoch += 1;
        None
    }

    /// Returns the freed blocks that no lease covers any more.
    fn end(&mut self, epoch: u64) -> Vec<T> {
        match self.counts.get_mut(&epoch) {
            Some(count @ 2..) => *count -= 1,
            _ => _ = self.counts.remove(&epoch),
        }
        let oldest = self.counts.first_key_value().map_or(u64::MAX, |(&epoch, _)| epoch);
        let unleased = self.freed.partition_point(|&(last_live, _)| last_live < oldest);
        self.freed.drain(..unleased).map(|(_, block)| block).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_freed_block_waits_only_for_the_leases_that_began_before() {
        let mut leases = Leases::default();
        assert_eq!(leases.keep_if_leased('a'), Some('a'));
        let (first, twin) = (leases.begin(), leases.begin());
        assert_eq!(leases.keep_if_leased('b'), None);
        let second = leases.begin();
        assert_eq!(leases.keep_if_leased('c'), None);
        let third = leases.begin();
        assert_eq!(
            [first, second, twin].map(|it| leases.end(it)),
            [vec![], vec![], vec!['b', 'c']]
        );
        assert_eq!(leases.end(third), []);
        assert_eq!(leases.keep_if_leased('d'), Some('d'));
    }
}
