//! What the selftest proves and measures. Each check gives one or more rows of the table.

use super::child::{Case, Launcher, Verdict};
use super::programs::{self, Source};
use anyhow::Result;
use ompzc_report::duration;
use serde::Serialize;

/// As in `bandwidth.c` and `problems.h`.
const MOVED_BYTES: f64 = (64 << 20) as f64;
const LAUNCHES: f64 = 1000.0;

#[derive(Clone, Copy)]
pub enum Check {
    Answers(Source),
    Stress,
    Memory(&'static str),
    Sharing,
    Bandwidth,
    /// One of the benchmark's problems, beside its hand-written twin.
    Speed(&'static str),
}

#[derive(Serialize)]
pub struct Finding {
    pub check: String,
    /// What was measured or found, a line each. Empty unless every case passed.
    pub results: Vec<String>,
    pub cases: Vec<Case>,
}

impl Check {
    pub fn all() -> Vec<Self> {
        let answers = programs::KERNEL_TESTS.iter().copied().map(Self::Answers);
        let memories = ["usm", "svm", "buffer"].map(Self::Memory);
        let sharing = [Self::Answers(programs::LARGE_MAPS), Self::Sharing, Self::Bandwidth];
        let speeds =
            ["launch", "triad", "dot", "stencil", "spmv", "histogram", "nbody"].map(Self::Speed);
        answers.chain([Self::Stress]).chain(memories).chain(sharing).chain(speeds).collect()
    }

    pub fn name(self) -> String {
        match self {
            Self::Answers(source) => format!("kernels/{}", source.name()),
            Self::Stress => "kernels/stress".into(),
            Self::Memory(family) => format!("memory/{family}"),
            Self::Sharing => "memory/sharing".into(),
            Self::Bandwidth => "speed/bandwidth".into(),
            Self::Speed(problem) => format!("speed/{problem}"),
        }
    }

    pub fn programs(self) -> Vec<Source> {
        match self {
            Self::Answers(source) => vec![source],
            Self::Stress => vec![programs::STRESS],
            Self::Memory(_) => vec![programs::MEMORY],
            Self::Sharing => vec![programs::SHARING],
            Self::Bandwidth => vec![programs::BANDWIDTH],
            Self::Speed(_) => vec![programs::BENCHMARK, programs::TWIN],
        }
    }

    pub fn run(self, launcher: &Launcher<'_>, device_name: &str) -> Result<Finding> {
        let program = self.programs()[0];
        let each_case = |variables: &[(&str, &str)]| match &program.cases()[..] {
            [] => Ok(vec![launcher.run(program.name(), &[], variables)?]),
            cases => cases
                .iter()
                .map(|case| launcher.run(program.name(), &[case], variables))
                .collect::<Result<_>>(),
        };
        let cases = match self {
            Self::Answers(_) | Self::Stress | Self::Bandwidth => each_case(&[])?,
            Self::Memory(family) => {
                each_case(&[("OMPZC_MEMORY", family), ("OMPZC_ZERO_COPY", "off")])?
            }
            Self::Sharing => vec![sharing(launcher)?],
            Self::Speed(problem) => {
                let ours = launcher.run(program.name(), &[problem], &[])?;
                let arguments = [programs::TWIN_KERNELS.name(), problem, device_name];
                let twin = || launcher.run(programs::TWIN.name(), &arguments, &[]);
                let twin = (ours.verdict == Verdict::Passed).then(twin).transpose()?;
                [ours].into_iter().chain(twin).collect()
            }
        };
        let has_passed = cases.iter().all(|case| case.verdict == Verdict::Passed);
        let results = if has_passed { self.results(&cases) } else { Vec::new() };
        Ok(Finding { check: self.name(), results, cases })
    }

    fn results(self, cases: &[Case]) -> Vec<String> {
        let said = cases[0].stdout.trim();
        match self {
            Self::Answers(_) | Self::Memory(_) => Vec::new(),
            Self::Stress => vec![said.into()],
            Self::Sharing if said == "shared" => vec!["ordinary memory is really shared".into()],
            Self::Sharing => vec!["ordinary memory is copied".into()],
            Self::Bandwidth => bandwidths(&cases[0]),
            Self::Speed(problem) => {
                let scale = if problem == "launch" { 1e9 / LAUNCHES } else { 1e9 };
                let best = |case: &Case| case.figures().into_values().fold(f64::INFINITY, f64::min);
                let [ours, twin] = [&cases[0], &cases[1]].map(best);
                let [time, twins_time] =
                    [ours, twin].map(|seconds| duration((seconds * scale) as u64));
                vec![format!("{time}, hand-written {twins_time}: {:.2} times", ours / twin)]
            }
        }
    }
}

/// What the program sees must be what the trace claims.
fn sharing(launcher: &Launcher<'_>) -> Result<Case> {
    let folder = tempfile::tempdir()?;
    let pattern = folder.path().join("%p");
    let mut case = launcher.run(
        programs::SHARING.name(),
        &[],
        &[("OMPZC_TRACE", &pattern.to_string_lossy())],
    )?;
    let file = std::fs::read_dir(&folder)?.next().transpose()?;
    let trace =
        file.map(|file| std::fs::read_to_string(file.path())).transpose()?.unwrap_or_default();
    let mut events =
        trace.lines().filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok());
    let claimed = events.find(|event| event["event"] == "map").unwrap_or_default();
    if case.verdict == Verdict::Passed && claimed["storage"] != case.stdout.trim() {
        let (claimed, seen) = (&claimed["storage"], case.stdout.trim());
        case.verdict =
            Verdict::Failed(format!("the trace says {claimed}, and the program finds \"{seen}\""));
    }
    Ok(case)
}

fn bandwidths(case: &Case) -> Vec<String> {
    let figures = case.figures();
    let routes = [
        ("to_device", 1.0, "to the device"),
        ("to_host", 1.0, "to the host"),
        ("pinned_to_device", 1.0, "to the device, from pinned memory"),
        ("pinned_to_host", 1.0, "to the host, into pinned memory"),
        ("by_kernel", 2.0, "read and written by a kernel"),
    ];
    let rates = routes.into_iter().filter_map(|(name, passes, words)| {
        Some(format!("{:.1} GB/s {words}", passes * MOVED_BYTES / figures.get(name)? / 1e9))
    });
    let mapped = figures
        .get("mapped")
        .map(|&it| format!("{} to map 64 MiB tofrom", duration((it * 1e9) as u64)));
    rates.chain(mapped).collect()
}
