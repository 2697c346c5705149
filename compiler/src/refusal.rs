//! Why some device code cannot become OpenCL C, and where it was written.

use ompzc_loader::symbols::{demangled, kernel_source};
use std::collections::HashSet;
use std::fmt;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SourceLine {
    pub function: String,
    pub file: String,
    pub line: u32,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Refusal {
    reason: String,
    /// Innermost first. Empty where the code has no line table.
    lines: Vec<SourceLine>,
    function: Option<String>,
}

impl Refusal {
    pub(crate) fn new(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), lines: Vec::new(), function: None }
    }

    /// Adds a place in `function`, whose lines are innermost first.
    pub(crate) fn within(mut self, function: String, lines: Vec<SourceLine>) -> Self {
        self.lines.extend(lines.into_iter().filter(|each| each.line != 0));
        self.function.get_or_insert(function);
        self
    }

    /// The symbol of the function that it arose in.
    pub(crate) fn function(&self) -> Option<&str> {
        self.function.as_deref()
    }

    /// One for each reason, at a source line where there is one.
    pub(crate) fn distinct(mut all: Vec<Self>) -> Vec<Self> {
        all.sort_by_key(|each| each.lines.is_empty());
        let mut seen = HashSet::new();
        all.retain(|each| seen.insert(each.reason.clone()));
        all
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some((first, callers)) = self.lines.split_first() else {
            if let Some(function) = &self.function {
                write!(formatter, "in {}: ", describe(function))?;
            }
            return formatter.write_str(&self.reason);
        };
        let place =
            |at: &SourceLine| format!("{}:{}: in {}", at.file, at.line, describe(&at.function));
        write!(formatter, "{}: {}", place(first), self.reason)?;
        // What calls a region's outlined body is only more of clang's scaffolding.
        let inner = self.lines.iter().take_while(|at| kernel_source(&at.function).is_none());
        for caller in &callers[..inner.count().min(callers.len())] {
            write!(formatter, "\n  called from {}", place(caller))?;
        }
        Ok(())
    }
}

pub(crate) fn describe(function: &str) -> String {
    match kernel_source(function) {
        Some((function, line)) => format!("the target region at line {line} of `{function}`"),
        // Clang names its own helpers, and adds to the names of variants and of outlined regions.
        None if function.starts_with('.') || function.starts_with("_omp_") => {
            "an OpenMP construct".into()
        }
        None => {
            let end = ["_omp_outlined", "_omp$", "$ompvariant", "[device="]
                .iter()
                .filter_map(|it| function.find(it))
                .min();
            quoted(&function[..end.unwrap_or(function.len())])
        }
    }
}

/// A symbol as its author wrote it.
pub(crate) fn quoted(symbol: &str) -> String {
    format!("`{}`", demangled(symbol))
}

#[cfg(test)]
mod tests {
    use super::describe;

    #[test]
    fn generated_names_lead_back_to_the_source() {
        let outlined = "__omp_offloading_fe00_98c_solve_l2d_l14_omp_outlined";
        assert_eq!(describe(outlined), "the target region at line 14 of `solve_l2d`");
        assert_eq!(describe("_Z4fillPdi"), "`fill(double*, int)`");
        assert_eq!(describe("f"), "`f`");
    }
}
