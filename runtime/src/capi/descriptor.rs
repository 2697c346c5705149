//! Recognises the items by which flang maps an array that has a descriptor.

use crate::base::address::{HostRange, POINTER_BYTES};
use crate::mapping::{Construct, MapFlags, MapItem};

/// ISO_Fortran_binding.h's `CFI_cdesc_t`, which its dimensions follow.
#[repr(C)]
struct Header {
    _address: u64,
    element_bytes: i64,
    version: i32,
    rank: u8,
    _kinds: [u8; 3],
}

#[repr(C)]
struct Dimension {
    _lower: i64,
    extent: i64,
    stride: i64,
}

const VERSION: i32 = 20240719;

/// If `elements` follows the items of its array's descriptor, flags those. Flang maps the elements as if
/// they lay side by side and in order, so a section such as `a(1:n:3)` gets a flag too.
///
/// # Safety
/// The ranges of the `earlier` items of its construct can be read.
#[inline]
pub unsafe fn note(elements: &mut MapItem, earlier: &mut [MapItem], construct: Construct) {
    // They are the whole, the parts before and after its address, and the address. An update has no
    // empty part. Nor has a component, whose descriptor is left to its parent's rules.
    let count = if construct == Construct::Update { 3 } else { 4 };
    let Some(parts) = earlier.len().checked_sub(count).map(|first| &mut earlier[first..]) else {
        return;
    };
    let (whole, address) = (parts[0].range, parts[count - 1].range);
    let Some(rest) = (whole.bytes() as usize).checked_sub(size_of::<Header>()) else { return };
    let tail = HostRange { begin: address.end, end: whole.end };
    let is_in_parts = match &parts[1..count - 1] {
        [before, after] => before.range.is_empty() && after.range == tail,
        all => all[0].range == whole,
    };
    let is_indirect = parts.iter().any(|it| !it.pointer.is_empty());
    if address != HostRange::new(whole.begin, POINTER_BYTES) || !is_in_parts || is_indirect {
        return;
    }
    let start = whole.begin.pointer::<Header>();
    // SAFETY: the caller promises the range, which is long enough for a header.
    let header = unsafe { start.read_unaligned() };
    let rank = usize::from(header.rank);
    if header.version != VERSION || rank * size_of::<Dimension>() > rest {
        return;
    }
    for part in parts {
        part.flags = (part.flags | MapFlags::DESCRIPTOR) - MapFlags::PRESENT;
    }
    let mut packed = header.element_bytes;
    let has_gaps = (0..rank).any(|side| {
        // SAFETY: the range is long enough for these too.
        let it = unsafe { start.add(1).cast::<Dimension>().add(side).read_unaligned() };
        let expected = packed;
        packed = expected.wrapping_mul(it.extent);
        it.extent > 1 && it.stride != expected
    });
    elements.flags.set(MapFlags::HAS_GAPS, has_gaps && elements.is_sized_data());
}
