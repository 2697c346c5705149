//! The caching allocator of one device, as arithmetic on addresses.
//!
//! Small blocks are cut from slabs, and large ones are whole driver allocations. Either kind of
//! driver allocation goes to the [`cache`] when it is idle. A block comes back only after the queue
//! that used it has finished, so any queue may take it at once.
#![forbid(unsafe_code)]

mod cache;
mod stack;
#[cfg(test)]
mod tests;

pub use cache::{Limits, Statistics};
pub use stack::{End, Mark, Stack};

use crate::address::{DeviceAddr, HostAddr, HostRange};
use cache::{Cache, Chunk};
use ompzc_plugin_api::{BLOCK_ALIGNMENT, Error, ErrorKind};

const SLAB_BYTES: u64 = 256 << 10;
const LARGEST_SMALL: u64 = 32 << 10;
/// The step between the smallest classes. One whose size is a multiple of more is aligned to more.
const SLOT_ALIGNMENT: u64 = 16;
const CLASSES_PER_DOUBLING: u64 = 8;
const LARGEST_ALIGNMENT: u64 = 64 << 10;
/// What the debug fill writes to a block when it is handed out, and when it comes back.
pub const FRESH_BYTE: u8 = 0xA5;
pub const FREED_BYTE: u8 = 0x5A;

pub trait Driver {
    fn allocate(&mut self, bytes: u64) -> Result<DeviceAddr, Error>;
    fn free(&mut self, address: DeviceAddr);
    fn fill(&mut self, address: DeviceAddr, bytes: u64, value: u8);
}

/// A request for `bytes` at an address that is `offset` above a multiple of `alignment`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Placement {
    pub bytes: u64,
    pub alignment: u64,
    pub offset: u64,
}

impl Placement {
    pub fn plain(bytes: u64) -> Self {
        Self { bytes, alignment: BLOCK_ALIGNMENT, offset: 0 }
    }

    /// Compilers do not pass a type's alignment, so all that the host range or its base has is kept.
    #[inline]
    pub fn like(host: HostRange, base: HostAddr) -> Self {
        let lowest_bit = |address: HostAddr| address.0 & address.0.wrapping_neg();
        let alignment = lowest_bit(host.begin).max(lowest_bit(base));
        let alignment = alignment.clamp(BLOCK_ALIGNMENT, LARGEST_ALIGNMENT);
        Self { bytes: host.bytes(), alignment, offset: host.begin.0 & (alignment - 1) }
    }

    /// Enough for the request wherever a block starts.
    #[inline]
    pub fn padded_bytes(self) -> u64 {
        self.padded_from(BLOCK_ALIGNMENT)
    }

    #[inline]
    fn padded_from(self, start_alignment: u64) -> u64 {
        self.bytes.saturating_add(self.alignment - start_alignment + self.offset % start_alignment)
    }

    /// The least size of a slot that is sure to fit: a well aligned one, or one with more padding.
    #[inline]
    fn slot_bytes(self) -> u64 {
        let aligned = self.padded_bytes().checked_next_multiple_of(BLOCK_ALIGNMENT);
        aligned.unwrap_or(u64::MAX).min(self.padded_from(SLOT_ALIGNMENT))
    }

    /// The first fitting address from `start`.
    #[inline]
    pub fn within(self, start: u64) -> u64 {
        start + (self.offset.wrapping_sub(start) & (self.alignment - 1))
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct SlabId(u32);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Block {
    pub address: DeviceAddr,
    pub slab: SlabId,
}

/// A driver allocation in use, cut into equal slots. A large block is a slab with one slot.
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

pub struct Pool<D> {
    cache: Cache<D>,
    slabs: Vec<Slab>,
    vacant: Vec<SlabId>,
    /// For each small size class, the slabs that have a free slot.
    with_room: Vec<Vec<SlabId>>,
    largest_small: u64,
    debug_fill: bool,
}

/// The class's number and size. Sizes go up by an eighth at most.
#[inline]
fn size_class(bytes: u64) -> (usize, u64) {
    let last = bytes.max(1) - 1;
    let first_shift = SLOT_ALIGNMENT.ilog2();
    let shift = (last / CLASSES_PER_DOUBLING).max(SLOT_ALIGNMENT).ilog2();
    let steps = last >> shift;
    let number = u64::from(shift - first_shift) * CLASSES_PER_DOUBLING + steps;
    (number as usize, (steps + 1).saturating_mul(1 << shift))
}

impl<D: Driver> Pool<D> {
    pub fn new(driver: D, limits: Limits, debug_fill: bool) -> Self {
        let slabs_allowed = limits.idle_bytes >= SLAB_BYTES;
        let largest_small = if slabs_allowed { limits.threshold.min(LARGEST_SMALL) } else { 0 };
        Self {
            cache: Cache::new(driver, limits),
            slabs: Vec::new(),
            vacant: Vec::new(),
            with_room: vec![Vec::new(); size_class(LARGEST_SMALL).0 + 1],
            largest_small,
            debug_fill,
        }
    }

    pub fn statistics(&self) -> Statistics {
        self.cache.statistics
    }

    #[inline]
    pub fn allocate(&mut self, placement: Placement) -> Result<Block, Error> {
        let bytes = placement.slot_bytes();
        let (class, _) = size_class(bytes);
        let open = (bytes <= self.largest_small).then(|| self.with_room[class].last()).flatten();
        let id = match open {
            Some(&id) => id,
            None => self.add_slab(bytes, placement.padded_bytes())?,
        };
        let slab = &mut self.slabs[id.0 as usize];
        let slot = slab.returned.pop().unwrap_or_else(|| {
            slab.untouched += 1;
            slab.untouched - 1
        });
        slab.live += 1;
        let start = slab.chunk.address.plus(u64::from(slot) * slab.slot_bytes);
        self.cache.statistics.count_allocation(slab.slot_bytes);
        if self.debug_fill {
            self.cache.driver.fill(start, slab.slot_bytes, FRESH_BYTE);
        }
        if let Some(class) = slab.class.filter(|_| slab.live == slab.slots) {
            self.with_room[class].pop();
        }
        Ok(Block { address: DeviceAddr(placement.within(start.0)), slab: id })
    }

    #[inline]
    pub fn release(&mut self, block: Block) {
        let slab = &mut self.slabs[block.slab.0 as usize];
        let slot = match slab.class {
            Some(_) => (block.address.0 - slab.chunk.address.0) as u32 / slab.slot_bytes as u32,
            None => 0,
        };
        self.cache.statistics.live_bytes -= slab.slot_bytes;
        if self.debug_fill {
            let start = slab.chunk.address.plus(u64::from(slot) * slab.slot_bytes);
            self.cache.driver.fill(start, slab.slot_bytes, FREED_BYTE);
        }
        let Some(class) = slab.class else { return self.drop_slab(block.slab) };
        if slab.live == slab.slots {
            slab.place = self.with_room[class].len();
            self.with_room[class].push(block.slab);
        }
        slab.returned.push(slot);
        slab.live -= 1;
        // A class keeps its last slab, which the next launch is likely to want.
        if slab.live == 0 && self.with_room[class].len() > 1 {
            self.drop_slab(block.slab);
        }
    }

    /// Gives all idle memory back to the driver.
    pub fn trim(&mut self) {
        let open = self.with_room.iter().flatten().copied();
        for id in open.filter(|id| self.slabs[id.0 as usize].live == 0).collect::<Vec<_>>() {
            self.drop_slab(id);
        }
        self.cache.evict_down_to(0);
    }

    /// `least_bytes` would do for a driver allocation of its own.
    #[inline(never)]
    fn add_slab(&mut self, bytes: u64, least_bytes: u64) -> Result<SlabId, Error> {
        let (class, class_bytes) = size_class(bytes);
        let small = bytes <= self.largest_small;
        let cached = small || bytes <= self.cache.limits.threshold;
        let wanted = match () {
            () if small => SLAB_BYTES,
            () if cached => class_bytes,
            () => least_bytes,
        };
        let chunk = match self.cache.take(wanted, cached) {
            // The rounding alone may be what does not fit.
            Err(error) if error.kind == ErrorKind::OutOfMemory => {
                self.trim();
                self.cache.take(least_bytes, cached)?
            }
            other => other?,
        };
        let id = self.vacant.pop().unwrap_or_else(|| {
            self.slabs.push(Slab::default());
            SlabId(self.slabs.len() as u32 - 1)
        });
        let class = (small && chunk.bytes == SLAB_BYTES).then_some(class);
        let slot_bytes = if class.is_some() { class_bytes } else { chunk.bytes };
        let slab = &mut self.slabs[id.0 as usize];
        let mut returned = std::mem::take(&mut slab.returned);
        returned.clear();
        let slots = (chunk.bytes / slot_bytes) as u32;
        *slab = Slab { chunk, slot_bytes, class, slots, returned, ..Slab::default() };
        if let Some(class) = class {
            slab.place = self.with_room[class].len();
            self.with_room[class].push(id);
        }
        Ok(id)
    }

    fn drop_slab(&mut self, id: SlabId) {
        let Slab { chunk, class, place, .. } = self.slabs[id.0 as usize];
        if let Some(class) = class {
            self.with_room[class].swap_remove(place);
            if let Some(moved) = self.with_room[class].get(place) {
                self.slabs[moved.0 as usize].place = place;
            }
        }
        self.vacant.push(id);
        self.cache.give_back(chunk);
    }
}
