//! Runs one case in a process of its own, which a faulty driver may crash or hang.

use anyhow::{Context, Result};
use serde::Serialize;
use std::collections::BTreeMap;
use std::io::{Read, Seek};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use wait_timeout::ChildExt;

/// What the runtime says of a feature that the device is known not to have, and the words for it here.
const REFUSALS: [(&str, &str); 4] = [
    ("the device lacks `double`", "the device has no `double`"),
    ("the device lacks 64-bit atomics", "the device has no 64-bit atomics"),
    ("buffers, which have no addresses", "plain buffers have no addresses"),
    ("cannot open it: OMPZC_MEMORY=", "the device has no such memory"),
];

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case", tag = "verdict", content = "why")]
pub enum Verdict {
    Passed,
    Unsupported(&'static str),
    Failed(String),
}

#[derive(Serialize)]
pub struct Case {
    pub command: String,
    #[serde(flatten)]
    pub verdict: Verdict,
    pub seconds: f64,
    pub stdout: String,
    pub stderr: String,
}

impl Case {
    /// Its lines of a name and a number.
    pub fn figures(&self) -> BTreeMap<&str, f64> {
        let figure = |(name, value): (_, &str)| Some((name, value.parse().ok()?));
        self.stdout.lines().filter_map(|line| figure(line.split_once(' ')?)).collect()
    }
}

/// Starts programs on one device.
pub struct Launcher<'a> {
    pub programs: &'a Path,
    pub libraries: &'a Path,
    /// Its index in `OMPZC_DEVICES`.
    pub device: usize,
    pub time_limit: Duration,
}

impl Launcher<'_> {
    pub fn run(
        &self,
        program: &str,
        arguments: &[&str],
        variables: &[(&str, &str)],
    ) -> Result<Case> {
        let mut command = Command::new(self.programs.join(program));
        // These would change what the cases expect, or fill the user's files.
        let is_setting = |name: &str| {
            ["OMP_", "LIBOMPTARGET_"].iter().any(|prefix| name.starts_with(prefix))
                || ["OMPZC_TRACE", "OMPZC_LOG", "OMPZC_SUMMARY", "OMPZC_DEFER_WAITS"]
                    .contains(&name)
        };
        for (name, _) in std::env::vars_os().filter(|it| it.0.to_str().is_some_and(is_setting)) {
            command.env_remove(name);
        }
        crate::run::prepend(&mut command, "LD_LIBRARY_PATH", self.libraries)?;
        // A program that fell back to the host would pass too.
        command.envs([("OMP_TARGET_OFFLOAD", "mandatory"), ("OMPZC_PLUGIN", "opencl")]);
        command.env("OMPZC_IMAGE", "opencl").env("OMPZC_DEVICES", self.device.to_string());
        command.args(arguments).envs(variables.iter().copied()).current_dir(self.programs);

        let (mut stdout, mut stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
        command.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
        let start = Instant::now();
        let mut child =
            command.spawn().with_context(|| format!("cannot run the selftest's {program}"))?;
        let status = child.wait_timeout(self.time_limit)?;
        if status.is_none() {
            child.kill()?;
            // A process that is stuck in a GPU's driver may never end.
            child.wait_timeout(Duration::from_secs(5))?;
        }
        let seconds = start.elapsed().as_secs_f64();
        let (stdout, stderr) = (text_of(&mut stdout)?, text_of(&mut stderr)?);
        let refusal = REFUSALS.iter().find(|(said, _)| stderr.contains(said));
        let said = stderr.lines().find(|it| it.starts_with("ompzc: error"));
        let said = said.or(stdout.lines().last()).or(stderr.lines().last()).unwrap_or_default();
        let verdict = match (status, refusal) {
            (None, _) => Verdict::Failed(format!("no end within {:?}", self.time_limit)),
            (Some(status), _) if status.success() => Verdict::Passed,
            (_, Some(&(_, why))) => Verdict::Unsupported(why),
            (Some(status), None) => Verdict::Failed(format!("{said} ({status})").trim().into()),
        };
        let settings = variables
            .iter()
            .filter(|it| it.0 != "OMPZC_TRACE")
            .map(|it| format!("{}={}", it.0, it.1));
        let words =
            settings.chain(std::iter::once(&program).chain(arguments).map(|it| it.to_string()));
        Ok(Case { command: words.collect::<Vec<_>>().join(" "), verdict, seconds, stdout, stderr })
    }
}

/// The start of it, since a faulty kernel may print without end.
fn text_of(file: &mut std::fs::File) -> Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(16 << 10).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
