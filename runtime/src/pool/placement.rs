//! The size and alignment of a request, and the size classes that requests are rounded to.

use crate::base::address::{HostAddr, HostRange};
use ompzc_plugin_api::BLOCK_ALIGNMENT;

/// The step between the smallest classes. One whose size is a multiple of more is aligned to more.
const SLOT_ALIGNMENT: u64 = 16;
const CLASSES_PER_DOUBLING: u64 = 8;
const LARGEST_ALIGNMENT: u64 = 64 << 10;
/// A warp's accesses take the fewest transactions from a multiple of this.
const GPU_ALIGNMENT: u64 = 256;
const GPU_ALIGNED_FROM: u64 = 4 << 10;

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

    /// As [`Self::like`], except that on a GPU a large block does not inherit `malloc`'s offset. The
    /// better aligned of its start and its base goes to a boundary, which leaves the other as aligned as it was.
    #[inline]
    pub fn for_mapping(host: HostRange, base: HostAddr, is_cpu: bool) -> Self {
        let like = Self::like(host, base);
        if is_cpu || like.bytes < GPU_ALIGNED_FROM || like.alignment >= GPU_ALIGNMENT {
            return like;
        }
        let is_base_better = base.0.trailing_zeros() > host.begin.0.trailing_zeros();
        let offset = if is_base_better { host.begin.0.wrapping_sub(base.0) } else { 0 };
        Self { alignment: GPU_ALIGNMENT, offset: offset % GPU_ALIGNMENT, ..like }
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
    pub(super) fn slot_bytes(self) -> u64 {
        let aligned = self.padded_bytes().checked_next_multiple_of(BLOCK_ALIGNMENT);
        aligned.unwrap_or(u64::MAX).min(self.padded_from(SLOT_ALIGNMENT))
    }

    /// The first fitting address from `start`.
    #[inline]
    pub fn within(self, start: u64) -> u64 {
        start + (self.offset.wrapping_sub(start) & (self.alignment - 1))
    }
}

/// The class's number and size. Sizes go up by an eighth at most.
#[inline]
pub(super) fn size_class(bytes: u64) -> (usize, u64) {
    let last = bytes.max(1) - 1;
    let first_shift = SLOT_ALIGNMENT.ilog2();
    let shift = (last / CLASSES_PER_DOUBLING).max(SLOT_ALIGNMENT).ilog2();
    let steps = last >> shift;
    let number = u64::from(shift - first_shift) * CLASSES_PER_DOUBLING + steps;
    (number as usize, (steps + 1).saturating_mul(1 << shift))
}
