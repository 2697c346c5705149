//! What the unit tests share.

use ompzc_plugin_api::{Capabilities, DeviceInfo, DeviceType};
use proptest::test_runner::{Config, RngSeed};

/// Property tests draw the same cases on every run.
pub fn seeded(cases: u32) -> Config {
    let rng_seed = RngSeed::Fixed(0x6f6d_707a);
    Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}

pub fn device(name: &str, device_type: DeviceType, capabilities: Capabilities) -> DeviceInfo {
    DeviceInfo {
        name: name.to_owned(),
        vendor: String::new(),
        driver: String::new(),
        device_type,
        capabilities,
        memory: String::new(),
        memory_notes: String::new(),
        reach_reason: "it is so".to_owned(),
        total_bytes: 0,
    }
}
