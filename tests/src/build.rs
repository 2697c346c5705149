//! Compiles a test program.

use crate::product::driver_prefix;
use crate::{ompzc, product_folder, repository, succeed};
use ompzc_loader::binary::Binary;
use ompzc_loader::opencl_image::{Image, MAGIC};
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, OnceLock};
use tempfile::TempDir;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Compiler {
    /// Plain clang, with a native image.
    Clang22,
    Clang19,
    Clang23,
    /// `ompzc cc`, with an opencl image.
    Ompzc,
    OmpzcOnClang19,
    OmpzcOnClang23,
    /// clang 22 with no offloading, for hosts of offload libraries and for stand-ins.
    HostOnly,
}

impl Compiler {
    /// Each version of plain clang, with 22 first. `scripts/setup.sh` warns, and sets the variable,
    /// where it cannot install from conda-forge.
    pub fn plain() -> Vec<Self> {
        let newest = std::env::var_os("ONLY_DEBIAN_DRIVERS").is_none().then_some(Self::Clang23);
        [Self::Clang22, Self::Clang19].into_iter().chain(newest).collect()
    }

    pub fn makes_kernels(self) -> bool {
        matches!(self, Self::Ompzc | Self::OmpzcOnClang19 | Self::OmpzcOnClang23)
    }
}

pub struct Build {
    source: PathBuf,
    compiler: Compiler,
    flags: Vec<OsString>,
    output: String,
    folder: Option<Arc<TempDir>>,
}

/// An executable or library, in a temporary folder.
#[derive(Clone)]
pub struct Program {
    pub path: PathBuf,
    pub compiler: Compiler,
    folder: Arc<TempDir>,
}

impl Build {
    /// `source` is a file in `tests/programs`, or a path from the repository's root, or absolute.
    pub fn new(source: impl AsRef<Path>) -> Self {
        let in_programs = repository().join("tests/programs").join(&source);
        let source = if in_programs.exists() { in_programs } else { repository().join(source) };
        let output = source.file_stem().unwrap().to_string_lossy().into_owned();
        Self { source, compiler: Compiler::Clang22, flags: Vec::new(), output, folder: None }
    }

    pub fn compiler(self, compiler: Compiler) -> Self {
        Self { compiler, ..self }
    }

    /// They follow the defaults, `-O1 -g`, and so override them.
    pub fn flags<S: AsRef<OsStr>>(mut self, flags: impl IntoIterator<Item = S>) -> Self {
        self.flags.extend(flags.into_iter().map(|flag| flag.as_ref().to_owned()));
        self
    }

    /// Makes `lib<name>.so`.
    pub fn shared_library(self, name: &str) -> Self {
        Self { output: format!("lib{name}.so"), ..self }.flags(["-shared", "-fPIC"])
    }

    /// Puts the result in the folder of `other`, whose libraries it can then link with `-l`.
    pub fn beside(self, other: &Program) -> Self {
        let folder = other.folder().display();
        Self { folder: Some(Arc::clone(&other.folder)), ..self }
            .flags([format!("-L{folder}"), format!("-Wl,-rpath,{folder}")])
    }

    /// The compiler's command, and the program that it would make.
    pub fn command(self) -> (Command, Program) {
        let folder = self.folder.unwrap_or_else(|| Arc::new(TempDir::new().unwrap()));
        let language = match self.source.extension().and_then(OsStr::to_str) {
            Some("cpp") => "c++",
            Some("f90" | "F90" | "f") => "fc",
            _ => "cc",
        };
        let mut command = driver(self.compiler, language, folder.path());
        let path = folder.path().join(self.output);
        command.args(["-O1", "-g", "-I"]).arg(repository().join("tests/programs"));
        command.arg(&self.source).args(self.flags).arg("-o").arg(&path).current_dir(folder.path());
        (command, Program { path, compiler: self.compiler, folder })
    }

    /// A program of the repository is compiled once, and each caller gets a copy in its own folder.
    pub fn build(self) -> Program {
        type Bytes = Arc<OnceLock<Vec<u8>>>;
        static BUILT: Mutex<BTreeMap<String, Bytes>> = Mutex::new(BTreeMap::new());
        let Self { source, compiler, flags, output, folder } = &self;
        let is_shared = folder.is_none() && source.starts_with(repository());
        let key = format!("{source:?} {compiler:?} {flags:?} {output}");
        let (mut command, program) = self.command();
        if !is_shared {
            succeed(&mut command);
            return program;
        }
        let slot = Arc::clone(BUILT.lock().unwrap().entry(key).or_default());
        let bytes = slot.get_or_init(|| {
            succeed(&mut command);
            std::fs::read(&program.path).unwrap()
        });
        write_executable(&program.path, bytes);
        program
    }
}

/// `language` is a subcommand of `ompzc`.
fn driver(compiler: Compiler, language: &str, folder: &Path) -> Command {
    let is_cpp = language == "c++";
    const NATIVE: [&str; 2] = ["-fopenmp", "-fopenmp-targets=x86_64-pc-linux-gnu"];
    let (clang, options): (PathBuf, Vec<String>) = match compiler {
        Compiler::Clang19 | Compiler::OmpzcOnClang19 => {
            ("clang-19".into(), stand_ins_for_clang_19(folder).into())
        }
        Compiler::Clang23 | Compiler::OmpzcOnClang23 => {
            // It comes with a libomp of its own, and no libomptarget.
            let prefix = driver_prefix("clang-23");
            let options = [
                format!("-Wl,-rpath,{}/lib", prefix.display()),
                format!("-L{}", product_folder().display()),
            ];
            (prefix.join("bin/clang-23"), options.into())
        }
        Compiler::Clang22 | Compiler::Ompzc | Compiler::HostOnly => ("clang-22".into(), Vec::new()),
    };
    let mut command = if compiler.makes_kernels() { ompzc() } else { Command::new(&clang) };
    match compiler {
        Compiler::Ompzc => command.arg(language),
        Compiler::OmpzcOnClang19 | Compiler::OmpzcOnClang23 => {
            command.env("OMPZC_CLANG", clang).arg(language)
        }
        Compiler::HostOnly => command.args(is_cpp.then_some("--driver-mode=g++")),
        _ => command.args(is_cpp.then_some("--driver-mode=g++")).args(NATIVE),
    };
    command.args(options);
    command
}

/// Debian cannot install the OpenMP packages of clang 19 beside those of 22. So clang 19 gets 22's
/// `omp.h`, an empty device library, and our runtime to link with.
fn stand_ins_for_clang_19(folder: &Path) -> [String; 3] {
    let resources = succeed(Command::new("clang-22").arg("-print-resource-dir"));
    std::fs::write(folder.join("libomptarget.devicertl.a"), "!<arch>\n").unwrap();
    [
        format!("-idirafter{}/include", resources.trim()),
        format!("-L{}", folder.display()),
        format!("-L{}", product_folder().display()),
    ]
}

impl Program {
    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap()
    }

    /// Its opencl image.
    pub fn image(&self) -> Image {
        let bytes = std::fs::read(&self.path).unwrap();
        let containers = Binary::parse(&bytes).unwrap().containers;
        let container = containers.iter().find(|it| it.image.starts_with(MAGIC)).unwrap();
        Image::decode(container.image).unwrap()
    }

    /// A copy under another name, with its bytes changed.
    pub fn patched(&self, name: &str, change: impl FnOnce(&mut Vec<u8>)) -> Self {
        let (mut bytes, path) = (std::fs::read(&self.path).unwrap(), self.folder().join(name));
        change(&mut bytes);
        write_executable(&path, &bytes);
        Self { path, ..self.clone() }
    }
}

/// A file that this process wrote may still be open in a child that another test has just forked,
/// and could not be run. So `install` writes it.
fn write_executable(path: &Path, bytes: &[u8]) {
    let draft = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&draft, bytes).unwrap();
    succeed(Command::new("install").arg(draft.path()).arg(path));
}
