//! `OMPZC_CHECK`, the runtime's half of `ompzc check`: finds where sharing would be observable.
//!
//! The program runs with copies. For each mapping the checker keeps a shadow: the bytes that both
//! sides last agreed on. Comparing all three tells which side has written since. With one shared
//! instance, each side would have seen the other's writes at once.

mod checker;
mod compare;
mod findings;
mod scratch;
mod shadow;
mod shadows;
mod sites;
mod writers;

pub use checker::Checker;
pub use findings::start;
