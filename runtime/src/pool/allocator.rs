//! Cuts blocks from chunks.

use super::cache::{Cache, Chunk, Limits, Statistics};
use super::placement::{Placement, size_class};
use crate::base::address::DeviceAddr;

const SLAB_BYTES: u64 = 256 << 10;
const LARGEST_SMALL: u64 = 32 << 10;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct SlabId(u32);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Block {
    pub address: DeviceAddr,
    pub slab: SlabId,
}

/// A chunk in use, cut into equal slots. A large block is a slab with one slot.
#[derive(Default)]
struct Slab {
    chunk: Chunk,
    slot_bytes: u64,
    /// `None` for a large block.
    class: Option<usize>,
    live: u32,
    /// Slots from here on were never handed out.
    untouched: u32,
    slots: u32,
    returned: Vec<u32>,
    /// Its place in its class's list, while it has room.
    place: usize,
}

impl Slab {
    #[inline]
    fn slot_of(&self, block: Block) -> u32 {
        match self.class {
            Some(_) => (block.address.0 - self.chunk.address.0) as u32 / self.slot_bytes as u32,
            None => 0,
        }
    }

    #[inline]
    fn start_of(&self, slot: u32) -> DeviceAddr {
        self.chunk.address.plus(u64::from(slot) * self.slot_bytes)
    }
}

pub struct Pool {
    cache: Cache,
    slabs: slab::Slab<Slab>,
    /// For each small size class, the slabs that have a free slot.
    with_room: Vec<Vec<SlabId>>,
    largest_small: u64,
}

impl Pool {
    pub fn new(limits: Limits) -> Self {
        let slabs_allowed = limits.idle_bytes >= SLAB_BYTES;
        Self {
            cache: Cache::new(limits),
            slabs: slab::Slab::new(),
            with_room: vec![Vec::new(); size_class(LARGEST_SMALL).0 + 1],
            largest_small: if slabs_allowed { limits.threshold.min(LARGEST_SMALL) } else { 0 },
        }
    }

    pub fn statistics(&self) -> Statistics {
        self.cache.statistics
    }

    /// `None` if it takes a new chunk.
    #[inline]
    pub fn try_allocate(&mut self, placement: Placement) -> Option<Block> {
        let open = self.small_class(placement).and_then(|(class, _)| self.with_room[class].last());
        let id = match open {
            Some(&id) => id,
            None => self.reuse_chunk(placement)?,
        };
        Some(self.take_slot(id, placement))
    }

    /// Allocates from a chunk that the driver has just given, of one of [`Self::chunk_sizes`].
    pub(super) fn allocate_in(
        &mut self,
        placement: Placement,
        address: DeviceAddr,
        bytes: u64,
    ) -> Block {
        let chunk = self.cache.admit(address, bytes, self.is_cached(placement));
        let id = self.add_slab(placement, chunk);
        self.take_slot(id, placement)
    }

    /// The size of chunk that is best for reuse, and the least that will do.
    pub(super) fn chunk_sizes(&self, placement: Placement) -> (u64, u64) {
        let (least, (_, class_bytes)) =
            (placement.padded_bytes(), size_class(placement.slot_bytes()));
        let rounded = match self.small_class(placement) {
            Some(_) => SLAB_BYTES,
            // Rounding must not make a chunk too large to be kept.
            None if self.is_cached(placement) && class_bytes <= self.cache.limits.idle_bytes => {
                class_bytes
            }
            None => least,
        };
        (rounded, least)
    }

    /// The start and size of the slot that a block lies in.
    pub fn extent(&self, block: Block) -> (DeviceAddr, u64) {
        let slab = &self.slabs[block.slab.0 as usize];
        (slab.start_of(slab.slot_of(block)), slab.slot_bytes)
    }

    /// No unfinished work may use the block, since any queue may get it next.
    #[inline]
    pub fn release(&mut self, block: Block) {
        let slab = &mut self.slabs[block.slab.0 as usize];
        self.cache.statistics.live_bytes -= slab.slot_bytes;
        let Some(class) = slab.class else { return self.drop_slab(block.slab) };
        if slab.live == slab.slots {
            slab.place = self.with_room[class].len();
            self.with_room[class].push(block.slab);
        }
        slab.returned.push(slab.slot_of(block));
        slab.live -= 1;
        // A class keeps its last slab, which the next launch is likely to want.
        if slab.live == 0 && self.with_room[class].len() > 1 {
            self.drop_slab(block.slab);
        }
    }

    /// Evicts all idle memory.
    pub fn trim(&mut self) {
        let open = self.with_room.iter().flatten().copied();
        for id in open.filter(|id| self.slabs[id.0 as usize].live == 0).collect::<Vec<_>>() {
            self.drop_slab(id);
        }
        self.cache.evict_down_to(0);
    }

    /// Evicts about this much. Returns whether there is now anything for the driver to free.
    pub(super) fn evict(&mut self, bytes: u64) -> bool {
        self.cache.evict_down_to(self.cache.statistics.idle_bytes.saturating_sub(bytes));
        self.has_evicted()
    }

    #[inline]
    pub fn has_evicted(&self) -> bool {
        !self.cache.evicted.is_empty()
    }

    /// The chunks that the pool has given up, which the caller must pass to the driver's `free`.
    pub fn take_evicted(&mut self) -> Vec<DeviceAddr> {
        std::mem::take(&mut self.cache.evicted)
    }

    #[inline]
    fn small_class(&self, placement: Placement) -> Option<(usize, u64)> {
        let bytes = placement.slot_bytes();
        (bytes <= self.largest_small).then(|| size_class(bytes))
    }

    fn is_cached(&self, placement: Placement) -> bool {
        placement.slot_bytes() <= self.cache.limits.threshold
    }

    #[inline]
    fn take_slot(&mut self, id: SlabId, placement: Placement) -> Block {
        let slab = &mut self.slabs[id.0 as usize];
        let slot = slab.returned.pop().unwrap_or_else(|| {
            slab.untouched += 1;
            slab.untouched - 1
        });
        slab.live += 1;
        self.cache.statistics.count_allocation(slab.slot_bytes);
        if let Some(class) = slab.class.filter(|_| slab.live == slab.slots) {
            self.with_room[class].pop();
        }
        Block { address: DeviceAddr(placement.within(slab.start_of(slot).0)), slab: id }
    }

    /// A chunk that was too tight a fit for rounding last time serves again.
    #[inline(never)]
    fn reuse_chunk(&mut self, placement: Placement) -> Option<SlabId> {
        let (rounded, least) = self.chunk_sizes(placement);
        let chunk = self.cache.take(rounded).or_else(|| self.cache.take(least))?;
        Some(self.add_slab(placement, chunk))
    }

    fn add_slab(&mut self, placement: Placement, chunk: Chunk) -> SlabId {
        let small = self.small_class(placement).filter(|_| chunk.bytes == SLAB_BYTES);
        let (class, slot_bytes) = (small.map(|it| it.0), small.map_or(chunk.bytes, |it| it.1));
        let slots = (chunk.bytes / slot_bytes) as u32;
        let place = class.map_or(0, |class| self.with_room[class].len());
        let slab = Slab { chunk, slot_bytes, class, slots, place, ..Slab::default() };
        let id = SlabId(self.slabs.insert(slab) as u32);
        if let Some(class) = class {
            self.with_room[class].push(id);
        }
        id
    }

    fn drop_slab(&mut self, id: SlabId) {
        let Slab { chunk, class, place, .. } = self.slabs.remove(id.0 as usize);
        if let Some(class) = class {
            self.with_room[class].swap_remove(place);
            if let Some(moved) = self.with_room[class].get(place) {
                self.slabs[moved.0 as usize].place = place;
            }
        }
        self.cache.give_back(chunk);
    }
}
