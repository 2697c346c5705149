//! The files that a compiler's command is given.

use anyhow::{Context, Result};
use std::path::PathBuf;

pub fn write(path: PathBuf, contents: impl AsRef<[u8]>) -> Result<PathBuf> {
    std::fs::write(&path, contents).with_context(|| format!("cannot write {}", path.display()))?;
    Ok(path)
}
