//! `ompzc run`: sets the environment up, and becomes the program.

use crate::installation::{self, RUNTIME_FILE, SHARED_HEAP_FILE};
use crate::program::{self, Program};
use anyhow::{Context, Result, ensure};
use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};

/// What a shell answers for a command that it cannot find, or cannot run.
const NOT_FOUND: u8 = 127;
const NOT_RUNNABLE: u8 = 126;

#[derive(clap::Args)]
pub struct Arguments {
    /// Share memory with the device: auto, on or off [OMPZC_ZERO_COPY]
    #[arg(long, value_name = "WHEN")]
    zero_copy: Option<OsString>,
    /// Where devices come from: auto, opencl, host or a plugin's path [OMPZC_PLUGIN]
    #[arg(long)]
    plugin: Option<OsString>,
    /// The devices to offer: types, indices or parts of names, with commas [OMPZC_DEVICES]
    #[arg(long, value_name = "LIST")]
    devices: Option<OsString>,
    /// The kind of device image to run: auto, opencl or native [OMPZC_IMAGE]
    #[arg(long, value_name = "KIND")]
    image: Option<OsString>,
    /// The memory back end: auto, usm, svm or buffer [OMPZC_MEMORY]
    #[arg(long, value_name = "BACK_END")]
    memory: Option<OsString>,
    /// Let a construct that gives the host nothing to see return at once [OMPZC_DEFER_WAITS]
    #[arg(long)]
    defer_waits: bool,
    /// Explain decisions on stderr: info, debug, or a filter like ompzc::map=debug [OMPZC_LOG]
    #[arg(long, value_name = "FILTER")]
    log: Option<OsString>,
    /// Write every decision as JSON Lines; %p is the process id, %r the MPI rank [OMPZC_TRACE]
    #[arg(long, value_name = "FILE")]
    trace: Option<OsString>,
    /// Print what was copied and elided, by variable and source line, at exit [OMPZC_SUMMARY]
    #[arg(long)]
    summary: bool,
    /// Write a timeline for Perfetto, with the same %p and %r [LIBOMPTARGET_PROFILE]
    #[arg(long, value_name = "FILE")]
    profile: Option<OsString>,
    /// Serve large malloc and new blocks from memory that an integrated GPU can share
    #[arg(long)]
    shared_heap: bool,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

impl Arguments {
    /// The program, ready to start on this runtime.
    pub fn command(&self) -> Result<Command> {
        let options = [
            ("OMPZC_ZERO_COPY", &self.zero_copy),
            ("OMPZC_PLUGIN", &self.plugin),
            ("OMPZC_DEVICES", &self.devices),
            ("OMPZC_IMAGE", &self.image),
            ("OMPZC_MEMORY", &self.memory),
            ("OMPZC_DEFER_WAITS", &self.defer_waits.then(|| "1".into())),
            ("OMPZC_LOG", &self.log),
            ("OMPZC_TRACE", &self.trace),
            ("OMPZC_SUMMARY", &self.summary.then(|| "1".into())),
            ("LIBOMPTARGET_PROFILE", &self.profile),
        ];
        let given = |name: &str| options.iter().find(|it| it.0 == name)?.1.clone();
        ompzc_runtime::check_settings(&|name| given(name).or_else(|| std::env::var_os(name)))?;

        let (program, arguments) = self.command.split_first().context("no program was named")?;
        let mut command = Command::new(program);
        command.args(arguments);
        command.envs(options.iter().filter_map(|&(name, value)| Some((name, value.as_ref()?))));
        let folder = installation::library_folder()?;
        prepend(&mut command, "LD_LIBRARY_PATH", &folder)?;
        let program = Program::find(program);
        ensure!(
            !(program.may_lack_libomp() && program::lacks_libomp(&command)),
            "the program needs libomp.so.5, which is missing; on Debian, install libomp-22-dev"
        );
        if program.overrides_library_path() {
            prepend(&mut command, "LD_PRELOAD", &folder.join(RUNTIME_FILE))?;
        }
        if self.shared_heap {
            let library = folder.join(SHARED_HEAP_FILE);
            // The dynamic linker would go on without it.
            ensure!(library.is_file(), "--shared-heap needs {}", library.display());
            prepend(&mut command, "LD_PRELOAD", &library)?;
        }
        Ok(command)
    }
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let mut command = arguments.command()?;
    let cause = command.exec();
    eprintln!("ompzc: error: {}", why_not_started(&command, &cause));
    Ok(ExitCode::from(if cause.kind() == ErrorKind::NotFound { NOT_FOUND } else { NOT_RUNNABLE }))
}

pub fn why_not_started(command: &Command, cause: &std::io::Error) -> String {
    let (missing, program) =
        (cause.kind() == ErrorKind::NotFound, Path::new(command.get_program()));
    let hint = match missing && program.is_file() && program.components().count() == 1 {
        true => format!("; to run the file here, write ./{}", program.display()),
        false => String::new(),
    };
    format!("cannot run {}: {cause}{hint}", program.display())
}

/// Puts `first` at the front of a path list. No empty item is left, which would mean the current
/// directory.
pub fn prepend(command: &mut Command, variable: &str, first: &Path) -> Result<()> {
    let set_here = command.get_envs().find(|it| it.0 == variable).and_then(|it| it.1);
    let old = set_here.map(OsStr::to_owned).or_else(|| std::env::var_os(variable));
    let splits = variable == "LD_PRELOAD" && first.as_os_str().as_encoded_bytes().contains(&b' ');
    let mut list = (std::env::join_paths([first]).ok().filter(|_| !splits)).with_context(|| {
        format!("{} cannot go in {variable}; move ompzc to a plainer path", first.display())
    })?;
    if let Some(old) = old.filter(|old| !old.is_empty()) {
        list.extend([OsStr::new(":"), &old]);
    }
    command.env(variable, list);
    Ok(())
}
