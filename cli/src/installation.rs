//! Finds the libraries that belong to this command.

use anyhow::{Context, Result, ensure};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

pub const RUNTIME_FILE: &str = "libomptarget.so";
pub const SHARED_HEAP_FILE: &str = "libompzc_shared_heap.so";
/// What programs from clang 19 to 22 ask for.
const SONAME_VERSIONS: [&str; 4] = ["19.1", "20.1", "21.1", "22.1"];

/// The folder with the plugins, and the runtime under each of its names.
pub fn library_folder() -> Result<PathBuf> {
    let command = std::env::current_exe().context("cannot find the ompzc executable")?;
    let folder = command.parent().unwrap_or(Path::new("/"));
    ensure!(
        folder.join(RUNTIME_FILE).is_file(),
        "{RUNTIME_FILE} is not in {}; build the whole workspace with `cargo build --release`",
        folder.display()
    );
    // Cargo can give a library only one name.
    for version in SONAME_VERSIONS {
        let link = folder.join(format!("{RUNTIME_FILE}.{version}"));
        match std::os::unix::fs::symlink(RUNTIME_FILE, &link) {
            Err(cause) if cause.kind() != ErrorKind::AlreadyExists => {
                let advice = "run `ompzc libdir` once as the folder's owner";
                return Err(cause).context(format!("cannot create {} ({advice})", link.display()));
            }
            _ => {}
        }
    }
    Ok(folder.to_owned())
}

/// The folder with `ompzc.h`, which is written from this command's own copy.
pub fn include_folder() -> Result<PathBuf> {
    let folder = library_folder()?.join("include");
    let header = folder.join("ompzc.h");
    if std::fs::read_to_string(&header).ok().as_deref() != Some(ompzc_runtime::HEADER) {
        // A parallel build may be reading it, so it appears whole or not at all.
        let draft = header.with_extension(std::process::id().to_string());
        std::fs::create_dir_all(&folder)
            .and_then(|()| std::fs::write(&draft, ompzc_runtime::HEADER))
            .and_then(|()| std::fs::rename(&draft, &header))
            .with_context(|| format!("cannot write {}", header.display()))?;
    }
    Ok(folder)
}
