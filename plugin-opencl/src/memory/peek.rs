//! Reads a few bytes of device memory, as the queue's next kernel will find them.

use super::allocator::Memory;
use super::block::Block;
use super::choice::Backend;
use super::synthetic;
use crate::driver_queue::{DriverQueue, Effect};
use ompzc_plugin_api::{Direction, Result, Transfer};

/// No process has memory in its first page, so this is a member of a null pointer's target.
const NULL_PAGE_END: u64 = 4096;

impl Memory {
    /// The little-endian number of up to 8 bytes at `address`. `None` if that is not the device's
    /// memory, or if it takes a wait for the device and `may_wait` is false.
    ///
    /// # Safety
    /// The queue's next kernel reads those bytes.
    pub unsafe fn peek(
        &self,
        queue: &mut DriverQueue,
        address: u64,
        bytes: usize,
        may_wait: bool,
    ) -> Result<Option<u64>> {
        let mut value = [0; 8];
        let (Some(into), Some(end)) = (value.get_mut(..bytes), address.checked_add(bytes as u64))
        else {
            return Ok(None);
        };
        let block = self.blocks.find(address);
        let is_reachable = match &block {
            Some(block) => block.holds(address) && block.holds(end),
            None => {
                let is_real = address >= NULL_PAGE_END && synthetic::block_start(address).is_none();
                is_real && self.features.reaches_host_memory()
            }
        };
        if !is_reachable {
            return Ok(None);
        }
        let is_at_hand = block.as_deref().is_none_or(|block| self.is_in_host_ram(block));
        let source = match queue.effect_on(address, end) {
            Effect::CopiedFrom(source) => source,
            Effect::Untouched if is_at_hand => address,
            _ if !may_wait => return Ok(None),
            _ if is_at_hand => queue.finish().map(|()| address)?,
            _ => {
                return self
                    .read_back(queue, address, into)
                    .map(|()| Some(u64::from_le_bytes(value)));
            }
        };
        if block.is_none() && !self.features.in_process {
            return Ok(read_if_mapped(source, into).then(|| u64::from_le_bytes(value)));
        }
        // SAFETY: the source is that of an unfinished copy, which stays valid, or is host memory
        // that the kernel reads. No unfinished command writes it.
        unsafe { std::ptr::copy_nonoverlapping(source as *const u8, into.as_mut_ptr(), bytes) };
        Ok(Some(u64::from_le_bytes(value)))
    }

    /// Whether the host can read the block at any time, without moving its pages.
    fn is_in_host_ram(&self, block: &Block) -> bool {
        let is_shared = block.is_host_visible() && self.features.shares_ram;
        matches!(block.backend, Backend::SystemSvm | Backend::Pinned)
            || (!block.is_mapped_svm()
                && (is_shared || self.choice.works_in_process(&self.features)))
    }

    /// The range lies within a block.
    fn read_back(&self, queue: &mut DriverQueue, source: u64, into: &mut [u8]) -> Result<()> {
        let (destination, bytes) = (into.as_mut_ptr() as u64, into.len() as u64);
        let transfer = Transfer { direction: Direction::DeviceToHost, destination, source, bytes };
        // SAFETY: both ranges outlive the wait, which happens on every path.
        unsafe { self.copy(queue, &transfer) }.and(queue.finish())
    }
}

/// An address that no block holds may be memory that the program got from a GPU's driver, through
/// `interop`. Linux refuses to read that, where a plain load would fault.
fn read_if_mapped(source: u64, into: &mut [u8]) -> bool {
    let local = libc::iovec { iov_base: into.as_mut_ptr().cast(), iov_len: into.len() };
    let remote = libc::iovec { iov_base: source as *mut _, iov_len: into.len() };
    // SAFETY: `local` describes `into`, and the system call checks `remote`.
    let read = unsafe { libc::process_vm_readv(libc::getpid(), &local, 1, &remote, 1, 0) };
    read == into.len() as isize
}
