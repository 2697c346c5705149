//! The way of data to a discrete GPU.

use super::{kernels, passes_posed, posed};

fn count(calls: &[String], name: &str) -> usize {
    calls.iter().filter(|call| *call == name).count()
}

#[test]
fn a_host_block_is_pinned_and_takes_one_copy_each_way() {
    let program = kernels("memory/pinned.c");
    let (outcome, calls) = posed(&program, "nvidia").args(["host"]).finish_with_calls();
    outcome.assert_passed().assert_posed_as("nvidia");
    let counts =
        ["clEnqueueMapBuffer", "clEnqueueSVMMemcpy", "clEnqueueSVMMap"].map(|it| count(&calls, it));
    assert_eq!(counts, [1, 2, 0]);
}

#[test]
fn a_shared_block_is_staged_with_each_copy_started_before_the_host_does_its_part() {
    let program = kernels("memory/pinned.c");
    let (outcome, calls) = posed(&program, "nvidia").args(["shared"]).finish_with_calls();
    outcome.assert_passed().assert_posed_as("nvidia");
    let started = calls.windows(2).filter(|it| *it == ["clEnqueueSVMMemcpy", "clFlush"]).count();
    assert_eq!(
        [count(&calls, "clEnqueueMapBuffer"), count(&calls, "clEnqueueSVMMemcpy"), started],
        [1, 34, 34]
    );
}

#[test]
fn a_kernel_can_take_a_pinned_block_but_not_keep_its_address() {
    let program = kernels("memory/pinned.c");
    passes_posed(posed(&program, "nvidia").args(["as_argument"]), "nvidia");
    let outcome = posed(&program, "nvidia").args(["address_kept"]).finish();
    outcome.assert_warned(&["works on a copy", "llvm_omp_target_alloc_shared"]);
}

#[test]
fn large_blocks_start_on_a_256_byte_boundary() {
    let program = kernels("memory/pinned.c");
    for pose in ["nvidia", "intel-discrete", "discrete-addresses"] {
        posed(&program, pose).args(["alignment"]).finish().assert_passed().assert_posed_as(pose);
    }
}

#[test]
fn plain_launches_make_only_the_calls_that_opencl_asks_for() {
    let program = kernels("memory/device_pointer.c");
    let (outcome, calls) = posed(&program, "nvidia").finish_with_calls();
    outcome.assert_passed().assert_posed_as("nvidia").assert_ran_on("opencl", "opencl");
    assert_eq!(count(&calls, "clSetKernelExecInfo"), 0);
    let run = posed(&program, "nvidia").env("OMPZC_TEST_FAIL", "clSetKernelArgSVMPointer:1+:-50");
    run.finish().assert_refused(&["clSetKernelArgSVMPointer", "OMPZC_MEMORY=buffer"]);
}
