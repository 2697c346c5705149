//! What ompzc offers beyond OpenMP.

pub mod plans;
pub mod shared_heap;
