//! Zero-copy gives the results that copies give, and the trace says what it saved.

use ompzc_tests::{Build, MODES, Mode, Outcome};
use serde_json::{Value, json};

#[test]
fn only_globals_are_copied_under_zero_copy() {
    let program = Build::new("globals.c").build();
    for mode in MODES {
        let outcome = program.traced_in(mode, &[]);
        let (said, storage) =
            if mode.zero_copy { ("shared", "shared") } else { ("copied", "copy") };
        assert_eq!(outcome.stdout, format!("heap: {said}\n"));
        assert_eq!(
            (outcome.storage_of("x[0:N]"), outcome.storage_of("scale")),
            (storage, "resident")
        );
        if mode.zero_copy {
            let real: Vec<_> = outcome.real_transfers().into_iter().map(describe).collect();
            let expected = [
                json!(["scale", "globals.c:20", "h2d", 8]),
                json!(["table[2:1]", "globals.c:30", "d2h", 8]),
            ];
            assert_eq!(real, expected);
        }
    }
}

fn describe(transfer: &Value) -> Value {
    let line = transfer["location"].as_str().and_then(|it| it.rsplit('/').next());
    json!([transfer["name"], line, transfer["direction"], transfer["bytes"]])
}

#[test]
fn elided_transfers_stand_exactly_where_copy_mode_copies() {
    let transfers =
        |outcome: Outcome| outcome.events("transfer").into_iter().map(describe).collect::<Vec<_>>();
    for source in ["globals.c", "presence.c", "mapper_release.c", "same_storage_twice.c"] {
        let program = Build::new(source).build();
        let [shared, copied] = [true, false]
            .map(|zero_copy| program.traced_in(Mode { plugin: "host", zero_copy }, &[]));
        assert!(copied.events("transfer").iter().all(|it| it["elided"] == false));
        assert_eq!(transfers(shared), transfers(copied), "{source}");
    }
}

#[test]
fn presence_and_counts_do_not_depend_on_the_mode() {
    Build::new("presence.c").build().passes_in_every_mode(&[]);
}

#[test]
fn pointers_cross_between_shared_and_resident_storage() {
    let program = Build::new("mixed_pointers.c").build();
    for mode in MODES {
        assert_eq!(program.traced_in(mode, &[]).storage_of("v[0:1]"), "copy");
    }
}

#[test]
fn globals_keep_their_initialisers_and_attach_to_shared_data() {
    Build::new("global_pointers.c").build().passes_in_every_mode(&[]);
}

#[test]
fn unified_shared_memory_keeps_presence_whatever_the_variable_says() {
    let program = Build::new("usm_presence.c").build();
    for mode in MODES {
        let outcome = program.run().mode(mode).finish();
        outcome.assert_passed().assert_ran_on(mode.plugin, "native");
        assert_eq!(outcome.storage_of("v"), "shared");
        assert!(
            outcome.events("device")[0]["reason"]
                .as_str()
                .unwrap()
                .contains("unified_shared_memory")
        );
    }
}

#[test]
fn the_default_is_opencl_with_zero_copy_and_variables_switch_it() {
    let program = Build::new("globals.c").build();
    let cases: [(&[(&str, &str)], bool); 5] = [
        (&[], true),
        (&[("OMPZC_ZERO_COPY", " No ")], false),
        (&[("HSA_XNACK", "0")], false),
        (&[("HSA_XNACK", "0"), ("OMPZC_ZERO_COPY", "AUTO")], true),
        (&[("OMPX_APU_MAPS", "1"), ("OMPZC_ZERO_COPY", "")], true),
    ];
    for (variables, zero_copy) in cases {
        let run = variables.iter().fold(program.run(), |run, (name, value)| run.env(name, value));
        let outcome = run.finish_without_launcher();
        outcome.assert_passed().assert_ran_on("opencl", "native");
        assert_eq!(outcome.trace[0]["format"], 1);
        assert_eq!(outcome.events("device")[0]["zero_copy"], zero_copy, "{variables:?}");
        assert_eq!(outcome.stdout.contains("shared"), zero_copy, "{variables:?}");
    }
}
