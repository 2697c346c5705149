//! Embeds the libraries in the command, because `cargo install` keeps only the executable.
//!
//! Cargo has no stable way to depend on a shared library's file, so they are built a second time here.
//! A development build skips that, and so does `OMPZC_EMBED_LIBRARIES=0`: the command then needs the
//! libraries beside it.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

const SWITCH: &str = "OMPZC_EMBED_LIBRARIES";
const PACKAGES: [(&str, &str); 4] = [
    ("ompzc-libomptarget", "libomptarget.so"),
    ("ompzc-plugin-opencl", "libompzc_opencl.so"),
    ("ompzc-plugin-opencl", "ompzc-opencl-builder"),
    ("ompzc-shared-heap", "libompzc_shared_heap.so"),
];

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-env-changed={SWITCH}");
    let out = PathBuf::from(variable("OUT_DIR"));
    let embeds = std::env::var(SWITCH).map_or(variable("PROFILE") == "release", |it| it != "0");
    let (mut entries, mut hasher) = (String::new(), DefaultHasher::new());
    if embeds {
        let built = build_libraries(&out)?;
        for (_, file) in PACKAGES {
            let path = built.join(file);
            std::fs::read(&path)?.hash(&mut hasher);
            entries += &format!("({file:?}, include_bytes!({path:?})),");
            watch_sources(&path.with_extension("d"))?;
        }
    }
    println!("cargo::rustc-env=OMPZC_LIBRARIES_ID={:016x}", hasher.finish());
    std::fs::write(out.join("libraries.rs"), format!("&[{entries}]"))
}

fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("Cargo did not set {name}"))
}

/// Returns the folder that holds them.
fn build_libraries(out: &Path) -> std::io::Result<PathBuf> {
    let target = variable("TARGET");
    let mut cargo = Command::new(variable("CARGO"));
    cargo.args(["build", "--release", "--locked", "--target", &target, "--target-dir"]).arg(out);
    cargo.args(PACKAGES.iter().flat_map(|(package, _)| ["--package", package]));
    // A build folder that the user configured is locked by the build that started this one.
    cargo.env("CARGO_BUILD_BUILD_DIR", out).env_remove("RUSTC_WORKSPACE_WRAPPER");
    assert!(cargo.status()?.success(), "the libraries did not build");
    Ok(out.join(target).join("release"))
}

/// Cargo lists an output's sources in make's syntax.
fn watch_sources(list: &Path) -> std::io::Result<()> {
    let text = std::fs::read_to_string(list)?.replace("\\ ", "\0");
    for source in text.split_whitespace().skip(1).chain(["../Cargo.lock", "../Cargo.toml"]) {
        println!("cargo::rerun-if-changed={}", source.replace('\0', " "));
    }
    Ok(())
}
