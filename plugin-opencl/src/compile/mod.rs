//! From OpenCL C to the driver's programs: through a cache on disk that processes share, and ahead
//! of need in builder processes.

mod builder;
mod builders;
mod cache;
mod claim;
mod compiler;
mod notice;
mod order;

pub use builders::Builders;
pub use cache::Cache;
pub use compiler::Compiler;
pub use notice::forgo as forgo_notice;
pub use order::{Job, Order, Preamble, Urgency};
