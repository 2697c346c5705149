//! Sends a launch's numbers through the scratch block, for a kernel with too many parameters.

use crate::memory::Memory;
use crate::queue::Queue;
use ompzc_loader::opencl_image::scratch::NUMBERS_AT;
use ompzc_plugin_api::{Direction, Result, Transfer};

/// A queue's lists of numbers. Each is the source of a copy, and so is kept until the queue is finished.
#[derive(Default)]
pub struct Numbers {
    sent: Vec<Vec<u64>>,
    spare: Vec<Vec<u64>>,
}

impl Numbers {
    /// A list to fill, with whatever an earlier launch left in it.
    pub(super) fn take(&mut self) -> Vec<u64> {
        self.spare.pop().unwrap_or_default()
    }

    /// # Safety
    /// `scratch` is the queue's scratch block, and has room for the list.
    pub(super) unsafe fn send(
        memory: &Memory,
        queue: &mut Queue,
        scratch: u64,
        list: Vec<u64>,
    ) -> Result<()> {
        let transfer = Transfer {
            direction: Direction::HostToDevice,
            destination: scratch + NUMBERS_AT,
            source: list.as_ptr() as u64,
            bytes: size_of_val(list.as_slice()) as u64,
        };
        // SAFETY: the caller's promise, and the list is kept below.
        let outcome = unsafe { memory.copy(queue, &transfer) };
        queue.numbers.sent.push(list);
        outcome
    }

    /// The queue has finished.
    pub fn recycle(&mut self) {
        self.spare.append(&mut self.sent);
    }
}
