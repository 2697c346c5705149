//! The posed device's memory. What the host may not touch has no access rights, except while a
//! command that may use it runs.

use super::calls::{Result, violation};
use crate::layer::layer;
use crate::pose::Pose;
use opencl_sys as cl;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ptr::null_mut;

pub const UNRESTRICTED_SIZE: u64 = 1 << 23;

/// Inaccessible addresses on both sides of a block. They catch overruns, and keep a pointer that an
/// array section has moved out of its block from looking like a host pointer.
const MARGIN: u64 = 64 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    CoarseSvm,
    FineSvm,
    DeviceUsm,
    HostUsm,
    SharedUsm,
    Buffer,
    AddressedBuffer,
    /// From `CL_MEM_ALLOC_HOST_PTR`.
    PinnedBuffer,
}

/// The calls that go with some kinds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Family {
    Svm,
    Usm,
    Buffer,
}

impl Kind {
    pub fn family(self) -> Family {
        match self {
            Self::CoarseSvm | Self::FineSvm => Family::Svm,
            Self::DeviceUsm | Self::HostUsm | Self::SharedUsm => Family::Usm,
            Self::Buffer | Self::AddressedBuffer | Self::PinnedBuffer => Family::Buffer,
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Block {
    pub start: u64,
    pub bytes: u64,
    pub kind: Kind,
    /// Maps of coarse-grained SVM or of a buffer that have not been undone.
    pub maps: u32,
    /// It is the program's own memory, whose access rights the layer leaves alone.
    pub is_adopted: bool,
}

impl Block {
    pub fn is_open_to_host(&self) -> bool {
        self.is_adopted
            || self.maps > 0
            || matches!(self.kind, Kind::FineSvm | Kind::HostUsm | Kind::SharedUsm)
    }

    pub fn open(&self) {
        self.protect(libc::PROT_READ | libc::PROT_WRITE);
    }

    /// Leaves the block as the host should find it.
    pub fn restore_access(&self) {
        if self.is_open_to_host() { self.open() } else { self.protect(libc::PROT_NONE) }
    }

    fn protect(&self, access: i32) {
        if self.is_adopted {
            return;
        }
        // SAFETY: the pages are this block's own mapping.
        if unsafe { libc::mprotect(self.start as *mut c_void, self.bytes as usize, access) } != 0 {
            crate::layer::stop("mprotect failed");
        }
    }

    /// Whether a command may use it now.
    pub fn check_unmapped(&self) -> Result<()> {
        match self.maps {
            0 => Ok(()),
            _ => Err(violation("a command uses memory that the host has mapped")),
        }
    }
}

pub struct Blocks {
    pose: &'static Pose,
    by_start: BTreeMap<u64, Block>,
    adopted: BTreeMap<u64, Block>,
    used_bytes: u64,
}

/// Whether the process has these addresses, whatever its rights to them.
pub fn is_mapped(address: u64, bytes: u64) -> bool {
    // SAFETY: `sysconf` has no preconditions, and an asynchronous `msync` only checks the range.
    unsafe {
        let before = address % libc::sysconf(libc::_SC_PAGESIZE) as u64;
        libc::msync((address - before) as _, (before + bytes) as usize, libc::MS_ASYNC) == 0
    }
}

fn bytes_on_device(kind: Kind, bytes: u64) -> u64 {
    if kind == Kind::PinnedBuffer { 0 } else { bytes }
}

impl Blocks {
    pub fn new(pose: &'static Pose) -> Self {
        Self { pose, by_start: BTreeMap::new(), adopted: BTreeMap::new(), used_bytes: 0 }
    }

    fn check_size(&self, bytes: u64, flags: u64) -> Result<()> {
        let unrestricted = flags & UNRESTRICTED_SIZE != 0;
        if unrestricted && !self.pose.is_intel() {
            return Err(cl::CL_INVALID_VALUE);
        }
        let is_too_large = self.pose.max_block_bytes.is_some_and(|limit| bytes > limit);
        if bytes == 0 || (is_too_large && !unrestricted) {
            Err(cl::CL_INVALID_BUFFER_SIZE)
        } else {
            Ok(())
        }
    }

    /// Makes a block of the host's own memory.
    pub fn adopt(&mut self, kind: Kind, start: u64, bytes: u64, flags: u64) -> Result<u64> {
        self.check_size(bytes, flags)?;
        self.adopted.insert(start, Block { start, bytes, kind, maps: 0, is_adopted: true });
        Ok(start)
    }

    pub fn allocate(&mut self, kind: Kind, bytes: u64, flags: u64) -> Result<u64> {
        self.check_size(bytes, flags)?;
        if bytes_on_device(kind, bytes) > layer().settings.capacity - self.used_bytes {
            return Err(cl::CL_MEM_OBJECT_ALLOCATION_FAILURE);
        }
        let (span, sharing) = ((bytes + 2 * MARGIN) as usize, libc::MAP_PRIVATE | libc::MAP_ANON);
        // SAFETY: a new anonymous mapping disturbs nothing.
        let mapping = unsafe { libc::mmap(null_mut(), span, libc::PROT_NONE, sharing, -1, 0) };
        if mapping == libc::MAP_FAILED {
            return Err(cl::CL_OUT_OF_HOST_MEMORY);
        }
        let block =
            Block { start: mapping as u64 + MARGIN, bytes, kind, maps: 0, is_adopted: false };
        // Drivers do not clear memory, and nothing should come to rely on it.
        block.open();
        // SAFETY: the block is open, and has at least this many bytes.
        unsafe { (block.start as *mut u8).write_bytes(0xCD, bytes.min(1 << 20) as usize) };
        block.restore_access();
        self.used_bytes += bytes_on_device(kind, bytes);
        self.by_start.insert(block.start, block);
        Ok(block.start)
    }

    pub fn free(&mut self, start: u64, family: Family) -> Result<()> {
        if family == Family::Buffer && self.adopted.remove(&start).is_some() {
            return Ok(());
        }
        let block = self.by_start.get(&start).filter(|block| block.kind.family() == family);
        let &Block { bytes, kind, .. } = block
            .ok_or_else(|| violation(&format!("{start:#x} is no {family:?} block to free")))?;
        self.by_start.remove(&start);
        self.used_bytes -= bytes_on_device(kind, bytes);
        // SAFETY: this is the block's own mapping, and no command is running.
        unsafe { libc::munmap((start - MARGIN) as *mut c_void, (bytes + 2 * MARGIN) as usize) };
        Ok(())
    }

    pub fn all(&self) -> impl Iterator<Item = &Block> {
        self.by_start.values().chain(self.adopted.values())
    }

    pub fn holding(&self, address: u64) -> Option<&Block> {
        let adopted = self.adopted.range(..=address).next_back().map(|(_, block)| block);
        let mut nearest = self.near(address).into_iter().chain(adopted);
        nearest.find(|it| (it.start..it.start + it.bytes).contains(&address))
    }

    /// One of the layer's own blocks, with its margins.
    pub fn near(&self, address: u64) -> Option<&Block> {
        let (_, block) = self.by_start.range(..=address.saturating_add(MARGIN)).next_back()?;
        (address < block.start + block.bytes + MARGIN).then_some(block)
    }

    pub fn count_map(&mut self, address: u64, family: Family, change: i32) -> Result<()> {
        let start =
            self.holding(address).filter(|it| it.kind.family() == family).map(|it| it.start);
        let block = start.and_then(|at| self.by_start.get_mut(&at).or(self.adopted.get_mut(&at)));
        let block =
            block.ok_or_else(|| violation(&format!("{address:#x} is no {family:?} block")))?;
        if block.kind != Kind::FineSvm {
            let maps = block.maps.checked_add_signed(change);
            block.maps =
                maps.ok_or_else(|| violation("a block is unmapped that was not mapped"))?;
            block.restore_access();
        }
        Ok(())
    }

    /// The block at one end of a command of `family`; `None` for host memory.
    fn end_of_command(&self, family: Family, address: u64, bytes: u64) -> Result<Option<&Block>> {
        let Some(block) = self.near(address) else { return Ok(None) };
        if address < block.start || address + bytes > block.start + block.bytes {
            return Err(violation("a command runs past the edge of its block"));
        }
        if block.kind.family() != family && !block.is_open_to_host() {
            return Err(violation(&format!("a {family:?} command uses {:?} memory", block.kind)));
        }
        // A mapped buffer is host memory to a command, and SVM is not.
        if block.kind.family() != Family::Buffer {
            block.check_unmapped()?;
        }
        Ok(Some(block))
    }

    /// # Safety
    /// An end that is not a block is valid host memory.
    pub unsafe fn copy(&self, family: Family, to: u64, from: u64, bytes: usize) -> Result<()> {
        if to == from && self.holding(to).is_some_and(|block| block.is_adopted) {
            return Ok(());
        }
        if to.abs_diff(from) < bytes as u64 {
            return Err(cl::CL_MEM_COPY_OVERLAP);
        }
        let ends = [
            self.end_of_command(family, to, bytes as u64)?,
            self.end_of_command(family, from, bytes as u64)?,
        ];
        ends.into_iter().flatten().for_each(Block::open);
        // SAFETY: the caller vouches for any host end; the blocks are open.
        unsafe { (to as *mut u8).copy_from_nonoverlapping(from as *const u8, bytes) };
        ends.into_iter().flatten().for_each(Block::restore_access);
        Ok(())
    }

    /// # Safety
    /// The pattern has `pattern_bytes` bytes.
    pub unsafe fn fill(
        &self,
        family: Family,
        to: u64,
        (pattern, pattern_bytes): (*const c_void, usize),
        bytes: usize,
    ) -> Result<()> {
        let block = self.end_of_command(family, to, bytes as u64)?;
        let block = block.or(self.holding(to).filter(|_| family == Family::Buffer));
        let block = block.ok_or_else(|| violation("a fill targets host memory"))?;
        if !pattern_bytes.is_power_of_two() || !(to as usize | bytes).is_multiple_of(pattern_bytes)
        {
            return Err(cl::CL_INVALID_VALUE);
        }
        block.open();
        // SAFETY: the caller vouches for the pattern; the range lies in the open block.
        unsafe {
            let pattern = std::slice::from_raw_parts(pattern.cast::<u8>(), pattern_bytes);
            let range = std::slice::from_raw_parts_mut(to as *mut u8, bytes);
            match pattern {
                &[byte] => range.fill(byte),
                _ => range.chunks_mut(pattern_bytes).for_each(|it| it.copy_from_slice(pattern)),
            }
        }
        block.restore_access();
        Ok(())
    }
}
