//! Whether machine code may be loaded from a path: a plugin, the runtime's folder, or the kernel cache.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

const WRITABLE_BY_ALL: u32 = 0o002;
const WRITABLE_BY_GROUP: u32 = 0o020;
const STICKY: u32 = 0o1000;

#[derive(Debug, thiserror::Error)]
pub enum Distrust {
    #[error(transparent)]
    Unreadable(#[from] std::io::Error),
    #[error("any user can change {}, so no code is loaded from it (`chmod o-w` mends that)", .0.display())]
    Writable(PathBuf),
    #[error("another user put {} in a public folder, so no code is loaded from it", .0.display())]
    Planted(PathBuf),
    #[error("{} is not this user's alone, so no code is kept in it", .0.display())]
    NotPrivate(PathBuf),
}

fn user() -> u32 {
    // SAFETY: `geteuid` has no preconditions.
    unsafe { libc::geteuid() }
}

/// The path with its links followed, if no stranger can have changed what it leads to. Whoever owns
/// a folder on the way, or is in a group that shares one, is no stranger: the user chose the path.
pub fn trusted(path: &Path) -> Result<PathBuf, Distrust> {
    let path = path.canonicalize()?;
    let mut below: Option<(&Path, u32)> = None;
    for place in path.ancestors() {
        let metadata = place.metadata()?;
        if metadata.mode() & WRITABLE_BY_ALL != 0 {
            // In a sticky folder such as /tmp, only an entry's owner can replace it.
            match below.filter(|_| metadata.mode() & STICKY != 0) {
                Some((_, owner)) if owner == user() || owner == 0 => {}
                Some((entry, _)) => return Err(Distrust::Planted(entry.into())),
                None => return Err(Distrust::Writable(place.into())),
            }
        }
        below = Some((place, metadata.uid()));
    }
    Ok(path)
}

/// Like [`trusted`], for a folder that ompzc chose itself. It must also be this user's alone, since
/// under `sudo` the home folder may be someone else's.
pub fn private(folder: &Path) -> Result<PathBuf, Distrust> {
    let folder = trusted(folder)?;
    let metadata = folder.metadata()?;
    let is_private = metadata.uid() == user() && metadata.mode() & WRITABLE_BY_GROUP == 0;
    if is_private { Ok(folder) } else { Err(Distrust::NotPrivate(folder)) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs::{self, Permissions};
    use std::os::unix::fs::PermissionsExt;

    #[test]
    fn only_a_sticky_folder_may_be_public() {
        let root = tempfile::tempdir().unwrap();
        let (folder, file) = (root.path().join("lib"), root.path().join("lib/plugin.so"));
        fs::create_dir(&folder).unwrap();
        fs::write(&file, "").unwrap();
        let verdicts = |folder_mode, file_mode| {
            fs::set_permissions(&folder, Permissions::from_mode(folder_mode)).unwrap();
            fs::set_permissions(&file, Permissions::from_mode(file_mode)).unwrap();
            (trusted(&folder).is_ok(), trusted(&file).is_ok())
        };
        assert_eq!(verdicts(0o775, 0o664), (true, true));
        assert!(matches!(private(&folder), Err(Distrust::NotPrivate(_))));
        assert_eq!(verdicts(0o755, 0o666), (true, false));
        assert!(private(&folder).is_ok());
        assert_eq!(verdicts(0o777, 0o644), (false, false));
        assert_eq!(verdicts(0o1777, 0o644), (false, true));
    }
}
