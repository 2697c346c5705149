//! The descriptor that an executable or shared library passes to `__tgt_register_lib`.

use crate::entry::{Entry, read_entries};
use crate::fields::Fields;
use crate::{Error, Memory, Result, limits};

const RECORD_BYTES: u64 = 32;

pub struct Descriptor<'a> {
    /// Each image's payload, without its container.
    pub images: Vec<&'a [u8]>,
    pub entries: Vec<Entry>,
}

impl<'a> Descriptor<'a> {
    pub fn read(memory: &'a impl Memory, address: u64) -> Result<Self> {
        let descriptor = record(memory, address, RECORD_BYTES, "the offload descriptor")?;
        limits::check("device images", descriptor.u32(0)? as usize, limits::IMAGES)?;
        let list_bytes = u64::from(descriptor.u32(0)?) * RECORD_BYTES;
        let list = record(memory, descriptor.u64(8)?, list_bytes, "the list of device images")?;
        let images = (0..list_bytes)
            .step_by(RECORD_BYTES as usize)
            .map(|at| between(memory, list.u64(at)?, list.u64(at + 8)?, "a device image"))
            .collect::<Result<_>>()?;
        let table = between(memory, descriptor.u64(16)?, descriptor.u64(24)?, "the entry table")?;
        Ok(Self { images, entries: read_entries(table, memory)? })
    }
}

fn record<'a>(
    memory: &'a impl Memory,
    address: u64,
    len: u64,
    what: &'static str,
) -> Result<Fields<'a>> {
    // An empty list may have any address, null included.
    let bytes = if len == 0 { Some(&[][..]) } else { memory.bytes(address, len) };
    bytes.map(|bytes| Fields::new(bytes, what)).ok_or(Error::OutOfBounds { what })
}

fn between<'a>(
    memory: &'a impl Memory,
    begin: u64,
    end: u64,
    what: &'static str,
) -> Result<&'a [u8]> {
    let len = end.checked_sub(begin).ok_or(Error::OutOfBounds { what })?;
    Ok(record(memory, begin, len, what)?.bytes)
}
