//! Addresses for plain buffers, which have none of their own.
//!
//! They lie where no processor has memory, so they collide with no host pointer and the host faults
//! on one. Each buffer sits in the middle of a huge slot: a pointer that an array section has moved
//! outside its buffer still names it.

#![forbid(unsafe_code)]

use ompzc_plugin_api::{Error, ErrorKind, Result};
use parking_lot::Mutex;
use std::ops::Range;

const SPACE: Range<u64> = 1 << 62..1 << 63;
const SLOT_BYTES: u64 = 1 << 40;
pub const MAX_BLOCK_BYTES: u64 = SLOT_BYTES / 4;

struct Slots {
    next: u64,
    vacant: Vec<u64>,
}

/// One for the process, so that an address of one device is not valid on another.
static SLOTS: Mutex<Slots> = Mutex::new(Slots { next: SPACE.start, vacant: Vec::new() });

/// An address that is reserved until it is dropped.
pub struct SyntheticAddress(u64);

impl SyntheticAddress {
    pub fn reserve() -> Result<Self> {
        let mut slots = SLOTS.lock();
        if let Some(address) = slots.vacant.pop() {
            return Ok(Self(address));
        }
        let address = block_start(slots.next)
            .ok_or_else(|| Error::new(ErrorKind::OutOfMemory, "too many buffers are in use"))?;
        slots.next += SLOT_BYTES;
        Ok(Self(address))
    }

    pub fn address(&self) -> u64 {
        self.0
    }
}

impl Drop for SyntheticAddress {
    fn drop(&mut self) {
        SLOTS.lock().vacant.push(self.0);
    }
}

/// Where the buffer that `address` was derived from starts; `None` for a real address.
pub fn block_start(address: u64) -> Option<u64> {
    SPACE.contains(&address).then_some(address / SLOT_BYTES * SLOT_BYTES + SLOT_BYTES / 2)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_displaced_pointer_still_names_its_buffer() {
        let (first, second) =
            (SyntheticAddress::reserve().unwrap(), SyntheticAddress::reserve().unwrap());
        assert_ne!(first.address(), second.address());
        for start in [first.address(), second.address()] {
            for address in [start, start - (5 << 30), start + MAX_BLOCK_BYTES] {
                assert_eq!(block_start(address), Some(start));
            }
        }
        assert_eq!(block_start(&raw const first as u64), None);
    }
}
