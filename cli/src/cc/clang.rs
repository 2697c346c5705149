//! Finds the user's clang, and the libLLVM that it uses.

use anyhow::{Context, Result, bail, ensure};
use ompzc_linker::LLVM_MAJOR;
use std::path::{Path, PathBuf};
use std::process::Command;

pub const VARIABLE: &str = "OMPZC_CLANG";

pub fn find() -> Result<PathBuf> {
    let chosen = std::env::var_os(VARIABLE).filter(|name| !name.is_empty());
    if chosen.is_none()
        && let Ok(clang) = which::which(format!("clang-{LLVM_MAJOR}"))
    {
        return Ok(clang);
    }
    let advice = format!(
        "`ompzc cc` needs clang {LLVM_MAJOR}: name it in {VARIABLE}, or on Debian install \
         clang-{LLVM_MAJOR}, clang-tools-{LLVM_MAJOR} and libomp-{LLVM_MAJOR}-dev"
    );
    let name = chosen.unwrap_or_else(|| "clang".into());
    let Ok(clang) = which::which(&name) else { bail!("cannot find {}; {advice}", name.display()) };
    let output = Command::new(&clang).arg("-dumpversion").output();
    let output = output.with_context(|| format!("cannot run {}", clang.display()))?;
    let version = String::from_utf8_lossy(&output.stdout);
    let matches = version.starts_with(&format!("{LLVM_MAJOR}."));
    ensure!(matches, "{} is version {}; {advice}", clang.display(), version.trim());
    Ok(clang)
}

/// Advice on each part of clang that offloading needs, and that a distribution packages apart.
pub fn missing_parts(clang: &Path) -> Vec<String> {
    let answer = |arguments: &[&str]| Command::new(clang).args(arguments).output().ok();
    let has_wrapper = answer(&["-print-prog-name=clang-linker-wrapper"])
        .is_some_and(|it| which::which(String::from_utf8_lossy(&it.stdout).trim()).is_ok());
    let has_libomp = answer(&["-fopenmp", "-E", "-include", "omp.h", "-xc", "/dev/null"])
        .is_some_and(|it| it.status.success());
    let parts = [
        (has_wrapper, "clang-linker-wrapper", format!("clang-tools-{LLVM_MAJOR}")),
        (has_libomp, "libomp", format!("libomp-{LLVM_MAJOR}-dev")),
    ];
    let advice = |(_, part, package)| {
        format!("{} has no {part}; on Debian, install {package}", clang.display())
    };
    parts.into_iter().filter(|it| !it.0).map(advice).collect()
}

/// The one beside clang if there is one, or else a name for the system's loader to find.
pub fn llvm_library(clang: &Path) -> PathBuf {
    let name = format!("libLLVM.so.{LLVM_MAJOR}.1");
    let real = clang.canonicalize().unwrap_or_else(|_| clang.into());
    let beside = real.ancestors().nth(2).map(|prefix| prefix.join("lib").join(&name));
    beside.filter(|path| path.is_file()).unwrap_or_else(|| name.into())
}
