//! One of the driver's kernels, and the arguments that it holds.

use super::plan::Range;
use crate::error::{DriverResult, driver_call};
use crate::memory::{Binding, Declared};
use crate::owned::Owned;
use ompzc_plugin_api::{Argument, Result};
use opencl_sys::{cl_command_queue, cl_event};
use opencl3::device::Device;
use opencl3::kernel::Kernel;
use opencl3::program::Program;
use std::ptr::null;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Value {
    Pointer(Argument),
    Number(u64),
}

/// How a launch's values reach the kernel.
pub enum Passing<'a> {
    /// Each is one parameter.
    Plain,
    /// A pointer is two parameters: a base and an offset from it.
    WithOffsets,
    /// Only the pointers' bases are parameters. Their offsets and the numbers are collected here,
    /// one for each value.
    Apart(&'a mut Vec<u64>),
}

pub struct Entry {
    kernel: Owned<Kernel>,
    /// The largest work-group that the driver allows it.
    pub max_group: u64,
    /// What the driver was last given for each value.
    held: Vec<Option<Value>>,
    declared: Declared,
}

impl Entry {
    pub fn create(program: &Program, name: &str, device: &Device) -> Result<Self> {
        let kernel = Owned::new(Kernel::create(program, name).during("clCreateKernel")?);
        let limit = kernel.get_work_group_size(device.id()).during("clGetKernelWorkGroupInfo")?;
        Ok(Self {
            kernel,
            max_group: limit.max(1) as u64,
            held: Vec::new(),
            declared: Declared::default(),
        })
    }

    pub fn set_arguments(
        &mut self,
        binding: &mut Binding<'_>,
        passing: Passing<'_>,
        values: impl Iterator<Item = Value>,
    ) -> Result<()> {
        let with_offsets = match passing {
            Passing::Plain => false,
            Passing::WithOffsets => true,
            Passing::Apart(numbers) => return self.set_apart(binding, numbers, values),
        };
        let mut index = 0;
        for (place, value) in values.enumerate() {
            if place == self.held.len() {
                self.held.push(None);
            }
            let has_offset = with_offsets && matches!(value, Value::Pointer(_));
            // Without offsets an address is all that the driver keeps, so it need not be set again.
            if self.held[place].take() != Some(value) || has_offset {
                self.set(binding, index, value, has_offset)?;
            }
            self.held[place] = Some(value);
            index += 1 + u32::from(has_offset);
        }
        Ok(())
    }

    fn set_apart(
        &mut self,
        binding: &mut Binding<'_>,
        numbers: &mut Vec<u64>,
        values: impl Iterator<Item = Value>,
    ) -> Result<()> {
        numbers.clear();
        let mut index = 0;
        for value in values {
            numbers.push(match value {
                Value::Number(number) => number,
                Value::Pointer(argument) => {
                    index += 1;
                    self.set_pointer(binding, index - 1, argument)?
                }
            });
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
                let offset = self.set_pointer(binding, index, argument)?;
                if has_offset { self.set_number(index + 1, offset) } else { Ok(()) }
            }
        }
    }

    /// Returns the offset that the kernel must add.
    fn set_pointer(&mut self, binding: &mut Binding<'_>, index: u32, to: Argument) -> Result<u64> {
        // SAFETY: the kernel is live, and `&mut self` keeps it to this thread.
        unsafe { binding.set_pointer(self.kernel.get(), index, to) }.map(|offset| offset as u64)
    }

    fn set_number(&mut self, index: u32, number: u64) -> Result<()> {
        let (bytes, value) = (size_of_val(&number), (&raw const number).cast());
        driver_call!(clSetKernelArg(self.kernel.get(), index, bytes, value))
    }

    pub fn declare(&mut self, binding: &Binding<'_>) -> Result<()> {
        // SAFETY: the kernel is live, and `&mut self` keeps it to this thread.
        unsafe { binding.declare(self.kernel.get(), &mut self.declared) }
    }

    /// `event` is null, or the place for the command's event.
    pub fn enqueue(
        &mut self,
        queue: cl_command_queue,
        range: &Range,
        event: *mut cl_event,
    ) -> Result<()> {
        let is_used = |side: usize| range.offset[side] + range.global[side] > 1;
        let dimensions = (0..3).rposition(is_used).unwrap_or(0) as u32 + 1;
        let sides = [range.offset, range.global, range.local].map(|all| all.map(|it| it as usize));
        let [offset, global, local] = sides.each_ref().map(|all| all.as_ptr());
        let (kernel, after) = (self.kernel.get(), null());
        driver_call!(clEnqueueNDRangeKernel(
            queue, kernel, dimensions, offset, global, local, 0, after, event
        ))
    }
}
