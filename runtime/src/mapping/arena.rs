//! A vector of slots that are found by number.

/// An arena this large is likely to grow much larger.
const LARGE_BYTES: usize = 128 << 10;
/// It then reserves this much address space, which costs no memory until it is used.
const RESERVED_BYTES: usize = 128 << 20;

/// Appends a slot and returns its number.
#[inline]
pub(super) fn push<T>(slots: &mut Vec<T>, slot: T) -> u32 {
    if slots.len() == slots.capacity() && size_of_val(&slots[..]) >= LARGE_BYTES {
        grow(slots);
    }
    slots.push(slot);
    (slots.len() - 1) as u32
}

/// With small pages, faults and TLB misses would be most of what an entry of a large table costs.
#[cold]
fn grow<T>(slots: &mut Vec<T>) {
    if slots.try_reserve(slots.len().max(RESERVED_BYTES / size_of::<T>())).is_ok() {
        let bytes = (slots.capacity() * size_of::<T>()) as u64;
        ompzc_native::heap::prefer_huge_pages(slots.as_ptr() as u64, bytes);
    }
}
