//! Copies between memories that no one command joins, through two pinned buffers: one fills while
//! the other drains.

use super::allocator::Memory;
use super::block::{Block, Request};
use super::choice::Backend;
use super::transfer::{Place, copy_here};
use crate::driver_queue::DriverQueue;
use ompzc_plugin_api::{MemoryKind, Result};

/// Large enough that a command's own cost vanishes, and small enough that the overlap starts soon.
const PART_BYTES: usize = 4 << 20;

impl Memory {
    /// Returns when the copy has ended. The queue is idle.
    ///
    /// # Safety
    /// As for [`Self::copy`]. Neither place is `Mapped`.
    pub(super) unsafe fn copy_staged(
        &self,
        queue: &mut DriverQueue,
        (to, from): (Place, Place),
        bytes: usize,
    ) -> Result<()> {
        let mut slot = self.staging.lock();
        let block = match &mut *slot {
            Some(block) => block,
            None => {
                let (backend, bytes) = (Backend::Pinned, 2 * PART_BYTES as u64);
                let request = Request { backend, kind: MemoryKind::Host, bytes };
                slot.insert(Block::from_driver(self.session()?, &self.features, request)?)
            }
        };
        let parts = bytes.div_ceil(PART_BYTES);
        let buffer = |part: usize| Place::Host(block.pointer()).skip(part % 2 * PART_BYTES);
        let size = |part: usize| (bytes - part * PART_BYTES).min(PART_BYTES);
        for step in 0..=parts {
            let fill =
                (step < parts).then(|| (buffer(step), from.skip(step * PART_BYTES), size(step)));
            let drain =
                step.checked_sub(1).map(|it| (to.skip(it * PART_BYTES), buffer(it), size(it)));
            // SAFETY: one end of each is within the caller's ranges, and the other is a buffer that
            // this thread has until the wait, which happens on every path.
            unsafe { self.overlap(queue, [fill, drain].into_iter().flatten()) }
                .and(queue.finish())?;
        }
        Ok(())
    }

    /// Starts the device's copies, and does the host's meanwhile.
    ///
    /// # Safety
    /// As for [`Self::copy`], for each. They are independent.
    unsafe fn overlap(
        &self,
        queue: &mut DriverQueue,
        copies: impl Iterator<Item = (Place, Place, usize)>,
    ) -> Result<()> {
        let mut on_host = None;
        for copy in copies {
            match copy {
                (Place::Host(to), Place::Host(from), bytes) => on_host = Some((to, from, bytes)),
                // SAFETY: the caller vouches for both ranges.
                (to, from, bytes) => unsafe { self.copy_between(queue, to, from, bytes) }?,
            }
        }
        queue.start()?;
        // SAFETY: the caller vouches for both ranges.
        on_host.inspect(|&(to, from, bytes)| unsafe { copy_here(to, from, bytes) });
        Ok(())
    }
}
