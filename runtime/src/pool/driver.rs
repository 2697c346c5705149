//! Allocation that may need the driver, and what gives way when the device is full.

use super::allocator::{Block, Pool};
use super::placement::Placement;
use crate::base::address::DeviceAddr;
use ompzc_plugin_api::{Error, ErrorKind};

/// A pool, and the driver behind it. Other threads may use the pool during the last two methods.
pub trait Driver {
    fn pool(&mut self) -> &mut Pool;
    fn allocate(&mut self, bytes: u64) -> Result<DeviceAddr, Error>;
    /// Returns when the driver has got back every chunk that the pool has evicted.
    fn free_evicted(&mut self);
}

/// If the device is full, idle chunks give way first, then empty slabs and the rounding.
pub fn allocate(driver: &mut impl Driver, placement: Placement) -> Result<Block, Error> {
    let (rounded, least) = driver.pool().chunk_sizes(placement);
    match allocate_with_chunk(driver, placement, rounded) {
        Err(error) if error.kind == ErrorKind::OutOfMemory => {
            driver.pool().trim();
            driver.free_evicted();
            allocate_with_chunk(driver, placement, least)
        }
        outcome => outcome,
    }
}

fn allocate_with_chunk(
    driver: &mut impl Driver,
    placement: Placement,
    bytes: u64,
) -> Result<Block, Error> {
    loop {
        if let Some(block) = driver.pool().try_allocate(placement) {
            return Ok(block);
        }
        match driver.allocate(bytes) {
            Ok(address) => return Ok(driver.pool().allocate_in(placement, address, bytes)),
            // Only about as much as is needed goes, so that the rest stays warm.
            Err(error) if error.kind == ErrorKind::OutOfMemory && driver.pool().evict(bytes) => {
                driver.free_evicted();
            }
            Err(error) => return Err(error),
        }
    }
}
