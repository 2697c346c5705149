//! What a suite is given.

use crate::chart::Chart;

pub struct Session {
    pub rounds: usize,
    pub chart: Chart,
}
