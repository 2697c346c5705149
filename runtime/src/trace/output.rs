//! What the trace and the profile share: their file names, their clock and their thread numbers.

use crate::base::stderr;
use crate::os::mpi;
use std::cell::Cell;
use std::ffi::OsString;
use std::fs::File;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Instant;

/// Creates the file that `variable` names. A failure to observe never stops the program.
pub fn create(variable: &str, pattern: &Path) -> Option<(File, PathBuf)> {
    let pattern = if mpi::has_several_ranks() { &one_for_each_rank(pattern) } else { pattern };
    let path = expand(pattern, std::process::id(), mpi::rank().unwrap_or(0));
    let warn =
        |cause| stderr::warn(&format!("{variable}: cannot create {}: {cause}", path.display()));
    Some((File::create(&path).map_err(warn).ok()?, path))
}

/// Ranks would overwrite each other's file, so `trace.jsonl` becomes `trace.%r.jsonl`.
fn one_for_each_rank(pattern: &Path) -> PathBuf {
    let is_stream = pattern.metadata().is_ok_and(|it| !it.is_file());
    if is_stream || expand(pattern, 0, 0) != expand(pattern, 1, 1) {
        return pattern.into();
    }
    let mut extension = OsString::from("%r");
    extension.extend(pattern.extension().into_iter().flat_map(|old| [".".as_ref(), old]));
    pattern.with_extension(extension)
}

/// Fills in `%p` and `%r`; `%%` is a percent sign.
fn expand(pattern: &Path, pid: u32, rank: u32) -> PathBuf {
    let (mut path, mut rest) = (Vec::new(), pattern.as_os_str().as_bytes());
    while let Some((&first, after)) = rest.split_first() {
        let replacement = match (first, after.first()) {
            (b'%', Some(b'p')) => Some(pid.to_string()),
            (b'%', Some(b'r')) => Some(rank.to_string()),
            (b'%', Some(b'%')) => Some("%".to_owned()),
            _ => None,
        };
        rest = &after[usize::from(replacement.is_some())..];
        path.extend(replacement.map_or(vec![first], String::into_bytes));
    }
    OsString::from_vec(path).into()
}

/// Nanoseconds since the first call.
pub fn now() -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_nanos() as u64
}

/// Threads are numbered from 1, in the order in which they first ask.
pub fn thread_number() -> u32 {
    static THREADS: AtomicU32 = AtomicU32::new(0);
    // It has no destructor, so exit handlers can read it.
    thread_local!(static NUMBER: Cell<u32> = const { Cell::new(0) });
    if NUMBER.get() == 0 {
        NUMBER.set(THREADS.fetch_add(1, Ordering::Relaxed) + 1);
    }
    NUMBER.get()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pattern_takes_a_process_id_and_a_rank() {
        assert_eq!(expand(Path::new("é/%p-%r.%%p%x%"), 12, 3), Path::new("é/12-3.%p%x%"));
    }
}
