//! The live blocks of one device, by address.

#![forbid(unsafe_code)]

use super::block::Block;
use super::invented;
use parking_lot::RwLock;
use std::collections::BTreeMap;
use std::sync::Arc;

#[derive(Default)]
pub struct Table(RwLock<BTreeMap<u64, Arc<Block>>>);

impl Table {
    pub fn insert(&self, block: Arc<Block>) {
        self.0.write().insert(block.address, block);
    }

    pub fn remove(&self, address: u64) -> Option<Arc<Block>> {
        self.0.write().remove(&address)
    }

    /// The block that holds the byte at `address`, or that an invented address was derived from.
    pub fn find(&self, address: u64) -> Option<Arc<Block>> {
        let blocks = self.0.read();
        if let Some(start) = invented::block_start(address) {
            return blocks.get(&start).cloned();
        }
        let (start, block) = blocks.range(..=address).next_back()?;
        (address - start < block.bytes).then(|| block.clone())
    }

    pub fn select(&self, wanted: impl Fn(&Block) -> bool) -> Vec<Arc<Block>> {
        self.0.read().values().filter(|block| wanted(block)).cloned().collect()
    }
}
