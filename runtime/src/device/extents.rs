//! The memory that a checked kernel may use, and which part of it a pointer belongs to.
#![forbid(unsafe_code)]

use crate::base::source::{Location, Name};
use std::ops::Range;

/// No process has memory in its first page.
const NULL_PAGE_END: u64 = 4096;
/// What a pointer to unknown memory may reach, where the program is free to use that.
const ANYWHERE: Range<u64> = NULL_PAGE_END..u64::MAX;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Mapping(Name, Location),
    Private(Name),
    /// From `omp_target_alloc` or its kin.
    Allocation,
    /// An image's variables and its heap.
    Variables,
}

/// One piece of that memory, by its device addresses.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Extent {
    pub range: Range<u64>,
    /// The address that kernels index it from, which for an array section lies outside it.
    pub base: u64,
    pub kind: Kind,
}

pub(super) struct Extents {
    all: Vec<Extent>,
    /// Their ranges in order, with those that overlap made one.
    merged: Vec<Range<u64>>,
    /// The bases that lie outside their ranges, in order.
    displaced: Vec<(u64, Range<u64>)>,
    /// Kernels may also use memory that the runtime knows nothing of.
    is_open: bool,
}

impl Extents {
    pub fn new(mut all: Vec<Extent>, is_open: bool) -> Self {
        all.retain(|it| !it.range.is_empty());
        all.sort_by_key(|it| it.range.start);
        let mut merged: Vec<Range<u64>> = Vec::new();
        for Extent { range, .. } in &all {
            match merged.last_mut() {
                Some(last) if range.start < last.end => last.end = last.end.max(range.end),
                _ => merged.push(range.clone()),
            }
        }
        let outside = all.iter().filter(|it| !it.range.contains(&it.base));
        let mut displaced: Vec<_> = outside.map(|it| (it.base, it.range.clone())).collect();
        displaced.sort_by_key(|it| it.0);
        Self { all, merged, displaced, is_open }
    }

    /// What may be reached through a pointer of which only the value is known. That may be the end of
    /// one extent and the start of another, and then stands for both. A pointer that belongs to none is
    /// taken to lead to the next one above it, as that to an array with a lower bound does.
    pub fn reach(&self, pointer: u64) -> Range<u64> {
        let above = &self.merged[self.merged.partition_point(|it| it.end < pointer)..];
        let around = above.iter().take_while(|it| it.start <= pointer);
        if self.is_open && !around.clone().any(|it| it.contains(&pointer)) {
            return ANYWHERE;
        }
        let bases = &self.displaced[self.displaced.partition_point(|it| it.0 < pointer)..];
        let based = bases.iter().take_while(|it| it.0 == pointer).map(|it| &it.1);
        let hull =
            around.chain(based).cloned().reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
        hull.or(above.first().cloned()).unwrap_or_default()
    }

    /// [`Self::reach`] for all pointers: each interval's last one, and what they may reach.
    pub fn intervals(&self) -> Vec<(u64, Range<u64>)> {
        let ends = self.merged.iter().flat_map(|it| [it.start, it.end]);
        let edges = ends.chain(self.displaced.iter().map(|it| it.0));
        let mut lasts: Vec<_> = edges.flat_map(|it| [it.wrapping_sub(1), it]).collect();
        lasts.push(u64::MAX);
        lasts.sort_unstable_by(|a, b| b.cmp(a));
        let mut intervals: Vec<_> = lasts.into_iter().map(|it| (it, self.reach(it))).collect();
        intervals.dedup_by(|lower, higher| lower.1 == higher.1);
        intervals.reverse();
        intervals
    }

    /// The extent to name in a report on this pointer.
    pub fn owner(&self, pointer: u64) -> Option<&Extent> {
        let rank = |it: &Extent| match () {
            () if it.base == pointer => Some(0),
            () if it.range.contains(&pointer) => Some(1),
            () => (it.range.end == pointer).then_some(2),
        };
        let ranked = self.all.iter().filter_map(|it| Some((rank(it)?, it)));
        ranked.min_by_key(|&(rank, it)| (rank, it.range.end - it.range.start)).map(|it| it.1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample(is_open: bool) -> Extents {
        let extent = |(base, range)| Extent { range, base, kind: Kind::Allocation };
        let all =
            [(100, 100..200), (200, 200..300), (400, 500..600), (700, 700..900), (750, 750..760)];
        Extents::new(all.map(extent).into(), is_open)
    }

    #[test]
    fn a_pointer_reaches_what_it_may_belong_to() {
        let cases = [
            (100, 100..200),
            (199, 100..200),
            (200, 100..300),
            (300, 200..300),
            (400, 500..600),
            (692, 700..900),
            (755, 700..900),
            (901, 0..0),
        ];
        for (pointer, reach) in cases {
            assert_eq!(sample(false).reach(pointer), reach, "{pointer}");
        }
        assert_eq!([sample(true).reach(100), sample(true).reach(300)], [100..200, ANYWHERE]);
    }

    #[test]
    fn the_intervals_say_the_same_of_every_pointer() {
        for extents in [sample(false), sample(true), Extents::new(Vec::new(), false)] {
            let intervals = extents.intervals();
            for pointer in (0..1000).chain([u64::MAX]) {
                let found = intervals.iter().find(|it| pointer <= it.0).unwrap();
                assert_eq!(found.1, extents.reach(pointer), "{pointer}");
            }
        }
    }
}
