//! Checked little-endian reads from a record.

use crate::{Error, Result};

/// Bytes, and what to call them in an error.
#[derive(Clone, Copy)]
pub(crate) struct Fields<'a> {
    pub bytes: &'a [u8],
    pub what: &'static str,
}

impl<'a> Fields<'a> {
    pub fn new(bytes: &'a [u8], what: &'static str) -> Self {
        Self { bytes, what }
    }

    pub fn range(self, offset: u64, len: u64) -> Result<&'a [u8]> {
        slice(self.bytes, offset, len).ok_or(Error::OutOfBounds { what: self.what })
    }

    pub fn c_string(self, offset: u64) -> Result<&'a [u8]> {
        c_string(self.bytes, offset).ok_or(Error::OutOfBounds { what: self.what })
    }

    fn array<const N: usize>(self, offset: u64) -> Result<[u8; N]> {
        let mut array = [0; N];
        array.copy_from_slice(self.range(offset, N as u64)?);
        Ok(array)
    }

    pub fn u16(self, offset: u64) -> Result<u16> {
        self.array(offset).map(u16::from_le_bytes)
    }

    pub fn u32(self, offset: u64) -> Result<u32> {
        self.array(offset).map(u32::from_le_bytes)
    }

    pub fn u64(self, offset: u64) -> Result<u64> {
        self.array(offset).map(u64::from_le_bytes)
    }
}

pub(crate) fn slice(bytes: &[u8], offset: u64, len: u64) -> Option<&[u8]> {
    bytes.get(usize::try_from(offset).ok()?..)?.get(..usize::try_from(len).ok()?)
}

pub(crate) fn c_string(bytes: &[u8], offset: u64) -> Option<&[u8]> {
    let tail = bytes.get(usize::try_from(offset).ok()?..)?;
    std::ffi::CStr::from_bytes_until_nul(tail).ok().map(|text| text.to_bytes())
}
