//! What a suite is given.

use crate::chart::Chart;
use ompzc_tests::Driver;
use std::path::PathBuf;

pub struct Session {
    pub rounds: usize,
    pub chart: Chart,
    /// Another build's `ompzc`.
    pub peer: Option<PathBuf>,
    /// Of a generated program.
    pub kernels: usize,
    pub driver: Option<String>,
}

impl Session {
    pub fn wants(&self, driver: Driver) -> bool {
        self.driver
            .as_ref()
            .is_none_or(|part| driver.name().to_lowercase().contains(&part.to_lowercase()))
    }
}
