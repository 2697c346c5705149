//! Moves a shared range to a device that has its own RAM, ahead of the kernels that use it.

use super::allocator::Memory;
use super::choice::Backend;
use super::session::extension_call;
use crate::driver_queue::DriverQueue;
use crate::error::driver_call;
use ompzc_plugin_api::{MemoryKind, Result};
use std::ffi::c_void;
use std::ptr::null;

impl Memory {
    /// Only a hint, so a driver that declines it is no error.
    pub fn prefetch(&self, queue: &mut DriverQueue, address: u64, bytes: u64) -> Result<()> {
        let block = self.blocks.find(address);
        if bytes == 0
            || self.features.shares_ram
            || block.as_ref().is_some_and(|it| !it.is_host_visible() || it.is_mapped_svm())
        {
            return Ok(());
        }
        let by_usm = match &block {
            Some(block) if block.kind == MemoryKind::Host => return Ok(()),
            Some(block) => block.backend == Backend::Usm,
            None if self.features.svm.system => false,
            None if self.features.usm_access().system => true,
            None => return Ok(()),
        };
        let session = self.session()?;
        let (at, bytes, after) = (address as *const c_void, bytes as usize, null());
        queue.enqueue(&session.context, |queue, event| {
            let _ = if by_usm {
                // SAFETY: the queue is live, and migration changes no value.
                unsafe {
                    extension_call!(
                        session,
                        clEnqueueMigrateMemINTEL(queue, at, bytes, 0, 0, after, event)
                    )
                }
            } else {
                driver_call!(clEnqueueSVMMigrateMem(queue, 1, &at, &bytes, 0, 0, after, event))
            };
            Ok(())
        })
    }
}
