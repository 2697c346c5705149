//! Gets a range ready for kernels that will use it in place.

use super::Memory;
use super::choice::Backend;
use super::session::extension_call;
use crate::error::driver_call;
use crate::queue::Queue;
use ompzc_plugin_api::{MemoryKind, Result};
use std::ffi::c_void;
use std::ptr::{null, null_mut};

impl Memory {
    /// Only a hint, so a driver or kernel that declines it is no error.
    pub fn prefetch(&self, queue: &mut Queue, address: u64, bytes: u64) -> Result<()> {
        let block = self.blocks.find(address);
        if bytes == 0
            || block.as_ref().is_some_and(|it| !it.is_host_visible() || it.changes_hands())
        {
            return Ok(());
        }
        if self.features.shares_ram {
            prefault(address, bytes);
            return Ok(());
        }
        let by_usm = match &block {
            Some(block) if block.kind == MemoryKind::Host => return Ok(()),
            Some(block) => block.backend == Backend::Usm,
            None if self.features.reaches_host_memory() => !self.features.svm.system,
            None => return Ok(()),
        };
        let (session, queue) = (self.session()?, self.commands(queue)?);
        let (at, bytes, after, event) =
            (address as *const c_void, bytes as usize, null(), null_mut());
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
    }
}

/// Takes the range's page faults now, in one system call.
fn prefault(address: u64, bytes: u64) {
    // SAFETY: `sysconf` has no preconditions.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as u64;
    let start = address / page * page;
    let length = bytes.saturating_add(address - start) as usize;
    // SAFETY: populating changes no value, and fails cleanly on pages that do not allow the access.
    let populate = |access| unsafe { libc::madvise(start as *mut c_void, length, access) } == 0;
    let _ = populate(libc::MADV_POPULATE_WRITE) || populate(libc::MADV_POPULATE_READ);
}
