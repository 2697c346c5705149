//! The first run of a program with many kernels, with and without `ompzc precompile`.

use crate::measure::Figure;
use crate::session::Session;
use crate::table::{heading, ratio, row};
use ompzc_tests::{Driver, clean, drivers, product_folder, succeed};
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;
use tempfile::TempDir;

/// A cold run takes up to minutes.
const MOST_COLD_ROUNDS: usize = 3;
/// The sides of the grid: the first for cold runs, and all after `precompile`.
const SIZES: [&str; 3] = ["100", "7", "1000"];

/// Loops of five common kinds. `K` differs from one to the next, so that no two compile alike.
const LOOPS: [(&str, &str); 5] = [
    ("", "for (int i = 0; i < n * n; i++) a[i] = b[i] + K * c[i];"),
    (
        "collapse(2)",
        "for (int j = 1; j < n - 1; j++) for (int i = 1; i < n - 1; i++)
           b[j * n + i] = K * (a[j * n + i - 1] + a[j * n + i + 1] + a[j * n + i - n] + a[j * n + i + n]);",
    ),
    ("reduction(+ : sum)", "for (int i = 0; i < n * n; i++) sum += a[i] * b[i] + K;"),
    (
        "",
        "for (int j = 0; j < n; j++) {
           double row = 0;
           for (int i = 0; i < n; i++) row += a[j * n + i] * b[i];
           c[j] = K * row;
         }",
    ),
    (
        "collapse(2)",
        "for (int j = 0; j < n; j++) for (int i = 0; i < n; i++)
           if (a[j * n + i] > K) c[j * n + i] = b[j * n + i] / a[j * n + i];",
    ),
];

fn source(kernels: usize) -> String {
    let mut text = "#include <stdlib.h>\n".to_owned();
    for (number, (clauses, code)) in LOOPS.iter().cycle().take(kernels).enumerate() {
        let code = code.replace('K', &format!("{}e-4", number + 1));
        writeln!(
            text,
            "static double step{number}(int n, double *a, double *b, double *c) {{ double sum = 0;
             #pragma omp target teams distribute parallel for {clauses}
             {code} return sum; }}"
        )
        .unwrap();
    }
    text += "int main(int argc, char **argv) {
        int n = atoi(argv[1]);
        double *a = calloc(n * n, 8), *b = calloc(n * n, 8), *c = calloc(n * n, 8), sum = 0;
        #pragma omp target data map(a[:n * n], b[:n * n], c[:n * n])
        {";
    (0..kernels).for_each(|number| writeln!(text, "sum += step{number}(n, a, b, c);").unwrap());
    text + "} return !(sum > 0); }\n"
}

/// One build's `ompzc`, and the program as that compiles it.
struct Contender {
    ompzc: PathBuf,
    program: PathBuf,
}

impl Contender {
    fn new(ompzc: &Path, source: &Path, name: &str) -> Self {
        let program = source.with_file_name(name);
        succeed(clean(Command::new(ompzc)).args(["cc", "-O2"]).arg(source).arg("-o").arg(&program));
        Self { ompzc: ompzc.into(), program }
    }

    fn run(&self, machine: &Machine, size: &str) -> Command {
        let mut command = machine.command(&self.program);
        command.arg(size);
        command
    }
}

/// A driver, with caches that start empty.
struct Machine(Driver, TempDir);

impl Machine {
    fn new(driver: Driver) -> Self {
        Self(driver, TempDir::new().unwrap())
    }

    fn command(&self, path: &Path) -> Command {
        let mut command = clean(Command::new(path));
        command.envs(self.0.variables()).env("XDG_CACHE_HOME", self.1.path());
        command.env_remove("OMPZC_BUILD_JOBS").env_remove("POCL_CACHE_DIR");
        command.env("OMP_TARGET_OFFLOAD", "mandatory");
        command
    }
}

fn seconds(command: &mut Command) -> f64 {
    let start = Instant::now();
    succeed(command);
    start.elapsed().as_secs_f64()
}

/// The seconds that a trace gives to builds, kernels and copies, as the summary does.
fn accounted(trace: &Path) -> f64 {
    let text = std::fs::read_to_string(trace).unwrap();
    let events = text.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    events.filter_map(|it| it["duration_ns"].as_f64()).sum::<f64>() / 1e9
}

pub fn cold_start(session: &mut Session) {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("many.c");
    std::fs::write(&file, source(session.kernels)).unwrap();
    let ours = Contender::new(&product_folder().join("ompzc"), &file, "ours");
    let peer = session.peer.as_ref().map(|ompzc| Contender::new(ompzc, &file, "peer"));
    let drivers = drivers().into_iter().filter(|it| session.wants(*it));
    let rounds = session.rounds.min(MOST_COLD_ROUNDS);

    let title =
        format!("Seconds for the first run of {} kernels, over {rounds} rounds", session.kernels);
    heading(&title, &["", "ompzc", "in builds, kernels and copies", "peer", "ratio"]);
    for driver in drivers.clone() {
        let (mut times, mut shares, mut peers) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..rounds {
            let (machine, trace) = (Machine::new(driver), folder.path().join("trace"));
            let time = seconds(ours.run(&machine, SIZES[0]).env("OMPZC_TRACE", &trace));
            times.push(time);
            shares.push(accounted(&trace) / time);
            peers.extend(
                peer.iter().map(|it| seconds(&mut it.run(&Machine::new(driver), SIZES[0]))),
            );
        }
        let (time, share) =
            (Figure::of(times), format!("{:.0}%", 100.0 * Figure::of(shares).median));
        match peer.as_ref().map(|_| Figure::of(peers)) {
            Some(peer) => row(driver.name(), &[&time, &share, &peer, &ratio(time.over(peer))]),
            None => row(driver.name(), &[&time, &share, &"", &""]),
        }
    }

    let columns = ["", "precompile", "first run", "warm run", "ratio"];
    heading("Seconds for `ompzc precompile`, and for the runs after it", &columns);
    drivers.for_each(|driver| after_precompile(&ours, driver, session.rounds));
}

/// Each first run gets the caches as `precompile` left them.
fn after_precompile(ours: &Contender, driver: Driver, rounds: usize) {
    let filled = Machine::new(driver);
    let filling = seconds(filled.command(&ours.ompzc).arg("precompile").arg(&ours.program));
    for size in SIZES {
        let pair = |_| {
            let machine = Machine::new(driver);
            succeed(Command::new("cp").arg("-aT").args([filled.1.path(), machine.1.path()]));
            (seconds(&mut ours.run(&machine, size)), seconds(&mut ours.run(&machine, size)))
        };
        let (first, warm): (Vec<_>, Vec<_>) = (0..rounds.max(MOST_COLD_ROUNDS)).map(pair).unzip();
        let (first, warm, label) =
            (Figure::of(first), Figure::of(warm), format!("{}, {size} x {size}", driver.name()));
        row(&label, &[&format!("{filling:.1}"), &first, &warm, &ratio(first.over(warm))]);
    }
}
