//! The `ompzc` command.
#![forbid(unsafe_code)]

mod cc;
mod check;
mod devices;
mod inspect;
mod installation;
mod precompile;
mod program;
mod report;
mod run;
mod selftest;

use clap::{CommandFactory, Parser, Subcommand};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// Runs OpenMP target programs on OpenCL devices, without copies where memory is shared.
#[derive(Parser)]
#[command(version, max_term_width = 100, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXAMPLES: &str = "\
Examples:
  ompzc selftest                        Prove that this machine's devices work
  ompzc cc -O2 app.c -o app && ./app    Run its target regions as OpenCL kernels
  clang-22 -O2 -g -fopenmp -fopenmp-targets=x86_64-pc-linux-gnu app.c -o app
  ompzc run -- ./app                    Run it, with zero-copy where that works
  ompzc run --summary -- ./app          See what it copied, and what that cost
  ompzc check -- ./app                  Find out whether zero-copy changes its results
  ompzc run --log info -- ./app         See why each variable is shared or copied
  ompzc run --zero-copy off -- ./app    Copy, as a discrete GPU would";

#[derive(Subcommand)]
enum Command {
    /// Run a program on this runtime
    ///
    /// The program needs no relinking. Its exit status and signals pass through. Each option sets the
    /// variable named beside it, which also works without this command.
    Run(run::Arguments),
    /// Compile C with clang, and embed its target regions as OpenCL kernels
    ///
    /// Takes clang's arguments, and replaces other compilers' offload options with its own. --native
    /// embeds a native image too. ompzc-cc and ompzc-cxx are the same in one word, for build systems.
    Cc(cc::Arguments),
    /// The same for C++
    #[command(name = "c++")]
    Cxx(cc::Arguments),
    /// The same for Fortran, with flang; also ompzc-fc
    Fc(cc::Arguments),
    /// Compile a program's kernels for this machine's devices, so that its first run need not
    ///
    /// Fills the kernel cache, and does not run the program. OMPZC_DEVICES and OMPZC_MEMORY should
    /// be as they will be in the run.
    Precompile(precompile::Arguments),
    /// Find where zero-copy would change a program's results
    ///
    /// Runs the program with separate storage, and reports each place where sharing would be
    /// observable. Exit status: 0 none found, 1 some found, 2 could not tell.
    Check(check::Arguments),
    /// Show data movement by variable and source line, and what of it is waste, from trace files
    Report(report::Arguments),
    /// List the devices, with their memory back ends and whether zero-copy is on, and why
    Devices,
    /// Prove that each device gives right answers, and measure it
    ///
    /// Takes a few minutes for each device; OMPZC_DEVICES chooses among them. Exit status: 0 if no
    /// case failed.
    Selftest(selftest::Arguments),
    /// Show the device images, kernels and globals of an executable, library or object file
    Inspect(inspect::Arguments),
    /// Print the folder that holds libomptarget, for LD_LIBRARY_PATH and -L
    Libdir,
    /// Print the folder that holds ompzc.h and ompzc_plugin.h, for -I
    Includedir,
    /// Print a shell's completions for this command
    Completions { shell: clap_complete::Shell },
    /// Write the manual pages into a folder
    #[command(hide = true)]
    ManualPages { folder: PathBuf },
}

fn execute(command: Command, out: &mut impl Write) -> anyhow::Result<ExitCode> {
    match command {
        Command::Run(arguments) => return run::run(arguments),
        Command::Cc(arguments) => return cc::compile(cc::Language::C, arguments),
        Command::Cxx(arguments) => return cc::compile(cc::Language::Cxx, arguments),
        Command::Fc(arguments) => return cc::compile(cc::Language::Fortran, arguments),
        Command::Check(arguments) => return Ok(check::check(&arguments)),
        Command::Report(arguments) => report::report(&arguments, out)?,
        Command::Selftest(arguments) => return selftest::selftest(&arguments, out),
        Command::Precompile(arguments) => precompile::precompile(&arguments, out)?,
        Command::Devices => devices::list(out)?,
        Command::Inspect(arguments) => inspect::inspect(&arguments, out)?,
        Command::Libdir => print_path(&installation::library_folder()?, out)?,
        Command::Includedir => {
            print_path(&installation::include_folder(&installation::library_folder()?)?, out)?
        }
        Command::Completions { shell } => {
            // The generator panics if it cannot write.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "ompzc", &mut script);
            out.write_all(&script)?;
        }
        Command::ManualPages { folder } => clap_mangen::generate_to(Cli::command(), folder)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn print_path(path: &Path, out: &mut impl Write) -> io::Result<()> {
    out.write_all(path.as_os_str().as_bytes())?;
    writeln!(out)
}

fn main() -> ExitCode {
    let outcome =
        cc::stand_in().unwrap_or_else(|| execute(Cli::parse().command, &mut io::stdout()));
    outcome.unwrap_or_else(|error| {
        // As in `ompzc inspect app | head`.
        if error
            .downcast_ref::<io::Error>()
            .is_some_and(|it| it.kind() == io::ErrorKind::BrokenPipe)
        {
            return ExitCode::SUCCESS;
        }
        eprintln!("ompzc: error: {error:#}");
        ExitCode::FAILURE
    })
}
