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
    let advice =
        format!("`ompzc cc` needs clang {LLVM_MAJOR}: install it, or name it in {VARIABLE}");
    let name = chosen.unwrap_or_else(|| "clang".into());
    let Ok(clang) = which::which(&name) else { bail!("cannot find {}; {advice}", name.display()) };
    let output = Command::new(&clang).arg("-dumpversion").output();
    let output = output.with_context(|| format!("cannot run {}", clang.display()))?;
    let version = String::from_utf8_lossy(&output.stdout);
    let matches = version.starts_with(&format!("{LLVM_MAJOR}."));
    ensure!(matches, "{} is version {}; {advice}", clang.display(), version.trim());
    Ok(clang)
}

/// The one beside clang if there is one, or else a name for the system's loader to find.
pub fn llvm_library(clang: &Path) -> PathBuf {
    let name = format!("libLLVM.so.{LLVM_MAJOR}.1");
    let real = clang.canonicalize().unwrap_or_else(|_| clang.into());
    let beside = real.ancestors().nth(2).map(|prefix| prefix.join("lib").join(&name));
    beside.filter(|path| path.is_file()).unwrap_or_else(|| name.into())
}
