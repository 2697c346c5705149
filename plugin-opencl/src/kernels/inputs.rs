//! Evaluates an image's formulas for one launch.

use super::plan::Need;
use crate::driver_queue::DriverQueue;
use crate::memory::Memory;
use ompzc_loader::opencl_image::formula::{Formula, Inputs};
use ompzc_plugin_api::{Argument, Result};

/// A formula is a tree, so it repeats its loads, and each may be a wait for the device.
const REMEMBERED_LOADS: usize = 8;

#[derive(Clone, Copy)]
struct Load {
    address: u64,
    bytes: u32,
    value: u64,
}

pub struct LaunchInputs<'a> {
    memory: &'a Memory,
    queue: &'a mut DriverQueue,
    arguments: &'a [Argument],
    globals: u64,
    need: Need,
    loads: [Option<Load>; REMEMBERED_LOADS],
    outcome: Result<()>,
}

impl<'a> LaunchInputs<'a> {
    /// # Safety
    /// The formulas will be those of the kernel that the queue runs next, with these arguments.
    pub unsafe fn new(
        memory: &'a Memory,
        queue: &'a mut DriverQueue,
        arguments: &'a [Argument],
        globals: u64,
    ) -> Self {
        let loads = [None; REMEMBERED_LOADS];
        Self { memory, queue, arguments, globals, need: Need::IfFree, loads, outcome: Ok(()) }
    }

    pub fn evaluate(&mut self, formula: &Formula, need: Need) -> Option<u64> {
        self.need = need;
        formula.evaluate(self)
    }

    /// Fails if the driver did, during any load.
    pub fn into_outcome(self) -> Result<()> {
        self.outcome
    }
}

impl Inputs for LaunchInputs<'_> {
    fn argument(&mut self, index: usize) -> Option<u64> {
        self.arguments.get(index).map(|argument| argument.value)
    }

    fn globals(&mut self) -> Option<u64> {
        Some(self.globals)
    }

    fn load(&mut self, address: u64, bytes: u32) -> Option<u64> {
        let mut known = self.loads.iter().flatten();
        if let Some(load) = known.find(|load| (load.address, load.bytes) == (address, bytes)) {
            return Some(load.value);
        }
        self.outcome.as_ref().ok().filter(|_| self.need != Need::WithoutLoads)?;
        let may_wait = self.need == Need::WorthWaiting;
        // SAFETY: a formula loads only what its kernel does, and `new`'s caller runs that one next.
        let read = unsafe { self.memory.peek(self.queue, address, bytes as usize, may_wait) };
        let value = read.map_err(|cause| self.outcome = Err(cause)).ok()??;
        self.loads.rotate_right(1);
        self.loads[0] = Some(Load { address, bytes, value });
        Some(value)
    }
}
