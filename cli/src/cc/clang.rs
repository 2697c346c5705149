//! Finds the user's clang and the libLLVM that it uses, and knows how its versions differ.

use super::arguments::{Argument, joined};
use anyhow::{Context, Result, bail};
use ompzc_linker::{LLVM_MAJOR, LLVM_VERSIONS, TRIPLE};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

pub const VARIABLE: &str = "OMPZC_CLANG";

#[derive(Clone)]
pub struct Clang {
    pub path: PathBuf,
    pub major: u32,
}

impl Clang {
    pub fn find() -> Result<Self> {
        if let Some(chosen) = std::env::var_os(VARIABLE).filter(|name| !name.is_empty()) {
            return Self::named(&chosen);
        }
        let numbered =
            |major| which::which(format!("clang-{major}")).ok().map(|path| Self { path, major });
        if let Some(preferred) = numbered(LLVM_MAJOR) {
            return Ok(preferred);
        }
        let plain = Self::named("clang".as_ref());
        let rank = |major| (major == LLVM_MAJOR, major);
        match (LLVM_VERSIONS.rev().find_map(numbered), plain) {
            (Some(newest), Ok(plain)) if rank(plain.major) > rank(newest.major) => Ok(plain),
            (Some(newest), _) => Ok(newest),
            (None, plain) => plain,
        }
    }

    pub fn named(name: &OsStr) -> Result<Self> {
        let (oldest, newest) = LLVM_VERSIONS.into_inner();
        let advice = format!(
            "`ompzc cc` needs clang {oldest} to {newest}: name one in {VARIABLE}, or on Debian install \
             clang-{LLVM_MAJOR}, clang-tools-{LLVM_MAJOR} and libomp-{LLVM_MAJOR}-dev"
        );
        let Ok(path) = which::which(name) else {
            bail!("cannot find {}; {advice}", name.display())
        };
        let version = version_of(&path)?;
        match version.split('.').next().and_then(|major| major.parse().ok()) {
            Some(major) if LLVM_VERSIONS.contains(&major) => Ok(Self { path, major }),
            _ => bail!("{} is version {version}; {advice}", path.display()),
        }
    }

    /// Gives options to the compilation for our device alone.
    pub(super) fn for_device(&self, options: &[&str]) -> Vec<Argument> {
        let prefix = match self.major {
            ..=20 => format!("-Xopenmp-target={TRIPLE}"),
            _ => "-Xarch_amdgcn".into(),
        };
        // Clang 19 would pack the arguments of `printf` for LLVM's own runtime.
        let own = (self.major == 19).then_some("-fno-builtin-printf");
        options.iter().copied().chain(own).map(|it| Argument::with_value(&prefix, it)).collect()
    }

    /// Makes clang's linker wrapper hand the device code, as it is, to the `ld.lld` in `folder`.
    pub(super) fn device_link_options(&self, folder: &Path) -> Vec<Argument> {
        let kind = if self.major == 19 { "linker" } else { "compiler" };
        let for_clang = |option: &OsStr| joined(&format!("--device-{kind}={TRIPLE}="), option);
        let mut options = vec![for_clang(&joined("-B", folder))];
        // Clang 19's wrapper would compile the code itself. Told to leave that to clang, it only
        // joins the modules, and that clang can be told to pass them on.
        if self.major == 19 {
            let passing_on = ["-flto", "-nogpulib", "-Xclang", "-disable-llvm-passes"];
            options.extend(["--clang-backend", "--opt-level=O0"].map(OsString::from));
            options.extend(passing_on.map(|it| for_clang(it.as_ref())));
        }
        options.into_iter().map(|it| Argument::with_value("-Xlinker", it)).collect()
    }

    /// Advice on each part of clang that offloading needs, and that a distribution packages apart.
    pub fn missing_parts(&self) -> Vec<String> {
        let answer = |arguments: &[&str]| Command::new(&self.path).args(arguments).output().ok();
        let has_wrapper = answer(&["-print-prog-name=clang-linker-wrapper"])
            .is_some_and(|it| which::which(String::from_utf8_lossy(&it.stdout).trim()).is_ok());
        let has_libomp = answer(&["-fopenmp", "-E", "-include", "omp.h", "-xc", "/dev/null"])
            .is_some_and(|it| it.status.success());
        let parts = [
            (has_wrapper, "clang-linker-wrapper", format!("clang-tools-{}", self.major)),
            (has_libomp, "libomp", format!("libomp-{}-dev", self.major)),
        ];
        let advice = |(_, part, package)| {
            format!("{} has no {part}; on Debian, install {package}", self.path.display())
        };
        parts.into_iter().filter(|it| !it.0).map(advice).collect()
    }

    /// The one beside clang if there is one, or else a name for the system's loader to find.
    pub fn llvm_library(&self) -> PathBuf {
        let name = format!("libLLVM.so.{}.1", self.major);
        let real = self.path.canonicalize().unwrap_or_else(|_| self.path.clone());
        let beside = real.ancestors().nth(2).map(|prefix| prefix.join("lib").join(&name));
        beside.filter(|path| path.is_file()).unwrap_or_else(|| name.into())
    }
}

/// Of a clang or a flang, such as `22.1.8`.
pub fn version_of(compiler: &Path) -> Result<String> {
    let output = Command::new(compiler).arg("-dumpversion").output();
    let output = output.with_context(|| format!("cannot run {}", compiler.display()))?;
    Ok(String::from_utf8_lossy(&output.stdout).trim().into())
}
