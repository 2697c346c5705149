//! Function names without what only a linker needs.

use crate::{Kernel, paths};
use unicode_width::UnicodeWidthStr;

/// Longest first, so that `<<` is not read as `<`.
const BRACKET_OPERATORS: [&str; 13] =
    ["<=>", "<<=", ">>=", "->*", "()", "[]", "<<", ">>", "<=", ">=", "->", "<", ">"];

/// A demangled name less its return type, parameters, template arguments and tags.
pub fn short(function: &str) -> String {
    let function = function.replace("(anonymous namespace)::", "");
    let (mut kept, mut depth, mut rest) = (String::new(), 0_usize, function.as_str());
    while let Some(next) = rest.chars().next() {
        let follows_operator = function[..function.len() - rest.len()].ends_with("operator");
        let operator =
            BRACKET_OPERATORS.iter().find(|it| follows_operator && rest.starts_with(*it));
        let token = operator.copied().unwrap_or(&rest[..next.len_utf8()]);
        match token {
            _ if operator.is_some() => kept += if depth == 0 { token } else { "" },
            "<" | "(" | "[" => depth += 1,
            ">" | ")" | "]" => depth = depth.saturating_sub(1),
            _ if depth == 0 => kept += token,
            _ => {}
        }
        rest = &rest[token.len()..];
    }
    let kept =
        [" const", " volatile", " &&", " &"].iter().fold(kept, |it, end| it.replace(end, ""));
    // The return type ends at the last space that is not an operator's own.
    let scope = kept.find("operator").unwrap_or(kept.len());
    let name = &kept[kept[..scope].rfind(' ').map_or(0, |at| at + 1)..];
    name.replace("}::operator()", "}").trim_end().to_owned()
}

/// Flang puts an underscore after the name of a procedure that is in no module.
fn of_kernel(kernel: &Kernel) -> String {
    let is_fortran = kernel.location.as_deref().is_some_and(paths::is_fortran);
    let external = kernel.function.strip_suffix('_').filter(|it| is_fortran && !it.contains("::"));
    short(external.unwrap_or(&kernel.function))
}

/// The short names, with a template argument where two instances of one region would look alike.
pub fn distinct(kernels: &[&Kernel]) -> Vec<String> {
    fn parts(kernel: &Kernel) -> impl Iterator<Item = &str> {
        kernel.function.split(['<', '>', ',']).map(str::trim)
    }
    let names: Vec<_> = kernels.iter().map(|it| of_kernel(it)).collect();
    let label = |(own, (kernel, name)): (usize, (&&Kernel, &String))| {
        let is_twin = |&at: &usize| {
            at != own && names[at] == *name && kernels[at].location == kernel.location
        };
        let twins: Vec<_> = (0..kernels.len()).filter(is_twin).map(|at| kernels[at]).collect();
        let is_own = |&(place, part): &(usize, &str)| {
            twins.iter().all(|twin| parts(twin).nth(place) != Some(part))
        };
        match parts(kernel).enumerate().skip(1).find(is_own).filter(|_| !twins.is_empty()) {
            Some((_, argument)) => format!("{name}<{argument}>"),
            None => name.clone(),
        }
    };
    kernels.iter().zip(&names).enumerate().map(label).collect()
}

/// With as many of its inner scopes as there is room for. A lambda or an operator keeps its owner.
pub fn with_scopes_within(name: &str, width: usize) -> &str {
    let scopes = name.split('<').next().unwrap_or(name).match_indices("::");
    let tails = scopes.map(|(at, separator)| &name[at + separator.len()..]);
    let mut tails = tails.filter(|it| !it.starts_with('{') && !it.starts_with("operator"));
    let mut kept = name;
    while kept.width() > width
        && let Some(tail) = tails.next()
    {
        kept = tail;
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::demangled;

    #[test]
    fn outer_scopes_go_as_room_is_needed() {
        let cases = [
            ("app::Grid::step", 15, "app::Grid::step"),
            ("app::Grid::step", 14, "Grid::step"),
            ("app::Grid::step", 1, "step"),
            ("app::run::{lambda#1}", 1, "run::{lambda#1}"),
            ("app::Grid::operator()", 1, "Grid::operator()"),
            ("app::f<std::byte>", 1, "f<std::byte>"),
        ];
        assert_eq!(cases.map(|it| with_scopes_within(it.0, it.1)), cases.map(|it| it.2));
    }

    #[test]
    fn names_of_each_language() {
        let cases = [
            ("main", "main"),
            ("_Z7cg_initiiiPdS_", "cg_init"),
            ("_ZN9OMPStreamIdE5triadEv", "OMPStream::triad"),
            ("_Z4axpyIdESt6vectorIT_SaIS1_EERKS3_", "axpy"),
            ("_ZNK12_GLOBAL__N_14Grid3sumB5cxx11Ev", "Grid::sum"),
            ("_ZZ3runiENKUlPdE_clES_", "run::{lambda#1}"),
            ("_ZNK4GridclEi", "Grid::operator()"),
            ("_ZN4GridlsEi", "Grid::operator<<"),
            ("_ZNK4GridcvdEv", "Grid::operator double"),
            ("_QQmain", "main"),
            ("_QMgridPstep", "grid::step"),
            ("_QMgridFstepPinner", "grid::step::inner"),
        ];
        assert_eq!(cases.map(|it| short(&demangled(it.0))), cases.map(|it| it.1));
    }

    #[test]
    fn only_fortran_loses_a_last_underscore() {
        let name = |file: &str| {
            of_kernel(&Kernel {
                function: "step_".into(),
                location: Some(file.into()),
                ..Kernel::default()
            })
        };
        assert_eq!(["a.F90:3", "a.f:3", "a.c:3"].map(name), ["step", "step", "step_"]);
    }

    #[test]
    fn instances_of_one_region_get_the_argument_that_differs() {
        let kernels =
            ["void f<int, float>(float*)", "void f<int, double>(double*)", "void g<int>()"]
                .map(|it| Kernel { function: it.into(), ..Kernel::default() });
        assert_eq!(distinct(&Vec::from_iter(&kernels)), ["f<float>", "f<double>", "g"]);
    }
}
