//! Paragraphs and tables that fit a terminal.

use crate::{names, paths};
use textwrap::{Options, WordSplitter};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

const WIDTH: usize = 100;
const GAP: &str = "  ";
const ELLIPSIS: &str = "...";
/// No name or path is cut to less.
const LEAST_WIDTH: usize = 9;
/// A `file:line` is of use only whole, so one of up to this width is cut last.
const LINE_WIDTH: usize = 28;

/// Spells out control characters, which would break a line or drive the terminal.
pub fn printable(text: &str) -> String {
    let mut shown = String::new();
    for character in text.chars() {
        match character.is_control() {
            true => shown.extend(character.escape_default()),
            false => shown.push(character),
        }
    }
    shown
}

pub(crate) fn known_or<'a>(text: &'a Option<String>, otherwise: &'a str) -> String {
    printable(text.as_deref().unwrap_or(otherwise))
}

pub(crate) fn line_or(location: &Option<String>, otherwise: &str) -> String {
    printable(&paths::shown(location.as_deref().unwrap_or(otherwise)))
}

/// `lead` starts the first line, and the others are indented by `indent`.
pub fn paragraph(lead: &str, indent: usize, text: &str) -> String {
    let indent = " ".repeat(indent);
    let options = Options::new(WIDTH).initial_indent(lead).subsequent_indent(&indent);
    textwrap::fill(&printable(text), options.word_splitter(WordSplitter::NoHyphenation))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Column {
    /// Loses its middle if the table is too wide.
    Name,
    /// A name that loses its outer scopes first.
    Function,
    /// Loses its leading folders before any name is cut.
    Path,
    Word,
    Number,
}

impl Column {
    fn fit(self, cell: &str, width: usize) -> String {
        let cell = match self {
            Self::Path => shortened(paths::with_folders_within(cell, width), width),
            Self::Function => shortened(names::with_scopes_within(cell, width).into(), width),
            _ => shortened(cell.to_owned(), width),
        };
        let padding = " ".repeat(width.saturating_sub(cell.width()));
        if self == Self::Number { padding + &cell } else { cell + &padding }
    }
}

/// The end gets the larger part, since it has the member, the function or the line.
fn shortened(text: String, width: usize) -> String {
    fn within(characters: impl Iterator<Item = char>, mut room: usize) -> Vec<char> {
        let fits = |it: &char| room.checked_sub(it.width().unwrap_or(0)).map(|left| room = left);
        characters.scan(fits, |fits, it| fits(&it).map(|()| it)).collect()
    }
    if text.width() <= width {
        return text;
    }
    let room = width.saturating_sub(ELLIPSIS.len());
    let (head, tail) =
        (within(text.chars(), room / 3), within(text.chars().rev(), room - room / 3));
    head.into_iter().chain(ELLIPSIS.chars()).chain(tail.into_iter().rev()).collect()
}

fn widths<const N: usize>(columns: [Column; N], rows: &[[String; N]]) -> [usize; N] {
    let cells = |column: usize| rows.iter().map(move |row| row[column].as_str());
    let mut widths: [usize; N] =
        std::array::from_fn(|column| cells(column).map(str::width).max().unwrap_or(0));
    let total = |widths: &[usize]| widths.iter().sum::<usize>() + (N - 1) * GAP.len();
    let mut spared = [0; N];
    for column in (0..N).filter(|&column| columns[column] == Column::Path) {
        let lines = cells(column).map(|it| paths::file_name(it).width());
        let allowed = widths[column].saturating_sub(total(&widths).saturating_sub(WIDTH));
        widths[column] = lines.clone().fold(allowed, usize::max);
        spared[column] = lines.filter(|&it| it <= LINE_WIDTH).max().unwrap_or(0);
    }
    while total(&widths) > WIDTH {
        let texts = (0..N).filter(|&it| columns[it] != Column::Number && widths[it] > LEAST_WIDTH);
        let widest = texts.max_by_key(|&it| (widths[it] > spared[it], widths[it]));
        let Some(column) = widest else { break };
        widths[column] -= 1;
    }
    widths
}

pub(crate) fn table<const N: usize>(
    columns: [(&str, Column); N],
    rows: impl Iterator<Item = [String; N]>,
) -> Vec<String> {
    let (headings, columns) = (columns.map(|it| it.0.to_owned()), columns.map(|it| it.1));
    let rows: Vec<_> = [headings].into_iter().chain(rows).collect();
    let widths = widths(columns, &rows);
    let line = |row: &[String; N]| {
        let cells = (0..N).map(|column| columns[column].fit(&row[column], widths[column]));
        cells.collect::<Vec<_>>().join(GAP).trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row(name: &str, path: &str) -> String {
        let columns = [("A", Column::Name), ("B", Column::Path), ("C", Column::Number)];
        table(columns, [[name, path, "1234567890"].map(String::from)].into_iter()).remove(1)
    }

    #[test]
    fn folders_go_before_a_name_is_cut() {
        let (name, path) = ("n".repeat(60), format!("/{}/src/omp/cg.cpp:12", "folder/".repeat(9)));
        assert!(row(&name, &path).starts_with(&format!("{name}  ...")));
        assert!(row(&name, &path).contains("/src/omp/cg.cpp:12 "));
        let cut = row(&format!("first{}last", "日".repeat(90)), &path);
        assert!(cut.starts_with("first") && cut.contains("last") && cut.contains(" cg.cpp:12 "));
        assert_eq!(cut.width(), WIDTH);
    }

    #[test]
    fn a_function_loses_its_module_and_its_line_stays_whole() {
        let columns = [("A", Column::Function), ("B", Column::Path), ("C", Column::Number)];
        let numbers = "1".repeat(55);
        let row = ["momentum_module::advect_momentum", "src/momentum_kernel.f90:202", &numbers];
        let lines = table(columns, [row.map(String::from)].into_iter());
        let words = Vec::from_iter(lines[1].split_whitespace());
        assert_eq!(words, ["advect_momentum", "momentum_kernel.f90:202", &numbers]);
    }
}
