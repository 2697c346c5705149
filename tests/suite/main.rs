//! End-to-end tests: real programs, compiled and run.
#![allow(clippy::unwrap_used)]

mod zero_copy;
