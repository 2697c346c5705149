//! Host-visible memory on a device that has only coarse-grained SVM.
//!
//! The program may touch such a block at any time, so it is mapped except while a kernel that
//! reaches it runs. Hand-overs take turns, and each ends with its blocks mapped again: a thread
//! whose kernel has finished never finds a block unmapped on account of that kernel.

use super::block::Block;
use crate::error::driver_call;
use crate::queue::Queue;
use ompzc_plugin_api::Result;
use opencl_sys as cl;
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use parking_lot::{Mutex, MutexGuard};
use std::collections::HashSet;
use std::ptr::{null, null_mut};
use std::sync::Arc;

#[derive(Default)]
pub struct HandOver(Mutex<State>);

#[derive(Default)]
pub struct State {
    /// For mapping and unmapping outside any launch.
    queue: Queue,
    /// A block leaves when it is freed, though a launch that is being prepared may still hold it.
    mapped: HashSet<u64>,
}

impl HandOver {
    /// Gives a new block to the host.
    pub fn adopt(&self, context: &Context, block: &Block) -> Result<()> {
        let mut state = self.0.lock();
        map(state.queue.for_work(context)?, block)?;
        state.queue.finish()?;
        state.mapped.insert(block.address);
        Ok(())
    }

    /// Takes a block from the host for good.
    pub fn retire(&self, context: &Context, block: &Block) -> Result<()> {
        let mut state = self.0.lock();
        if state.mapped.remove(&block.address) {
            unmap(state.queue.for_work(context)?, block)?;
        }
        state.queue.finish()
    }

    /// Every block stays with the host while the guard lives.
    pub fn keep_mapped(&self) -> MutexGuard<'_, State> {
        self.0.lock()
    }

    /// Runs `work` with `blocks` on the device, and waits until the host has them back.
    pub fn lend(
        &self,
        context: &Context,
        queue: &mut Queue,
        blocks: &[&Arc<Block>],
        work: impl FnOnce(&CommandQueue) -> Result<()>,
    ) -> Result<()> {
        // The host should not go without its memory while earlier commands run.
        queue.finish()?;
        let state = self.0.lock();
        let commands = queue.for_work(context)?;
        let mut lent = Vec::new();
        let outcome = (blocks.iter().filter(|block| state.mapped.contains(&block.address)))
            .try_for_each(|&block| unmap(commands, block).map(|()| lent.push(block)))
            .and_then(|()| work(commands));
        // Whatever failed, every block that was unmapped has to come back.
        let returned: Vec<_> = lent.iter().map(|block| map(commands, block)).collect();
        let finished = queue.finish();
        outcome.and(returned.into_iter().collect::<Result<()>>()).and(finished)
    }
}

fn map(queue: &CommandQueue, block: &Block) -> Result<()> {
    let (access, bytes) = (cl::CL_MAP_READ | cl::CL_MAP_WRITE, block.bytes as usize);
    let (queue, start) = (queue.get(), block.pointer());
    driver_call!(clEnqueueSVMMap(queue, cl::CL_FALSE, access, start, bytes, 0, null(), null_mut()))
}

fn unmap(queue: &CommandQueue, block: &Block) -> Result<()> {
    driver_call!(clEnqueueSVMUnmap(queue.get(), block.pointer(), 0, null(), null_mut()))
}
