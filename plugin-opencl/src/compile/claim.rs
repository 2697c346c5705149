//! Which process builds a cache entry. A claim is a lock on a file beside the entry, so it ends with
//! its process. Where files cannot be locked, each process builds for itself.

#![forbid(unsafe_code)]

use super::order::Urgency;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// After this long, the other process is more likely to be stopped than to be compiling.
const PATIENCE: Duration = Duration::from_secs(120);
/// A build ahead of need has a low priority, and on a busy machine may hardly advance.
const PATIENCE_WITH_AHEAD: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(50);

pub struct Claim(Option<(File, PathBuf)>);

impl Claim {
    /// For a builder, which has other work. `None` if another process has claimed the entry.
    pub fn if_free(entry: &Path, urgency: Urgency) -> Option<Self> {
        let other = if urgency == Urgency::Ahead { Urgency::Needed } else { Urgency::Ahead };
        let claim = Self::attempt(entry, urgency)?;
        Self::attempt(entry, other).map(|_| claim)
    }

    /// Waits for any other process that is building the entry. `None` once the entry is there, or
    /// if that process takes too long.
    pub fn wait(entry: &Path) -> Option<Self> {
        let claim = Self::wait_for(entry, Urgency::Needed, PATIENCE)?;
        Self::wait_for(entry, Urgency::Ahead, PATIENCE_WITH_AHEAD);
        Some(claim)
    }

    fn wait_for(entry: &Path, urgency: Urgency, patience: Duration) -> Option<Self> {
        let start = Instant::now();
        loop {
            let claim = Self::attempt(entry, urgency);
            if claim.is_some() || entry.exists() || start.elapsed() > patience {
                return claim;
            }
            std::thread::sleep((start.elapsed() / 20).clamp(LONGEST_PAUSE / 25, LONGEST_PAUSE));
        }
    }

    fn attempt(entry: &Path, urgency: Urgency) -> Option<Self> {
        let path = entry.with_extension(if urgency == Urgency::Ahead { "ahead" } else { "lock" });
        let Ok(file) = File::create(&path) else { return Some(Self(None)) };
        let is_taken = matches!(file.try_lock(), Err(TryLockError::WouldBlock));
        (!is_taken).then(|| Self(Some((file, path))))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        // A child that was forked meanwhile shares the lock, so closing the file would not end it.
        if let Some((file, path)) = &self.0 {
            let _ = (fs::remove_file(path), file.unlock());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_has_one_claim_at_a_time_and_leaves_no_file() {
        let folder = tempfile::tempdir().unwrap();
        let entry = folder.path().join("entry");
        for urgency in [Urgency::Ahead, Urgency::Needed] {
            let _claim = Claim::if_free(&entry, urgency).unwrap();
            assert!(Claim::if_free(&entry, Urgency::Ahead).is_none());
            assert!(Claim::if_free(&entry, Urgency::Needed).is_none());
        }
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
    }

    #[test]
    fn a_process_that_needs_an_entry_gives_up_on_a_stalled_builder() {
        let folder = tempfile::tempdir().unwrap();
        let entry = folder.path().join("entry");
        let _stalled = Claim::if_free(&entry, Urgency::Ahead).unwrap();
        assert!(Claim::wait(&entry).is_some());
    }
}
