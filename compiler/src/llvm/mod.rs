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
mod handles;
mod host;
mod instruction;
mod metadata;
mod module;
mod support;
mod types;
mod unreachable;
mod value;
mod vector_reductions;

pub use builder::Builder;
pub use codes::{AtomicOperation, Linkage, Opcode, Predicate, Relation};
pub use handles::{Block, Function, Instruction, Module, Type, Value, ValueKind, Variable};
pub use metadata::LoopHints;
pub use module::{Context, Unrolling};
pub use types::TypeKind;
