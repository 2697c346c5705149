//! Gives preprocessed files their device code, which clang compiles only from source files.

use super::arguments::Argument;
use std::ffi::{OsStr, OsString};
use std::path::Path;

/// Each kind's extension, its name for `-x`, and that of its source.
const KINDS: [(&str, &str, &str); 2] = [("i", "cpp-output", "c"), ("ii", "c++-cpp-output", "c++")];
/// What stands for `-` once it is known to have device code.
pub const STDIN: &str = "/dev/stdin";
const BY_EXTENSION: &str = "none";
/// The file has the host's headers in it already, and the device's would define them again.
pub const OPTIONS: [&str; 2] = ["-nogpuinc", "-Wno-gnu-line-marker"];

/// Passes each one that has device code off as source. Returns whether there was any.
pub fn treat_as_source(arguments: &mut Vec<Argument>) -> bool {
    let (mut language, count) = (OsString::from(BY_EXTENSION), arguments.len());
    let mut pending = None;
    for argument in std::mem::take(arguments) {
        if argument.is(&["-x*", "--language"]) {
            let name = argument.name();
            language = argument.value().unwrap_or_else(|| name[2..].as_ref()).into();
            pending = None;
        } else if let Argument::Input(path) = &argument {
            // clang warns of a `-x` after the last input, so the old one comes back only when needed.
            let source = source_language(path.as_ref(), &language).map(OsString::from);
            let restore = source.is_some().then(|| language.clone());
            arguments.extend(source.or(pending).map(|it| Argument::with_value("-x", it)));
            pending = restore;
        }
        arguments.push(argument);
    }
    arguments.len() > count
}

fn source_language(path: &Path, language: &OsStr) -> Option<&'static str> {
    let (.., source) = KINDS.into_iter().find(|&(extension, name, _)| match language {
        _ if language == BY_EXTENSION => path.extension().is_some_and(|it| it == extension),
        _ => language == name,
    })?;
    let is_offloading_file =
        || path.is_file() && std::fs::read(path).is_ok_and(|it| has_device_code(&it));
    (path == STDIN || is_offloading_file()).then_some(source)
}

pub fn has_device_code(text: &[u8]) -> bool {
    let offloads = |line: &str| line.contains("pragma omp") && line.contains("target");
    String::from_utf8_lossy(text).lines().any(offloads)
}
