//! Finds vendors' drivers that are installed, but that the ICD loader has not been told of. NVIDIA's
//! container runtime mounts its library and leaves out the file that registers it.

#![forbid(unsafe_code)]

use std::path::{Path, PathBuf};

/// Each vendor's name, the stem of its file in the vendors folder, and its library.
const DRIVERS: [(&str, &str, &str); 3] = [
    ("NVIDIA", "nvidia", "libnvidia-opencl.so.1"),
    ("AMD", "amdocl64", "libamdocl64.so"),
    ("Intel", "intel", "intel-opencl/libigdrcl.so"),
];
const LIBRARY_FOLDERS: [&str; 7] = [
    "/usr/lib/x86_64-linux-gnu",
    "/usr/lib/aarch64-linux-gnu",
    "/usr/lib64",
    "/usr/lib",
    "/usr/local/nvidia/lib64",
    "/opt/rocm/lib",
    // Where Apptainer's --nv and --rocm put them.
    "/.singularity.d/libs",
];

/// A line for each, which ends in the command that registers it.
pub fn unregistered_drivers() -> Vec<String> {
    let chosen = std::env::var_os("OCL_ICD_VENDORS").filter(|it| !it.is_empty()).map(PathBuf::from);
    let vendors = chosen.unwrap_or_else(|| "/etc/OpenCL/vendors".into());
    // The variable may name a single driver, and then the user wants no other.
    if vendors.is_file() {
        return Vec::new();
    }
    let files = std::fs::read_dir(&vendors).into_iter().flatten().flatten();
    let mut registered: String = files.flat_map(|it| std::fs::read_to_string(it.path())).collect();
    registered += &std::env::var("OCL_ICD_FILENAMES").unwrap_or_default();

    let search_path = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let folders: Vec<_> =
        std::env::split_paths(&search_path).chain(LIBRARY_FOLDERS.map(PathBuf::from)).collect();
    let advice = |(vendor, stem, library): (&str, &str, &str)| {
        let path = folders.iter().map(|folder| folder.join(library)).find(|it| it.is_file())?;
        (!registered.contains(library.rsplit('/').next()?)).then_some(())?;
        let icd = vendors.join(stem).with_extension("icd");
        let [folder, path, icd] =
            [&vendors, &std::path::absolute(path).ok()?, &icd].map(|it| quoted(it));
        Some(format!(
            "{vendor}'s OpenCL driver is installed but not registered; \
             to register it: mkdir -p {folder} && echo {path} > {icd}"
        ))
    };
    DRIVERS.into_iter().filter_map(advice).collect()
}

fn quoted(path: &Path) -> String {
    shlex::try_quote(&path.to_string_lossy()).unwrap_or_default().into_owned()
}
