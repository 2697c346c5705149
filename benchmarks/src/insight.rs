//! What the summary, the checker and reports cost, beside the same work without them.

use crate::measure::{Figures, PEAK_BYTES, WALL_SECONDS, in_turn};
use crate::peers::{build, on_ompzc, with};
use crate::runtime::{MEBIBYTE, OPERATIONS};
use crate::session::Session;
use crate::table::{heading, ratio, row};
use ompzc_tests::{Compiler, Program, ompzc, succeed};
use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::process::{Command, Stdio};

fn with_names(source: &str, compiler: Compiler) -> Program {
    build(source, compiler).flags(["-g"]).build()
}

fn quiet(mut command: Command) -> Command {
    command.stderr(Stdio::null());
    command
}

pub fn summary(session: &mut Session) {
    let program = with_names("overheads.c", Compiler::Clang22);
    let run = |(zero_copy, summary)| {
        quiet(with(on_ompzc(&program, zero_copy, &[]), "OMPZC_SUMMARY", summary))
    };
    let results =
        in_turn(session.rounds, [(false, "0"), (false, "1"), (true, "0"), (true, "1")].map(run));
    let columns =
        ["", "copies", "with the summary", "ratio", "zero-copy", "with the summary", "ratio"];
    heading("Nanoseconds for one operation, without and with the summary", &columns);
    let compare = |label: &str, name: &str, scale| {
        let [plain, counted, shared, shared_counted] =
            results.each_ref().map(|it| it[name].times(scale));
        let ratios = [ratio(counted.over(plain)), ratio(shared_counted.over(shared))];
        row(label, &[&plain, &counted, &ratios[0], &shared, &shared_counted, &ratios[1]]);
    };
    OPERATIONS.into_iter().for_each(|name| compare(name, name, 1.0));
    compare("the whole program, in ms", WALL_SECONDS, 1e3);
}

pub fn check(session: &mut Session) {
    let columns =
        ["", "with copies", "under ompzc check", "ratio", "peak MiB", "under ompzc check"];
    heading("Seconds for all of steps.c", &columns);
    for (image, compiler) in [("native", Compiler::Clang22), ("opencl", Compiler::Ompzc)] {
        let (program, mut checked) = (with_names("steps.c", compiler), quiet(ompzc()));
        checked.args(["check", "--plugin", "opencl", "--"]).arg(&program.path);
        let results = in_turn(session.rounds, [on_ompzc(&program, false, &[]), checked]);
        let [plain, checked] = results.each_ref().map(|it| it[WALL_SECONDS]);
        let peaks = results.each_ref().map(peak_mebibytes);
        row(
            &format!("{image} image"),
            &[&plain, &checked, &ratio(checked.over(plain)), &peaks[0], &peaks[1]],
        );
    }
}

fn peak_mebibytes(figures: &Figures) -> f64 {
    (figures[PEAK_BYTES].median / MEBIBYTE).round()
}

/// The peer is `md5sum`, as a plain pass over the same bytes.
pub fn report(session: &mut Session) {
    let program = with_names("overheads.c", Compiler::Clang22);
    let [whole, part] = ["whole.jsonl", "part.jsonl"].map(|name| program.folder().join(name));
    succeed(&mut with(on_ompzc(&program, false, &[]), "OMPZC_TRACE", &whole));
    let columns = ["events", "MiB", "ompzc report", "md5sum", "ratio", "peak MiB"];
    heading("Seconds to read the start of a trace of overheads.c", &columns);
    for events in [100_000, 1_000_000, 4_000_000] {
        let mut file = BufWriter::new(File::create(&part).unwrap());
        let lines = BufReader::new(File::open(&whole).unwrap()).lines().take(events);
        let written = lines.map(|line| writeln!(file, "{}", line.unwrap()).unwrap()).count();
        drop(file);
        let (mut reader, mut peer) = (quiet(ompzc()), Command::new("md5sum"));
        reader.args(["report", "--html"]).arg(&part);
        peer.arg(&part);
        let results = in_turn(session.rounds, [reader, peer]);
        let [ours, peer] = results.each_ref().map(|it| it[WALL_SECONDS]);
        let size = (part.metadata().unwrap().len() as f64 / MEBIBYTE).round();
        row(
            &written.to_string(),
            &[&size, &ours, &peer, &ratio(ours.over(peer)), &peak_mebibytes(&results[0])],
        );
    }
}
