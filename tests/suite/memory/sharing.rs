//! Zero-copy on GPUs that reach only what their driver allocated.

use super::{copied, kernels, passes_posed, posed};

#[test]
fn driver_memory_is_mapped_as_shared_where_ram_is_shared() {
    let program = kernels("memory/shared_threads.c");
    for pose in ["integrated", "integrated-coarse", "intel"] {
        let outcome = passes_posed(posed(&program, pose), pose);
        assert_eq!(outcome.storage_of("own[0:N]"), "shared");
        assert_eq!(copied(&outcome), [""; 0]);
    }
    let outcome = passes_posed(posed(&program, "discrete"), "discrete");
    assert_eq!(outcome.storage_of("own[0:N]"), "copy");
    // Another thread's kernel may have the block, so the trace must not read it.
    let copies = outcome.events("copied");
    assert!(!copies.is_empty() && copies.iter().all(|it| it["digest"].is_null()));
}

#[test]
fn host_blocks_are_within_reach_of_stored_pointers() {
    let program = kernels("memory/linked_blocks.c");
    for pose in ["integrated", "integrated-coarse", "intel", "intel-discrete"] {
        passes_posed(posed(&program, pose).args(["host blocks"]), pose);
    }
}

#[test]
fn a_staging_block_stays_with_the_host_while_other_kernels_run() {
    passes_posed(posed(&kernels("memory/staging.c"), "discrete"), "discrete");
}

#[test]
fn eager_maps_move_shared_ranges_to_a_discrete_device() {
    let program = kernels("memory/shared_threads.c");
    for (memory, call) in [("usm", "clEnqueueMigrateMemINTEL"), ("svm", "clEnqueueSVMMigrateMem")] {
        for eager in [false, true] {
            let (outcome, calls) = posed(&program, "intel-discrete")
                .options(["--zero-copy=on", "--memory", memory])
                .env("OMPX_EAGER_ZERO_COPY_MAPS", eager.to_string())
                .finish_with_calls();
            let only_warned = outcome.status.success() && outcome.stderr.lines().count() == 1;
            assert!(only_warned && copied(&outcome).is_empty(), "{}", outcome.context());
            assert_eq!(calls.iter().any(|it| it == call), eager, "{call}");
        }
    }
}
