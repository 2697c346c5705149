//! Lays statements out under `#line` directives, so that a driver's tools show the program's source.

use crate::llvm::{Function, Instruction};
use crate::refusal::SourceLine;
use std::fmt::Write;

/// A directive numbers only the next line, so the statements of one source line share that.
#[derive(Default)]
pub struct Listing {
    text: String,
    /// Of the statements to come. Without one, each has a line to itself.
    place: Option<SourceLine>,
    /// The file that the last directive named.
    file: Option<String>,
    /// The last line is that of `place`, and takes more statements.
    is_open: bool,
}

/// Where it was written, unless the optimiser has lost that.
pub fn line_of(instruction: Instruction) -> Option<SourceLine> {
    instruction.source_lines().into_iter().find(|it| it.line != 0)
}

/// The first of a function's own lines, which for a kernel is that of its directive.
pub fn first_line(function: Function) -> Option<SourceLine> {
    let outermost = |it: Instruction| it.source_lines().into_iter().rfind(|it| it.line != 0);
    function.instructions().into_iter().filter_map(outermost).min_by_key(|it| it.line)
}

impl Listing {
    pub fn at(place: Option<SourceLine>) -> Self {
        Self { place, ..Self::default() }
    }

    pub fn move_to(&mut self, place: SourceLine) {
        if self.place.as_ref().is_none_or(|it| (&it.file, it.line) != (&place.file, place.line)) {
            self.end_line();
            self.place = Some(place);
        }
    }

    pub fn push(&mut self, statement: &str) {
        if statement.starts_with('#') {
            self.end_line();
            // A directive within a conditional one may be skipped.
            self.file.take_if(|_| !statement.starts_with("#pragma"));
            self.text.extend([statement, "\n"]);
            return;
        }
        if let Some(SourceLine { file, line, .. }) = self.place.as_ref().filter(|_| !self.is_open) {
            let is_new = self.file.replace(file.clone()).as_ref() != Some(file);
            let name = if is_new { format!(" \"{}\"", escaped(file)) } else { String::new() };
            let _ = writeln!(self.text, "#line {line}{name}");
        }
        self.text.extend([if self.is_open { " " } else { "  " }, statement]);
        self.is_open = true;
        if self.place.is_none() {
            self.end_line();
        }
    }

    pub fn end_line(&mut self) {
        if std::mem::take(&mut self.is_open) {
            self.text.push('\n');
        }
    }

    pub fn finish(mut self) -> String {
        self.end_line();
        self.text
    }
}

/// For a C string. `??` could start a trigraph.
fn escaped(text: &str) -> String {
    let of_byte = |byte: u8| match byte {
        b'"' | b'\\' | b'?' | ..b' ' | 0x7F.. => format!("\\{byte:03o}"),
        _ => char::from(byte).into(),
    };
    text.bytes().map(of_byte).collect()
}
