//! A queue's scratch block. The queue runs its launches in order, so each has the block to itself.

use super::{records, warn};
use crate::memory::{Memory, OwnedBlock};
use crate::queue::Queue;
use ompzc_loader::opencl_image::scratch::{self as layout, Needs};
use ompzc_plugin_api::{Direction, Error, ErrorKind, Result, Transfer};

#[derive(Default)]
pub struct Scratch {
    block: Option<OwnedBlock>,
    bytes: u64,
    /// A launch that may have printed or failed has not been looked at yet.
    unread: bool,
}

impl Scratch {
    /// The address of a block of at least `bytes`, for the next launch.
    pub(super) fn lend(
        memory: &Memory,
        queue: &mut Queue,
        needs: Needs,
        bytes: u64,
    ) -> Result<u64> {
        let address = match queue.scratch.address() {
            Some(address) if bytes <= queue.scratch.bytes => address,
            _ => Self::replace(memory, queue, bytes)?,
        };
        queue.scratch.unread |= needs.reports;
        Ok(address)
    }

    fn address(&self) -> Option<u64> {
        Some(self.block.as_ref()?.address().next_multiple_of(layout::ALIGNMENT))
    }

    fn replace(memory: &Memory, queue: &mut Queue, bytes: u64) -> Result<u64> {
        Self::finish(memory, queue)?;
        queue.scratch = Self::default();
        let bytes = bytes.max(layout::TEAMS_AT + (1 << 20));
        let block = memory.allocate_owned(bytes.saturating_add(layout::ALIGNMENT))?;
        let address = block.address().next_multiple_of(layout::ALIGNMENT);
        // SAFETY: the range is the start of the new block.
        unsafe { memory.fill(queue, address, layout::RECORDS_AT, 0) }?;
        queue.scratch = Self { block: Some(block), bytes, unread: false };
        Ok(address)
    }

    /// Waits for the queue, prints what its kernels printed, and fails if one of them did.
    #[inline]
    pub fn finish(memory: &Memory, queue: &mut Queue) -> Result<()> {
        match queue.scratch.address() {
            Some(address) if std::mem::take(&mut queue.scratch.unread) => {
                Self::report(memory, queue, address)
            }
            _ => queue.finish(),
        }
    }

    fn report(memory: &Memory, queue: &mut Queue, address: u64) -> Result<()> {
        let status = read(memory, queue, address, layout::STATUS_BYTES)?;
        if status.iter().all(|&byte| byte == 0) {
            return Ok(());
        }
        let word =
            |at: u64| status[at as usize..].first_chunk().map_or(0, |&it| u32::from_le_bytes(it));
        let printed = u64::from(word(layout::PRINTED_AT)).min(layout::RECORDS_BYTES);
        let text = records::format(&read(memory, queue, address + layout::RECORDS_AT, printed)?);
        records::print(&text.output);
        if word(layout::OVERFLOWED_AT) != 0 {
            let limit = layout::RECORDS_BYTES >> 20;
            warn(format_args!("a kernel printed more than its {limit} MiB; the rest is lost"));
        }
        if word(layout::FAILED_AT) != 0 {
            // Its tickets may be anywhere.
            queue.scratch = Self::default();
            let why = text.first_complaint.unwrap_or_else(|| "it failed".into());
            return Err(Error::new(
                ErrorKind::Failed,
                format!("a kernel stopped: {}", why.trim_end()),
            ));
        }
        // SAFETY: the range is the start of the block.
        unsafe { memory.fill(queue, address, layout::STATUS_BYTES, 0) }?;
        queue.finish()
    }
}

fn read(memory: &Memory, queue: &mut Queue, source: u64, bytes: u64) -> Result<Vec<u8>> {
    let mut data = vec![0; bytes as usize];
    let transfer = Transfer {
        direction: Direction::DeviceToHost,
        destination: data.as_mut_ptr() as u64,
        source,
        bytes,
    };
    // SAFETY: callers name a range of the block, and `data` outlives the wait.
    let started = if bytes > 0 { unsafe { memory.copy(queue, &transfer) } } else { Ok(()) };
    started.and(queue.finish()).map(|()| data)
}
