//! The lines of a text file, however it was saved.

use encoding_rs_io::DecodeReaderBytesBuilder;
use std::io::{self, BufRead, BufReader, Read};

/// No event comes near this. The limit keeps a file of another kind out of memory.
const LONGEST_LINE: usize = 16 << 20;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub struct Line<'a> {
    /// From 1, as an editor counts.
    pub number: u64,
    pub text: &'a [u8],
    /// False for a last line that has no line break.
    pub terminated: bool,
}

/// Calls `visit` for each line that is not blank. Lines may end in LF, CRLF or CR, and a byte order
/// mark may announce UTF-8 or UTF-16.
pub fn for_each_line<E: From<io::Error>>(
    source: impl Read,
    mut visit: impl FnMut(Line<'_>) -> Result<(), E>,
) -> Result<(), E> {
    let decoded = DecodeReaderBytesBuilder::new().utf8_passthru(true).build(source);
    let mut reader = BufReader::with_capacity(256 << 10, decoded);
    let (mut line, mut number, mut previous_break) = (Vec::new(), 0, None);
    loop {
        let line_break = read_line(&mut reader, &mut line)?;
        let ends_crlf =
            line.is_empty() && (previous_break, line_break) == (Some(b'\r'), Some(b'\n'));
        number += u64::from(!ends_crlf);
        // Files joined with `cat` have a mark at the start of each part.
        let text = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&line).trim_ascii();
        if !text.is_empty() {
            visit(Line { number, text, terminated: line_break.is_some() })?;
        }
        if line_break.is_none() {
            return Ok(());
        }
        previous_break = line_break;
    }
}

/// Returns the byte that ended the line; `None` at the end of the file.
fn read_line(reader: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<Option<u8>> {
    line.clear();
    loop {
        let buffer = match reader.fill_buf() {
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => continue,
            other => other?,
        };
        let end = memchr::memchr2(b'\n', b'\r', buffer);
        let (taken, line_break) = (end.unwrap_or(buffer.len()), end.map(|end| buffer[end]));
        line.extend_from_slice(&buffer[..taken.min(LONGEST_LINE - line.len())]);
        reader.consume(taken + usize::from(end.is_some()));
        if end.is_some() || taken == 0 {
            return Ok(line_break);
        }
    }
}
