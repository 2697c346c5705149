//! End-to-end tests: real programs, compiled and run.
#![allow(clippy::unwrap_used)]

mod command;
mod data_model;
mod libraries;
mod plans;
mod refusals;
mod kernels;
mod zero_copy;
