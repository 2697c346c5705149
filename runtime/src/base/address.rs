//! Host and device addresses, as types that cannot be mixed up.

use std::fmt;

pub const POINTER_BYTES: u64 = 8;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HostAddr(pub u64);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DeviceAddr(pub u64);

impl HostAddr {
    pub fn of<T>(pointer: *const T) -> Self {
        Self(pointer as u64)
    }

    pub fn pointer<T>(self) -> *mut T {
        self.0 as *mut T
    }
}

impl DeviceAddr {
    pub fn plus(self, bytes: u64) -> Self {
        Self(self.0.wrapping_add(bytes))
    }
}

impl fmt::Display for HostAddr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

impl fmt::Display for DeviceAddr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

/// The bytes from `begin` up to, not including, `end`. An empty range still has its address.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct HostRange {
    pub begin: HostAddr,
    pub end: HostAddr,
}

impl HostRange {
    pub fn new(begin: HostAddr, bytes: u64) -> Self {
        Self { begin, end: HostAddr(begin.0.saturating_add(bytes)) }
    }

    pub fn bytes(self) -> u64 {
        self.end.0 - self.begin.0
    }

    pub fn is_empty(self) -> bool {
        self.begin == self.end
    }

    pub fn holds(self, address: HostAddr) -> bool {
        self.begin <= address && address < self.end
    }

    pub fn contains(self, other: Self) -> bool {
        self.begin <= other.begin && other.end <= self.end
    }

    /// Empty when the two have no byte in common.
    pub fn intersection(self, other: Self) -> Self {
        let begin = self.begin.max(other.begin);
        Self { begin, end: self.end.min(other.end).max(begin) }
    }

    /// The smallest range that contains both.
    pub fn hull(self, other: Self) -> Self {
        Self { begin: self.begin.min(other.begin), end: self.end.max(other.end) }
    }
}

impl fmt::Display for HostRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes at {}", self.bytes(), self.begin)
    }
}
