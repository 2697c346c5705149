//! The process, its threads, and the other libraries in it.

pub mod crashes;
mod displacement;
pub mod libomp;
pub mod lifecycle;
pub mod mpi;
pub mod pages;
pub mod process;
pub mod runner;
pub mod running;
mod signal_chain;
pub mod stdio;
pub mod threads;
