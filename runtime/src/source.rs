//! Variable names and source lines, as compilers pass them. They are parsed only when shown.

use crate::address::HostAddr;
use hashbrown::HashSet;
use parking_lot::Mutex;
use std::borrow::Cow;
use std::ffi::{CStr, CString, c_char};
use std::fmt;

/// The address of a C string, or 0.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Text(u64);

impl Text {
    fn read(&self) -> Option<Cow<'_, str>> {
        // SAFETY: the promise made to `Name::new` or `Site::new`.
        (self.0 != 0).then(|| unsafe { CStr::from_ptr(self.0 as *const c_char) }.to_string_lossy())
    }
}

/// What a map item is called in the source, if that is known.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Name(Text);

/// Where a construct stands in the source, if that is known.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Site(Text);

impl Name {
    /// # Safety
    /// `text` is null, or a C string that outlives every copy of the result. The table forgets
    /// those of a library when it is unloaded.
    pub unsafe fn new(text: *const c_char) -> Self {
        Self(Text(text as u64))
    }

    /// A name that lives for ever. Equal names share their memory, so reloading a library adds none.
    pub fn interned(name: &str) -> Self {
        static NAMES: Mutex<Option<HashSet<&'static CStr>>> = Mutex::new(None);
        let name = CString::new(name.replace('\0', "")).unwrap_or_default();
        let mut names = NAMES.lock();
        let names = names.get_or_insert_default();
        let kept = names.get(name.as_c_str()).copied().unwrap_or_else(|| {
            let kept = &*Box::leak(name.into_boxed_c_str());
            names.insert(kept);
            kept
        });
        Self(Text(kept.as_ptr() as u64))
    }

    pub fn address(self) -> HostAddr {
        HostAddr(self.0.0)
    }

    pub fn or(self, other: Self) -> Self {
        if self.0.0 != 0 { self } else { other }
    }

    /// The list item as written, such as `x[0:n]`.
    pub fn expression(self) -> Option<String> {
        parse_name(&self.0.read()?).map(str::to_owned)
    }
}

impl Site {
    /// # Safety
    /// As for [`Name::new`].
    pub unsafe fn new(text: *const c_char) -> Self {
        Self(Text(text as u64))
    }

    pub fn address(self) -> HostAddr {
        HostAddr(self.0.0)
    }

    /// `file:line`.
    pub fn location(self) -> Option<String> {
        parse_site(&self.0.read()?).map(|(file, line)| format!("{file}:{line}"))
    }
}

/// For messages: the name in backquotes, or `a variable`.
impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.expression() {
            Some(expression) => write!(f, "`{expression}`"),
            None => f.write_str("a variable"),
        }
    }
}

/// Splits `;text;line;column;;` into the text, which has two fields, and the line.
fn split_position(record: &str) -> Option<(&str, &str)> {
    let (rest, _column) = record.strip_prefix(';')?.strip_suffix(";;")?.rsplit_once(';')?;
    rest.rsplit_once(';')
}

/// clang writes `;expression;file;line;column;;`, and flang swaps the first two. A name that the
/// runtime gave is plain.
fn parse_name(record: &str) -> Option<&str> {
    let Some((fields, _line)) = split_position(record) else { return Some(record) };
    let is_fortran_file = |text: &str| {
        let extension = text.rsplit_once('.').map_or("", |(_, extension)| extension);
        ["f90", "f95", "f03", "f08"].iter().any(|it| it.eq_ignore_ascii_case(extension))
    };
    let (first, second) = fields.split_once(';')?;
    let name = if is_fortran_file(first) && !second.contains('.') { second } else { first };
    (name != "unknown" && !name.is_empty()).then_some(name)
}

/// Reads `;file;function;line;column;;`.
fn parse_site(record: &str) -> Option<(&str, &str)> {
    let (fields, line) = split_position(record)?;
    let (file, _function) = fields.rsplit_once(';')?;
    (line != "0").then_some((file, line))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_of_each_compiler() {
        assert_eq!(parse_name(";x[0:n];a.c;3;9;;"), Some("x[0:n]"));
        assert_eq!(parse_name(";s.f;odd;name.c;3;9;;"), Some("s.f"));
        assert_eq!(parse_name(";solver.F90;field;3;9;;"), Some("field"));
        assert_eq!(parse_name(";unknown;unknown;0;0;;"), None);
        assert_eq!(Name::interned("scale").expression().as_deref(), Some("scale"));
        assert_eq!(Name::interned("scale"), Name::interned("scale"));
        assert_eq!(Name::default().expression(), None);
    }

    #[test]
    fn sites_keep_odd_paths_whole() {
        assert_eq!(parse_site(";my dir;2/é.c;main;12;1;;"), Some(("my dir;2/é.c", "12")));
        assert_eq!(parse_site(";unknown;unknown;0;0;;"), None);
        assert_eq!(parse_site("nonsense"), None);
    }
}
