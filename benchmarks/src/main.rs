//! Runs ompzc beside its peers, in turn and in one run, and prints medians, spread and ratios as
//! Markdown. `scripts/bench` installs what it needs and starts it.
#![allow(clippy::unwrap_used)]

mod chart;
mod cold_start;
mod driver_cost;
mod insight;
mod kernels;
mod measure;
mod peers;
mod runtime;
mod session;
mod table;

use chart::Chart;
use clap::Parser;
use clap::builder::PossibleValuesParser;
use session::Session;
use std::path::PathBuf;

type Suite = fn(&mut Session);

const SUITES: &[(&str, Suite)] = &[
    ("steps", runtime::steps),
    ("overheads", runtime::overheads),
    ("scaling", runtime::scaling),
    ("start-up", runtime::start_up),
    ("opencl-launch", driver_cost::launch),
    ("chain", driver_cost::chain),
    ("opencl-start-up", driver_cost::start_up),
    ("cold-start", cold_start::cold_start),
    ("eager", runtime::eager_maps),
    ("summary", insight::summary),
    ("check", insight::check),
    ("report", insight::report),
    ("kernels", kernels::six_kernels),
    ("kernel-steps", kernels::steps),
    ("team-style", kernels::team_style),
    ("loops", kernels::loops),
    ("fortran", kernels::fortran),
    ("check-bounds", kernels::check_bounds),
];

#[derive(Parser)]
#[command(name = "scripts/bench", about = "Runs ompzc beside its peers, and prints ratios")]
struct Arguments {
    /// The suites to run [default: all]
    #[arg(value_parser = PossibleValuesParser::new(SUITES.iter().map(|suite| suite.0)))]
    suites: Vec<String>,
    /// How often each contender runs
    #[arg(long, default_value_t = 9, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
    /// Also draw the ratios to LLVM in this SVG file
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    /// For cold-start: the ompzc command of another build, to compare with
    #[arg(long, value_name = "OMPZC")]
    peer: Option<PathBuf>,
    /// For cold-start: how many kernels the program has
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u16).range(3..))]
    kernels: u16,
    /// For cold-start: keep to the drivers with this in their name
    #[arg(long, value_name = "TEXT")]
    driver: Option<String>,
}

fn main() {
    let arguments = Arguments::parse();
    if cfg!(debug_assertions) {
        eprintln!("warning: this is a debug build of ompzc; use scripts/bench");
    }
    let mut session = Session {
        rounds: arguments.rounds.into(),
        chart: Chart::default(),
        peer: arguments.peer,
        kernels: arguments.kernels.into(),
        driver: arguments.driver,
    };
    println!("{}", measure::machine());
    println!("Medians of {} runs, with half the interquartile range.", session.rounds);
    for (name, suite) in SUITES {
        if arguments.suites.is_empty() || arguments.suites.iter().any(|it| it == name) {
            suite(&mut session);
        }
    }
    if let Some(path) = arguments.chart {
        std::fs::write(path, session.chart.to_svg()).unwrap();
    }
}
