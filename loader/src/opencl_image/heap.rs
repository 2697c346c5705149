//! The device heap, which follows an image's variables in their buffer.
//!
//! It holds its size, the allocator's cursors, a map with one bit for each granule, and the granules.
//! All but the size and the granules start as zero.

/// A u32: the 32-bit words of the map.
pub const WORDS_AT: u64 = 0;
/// Two u32s.
pub const CURSORS_AT: u64 = 4;
pub const MAP_AT: u64 = 16;
pub const GRANULE: u64 = 16;
/// The bytes that a word of the map stands for.
const WORD_SPAN: u64 = 32 * GRANULE;
pub const MAX_BYTES: u64 = WORD_SPAN << 30;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Heap {
    pub words: u32,
}

impl Heap {
    /// The map takes whole granules.
    pub fn holding(bytes: u64) -> Self {
        let words = bytes.min(MAX_BYTES).div_ceil(WORD_SPAN).next_multiple_of(GRANULE / 4);
        Self { words: words as u32 }
    }

    pub fn granules_at(self) -> u64 {
        MAP_AT + 4 * u64::from(self.words)
    }

    pub fn bytes(self) -> u64 {
        self.granules_at() + WORD_SPAN * u64::from(self.words)
    }
}
