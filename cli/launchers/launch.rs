//! A subcommand in one word, for build systems that take a compiler's path and no arguments.

use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

/// Becomes the `ompzc` that is installed beside this executable.
pub fn subcommand(name: &str) -> ExitCode {
    let ompzc = std::env::current_exe().unwrap_or_default().with_file_name("ompzc");
    let cause = Command::new(&ompzc).arg(name).args(std::env::args_os().skip(1)).exec();
    eprintln!(
        "ompzc: error: cannot run {}: {cause}; keep this command in the same folder as ompzc",
        ompzc.display()
    );
    ExitCode::FAILURE
}
