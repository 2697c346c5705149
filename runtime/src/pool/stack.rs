//! A range of addresses handed out from both ends, and taken back to a mark.

use super::placement::Placement;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum End {
    Low,
    High,
}

/// How far one end had come.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Mark {
    end: End,
    address: u64,
}

#[derive(Debug, Clone)]
pub struct Stack {
    low: u64,
    high: u64,
    capacity: u64,
    peak: u64,
}

impl Stack {
    pub fn new(start: u64, capacity: u64) -> Self {
        Self { low: start, high: start + capacity, capacity, peak: 0 }
    }

    /// `None` if the two ends would cross.
    #[inline]
    pub fn push(&mut self, end: End, placement: Placement) -> Option<u64> {
        let last_start = self.high.checked_sub(placement.bytes)?;
        let address = match end {
            End::Low => placement.within(self.low),
            End::High => last_start.checked_sub(
                last_start.wrapping_sub(placement.offset) & (placement.alignment - 1),
            )?,
        };
        if address < self.low || address > last_start {
            return None;
        }
        match end {
            End::Low => self.low = address + placement.bytes,
            End::High => self.high = address,
        }
        self.peak = self.peak.max(self.used());
        Some(address)
    }

    pub fn mark(&self, end: End) -> Mark {
        Mark { end, address: if end == End::Low { self.low } else { self.high } }
    }

    /// Takes back all that its end handed out since the mark.
    pub fn pop_to(&mut self, mark: Mark) {
        match mark.end {
            End::Low => self.low = self.low.min(mark.address),
            End::High => self.high = self.high.max(mark.address),
        }
    }

    pub fn capacity(&self) -> u64 {
        self.capacity
    }

    pub fn used(&self) -> u64 {
        self.capacity - (self.high - self.low)
    }

    pub fn peak(&self) -> u64 {
        self.peak
    }
}
