//! `ompzc-cc`.

mod launch;

fn main() -> std::process::ExitCode {
    launch::subcommand("cc")
}
