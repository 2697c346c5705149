//! Long and unusual lives: many threads, many reloads, `fork`, signals and Valgrind.
//! With `--release` the soaks have their full length.

use crate::libraries::opener;
use ompzc_tests::{Build, Compiler, Driver, MODES, Mode, Outcome, clean, drivers, product_folder};
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

const OPERATIONS: &str = if cfg!(debug_assertions) { "200000" } else { "10000000" };
const RELOADS: &str = if cfg!(debug_assertions) { "100" } else { "1000" };
const COPIES: Mode = Mode { plugin: "host", zero_copy: false };

/// The program printed its open files and resident bytes once warm, and again at its end.
fn assert_flat(outcome: &Outcome, slack_bytes: i64) {
    let numbers: Vec<i64> =
        outcome.assert_passed().stdout.split_whitespace().map(|it| it.parse().unwrap()).collect();
    let &[files, bytes, last_files, last_bytes] = &numbers[..] else {
        panic!("{}", outcome.context())
    };
    println!("files {files} to {last_files}, bytes {bytes} to {last_bytes}");
    assert!(last_files == files && last_bytes - bytes < slack_bytes, "{}", outcome.context());
}

#[test]
#[ignore = "scripts/test --full"]
fn a_soak_of_sixteen_threads_stays_flat() {
    let program = Build::new("soak.c").build();
    for zero_copy in [false, true] {
        let run = program.run().mode(Mode { plugin: "opencl", zero_copy }).args([OPERATIONS]);
        // The pool's slabs are touched bit by bit.
        assert_flat(&run.env("OMPZC_TRACE", "").finish(), 4 << 20);
    }
}

#[test]
#[ignore = "scripts/test --full"]
fn a_soak_of_opencl_kernels_stays_flat() {
    let program = Build::new("soak.c").compiler(Compiler::Ompzc).build();
    let operations = OPERATIONS.parse::<u32>().unwrap() / 10;
    for defers in ["0", "1"] {
        let run = program.run().driver(Driver::DebianPocl).env("OMPZC_DEFER_WAITS", defers);
        let run = run.mode(Mode { plugin: "opencl", zero_copy: false });
        assert_flat(&run.args([operations.to_string()]).env("OMPZC_TRACE", "").finish(), 8 << 20);
    }
}

#[test]
#[ignore = "scripts/test --full"]
fn reloading_libraries_stays_flat() {
    let program = opener();
    let run = program
        .run()
        .mode(Mode { plugin: "opencl", zero_copy: false })
        .args([program.folder().to_str().unwrap(), RELOADS]);
    assert_flat(run.finish().assert_ran_on("opencl", "native"), 1 << 20);
}

#[test]
#[ignore = "scripts/test --full"]
fn a_forked_child_works_or_is_refused() {
    let program = Build::new("process.c").build();
    program.passes_in_every_mode(&["fork_before_offloading"]);
    for mode in [MODES[0], MODES[2], COPIES] {
        assert_eq!(program.passes_in(mode, &["fork_after_offloading"]).stdout, "child 0\n");
    }
    program.passes_in(COPIES, &["fork_again_and_again"]);
    for (case, children) in
        [("fork_while_another_thread_copies", 10), ("fork_among_busy_threads", 100)]
    {
        // The log keeps the threads at work outside the table's lock too.
        let run = program.run().mode(COPIES).env("OMPZC_TRACE", "").env("OMPZC_LOG", "debug");
        let outcome = run.args([case]).finish();
        let refusals = outcome.stderr.matches("was forked while another thread").count();
        assert!(outcome.status.success() && refusals > 0, "{}", outcome.context());
        assert_eq!(outcome.stdout.matches("child 0").count() + refusals, children);
    }

    // The driver's threads are gone in the child, which would wait for them for ever.
    let kernels = Build::new("process.c").compiler(Compiler::Ompzc).build();
    let run = |case| kernels.run().driver(Driver::DebianPocl).args([case]).finish();
    run("fork_before_offloading").assert_passed().assert_ran_on("opencl", "opencl");
    let outcome = run("fork_after_offloading");
    assert!(
        outcome.status.success() && outcome.stderr.contains("does not survive fork"),
        "{}",
        outcome.context()
    );
    assert_eq!(outcome.stdout, "child 1\n");

    // A GPU's driver would free the parent's block. The parent itself frees only `value`'s.
    let run = kernels.run().driver(Driver::DebianPocl).pose("discrete").args(["free_in_a_child"]);
    let (outcome, calls) = run.env("OMPZC_POOL_LIMIT", "0").finish_with_calls();
    outcome.assert_passed();
    assert_eq!(calls.iter().filter(|call| *call == "clSVMFree").count(), 1);
}

#[test]
fn no_thread_uses_a_driver_that_exit_has_shut_down() {
    let program = Build::new("process.c").compiler(Compiler::Ompzc).build();
    for driver in drivers() {
        let cache = tempfile::tempdir().unwrap();
        let run =
            |case| program.run().driver(driver).env("XDG_CACHE_HOME", cache.path()).args([case]);
        for case in ["exit_during_a_first_launch", "exit_while_a_thread_offloads"] {
            let exited = run(case).finish();
            let status = exited.assert_ran_on("opencl", "opencl").status;
            assert!(status.code() == Some(7) && exited.stderr.is_empty(), "{}", exited.context());
        }
        run("first_launch_in_an_exit_handler").finish().assert_refused(&["process.c:", "exiting"]);
    }
}

#[test]
#[ignore = "scripts/test --full"]
fn exec_exit_and_ctrl_c() {
    for (compiler, image) in [(Compiler::Clang22, "native"), (Compiler::Ompzc, "opencl")] {
        let program = Build::new("process.c").compiler(compiler).build();
        let run = |case| {
            program
                .run()
                .driver(Driver::DebianPocl)
                .env("OMPZC_ZERO_COPY", "off")
                .args([case])
                .finish()
        };
        let files = run("exec_inherits_no_file");
        assert!(
            !files.assert_passed().stdout.contains("/tmp") && !files.stdout.contains("memfd"),
            "{}",
            files.context()
        );

        let exited = run("exit_during_a_region");
        assert!(
            exited.status.code() == Some(7) && exited.stderr.is_empty(),
            "{}",
            exited.context()
        );
        let interrupted = run("interrupted_during_a_region");
        assert_eq!(
            interrupted.assert_ran_on("opencl", image).status.signal(),
            Some(2),
            "{}",
            interrupted.context()
        );
    }
}

#[test]
#[ignore = "scripts/test --full"]
fn valgrind_finds_no_error() {
    let opener = opener();
    let programs =
        ["maps.c", "routines.c"].map(|source| Build::new(source).flags(["-gdwarf-4"]).build());
    let reloads = vec![opener.folder().to_str().unwrap(), "2"];
    let routines = vec![
        "copy_to_a_mapped_pointer",
        "rectangles",
        "associated_memory_is_always_copied",
        "host_visible_memory",
    ];
    for (program, arguments) in
        [(&programs[0], vec![]), (&programs[1], routines), (&opener, reloads)]
    {
        let mut command = clean(Command::new("valgrind"));
        command
            .args(["--quiet", "--error-exitcode=9", "--read-inline-info=no"])
            .arg(&program.path)
            .args(arguments);
        command
            .env("LD_LIBRARY_PATH", product_folder())
            .env("OMPZC_PLUGIN", "host")
            .env("OMPZC_ZERO_COPY", "off");
        // With no pool, each block is one that Valgrind knows.
        let output = command
            .env("LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD", "0")
            .env("OMP_TARGET_OFFLOAD", "mandatory")
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "{command:?}\n{}",
            String::from_utf8_lossy(&output.stderr)
        );
    }
}
