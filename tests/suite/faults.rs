//! A failing driver or a full disk: the program gets right answers, or one message and status 1.

use ompzc_tests::{Build, Compiler, Driver, Outcome, Program, Run, product_folder};
use std::collections::BTreeMap;

/// Each function's first calls are failed, and its last. Those between repeat a launch's.
const FIRST_CALLS: u32 = if cfg!(debug_assertions) { 4 } else { u32::MAX };
const DEVICE_LOST: i32 = -2;

struct Sweep {
    program: Program,
    driver: Driver,
    settings: &'static [(&'static str, &'static str)],
    recovered: usize,
    refused: usize,
}

impl Sweep {
    fn run(&self) -> Run<'_> {
        let run = self.program.run().driver(self.driver).env("OMPZC_PLUGIN", "opencl");
        self.settings.iter().fold(run.layered(), |run, (name, value)| run.env(name, value))
    }

    fn count_calls(&self) -> BTreeMap<String, u32> {
        let (outcome, functions) = self.run().finish_with_calls();
        outcome.assert_passed();
        let mut calls = BTreeMap::new();
        for function in functions {
            *calls.entry(function).or_default() += 1;
        }
        calls
    }

    fn judge(&mut self, outcome: &Outcome) {
        if outcome.status.success() {
            assert!(
                outcome.assert_passed().stdout == "right\n" && !outcome.events("launch").is_empty()
            );
            self.recovered += 1;
        } else {
            assert!(
                !outcome.assert_refused(&[]).stderr.contains("panicked"),
                "{}",
                outcome.context()
            );
            self.refused += 1;
        }
    }

    fn fail_each_call(mut self) {
        self.run().finish().assert_passed();
        let warm = self.count_calls();
        for (function, &count) in &warm {
            for call in (1..=count).filter(|&call| call <= FIRST_CALLS || call == count) {
                let outcome =
                    self.run().env("OMPZC_TEST_FAIL", format!("{function}:{call}")).finish();
                // The layer's wait loses no work, but a real one may have.
                assert!(
                    function != "clFinish" || !outcome.status.success(),
                    "{}",
                    outcome.context()
                );
                self.judge(&outcome);
            }
        }
        let of_queues = warm.keys().filter(|it| it.starts_with("clEnqueue") || *it == "clFinish");
        for call in 1..=3 {
            let lost: Vec<_> =
                of_queues.clone().map(|it| format!("{it}:{call}+:{DEVICE_LOST}")).collect();
            self.judge(&self.run().env("OMPZC_TEST_FAIL", lost.join(",")).finish());
        }
        println!(
            "{:?} {:?}: {} recovered, {} refused",
            self.driver, self.settings, self.recovered, self.refused
        );
        assert!(self.recovered > 0 && self.refused > 0);
    }
}

fn sweep(compiler: Compiler, driver: Driver, settings: &'static [(&str, &str)]) -> Sweep {
    let program = Build::new("every_call.c").compiler(compiler).build();
    Sweep { program, driver, settings, recovered: 0, refused: 0 }
}

#[test]
fn each_driver_call_fails_under_a_native_image() {
    sweep(Compiler::Clang22, Driver::DebianPocl, &[("OMPZC_ZERO_COPY", "off")]).fail_each_call();
}

#[test]
#[ignore = "scripts/test --full"]
fn each_driver_call_fails_under_zero_copy_kernels() {
    sweep(Compiler::Ompzc, Driver::DebianPocl, &[]).fail_each_call();
}

#[test]
#[ignore = "scripts/test --full"]
fn each_driver_call_fails_on_a_discrete_gpu() {
    sweep(Compiler::Ompzc, Driver::DebianPocl, &[("OMPZC_TEST_POSE", "discrete")]).fail_each_call();
}

#[test]
fn a_failed_build_from_source_is_reported() {
    let sweep = sweep(Compiler::Ompzc, Driver::DebianPocl, &[]);
    for function in ["clCreateProgramWithSource", "clBuildProgram"] {
        let empty_cache = tempfile::tempdir().unwrap();
        let run = sweep.run().env("XDG_CACHE_HOME", empty_cache.path());
        run.env("OMPZC_TEST_FAIL", format!("{function}:1+"))
            .finish()
            .assert_refused(&["every_call.c:", "CL_OUT_OF_RESOURCES"]);
    }
}

#[test]
fn a_full_disk_ends_the_trace_and_spares_the_cache() {
    let program = Build::new("every_call.c").compiler(Compiler::Ompzc).build();
    let shim =
        Build::new("full_disk.c").compiler(Compiler::HostOnly).shared_library("full").build();
    let cache = tempfile::tempdir().unwrap();
    let disk = cache.path().join("ompzc");
    std::fs::create_dir(&disk).unwrap();
    let run = || {
        let run = program.run().driver(Driver::DebianPocl).env("XDG_CACHE_HOME", cache.path());
        run.env("POCL_CACHE_DIR", product_folder().join("test-cache/pocl"))
    };
    for room in ["0", "700"] {
        let full = || {
            run().env("LD_PRELOAD", &shim.path).env("FULL_FOLDER", &disk).env("FULL_AFTER", room)
        };
        full().finish().assert_passed().assert_ran_on("opencl", "opencl");
        assert_eq!(std::fs::read_dir(disk.join("programs")).unwrap().count(), 0);

        for variable in ["OMPZC_TRACE", "LIBOMPTARGET_PROFILE"] {
            let outcome = full().env(variable, disk.join("output")).finish();
            let warned = outcome.stderr.starts_with(&format!("ompzc: warning: {variable}"))
                && outcome.stderr.lines().count() == 1;
            assert!(
                outcome.status.success() && outcome.stdout == "right\n" && warned,
                "{}",
                outcome.context()
            );
        }
    }
    let unwritable = run().env("OMPZC_TRACE", disk.join("no/such/folder")).finish();
    assert!(
        unwritable.status.success() && unwritable.stderr.contains("cannot create"),
        "{}",
        unwritable.context()
    );
}
