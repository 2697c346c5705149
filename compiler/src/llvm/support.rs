//! The C interface's lists and strings.

use super::api::{self, Ref};
use std::ffi::{CStr, CString, c_char};

pub(super) fn chain(first: Ref, next: fn(Ref) -> Ref) -> impl Iterator<Item = Ref> {
    std::iter::successors(first.present(), move |&each| next(each).present())
}

pub(super) fn c_string(text: &str) -> CString {
    CString::new(text).unwrap_or_default()
}

pub(super) fn attribute_kind(name: &str) -> u32 {
    api::GetEnumAttributeKindForName(name.as_ptr().cast(), name.len())
}

/// Copies and frees a string that LLVM allocated.
pub(super) fn take_message(message: *const c_char) -> String {
    // SAFETY: callers pass a C string that they own.
    let text = unsafe { CStr::from_ptr(message) }.to_string_lossy().into_owned();
    api::DisposeMessage(message);
    text
}

/// Copies a string that LLVM keeps.
pub(super) fn copy_text(data: *const c_char, len: usize) -> String {
    if data.is_null() {
        return String::new();
    }
    // SAFETY: callers pass a pointer and the length that LLVM gave with it.
    String::from_utf8_lossy(unsafe { std::slice::from_raw_parts(data.cast(), len) }).into_owned()
}
