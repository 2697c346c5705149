//! Several images in one process, and offloading at the edges of a program's life.

use ompzc_tests::{Build, Compiler, Driver, MODES, Program};

fn counter_library() -> Program {
    Build::new("libraries/counter.c").shared_library("counter").flags(["-DSTART=10"]).build()
}

/// A program that takes its own folder and a number of rounds, and reports its files and memory.
pub fn opener() -> Program {
    let counter = counter_library();
    Build::new("libraries/counter.c")
        .shared_library("other")
        .beside(&counter)
        .flags(["-DSTART=50"])
        .build();
    Build::new("libraries/user.c")
        .shared_library("user")
        .beside(&counter)
        .flags(["-lcounter"])
        .build();
    Build::new("libraries/opener.c")
        .compiler(Compiler::HostOnly)
        .beside(&counter)
        .flags(["-fopenmp", "-rdynamic"])
        .build()
}

#[test]
fn kernels_share_the_globals_and_functions_of_a_library() {
    let counter = counter_library();
    for linking in [&["-pie"][..], &["-no-pie", "-fno-pie"], &["-Wl,-z,now"]] {
        let program = Build::new("libraries/user.c")
            .beside(&counter)
            .flags(["-lcounter"])
            .flags(linking)
            .build();
        program.passes_in_every_mode(&[]);
    }
}

#[test]
fn libraries_open_and_close_in_any_order_and_start_afresh() {
    let program = opener();
    program.passes_in_every_mode(&[program.folder().to_str().unwrap(), "6"]);
}

#[test]
fn a_device_constructor_uses_the_devices_instance_of_a_librarys_global() {
    let build = Build::new("libraries/constructed.cpp").beside(&counter_library());
    build.flags(["-lcounter"]).build().passes_in_every_mode(&[]);
}

#[test]
fn libraries_work_during_exit_and_on_several_threads() {
    let answering = |name, answer: u32| {
        Build::new("libraries/answer.c").shared_library(name).flags([format!("-DANSWER={answer}")])
    };
    let first = answering("one", 1).build();
    answering("two", 2).beside(&first).build();
    answering("three", 3).beside(&first).build();
    answering("quiet", 4).beside(&first).flags(["-DQUIET"]).build();
    let program = Build::new("libraries/edges.c").beside(&first).flags(["-rdynamic"]).build();
    for case in [
        "closed_in_an_exit_handler",
        "exit_from_another_thread",
        "kernels_share_a_global_at_once",
        "closed_while_another_thread_offloads",
    ] {
        program.passes_in_every_mode(&[case]);
    }
}

#[test]
fn offloading_works_from_the_first_constructor_to_the_last_destructor() {
    for compiler in [Compiler::Clang22, Compiler::Clang19] {
        let program = Build::new("lifetime.cpp").compiler(compiler).build();
        for mode in MODES {
            let expected =
                "1 constructor\n2 main\n3 exit handler\n4 destructor\n5 destructor function\n";
            assert_eq!(program.passes_in(mode, &[]).stdout, expected);
        }
        let logged = program.run().env("OMPZC_LOG", "info").finish();
        assert!(logged.status.success(), "{}", logged.context());
        assert_eq!(logged.stderr.matches("ompzc::launch").count(), 6);
    }
}

#[test]
fn only_a_writable_duplicate_global_is_copied_and_only_for_kernels_that_use_globals() {
    // Each of one image's three kernels that use it takes three reads of it and two writes.
    for (flag, expected) in [("-DCONSTANT", 0), ("-DWRITABLE", 3 * 5)] {
        let build =
            || Build::new("libraries/duplicates.cpp").compiler(Compiler::Ompzc).flags([flag]);
        let library = build().shared_library("duplicates").flags(["-DLIBRARY"]).build();
        let program = build().beside(&library).flags(["-lduplicates"]).build();
        let outcome = program.run().traced_as_kernels(Driver::quickest(), false);
        let mut copies = outcome.real_transfers();
        copies.retain(|it| it["reason"] == "several images define this global");
        assert_eq!(copies.len(), expected, "{}", outcome.context());
        assert!(copies.iter().all(|it| it["name"] == "counter"));
    }
}

#[test]
fn no_temporary_file_is_made() {
    let (program, folder) = (Build::new("globals.c").build(), tempfile::tempdir().unwrap());
    let outcome = program.run().env("TMPDIR", folder.path()).env("OMPZC_PLUGIN", "host").finish();
    outcome.assert_passed().assert_ran_on("host", "native");
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 0);
}
