//! What a run did, and assertions about it.

use serde_json::Value;
use std::process::{ExitStatus, Output};

pub struct Outcome {
    command: String,
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    pub trace: Vec<Value>,
    is_traced: bool,
}

impl Outcome {
    /// Every line of the trace must be whole, however the program ended.
    pub(crate) fn new(command: String, output: &Output, trace: &str, is_traced: bool) -> Self {
        let parse =
            |line| serde_json::from_str(line).unwrap_or_else(|_| panic!("bad trace line {line}"));
        Self {
            command,
            status: output.status,
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
            trace: trace.lines().map(parse).collect(),
            is_traced,
        }
    }

    /// For an assertion's message.
    pub fn context(&self) -> String {
        let Self { command, status, stdout, stderr, .. } = self;
        format!("\n{command}\nended with {status}\n-- stdout\n{stdout}-- stderr\n{stderr}")
    }

    #[track_caller]
    pub fn events(&self, kind: &str) -> Vec<&Value> {
        assert!(self.is_traced, "this run had no trace{}", self.context());
        self.trace.iter().filter(|line| line["event"] == kind).collect()
    }

    pub fn real_transfers(&self) -> Vec<&Value> {
        self.events("transfer").into_iter().filter(|it| it["elided"] == false).collect()
    }

    /// The storage of the first mapping with this name.
    #[track_caller]
    pub fn storage_of(&self, name: &str) -> &str {
        let map = self.events("map").into_iter().find(|it| it["name"] == name);
        map.and_then(|it| it["storage"].as_str())
            .unwrap_or_else(|| panic!("{name} was never mapped"))
    }

    /// Status 0, and nothing on stderr.
    #[track_caller]
    pub fn assert_passed(&self) -> &Self {
        assert!(self.status.success() && self.stderr.is_empty(), "{}", self.context());
        self
    }

    /// Status 0, and one warning that has all of `parts`.
    #[track_caller]
    pub fn assert_warned(&self, parts: &[&str]) -> &Self {
        let one_warning =
            self.stderr.starts_with("ompzc: warning: ") && self.stderr.lines().count() == 1;
        let has_parts = parts.iter().all(|part| self.stderr.contains(part));
        assert!(self.status.success() && one_warning && has_parts, "{}", self.context());
        self
    }

    /// A program that fell back to the host also gets right answers.
    #[track_caller]
    pub fn assert_ran_on(&self, plugin: &str, image: &str) -> &Self {
        let launches = self.events("launch");
        assert!(!launches.is_empty(), "no kernel ran{}", self.context());
        for launch in launches {
            assert!(
                launch["plugin"] == plugin && launch["image"] == image,
                "{launch}{}",
                self.context()
            );
        }
        self
    }

    /// Status 1, and one message that has all of `parts`.
    #[track_caller]
    pub fn assert_refused(&self, parts: &[&str]) -> &Self {
        let one_message =
            self.stderr.starts_with("ompzc: error: ") && self.stderr.lines().count() == 1;
        assert!(self.status.code() == Some(1) && one_message, "{}", self.context());
        for part in parts {
            assert!(self.stderr.contains(part), "the message lacks {part:?}{}", self.context());
        }
        self
    }
}
