//! What the user learns of a kernel that faults, from the runtime and from other tools.

use super::project::Project;
use super::source::assert_is_opencl_1_2;
use super::{kernels, marked};
use ompzc_tests::{Driver, Outcome, Program, Run, drivers};
use std::os::unix::process::ExitStatusExt;

const SOURCE: &str = "kernels/crashes.c";
const SIGSEGV: i32 = 11;

fn built() -> Program {
    kernels(SOURCE).flags(["-O2", "--native"]).build()
}

fn reports(outcome: &Outcome) -> Vec<&str> {
    outcome.stderr.lines().filter(|it| it.starts_with("ompzc: ")).collect()
}

/// Each way in which a kernel runs inside the process, with its kind of image.
fn in_process(program: &Program) -> Vec<(Run<'_>, &'static str, &'static str)> {
    let kernels = drivers().into_iter().map(|it| (program.run().driver(it), "opencl", "opencl"));
    kernels.chain([(program.run().env("OMPZC_PLUGIN", "host"), "host", "native")]).collect()
}

#[test]
fn a_fault_in_a_kernel_names_its_region_and_still_kills_the_process() {
    let program = built();
    for case in ["store", "clear"] {
        for (run, plugin, image) in in_process(&program) {
            let outcome = run.args([case]).finish();
            outcome.assert_ran_on(plugin, image);
            let region = format!("{}; to find the access", marked(SOURCE, case));
            let [report] = reports(&outcome)[..] else { panic!("{}", outcome.context()) };
            let is_right = report.starts_with("ompzc: error: SIGSEGV at address 0x")
                && report.contains(&region)
                && report.contains("--check-bounds");
            assert!(is_right && outcome.status.signal() == Some(SIGSEGV), "{}", outcome.context());
        }
    }
}

#[test]
fn the_programs_own_handler_runs_after_the_report() {
    for (run, ..) in in_process(&built()) {
        let outcome = run.args(["store", "handled"]).finish();
        let is_right = outcome.status.code() == Some(42) && reports(&outcome).len() == 1;
        assert!(is_right, "{}", outcome.context());
    }
}

#[test]
fn a_one_shot_handler_runs_once_and_to_its_end_though_two_threads_fault() {
    let program = kernels("kernels/one_shot_handler.c").flags(["--native"]).build();
    let (exits, dies) = ((Some(42), None), (None, Some(SIGSEGV)));
    for (ending, end) in [("hands_over", exits), ("returns", dies), ("raises", dies)] {
        let outcome = program.run().env("OMPZC_PLUGIN", "host").args([ending]).finish();
        let is_right = (outcome.status.code(), outcome.status.signal()) == end
            && outcome.stdout == "handled\n"
            && reports(&outcome).len() == 1;
        assert!(is_right, "{}", outcome.context());
    }
}

#[test]
fn a_crash_of_the_host_is_not_blamed_on_a_running_kernel() {
    let program = built();
    let runs = in_process(&program).into_iter().map(|(run, ..)| run.args(["host"]));
    let sent = program.run().env("OMPZC_PLUGIN", "host").args(["sent"]);
    let unwatched = program.run().env("OMPZC_CRASH_REPORTS", "off").args(["store"]);
    for outcome in runs.chain([sent, unwatched.driver(Driver::quickest())]).map(Run::finish) {
        let is_right = outcome.status.signal() == Some(SIGSEGV) && reports(&outcome).is_empty();
        assert!(is_right && !outcome.events("launch").is_empty(), "{}", outcome.context());
    }
}

#[test]
fn a_gpu_drivers_failure_names_the_region_that_was_running() {
    let program = built();
    for defers in ["off", "on"] {
        let run = program.run().driver(Driver::quickest()).pose("discrete").args(["none"]);
        let run = run.env("OMPZC_TEST_FAIL", "clFinish:1+,clWaitForEvents:1+");
        let region = format!("{}, which may have faulted", marked(SOURCE, "clear"));
        let outcome = run.env("OMPZC_DEFER_WAITS", defers).finish();
        outcome.assert_refused(&["CL_OUT_OF_RESOURCES", &region, "--check-bounds"]);
    }
}

#[test]
fn oclgrind_shows_the_regions_name_and_line_whatever_the_file_is_called() {
    const NAME: &str = "a \"b\" ??- \\ é.c";
    let project = Project::new();
    let text = "int main(int n, char **v) { static int a[4];\n#pragma omp target map(a)\n\
                {\na[0] = 2;\na[n << 28] = 1;\n} }";
    std::fs::write(project.path(NAME), text).unwrap();
    let program = kernels(project.path(NAME)).build();
    assert_is_opencl_1_2(&program);
    let outcome = program.run().driver(Driver::Oclgrind).finish();
    for part in ["Invalid write", "Kernel: main_l2", "At line 5 ", NAME] {
        assert!(outcome.stderr.contains(part), "{part}{}", outcome.context());
    }
}

#[test]
fn gdb_shows_the_line_of_a_fault() {
    let (project, program) = (Project::new(), built());
    let script = format!(
        "OMPZC_BUILD_OPTIONS=-g gdb -q -nx -batch -ex run -ex bt --args '{}' store >&2",
        program.path.display()
    );
    let (_, shown) = project.attempt(&script, Driver::quickest());
    assert!(shown.contains("store_l") && shown.contains("data[at + i] = 1;"), "{shown}");
}
