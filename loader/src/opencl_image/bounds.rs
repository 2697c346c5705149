//! What a kernel that checks its accesses shares with the host.
//!
//! Each launch gets a table of u64 words, as one more argument after the region's own. The host says
//! in it what each pointer may reach, and the kernel leaves its first bad access there.

use serde::{Deserialize, Serialize};

/// Names the whole buffer of an image's variables, with its heap, as if that were one global.
pub const ALL_VARIABLES: &str = "__ompzc_all_variables";

/// The words of a [`Fault`], which start as zero.
pub const FAULT_WORDS: usize = 5;
/// The size of [`ALL_VARIABLES`] in the kernel's own image.
pub const GLOBALS_BYTES_AT: usize = FAULT_WORDS;
/// The number of intervals, and the word at which they start. Each has three words: the last pointer
/// that it applies to, and the start and size of what that may reach. They are in order and cover all
/// addresses. Only a kernel that follows stored pointers reads them.
pub const INTERVAL_COUNT_AT: usize = GLOBALS_BYTES_AT + 1;
pub const INTERVALS_AT: usize = INTERVAL_COUNT_AT + 1;
/// Two words for each parameter: the start of what it may reach, as an offset from its value, and
/// the size. A plain buffer's address is known only inside the kernel.
pub const PARAMETERS_AT: usize = INTERVALS_AT + 1;

/// An origin below this is the index of a parameter. From here on it is one of [`Checks::variables`].
pub const FIRST_VARIABLE: u64 = 1 << 16;
/// The origin of a pointer that only its value identifies.
pub const STORED: u64 = u32::MAX as u64;

/// What the numbers in a [`Fault`] stand for.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Checks {
    pub sites: Vec<Site>,
    /// The symbol and size of each variable that a kernel accesses by name.
    pub variables: Vec<(String, u64)>,
}

/// An access in the source.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Site {
    /// `file:line` where it is written, then of each call through which it was inlined.
    pub lines: Vec<String>,
    pub writes: bool,
    /// The size of an element, if the access is to a vector of them. Otherwise 0.
    pub lane_bytes: u64,
}

/// A bad access, which the kernel has left out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Fault {
    /// An index of [`Checks::sites`].
    pub site: usize,
    /// Where the pointer came from.
    pub origin: u64,
    /// The value that it had there, in the kernel.
    pub pointer: u64,
    /// From `pointer` to the access.
    pub offset: i64,
    pub bytes: u64,
}

impl Fault {
    /// The first word is one more than the site.
    pub fn read([site, origin, pointer, address, bytes]: [u64; FAULT_WORDS]) -> Option<Self> {
        let (site, offset) = (site.checked_sub(1)? as usize, address.wrapping_sub(pointer) as i64);
        Some(Self { site, origin, pointer, offset, bytes })
    }
}
