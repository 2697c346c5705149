//! Buffers over the host's own pages, for a device that shares its RAM but cannot take its pointers.
//!
//! A driver may keep a copy of such a buffer, and does not say so. A probe finds out what it does as
//! a rule, and [`Memory::synchronise`] keeps the answers right where it makes an exception.

use super::allocator::{Memory, unreachable_address};
use super::block::{Block, Request};
use super::transfer::Place;
use crate::driver_queue::DriverQueue;
use ompzc_native::heap;
use ompzc_plugin_api::{Direction, Error, ErrorKind, MemoryKind, Result, Transfer};
use std::ffi::c_void;
use std::sync::Arc;
use std::time::Duration;

/// Drivers treat small buffers in ways of their own.
const PROBE_BYTES: u64 = 1 << 20;

impl Memory {
    /// # Safety
    /// See [`ompzc_plugin_api::Device::import`].
    pub unsafe fn import(&self, pages: u64, bytes: u64) -> Result<u64> {
        let backend = self.choice.backend_for_imports(&self.features);
        let request = Request { backend, kind: MemoryKind::Device, bytes };
        // SAFETY: the caller keeps the pages until `drop_import` has released the block.
        let block = unsafe { Block::import(self.session()?, &self.features, request, pages) }?;
        Ok(self.admit(request, block))
    }

    /// The program may free the pages next. So unlike [`Memory::free`], this waits for the kernels
    /// that were only told of the import.
    ///
    /// # Safety
    /// No unfinished work reads or writes it.
    pub unsafe fn drop_import(&self, address: u64) -> Result<()> {
        let mut block = self.blocks.find(address).ok_or_else(|| unreachable_address(address))?;
        self.blocks.remove(address);
        while Arc::get_mut(&mut block).is_none() {
            crate::lifetime::check_driver()?;
            self.reclaim();
            std::thread::sleep(Duration::from_micros(50));
        }
        // The next import may be of the same pages, and so have the same address.
        if let Some(buffer) = block.buffer() {
            buffer.wait_for_last_reference();
        }
        Ok(())
    }

    /// Queues what makes one side's bytes of an import the other's. It costs next to nothing where
    /// the driver shares them.
    ///
    /// # Safety
    /// The bytes lie in the import, which lasts until the queue is finished.
    pub(super) unsafe fn synchronise(
        &self,
        queue: &mut DriverQueue,
        (import, offset, bytes): (&Block, usize, usize),
        direction: Direction,
    ) -> Result<()> {
        // Arm's driver never copies, and allows no command on an import.
        let Some(buffer) = import.buffer().filter(|_| !self.features.arm_imports) else {
            return Ok(());
        };
        // OpenCL 3.0, 5.2.2 has reads and writes at the buffer's own address for the purpose. A map
        // would bar other threads' kernels from all of it, and on rusticl undo the host's writes.
        let host = (import.imported_from.unwrap_or_default() as usize + offset) as *mut c_void;
        let (host, device) = (Place::Host(host), Place::Buffer(buffer.get(), offset));
        let (to, from) =
            if direction == Direction::DeviceToHost { (host, device) } else { (device, host) };
        // SAFETY: the caller keeps the import, and the driver allows this one overlap.
        unsafe { self.copy_between(queue, to, from, bytes) }
    }

    /// See [`ompzc_plugin_api::Device::check_imports`].
    pub fn check_imports(&self) -> Result<()> {
        if self.features.arm_imports {
            return Ok(());
        }
        let mut memory = vec![0_u8; (PROBE_BYTES + heap::page_bytes()) as usize];
        let pages = (memory.as_mut_ptr() as u64).next_multiple_of(heap::page_bytes());
        // SAFETY: the pages are the vector's, and the import ends before that does.
        let shares = unsafe {
            let import = self.import(pages, PROBE_BYTES)?;
            let shares = self.probe(pages, import);
            self.drop_import(import).and(shares)?
        };
        let why = "its driver copies the host's pages instead of sharing them";
        shares.then_some(()).ok_or_else(|| Error::new(ErrorKind::Unsupported, why))
    }

    /// Whether each side sees the other's writes with no call in between that could copy them.
    ///
    /// # Safety
    /// `import` is of the [`PROBE_BYTES`] at `pages`.
    unsafe fn probe(&self, pages: u64, import: u64) -> Result<bool> {
        const BYTES: u64 = 64;
        let (mut queue, last) = (DriverQueue::default(), PROBE_BYTES - BYTES);
        let (direction, destination) = (Direction::WithinDevice, import + last);
        let transfer = Transfer { direction, destination, source: import, bytes: BYTES };
        // A driver may make its copy only at the first use, so the second round is the test.
        for value in [1, 2] {
            // SAFETY: the caller vouches for both ends, and the queue is finished before each access.
            let seen = unsafe {
                (pages as *mut u8).write_volatile(value);
                self.copy(&mut queue, &transfer).and(queue.finish())?;
                ((pages + last) as *const u8).read_volatile()
            };
            if seen != value {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
