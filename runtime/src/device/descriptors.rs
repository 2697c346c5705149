//! Keeps Fortran's descriptors off the device, until a kernel needs one there.
//!
//! Flang maps and attaches an array's descriptor again at each region that uses it. So a data construct
//! need not, and the elements can stay in storage that no stored pointer could reach.

use crate::base::address::{HostAddr, HostRange};
use crate::mapping::{MapFlags, MapItem, Role, Table};
use ompzc_loader::opencl_image::Unpacked;

/// For a data construct. An update must reach any descriptor that happens to be mapped.
#[inline]
pub(super) fn leave_out(items: &mut Vec<MapItem>, table: &Table, is_update: bool) {
    let mut next = 0;
    while let Some(item) = items.get(next) {
        let whole = item.range;
        next += 1;
        if item.has(MapFlags::DESCRIPTOR) {
            let is_mapped = is_update && table.mapping_at(whole.begin).is_some();
            next += items[next..].iter().take_while(|it| it.has(MapFlags::DESCRIPTOR)).count();
            if !is_mapped && remove(items, whole, table) {
                next = 0;
            }
        }
    }
}

/// Takes out the items of a descriptor, unless it is a global's or lies in a larger mapping: kernels
/// may find those by other ways. Returns whether it did.
fn remove(items: &mut Vec<MapItem>, descriptor: HostRange, table: &Table) -> bool {
    let entry = table.mapping_at(descriptor.begin);
    if entry.is_some_and(|it| it.pinned.is_some() || it.host.bytes() > descriptor.bytes()) {
        return false;
    }
    items.retain(|it| !(it.has(MapFlags::DESCRIPTOR) && descriptor.contains(it.range)));
    for item in items.iter_mut().filter(|it| it.pointer.begin == descriptor.begin) {
        item.pointer = HostRange::default();
    }
    true
}

/// Gives a kernel the pieces that it takes in place of descriptors.
///
/// # Safety
/// The items are those of the kernel's region.
#[cold]
pub(super) unsafe fn unpack(items: &mut Vec<MapItem>, all: &[Unpacked], table: &Table) {
    for Unpacked { parameter, offsets } in all {
        let mut parameters = items.iter().enumerate().filter(|it| it.1.has(MapFlags::TARGET_PARAM));
        let Some((at, &whole)) = parameters.nth(*parameter) else { return };
        let word = |offset| match whole.base.0 {
            // An optional argument that is absent.
            0 => HostAddr(0),
            // SAFETY: the region's code reads these words of its argument.
            base => HostAddr(unsafe { ((base + offset) as *const u64).read_unaligned() }),
        };
        let as_parameter = |role, base| MapItem {
            role,
            base,
            flags: MapFlags::TARGET_PARAM,
            range: HostRange::new(base, 0),
            pointer: HostRange::default(),
            ..whole
        };
        let mut address = as_parameter(Role::Lookup, word(0));
        let is_elements = |it: &&MapItem| !it.pointer.is_empty() && it.pointer.begin == whole.base;
        if let Some(elements) = items.iter().find(is_elements) {
            address.range = HostRange::new(elements.range.begin, 0);
        }
        // Each item keeps its place among the parameters, since the descriptor's is no longer one.
        items[at].flags = (whole.flags | MapFlags::DESCRIPTOR) - MapFlags::TARGET_PARAM;
        items.insert(at, address);
        items.extend(offsets.iter().map(|&offset| as_parameter(Role::Literal, word(offset))));
        remove(items, whole.range, table);
    }
}
