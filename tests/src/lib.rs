//! The harness of the end-to-end tests: builds the product, compiles programs, runs them and reads
//! their traces. A missing compiler or driver is a failure.
#![allow(clippy::unwrap_used)]

mod build;
mod driver;
pub mod machine_code;
mod nd_range;
mod outcome;
pub mod parsers;
mod pose;
mod product;
mod run;
mod rusticl;

pub use build::{Build, Compiler, Program};
pub use driver::{Driver, drivers};
pub use nd_range::NdRange;
pub use outcome::Outcome;
pub use pose::POSES;
pub use product::{clean, is_quick, ompzc, product_folder, repository, succeed};
pub use run::{MODES, Mode, Run};
pub use rusticl::Rusticl;
