//! Reads a few bytes of device memory, as the queue's next kernel will find them.

use super::choice::Backend;
use super::{Block, Memory, invented};
use crate::queue::Queue;
use ompzc_plugin_api::{Direction, Result, Transfer};

/// No process has memory in its first page, so this is a member of a null pointer's target.
const NULL_PAGE_END: u64 = 4096;

/// A queue's unfinished copies to the device. Their sources show what the device will hold.
#[derive(Default)]
pub struct Uploads {
    copies: Vec<Transfer>,
    /// Unfinished commands of every kind.
    commands: usize,
}

impl Uploads {
    pub fn note_command(&mut self) {
        self.commands += 1;
    }

    /// A copy that was made at once, or behind other work, is of no use here.
    pub(super) fn note_upload(&mut self, transfer: &Transfer) {
        if self.commands == self.copies.len() + 1 {
            self.copies.push(*transfer);
        }
    }

    pub fn clear(&mut self) {
        self.copies.clear();
        self.commands = 0;
    }

    /// `None` if there is other work, which may write either end of a copy.
    pub fn if_alone(&self) -> Option<&[Transfer]> {
        (self.commands == self.copies.len()).then_some(&self.copies)
    }
}

#[derive(Debug, PartialEq, Eq)]
enum Effect {
    Untouched,
    /// The bytes will be those at this host address.
    CopiedFrom(u64),
    PartlyWritten,
}

fn effect_of(uploads: &[Transfer], start: u64, end: u64) -> Effect {
    let end_of = |copy: &Transfer| copy.destination + copy.bytes;
    match uploads.iter().rfind(|copy| copy.destination < end && start < end_of(copy)) {
        None => Effect::Untouched,
        Some(copy) if copy.destination <= start && end <= end_of(copy) => {
            Effect::CopiedFrom(copy.source + (start - copy.destination))
        }
        Some(_) => Effect::PartlyWritten,
    }
}

impl Memory {
    /// The little-endian number of up to 8 bytes at `address`. `None` if that is not the device's
    /// memory, or if it takes a wait for the device and `may_wait` is false.
    ///
    /// # Safety
    /// The queue's next kernel reads those bytes.
    pub unsafe fn peek(
        &self,
        queue: &mut Queue,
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
                let is_real = address >= NULL_PAGE_END && invented::block_start(address).is_none();
                is_real && self.features.reaches_host_memory()
            }
        };
        if !is_reachable {
            return Ok(None);
        }
        let is_at_hand = block.as_deref().is_none_or(|block| self.is_in_host_ram(block));
        let source = match queue.only_uploads().map(|uploads| effect_of(uploads, address, end)) {
            Some(Effect::CopiedFrom(source)) => source,
            Some(Effect::Untouched) if is_at_hand => address,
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
        block.backend == Backend::SystemSvm
            || (!block.changes_hands()
                && (is_shared || self.choice.works_in_process(&self.features)))
    }

    /// The range lies within a block.
    fn read_back(&self, queue: &mut Queue, source: u64, into: &mut [u8]) -> Result<()> {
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

#[cfg(test)]
mod tests {
    use super::*;

    fn upload(destination: u64, source: u64, bytes: u64) -> Transfer {
        Transfer { direction: Direction::HostToDevice, destination, source, bytes }
    }

    #[test]
    fn the_last_copy_over_a_range_decides_its_bytes() {
        let uploads = [upload(100, 1000, 64), upload(108, 2000, 8)];
        let effect = |start| effect_of(&uploads, start, start + 4);
        assert_eq!([104, 112].map(effect), [Effect::CopiedFrom(1004), Effect::CopiedFrom(2004)]);
        assert_eq!([96, 164].map(effect), [Effect::Untouched, Effect::Untouched]);
        assert_eq!([106, 162].map(effect), [Effect::PartlyWritten, Effect::PartlyWritten]);
    }

    #[test]
    fn other_work_hides_the_uploads_until_the_queue_is_finished() {
        let mut uploads = Uploads::default();
        let enqueue = |uploads: &mut Uploads| {
            uploads.note_command();
            uploads.note_upload(&upload(100, 1000, 8));
        };
        enqueue(&mut uploads);
        assert_eq!(uploads.if_alone().map(<[_]>::len), Some(1));
        uploads.note_command();
        enqueue(&mut uploads);
        assert!(uploads.if_alone().is_none());
        uploads.clear();
        assert_eq!(uploads.if_alone().map(<[_]>::len), Some(0));
    }
}
