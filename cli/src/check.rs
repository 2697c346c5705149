//! `ompzc check`: runs a program with separate storage, and says where sharing would show.

use crate::run;
use anyhow::{Context, Result};
use ompzc_report::check::{Hazard, Message};
use ompzc_report::{hazard_blocks, paragraph, printable, scratch};
use std::cmp::Reverse;
use std::collections::HashSet;
use std::fmt;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, ExitCode, ExitStatus, Output, Stdio};
use std::sync::Arc;
use std::sync::atomic::Ordering;

#[derive(clap::Args)]
#[group(skip)]
#[command(mut_arg("zero_copy", |option| option.hide(true)))]
pub struct Arguments {
    /// Also write the verdict and the findings to this file, as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Variables that the host never reads after the device has written them, such as tmp,work
    #[arg(long, value_name = "NAMES")]
    scratch: Vec<String>,
    /// Also run it with zero-copy, and compare output and exit status. Neither run gets stdin
    #[arg(long)]
    compare: bool,
    #[command(flatten)]
    run: run::Arguments,
}

/// Its values are the exit statuses.
#[derive(Clone, Copy, serde::Serialize)]
#[serde(rename_all = "snake_case")]
enum Verdict {
    Safe = 0,
    Unsafe = 1,
    Unknown = 2,
}

/// What the program's processes said.
#[derive(Default)]
struct Findings {
    hazards: Vec<Hazard>,
    started: u64,
    ended: u64,
    launches: u64,
    unified: u64,
    /// How a second run, with zero-copy, differed.
    difference: Option<String>,
}

impl Findings {
    fn read(log: &str) -> Self {
        let mut findings = Self::default();
        // A line that a crash cut short goes with a missing `end`.
        for message in log.lines().filter_map(|line| serde_json::from_str(line).ok()) {
            match message {
                Message::Start => findings.started += 1,
                Message::Unified => findings.unified += 1,
                Message::End { launches } => {
                    findings.ended += 1;
                    findings.launches += launches;
                }
                Message::Hazard(hazard) => findings.hazards.push(hazard),
            }
        }
        // Ranks find the same things, and scratch may turn out to be more than that.
        findings.hazards.sort_by_key(|it| (it.looks_like_scratch, Reverse(it.differing_bytes)));
        let mut places = HashSet::new();
        findings.hazards.retain(|hazard| places.insert(hazard.place()));
        findings
    }

    /// Why the run does not show that the program is safe.
    fn doubt(&self, status: ExitStatus) -> Option<String> {
        Some(match () {
            () if !status.success() => format!("the program failed ({status})"),
            () if self.started == 0 => {
                "the program never loaded this runtime; was it built for offloading?".into()
            }
            () if self.ended < self.started => {
                "a process ended before the check was complete".into()
            }
            () if self.launches == 0 => "no kernel ran on a device".into(),
            () => return None,
        })
    }

    fn conclusion(&self, status: ExitStatus) -> (Verdict, String) {
        let kernels = format!(
            "{} kernel launch{}",
            self.launches,
            if self.launches == 1 { "" } else { "es" }
        );
        let scratch = self.hazards.iter().filter(|it| it.looks_like_scratch).count();
        let others = self.hazards.len() - scratch + usize::from(self.difference.is_some());
        let places = |count| if count == 1 { "1 place".into() } else { format!("{count} places") };
        let doubt = self.doubt(status);
        let found = match (others, scratch) {
            (0, 0) => return self.without_findings(doubt, &kernels),
            (0, _) => {
                "zero-copy changes the results only if the host reads what looks like scratch"
                    .into()
            }
            (_, 0) => format!("zero-copy could change the results in {}", places(others)),
            _ => format!(
                "zero-copy could change the results in {}, and in {scratch} more if the host reads \
                 what looks like scratch",
                places(others)
            ),
        };
        let more = doubt.map(|it| format!("; there may be more, as {it}")).unwrap_or_default();
        (Verdict::Unsafe, format!("{found}{more}"))
    }

    fn without_findings(&self, doubt: Option<String>, kernels: &str) -> (Verdict, String) {
        match doubt {
            Some(doubt) if self.launches > 0 => {
                (Verdict::Unknown, format!("could not tell: {doubt}. No hazard in its {kernels}"))
            }
            Some(doubt) => (Verdict::Unknown, format!("could not tell: {doubt}")),
            None if self.unified == self.ended => {
                let why = "it requires unified_shared_memory, so it shares whatever the setting";
                (Verdict::Safe, format!("zero-copy makes no difference to this program: {why}"))
            }
            None => (Verdict::Safe, format!("no hazard found in {kernels}")),
        }
    }
}

pub fn check(arguments: &Arguments) -> ExitCode {
    let verdict = run_checked(arguments).unwrap_or_else(|error| {
        eprintln!("ompzc: error: {error:#}");
        Verdict::Unknown
    });
    ExitCode::from(verdict as u8)
}

fn finish(command: &mut Command) -> Result<Output> {
    command.output().map_err(|cause| anyhow::anyhow!(run::why_not_started(command, &cause)))
}

/// What a run is seen to do.
#[derive(PartialEq)]
enum Step<'a> {
    Prints(&'a [u8]),
    Ends(ExitStatus),
}

impl fmt::Display for Step<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Prints(line) => match str::from_utf8(line.strip_suffix(b"\n").unwrap_or(line)) {
                Ok(text) => write!(f, "prints \"{}\"", printable(text)),
                Err(_) => write!(f, "prints \"{}\"", line.escape_ascii()),
            },
            Self::Ends(status) => write!(f, "ends with {status}"),
        }
    }
}

fn difference(copied: &Output, shared: &Output) -> Option<String> {
    let [with_copies, with_zero_copy] = [copied, shared].map(|run| {
        let lines = run.stdout.split_inclusive(|&byte| byte == b'\n').map(Step::Prints);
        lines.chain([Step::Ends(run.status)])
    });
    let (one, other) = with_copies.zip(with_zero_copy).find(|(one, other)| one != other)?;
    let [one, other] = [format!("with copies it {one}"), format!("with zero-copy it {other}")]
        .map(|it| paragraph("  ", 4, &it));
    Some(format!("The two runs differ:\n{one}\n{other}"))
}

fn run_checked(arguments: &Arguments) -> Result<Verdict> {
    // An earlier verdict must not outlive a check that fails.
    if let Some(path) = arguments.json.as_ref().filter(|path| path.is_file()) {
        std::fs::write(path, "").with_context(|| format!("cannot write {}", path.display()))?;
    }
    let log = tempfile::NamedTempFile::with_prefix("ompzc-check-")
        .context("cannot create a temporary file")?;
    let mut command = arguments.run.command()?;
    command.env("OMPZC_CHECK", std::path::absolute(log.path())?).stderr(Stdio::inherit());
    match arguments.compare {
        true => command.stdin(Stdio::null()),
        false => command.stdin(Stdio::inherit()).stdout(Stdio::inherit()),
    };
    // Ctrl-C ends the program, and what has been found by then is still shown.
    let interrupted = Arc::default();
    signal_hook::flag::register(signal_hook::consts::SIGINT, Arc::clone(&interrupted))?;
    let copied @ Output { status, .. } = finish(&mut command)?;
    let mut findings = Findings::read(&String::from_utf8_lossy(&std::fs::read(log.path())?));
    if arguments.compare {
        std::io::stdout().write_all(&copied.stdout)?;
    }
    if arguments.compare && !interrupted.load(Ordering::Relaxed) {
        let mut command = arguments.run.command()?;
        command.env("OMPZC_ZERO_COPY", "on").stdin(Stdio::null()).stderr(Stdio::null());
        command.env_remove("OMPZC_TRACE").env_remove("LIBOMPTARGET_PROFILE");
        findings.difference = difference(&copied, &finish(&mut command)?);
    }
    findings
        .hazards
        .retain(|hazard| !arguments.scratch.iter().any(|list| scratch::accepts(list, hazard)));
    let (verdict, conclusion) = findings.conclusion(status);

    // The program's own output keeps stdout to itself.
    let mut out = std::io::stderr().lock();
    for block in hazard_blocks(&findings.hazards) {
        writeln!(out, "{block}\n")?;
    }
    if let Some(difference) = &findings.difference {
        writeln!(out, "{difference}\n")?;
    }
    if findings.hazards.iter().any(|hazard| hazard.location.is_none()) {
        writeln!(out, "Compile with -g for names and lines.")?;
    }
    writeln!(out, "{}", paragraph("ompzc check: ", 2, &conclusion))?;
    if findings.hazards.iter().any(|it| !it.looks_like_scratch) || findings.difference.is_some() {
        writeln!(out, "  fix them, or run with OMPZC_ZERO_COPY=off")?;
    }
    if let Some(path) = &arguments.json {
        let json = serde_json::json!({
            "format": ompzc_report::FORMAT,
            "verdict": verdict,
            "doubt": findings.doubt(status),
            "launches": findings.launches,
            "difference": findings.difference,
            "hazards": findings.hazards,
        });
        std::fs::write(path, format!("{json:#}\n"))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(verdict)
}
