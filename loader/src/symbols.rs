//! Compilers' symbols, as the source spells them.

pub const KERNEL_PREFIX: &str = "__omp_offloading_";

pub fn demangled(name: &str) -> String {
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
    let rest = symbol.strip_prefix(KERNEL_PREFIX)?.splitn(3, '_').nth(2)?;
    let (function, line) = rest.rsplit_once("_l")?;
    Some((demangled(function), line.split(['_', '.']).next()?))
}

/// The address and size of each variable that an ELF file has a symbol for. Empty if it is damaged.
pub fn variables(file: &[u8]) -> Vec<(u64, u64)> {
    let Ok(elf) = goblin::elf::Elf::parse(file) else { return Vec::new() };
    let symbols = elf.syms.iter().chain(&elf.dynsyms);
    let objects =
        symbols.filter(|it| it.st_type() == goblin::elf::sym::STT_OBJECT && it.st_size > 0);
    objects.map(|symbol| (symbol.st_value, symbol.st_size)).collect()
}
