//! Host-visible memory on a device that has only coarse-grained SVM.
//!
//! The program may touch such a block at any time, so it is mapped except while a kernel that
//! reaches it runs (OpenCL 3.0, 5.6.1). That kernel holds the block's lock from the unmap until the
//! block is mapped again. So it excludes only the kernels and copies that use one of its blocks.

use super::block::Block;
use crate::driver_queue::DriverQueue;
use ompzc_plugin_api::Result;
use parking_lot::MutexGuard;
use std::sync::Arc;

/// Locks the blocks, in the order of their addresses so that two threads cannot deadlock.
pub fn lock(blocks: &mut Vec<Arc<Block>>) -> Vec<(&Block, MutexGuard<'_, bool>)> {
    blocks.sort_unstable_by_key(|block| block.address);
    blocks.dedup_by_key(|block| block.address);
    blocks.iter().map(|block| (&**block, block.is_mapped_now.lock())).collect()
}

/// Runs `work` with `blocks` unmapped, and waits until they are mapped again.
pub fn while_unmapped(
    queue: &mut DriverQueue,
    mut blocks: Vec<Arc<Block>>,
    work: impl FnOnce(&mut DriverQueue) -> Result<()>,
) -> Result<()> {
    // The host should not go without its memory while earlier commands run.
    queue.finish()?;
    let mut locked = lock(&mut blocks);
    let mut outcome = (locked.iter_mut())
        .try_for_each(|(block, is_mapped)| block.set_mapped(queue, is_mapped, false))
        .and_then(|()| work(queue));
    // Whatever failed, every block that was unmapped has to come back.
    for (block, is_mapped) in &mut locked {
        outcome = outcome.and(block.set_mapped(queue, is_mapped, true));
    }
    outcome.and(queue.finish())
}
