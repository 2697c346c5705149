//! Where the product and its tools are, and how to start them.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// Whether `scripts/test` has asked for narrow matrices of drivers, poses and seeds.
pub fn is_quick() -> bool {
    std::env::var_os("OMPZC_TEST_QUICK").is_some()
}

/// The folder with `ompzc` and its libraries, built in the tests' own profile.
pub fn product_folder() -> &'static Path {
    static FOLDER: OnceLock<PathBuf> = OnceLock::new();
    FOLDER.get_or_init(|| {
        // `cargo test` does not build shared libraries.
        let mut cargo = Command::new(env!("CARGO"));
        cargo.current_dir(repository()).args(["build", "--quiet", "--workspace"]);
        cargo.args((!cfg!(debug_assertions)).then_some("--release"));
        // These describe the test's own package, and would make build scripts run again.
        let of_package =
            |name: &str| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
        for (name, _) in std::env::vars_os().filter(|it| it.0.to_str().is_some_and(of_package)) {
            cargo.env_remove(name);
        }
        succeed(&mut cargo);
        let caller = std::env::current_exe().unwrap();
        let folder =
            caller.ancestors().skip(1).find(|it| !it.ends_with("deps")).unwrap().to_owned();
        succeed(Command::new(folder.join("ompzc")).arg("libdir"));
        folder
    })
}

/// Where `scripts/setup.sh` puts the drivers and tools.
pub(crate) fn driver_prefix(name: &str) -> PathBuf {
    let home = || PathBuf::from(std::env::var_os("HOME").unwrap()).join(".cache");
    let cache = std::env::var_os("XDG_CACHE_HOME").map_or_else(home, PathBuf::from);
    let prefix = cache.join("ompzc-drivers").join(name);
    assert!(prefix.exists(), "{} is missing; scripts/test installs it", prefix.display());
    prefix
}

/// The `ompzc` command, with none of the settings of whoever runs the tests.
pub fn ompzc() -> Command {
    clean(Command::new(product_folder().join("ompzc")))
}

/// Takes the caller's OpenMP and ompzc settings, and Cargo's library path, away from a command.
pub fn clean(mut command: Command) -> Command {
    const PREFIXES: [&str; 7] =
        ["OMP_", "OMPX_", "OMPZC_", "LIBOMPTARGET_", "KMP_", "HSA_", "LD_LIBRARY_PATH"];
    for (name, _) in std::env::vars_os() {
        if name.to_str().is_some_and(|name| PREFIXES.iter().any(|it| name.starts_with(it))) {
            command.env_remove(name);
        }
    }
    command
}

/// Runs a command that must succeed, and returns its output.
pub fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|cause| {
        panic!("cannot start {command:?}: {cause}; scripts/test installs what the tests need")
    });
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?} ended with {}:\n{errors}", output.status);
    String::from_utf8_lossy(&output.stdout).into_owned()
}
