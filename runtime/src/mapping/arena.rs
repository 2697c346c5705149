//! Room for the slots of a large table.
//!
//! With small pages, faults and TLB misses make a new entry of such a table up to a quarter dearer.

use ompzc_native::heap::prefer_huge_pages;
use slab::Slab;

/// A slab this large is likely to grow much larger.
const LARGE_BYTES: usize = 128 << 10;
/// It then reserves this much address space, which costs no memory until it is used.
const RESERVED_BYTES: usize = 128 << 20;

/// Returns the slot's number.
#[inline]
pub(super) fn insert<T>(slots: &mut Slab<T>, slot: T) -> u32 {
    if slots.len() == slots.capacity() && slots.len() * size_of::<T>() >= LARGE_BYTES {
        grow(slots);
    }
    slots.insert(slot) as u32
}

#[cold]
fn grow<T>(slots: &mut Slab<T>) {
    let more = slots.len().max(RESERVED_BYTES / size_of::<T>());
    // `Slab::reserve` aborts where address space is short, so the request is tried out first.
    if Vec::<T>::new().try_reserve(2 * more).is_ok() {
        slots.reserve(more);
        let start = std::ptr::from_ref(&slots[0]) as u64;
        prefer_huge_pages(start, (slots.capacity() * size_of::<T>()) as u64);
    }
}
