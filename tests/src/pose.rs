//! Runs under the test layer, which `docs/test-layer.md` describes.

use crate::{Driver, Outcome, Run, product_folder};
use std::ffi::OsString;

/// One pose for each set of memory back ends, of those that run every kernel.
pub const POSES: [&str; 9] = [
    "mi300a",
    "nvidia",
    "discrete",
    "discrete-addresses",
    "integrated",
    "integrated-coarse",
    "intel",
    "intel-discrete",
    "opencl-1.2",
];

fn layer() -> (&'static str, OsString) {
    ("OPENCL_LAYERS", product_folder().join("libompzc_test_layer.so").into())
}

impl Driver {
    /// As [`Self::variables`], under a pose.
    pub fn posing(self, pose: &str) -> Vec<(&'static str, OsString)> {
        [self.variables(), vec![layer(), ("OMPZC_TEST_POSE", pose.into())]].concat()
    }
}

impl Run<'_> {
    pub fn layered(self) -> Self {
        self.env(layer().0, layer().1)
    }

    pub fn pose(self, pose: &str) -> Self {
        self.layered().env("OMPZC_TEST_POSE", pose)
    }

    /// Also returns the names of the driver functions that were called, in order.
    pub fn finish_with_calls(self) -> (Outcome, Vec<String>) {
        let log = tempfile::NamedTempFile::new().unwrap();
        let outcome = self.layered().env("OMPZC_TEST_CALLS", log.path()).finish();
        let calls = std::fs::read_to_string(log.path()).unwrap();
        (outcome, calls.lines().map(str::to_owned).collect())
    }
}

impl Outcome {
    /// A loader that knows no layers would run the program on the CPU device, and it would pass.
    #[track_caller]
    pub fn assert_posed_as(&self, pose: &str) -> &Self {
        let name = format!("Posed GPU ({})", pose.trim_end_matches(":surface"));
        let [device] = self.events("device")[..] else { panic!("{}", self.context()) };
        assert!(device["name"].as_str().unwrap().starts_with(&name), "{device}{}", self.context());
        self
    }
}
