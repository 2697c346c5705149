//! Built programs on disk, in `$XDG_CACHE_HOME/ompzc/programs`.
//!
//! An entry is named by the hash of all that went into it, starts with the hash of its contents,
//! and appears by a rename. So a reader gets a whole entry or none. Every failure here only means
//! that the program is built again.

use ompzc_native::trust;
use sha2::{Digest, Sha256};
use std::fs::{self, DirBuilder};
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

/// Beyond this, the entries that were written longest ago go.
const MAX_BYTES: u64 = 512 << 20;

pub struct Cache {
    folder: PathBuf,
    max_bytes: u64,
}

pub struct Entry<'a> {
    cache: &'a Cache,
    path: PathBuf,
}

pub fn digest(inputs: &[&str]) -> String {
    let mut hash = Sha256::new();
    for input in inputs {
        hash.update(input.len().to_le_bytes());
        hash.update(input);
    }
    hash.finalize().iter().map(|byte| format!("{byte:02x}")).collect()
}

impl Cache {
    pub fn open() -> Option<Self> {
        let root = dirs::cache_dir().filter(|path| path.is_absolute())?;
        Self::at(&root.join("ompzc/programs"))
    }

    /// Entries are machine code, so nobody else may be able to put one there.
    fn at(folder: &Path) -> Option<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(folder).ok()?;
        trust::private(folder.parent()?).ok()?;
        Some(Self { folder: trust::private(folder).ok()?, max_bytes: MAX_BYTES })
    }

    pub fn entry(&self, inputs: &[&str]) -> Entry<'_> {
        Entry { cache: self, path: self.folder.join(digest(inputs)) }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    fn prune(&self) -> Option<()> {
        let describe = |entry: fs::DirEntry| {
            let metadata = entry.metadata().ok()?;
            Some((metadata.modified().ok()?, metadata.len(), entry.path()))
        };
        let mut entries: Vec<_> =
            fs::read_dir(&self.folder).ok()?.flatten().filter_map(describe).collect();
        entries.sort();
        let mut kept = 0;
        for (_, bytes, path) in entries.into_iter().rev() {
            kept += bytes;
            if kept > self.max_bytes {
                let _ = fs::remove_file(path);
            }
        }
        Some(())
    }
}

impl Entry<'_> {
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn read(&self) -> Option<Vec<u8>> {
        let bytes = fs::read(&self.path).ok()?;
        let (hash, binary) = bytes.split_at_checked(Sha256::output_size())?;
        (Sha256::digest(binary)[..] == *hash).then(|| binary.to_vec())
    }

    pub fn write(&self, binary: &[u8]) -> Option<()> {
        let mut file = tempfile::NamedTempFile::new_in(&self.cache.folder).ok()?;
        file.write_all(&[&Sha256::digest(binary)[..], binary].concat()).ok()?;
        file.persist(&self.path).ok()?;
        self.cache.prune()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::os::unix::fs::PermissionsExt;

    fn cache() -> (tempfile::TempDir, Cache) {
        let root = tempfile::tempdir().unwrap();
        let cache = Cache::at(&root.path().join("ompzc/programs")).unwrap();
        (root, cache)
    }

    #[test]
    fn an_entry_is_found_only_by_the_same_inputs() {
        let (_root, cache) = cache();
        cache.entry(&["ab", "c"]).write(b"code").unwrap();
        assert_eq!(cache.entry(&["ab", "c"]).read().unwrap(), b"code");
        assert_eq!(cache.entry(&["a", "bc"]).read(), None);
    }

    #[test]
    fn a_damaged_entry_is_a_miss() {
        let (_root, cache) = cache();
        let entry = cache.entry(&["source"]);
        entry.write(b"code").unwrap();
        let whole = fs::read(&entry.path).unwrap();
        for length in [0, 10, whole.len() - 1] {
            fs::write(&entry.path, &whole[..length]).unwrap();
            assert_eq!(entry.read(), None);
        }
    }

    #[test]
    fn a_folder_that_others_can_write_is_not_used() {
        let (_root, cache) = cache();
        fs::set_permissions(&cache.folder, fs::Permissions::from_mode(0o777)).unwrap();
        assert!(Cache::at(&cache.folder).is_none());
    }

    #[test]
    fn the_oldest_entries_make_room() {
        let (_root, mut cache) = cache();
        cache.max_bytes = 200;
        let (old, new) = (cache.entry(&["old"]), cache.entry(&["new"]));
        old.write(&[1; 100]).unwrap();
        fs::File::open(&old.path).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
        new.write(&[2; 100]).unwrap();
        assert_eq!((old.read(), new.read()), (None, Some(vec![2; 100])));
    }
}
