//! Private and firstprivate kernel arguments, on the lane's scratch stack.

use super::lane::Lane;
use super::{Device, Workspace};
use crate::address::{DeviceAddr, HostAddr, HostRange};
use crate::error::Result;
use crate::mapping::{
    MapError, MapFlags, MapItem, Role, Step, Transfer, TransferReason, Translation, Way,
};
use crate::observe::{self, Event};
use crate::ompt;
use crate::pool::{End, Placement, Stack};
use crate::source::{Name, Site};

/// A lane keeps this much between launches. More goes back to the pool.
const SCRATCH_BYTES: u64 = 64 << 10;

/// The host's instance, and the address that the kernel indexes it from.
fn original(item: &MapItem) -> (HostRange, HostAddr) {
    match item.role {
        Role::PrivatePointer => (item.pointer, item.pointer.begin),
        _ => (item.range, item.base),
    }
}

fn placement(item: &MapItem) -> Placement {
    let (range, base) = original(item);
    Placement::like(range, base)
}

impl Device {
    /// Gives each private item its device instance, queues the copies, and sets its translation.
    ///
    /// # Safety
    /// The items describe the program's valid data, and the workspace stays as it is until the lane
    /// is finished.
    pub(super) unsafe fn place_private(
        &'static self,
        site: Site,
        work: &mut Workspace,
    ) -> Result<()> {
        let Workspace { items, translations, patches, lanes, .. } = work;
        let lane = lanes.to(self)?;
        let mut stack = self.scratch_for(items, lane)?;
        patches.clear();
        for (index, item) in items.iter().enumerate().filter(|(_, item)| item.is_private()) {
            let (host, base) = original(item);
            let at = stack.push(End::High, placement(item)).map(DeviceAddr);
            let at = at.expect("the scratch has room for every item and its padding");
            let on_device = |address: HostAddr| at.plus(address.0.wrapping_sub(host.begin.0));
            // The pointer itself, or the captures of a lambda.
            for (other, target) in items.iter().zip(translations.iter()) {
                let attaches = other.role == Role::Capture || std::ptr::eq(other, item);
                if let Some(target) = target.filter(|_| attaches && host.holds(other.pointer.begin))
                {
                    patches.push((on_device(other.pointer.begin), target.address));
                }
            }
            translations[index] = Some(Translation { address: on_device(base), anchor: at });
            ompt::allocated(self.identity, host, at);
            if !host.is_empty() && (item.has(MapFlags::TO) || item.role == Role::PrivatePointer) {
                let (origin, way, name) = (self.origin(site), Way::ToDevice, item.name);
                let transfer = Transfer::outside_table(way, host, at, TransferReason::Firstprivate);
                let transfer = Transfer { name, ..transfer };
                if observe::is_active() {
                    observe::announce(&Event::Step {
                        origin,
                        step: &Step::Transfer(transfer.clone()),
                    });
                }
                // SAFETY: the caller's promise; the scratch is this lane's alone.
                unsafe {
                    lane.metered_transfer(origin, &transfer, |lane| lane.copy(way, host, at, name))
                }?;
            }
        }
        for (at, value) in patches.iter() {
            // SAFETY: as above.
            unsafe { lane.write_pointer(*at, value, Name::default()) }?;
        }
        Ok(())
    }

    /// An empty stack with room for all private items.
    fn scratch_for(&self, items: &[MapItem], lane: &mut Lane) -> Result<Stack> {
        let private = || items.iter().filter(|item| item.is_private());
        let room = |item| placement(item).bytes.saturating_add(placement(item).alignment);
        let needed = private().map(room).fold(0, u64::saturating_add);
        if let Some((_, stack)) = lane.scratch.as_ref().filter(|(_, it)| it.capacity() >= needed) {
            return Ok(stack.clone());
        }
        let pool = &mut self.state.lock().memory.pool;
        if let Some((block, _)) = lane.scratch.take() {
            pool.release(block);
        }
        let bytes = needed.max(SCRATCH_BYTES);
        let block = pool.allocate(Placement::plain(bytes)).map_err(|cause| {
            let largest = private().max_by_key(|item| item.range.bytes());
            MapError::Allocation {
                name: largest.map(|it| it.name).unwrap_or_default(),
                bytes,
                cause,
            }
        })?;
        Ok(lane.scratch.insert((block, Stack::new(block.address.0, bytes))).1.clone())
    }

    /// After the lane has finished.
    pub(super) fn release_private(&self, lane: &mut Lane) {
        if let Some((block, _)) =
            lane.scratch.take_if(|(_, stack)| stack.capacity() > SCRATCH_BYTES)
        {
            self.state.lock().memory.pool.release(block);
        }
    }
}
