//! `ompzc-cxx`.

mod launch;

fn main() -> std::process::ExitCode {
    launch::subcommand("c++")
}
