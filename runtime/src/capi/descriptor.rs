//! Flang's descriptors of arrays. It maps an array's elements as if they lay side by side and in order.

use crate::mapping::MapItem;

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
/// Flang puts the descriptor's own item this many before that of the elements.
const DISTANCE: usize = 4;

/// Whether `item` has the elements of a section such as `a(1:n:3)` or `a(n:1:-1)`.
///
/// # Safety
/// The ranges of the `earlier` items of its construct can be read.
#[inline]
pub unsafe fn has_gaps(item: &MapItem, earlier: &[MapItem]) -> bool {
    let Some(whole) = earlier.len().checked_sub(DISTANCE).map(|at| earlier[at].range) else {
        return false;
    };
    let Some(rest) = (whole.bytes() as usize).checked_sub(size_of::<Header>()) else {
        return false;
    };
    if item.pointer.is_empty() || whole.begin != item.pointer.begin || !item.is_sized_data() {
        return false;
    }
    let start = whole.begin.pointer::<Header>();
    // SAFETY: the caller promises the range, which is long enough for a header.
    let header = unsafe { start.read_unaligned() };
    let rank = usize::from(header.rank);
    if header.version != VERSION || rank * size_of::<Dimension>() > rest {
        return false;
    }
    let mut packed = header.element_bytes;
    (0..rank).any(|side| {
        // SAFETY: the range is long enough for these too.
        let it = unsafe { start.add(1).cast::<Dimension>().add(side).read_unaligned() };
        let expected = packed;
        packed = expected.wrapping_mul(it.extent);
        it.extent > 1 && it.stride != expected
    })
}
