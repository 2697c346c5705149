//! OpenMP's device data model, from clang 19, 22 and 23, with and without zero-copy.

use ompzc_tests::{Build, Compiler, Driver, MODES, Mode, Program};

const COPIES: Mode = Mode { plugin: "host", zero_copy: false };
const SHARING: Mode = Mode { plugin: "host", zero_copy: true };

fn from_each_compiler(source: &str, flags: &[&str]) -> Vec<Program> {
    let build = |compiler| Build::new(source).compiler(compiler).flags(flags).build();
    Compiler::plain().into_iter().map(build).collect()
}

fn passes_everywhere(source: &str, flags: &[&str]) {
    from_each_compiler(source, flags).iter().for_each(|program| program.passes_in_every_mode(&[]));
}

#[test]
fn map_types_members_and_pointers() {
    passes_everywhere("maps.c", &[]);
}

#[test]
fn a_late_attachment_moves_its_parent_only_while_that_is_safe() {
    let outcome = Build::new("maps.c")
        .build()
        .traced_in(SHARING, &["a_pointer_is_attached_to_a_global_later"]);
    let reasons: Vec<_> =
        outcome.events("attach").iter().map(|it| it["reason"].as_str().unwrap()).collect();
    assert!(
        matches!(reasons[..], [moved, patched] if moved.contains("own instance") && patched.contains("while kernels run")),
        "{reasons:?}"
    );
}

#[test]
fn storage_is_counted_once_for_each_construct() {
    passes_everywhere("same_storage_twice.c", &[]);
}

#[test]
fn a_mapped_struct_leaves_with_its_construct() {
    passes_everywhere("mapper_release.c", &[]);
}

#[test]
fn nested_mappers() {
    for program in from_each_compiler("mappers.c", &[]) {
        for mode in [COPIES, SHARING] {
            program.traced_in(
                mode,
                &[
                    "modifiers_reach_the_components",
                    "updates_go_through_the_mapper",
                    "a_mapper_may_leave_the_first_member_out",
                ],
            );
            // A trace of all the cases would have half a million lines.
            program.passes_in(mode, &[]);
        }
    }
}

#[test]
fn strided_updates_with_and_without_source_text() {
    let [with_text, without] =
        ["-g", "-g0"].map(|debug| Build::new("strided.c").flags([debug]).build());
    for mode in [COPIES, Mode { plugin: "opencl", ..COPIES }] {
        with_text.passes_in(mode, &[]);
        without.passes_in(mode, &["one_dimension_with_an_offset", "members_of_a_struct"]);
        let guessed = without.run().mode(mode).finish();
        let stderr = &guessed.assert_ran_on(mode.plugin, "native").stderr;
        let warned_once = stderr.lines().count() == 1 && stderr.contains("compile with -g");
        assert!(guessed.status.success() && warned_once, "{}", guessed.context());
    }
}

#[test]
fn strided_updates_from_clang_23_need_no_source_text() {
    let build = |compiler| Build::new("strided.c").compiler(compiler).flags(["-g0"]);
    build(Compiler::Clang23).flags(["-s"]).build().passes_in(COPIES, &[]);
    build(Compiler::OmpzcOnClang23).build().run().passes_as_kernels(Driver::quickest(), false);
}

#[test]
fn a_strided_update_beside_clang_23_and_an_older_one_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("older.c");
    std::fs::write(&source, "void older(void) {\n#pragma omp target\n{}\n}\n").unwrap();
    let older = Build::new(source).flags(["-c"]).build();
    let program = Build::new("strided.c").compiler(Compiler::Clang23).flags([&older.path]).build();
    program.run().mode(COPIES).finish().assert_refused(&["compile all of it with one"]);
}

#[test]
fn lambdas_objects_and_indirect_functions() {
    passes_everywhere("cplusplus.cpp", &["-fopenmp-version=52"]);
}

#[test]
fn memory_routines() {
    passes_everywhere("routines.c", &[]);
}

#[test]
fn interop_hands_out_the_drivers_objects() {
    let program = Build::new("interop.c").flags(["-lOpenCL"]).build();
    program
        .run()
        .env("OMPZC_MEMORY", "svm")
        .finish()
        .assert_passed()
        .assert_ran_on("opencl", "native");
    program.passes_in(COPIES, &["wrong_questions_get_their_codes"]);
}

#[test]
fn unified_shared_memory() {
    for program in from_each_compiler("unified.c", &[]) {
        for plugin in ["opencl", "host"] {
            assert_eq!(
                program.traced_in(Mode { plugin, zero_copy: true }, &[]).storage_of("near"),
                "copy"
            );
        }
    }
}

#[test]
fn a_global_is_always_present_under_unified_shared_memory() {
    for compiler in Compiler::plain().into_iter().chain([Compiler::Ompzc]) {
        let build = || Build::new("unified_globals.c").compiler(compiler);
        let mode = Mode { plugin: "opencl", zero_copy: true };
        build().build().passes_in(mode, &[]);
        build().flags(["-s"]).build().passes_in(mode, &["stripped"]);
    }
}

#[test]
fn other_compilers_pass_the_zero_copy_programs() {
    for source in ["globals.c", "presence.c", "mixed_pointers.c", "global_pointers.c"] {
        for compiler in Compiler::plain().split_off(1) {
            Build::new(source).compiler(compiler).build().passes_in_every_mode(&[]);
        }
    }
}

#[test]
fn descriptors_old_entry_points_and_a_leading_requires_record() {
    for program in from_each_compiler("by_hand.c", &[]) {
        program.passes_in_every_mode(&["old_calls_attach_a_descriptor"]);
    }
}

#[test]
fn threads_and_tasks() {
    for program in from_each_compiler("threads.c", &[]) {
        for mode in MODES {
            let run = program.run().mode(mode).env("OMP_NUM_THREADS", "2");
            let outcome = run.env("OMP_STACKSIZE", "64M").finish();
            outcome.assert_passed().assert_ran_on(mode.plugin, "native");
        }
    }
}

#[test]
fn two_devices_at_once() {
    let program = Build::new("two_devices.c").build();
    for (zero_copy, default) in [(true, "0"), (false, "1")] {
        let run = program.run().mode(Mode { plugin: "opencl", zero_copy });
        let outcome =
            run.env("POCL_DEVICES", "pthread pthread").env("OMP_DEFAULT_DEVICE", default).finish();
        outcome.assert_passed().assert_ran_on("opencl", "native");
        assert_eq!(
            (outcome.events("device").len(), outcome.stdout),
            (2, format!("default {default}\n"))
        );
    }
}

#[test]
fn random_sequences_give_the_same_answers_in_both_modes() {
    for program in from_each_compiler("random_sequence.c", &[]) {
        let mut attachments = std::collections::BTreeSet::new();
        for seed in 1..=8 {
            let plugin = if seed == 1 { "opencl" } else { "host" };
            let run = |zero_copy| {
                let run = program
                    .run()
                    .mode(Mode { plugin, zero_copy })
                    .args([&seed.to_string(), "1500"]);
                let outcome = run.env("LIBOMPTARGET_TREAT_ATTACH_AUTO_AS_ALWAYS", "1").finish();
                outcome.assert_passed().assert_ran_on(plugin, "native");
                outcome
            };
            let (shared, copied) = (run(true), run(false));
            assert!(shared.stdout == copied.stdout, "seed {seed}");
            attachments.extend(shared.events("attach").iter().map(|it| it["reason"].to_string()));
        }
        assert_eq!(attachments.len(), 3, "some way of attaching was never tried: {attachments:?}");
    }
}

#[test]
fn a_warm_construct_allocates_nothing() {
    let program = Build::new("no_allocation.c").build();
    for mode in MODES {
        program.run().mode(mode).env("OMPZC_TRACE", "").finish().assert_passed();
    }
}
