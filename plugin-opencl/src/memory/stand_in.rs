//! Lets a kernel take a pinned block as an argument.
//!
//! No kernel may use a buffer while it is mapped, and a new map need not give the old address. So
//! the kernel gets a block of device memory in its place, with the bytes copied there, and those that
//! it changes copied back.

use super::allocator::{Memory, OwnedBlock};
use super::block::Block;
use super::coarse;
use crate::driver_queue::DriverQueue;
use ompzc_plugin_api::{Direction, Result, Transfer};
use std::sync::Arc;

#[derive(Default)]
pub struct StandIns(Vec<(Arc<Block>, OwnedBlock)>);

impl StandIns {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// What to add to an address in `pinned` to get that in its stand-in.
    pub fn shift_for(&mut self, memory: &Memory, pinned: Arc<Block>) -> Result<u64> {
        let known = self.0.iter().position(|(block, _)| Arc::ptr_eq(block, &pinned));
        let (index, start) = (known.unwrap_or(self.0.len()), pinned.address);
        if known.is_none() {
            let stand_in = memory.allocate_owned(pinned.bytes)?;
            self.0.push((pinned, stand_in));
        }
        Ok(self.0[index].1.address().wrapping_sub(start))
    }

    /// Runs `work` between the copies, and waits for all of it. Kernels that share a block take turns.
    pub fn around(
        self,
        memory: &Memory,
        queue: &mut DriverQueue,
        work: impl FnOnce(&mut DriverQueue) -> Result<()>,
    ) -> Result<()> {
        let mut blocks = self.0.iter().map(|(pinned, _)| Arc::clone(pinned)).collect();
        let _turn = coarse::lock(&mut blocks);
        let copy = |queue: &mut DriverQueue, direction, buffers: &mut [Vec<u8>]| {
            let mut pairs = self.0.iter().zip(buffers);
            let queued = pairs.try_for_each(|((pinned, stand_in), buffer)| {
                let (mut source, mut destination) =
                    (buffer.as_mut_ptr() as u64, stand_in.address());
                if direction == Direction::DeviceToHost {
                    std::mem::swap(&mut source, &mut destination);
                }
                let transfer = Transfer { direction, destination, source, bytes: pinned.bytes };
                // SAFETY: both sides have that size, and last until the wait, which happens on every path.
                unsafe { memory.copy(queue, &transfer) }
            });
            queued.and(queue.finish())
        };
        let snapshot = |(pinned, _): &(Arc<Block>, _)| {
            // SAFETY: a pinned block is the host's to read.
            unsafe { std::slice::from_raw_parts(pinned.pointer().cast(), pinned.bytes as usize) }
                .to_vec()
        };
        let mut before: Vec<Vec<u8>> = self.0.iter().map(snapshot).collect();
        let mut after = before.clone();
        copy(queue, Direction::HostToDevice, &mut before)?;
        work(queue).and(queue.finish())?;
        copy(queue, Direction::DeviceToHost, &mut after)?;
        // The program may have written other bytes of the block meanwhile.
        for (((pinned, _), before), after) in self.0.iter().zip(before).zip(after) {
            let bytes = before.into_iter().zip(after).enumerate();
            for (at, (_, new)) in bytes.filter(|(_, (old, new))| old != new) {
                // SAFETY: the byte lies in the block, which is the host's to write.
                unsafe { pinned.pointer().cast::<u8>().add(at).write(new) };
            }
        }
        Ok(())
    }
}
