//! What the `omp_target_*` routines do on a device.

use super::{Device, Locked, State, Workspace, with_workspace};
use crate::address::{DeviceAddr, HostAddr, HostRange};
use crate::error::Result;
use crate::mapping::{DeviceMemory, Mapping, Residence, Step, Transfer, TransferReason, Way};
use crate::observe::{self, Event};
use crate::ompt;
use crate::policy::Reach;
use crate::pool::Placement;
use crate::source::{Name, Site};
use ompzc_plugin_api::{Capabilities, Direction, ErrorKind, MemoryKind};

/// The most that a copy between two devices holds on the host at a time.
const RELAY_BYTES: u64 = 16 << 20;

impl Device {
    fn lock_at(&self, address: HostAddr) -> Locked<'_> {
        let mut state = self.state.lock();
        // A tool's callback would wait for the very copy that it is being told of.
        let busy =
            |it: &mut State| it.table.is_busy(HostRange::new(address, 1)) && !ompt::in_callback();
        self.settled.wait_while(&mut state, busy);
        state
    }

    fn report(&self, step: &Step) {
        observe::emit(|| Event::Step { origin: self.origin(Site::default()), step });
    }

    pub fn mapping_at(&self, address: HostAddr) -> Option<Mapping> {
        self.lock_at(address).table.mapping_at(address)
    }

    pub fn mapping_for_pointer(&self, address: HostAddr) -> Option<Mapping> {
        self.state.lock().table.mapping_for_pointer(address)
    }

    pub fn mapped_pointer(&self, address: HostAddr) -> Option<DeviceAddr> {
        self.lock_at(address).table.hand_out(address)
    }

    /// Whether a kernel can use the range as it is, whether or not zero-copy is on.
    pub fn can_access(&self, range: HostRange) -> bool {
        self.identity.has(Capabilities::REACHES_HOST_MEMORY)
            || self.state.lock().memory.is_host_visible(range)
    }

    /// Fails if any of the range is mapped already, unless by this very association.
    pub fn associate(&self, host: HostRange, at: DeviceAddr) -> bool {
        let mut state = self.lock_at(host.begin);
        if let Some(known) = state.table.mapping_at(host.begin) {
            return (known.residence, known.host, known.device)
                == (Some(Residence::Association), host, at);
        }
        let name = Name::default();
        let Ok(entry) = state.table.insert_resident(host, at, Residence::Association, name) else {
            return false;
        };
        self.report(&Step::Mapped { name, range: host, entry, new: true });
        drop(state);
        ompt::associated(self.identity, host, at);
        true
    }

    pub fn disassociate(&self, begin: HostAddr) -> bool {
        let mut state = self.lock_at(begin);
        let table = &mut state.table;
        let removable =
            |it: &Mapping| it.residence == Some(Residence::Association) && it.hold_count == 0;
        let removed =
            table.mapping_at(begin).filter(removable).and_then(|_| table.remove_resident(begin));
        let Some(entry) = removed else { return false };
        self.report(&Step::Unmapped { name: entry.name, entry, last: true });
        drop(state);
        ompt::disassociated(self.identity, begin);
        true
    }

    pub fn reach(&self) -> Reach {
        self.state.lock().memory.reach
    }

    /// Makes a memory plan's resource present: in place if it can be shared, and otherwise at `at`.
    pub fn enter_planned(&self, host: HostRange, at: DeviceAddr, name: Name) -> Result<()> {
        let mut state = self.lock_at(host.begin);
        let (at, residence) = match state.memory.obstacle_to_sharing(host) {
            None => (DeviceAddr(host.begin.0), Residence::PlannedShared),
            Some(_) => (at, Residence::Planned),
        };
        let entry = state.table.insert_resident(host, at, residence, name)?;
        self.report(&Step::Mapped { name, range: host, entry, new: true });
        Ok(())
    }

    pub fn remove_planned(&self, begin: HostAddr) {
        if let Some(entry) = self.lock_at(begin).table.remove_resident(begin) {
            self.report(&Step::Unmapped { name: entry.name, entry, last: true });
        }
    }

    /// `None` when there is not enough memory of that kind.
    pub fn allocate(&self, kind: MemoryKind, bytes: u64) -> Result<Option<u64>> {
        let outcome = match kind {
            MemoryKind::Device => {
                let memory = &mut self.state.lock().memory;
                let block = memory.pool.allocate(Placement::plain(bytes));
                block
                    .map(|block| memory.allocations.entry(block.address).or_insert(block).address.0)
            }
            MemoryKind::Host | MemoryKind::Shared => self.allocate_host_visible(kind, bytes),
        };
        match outcome {
            Ok(address) => {
                ompt::allocated(
                    self.identity,
                    HostRange::new(HostAddr(0), bytes),
                    DeviceAddr(address),
                );
                Ok(Some(address))
            }
            Err(cause) if matches!(cause.kind, ErrorKind::OutOfMemory | ErrorKind::Unsupported) => {
                Ok(None)
            }
            Err(cause) => Err(self.identity.failure(format!("allocate {bytes} bytes"), cause)),
        }
    }

    fn allocate_host_visible(&self, kind: MemoryKind, bytes: u64) -> ompzc_plugin_api::Result<u64> {
        // What is mapped as shared has to be reachable through attached pointers too.
        let by_turns = self.identity.has(Capabilities::HOST_VISIBLE_BY_TURNS);
        let kind =
            if by_turns && self.reach() != Reach::Nothing { MemoryKind::Shared } else { kind };
        let address = self.making_room(|| self.driver.allocate(kind, bytes))?;
        let range = HostRange::new(HostAddr(address), bytes);
        self.state.lock().memory.host_visible.insert(range.begin, (range.end, kind));
        if by_turns {
            super::turns::add(range);
        }
        Ok(address)
    }

    /// Returns false if `allocate` did not give this address.
    ///
    /// # Safety
    /// No unfinished work uses the block.
    pub unsafe fn free(&self, address: u64) -> Result<bool> {
        let mut state = self.state.lock();
        if let Some(block) = state.memory.allocations.remove(&DeviceAddr(address)) {
            state.memory.pool.release(block);
            drop(state);
            ompt::freed(self.identity, block.address);
            return Ok(true);
        }
        let Some((_, kind)) = state.memory.host_visible.remove(&HostAddr(address)) else {
            return Ok(false);
        };
        drop(state);
        super::turns::remove(HostAddr(address));
        ompt::freed(self.identity, DeviceAddr(address));
        // SAFETY: the block came from the plugin with this kind, and the caller's promise.
        let freed = unsafe { self.driver.free(kind, address) };
        freed.map(|()| true).map_err(|cause| self.identity.failure("free a block", cause))
    }

    /// Tells observers how the pool has done so far.
    pub fn report_pool(&self) {
        // A thread that is still at work when the program exits must not hold it up.
        if let Some(state) = self.state.try_lock_for(std::time::Duration::from_millis(100)) {
            let statistics = state.memory.pool.statistics();
            drop(state);
            observe::announce(&Event::Pool { device: self.identity, statistics });
        }
    }

    /// # Safety
    /// The range is memory of this device.
    pub unsafe fn fill(&'static self, at: DeviceAddr, bytes: u64, value: u8) -> Result<()> {
        with_workspace(|work| {
            let lane = work.lanes.to(self)?;
            // SAFETY: the caller's promise; the lane finishes at once.
            unsafe { lane.queue.fill(at.0, bytes, value) }
                .map_err(|cause| self.identity.failure(format!("fill {bytes} bytes"), cause))?;
            lane.finish()
        })
    }

    /// Queues a copy between the host and this device.
    unsafe fn exchange(
        &'static self,
        way: Way,
        host: HostRange,
        at: DeviceAddr,
        work: &mut Workspace,
    ) -> Result<()> {
        // Under zero-copy a mapped pointer is the host's own, so the two sides can overlap.
        let other = HostRange::new(HostAddr(at.0), host.bytes());
        let in_place = !host.intersection(other).is_empty() && self.can_access(other);
        let transfer = Transfer::outside_table(way, host, at, TransferReason::Routine);
        let transfer = Transfer { elided: in_place && host == other, ..transfer };
        self.report(&Step::Transfer(transfer.clone()));
        let (from, to) = if way == Way::ToDevice { (host, other) } else { (other, host) };
        // SAFETY: the promise made to `copy_between`.
        unsafe {
            work.lanes.to(self)?.metered_transfer(self.origin(Site::default()), &transfer, |lane| {
                if !in_place {
                    return lane.copy(way, host, at, Name::default());
                }
                Span { source: from.begin.0, destination: to.begin.0, bytes: host.bytes() }
                    .copy_on_host();
                Ok(())
            })
        }
    }
}

/// One contiguous part of a copy.
#[derive(Debug, Clone, Copy)]
pub struct Span {
    pub destination: u64,
    pub source: u64,
    pub bytes: u64,
}

impl Span {
    unsafe fn copy_on_host(self) {
        if self.source != self.destination {
            // SAFETY: the promise made to `copy_between`.
            unsafe {
                std::ptr::copy(
                    self.source as *const u8,
                    self.destination as *mut u8,
                    self.bytes as usize,
                )
            }
        }
    }

    fn overlaps(self) -> bool {
        self.source.abs_diff(self.destination) < self.bytes
    }
}

/// Copies between any two devices, where `None` is the host, and waits for it.
///
/// # Safety
/// Each span's two ranges are valid memory of their devices.
pub unsafe fn copy_between(
    to: Option<&'static Device>,
    from: Option<&'static Device>,
    spans: impl Iterator<Item = Span>,
) -> Result<()> {
    with_workspace(|work| {
        for span @ Span { destination, source, bytes } in spans.filter(|span| span.bytes > 0) {
            let host = |address| HostRange::new(HostAddr(address), bytes);
            // SAFETY: the caller's promise; the lanes finish below.
            unsafe {
                match (to, from) {
                    (None, None) => span.copy_on_host(),
                    (Some(to), None) => {
                        to.exchange(Way::ToDevice, host(source), DeviceAddr(destination), work)?
                    }
                    (None, Some(from)) => {
                        from.exchange(Way::ToHost, host(destination), DeviceAddr(source), work)?
                    }
                    (Some(to), Some(from)) if std::ptr::eq(to, from) && !span.overlaps() => {
                        let direction = Direction::WithinDevice;
                        let transfer =
                            ompzc_plugin_api::Transfer { direction, destination, source, bytes };
                        (work.lanes.to(to)?.queue.copy(transfer)).map_err(|cause| {
                            to.identity.failure(format!("copy {bytes} bytes"), cause)
                        })?;
                    }
                    (Some(to), Some(from)) => relay(to, from, span, work)?,
                }
            }
        }
        to.into_iter().chain(from).try_for_each(|device| work.lanes.to(device)?.finish())
    })
}

/// Copies through the host, a part at a time.
unsafe fn relay(
    to: &'static Device,
    from: &'static Device,
    span: Span,
    work: &mut Workspace,
) -> Result<()> {
    // Overlapping ranges go in one piece, which makes the copy a move.
    let part_bytes = if span.overlaps() { span.bytes } else { span.bytes.min(RELAY_BYTES) };
    let mut buffer = vec![0u8; part_bytes as usize];
    for offset in (0..span.bytes).step_by(part_bytes as usize) {
        let host =
            HostRange::new(HostAddr::of(buffer.as_mut_ptr()), part_bytes.min(span.bytes - offset));
        for (device, way, at) in
            [(from, Way::ToHost, span.source), (to, Way::ToDevice, span.destination)]
        {
            // SAFETY: the promise made to `copy_between`; the lane finishes before the buffer is reused.
            unsafe { device.exchange(way, host, DeviceAddr(at + offset), work) }
                .and(work.lanes.to(device)?.finish())?;
        }
    }
    Ok(())
}
