//! End-to-end tests: real programs, compiled and run.
#![allow(clippy::unwrap_used)]

mod asynchrony;
mod command;
mod data_model;
mod device_choice;
mod faults;
mod insight;
mod kernels;
mod layers;
mod libraries;
mod load;
mod memory;
mod mpi;
mod parsers;
mod plans;
mod plugin_header;
mod plugins;
mod refusals;
mod selftest;
mod zero_copy;
