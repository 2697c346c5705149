//! The live blocks of one device, by address.

#![forbid(unsafe_code)]

use super::block::Block;
use super::invented;
use parking_lot::RwLock;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

#[derive(Default)]
pub struct Table {
    by_address: RwLock<BTreeMap<u64, Arc<Block>>>,
    device_bytes: AtomicU64,
}

impl Table {
    pub fn insert(&self, block: Arc<Block>) {
        self.device_bytes.fetch_add(bytes_on_device(&block), Relaxed);
        self.by_address.write().insert(block.address, block);
    }

    pub fn remove(&self, address: u64) -> Option<Arc<Block>> {
        let block = self.by_address.write().remove(&address)?;
        self.device_bytes.fetch_sub(bytes_on_device(&block), Relaxed);
        Some(block)
    }

    /// How much device memory is allocated.
    pub fn device_bytes(&self) -> u64 {
        self.device_bytes.load(Relaxed)
    }

    /// The block that holds the byte at `address`, or that an invented address was derived from.
    pub fn find(&self, address: u64) -> Option<Arc<Block>> {
        let blocks = self.by_address.read();
        if let Some(start) = invented::block_start(address) {
            return blocks.get(&start).cloned();
        }
        let (start, block) = blocks.range(..=address).next_back()?;
        (address - start < block.bytes).then(|| block.clone())
    }

    pub fn select(&self, wanted: impl Fn(&Block) -> bool) -> Vec<Arc<Block>> {
        self.by_address.read().values().filter(|block| wanted(block)).cloned().collect()
    }
}

fn bytes_on_device(block: &Block) -> u64 {
    if block.is_host_visible() { 0 } else { block.bytes }
}
