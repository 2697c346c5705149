//! Private and firstprivate kernel arguments. Those of one region share one block.

use super::queue::Queue;
use crate::base::address::{DeviceAddr, HostAddr, HostRange};
use crate::base::error::Result;
use crate::base::source::Name;
use crate::mapping::{MapFlags, MapItem, Role, Transfer, TransferReason, Translation};
use crate::pool::{End, Placement, Stack};
use crate::trace::{self, Event, Origin};
use ompzc_plugin_api::{Direction, MemoryKind};

/// The host's instance, and the address that the kernel indexes it from.
pub(super) fn original(item: &MapItem) -> (HostRange, HostAddr) {
    match item.role {
        Role::PrivatePointer => (item.pointer, item.pointer.begin),
        _ => (item.range, item.base),
    }
}

fn placement(item: &MapItem) -> Placement {
    let (range, base) = original(item);
    Placement::like(range, base)
}

fn private(items: &[MapItem]) -> impl Iterator<Item = &MapItem> {
    items.iter().filter(|item| item.is_private())
}

fn block_bytes(items: &[MapItem]) -> u64 {
    let room = |item| placement(item).bytes.saturating_add(placement(item).alignment);
    private(items).map(room).fold(0, u64::saturating_add)
}

/// The block that the items need, if any, and the largest of them.
#[inline]
pub(super) fn wanted_block(items: &[MapItem]) -> Option<(Placement, Name)> {
    let largest = private(items).max_by_key(|item| item.range.bytes())?;
    Some((Placement::plain(block_bytes(items)), largest.name))
}

#[inline]
pub(super) fn copied_bytes(items: &[MapItem]) -> u64 {
    private(items).map(|item| original(item).0.bytes()).fold(0, u64::saturating_add)
}

/// Gives each private item its instance in `block`, sets its translation, and queues its copy.
///
/// # Safety
/// The block is as [`wanted_block`] asked, and the items describe the program's valid data. Those
/// and `pointers` last as [`Queue::copy`] demands.
pub(super) unsafe fn place(
    (items, translations): (&[MapItem], &mut [Option<Translation>]),
    block: DeviceAddr,
    pointers: &mut Vec<(DeviceAddr, DeviceAddr)>,
    queue: &mut Queue,
    origin: Origin,
) -> Result<()> {
    let mut stack = Stack::new(block.0, block_bytes(items));
    pointers.clear();
    for (index, item) in items.iter().enumerate().filter(|(_, item)| item.is_private()) {
        let (host, base) = original(item);
        let at = stack.push(End::High, placement(item)).map(DeviceAddr);
        let at = at.expect("the block has room for every item and its padding");
        let on_device = |address: HostAddr| at.plus(address.0.wrapping_sub(host.begin.0));
        // The pointer itself, or the captures of a lambda.
        for (other, target) in items.iter().zip(translations.iter()) {
            let attaches = other.role == Role::Capture || std::ptr::eq(other, item);
            if let Some(target) = target.filter(|_| attaches && host.holds(other.pointer.begin)) {
                pointers.push((on_device(other.pointer.begin), target.address));
            }
        }
        translations[index] = Some(Translation { address: on_device(base), allocation_base: at });
        trace::emit(|| Event::Allocated {
            device: origin.device,
            kind: MemoryKind::Device,
            host,
            at,
        });
        if !host.is_empty() && (item.has(MapFlags::TO) || item.role == Role::PrivatePointer) {
            let (direction, reason) = (Direction::HostToDevice, TransferReason::Firstprivate);
            let transfer = Transfer::outside_table(direction, host, at, reason);
            // SAFETY: the caller promises that the item and the block last.
            unsafe { queue.transfer(origin, &Transfer { name: item.name, ..transfer }) }?;
        }
    }
    for (at, value) in pointers.iter() {
        // SAFETY: the caller promises that `pointers` and the block last.
        unsafe { queue.write_pointer(*at, value, Name::default()) }?;
    }
    Ok(())
}

#[cold]
pub(super) fn report_freed(
    items: &[MapItem],
    translations: &[Option<Translation>],
    origin: Origin,
) {
    let private = items.iter().zip(translations).filter(|it| it.0.is_private());
    for instance in private.filter_map(|(_, translation)| *translation) {
        trace::announce(&Event::Freed { device: origin.device, at: instance.allocation_base });
    }
}
