//! End-to-end tests: real programs, compiled and run.
#![allow(clippy::unwrap_used)]

mod command;
mod data_model;
mod insight;
mod kernels;
mod libraries;
mod memory;
mod plans;
mod refusals;
mod zero_copy;
