//! Device memory in the hands of an OpenCL library.

use super::kernels;
use ompzc_tests::{Driver, Outcome, drivers};

#[test]
fn the_clblast_example_shares_memory_with_target_regions() {
    let flags = ["-O2", "-Wall", "-Werror", "-lclblast", "-lOpenCL"];
    let program = kernels("examples/clblast.c").flags(flags).build();
    for (zero_copy, memory) in [(true, "auto"), (false, "buffer")] {
        let run = program.run().args(["100"]).env("OMPZC_MEMORY", memory);
        let outcome = run.traced_as_kernels(Driver::quickest(), zero_copy);
        assert_eq!(outcome.stdout, "largest eigenvalue 101.00, expected 101\n");
    }
}

#[test]
fn a_buffer_is_the_memory_itself_or_is_refused() {
    let program = kernels("opencl_buffers.c").flags(["-lOpenCL"]).build();
    let assert_shared = |outcome: &Outcome| {
        let expected = "mapped: ok\nhost sees 0 21 21 0\nallocated: ok\n";
        assert_eq!(outcome.stdout, expected, "{}", outcome.context());
    };
    for driver in drivers() {
        for (zero_copy, memory) in
            [(true, "auto"), (false, "auto"), (false, "svm"), (false, "buffer")]
        {
            assert_shared(
                &program.run().env("OMPZC_MEMORY", memory).traced_as_kernels(driver, zero_copy),
            );
        }
    }
    for (pose, memory, refusal) in [
        ("discrete", "auto", None),
        ("discrete-addresses", "auto", None),
        ("integrated-coarse", "auto", None),
        ("opencl-1.2", "auto", None),
        (
            "intel-discrete",
            "auto",
            Some("mapped: OpenCL has no buffers over USM; set OMPZC_MEMORY=svm"),
        ),
        ("intel-discrete", "svm", None),
        ("mi300a", "auto", Some("mapped: it is the host's memory")),
    ] {
        let run = program.run().driver(Driver::quickest()).pose(pose).env("OMPZC_MEMORY", memory);
        let outcome = run.finish();
        outcome.assert_passed().assert_posed_as(pose);
        match refusal {
            Some(start) => assert!(outcome.stdout.starts_with(start), "{}", outcome.context()),
            None => assert_shared(outcome.assert_ran_on("opencl", "opencl")),
        }
    }
}
