//! What ompzc adds to each OpenCL driver's own cost.

use crate::measure::{WALL_SECONDS, in_turn};
use crate::peers::{as_linked, build, on, on_ompzc, with};
use crate::session::Session;
use crate::table::{heading, ratio, row};
use ompzc_tests::{Compiler, Program, drivers};

/// Each driver needs its own build, whose folder keeps that driver's program binary.
fn bare() -> Program {
    build("bare_kernel.c", Compiler::HostOnly).flags(["-lOpenCL"]).build()
}

pub fn launch(session: &mut Session) {
    const ROUNDS: [&str; 1] = ["20000"];
    let program = build("small_kernel.c", Compiler::Ompzc).build();
    let columns =
        ["", "bare enqueue and finish", "ompzc, copies", "ratio", "ompzc, zero-copy", "ratio"];
    heading("Microseconds for a small OpenCL kernel with three maps", &columns);
    for driver in drivers() {
        let bare = bare();
        let commands = [
            as_linked(&bare, &ROUNDS),
            on_ompzc(&program, false, &ROUNDS),
            on_ompzc(&program, true, &ROUNDS),
        ];
        let [bare, copies, shared] =
            in_turn(session.rounds, commands.map(|it| on(driver, it))).map(|it| it["launch"]);
        row(
            driver.name(),
            &[&bare, &copies, &ratio(copies.over(bare)), &shared, &ratio(shared.over(bare))],
        );
    }
}

pub fn chain(session: &mut Session) {
    let program = build("chain.c", Compiler::Ompzc).build();
    let bare = build("bare_chain.c", Compiler::HostOnly).flags(["-fopenmp", "-lOpenCL"]).build();
    let columns =
        ["", "blocking", "nowait", "ratio", "bare enqueue", "blocking, deferred waits", "ratio"];
    heading("Microseconds for each of a chain of small kernels on resident data", &columns);
    for driver in drivers() {
        let ours = || on_ompzc(&program, false, &[]);
        let commands = [ours(), as_linked(&bare, &[]), with(ours(), "OMPZC_DEFER_WAITS", "1")];
        let [plain, bare, deferred] = in_turn(session.rounds, commands.map(|it| on(driver, it)));
        let (blocking, nowait) = (plain["blocking"], plain["nowait"]);
        let (bare, deferred) = (bare["launch"], deferred["blocking"]);
        let ratios = [nowait.over(blocking), deferred.over(bare)].map(ratio);
        row(driver.name(), &[&blocking, &nowait, &ratios[0], &bare, &deferred, &ratios[1]]);
    }
}

pub fn start_up(session: &mut Session) {
    let program = build("small_kernel.c", Compiler::Ompzc).build();
    let title = "Milliseconds to start, run one OpenCL kernel from a warm cache and exit";
    heading(title, &["", "plain OpenCL", "ompzc", "added"]);
    for driver in drivers() {
        let bare = bare();
        let commands =
            [as_linked(&bare, &[]), on_ompzc(&program, true, &[])].map(|it| on(driver, it));
        let [bare, ours] =
            in_turn(session.rounds * 3, commands).map(|it| it[WALL_SECONDS].times(1e3));
        row(driver.name(), &[&bare, &ours, &format!("{:.1}", ours.median - bare.median)]);
    }
}
