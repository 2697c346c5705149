//! Formats the records that kernels leave for `printf`, with the host's C library.
//!
//! A faulty kernel may have written anything here, so every read is checked, and only conversions
//! that the parser knows reach `snprintf`.

use ompzc_loader::opencl_image::printf::{self, ABORT_MESSAGE, Conversion, Count, Piece};
use std::ffi::{CStr, CString, c_char, c_int};

const WORD_BYTES: usize = 8;

#[derive(Default)]
pub struct Text {
    pub output: Vec<u8>,
    pub abort_message: Option<String>,
}

pub fn format(records: &[u8]) -> Text {
    let (mut text, mut rest) = (Text::default(), Words(records));
    while let Some((kind, mut record)) = rest.record() {
        let line =
            record.line().unwrap_or_else(|| b"(a printf call that cannot be formatted)\n".into());
        if kind == ABORT_MESSAGE {
            text.abort_message.get_or_insert_with(|| String::from_utf8_lossy(&line).into_owned());
        } else {
            text.output.extend(line);
        }
    }
    text
}

/// Through C's `stdout`, so that it keeps its place among what the program prints there.
pub fn print(text: &[u8]) {
    unsafe extern "C" {
        static stdout: *mut libc::FILE;
    }
    // SAFETY: the pointer and length are a slice's, and libc keeps `stdout` valid.
    unsafe { libc::fwrite(text.as_ptr().cast(), 1, text.len(), stdout) };
}

struct Words<'a>(&'a [u8]);

impl<'a> Words<'a> {
    fn take(&mut self, bytes: usize) -> Option<&'a [u8]> {
        self.0.split_off(..bytes)
    }

    fn word(&mut self) -> Option<u64> {
        Some(u64::from_le_bytes(self.take(WORD_BYTES)?.try_into().ok()?))
    }

    fn text(&mut self) -> Option<&'a CStr> {
        let text = CStr::from_bytes_until_nul(self.0).ok()?;
        self.take((text.count_bytes() + 1).next_multiple_of(WORD_BYTES)).map(|_| text)
    }

    fn record(&mut self) -> Option<(u32, Words<'a>)> {
        let header = self.word()?;
        let bytes = (header as u32 as usize).checked_sub(WORD_BYTES)?;
        Some(((header >> 32) as u32, Words(self.take(bytes)?)))
    }

    fn line(&mut self) -> Option<Vec<u8>> {
        let mut line = Vec::new();
        for piece in printf::parse(self.text()?.to_bytes())? {
            match piece {
                Piece::Text(text) => line.extend(text),
                Piece::Conversion(conversion) => line.extend(self.convert(&conversion)?),
            }
        }
        Some(line)
    }

    fn count(&mut self, count: Option<Count>, absent: c_int) -> Option<c_int> {
        match count {
            None => Some(absent),
            Some(Count::Literal(count)) => Some(count),
            Some(Count::Argument) => self.word().map(|word| word as c_int),
        }
    }

    fn convert(&mut self, conversion: &Conversion<'_>) -> Option<Vec<u8>> {
        let (width, precision) =
            (self.count(conversion.width, 0)?, self.count(conversion.precision, -1)?);
        let Conversion { flags, length, letter, .. } = *conversion;
        let format = CString::new([b"%", flags, b"*.*", length, &[letter]].concat()).ok()?;
        let value = if letter == b's' { self.text()?.as_ptr() as u64 } else { self.word()? };
        let write = |to: *mut c_char, room: usize| {
            let format = format.as_ptr();
            // SAFETY: the format takes two ints and one value of the class that is passed; a string
            // is terminated and outlives the call; `to` has `room` bytes.
            unsafe {
                match letter.to_ascii_lowercase() {
                    b'a' | b'e' | b'f' | b'g' => {
                        libc::snprintf(to, room, format, width, precision, f64::from_bits(value))
                    }
                    _ => libc::snprintf(to, room, format, width, precision, value),
                }
            }
        };
        let length = usize::try_from(write(std::ptr::null_mut(), 0)).ok()?;
        let mut text = vec![0; length + 1];
        write(text.as_mut_ptr().cast(), text.len());
        text.pop();
        Some(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(words: &[&[u8; 8]]) -> Vec<u8> {
        let header = (8 + 8 * words.len() as u64).to_le_bytes();
        [&header].iter().chain(words).flat_map(|word| **word).collect()
    }

    #[test]
    fn a_record_is_formatted_as_c_would() {
        let all = record(&[
            b"%*d %s|\0",
            &4u64.to_le_bytes(),
            &0xFFFF_FFFFu64.to_le_bytes(),
            b"hi\0\0\0\0\0\0",
        ]);
        assert_eq!(format(&all).output, b"  -1 hi|");
    }

    #[test]
    fn a_record_that_lacks_its_arguments_says_so() {
        for bad in [
            record(&[b"%s\0\0\0\0\0\0"]),
            record(&[b"%n\0\0\0\0\0\0", &[1; 8]]),
            record(&[b"unending"]),
        ] {
            assert!(format(&bad).output.starts_with(b"(a printf call"));
        }
    }
}
