//! `@FILE` arguments, read and written by clang's rules, which are not the shell's.

use super::arguments::joined;
use super::files::write;
use anyhow::{Result, ensure};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

const DEEPEST: usize = 64;
/// Well below what Linux lets a command have.
const LONGEST_COMMAND: usize = 64 << 10;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Replaces each `@FILE` with its words. One that cannot be read stays, for clang to judge.
pub fn expand(arguments: Vec<OsString>) -> Result<Vec<OsString>> {
    let mut expanded = Vec::new();
    expand_into(&mut expanded, arguments, 0)?;
    Ok(expanded)
}

fn expand_into(expanded: &mut Vec<OsString>, arguments: Vec<OsString>, depth: usize) -> Result<()> {
    for argument in arguments {
        let path = argument.as_bytes().strip_prefix(b"@").map(OsStr::from_bytes);
        match path.and_then(|path| std::fs::read(path).ok()) {
            Some(text) => {
                ensure!(
                    depth < DEEPEST,
                    "the response file {} includes itself",
                    argument.display()
                );
                expand_into(expanded, words(&text), depth + 1)?;
            }
            None => expanded.push(argument),
        }
    }
    Ok(())
}

/// A backslash escapes the next byte, inside either kind of quotes too. There are no comments.
fn words(text: &[u8]) -> Vec<OsString> {
    let mut bytes = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text).iter().copied();
    let (mut words, mut word, mut quote) = (Vec::new(), None::<Vec<u8>>, None);
    while let Some(byte) = bytes.next() {
        match (byte, quote) {
            (b' ' | b'\t' | b'\r' | b'\n', None) => words.extend(word.take()),
            (b'\\', _) => word.get_or_insert_default().push(bytes.next().unwrap_or(byte)),
            (b'"' | b'\'', None) => quote = Some(byte),
            _ if quote == Some(byte) => quote = None,
            _ => word.get_or_insert_default().push(byte),
        }
    }
    words.into_iter().chain(word).map(OsString::from_vec).collect()
}

/// The same arguments, in a file in `folder` if they are too long for a command.
pub fn shorten(arguments: Vec<OsString>, folder: &Path) -> Result<Vec<OsString>> {
    if arguments.iter().map(|it| it.len() + 1).sum::<usize>() <= LONGEST_COMMAND {
        return Ok(arguments);
    }
    Ok(vec![joined("@", write(folder.join("arguments"), quoted(&arguments))?)])
}

fn quoted(arguments: &[OsString]) -> Vec<u8> {
    let mut text = Vec::new();
    for argument in arguments {
        text.push(b'"');
        for &byte in argument.as_bytes() {
            text.extend(matches!(byte, b'"' | b'\\').then_some(b'\\').into_iter().chain([byte]));
        }
        text.extend(b"\"\n");
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_split_as_clang_splits_them() {
        let text = "\u{feff}-a\r\n\"b c\"d 'e\\'\"f' g\\ h #i";
        let expected = ["-a", "b cd", "e'\"f", "g h", "#i"].map(OsString::from);
        assert_eq!(words(text.as_bytes()), expected);
        assert_eq!(words(&quoted(&expected)), expected);
    }
}
