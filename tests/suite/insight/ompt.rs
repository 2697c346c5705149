//! An OMPT tool sees on ompzc what it sees on LLVM's runtime.

use super::source;
use ompzc_tests::{Compiler, Driver, Mode, Program, clean, repository, succeed};
use std::process::Command;

const COPIES: Mode = Mode { plugin: "opencl", zero_copy: false };

fn with_recorder() -> Program {
    source("constructs.c").flags([repository().join("tests/programs/insight/recorder.c")]).build()
}

fn on_llvm(program: &Program, callbacks: &str) -> String {
    let mut command = clean(Command::new(&program.path));
    command.env("TMPDIR", program.folder()).env("OMP_TARGET_OFFLOAD", "mandatory");
    let output = succeed(command.env("RECORDER", callbacks));
    assert!(output.lines().count() > 70 && output.ends_with("finalize 0\nstop\n"), "{output}");
    output
}

/// LLVM 22 gives a `nowait` construct the kind of a blocking one.
fn without_nowait_kinds(callbacks: &str) -> String {
    assert_eq!(["kind=9 ", "kind=10 "].map(|it| callbacks.matches(it).count()), [2, 2]);
    callbacks.replace("kind=9 ", "kind=1 ").replace("kind=10 ", "kind=2 ")
}

#[test]
fn with_copies_the_callbacks_are_those_of_llvm() {
    let program = with_recorder();
    for callbacks in ["emi", "plain"] {
        let expected = on_llvm(&program, callbacks);
        for plugin in ["opencl", "host"] {
            let outcome =
                program.run().mode(Mode { plugin, ..COPIES }).env("RECORDER", callbacks).finish();
            outcome.assert_passed().assert_ran_on(plugin, "native");
            assert_eq!(without_nowait_kinds(&outcome.stdout), expected, "{callbacks} on {plugin}");
        }
    }
}

#[test]
fn a_tool_library_sees_opencl_kernels_in_the_same_way() {
    let tool = source("recorder.c").compiler(Compiler::HostOnly).shared_library("recorder").build();
    let program = source("constructs.c").compiler(Compiler::Ompzc).build();
    let run = program.run().env("OMP_TOOL_LIBRARIES", &tool.path).env("OMPZC_MEMORY", "svm");
    let outcome = run.passes_as_kernels(Driver::DebianPocl, false);
    assert_eq!(without_nowait_kinds(&outcome.stdout), on_llvm(&with_recorder(), "emi"));
}

#[test]
fn an_elided_transfer_is_no_data_operation() {
    let outcome = with_recorder()
        .run()
        .mode(Mode { zero_copy: true, ..COPIES })
        .env("RECORDER", "plain")
        .finish();
    let before_routines = outcome.assert_passed().stdout.split("# routines").next().unwrap();
    let operations: Vec<_> = before_routines.lines().filter(|it| it.starts_with("data")).collect();
    let global_and_firstprivate = [
        "data kind=2 same=1 host>device bytes=8",
        "data kind=1 same=1 host>device bytes=2000",
        "data kind=2 same=1 host>device bytes=2000",
        "data kind=4 same=1 device>host bytes=0",
    ];
    assert_eq!(operations, global_and_firstprivate);
    assert_eq!(before_routines.matches("submit").count(), outcome.events("launch").len());
}

#[test]
fn a_callback_may_call_the_runtime() {
    let outcome = with_recorder().run().mode(COPIES).env("RECORDER", "curious").finish();
    assert!(outcome.assert_passed().stdout.contains("bytes=80 from=program\npresent=1\n"));
}

/// The program checks the records, and prints the teams and the time of its first kernel.
#[test]
fn a_device_is_traced_into_the_tools_buffers() {
    let cases = [(Compiler::Ompzc, "opencl", "", 2), (Compiler::Clang22, "native", "1", 0)];
    for (compiler, image, plain, teams) in cases {
        let program = source("tracer.c").compiler(compiler).build();
        let run = program.run().driver(Driver::quickest()).mode(COPIES).env("PLAIN", plain);
        let outcome = run.env("KMP_TEAMS_THREAD_LIMIT", "2").finish();
        outcome.assert_passed().assert_ran_on("opencl", image);
        let nanoseconds = &outcome.events("ran")[0]["duration_ns"];
        assert_eq!(outcome.stdout, format!("{teams} teams, {nanoseconds} ns\ncomplete\n"));
    }
}
