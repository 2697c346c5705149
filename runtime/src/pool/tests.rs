use super::placement::size_class;
use super::*;
use crate::base::address::{DeviceAddr, HostAddr, HostRange};
use ompzc_plugin_api::{BLOCK_ALIGNMENT, Error, ErrorKind};
use proptest::prelude::*;
use std::collections::BTreeMap;

const MEBIBYTE: u64 = 1 << 20;

/// Hands out addresses that are no more aligned than they must be, up to a capacity.
struct FakeDriver {
    pool: Pool,
    capacity: u64,
    blocks: BTreeMap<u64, u64>,
    next: u64,
}

impl Driver for FakeDriver {
    fn pool(&mut self) -> &mut Pool {
        &mut self.pool
    }

    fn allocate(&mut self, bytes: u64) -> Result<DeviceAddr, Error> {
        if bytes > self.capacity - self.blocks.values().sum::<u64>() {
            return Err(Error::new(ErrorKind::OutOfMemory, "full"));
        }
        let address = self.next + BLOCK_ALIGNMENT;
        self.next = (address + bytes).next_multiple_of(BLOCK_ALIGNMENT);
        self.blocks.insert(address, bytes);
        Ok(DeviceAddr(address))
    }

    fn free_evicted(&mut self) {
        for address in self.pool.take_evicted() {
            self.blocks.remove(&address.0).unwrap();
        }
    }
}

impl FakeDriver {
    fn release(&mut self, block: Block) {
        self.pool.release(block);
        self.free_evicted();
    }

    fn statistics(&self) -> Statistics {
        self.pool.statistics()
    }
}

fn pool(capacity: u64, idle_bytes: u64, threshold: u64) -> FakeDriver {
    let pool = Pool::new(Limits { idle_bytes, threshold });
    FakeDriver { pool, capacity, blocks: BTreeMap::new(), next: 0 }
}

fn take(pool: &mut FakeDriver, bytes: u64) -> Block {
    allocate(pool, Placement::plain(bytes)).unwrap()
}

#[test]
fn classes_rise_and_waste_at_most_an_eighth() {
    let mut last = (0, 16);
    for bytes in (1..200_000).chain([5 << 30, (5 << 30) + 1]) {
        let (class, size) = size_class(bytes);
        assert!(size >= bytes && size - bytes < 16.max(bytes / 8 + 1), "{bytes}");
        assert_eq!(class > last.0, size > last.1, "{bytes}");
        last = (class, size);
    }
}

#[test]
fn a_repeated_step_needs_the_driver_only_once() {
    let mut pool = pool(u64::MAX, u64::MAX, u64::MAX);
    let mut step = || {
        let blocks =
            [8, 1000, 128 * MEBIBYTE, 128 * MEBIBYTE, 5 << 30].map(|bytes| take(&mut pool, bytes));
        blocks.into_iter().for_each(|block| pool.release(block));
        pool.statistics().driver_allocations
    };
    assert_eq!([step(), step(), step()], [5, 5, 5]);
}

#[test]
fn the_oldest_idle_block_goes_first() {
    let mut pool = pool(u64::MAX, 5 * MEBIBYTE, u64::MAX);
    let blocks = [2, 1, 3].map(|size| take(&mut pool, size * MEBIBYTE));
    blocks.into_iter().for_each(|block| pool.release(block));
    let kept: Vec<_> = pool.blocks.values().copied().collect();
    assert_eq!((kept, pool.statistics().evictions), (vec![MEBIBYTE, 3 * MEBIBYTE], 1));
}

#[test]
fn idle_memory_and_rounding_give_way_when_the_device_is_full() {
    let capacity = 9 * MEBIBYTE + 5;
    let mut pool = pool(capacity, u64::MAX, u64::MAX);
    let blocks = [64, 4 * MEBIBYTE].map(|bytes| take(&mut pool, bytes));
    blocks.into_iter().for_each(|block| pool.release(block));
    let whole = take(&mut pool, capacity);
    assert_eq!(allocate(&mut pool, Placement::plain(1)).unwrap_err().kind, ErrorKind::OutOfMemory);
    pool.release(whole);
    take(&mut pool, 1);
    assert!(allocate(&mut pool, Placement::plain(u64::MAX)).is_err());
}

#[test]
fn a_threshold_of_zero_turns_pooling_off() {
    let mut pool = pool(u64::MAX, u64::MAX, 0);
    let block = take(&mut pool, 10);
    assert_eq!(pool.statistics().held_bytes, 10);
    pool.release(block);
    assert!(pool.blocks.is_empty());
}

#[test]
fn a_block_that_fits_only_without_rounding_is_reused() {
    const TIGHT: u64 = 60 * MEBIBYTE + 64;
    // The device, the limit on idle memory, or the device again for a whole slab.
    let cases = [(TIGHT, TIGHT, u64::MAX), (TIGHT, u64::MAX, TIGHT), (1000, 4096, u64::MAX)];
    for (bytes, capacity, idle_bytes) in cases {
        let mut pool = pool(capacity, idle_bytes, u64::MAX);
        for bytes in [bytes, bytes, bytes - 1, bytes] {
            let block = take(&mut pool, bytes);
            pool.release(block);
        }
        assert_eq!(pool.statistics().driver_allocations, 1, "{bytes} of {capacity}");
    }
}

proptest! {
    #![proptest_config(crate::base::testing::seeded(200))]

    #[test]
    fn blocks_are_disjoint_aligned_and_all_come_back(
        calls in prop::collection::vec((0u8..5, 0u32..21, any::<u32>(), 0u64..1 << 17), 0..300),
        idle_bytes in prop::sample::select(vec![0, MEBIBYTE, u64::MAX]),
        threshold in prop::sample::select(vec![0, 8192, u64::MAX]),
    ) {
        let mut pool = pool(12 * MEBIBYTE, idle_bytes, threshold);
        let mut live: BTreeMap<u64, (Block, u64)> = BTreeMap::new();
        for (call, magnitude, random, host) in calls {
            if call < 2 && let Some(&address) = live.keys().nth(random as usize % live.len().max(1)) {
                pool.release(live.remove(&address).unwrap().0);
                continue;
            }
            let range = HostRange::new(HostAddr(host), 1 + u64::from(random) % (1 << magnitude));
            let placement = Placement::like(range, range.begin);
            let Ok(block) = allocate(&mut pool, placement) else {
                prop_assert_eq!(pool.statistics().idle_bytes, 0);
                continue;
            };
            let (start, end) = (block.address.0, block.address.0 + range.bytes());
            prop_assert_eq!(start % placement.alignment, host % placement.alignment);
            let (chunk, bytes) = pool.blocks.range(..=start).next_back().unwrap();
            prop_assert!(end <= chunk + bytes);
            prop_assert!(live.range(..end).next_back().is_none_or(|(_, other)| other.1 <= start));
            live.insert(start, (block, end));
            prop_assert!(pool.statistics().idle_bytes <= idle_bytes);
            prop_assert_eq!(pool.statistics().held_bytes, pool.blocks.values().sum::<u64>());
        }
        live.into_values().for_each(|(block, _)| pool.release(block));
        pool.pool.trim();
        pool.free_evicted();
        prop_assert_eq!((pool.statistics().live_bytes, pool.blocks.len()), (0, 0));
    }
}
