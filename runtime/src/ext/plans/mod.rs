//! Memory plans, which `ompzc.h` declares.

mod backing;
mod layout;
mod plan;

pub use layout::Usage;
pub use plan::MemoryPlan;
