//! Allocates and frees a device's blocks, within its limits.

use super::block::{Block, Request};
use super::choice::{Backend, Choice};
use super::features::Features;
use super::holders::{Holder, Holders};
use super::index::{BlockIndex, List};
use super::session::Session;
use super::slabs::{Freed, SHORT_LIST, Slabs};
use super::synthetic;
use ompzc_native::heap;
use ompzc_plugin_api::{Error, ErrorKind, MemoryKind, Result};
use opencl3::context::Context;
use opencl3::device::Device;
use opencl3::platform::Platform;
use parking_lot::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, Weak};

/// Other threads may take what has been released for an allocation, so one retry is not enough.
const MAX_RETRIES: usize = 8;

pub struct Memory {
    platform: Platform,
    device: Device,
    pub(super) features: Features,
    pub(super) choice: Choice,
    /// Made at first need: a native image under zero-copy never has any.
    session: OnceLock<Arc<Session>>,
    opening: Mutex<()>,
    pub(super) blocks: Arc<BlockIndex>,
    /// For each [`MemoryKind`].
    slabs: [Mutex<Slabs>; 3],
    placeholders: Mutex<Vec<Block>>,
    holders: Holders,
    /// The two buffers of staged copies as one block, from the first need on.
    pub(super) staging: Mutex<Option<Block>>,
    has_oversized_blocks: AtomicBool,
    /// The program has had the context, and so may have memory of the driver's that we do not know.
    is_exported: AtomicBool,
    /// Set once a buffer over the process's memory has been seen not to be a copy.
    pub(super) wraps_in_place: OnceLock<()>,
}

/// Device memory that the plugin uses itself. No unfinished work may use it when it is dropped.
pub struct OwnedBlock {
    address: u64,
    blocks: Arc<BlockIndex>,
}

impl OwnedBlock {
    pub fn address(&self) -> u64 {
        self.address
    }
}

impl Drop for OwnedBlock {
    fn drop(&mut self) {
        self.blocks.remove(self.address);
    }
}

impl Memory {
    pub fn new(platform: Platform, device: Device, features: Features, choice: Choice) -> Self {
        Self {
            platform,
            device,
            features,
            choice,
            session: OnceLock::new(),
            opening: Mutex::new(()),
            blocks: Arc::default(),
            slabs: Default::default(),
            placeholders: Mutex::default(),
            holders: Holders::default(),
            staging: Mutex::default(),
            has_oversized_blocks: AtomicBool::new(false),
            is_exported: AtomicBool::new(false),
            wraps_in_place: OnceLock::new(),
        }
    }

    /// A failure is not remembered, since the runtime may release memory and try again.
    pub(super) fn session(&self) -> Result<&Arc<Session>> {
        crate::lifetime::check_driver()?;
        if let Some(session) = self.session.get() {
            return Ok(session);
        }
        let _only_opener = self.opening.lock();
        if let Some(session) = self.session.get() {
            return Ok(session);
        }
        let session = Session::open(self.platform, self.device)?;
        Ok(self.session.get_or_init(|| Arc::new(session)))
    }

    pub fn context(&self) -> Result<&Context> {
        Ok(&self.session()?.context)
    }

    /// The context, for the program.
    pub fn export(&self) -> Result<&Context> {
        self.is_exported.store(true, Ordering::Relaxed);
        self.context()
    }

    pub(super) fn is_exported(&self) -> bool {
        self.is_exported.load(Ordering::Relaxed)
    }

    /// What a kernel must be built with to address the blocks so far. The option can triple a
    /// kernel's instructions, so it waits for the first block that needs it.
    pub fn build_option(&self) -> Option<&'static str> {
        let is_needed = self.has_oversized_blocks.load(Ordering::Acquire);
        is_needed.then_some("-cl-intel-greater-than-4GB-buffer-required")
    }

    /// Whether a device address means the same to a kernel, so that memory can hold one.
    pub fn has_stable_addresses(&self) -> bool {
        self.choice.has_stable_addresses()
    }

    /// Whether a pointer parameter needs an offset beside it. A buffer can be passed only whole, and
    /// a driver may refuse a pointer that an array section has moved out of its block.
    pub fn needs_offsets(&self) -> bool {
        !self.is_flat()
    }

    /// Whether every address is the process's own, so that the driver need be told of no block.
    pub(super) fn is_flat(&self) -> bool {
        let flat = |backend| matches!(backend, Backend::SystemSvm | Backend::FineSvm);
        self.features.in_process
            && flat(self.choice.device)
            && self.choice.host_visible.is_none_or(flat)
    }

    pub(super) fn uses(&self, backend: Backend) -> bool {
        self.choice.device == backend || self.choice.host_visible == Some(backend)
    }

    pub fn allocate(&self, kind: MemoryKind, bytes: u64) -> Result<u64> {
        let backend = self.choice.backend_for(kind).ok_or_else(|| {
            Error::new(ErrorKind::Unsupported, "the device has no host-visible memory")
        })?;
        let request = Request { backend, kind, bytes };
        match self.cut_from_slab(request) {
            Some(address) => Ok(address),
            None => self.allocate_or_reclaim(request),
        }
    }

    pub fn add_holder(&self, holder: Weak<dyn Holder>) {
        self.holders.add(holder);
    }

    fn allocate_or_reclaim(&self, request: Request) -> Result<u64> {
        for _ in 0..MAX_RETRIES {
            let releases = self.blocks.releases();
            match self.allocate_whole(request) {
                Err(cause) if cause.kind == ErrorKind::OutOfMemory => {
                    self.reclaim();
                    if self.blocks.releases() == releases {
                        return Err(cause);
                    }
                }
                outcome => return outcome,
            }
        }
        self.allocate_whole(request)
    }

    /// Gets back what the queues hold. It waits only for those that may hold something.
    pub(super) fn reclaim(&self) {
        for holder in self.holders.all() {
            if holder.scratch_bytes() > 0 || self.blocks.has_freed_blocks() {
                holder.release_memory();
            }
        }
    }

    /// Keeps the queues' scratch blocks within half of the device. A driver may accept more than it
    /// has room for, and fail only when the kernel runs.
    pub fn make_room_for_scratch(&self, bytes: u64) {
        let held: u64 = self.holders.all().iter().map(|holder| holder.scratch_bytes()).sum();
        if held.saturating_add(bytes) > self.features.total_bytes / 2 {
            self.reclaim();
        }
    }

    /// `None` where the block is better off alone, or there is no room for another slab.
    fn cut_from_slab(&self, request: Request) -> Option<u64> {
        // Coarse-grained host-visible blocks are unmapped whole, so they cannot share.
        let list = List::of(request.backend, request.kind)
            .filter(|list| !matches!(list, List::MappedSvm) && !self.is_flat())?;
        crate::lifetime::check_driver().ok()?;
        let mut slabs = self.slabs[request.kind as usize].lock();
        let largest = (self.features.total_bytes / 64).min(self.features.max_block_bytes);
        let bytes = slabs.next_size(request.bytes, largest)?;
        slabs.cut(request.bytes).or_else(|| {
            (self.blocks.count(list) >= SHORT_LIST).then_some(())?;
            slabs.add(self.allocate_whole(Request { bytes, ..request }).ok()?, bytes);
            slabs.cut(request.bytes)
        })
    }

    fn allocate_whole(&self, request: Request) -> Result<u64> {
        self.check_room(request)?;
        let block = match request.backend {
            Backend::SystemSvm => Block::on_heap(request)?,
            _ => Block::from_driver(self.session()?, &self.features, request)
                .map_err(|cause| self.with_limit(request, cause))?,
        };
        Ok(self.admit(request, block))
    }

    /// Returns the block's address.
    pub(super) fn admit(&self, request: Request, block: Block) -> u64 {
        if request.is_oversized(&self.features) {
            self.has_oversized_blocks.store(true, Ordering::Release);
        }
        let address = block.address;
        self.blocks.insert(block);
        address
    }

    /// Many drivers give larger blocks than they say, so their limit only explains a refusal.
    fn with_limit(&self, Request { bytes, .. }: Request, cause: Error) -> Error {
        let limit = self.features.max_block_bytes;
        if bytes <= limit {
            return cause;
        }
        let why = format!("{cause} for {bytes} bytes, which is over the device's limit of {limit}");
        Error::new(ErrorKind::OutOfMemory, why)
    }

    pub fn allocate_owned(&self, bytes: u64) -> Result<OwnedBlock> {
        let address = self.allocate_or_reclaim(Request {
            backend: self.choice.device,
            kind: MemoryKind::Device,
            bytes,
        })?;
        Ok(OwnedBlock { address, blocks: self.blocks.clone() })
    }

    /// A block that is never freed, to declare to a kernel that is to reach none.
    pub(super) fn placeholder(&self, backend: Backend) -> Result<u64> {
        let mut blocks = self.placeholders.lock();
        if let Some(block) = blocks.iter().find(|block| block.backend == backend) {
            return Ok(block.address);
        }
        let request = Request { backend, kind: MemoryKind::Device, bytes: 1 };
        let block = Block::from_driver(self.session()?, &self.features, request)?;
        let address = block.address;
        blocks.push(block);
        Ok(address)
    }

    /// Drivers and Linux both promise more than they have, and fail when it is first used.
    fn check_room(&self, Request { backend, kind, bytes }: Request) -> Result<()> {
        let (used, room) = (self.blocks.device_bytes(), self.room_bytes());
        let why = if backend == Backend::PlainBuffer && bytes > synthetic::MAX_BLOCK_BYTES {
            format!("a plain buffer has at most {} bytes", synthetic::MAX_BLOCK_BYTES)
        } else if kind == MemoryKind::Device && used.saturating_add(bytes) > room {
            format!("{used} of the device's {room} bytes are in use")
        } else if backend == Backend::SystemSvm && bytes > room {
            format!("the device has {room} bytes")
        } else {
            return Ok(());
        };
        Err(Error::new(ErrorKind::OutOfMemory, why))
    }

    /// An integrated GPU may report only what the firmware set aside for it, and grant more.
    fn room_bytes(&self) -> u64 {
        let Features { total_bytes, shares_ram, in_process, .. } = self.features;
        if shares_ram && !in_process { total_bytes.max(heap::ram_bytes()) } else { total_bytes }
    }

    /// Waits for no kernel: the block goes back to the driver once those that were told of it end.
    ///
    /// # Safety
    /// No unfinished work reads or writes the block.
    pub unsafe fn free(&self, address: u64) -> Result<()> {
        let from_slab = self.slabs.iter().find_map(|slabs| slabs.lock().free(address));
        let was_live = match from_slab.unwrap_or(Freed::Allocation(address)) {
            Freed::Nothing => false,
            Freed::Block => true,
            Freed::Allocation(start) => self.blocks.remove(start),
        };
        was_live.then_some(()).ok_or_else(|| {
            Error::new(ErrorKind::Failed, format!("{address:#x} is not a block of this device"))
        })
    }
}

pub fn unreachable_address(address: u64) -> Error {
    Error::new(ErrorKind::Failed, format!("{address:#x} is not memory that the device can reach"))
}
