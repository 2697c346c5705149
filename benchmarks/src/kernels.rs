//! `ompzc cc`'s kernels beside hand-written OpenCL C and host OpenMP, on each driver.

use crate::measure::{Figure, Figures, in_turn};
use crate::peers::{as_linked, build, on, on_ompzc, without_offload};
use crate::session::Session;
use crate::table::{heading, ratio, row};
use ompzc_tests::{Compiler, Driver, Program, drivers, repository};
use std::process::Command;

const PROBLEMS: [&str; 6] = ["triad", "dot", "stencil", "spmv", "histogram", "nbody"];

/// The hand-written kernel and work-group size that has the least median time.
fn best_for<'a>(problem: &str, all: &'a Figures) -> (&'a str, Figure) {
    let styles = all
        .iter()
        .filter_map(|(name, &time)| Some((name.strip_prefix(problem)?.strip_prefix('_')?, time)));
    styles.min_by(|a, b| a.1.median.total_cmp(&b.1.median)).unwrap()
}

pub fn six_kernels(session: &mut Session) {
    let ours = build("kernels/openmp.c", Compiler::Ompzc).flags(["-lm"]).build();
    let host_flags = ["-DHOST_ONLY", "-fopenmp", "-march=native", "-fno-math-errno", "-lm"];
    let host = build("kernels/openmp.c", Compiler::HostOnly).flags(host_flags).build();
    let by_hand = build("kernels/opencl.c", Compiler::HostOnly).flags(["-lm"]).build();
    let source = repository().join("benchmarks/programs/kernels/kernels.cl");
    for driver in drivers() {
        let commands = [
            on(driver, on_ompzc(&ours, true, &[])),
            on(driver, as_linked(&by_hand, &[source.to_str().unwrap()])),
            as_linked(&host, &[]),
        ];
        let [ours, by_hand, host] = in_turn(session.rounds, commands);
        let columns =
            ["", "ompzc cc", "hand-written", "ratio", "best style / group size", "host OpenMP"];
        heading(&format!("Milliseconds for one kernel on {}", driver.name()), &columns);
        let mut product = 1.0;
        for problem in PROBLEMS {
            let (time, (style, best)) = (ours[problem], best_for(problem, &by_hand));
            product *= time.over(best);
            let host = host[problem].times(1e3);
            row(
                problem,
                &[&time.times(1e3), &best.times(1e3), &ratio(time.over(best)), &style, &host],
            );
        }
        row(
            "geometric mean",
            &[&"", &"", &ratio(product.powf(1.0 / PROBLEMS.len() as f64)), &"", &""],
        );
    }
}

pub fn steps(session: &mut Session) {
    let (program, plain) = (build("steps.c", Compiler::Ompzc).build(), without_offload("steps.c"));
    heading(
        "Seconds for the 20 time steps as OpenCL kernels",
        &["", "ompzc cc", "no offload", "ratio"],
    );
    for driver in drivers() {
        let commands = [on(driver, on_ompzc(&program, true, &[])), as_linked(&plain, &[])];
        let [ours, limit] = in_turn(session.rounds, commands).map(|all| all["seconds"]);
        row(driver.name(), &[&ours, &limit, &ratio(ours.over(limit))]);
    }
}

/// One table, with a row for each problem on each driver.
fn beside_peer(rounds: usize, ours: &Program, peer: impl Fn(Driver) -> Command, problems: &[&str]) {
    for driver in drivers() {
        let [ours, peer] = in_turn(rounds, [on(driver, on_ompzc(ours, true, &[])), peer(driver)]);
        for &problem in problems {
            let (ours, peer) = (ours[problem].times(1e3), peer[problem].times(1e3));
            row(&format!("{problem}, {}", driver.name()), &[&ours, &peer, &ratio(ours.over(peer))]);
        }
    }
}

pub fn team_style(session: &mut Session) {
    let ours = build("team_style/openmp.c", Compiler::Ompzc).build();
    let by_hand =
        build("team_style/opencl.c", Compiler::HostOnly).flags(["-fopenmp", "-lOpenCL"]).build();
    let columns = ["", "ompzc cc", "hand-written", "ratio"];
    heading("Milliseconds for kernels with team-shared arrays and barriers", &columns);
    let peer = |driver| on(driver, as_linked(&by_hand, &[]));
    beside_peer(session.rounds, &ours, peer, &["tiles", "tree"]);
}

pub fn loops(session: &mut Session) {
    const FLAGS: [&str; 4] = ["-O3", "-ffast-math", "-march=native", "-lm"];
    let ours = build("loops.c", Compiler::Ompzc).flags(FLAGS).build();
    let host = build("loops.c", Compiler::HostOnly).flags(FLAGS);
    let host = host.flags(["-DHOST_ONLY", "-fopenmp"]).build();
    let columns = ["", "ompzc cc", "host OpenMP", "ratio"];
    heading("Milliseconds for the loop patterns of applications", &columns);
    let problems = ["inner_simd", "stencil", "stencil_dot"];
    beside_peer(session.rounds, &ours, |_| as_linked(&host, &[]), &problems);
}

pub fn fortran(session: &mut Session) {
    let fortran = build("kernels/fortran.f90", Compiler::Ompzc).build();
    let c = build("kernels/openmp.c", Compiler::Ompzc).flags(["-lm"]).build();
    let columns = ["", "C", "explicit shape", "ratio", "allocatable", "ratio"];
    heading("Milliseconds for one kernel from Fortran and from C", &columns);
    for driver in drivers() {
        let commands = [&fortran, &c].map(|it| on(driver, on_ompzc(it, true, &[])));
        let [fortran, c] = in_turn(session.rounds, commands);
        for &problem in &PROBLEMS[..3] {
            let [explicit, allocatable] = ["explicit", "allocatable"]
                .map(|it| fortran[&format!("{problem}_{it}")].times(1e3));
            let c = c[problem].times(1e3);
            row(
                &format!("{problem}, {}", driver.name()),
                &[
                    &c,
                    &explicit,
                    &ratio(explicit.over(c)),
                    &allocatable,
                    &ratio(allocatable.over(c)),
                ],
            );
        }
    }
}

pub fn check_bounds(session: &mut Session) {
    let columns = ["", "--check-bounds", "unchecked", "ratio"];
    heading("Milliseconds for one kernel with and without bounds checks", &columns);
    let fortran = ["triad_allocatable", "dot_allocatable", "stencil_allocatable"];
    let stored = ["members", "rows", "launches"];
    for (source, problems) in [
        ("kernels/openmp.c", &PROBLEMS[..]),
        ("kernels/fortran.f90", &fortran),
        ("stored_pointers.c", &stored),
    ] {
        let plain = || build(source, Compiler::Ompzc).flags(["-lm"]);
        let (checked, plain) = (plain().flags(["--check-bounds"]).build(), plain().build());
        beside_peer(session.rounds, &checked, |it| on(it, on_ompzc(&plain, true, &[])), problems);
    }
}
