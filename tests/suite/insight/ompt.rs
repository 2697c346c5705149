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

#[test]
fn with_copies_the_callbacks_are_those_of_llvm() {
    let program = with_recorder();
    for callbacks in ["emi", "plain"] {
        let expected = on_llvm(&program, callbacks);
        for plugin in ["opencl", "host"] {
            let outcome =
                program.run().mode(Mode { plugin, ..COPIES }).env("RECORDER", callbacks).finish();
            outcome.assert_passed().assert_ran_on(plugin, "native");
            assert_eq!(outcome.stdout, expected, "{callbacks} on {plugin}");
        }
    }
}

#[test]
fn a_tool_library_sees_opencl_kernels_in_the_same_way() {
    let tool = source("recorder.c").compiler(Compiler::HostOnly).shared_library("recorder").build();
    let program = source("constructs.c").compiler(Compiler::Ompzc).build();
    let run = program.run().env("OMP_TOOL_LIBRARIES", &tool.path).env("OMPZC_MEMORY", "svm");
    let outcome = run.passes_as_kernels(Driver::DebianPocl, false);
    assert_eq!(outcome.stdout, on_llvm(&with_recorder(), "emi"));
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
