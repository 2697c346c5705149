//! The shape of the source: no crate's files import each other in a circle, and the two large crates
//! keep to their layers.

mod imports;

use imports::{Imports, Place};
use ompzc_tests::{repository, succeed};
use std::collections::{BTreeSet, VecDeque};
use std::path::PathBuf;
use std::process::Command;

/// A top-level module uses only those of earlier rows. Every one must be listed.
type Layers = &'static [&'static [&'static str]];

const RUNTIME: Layers = &[
    &["base"],
    &["os"],
    &["pool"],
    &["mapping"],
    &["trace"],
    &["device"],
    &["manager"],
    &["ext"],
    &["capi"],
];

const COMPILER: Layers = &[
    &["toolchain", "refusal"],
    &["error"],
    &["llvm"],
    &["builtins", "constructs", "intrinsics"],
    &["device_runtime", "globals"],
    &["analysis"],
    &["frontend"],
    &["passes"],
    &["opencl_c", "explanation"],
    &["variants"],
];

fn describe(((user, used), path): (&(Place, Place), &String)) -> String {
    let [user, used] =
        [user, used].map(|it| it.file.strip_prefix(repository()).unwrap_or(&it.file).display());
    format!("{user} uses {path} of {used}")
}

/// The imports that lie on a cycle, those of the shortest cycles first.
fn cycles(imports: &Imports) -> Vec<String> {
    let distance = |start: &Place, goal: &Place| {
        let (mut seen, mut next) = (BTreeSet::new(), VecDeque::from([(start, 1)]));
        while let Some((place, steps)) = next.pop_front() {
            for (_, used) in imports.keys().filter(|(user, _)| user == place) {
                if used == goal {
                    return Some(steps);
                }
                next.extend(seen.insert(used).then_some((used, steps + 1)));
            }
        }
        None
    };
    let on_cycle = imports.iter().filter_map(|it| Some((distance(&it.0.1, &it.0.0)? + 1, it)));
    let sorted: BTreeSet<_> = on_cycle.collect();
    sorted
        .into_iter()
        .map(|(files, it)| format!("in a cycle of {files}, {}", describe(it)))
        .collect()
}

/// The imports that go sideways or upwards. The crate's root comes after every layer.
fn breaches(imports: &Imports, layers: Layers) -> Vec<String> {
    let rank = |place: &Place| match place.top_module.as_deref() {
        Some(name) => (layers.iter().position(|row| row.contains(&name)))
            .unwrap_or_else(|| panic!("the module {name} has no layer")),
        None => layers.len(),
    };
    let is_breach = |(user, used): &(Place, Place)| {
        rank(used) >= rank(user) && used.top_module != user.top_module
    };
    imports.iter().filter(|(edge, _)| is_breach(edge)).map(describe).collect()
}

/// Of every library, program, test and build script.
fn crate_roots() -> Vec<PathBuf> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(repository()).args(["metadata", "--no-deps", "--format-version=1"]);
    let metadata: serde_json::Value = serde_json::from_str(&succeed(&mut cargo)).unwrap();
    let packages = metadata["packages"].as_array().unwrap().iter();
    let targets = packages.flat_map(|package| package["targets"].as_array().unwrap());
    targets.map(|target| target["src_path"].as_str().unwrap().into()).collect()
}

#[test]
fn no_crate_has_an_import_cycle() {
    let roots = crate_roots();
    assert!(roots.iter().any(|root| root.ends_with("runtime/src/lib.rs")), "{roots:?}");
    let found: Vec<_> = roots.iter().flat_map(|root| cycles(&imports::of_crate(root))).collect();
    assert!(found.is_empty(), "these imports lie on cycles:\n{}", found.join("\n"));
}

#[test]
fn the_runtime_and_the_compiler_keep_to_their_layers() {
    for (root, layers) in [("compiler/src/lib.rs", COMPILER), ("runtime/src/lib.rs", RUNTIME)] {
        let imports = imports::of_crate(&repository().join(root));
        assert!(imports.len() > 100, "{root} has only {} imports", imports.len());
        let found = breaches(&imports, layers);
        assert!(found.is_empty(), "these imports breach the layers:\n{}", found.join("\n"));
    }
}

/// A crate in which `high` uses `low`, whose `inner` has this text.
fn sample(low: &str, inner: &str) -> Imports {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("low")).unwrap();
    for (name, text) in [
        ("lib.rs", "mod low; mod high; pub use high::High as Public; pub use high::f;"),
        ("high.rs", "pub struct High(crate::low::Inner); pub fn f() {} make! { Made }"),
        (
            "low/mod.rs",
            &format!("mod inner; mod leaf; pub use {{inner::Inner, leaf::Leaf}}; {low}"),
        ),
        ("low/leaf.rs", "pub struct Leaf;"),
        ("low/inner.rs", &format!("pub struct Inner; {inner}")),
    ] {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    imports::of_crate(&folder.path().join("lib.rs"))
}

#[test]
fn the_checks_find_each_way_to_import() {
    let found = |low, inner| {
        let imports = sample(low, inner);
        (!cycles(&imports).is_empty(), !breaches(&imports, &[&["low"], &["high"]]).is_empty())
    };
    for upwards in [
        "use crate::high::High;",
        "use super::super::{high::{f as g}};",
        "use crate::Public;",
        "use crate::high::*;",
        "use crate::high::Made;",
        "use crate::high; fn g() { high::f() }",
        "fn g() { use crate::f; }",
        "fn g() -> Vec<crate::high::High> {}",
        "fn g() { assert!([crate::high::f()].is_empty()) }",
        "macro_rules! m { () => { $crate::high::f() } }",
        "mod inline { use crate::high::High; }",
    ] {
        assert_eq!(found("", upwards), (true, true), "{upwards}");
    }
    assert_eq!(found("struct Parent;", "use super::Parent;"), (true, false));
    assert_eq!(found("macro_rules! m { () => {} }", "m!();"), (true, false));
    for harmless in ["use super::Leaf;", "#[cfg(test)] mod tests { use crate::high::High; }"] {
        assert_eq!(found("struct Parent;", harmless), (false, false), "{harmless}");
    }
}
