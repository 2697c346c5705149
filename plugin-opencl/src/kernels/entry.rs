//! One of the driver's kernels, and the arguments that it holds.

use super::plan::Range;
use crate::error::driver_call;
use crate::memory::Binding;
use crate::owned::Owned;
use ompzc_plugin_api::{Argument, Result};
use opencl3::command_queue::CommandQueue;
use opencl3::event::Event;
use opencl3::kernel::Kernel;
use std::ptr::{null, null_mut};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Value {
    Pointer(Argument),
    Number(u64),
}

pub struct Entry {
    kernel: Owned<Kernel>,
    /// What the driver was last given for each value.
    held: Vec<Option<Value>>,
}

impl Entry {
    pub fn new(kernel: Owned<Kernel>) -> Self {
        Self { kernel, held: Vec::new() }
    }

    /// Without offsets an address is all that the driver keeps, so one that it has is not set again.
    pub fn set_arguments(
        &mut self,
        binding: &mut Binding<'_>,
        with_offsets: bool,
        values: impl Iterator<Item = Value>,
    ) -> Result<()> {
        let mut index = 0;
        for (place, value) in values.enumerate() {
            if place == self.held.len() {
                self.held.push(None);
            }
            let has_offset = with_offsets && matches!(value, Value::Pointer(_));
            if self.held[place].take() != Some(value) || has_offset {
                self.set(binding, index, value, has_offset)?;
            }
            self.held[place] = Some(value);
            index += 1 + u32::from(has_offset);
        }
        Ok(())
    }

    fn set(
        &mut self,
        binding: &mut Binding<'_>,
        index: u32,
        value: Value,
        has_offset: bool,
    ) -> Result<()> {
        match value {
            Value::Number(number) => self.set_number(index, number),
            Value::Pointer(argument) => {
                // SAFETY: the kernel is live, and `&mut self` keeps it to this thread.
                let offset = unsafe { binding.set_pointer(self.kernel.get(), index, argument) }?;
                if has_offset { self.set_number(index + 1, offset as u64) } else { Ok(()) }
            }
        }
    }

    fn set_number(&mut self, index: u32, number: u64) -> Result<()> {
        let (bytes, value) = (size_of_val(&number), (&raw const number).cast());
        driver_call!(clSetKernelArg(self.kernel.get(), index, bytes, value))
    }

    pub fn declare(&mut self, binding: &mut Binding<'_>, stored_pointers: bool) -> Result<()> {
        // SAFETY: as for `set`.
        unsafe { binding.declare(self.kernel.get(), stored_pointers) }
    }

    /// With `watched`, it also starts the kernel and returns its event.
    pub fn enqueue(
        &mut self,
        queue: &CommandQueue,
        range: &Range,
        watched: bool,
    ) -> Result<Option<Owned<Event>>> {
        let dimensions = range.global.iter().rposition(|&side| side > 1).unwrap_or(0) as u32 + 1;
        let sides = [range.offset, range.global, range.local].map(|all| all.map(|it| it as usize));
        let [offset, global, local] = sides.each_ref().map(|all| all.as_ptr());
        let (queue, kernel, mut event) = (queue.get(), self.kernel.get(), null_mut());
        let place = if watched { &raw mut event } else { null_mut() };
        driver_call!(clEnqueueNDRangeKernel(
            queue,
            kernel,
            dimensions,
            offset,
            global,
            local,
            0,
            null(),
            place
        ))?;
        let event = watched.then(|| Owned::new(Event::new(event)));
        if watched {
            driver_call!(clFlush(queue))?;
        }
        Ok(event)
    }
}
