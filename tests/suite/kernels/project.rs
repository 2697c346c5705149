//! A copy of `tests/programs/projects`, in which a test types a user's commands.

use ompzc_tests::{Driver, clean, product_folder, repository, succeed};
use std::path::PathBuf;
use std::process::Command;
use tempfile::TempDir;

pub struct Project(TempDir);

impl Project {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let sources = repository().join("tests/programs/projects/.");
        succeed(Command::new("cp").arg("-r").arg(sources).arg(folder.path()));
        Self(folder)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// A shell with the product on its path, which stops at the first failure.
    pub fn command(&self, script: &str) -> Command {
        let path = format!("{}:{}", product_folder().display(), std::env::var("PATH").unwrap());
        let mut shell = clean(Command::new("bash"));
        shell.args(["-euc", script]).current_dir(&self.0).env("PATH", path);
        shell
    }

    /// Returns whether it succeeded, and its stderr.
    pub fn attempt(&self, script: &str, driver: Driver) -> (bool, String) {
        let output = self.command(script).envs(driver.variables()).output().unwrap();
        (output.status.success(), String::from_utf8_lossy(&output.stderr).into_owned())
    }

    /// It must succeed without a warning.
    #[track_caller]
    pub fn build(&self, script: &str) {
        let output = self.command(script).output().unwrap();
        let [printed, errors] =
            [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
        assert!(output.status.success() && errors.is_empty(), "{script}\n{printed}{errors}");
    }

    /// It must succeed quietly, and launch a kernel of this kind of image.
    #[track_caller]
    pub fn launches(&self, script: &str, image: &str) {
        let traced = format!("rm -f trace; export OMPZC_TRACE=trace; {script}");
        let (succeeded, errors) = self.attempt(&traced, Driver::quickest());
        assert!(succeeded && errors.is_empty(), "{script}\n{errors}");
        let trace = std::fs::read_to_string(self.path("trace")).unwrap_or_default();
        let mut events = trace.lines().map(|it| it.parse::<serde_json::Value>().unwrap());
        assert!(events.any(|it| it["event"] == "launch" && it["image"] == image), "{script}");
    }
}
