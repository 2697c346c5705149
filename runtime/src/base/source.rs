//! Variable names and source lines, as compilers pass them. They are parsed only when shown.

use super::address::{HostAddr, HostRange};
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
        // SAFETY: the caller of `Name::new` or `Location::new` promised that the string outlives us.
        (self.0 != 0).then(|| unsafe { CStr::from_ptr(self.0 as *const c_char) }.to_string_lossy())
    }

    fn interned(text: &str) -> Self {
        static TEXTS: Mutex<Option<HashSet<&'static CStr>>> = Mutex::new(None);
        let text = CString::new(text.replace('\0', "")).unwrap_or_default();
        let mut texts = TEXTS.lock();
        let texts = texts.get_or_insert_default();
        let kept = texts.get(text.as_c_str()).copied().unwrap_or_else(|| {
            let kept = &*Box::leak(text.into_boxed_c_str());
            texts.insert(kept);
            kept
        });
        Self(kept.as_ptr() as u64)
    }

    fn outliving(self, extent: HostRange) -> Self {
        let inside = extent.holds(HostAddr(self.0)).then(|| self.read()).flatten();
        inside.map_or(self, |text| Self::interned(&text))
    }
}

/// What a map item is called in the source, if that is known.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Name(Text);

/// Where a construct stands in the source, if that is known.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Location(Text);

impl Name {
    /// # Safety
    /// `text` is null, or a C string that outlives every copy of the result. The table forgets
    /// those of a library when it is unloaded.
    pub unsafe fn new(text: *const c_char) -> Self {
        Self(Text(text as u64))
    }

    /// A name that lives for ever. Equal names share their memory, so reloading a library adds none.
    pub fn interned(name: &str) -> Self {
        Self(Text::interned(name))
    }

    /// The same name, no longer tied to the library with this extent.
    pub fn outliving(self, extent: HostRange) -> Self {
        Self(self.0.outliving(extent))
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

impl Location {
    /// # Safety
    /// As for [`Name::new`].
    pub unsafe fn new(text: *const c_char) -> Self {
        Self(Text(text as u64))
    }

    pub fn address(self) -> HostAddr {
        HostAddr(self.0.0)
    }

    /// As [`Name::outliving`].
    pub fn outliving(self, extent: HostRange) -> Self {
        Self(self.0.outliving(extent))
    }

    /// `file:line`.
    pub fn file_line(self) -> Option<String> {
        parse_location(&self.0.read()?).map(|(file, line)| format!("{file}:{line}"))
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
    let Some((fields, _line)) = split_position(record) else {
        // For a variable of an included file, flang writes only where that was included.
        return Some(record).filter(|it| !it.starts_with("loc(fused"));
    };
    let is_fortran_file = |text: &str| {
        let extension = text.rsplit_once('.').map_or("", |(_, extension)| extension);
        ["f", "for", "ftn", "fpp", "f77", "f90", "f95", "f03", "f08", "f18"]
            .iter()
            .any(|it| it.eq_ignore_ascii_case(extension))
    };
    let (first, second) = fields.split_once(';')?;
    let name = if is_fortran_file(first) && !second.contains('.') { second } else { first };
    (name != "unknown" && !name.is_empty()).then_some(name)
}

/// Reads `;file;function;line;column;;`.
fn parse_location(record: &str) -> Option<(&str, &str)> {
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
        assert_eq!(parse_name(";solver.f;field;3;9;;"), Some("field"));
        assert_eq!(parse_name(";unknown;unknown;0;0;;"), None);
        assert_eq!(parse_name(r#"loc(fused<#fir>["a.h":1:2, "a.F90":3:1])"#), None);
        assert_eq!(Name::interned("scale").expression().as_deref(), Some("scale"));
        assert_eq!(Name::interned("scale"), Name::interned("scale"));
        assert_eq!(Name::default().expression(), None);
    }

    #[test]
    fn locations_keep_odd_paths_whole() {
        assert_eq!(parse_location(";my dir;2/é.c;main;12;1;;"), Some(("my dir;2/é.c", "12")));
        assert_eq!(parse_location(";unknown;unknown;0;0;;"), None);
        assert_eq!(parse_location("nonsense"), None);
    }
}
