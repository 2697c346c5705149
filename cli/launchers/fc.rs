//! `ompzc-fc`.

mod launch;

fn main() -> std::process::ExitCode {
    launch::subcommand("fc")
}
