//! The block of device memory that a launch works in, and in which its kernel prints and fails.
//! The loader owns its layout.

use super::records;
use crate::driver_queue::DriverQueue;
use crate::error::{not_retryable, warn};
use crate::memory::{Memory, OwnedBlock};
use ompzc_loader::opencl_image::scratch as layout;
use ompzc_plugin_api::{Direction, Error, ErrorKind, KERNEL_STOPPED, Result, Transfer};
use std::sync::LazyLock;

/// Enough for most launches, so that the block seldom grows.
const MIN_BYTES: u64 = layout::TEAMS_AT + (1 << 20);

pub struct Scratch {
    block: OwnedBlock,
    bytes: u64,
    /// The host's copy of the status words. It is the target of a queued copy, so it must not move,
    /// and a `Box` would claim unique access each time that it is moved.
    status: Vec<u8>,
}

impl Scratch {
    /// The block is ready for the later commands of `queue`, and must outlive those so far.
    pub fn new(memory: &Memory, queue: &mut DriverQueue, bytes: u64) -> Result<Self> {
        let bytes = bytes.max(MIN_BYTES);
        memory.make_room_for_scratch(bytes);
        let block = memory.allocate_owned(bytes.saturating_add(layout::ALIGNMENT))?;
        let scratch = Self { block, bytes, status: vec![0; layout::STATUS_BYTES as usize] };
        // A fill of the process's own heap would wait for the queue's earlier work.
        static ZEROS: LazyLock<Vec<u8>> = LazyLock::new(|| vec![0; layout::RECORDS_AT as usize]);
        let transfer = Transfer {
            direction: Direction::HostToDevice,
            destination: scratch.address(),
            source: ZEROS.as_ptr() as u64,
            bytes: layout::RECORDS_AT,
        };
        // SAFETY: the source is a static, and the destination is the start of the new block.
        unsafe { memory.copy(queue, &transfer) }?;
        Ok(scratch)
    }

    pub fn address(&self) -> u64 {
        self.block.address().next_multiple_of(layout::ALIGNMENT)
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn is_small(&self) -> bool {
        self.bytes == MIN_BYTES
    }

    /// Queues the copy that [`Self::report`] reads.
    ///
    /// # Safety
    /// `self` is not dropped, and `report` is not called, until the copy has ended.
    pub unsafe fn fetch_status(&mut self, memory: &Memory, queue: &mut DriverQueue) -> Result<()> {
        let transfer = download(self.address(), &mut self.status);
        // SAFETY: `self` owns both ends, and the caller keeps it.
        unsafe { memory.copy(queue, &transfer) }
    }

    /// Prints what the kernels printed, and fails if one of them did. After a success the block is
    /// as good as new. No unfinished command uses it.
    pub fn report(&self, memory: &Memory, queue: &mut DriverQueue) -> Result<()> {
        if self.status.iter().all(|&byte| byte == 0) {
            return Ok(());
        }
        let printed = u64::from(self.word(layout::PRINTED_AT)).min(layout::RECORDS_BYTES);
        let mut bytes = vec![0; printed as usize];
        let transfer = download(self.address() + layout::RECORDS_AT, &mut bytes);
        // SAFETY: the device's ranges lie in the block, and `bytes` outlives the wait.
        let queued = unsafe {
            (memory.copy(queue, &transfer))
                .and_then(|()| memory.fill(queue, self.address(), layout::STATUS_BYTES, 0))
        };
        queued.and(queue.finish()).map_err(not_retryable)?;

        let text = records::format(&bytes);
        records::print(&text.output);
        if self.word(layout::OVERFLOWED_AT) != 0 {
            let limit = layout::RECORDS_BYTES >> 20;
            warn(format_args!("a kernel printed more than its {limit} MiB; the rest is lost"));
        }
        if self.word(layout::FAILED_AT) == 0 {
            return Ok(());
        }
        let why = text.abort_message.unwrap_or_else(|| "it failed".into());
        Err(Error::new(ErrorKind::Failed, format!("{KERNEL_STOPPED}: {}", why.trim_end())))
    }

    fn word(&self, at: u64) -> u32 {
        self.status[at as usize..].first_chunk().map_or(0, |&word| u32::from_le_bytes(word))
    }
}

fn download(source: u64, into: &mut Vec<u8>) -> Transfer {
    let (destination, bytes) = (into.as_mut_ptr() as u64, into.len() as u64);
    Transfer { direction: Direction::DeviceToHost, destination, source, bytes }
}
