//! The handles, whose methods refer to each other and are in the files named after them.

use super::api::Ref;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Type(pub(super) Ref);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Value(pub(super) Ref);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Block(pub(super) Ref);

#[derive(Clone, Copy)]
pub struct Module(pub(super) Ref);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ValueKind {
    Argument,
    Instruction,
    Function,
    Variable,
    Expression,
    /// `undef` or `poison`.
    Undefined,
    /// A number, a null pointer, or an aggregate of constants.
    Literal,
    Other,
}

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

handle!(Function, as_function);
handle!(Variable, as_variable);
handle!(Instruction, as_instruction);
