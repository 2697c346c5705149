//! Launches suit a large GPU. The pose itself refuses one that is too tall for CUDA's grid.

use super::devices::{Device, one_of_each, plain_and_posed};
use super::optimised;
use ompzc_tests::NdRange;

/// An H100's.
const COMPUTE_UNITS: u64 = 132;
const WARP: u64 = 32;
const MANY: u64 = 1 << 20;

/// The NDRanges of a case of `geometry.c` whose loops have these extents.
fn on_a_large_gpu(case: &str, extents: &[u64]) -> Vec<NdRange> {
    let extents: Vec<_> = extents.iter().map(u64::to_string).collect();
    let (_, ranges) = Device::Posed.passes(&optimised("geometry.c"), |run| {
        let run = run.args([case]).env("ITERATIONS", extents.join(" "));
        run.env("OMPZC_TEST_COMPUTE_UNITS", COMPUTE_UNITS.to_string())
    });
    ranges
}

/// Whether there is a work-item for each iteration, and at least half of the work-items have one.
fn is_loop_free(ranges: &[NdRange], iterations: u64) -> bool {
    let items: u64 = ranges.iter().map(NdRange::items).sum();
    (iterations..=2 * iterations).contains(&items) && !ranges.iter().any(NdRange::has_threads)
}

#[test]
fn a_long_loop_fills_the_gpu() {
    let cases = [
        ("combined", &[MANY][..]),
        ("many_teams", &[MANY]),
        ("reduction", &[MANY]),
        ("reduction_of_teams", &[MANY]),
        ("inner_loop", &[4096, 256]),
    ];
    for (case, extents) in cases {
        let range = &on_a_large_gpu(case, extents)[0];
        let groups = range.items() / range.group_size();
        assert!(groups >= COMPUTE_UNITS && range.group_size() >= WARP, "{case}: {range:?}");
        assert!(range.items() >= 512 * COMPUTE_UNITS, "{case}: {range:?}");
    }
}

#[test]
fn the_trace_has_the_launch_that_the_driver_gets() {
    for (case, extents, shape) in
        [("combined", "100001", "flat"), ("inner_loop", "300 256", "spmd")]
    {
        let program = optimised("geometry.c");
        let run = Device::Posed.run(&program).args([case]).env("ITERATIONS", extents);
        let (outcome, ranges) = run.finish_with_ranges();
        Device::Posed.assert_was_chosen(outcome.assert_passed());
        let (launch, size) = (outcome.events("launch")[0], ranges[0].group_size());
        assert_eq!(launch["shape"], shape);
        assert_eq!([&launch["teams"], &launch["threads"]], [ranges[0].items() / size, size]);
    }
}

#[test]
fn an_odd_count_gets_no_tiny_groups() {
    for case in ["combined", "reduction", "reduction_of_teams"] {
        for iterations in [97, 10_001] {
            let range = &on_a_large_gpu(case, &[iterations])[0];
            assert!(range.group_size() >= WARP, "{case} of {iterations}: {range:?}");
        }
    }
}

#[test]
fn narrow_and_tall_nests_get_full_groups_within_the_grid() {
    let cases = [
        ("nest_of_two", &[MANY / 4, 3][..]),
        ("nest_of_two", &[3, 100_001]),
        ("nest_of_two", &[70_001, 257]),
        ("nest_of_two", &[20_000_000, 1]),
        ("nest_of_three", &[65_536, 3, 3]),
        ("nest_of_three", &[70_001, 1, 129]),
        ("nest_of_three", &[2, 70_001, 129]),
    ];
    for (case, extents) in cases {
        let ranges = on_a_large_gpu(case, extents);
        assert!(is_loop_free(&ranges, extents.iter().product()), "{extents:?}: {ranges:?}");
        assert!(ranges[0].group_size() >= 2 * WARP, "{extents:?}: {ranges:?}");
    }
}

/// The end of a launch is the one thing that orders work-groups on every device.
#[test]
fn a_second_launch_finishes_a_reduction_across_teams() {
    for case in ["reduction", "reduction_of_teams"] {
        let ranges = on_a_large_gpu(case, &[MANY]);
        let entries: Vec<_> = ranges.iter().map(|range| &range.entry).collect();
        assert!(entries[0].starts_with(&format!("{case}_l")), "{entries:?}");
        assert_eq!(entries[1..], [&format!("{}_finish", entries[0])], "{case}");
        assert_eq!(ranges[1].global, ranges[1].local, "{case}");
    }
}

#[test]
fn a_bound_in_memory_keeps_the_loop_free_shape() {
    for case in ["in_a_struct", "behind_this"] {
        for device in plain_and_posed() {
            let (_, ranges) = device.passes(&optimised("bounds.cpp"), |run| run.args([case]));
            // A CPU may do better with a vectorised loop in each work-item.
            assert!(device != Device::Posed || is_loop_free(&ranges, MANY), "{case}: {ranges:?}");
        }
    }
}

#[test]
fn the_devices_bound_counts_when_it_differs_from_the_hosts() {
    for device in one_of_each() {
        for bound in [0, 3 << 10, MANY + (5 << 10)] {
            device.passes(&optimised("bounds.cpp"), |run| {
                run.env("OMPZC_ZERO_COPY", "off").env("DEVICE_BOUND", bound.to_string())
            });
        }
    }
}
