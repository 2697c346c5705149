//! Blocks over 4 GiB, and running out.

use super::{copied, kernels, passes_posed, posed};
use ompzc_tests::{Build, Driver, POSES, drivers};

#[test]
#[ignore = "scripts/test --full"]
fn a_5_gib_array_maps_and_computes() {
    let program = kernels("memory/huge.c");
    for (zero_copy, storage) in [(true, "shared"), (false, "copy")] {
        let outcome = program.run().traced_as_kernels(Driver::quickest(), zero_copy);
        assert_eq!(outcome.storage_of("huge[0:n]"), storage);
    }
}

#[test]
fn native_images_take_a_5_gib_array_too() {
    Build::new("memory/huge.c").build().passes_in_every_mode(&["ends"]);
}

#[test]
fn every_allocation_path_passes_the_unrestricted_size_flag() {
    let program = kernels("memory/huge.c");
    let run = || posed(&program, "intel").args(["ends"]);
    for memory in ["usm", "svm", "buffer"] {
        passes_posed(run().env("OMPZC_MEMORY", memory).env("OMPZC_ZERO_COPY", "off"), "intel");
    }
    assert_eq!(passes_posed(run(), "intel").storage_of("huge[0:n]"), "shared");
    assert_eq!(copied(&passes_posed(run().options(["--shared-heap"]), "intel")), [""; 0]);
}

#[test]
fn intels_option_for_large_blocks_waits_for_the_first_of_them() {
    let program = kernels("memory/growing.c");
    let (outcome, ranges) =
        posed(&program, "intel").env("OMPZC_ZERO_COPY", "off").finish_with_ranges();
    outcome.assert_passed().assert_posed_as("intel");
    let with_option: Vec<_> =
        ranges.iter().map(|it| it.options.contains("greater-than-4GB")).collect();
    assert_eq!(with_option, [false, true]);
}

#[test]
fn a_driver_that_gives_more_than_it_says_is_believed() {
    let program = kernels("memory/huge.c");
    passes_posed(posed(&program, "nvidia").args(["ends"]), "nvidia");
}

#[test]
fn a_block_over_the_limit_is_refused_with_both_figures() {
    let outcome = posed(&kernels("memory/huge.c"), "discrete").args(["ends"]).finish();
    outcome.assert_refused(&["huge[0:n]", "5368709120", "limit of 4294967296"]);
}

#[test]
#[ignore = "scripts/test --full"]
fn running_out_leaves_the_mappings_intact() {
    let program = kernels("memory/exhaustion.c");
    for pose in POSES {
        let copying = || posed(&program, pose).env("OMPZC_ZERO_COPY", "off");
        let run = || copying().env("OMPZC_TEST_MEMORY", (100 << 20).to_string());
        passes_posed(run().args(["8"]), pose);
        run().args(["8", "map"]).finish().assert_refused(&["large[0:large_bytes]", "25165824"]);
    }
}

/// The blocks are never touched, so this takes address space only.
#[test]
fn a_driver_that_would_overcommit_runs_out_too() {
    let program = kernels("memory/exhaustion.c");
    for driver in drivers() {
        program.run().args(["512"]).passes_as_kernels(driver, false);
    }
}

#[test]
fn an_allocation_that_the_driver_refuses_is_retried_or_reported() {
    let program = kernels("memory/arguments.c");
    for (pose, function) in [
        ("discrete", "clSVMAlloc"),
        ("discrete-addresses", "clCreateBufferWithProperties"),
        ("intel", "clDeviceMemAllocINTEL"),
        ("opencl-1.2", "clCreateBuffer"),
    ] {
        let failing =
            |calls| posed(&program, pose).env("OMPZC_TEST_FAIL", format!("{function}:{calls}"));
        passes_posed(failing("1"), pose);
        failing("1+").finish().assert_refused(&["big[FAR:N]", "400 bytes", function]);
    }
}

#[test]
fn idle_blocks_make_room_for_a_launch() {
    let program = kernels("memory/idle_pool.c");
    let run = posed(&program, "discrete").env("OMPZC_TEST_MEMORY", (256 << 20).to_string());
    passes_posed(run, "discrete");
}

#[test]
fn the_scratch_blocks_of_other_queues_make_room() {
    let program = kernels("memory/held_by_queues.c");
    // A full pose would end each kernel at its launch.
    let run = program.run().args(["scratch_of_many_regions"]).env("POCL_MEMORY_LIMIT", "1");
    run.passes_as_kernels(Driver::DebianPocl, false);
}

#[test]
fn blocks_freed_behind_deferred_work_make_room() {
    let program = kernels("memory/held_by_queues.c");
    for case in [
        "a_launch_gets_the_blocks_freed_before_it",
        "so_does_host_visible_memory",
        "so_does_it_behind_a_device_pointer",
    ] {
        let run = posed(&program, "discrete").env("OMPZC_TEST_MEMORY", (256 << 20).to_string());
        passes_posed(run.env("OMPZC_DEFER_WAITS", "1").args([case]), "discrete");
    }
}

#[test]
fn a_block_that_nearly_fills_the_device_is_allocated_once() {
    let program = kernels("memory/tight_fit.c");
    let run = posed(&program, "discrete").env("OMPZC_TEST_MEMORY", (62 << 20).to_string());
    let outcome = passes_posed(run.env("OMPZC_POOL_FRACTION", "1").args(["61500"]), "discrete");
    let pool = outcome.events("pool")[0];
    assert_eq!([&pool["allocations"], &pool["driver_allocations"]], [50, 1]);
}
