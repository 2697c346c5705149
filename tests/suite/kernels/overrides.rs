//! `OMPZC_LAUNCH`.

use super::kernels;
use ompzc_tests::{Driver, Outcome};

fn launch(setting: &str) -> Outcome {
    let program = kernels("three_regions.c").flags(["-O2", "-g0"]).build();
    program.run().driver(Driver::quickest()).args(["64"]).env("OMPZC_LAUNCH", setting).finish()
}

/// Of the regions of `fill`, `bump` and `sum`.
fn layouts(outcome: &Outcome) -> Vec<String> {
    let launches = outcome.assert_ran_on("opencl", "opencl").events("launch").into_iter();
    launches
        .map(|it| format!("{} {} {}", it["shape"].as_str().unwrap(), it["teams"], it["threads"]))
        .collect()
}

#[test]
fn a_kernel_runs_as_the_user_forces_it_to() {
    let usual = launch("");
    let symbol = usual.events("launch")[2]["kernel"].as_str().unwrap();
    let forced = launch(&format!("three_regions.c:8 shape=flat threads=16; {symbol} teams=5"));
    assert_eq!(layouts(forced.assert_passed()), ["flat 256 16", "solo 1 1", "solo 5 1"]);
    let forced = launch("programs/three_regions.c:8,shape=solo,teams=3");
    assert_eq!(layouts(forced.assert_passed())[0], "solo 3 1");
    assert_eq!(layouts(&forced)[1..], layouts(&usual)[1..]);
}

#[test]
fn what_cannot_be_forced_is_said() {
    launch("three_regions.c:21 shape=flat").assert_refused(&["has no flat shape", "are solo"]);
    launch("three_regions.c:8 shape=wide").assert_refused(&["solo, flat, spmd, group"]);
    launch("three_regions.c:9 teams=2").assert_warned(&["no kernel is at", "three_regions.c:8, "]);
    // Each further team would run the whole region again.
    launch("three_regions.c:21 teams=2").assert_warned(&["bump", "teams=1"]);
}
