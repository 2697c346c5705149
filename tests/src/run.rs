//! Runs a test program on ompzc: with a trace, or untraced as most users run it.

use crate::{Outcome, Program, clean, product_folder};
use std::ffi::{OsStr, OsString};
use std::process::Command;

/// A program that hangs is ended after this many seconds.
const TIME_LIMIT: &str = "240";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Mode {
    pub plugin: &'static str,
    pub zero_copy: bool,
}

/// Each way that a native image can run.
pub const MODES: [Mode; 4] = [
    Mode { plugin: "opencl", zero_copy: true },
    Mode { plugin: "opencl", zero_copy: false },
    Mode { plugin: "host", zero_copy: true },
    Mode { plugin: "host", zero_copy: false },
];

pub struct Run<'a> {
    program: &'a Program,
    options: Vec<OsString>,
    arguments: Vec<OsString>,
    variables: Vec<(OsString, OsString)>,
    stack_limit: Option<&'static str>,
    /// A dynamic linker and its options, if the program's own will not do.
    pub(crate) interpreter: Vec<OsString>,
}

impl Program {
    /// A run through `ompzc run`, with default settings so far.
    pub fn run(&self) -> Run<'_> {
        let (options, arguments, variables) = Default::default();
        Run {
            program: self,
            options,
            arguments,
            variables,
            stack_limit: None,
            interpreter: Vec::new(),
        }
    }

    /// Runs untraced in one mode, and checks that the program succeeded quietly. A device that cannot
    /// give zero-copy would warn.
    #[track_caller]
    pub fn passes_in(&self, mode: Mode, arguments: &[&str]) -> Outcome {
        let outcome = self.run().mode(mode).untraced_on(mode.plugin).args(arguments).finish();
        outcome.assert_passed();
        outcome
    }

    /// The same with a trace, which must show that it ran that way.
    #[track_caller]
    pub fn traced_in(&self, mode: Mode, arguments: &[&str]) -> Outcome {
        self.run().args(arguments).passes_traced(mode)
    }

    fn kind_of_image(&self) -> &'static str {
        if self.compiler.makes_kernels() { "opencl" } else { "native" }
    }

    pub fn passes_in_every_mode(&self, arguments: &[&str]) {
        for mode in MODES {
            self.passes_in(mode, arguments);
        }
    }
}

impl Run<'_> {
    pub fn mode(self, mode: Mode) -> Self {
        self.env("OMPZC_PLUGIN", mode.plugin)
            .env("OMPZC_ZERO_COPY", if mode.zero_copy { "on" } else { "off" })
    }

    /// With no trace to show where the kernels ran, any other place is made an error.
    pub fn untraced_on(self, plugin: &str) -> Self {
        let image = self.program.kind_of_image();
        let run = self.env("OMPZC_TRACE", "").env("OMP_TARGET_OFFLOAD", "mandatory");
        run.env("OMPZC_PLUGIN", plugin).env("OMPZC_IMAGE", image)
    }

    #[track_caller]
    pub fn passes_traced(self, mode: Mode) -> Outcome {
        let image = self.program.kind_of_image();
        let outcome = self.mode(mode).finish();
        outcome.assert_passed().assert_ran_on(mode.plugin, image);
        for device in outcome.events("device") {
            assert_eq!(device["zero_copy"], mode.zero_copy, "{}", outcome.context());
        }
        outcome
    }

    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((name.as_ref().into(), value.as_ref().into()));
        self
    }

    /// Options of `ompzc run`.
    pub fn options<S: AsRef<OsStr>>(mut self, options: impl IntoIterator<Item = S>) -> Self {
        self.options.extend(options.into_iter().map(|it| it.as_ref().into()));
        self
    }

    pub fn args<S: AsRef<OsStr>>(mut self, arguments: impl IntoIterator<Item = S>) -> Self {
        self.arguments.extend(arguments.into_iter().map(|it| it.as_ref().into()));
        self
    }

    /// In bytes, or `unlimited`. It also sets the size of the stacks of a driver's threads.
    pub fn stack_limit(self, limit: &'static str) -> Self {
        Self { stack_limit: Some(limit), ..self }
    }

    pub fn finish(self) -> Outcome {
        self.finish_under("run")
    }

    /// `subcommand` is `run` or `check`.
    pub fn finish_under(self, subcommand: &str) -> Outcome {
        let mut launcher = vec![product_folder().join("ompzc").into(), subcommand.into()];
        launcher.extend(self.options.iter().cloned().chain(["--".into()]));
        self.start(launcher)
    }

    /// Runs the program by itself, with only `LD_LIBRARY_PATH` set to find the runtime.
    pub fn finish_without_launcher(mut self) -> Outcome {
        self.variables.insert(0, ("LD_LIBRARY_PATH".into(), product_folder().into()));
        self.start(Vec::new())
    }

    fn start(self, launcher: Vec<OsString>) -> Outcome {
        let traces = tempfile::tempdir().unwrap();
        let mut command = clean(Command::new("timeout"));
        command.args(["--signal=KILL", TIME_LIMIT]);
        if let Some(limit) = self.stack_limit {
            command.arg("prlimit").arg(format!("--stack={limit}:"));
        }
        command.args(launcher).args(self.interpreter).arg(&self.program.path).args(self.arguments);
        let is_traced = !self.variables.contains(&("OMPZC_TRACE".into(), OsString::new()));
        command.env("OMPZC_TRACE", traces.path().join("%r")).envs(self.variables);
        let output = command.output().unwrap();
        let file = std::fs::read_dir(&traces).unwrap().next();
        let trace = file.map(|it| std::fs::read_to_string(it.unwrap().path()).unwrap());
        Outcome::new(format!("{command:?}"), &output, &trace.unwrap_or_default(), is_traced)
    }
}
