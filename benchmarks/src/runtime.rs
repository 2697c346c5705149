//! The runtime's own cost, with native images, beside LLVM 22's runtime.

use crate::measure::{Figures, PEAK_BYTES, WALL_SECONDS, in_turn};
use crate::peers::{as_linked, build, on_ompzc, with, with_llvm_zero_copy, without_offload};
use crate::session::Session;
use crate::table::{heading, ratio, row};
use ompzc_tests::{Compiler, Program};
use std::process::Command;

pub const MEBIBYTE: f64 = (1 << 20) as f64;

pub const OPERATIONS: [&str; 7] = [
    "launch_empty",
    "launch_three_maps",
    "update_global",
    "enter_new",
    "launch_among_live",
    "enter_exit_two_threads",
    "exit_last",
];

/// LLVM and ompzc with copies, then each with zero-copy.
fn four_ways(source: &str, rounds: usize) -> [Figures; 4] {
    let (program, switched) =
        (build(source, Compiler::Clang22).build(), with_llvm_zero_copy(source));
    let ours = |zero_copy| on_ompzc(&program, zero_copy, &[]);
    in_turn(rounds, [as_linked(&program, &[]), ours(false), as_linked(&switched, &[]), ours(true)])
}

pub fn steps(session: &mut Session) {
    let (program, switched) =
        (build("steps.c", Compiler::Clang22).build(), with_llvm_zero_copy("steps.c"));
    let plain = without_offload("steps.c");
    let labels = [
        "no offload",
        "ompzc, zero-copy",
        "LLVM 22, auto zero-copy",
        "ompzc, copies",
        "LLVM 22, copies",
    ];
    let ours = |zero_copy| on_ompzc(&program, zero_copy, &[]);
    let commands = [
        as_linked(&plain, &[]),
        ours(true),
        as_linked(&switched, &[]),
        ours(false),
        as_linked(&program, &[]),
    ];
    let results = in_turn(session.rounds, commands);
    let time = |index: usize| results[index]["seconds"];

    heading(
        "20 time steps that each map three arrays of 128 MiB",
        &["", "seconds", "/ no offload", "peak MiB"],
    );
    for (index, label) in labels.into_iter().enumerate() {
        let peak = results[index][PEAK_BYTES].median / MEBIBYTE;
        row(label, &[&time(index), &ratio(time(index).over(time(0))), &peak.round()]);
    }
    println!("\nWith copies, ompzc / LLVM is {}.", ratio(time(3).over(time(4))));
    session.chart.add("steps", [time(3).over(time(4)), time(1).over(time(2))]);
}

pub fn overheads(session: &mut Session) {
    let results = four_ways("overheads.c", session.rounds);
    let columns = ["", "LLVM, copies", "ompzc", "ratio", "LLVM, zero-copy", "ompzc", "ratio"];
    heading("Nanoseconds for one operation", &columns);
    for operation in OPERATIONS {
        let [llvm, ours, llvm_shared, ours_shared] = results.each_ref().map(|it| it[operation]);
        let ratios = [ours.over(llvm), ours_shared.over(llvm_shared)];
        row(
            operation,
            &[&llvm, &ours, &ratio(ratios[0]), &llvm_shared, &ours_shared, &ratio(ratios[1])],
        );
        session.chart.add(operation, ratios);
    }
}

fn host_device(program: &Program, zero_copy: bool, arguments: &[&str]) -> Command {
    with(on_ompzc(program, zero_copy, arguments), "OMPZC_PLUGIN", "host")
}

/// On the host device, since the memory that a driver takes to start would hide the table's.
pub fn scaling(session: &mut Session) {
    let (program, mapper) = (
        build("overheads.c", Compiler::Clang22).build(),
        build("mapper.c", Compiler::Clang22).build(),
    );
    let sizes = |program, [small, large]: [&str; 2]| {
        let runs = [(false, small), (false, large), (true, small), (true, large)];
        in_turn(
            session.rounds,
            runs.map(|(zero_copy, size)| host_device(program, zero_copy, &[size, "touch"])),
        )
    };
    let growth = |name, results: &[Figures; 4]| {
        let [small, large, small_shared, large_shared] = results.each_ref().map(|it| it[name]);
        let ratios = [ratio(large.over(small)), ratio(large_shared.over(small_shared))];
        row(name, &[&small, &large, &ratios[0], &small_shared, &large_shared, &ratios[1]]);
    };
    let results = sizes(&program, ["100000", "1000000"]);
    let columns =
        ["", "100,000, copies", "1,000,000", "ratio", "100,000, zero-copy", "1,000,000", "ratio"];
    heading("Nanoseconds for one operation, by the number of live mappings", &columns);
    ["enter_new", "launch_among_live", "exit_last"]
        .into_iter()
        .for_each(|name| growth(name, &results));
    // The program has 64 bytes of data for each mapping, and with copies the device has them too.
    let per_entry = |small: usize, data_bytes: f64| {
        (results[small + 1][PEAK_BYTES].median - results[small][PEAK_BYTES].median) / 900_000.0
            - data_bytes
    };
    println!(
        "\nAn entry takes {:.0} bytes with copies and {:.0} with zero-copy.",
        per_entry(0, 128.0),
        per_entry(2, 64.0)
    );

    let results = sizes(&mapper, ["10000", "100000"]);
    let columns =
        ["", "10,000, copies", "100,000", "ratio", "10,000, zero-copy", "100,000", "ratio"];
    heading("Nanoseconds for one element of a mapper, by the number of elements", &columns);
    growth("map_and_unmap", &results);
}

pub fn start_up(session: &mut Session) {
    let program = build("trivial.c", Compiler::Clang22).build();
    let on_host = host_device(&program, true, &[]);
    let results = in_turn(session.rounds * 5, [as_linked(&program, &[]), on_host]);
    let [llvm, ours] = results.map(|it| it[WALL_SECONDS].times(1e3));
    heading(
        "Milliseconds to start, run one empty region and exit",
        &["", "LLVM 22", "ompzc", "ratio"],
    );
    row("host device", &[&llvm, &ours, &ratio(ours.over(llvm))]);
}

pub fn eager_maps(session: &mut Session) {
    let program = build("first_touch.c", Compiler::Clang22).build();
    let eager = |value| with(on_ompzc(&program, true, &[]), "OMPX_EAGER_ZERO_COPY_MAPS", value);
    let results = in_turn(session.rounds, [eager("0"), eager("1")]);
    heading(
        "Milliseconds to map and fill 512 MiB that was never touched",
        &["", "default", "eager", "ratio"],
    );
    for part in ["map", "kernel", "both"] {
        let [lazy, eager] = results.each_ref().map(|it| it[part].times(1e3));
        row(
            part,
            &[&lazy, &eager, &if part == "map" { String::new() } else { ratio(eager.over(lazy)) }],
        );
    }
}
