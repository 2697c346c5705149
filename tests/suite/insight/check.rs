//! `ompzc check` flags what zero-copy really changes, and nothing else.

use super::{assert_fits, file_name, marked_line, source, unwrapped};
use ompzc_tests::{Build, Compiler, Driver, Mode, Outcome, Program, ompzc, repository};
use serde_json::{Value, json};

/// Each case of `hazards.c`, with its kind.
const CASES: [(&str, &str); 11] = [
    ("written_to", "discarded_device_write"),
    ("written_alloc", "discarded_device_write"),
    ("released", "discarded_device_write"),
    ("deleted", "discarded_device_write"),
    ("left_mapped", "discarded_device_write"),
    ("not_sent", "unsent_host_write"),
    ("behind_member", "unsent_host_write"),
    ("behind_global", "unsent_host_write"),
    ("behind_device_pointer", "unsent_host_write"),
    ("copied_over_host", "overwritten_host_write"),
    ("copied_over_device", "overwritten_device_write"),
];

/// The run, and what `--json` wrote.
fn check(program: &Program, memory: &str, arguments: &[&str]) -> (Outcome, Value) {
    let file = tempfile::NamedTempFile::new().unwrap();
    let run = program.run().driver(Driver::DebianPocl).env("OMPZC_MEMORY", memory).args(arguments);
    let outcome = run.options(["--json".as_ref(), file.path().as_os_str()]).finish_under("check");
    let verdict = serde_json::from_reader(file).unwrap_or_else(|_| panic!("{}", outcome.context()));
    (outcome, verdict)
}

#[track_caller]
fn assert_safe((outcome, verdict): (Outcome, Value)) -> Outcome {
    assert!(outcome.status.success() && verdict["verdict"] == "safe", "{}", outcome.context());
    assert!(outcome.stderr.starts_with("ompzc check: no hazard found"), "{}", outcome.context());
    outcome
}

fn finds_each_hazard(compiler: Compiler, image: &str, memory: &str) {
    let program = source("hazards.c").compiler(compiler).build();
    for (case, kind) in CASES {
        let (outcome, verdict) = check(&program, memory, &[case]);
        outcome.assert_ran_on("opencl", image);
        assert_eq!(outcome.status.code(), Some(1), "{}", outcome.context());
        let describe = |it: &Value| {
            let bytes = [&it["first_byte"], &it["last_byte"], &it["differing_bytes"]];
            json!([it["kind"], it["name"], file_name(&it["location"]), bytes])
        };
        let found: Vec<_> = verdict["hazards"].as_array().unwrap().iter().map(describe).collect();
        let line = marked_line("hazards.c", case);
        assert_eq!(found, [json!([kind, "a[0:N]", line, [40, 79, 40]])], "{}", outcome.context());
        let is_scratch = case == "written_alloc";
        assert_eq!(verdict["hazards"][0]["looks_like_scratch"], is_scratch, "{case}");
        let parts = [&format!("{line}: a[0:N] "), "bytes 40 to 79 of 4000", " fix: "];
        let said = unwrapped(&outcome.stderr);
        assert!(is_scratch || parts.iter().all(|it| said.contains(it)), "{}", outcome.context());
        assert_safe(check(&program, memory, &[case, "safe"]));
    }
}

#[test]
fn each_hazard_is_found_in_a_native_image() {
    finds_each_hazard(Compiler::Clang22, "native", "auto");
}

#[test]
fn each_hazard_is_found_with_the_older_pointer_scheme() {
    finds_each_hazard(Compiler::Clang19, "native", "auto");
}

#[test]
#[ignore = "scripts/test --full"]
fn each_hazard_is_found_in_an_opencl_image() {
    finds_each_hazard(Compiler::Ompzc, "opencl", "svm");
}

#[test]
fn the_flagged_cases_are_those_that_zero_copy_changes() {
    let program = source("hazards.c").build();
    let differs = |arguments: &[&str]| {
        let [shared, copied] = [true, false].map(|zero_copy| {
            program.passes_in(Mode { plugin: "host", zero_copy }, arguments).stdout
        });
        shared != copied
    };
    for (case, _) in CASES {
        assert!(differs(&[case]) && !differs(&[case, "safe"]), "{case}");
    }
}

#[test]
fn device_memory_that_the_host_cannot_address_is_checked_too() {
    let program = source("hazards.c").compiler(Compiler::Ompzc).build();
    for case in ["written_alloc", "left_mapped", "not_sent", "copied_over_device"] {
        let (outcome, verdict) = check(&program, "buffer", &[case]);
        assert_eq!(verdict["hazards"][0]["first_byte"], 40, "{}", outcome.context());
        assert_eq!(outcome.events("device")[0]["memory"], "buffer");
        assert_safe(check(&program, "buffer", &[case, "safe"]));
    }
}

#[test]
fn what_sharing_does_not_change_raises_nothing() {
    for (compiler, image) in [(Compiler::Clang22, "native"), (Compiler::Ompzc, "opencl")] {
        let program = source("harmless.c").compiler(compiler).build();
        assert_safe(check(&program, "auto", &[])).assert_ran_on("opencl", image);
    }
}

#[test]
fn a_failing_program_has_its_writers_named_and_its_scratch_set_apart() {
    let line = |marker| marked_line("work_arrays.c", marker);
    for (compiler, image) in [(Compiler::Clang22, "native"), (Compiler::Ompzc, "opencl")] {
        let program = source("work_arrays.c").compiler(compiler).build();
        let (outcome, verdict) = check(&program, "auto", &[]);
        assert_eq!(outcome.assert_ran_on("opencl", image).status.code(), Some(1));
        let describe = |it: &Value| {
            assert_eq!(file_name(&it["written_at"]), line("writer"));
            assert_eq!(file_name(&it["kernel_at"]), line("reader"));
            json!([
                it["name"],
                file_name(&it["location"]),
                it["construct"],
                it["looks_like_scratch"]
            ])
        };
        let mut found: Vec<_> =
            verdict["hazards"].as_array().unwrap().iter().map(describe).collect();
        found.sort_by_key(Value::to_string);
        let expected = json!([
            ["counts[0:N]", line("data"), "target data", false],
            ["edge[0:N]", line("writer"), null, false],
            ["field[0:N]", line("exit"), "target exit data", false],
            ["flux[0:N]", line("writer"), null, true],
            ["work[0:N]", line("exit"), "target exit data", true],
        ]);
        assert_eq!(json!(found), expected, "{}", outcome.context());

        assert_fits(&outcome.stderr);
        let said = unwrapped(&outcome.stderr);
        let in_order = [
            "map it `from` on this `target exit data`",
            "end its `target enter data` with",
            "map it `tofrom` on this `target data`",
            "2 arrays look like scratch",
            "--scratch flux,work",
            "in 3 places, and in 2 more",
            "the program failed (exit status: 3)",
        ];
        let places = in_order.map(|part| said.find(part));
        assert!(places[0].is_some() && places.is_sorted(), "{places:?}{}", outcome.context());
    }
}

#[test]
fn a_fortran_data_region_is_named_at_its_directive() {
    let program = source("data_region.f90").compiler(Compiler::Ompzc).build();
    let (outcome, verdict) = check(&program, "auto", &[]);
    outcome.assert_ran_on("opencl", "opencl");
    let it = &verdict["hazards"][0];
    let found = json!([it["construct"], file_name(&it["location"]), file_name(&it["written_at"])]);
    assert_eq!(found, json!(["target data", "data_region.f90:6", "data_region.f90:7"]));
}

#[test]
fn an_interrupted_program_still_has_its_findings() {
    let program = source("hazards.c").build();
    let script = r#""$0" written_to; kill -INT $PPID $$"#;
    let mut command = ompzc();
    command.args(["check", "--plugin", "host", "--", "sh", "-c", script]).arg(&program.path);
    let output = command.output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(1) && said.contains("never copied back"), "{said}");
}

#[test]
fn only_discarded_writes_of_the_named_array_can_be_called_scratch() {
    let program = source("hazards.c").build();
    let cases = [
        ("written_to", "x, a", 0),
        ("released", "a[0 : N]", 0),
        ("released", "ab,", 1),
        ("not_sent", "a", 1),
    ];
    for (case, names, status) in cases {
        let outcome =
            program.run().options(["--scratch", names]).args([case]).finish_under("check");
        assert_eq!(outcome.status.code(), Some(status), "{}", outcome.context());
    }
}

#[test]
fn a_second_run_shows_a_host_read_of_data_that_the_device_has_changed() {
    let program = source("hazards.c").build();
    let compare = |arguments: &[&str]| {
        program.run().options(["--compare"]).args(arguments).finish_under("check")
    };
    let outcome = compare(&["read_early"]);
    assert_eq!((outcome.status.code(), outcome.stdout.as_str()), (Some(1), "0\n"));
    let difference = "with copies it prints \"0\"\n  with zero-copy it prints \"-10\"";
    assert!(outcome.stderr.contains(difference), "{}", outcome.context());
    assert_eq!(compare(&["read_early", "safe"]).status.code(), Some(0));

    // Output that is not text counts byte for byte.
    let script = r#""$0" read_early | LC_ALL=C tr '0-' '\200\201' | head -c 1"#;
    let mut binary = ompzc();
    binary.args(["check", "--compare", "--", "sh", "-c", script]).arg(&program.path);
    let said = String::from_utf8(binary.output().unwrap().stderr).unwrap();
    assert!(said.contains(r#"with zero-copy it prints "\x81""#), "{said}");
}

#[test]
#[ignore = "scripts/test --full"]
fn the_examples_are_safe() {
    let particles =
        ["gravity.cpp", "system.cpp"].map(|it| repository().join("examples/particles").join(it));
    let examples = [
        (Build::new("examples/stencil.c"), "64"),
        (Build::new("examples/spmv.c"), "500"),
        (Build::new("examples/diffuse.c"), "10"),
        (Build::new("examples/events.c"), ""),
        (Build::new("examples/particles/main.cpp").flags(particles), "100"),
    ];
    for (build, size) in examples {
        let program = build.compiler(Compiler::Ompzc).flags(["-lm"]).build();
        assert_safe(check(&program, "auto", &[size])).assert_ran_on("opencl", "opencl");
    }
}

#[test]
fn a_run_that_shows_nothing_is_not_called_safe() {
    let program = source("harmless.c").build();
    let doubts = [("no kernel", "no kernel ran"), ("crash", "SIGABRT"), ("fail", "exit status: 1")];
    for (argument, doubt) in doubts {
        let (outcome, verdict) = check(&program, "auto", &[argument]);
        assert_eq!((outcome.status.code(), &verdict["verdict"]), (Some(2), &json!("unknown")));
        assert!(outcome.stderr.contains(doubt), "{}", outcome.context());
    }
    for (command, doubt) in [("true", "never loaded this runtime"), ("./absent", "cannot run")] {
        let output = ompzc().args(["check", "--", command]).output().unwrap();
        assert_eq!(output.status.code(), Some(2));
        assert!(String::from_utf8_lossy(&output.stderr).contains(doubt), "{output:?}");
    }
}

#[test]
fn the_findings_of_several_processes_are_merged() {
    let program = source("hazards.c").flags(["-g0"]).build();
    let script = r#""$0" written_to & "$0" written_to & "$0" not_sent; wait"#;
    let mut command = ompzc();
    command.args(["check", "--plugin", "host", "--", "sh", "-c", script]).arg(&program.path);
    let output = command.env("OMPZC_ZERO_COPY", "on").output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(said.contains("in 2 places") && said.contains("Compile with -g"), "{said}");
}

#[test]
fn a_program_that_requires_shared_memory_has_nothing_to_compare() {
    let (outcome, _) = check(&Build::new("usm_presence.c").build(), "auto", &[]);
    let said = outcome.stderr.contains("requires unified_shared_memory");
    assert!(outcome.status.success() && said, "{}", outcome.context());
}
