//! Finds the libraries and headers that belong to this command, or unpacks its own copies.

use anyhow::{Context, Result, ensure};
use std::fs::{self, DirBuilder, Permissions};
use std::io::{ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

pub const RUNTIME_FILE: &str = "libomptarget.so";
/// What programs from `ompzc cc` ask for.
pub const OWN_SONAME: &str = "libomptarget-ompzc.so.1";
pub const SHARED_HEAP_FILE: &str = "libompzc_shared_heap.so";
/// What programs from clang 19 to 23 ask for.
const SONAME_VERSIONS: [&str; 5] = ["19.1", "20.1", "21.1", "22.1", "23.1"];

/// Each library's name and bytes. See `build.rs` for when there are none.
static EMBEDDED: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/libraries.rs"));
const HEADERS: [(&str, &str); 2] =
    [("ompzc.h", ompzc_runtime::HEADER), ("ompzc_plugin.h", ompzc_plugin_api::abi::HEADER)];

/// The folder with the plugins, and the runtime under each of its names.
pub fn library_folder() -> Result<PathBuf> {
    let command = std::env::current_exe().context("cannot find the ompzc executable")?;
    let beside = command.parent().unwrap_or(Path::new("/"));
    // As in a package, and as Cargo builds it.
    let installed = [beside.join("../lib/ompzc"), beside.to_owned()];
    let folder = match installed.into_iter().find(|folder| folder.join(RUNTIME_FILE).is_file()) {
        Some(folder) => folder,
        None => unpack(&command)?,
    };
    let folder = ompzc_runtime::trusted(&folder)?;
    link_sonames(&folder)?;
    Ok(folder)
}

/// Cargo can give a library only one name.
pub fn link_sonames(folder: &Path) -> Result<()> {
    let llvms = SONAME_VERSIONS.map(|version| format!("{RUNTIME_FILE}.{version}"));
    for name in llvms.iter().map(String::as_str).chain([OWN_SONAME]) {
        let link = folder.join(name);
        match std::os::unix::fs::symlink(RUNTIME_FILE, &link) {
            Err(cause) if cause.kind() != ErrorKind::AlreadyExists => {
                let advice = "run `ompzc libdir` once as the folder's owner";
                return Err(cause).context(format!("cannot create {} ({advice})", link.display()));
            }
            _ => {}
        }
    }
    Ok(())
}

/// Programs from `ompzc cc` remember the folder. So it is named for the command's path, and an upgrade
/// of the command upgrades their runtime too.
fn unpack(command: &Path) -> Result<PathBuf> {
    ensure!(
        !EMBEDDED.is_empty(),
        "{RUNTIME_FILE} is not beside {}; build the whole workspace with `cargo build --release`",
        command.display()
    );
    let data = (dirs::data_dir().filter(|path| path.is_absolute()))
        .context("there is nowhere to unpack the libraries; set HOME or XDG_DATA_HOME")?;
    let folder =
        data.join(format!("ompzc/{:08x}", crc32fast::hash(command.as_os_str().as_bytes())));
    let (stamp, id) = (folder.join("id"), env!("OMPZC_LIBRARIES_ID").as_bytes());
    let is_whole = EMBEDDED.iter().all(|(name, bytes)| {
        folder.join(name).metadata().is_ok_and(|it| it.len() == bytes.len() as u64)
    });
    if !is_whole || fs::read(&stamp).ok().as_deref() != Some(id) {
        (DirBuilder::new().recursive(true).mode(0o700).create(&folder))
            .with_context(|| format!("cannot create {}; set XDG_DATA_HOME", folder.display()))?;
        ompzc_runtime::trusted(&folder)?;
        EMBEDDED.iter().try_for_each(|(name, bytes)| replace(&folder.join(name), bytes, 0o755))?;
        replace(&stamp, id, 0o644)?;
    }
    Ok(folder)
}

/// The folder with the C headers, which are written from this command's own copies.
pub fn include_folder(libraries: &Path) -> Result<PathBuf> {
    let folder = libraries.join("include");
    for (name, text) in HEADERS {
        if fs::read_to_string(folder.join(name)).ok().as_deref() != Some(text) {
            let created = fs::create_dir_all(&folder);
            created.with_context(|| format!("cannot create {}", folder.display()))?;
            replace(&folder.join(name), text.as_bytes(), 0o644)?;
        }
    }
    Ok(folder)
}

/// Another process may be reading or running the file, so it appears whole or not at all.
fn replace(path: &Path, bytes: &[u8], mode: u32) -> Result<()> {
    let write = || {
        let mut draft = tempfile::NamedTempFile::new_in(path.with_file_name(""))?;
        draft.write_all(bytes)?;
        draft.as_file().set_permissions(Permissions::from_mode(mode))?;
        draft.persist(path).map(drop).map_err(|failure| failure.error)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
