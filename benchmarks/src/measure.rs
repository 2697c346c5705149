//! Runs contenders in turn, so that whatever disturbs one disturbs all.

use std::collections::HashMap;
use std::fmt;
use std::io::Read;
use std::process::{Command, Stdio};
use std::time::Instant;

/// Measured for every run, beside the "name value" lines that the program prints.
pub const WALL_SECONDS: &str = "wall seconds";
pub const PEAK_BYTES: &str = "peak bytes";

#[derive(Debug, Clone, Copy)]
pub struct Figure {
    pub median: f64,
    /// Half the interquartile range, as a fraction of the median.
    pub spread: f64,
}

impl Figure {
    pub fn of(mut values: Vec<f64>) -> Self {
        values.sort_by(f64::total_cmp);
        let quantile = |fraction: f64| {
            let place = fraction * (values.len() - 1) as f64;
            let (low, high) = (values[place.floor() as usize], values[place.ceil() as usize]);
            low + (high - low) * place.fract()
        };
        let median = quantile(0.5);
        Self { median, spread: (quantile(0.75) - quantile(0.25)) / 2.0 / median }
    }

    pub fn times(self, factor: f64) -> Self {
        Self { median: self.median * factor, ..self }
    }

    pub fn over(self, peer: Self) -> f64 {
        self.median / peer.median
    }
}

/// Three significant digits, and the spread.
impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let decimals = (2.0 - self.median.log10().floor()).clamp(0.0, 6.0) as usize;
        write!(f, "{:.decimals$} ±{:.0}%", self.median, self.spread * 100.0)
    }
}

/// All that one contender measured, by name.
pub type Figures = HashMap<String, Figure>;

/// Runs each command `rounds` times after one run to warm the caches. Each must succeed.
pub fn in_turn<const N: usize>(rounds: usize, mut commands: [Command; N]) -> [Figures; N] {
    let mut samples: [HashMap<String, Vec<f64>>; N] = std::array::from_fn(|_| HashMap::new());
    for round in 0..=rounds {
        // Nobody always runs after the same neighbour.
        for index in (0..N).map(|index| if round % 2 == 0 { index } else { N - 1 - index }) {
            for (name, value) in run_once(&mut commands[index]).into_iter().filter(|_| round > 0) {
                samples[index].entry(name).or_default().push(value);
            }
        }
    }
    samples.map(|all| all.into_iter().map(|(name, values)| (name, Figure::of(values))).collect())
}

#[expect(clippy::zombie_processes, reason = "wait4 reaps the child, and gives its peak memory")]
fn run_once(command: &mut Command) -> Vec<(String, f64)> {
    let (start, mut output, mut status) = (Instant::now(), String::new(), -1);
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    child.stdout.take().unwrap().read_to_string(&mut output).unwrap();
    // SAFETY: `rusage` is plain data, and the child is ours and not yet reaped.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::wait4(child.id() as i32, &mut status, 0, &mut usage);
        usage
    };
    let wall = start.elapsed().as_secs_f64();
    assert_eq!(status, 0, "{command:?} failed:\n{output}");
    let printed = output.lines().filter_map(|line| {
        let (name, value) = line.rsplit_once(' ')?;
        Some((name.to_owned(), value.parse().ok()?))
    });
    let ours = [(WALL_SECONDS, wall), (PEAK_BYTES, usage.ru_maxrss as f64 * 1024.0)];
    printed.chain(ours.map(|(name, value)| (name.to_owned(), value))).collect()
}

pub fn machine() -> String {
    let processors = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model =
        processors.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    format!("{}, {threads} hardware threads.", model.map_or("Unknown processor", |it| it.1))
}
