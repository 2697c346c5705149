//! Chooses a launch's variant and NDRanges. Arithmetic only.

#![forbid(unsafe_code)]

mod choice;
mod flat;
mod forecast;
mod machine;
mod range;
mod request;
mod teams;

pub use choice::{Choice, Layout, Need};
pub use flat::{FittedSizes, Flat};
pub use forecast::{Odds, forecast};
pub use machine::Machine;
pub use range::{Plan, Range, Stage};
pub use request::{Forced, Request};
pub use teams::Teams;

#[cfg(test)]
mod tests {
    use super::*;

    pub const CPU: Machine = Machine {
        is_cpu: true,
        compute_units: 4,
        warp: 32,
        max_sides: [4096; 3],
        max_threads: 1024,
        max_sharing_teams: u64::MAX,
        memory_bytes: 64 << 30,
        max_block_bytes: 16 << 30,
        thread_stack_bytes: 2 << 20,
        has_device_fence: true,
    };
    pub const GPU: Machine =
        Machine { is_cpu: false, compute_units: 40, max_sides: [1024, 1024, 64], ..CPU };

    #[test]
    fn a_tall_grid_is_cut_into_parts_that_tile_it() {
        let (global, local) = ([8, 2 * 70_000, 2 * 65_535 + 1], [4, 2, 1]);
        let whole = Range { offset: [16, 0, 0], global, local, stage: Stage::Guarded };
        let parts: Vec<_> = whole.parts().collect();
        assert_eq!(parts.iter().map(Range::groups).sum::<u64>(), whole.groups());
        assert_eq!(parts.len(), 6);
        assert_eq!((parts[0].offset, parts[0].global), ([16, 0, 0], [8, 131_070, 65_535]));
        assert_eq!((parts[5].offset, parts[5].global), ([16, 131_070, 131_070], [8, 8930, 1]));
    }

    #[test]
    fn a_long_line_is_one_part() {
        let line = Range::line(1 << 20, 256, Stage::Main);
        assert_eq!(line.parts().collect::<Vec<_>>(), [line]);
    }
}
