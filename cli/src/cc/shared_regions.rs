//! Finds objects that were compiled from one source, and whose target regions will be taken for one.
//!
//! clang names a region for its file, function and line, as a weak symbol even if the function is
//! `static`. So in one executable or library, every such object runs the first one's kernel.

use goblin::archive::Archive;
use goblin::elf::Elf;
use goblin::elf::sym::{STB_WEAK, STT_FILE};
use std::collections::{BTreeSet, HashMap};
use std::path::Path;

/// The source's name, and the region's.
type Region = (String, String);

/// A warning for each pair. Whatever is no readable object or archive is left to the linker.
pub fn warnings<'a>(inputs: impl Iterator<Item = &'a Path>) -> BTreeSet<String> {
    let (mut owners, mut warnings) = (HashMap::new(), BTreeSet::new());
    let is_compiled = |path: &&Path| path.extension().is_some_and(|it| it == "o" || it == "a");
    for path in inputs.filter(is_compiled).filter(|it| it.is_file()) {
        let bytes = std::fs::read(path).unwrap_or_default();
        for (name, object) in objects(path, &bytes) {
            let regions = Elf::parse(object).map(|elf| regions(&elf)).unwrap_or_default();
            let digest = (!regions.is_empty()).then(|| crc32fast::hash(object));
            for region in regions {
                let source = region.0.clone();
                let (first, its_digest) = owners.entry(region).or_insert((name.clone(), digest));
                if *its_digest != digest {
                    warnings.insert(format!(
                        "{first} and {name} are both compiled from {source}, and clang gives a target \
                         region of theirs one name, so both run the same kernel; give the function \
                         around it a name of its own in each"
                    ));
                }
            }
        }
    }
    warnings
}

fn objects<'a>(path: &Path, bytes: &'a [u8]) -> Vec<(String, &'a [u8])> {
    let Ok(archive) = Archive::parse(bytes) else {
        return vec![(path.display().to_string(), bytes)];
    };
    let member =
        |name| Some((format!("{}({name})", path.display()), archive.extract(name, bytes).ok()?));
    archive.members().into_iter().filter_map(member).collect()
}

/// Those of inline functions and templates are the same in every object, and are left out.
fn regions(elf: &Elf<'_>) -> Vec<Region> {
    let name = |symbol: goblin::elf::Sym| elf.strtab.get_at(symbol.st_name);
    let source = elf.syms.iter().find(|it| it.st_type() == STT_FILE).and_then(name);
    let weak = elf.syms.iter().filter(|it| it.st_bind() == STB_WEAK).filter_map(name);
    let regions =
        weak.filter_map(|it| it.strip_prefix(".__omp_offloading_")?.strip_suffix(".region_id"));
    let is_private = |region: &&str| region.splitn(3, '_').last().is_some_and(may_be_private);
    regions.filter(is_private).filter_map(|it| Some((source?.into(), it.into()))).collect()
}

/// A C function, or by its mangled name a `static` one or one in an unnamed namespace.
fn may_be_private(function: &str) -> bool {
    let Some(mut rest) = function.strip_prefix("_Z") else { return true };
    rest = rest.trim_start_matches(['Z', 'N', 'K']);
    // Each enclosing namespace is its name's length and then the name.
    while let Some(digits @ 1..) = rest.find(|it: char| !it.is_ascii_digit()) {
        let after =
            rest[..digits].parse().ok().and_then(|length: usize| rest[digits..].get(length..));
        rest = after.unwrap_or_default();
    }
    rest.starts_with('L') || function.contains("_GLOBAL__N")
}

#[cfg(test)]
mod tests {
    #[test]
    fn private_functions_are_told_from_shared_ones() {
        for name in ["start_l8", "_ZL5startv_l8", "_ZN2nsL5startEv_l8", "_ZN12_GLOBAL__N_11fEv_l2"]
        {
            assert!(super::may_be_private(name), "{name}");
        }
        for name in ["_Z4fillIdEvPT__l3", "_ZN4List4LoadEv_l9"] {
            assert!(!super::may_be_private(name), "{name}");
        }
    }
}
