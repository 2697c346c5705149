//! The device memory that queues hold: their scratch blocks, and through their leases the blocks that
//! have been freed. An allocation that finds the device full gets that back.

#![forbid(unsafe_code)]

use parking_lot::Mutex;
use std::sync::{Arc, Weak};

/// A queue, as any thread may use it. Work that has not been submitted yet is out of reach.
pub trait Holder: Send + Sync {
    fn scratch_bytes(&self) -> u64;

    /// Waits for its submissions, which ends their leases, and frees its scratch blocks.
    fn release_memory(&self);
}

#[derive(Default)]
pub struct Holders(Mutex<Vec<Weak<dyn Holder>>>);

impl Holders {
    pub fn add(&self, holder: Weak<dyn Holder>) {
        let mut holders = self.0.lock();
        holders.retain(|it| it.strong_count() > 0);
        holders.push(holder);
    }

    pub fn all(&self) -> Vec<Arc<dyn Holder>> {
        self.0.lock().iter().filter_map(Weak::upgrade).collect()
    }
}
