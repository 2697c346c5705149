//! Driver objects whose release may fail. opencl3 panics then, as it does once a device is lost.

use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::event::Event;
use opencl3::kernel::Kernel;
use opencl3::program::Program;
use std::mem::ManuallyDrop;
use std::ops::Deref;

pub trait Object {
    /// # Safety
    /// The object is not used or dropped afterwards.
    unsafe fn release(&self);
}

macro_rules! objects {
    ($($type:ty: $release:path,)+) => {$(
        impl Object for $type {
            unsafe fn release(&self) {
                // SAFETY: the object holds one reference, which the caller gives up.
                _ = unsafe { $release(self.get()) };
            }
        }
    )+};
}

objects! {
    CommandQueue: cl3::command_queue::release_command_queue,
    Context: cl3::context::release_context,
    Event: cl3::event::release_event,
    Kernel: cl3::kernel::release_kernel,
    Program: cl3::program::release_program,
}

/// Releases its object when dropped. One that the driver will not release is left to it.
pub struct Owned<T: Object>(ManuallyDrop<T>);

impl<T: Object> Owned<T> {
    pub fn new(object: T) -> Self {
        Self(ManuallyDrop::new(object))
    }
}

impl<T: Object> Deref for Owned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: Object> Drop for Owned<T> {
    fn drop(&mut self) {
        if !crate::lifetime::is_forked() {
            // SAFETY: this is the last use, and `ManuallyDrop` keeps opencl3 from releasing it again.
            unsafe { self.0.release() }
        }
    }
}
