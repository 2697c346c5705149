//! Memory plans, and the pool's settings.

use ompzc_tests::{Build, MODES, Mode, Program, ompzc, succeed};

const VALID: [&str; 2] = ["events_reuse_one_pool", "lack_of_room_is_reported"];

fn program() -> Program {
    let flag = |letter, folder| format!("-{letter}{}", succeed(ompzc().arg(folder)).trim_end());
    Build::new("plans.c").flags([flag('I', "includedir"), flag('L', "libdir")]).build()
}

#[test]
fn only_the_bulk_transfers_move_data_and_zero_copy_elides_them() {
    let program = program();
    for mode in MODES {
        let outcome = program.traced_in(mode, &VALID);
        let transfers = outcome.events("transfer");
        let names: Vec<_> = transfers.iter().map(|it| it["name"].as_str().unwrap()).collect();
        assert_eq!(names, ["gain", "in", "out", "in", "out", "in", "out"]);
        assert!(transfers.iter().all(|it| it["elided"] == mode.zero_copy));
        assert_eq!(outcome.events("pool")[0]["allocations"], u8::from(!mode.zero_copy));

        let individually =
            program.run().mode(mode).env("OMPZC_PLAN_LAYOUT", "individual").args(VALID).finish();
        individually.assert_passed().assert_ran_on(mode.plugin, "native");
        assert_eq!(
            individually.events("pool")[0]["allocations"],
            if mode.zero_copy { 0 } else { 10 }
        );
    }
}

#[test]
fn a_broken_rule_names_its_resource() {
    let program = program();
    let refusal = |case| program.run().args([case]).finish();
    refusal("two_members_of_a_group_at_once")
        .assert_refused(&["`second` and `first` are in one reuse group"]);
    refusal("a_pointer_before_allocation").assert_refused(&["`tracks` is not allocated"]);
}

#[test]
fn the_pool_spares_the_driver_unless_it_is_switched_off() {
    let program = Build::new("benchmarks/programs/steps.c").build();
    let driver_allocations = |steps, (variable, value)| {
        let run =
            program.run().mode(Mode { plugin: "opencl", zero_copy: false }).env(variable, value);
        let outcome = run.args(["18", steps]).finish();
        outcome.assert_passed().assert_ran_on("opencl", "native");
        outcome.events("pool")[0]["driver_allocations"].as_u64().unwrap()
    };
    for setting in [("OMPZC_POOL_LIMIT", ""), ("OMPZC_POOL_FILL", "on")] {
        assert_eq!(driver_allocations("0", setting), driver_allocations("9", setting));
    }
    for off in [
        ("LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD", "0"),
        ("OMPZC_POOL_LIMIT", "1M"),
        ("OMPZC_POOL_FRACTION", "0%"),
    ] {
        assert_eq!(driver_allocations("9", off), 30, "{off:?}");
    }
}
