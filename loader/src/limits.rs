//! Limits far above real use. A table can refer to the same bytes many times, so without them a small
//! file could cost any amount of time and memory.

use crate::{Error, Result};

/// Of a descriptor, and of a container.
pub const IMAGES: usize = 256;
/// Of all the names in one table together.
pub const NAME_BYTES: usize = 64 << 20;
/// Of the keys and values in a container.
pub const CONTAINER_STRINGS: usize = 256;
/// Of the segments of an ELF file, and of its sections with offload data.
pub const ELF_PARTS: usize = 256;

pub(crate) fn check(what: &'static str, found: usize, limit: usize) -> Result<()> {
    if found > limit { Err(Error::Limit { what, limit }) } else { Ok(()) }
}

/// Copies names, for as long as they stay within [`NAME_BYTES`].
#[derive(Default)]
pub(crate) struct Names(usize);

impl Names {
    pub fn own(&mut self, name: &[u8]) -> Result<String> {
        self.0 += name.len();
        check("bytes of names", self.0, NAME_BYTES)?;
        Ok(String::from_utf8_lossy(name).into_owned())
    }
}
