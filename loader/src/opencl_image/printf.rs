//! `printf` formats, as both the linker and the plugin must read them.
//!
//! A kernel leaves a record for each call and the host formats it. A record is made of 8-byte
//! words: its length in bytes (u32) and its kind (u32), the format, then the arguments. A string
//! is its bytes and a terminator, padded to a word; any other argument is one word.

/// A record for standard output.
pub const OUTPUT: u32 = 0;
/// A record that says why the kernel failed.
pub const ABORT_MESSAGE: u32 = 1;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Piece<'a> {
    Text(&'a [u8]),
    Conversion(Conversion<'a>),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Conversion<'a> {
    pub flags: &'a [u8],
    pub width: Option<Count>,
    pub precision: Option<Count>,
    pub length: &'a [u8],
    pub letter: u8,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Count {
    Literal(i32),
    /// `*`: an `int` argument before the value.
    Argument,
}

/// `None` if the format has a conversion that kernels lack, such as `%n`, `%Lf` or `%1$d`.
pub fn parse(mut format: &[u8]) -> Option<Vec<Piece<'_>>> {
    let mut pieces = Vec::new();
    while !format.is_empty() {
        if let Some(rest) = format.strip_prefix(b"%%") {
            pieces.push(Piece::Text(b"%"));
            format = rest;
        } else if let Some(rest) = format.strip_prefix(b"%") {
            format = rest;
            pieces.push(Piece::Conversion(conversion(&mut format)?));
        } else {
            pieces.push(Piece::Text(take(&mut format, |byte| byte != b'%')));
        }
    }
    Some(pieces)
}

fn conversion<'a>(format: &mut &'a [u8]) -> Option<Conversion<'a>> {
    let flags = take(format, |byte| b"-+ #0'".contains(&byte));
    let width = count(format);
    let precision = format.strip_prefix(b".").map(|rest| {
        *format = rest;
        count(format).unwrap_or(Count::Literal(0))
    });
    let length = take(format, |byte| b"hljzt".contains(&byte));
    let (&letter, rest) = format.split_first()?;
    *format = rest;
    let known = match letter {
        b'd' | b'i' | b'o' | b'u' | b'x' | b'X' => {
            matches!(length, b"" | b"h" | b"hh" | b"l" | b"ll" | b"j" | b"z" | b"t")
        }
        b'a' | b'A' | b'e' | b'E' | b'f' | b'F' | b'g' | b'G' => matches!(length, b"" | b"l"),
        b'c' | b's' | b'p' => length.is_empty(),
        _ => false,
    };
    known.then_some(Conversion { flags, width, precision, length, letter })
}

fn count(format: &mut &[u8]) -> Option<Count> {
    if let Some(rest) = format.strip_prefix(b"*") {
        *format = rest;
        return Some(Count::Argument);
    }
    let digits = take(format, |byte| byte.is_ascii_digit());
    std::str::from_utf8(digits).ok()?.parse().ok().map(Count::Literal)
}

fn take<'a>(bytes: &mut &'a [u8], wanted: impl Fn(u8) -> bool) -> &'a [u8] {
    let (taken, rest) = bytes.split_at(bytes.iter().take_while(|&&byte| wanted(byte)).count());
    *bytes = rest;
    taken
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_conversion_is_split_into_its_parts() {
        let conversion = Conversion {
            flags: b"-0",
            width: Some(Count::Argument),
            precision: Some(Count::Literal(3)),
            length: b"ll",
            letter: b'x',
        };
        let expected = [Piece::Text(b"a"), Piece::Text(b"%"), Piece::Conversion(conversion)];
        assert_eq!(parse(b"a%%%-0*.3llx").unwrap(), expected);
    }

    #[test]
    fn conversions_that_kernels_lack_are_refused() {
        for format in ["%n", "%Lf", "%1$d", "%ls", "%", "%llld"] {
            assert_eq!(parse(format.as_bytes()), None, "{format}");
        }
    }
}
