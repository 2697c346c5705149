//! Source on stdin, which clang would read once for the host and find empty for the device.

use super::arguments::{Argument, quietly};
use super::files::write;
use super::preprocessed::{STDIN, has_device_code};
use anyhow::{Context, Result};
use std::fs::File;
use std::io::Read;
use std::path::Path;

/// Returns the file that clang must have as its stdin, if an input is `-`.
pub fn spool(arguments: &mut Vec<Argument>, folder: &Path) -> Result<Option<File>> {
    let is_read_once = arguments.iter().any(|it| it.is(&["-E", "-M", "-MM", "-###"]));
    let is_stdin = |it: &Argument| it.input().is_some_and(|path| path == "-");
    let Some(place) = arguments.iter().position(is_stdin).filter(|_| !is_read_once) else {
        return Ok(None);
    };
    let mut text = Vec::new();
    std::io::stdin().read_to_end(&mut text).context("cannot read the source from stdin")?;
    let path = write(folder.join("stdin"), &text)?;
    if has_device_code(&text) {
        // Each process that opens this name starts at the file's beginning.
        let includes = quietly([Argument::with_value("-iquote", ".")]);
        arguments.splice(place..=place, includes.chain([Argument::Input(STDIN.into())]));
    }
    Ok(Some(File::open(&path).with_context(|| format!("cannot read {}", path.display()))?))
}
