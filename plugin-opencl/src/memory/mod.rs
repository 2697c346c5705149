//! A device's memory, whichever of OpenCL's models serves it.
//!
//! Outside this module memory is only ever a 64-bit address, which may lie anywhere in a block.

mod allocator;
mod binding;
mod block;
mod buffer;
mod choice;
mod coarse;
mod declaration;
mod features;
mod holders;
mod import;
mod index;
mod interop;
mod peek;
mod prefetch;
mod session;
mod slabs;
mod staging;
mod stand_in;
mod synthetic;
mod transfer;

pub use allocator::{Memory, OwnedBlock};
pub use binding::Binding;
pub use choice::Choice;
pub use declaration::Declared;
pub use features::Features;
pub use holders::Holder;
pub use index::Lease;
