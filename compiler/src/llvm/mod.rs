//! Typed handles over LLVM's C interface, and the only unsafe code in the compiler.
//!
//! Invariant: a handle is a plain reference into a context that is never freed. It stays valid
//! until its object is erased, by a method here or by a pass, and no caller keeps one past that.
//! [`Instruction`], [`Function`] and [`Variable`] come only from checked conversions of a [`Value`].

mod api;
mod block;
mod builder;
mod codes;
mod global;
mod instruction;
mod metadata;
mod module;
mod types;
mod value;

pub use block::Block;
pub use builder::Builder;
pub use codes::{AtomicOperation, Opcode, Predicate, Relation};
pub use global::{Function, Linkage, Variable};
pub use instruction::Instruction;
pub use metadata::{LoopHints, SourceLine};
pub use module::{Context, Module, Unrolling};
pub use types::{Type, TypeKind};
pub use value::{Value, ValueKind};

use api::Ref;
use std::ffi::{CStr, CString, c_char};

/// Declares a handle for one kind of value, with the checked conversion to it.
macro_rules! handle {
    ($(#[$doc:meta])* $name:ident, $conversion:ident) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        pub struct $name(pub(super) Value);

        impl std::ops::Deref for $name {
            type Target = Value;

            fn deref(&self) -> &Value {
                &self.0
            }
        }

        impl $name {
            pub(super) fn from_raw(raw: Ref) -> Self {
                Self(Value(raw))
            }

            pub(super) fn raw(self) -> Ref {
                self.0.0
            }
        }

        impl Value {
            pub fn $conversion(self) -> Option<$name> {
                (self.kind() == ValueKind::$name).then_some($name(self))
            }
        }
    };
}
use handle;

fn chain(first: Ref, next: fn(Ref) -> Ref) -> impl Iterator<Item = Ref> {
    std::iter::successors(first.present(), move |&each| next(each).present())
}

fn c_string(text: &str) -> CString {
    CString::new(text).unwrap_or_default()
}

fn attribute_kind(name: &str) -> u32 {
    api::GetEnumAttributeKindForName(name.as_ptr().cast(), name.len())
}

/// Copies and frees a string that LLVM allocated.
fn take_message(message: *const c_char) -> String {
    // SAFETY: callers pass a C string that they own.
    let text = unsafe { CStr::from_ptr(message) }.to_string_lossy().into_owned();
    api::DisposeMessage(message);
    text
}

/// Copies a string that LLVM keeps.
fn copy_text(data: *const c_char, len: usize) -> String {
    if data.is_null() {
        return String::new();
    }
    // SAFETY: callers pass a pointer and the length that LLVM gave with it.
    String::from_utf8_lossy(unsafe { std::slice::from_raw_parts(data.cast(), len) }).into_owned()
}
