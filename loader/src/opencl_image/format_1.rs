//! Fills in the tables of a format 1 image with what that format left implicit.
//!
//! Its OpenCL C stays as it is, so a plugin must also keep to [`MAX_THREADS`] and [`MAX_TEAMS`], and
//! give `mem_fence` device scope.

use super::{Hidden, Kernel, Shape, scratch};

/// The most work-items of a team.
pub const MAX_THREADS: u32 = 256;
/// The most teams of a launch that has shares of the scratch block.
pub const MAX_TEAMS: u64 = scratch::TICKETS;
/// What the compiler allowed a work-item.
const PRIVATE_BYTES: u64 = 4 << 10;

pub(super) fn migrate(kernel: &mut Kernel) {
    for variant in &mut kernel.variants {
        let (has_scratch, is_flat) = (variant.scratch.is_some(), variant.shape == Shape::Flat);
        let hidden = [
            (variant.uses_globals, Hidden::Globals),
            (has_scratch, Hidden::Scratch),
            (has_scratch, Hidden::ArenaBytes),
            (is_flat, Hidden::Extent(0)),
            (is_flat, Hidden::Extent(1)),
        ];
        variant.hidden = hidden.into_iter().filter_map(|(has, it)| has.then_some(it)).collect();
        variant.fences = variant.source.contains("ompzc_fence");
        if variant.source.contains("private uchar object") {
            variant.private_bytes = PRIVATE_BYTES;
        }
    }
}
