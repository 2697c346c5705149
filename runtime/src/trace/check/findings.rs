//! The file that `ompzc check` reads.

use crate::base::stderr;
use hashbrown::HashSet;
use ompzc_report::check::{Hazard, Message, Place};
use parking_lot::Mutex;
use std::fs::File;
use std::io::Write;
use std::path::Path;

struct Log {
    file: File,
    /// A hazard in a loop is told once, and again if it no longer looks like scratch.
    told: HashSet<(Place, bool)>,
}

static LOG: Mutex<Option<Log>> = Mutex::new(None);

/// Returns whether the file is open.
pub fn start(path: &Path) -> bool {
    match File::options().create(true).append(true).open(path) {
        Ok(file) => *LOG.lock() = Some(Log { file, told: HashSet::new() }),
        Err(cause) => {
            stderr::warn(&format!("OMPZC_CHECK: cannot open {}: {cause}", path.display()))
        }
    }
    send(&Message::Start);
    LOG.lock().is_some()
}

/// In one write, so that processes can share the file. After a failure the `end` is missing, which
/// keeps the run from passing as clean.
pub fn send(message: &Message) {
    let mut slot = LOG.lock();
    let Some(log) = &mut *slot else { return };
    let line = serde_json::to_string(message).unwrap_or_default() + "\n";
    if let Err(cause) = log.file.write_all(line.as_bytes()) {
        stderr::warn(&format!("OMPZC_CHECK: cannot write a finding: {cause}"));
        *slot = None;
    }
}

pub fn tell(hazard: Hazard) {
    if LOG
        .lock()
        .as_mut()
        .is_some_and(|log| log.told.insert((hazard.place(), hazard.looks_like_scratch)))
    {
        send(&Message::Hazard(hazard));
    }
}

/// Writes no more, so that the run does not pass as clean.
pub fn abandon() {
    *LOG.lock() = None;
}
