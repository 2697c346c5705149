//! Compilers' symbols, as the source spells them.

pub const KERNEL_PREFIX: &str = "__omp_offloading_";

pub fn demangled(name: &str) -> String {
    // What flang outlines from a procedure goes by that one's name.
    let name = name.split_once("..omp_par").map_or(name, |(procedure, _)| procedure);
    if let Some(name) = name.strip_prefix("_Q").and_then(fortran_name) {
        return name;
    }
    let symbol = cpp_demangle::Symbol::new(name).ok().filter(|_| name.starts_with("_Z"));
    symbol.and_then(|symbol| symbol.demangle().ok()).unwrap_or_else(|| name.to_owned())
}

/// Flang writes each name in lower case, after a capital that says what it is, as in `MgridPstep`.
fn fortran_name(tagged: &str) -> Option<String> {
    let mut names = tagged.split(|it: char| it.is_ascii_uppercase()).filter(|it| !it.is_empty());
    tagged.starts_with(|it: char| it.is_ascii_uppercase()).then_some(())?;
    let first = names.next()?.to_owned();
    Some(names.fold(first, |scope, name| format!("{scope}::{name}")))
}

/// The function and line of a kernel that clang named
/// `__omp_offloading_<device>_<inode>_<function>_l<line>`.
pub fn kernel_source(symbol: &str) -> Option<(String, &str)> {
    split_kernel(symbol).map(|(function, line)| (demangled(function), line))
}

fn split_kernel(symbol: &str) -> Option<(&str, &str)> {
    let rest = symbol.strip_prefix(KERNEL_PREFIX)?.splitn(3, '_').nth(2)?;
    let (function, line) = rest.rsplit_once("_l")?;
    Some((function, line.split(['_', '.']).next()?))
}

/// What drivers, debuggers and profilers call a region's OpenCL kernel, such as `Grid_step_l42`.
pub fn entry_name(symbol: &str) -> Option<String> {
    /// PoCL names files after it.
    const MAX_BYTES: usize = 48;
    let (function, line) = split_kernel(symbol)?;
    let bare = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
    let cpp = cpp_demangle::Symbol::new(function).ok().filter(|_| function.starts_with("_Z"));
    let function = cpp
        .and_then(|it| it.demangle_with_options(&bare).ok())
        .unwrap_or_else(|| demangled(function));
    let words = function.split(|it: char| !it.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
    let mut name = words.collect::<Vec<_>>().join("_");
    if !name.starts_with(|it: char| it.is_ascii_alphabetic()) {
        name.insert_str(0, "region");
    }
    name.truncate(MAX_BYTES);
    Some(format!("{name}_l{}", line.parse::<u32>().ok()?))
}

/// The address and size of each variable that an ELF file has a symbol for. Empty if it is damaged.
pub fn variables(file: &[u8]) -> Vec<(u64, u64)> {
    let Ok(elf) = goblin::elf::Elf::parse(file) else { return Vec::new() };
    let symbols = elf.syms.iter().chain(&elf.dynsyms);
    let objects =
        symbols.filter(|it| it.st_type() == goblin::elf::sym::STT_OBJECT && it.st_size > 0);
    objects.map(|symbol| (symbol.st_value, symbol.st_size)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_is_a_short_identifier() {
        let name =
            |function: &str| entry_name(&format!("{KERNEL_PREFIX}fe_1a_{function}_l7_1")).unwrap();
        assert_eq!(name("solve_l2d"), "solve_l2d_l7");
        assert_eq!(name("_ZN4GridIdE4stepEPKd"), "Grid_double_step_l7");
        assert_eq!(name("_QMgridPstep"), "grid_step_l7");
        assert_eq!(name("é2"), "region2_l7");
        assert_eq!(name(&"x".repeat(300)).len(), 51);
        assert_eq!(entry_name("the constructors"), None);
    }
}
