//! A region gets the teams and threads that its clauses or the environment ask for.

use super::devices::{Device, one_of_each, plain_and_posed};
use super::optimised;
use ompzc_tests::{Driver, Run};

const TEAMS: &str = "OMP_NUM_TEAMS";
const LIMIT: &str = "OMP_TEAMS_THREAD_LIMIT";

fn with<'a>(run: Run<'a>, case: &str, variables: &[(&str, &str)]) -> Run<'a> {
    variables.iter().fold(run.args([case]), |run, (name, value)| run.env(name, value))
}

#[track_caller]
fn assert_gets(device: Device, case: &str, variables: &[(&str, &str)], teams: u32, threads: u32) {
    let (outcome, _) = device.passes(&optimised("team_sizes.c"), |run| with(run, case, variables));
    assert_eq!(outcome.stdout, format!("{teams} teams of {threads}\n"), "{}", outcome.context());
}

#[test]
fn a_team_gets_the_threads_that_it_asks_for() {
    for device in plain_and_posed() {
        // Each size is another build, and PoCL's are slow.
        let is_quick = one_of_each().contains(&device);
        for threads in if is_quick { &[1, 3, 100, 1000, 1024][..] } else { &[100, 1024] } {
            let asked = threads.to_string();
            assert_gets(device, "thread_limit", &[("THREADS", &asked)], 3, *threads);
            assert_gets(device, "num_threads", &[("THREADS", &asked)], 1, *threads);
        }
    }
    assert_gets(Device::SimulatedGpu, "thread_limit", &[("THREADS", "100")], 3, 100);
    assert_gets(Device::SimulatedGpu, "num_threads", &[("THREADS", "100")], 1, 100);
}

#[test]
fn a_kernel_that_can_tell_is_warned_once_of_fewer_threads() {
    let (program, too_many) = (optimised("team_sizes.c"), [("THREADS", "2000")]);
    for device in one_of_each() {
        // It launches its kernel twice.
        let outcome = with(device.run(&program), "thread_limit", &too_many).finish();
        device.assert_was_chosen(outcome.assert_ran_on("opencl", "opencl"));
        assert_eq!(outcome.assert_warned(&["2000", "1024"]).stdout, "3 teams of 1024\n");

        device.passes(&program, |run| with(run, "blind_to_threads", &too_many));
    }
}

#[test]
fn the_environment_sets_what_no_clause_does() {
    for device in one_of_each() {
        for case in ["no_clauses", "combined_loop"] {
            assert_gets(device, case, &[(TEAMS, "1"), (LIMIT, "1")], 1, 1);
            assert_gets(device, case, &[(TEAMS, " 5 "), (LIMIT, "3")], 5, 3);
        }
        assert_gets(device, "thread_limit", &[(TEAMS, "1"), (LIMIT, "1"), ("THREADS", "3")], 3, 3);
    }
}

#[test]
fn a_bad_number_of_teams_or_threads_stops_the_program() {
    let program = optimised("team_sizes.c");
    for variable in [TEAMS, LIMIT] {
        for value in ["many", "-3", "2.5", "99999999999"] {
            let run = program.run().driver(Driver::quickest());
            let outcome = with(run, "no_clauses", &[(variable, value)]).finish();
            // libomp reads these too, and may add a warning of its own.
            let names_it =
                |line: &str| line.starts_with("ompzc: error: ") && line.contains(variable);
            let stopped = outcome.status.code() == Some(1) && outcome.stdout.is_empty();
            assert!(stopped && outcome.stderr.lines().any(names_it), "{}", outcome.context());
        }
    }
}
