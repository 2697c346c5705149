//! OMPT's device, target, data-operation and submit callbacks (OpenMP 5.1, 4.5.2).

mod connection;
mod tool;

pub use tool::{Tool, connect};
