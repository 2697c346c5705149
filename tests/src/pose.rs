//! Runs under the test layer, which `docs/memory.md` describes.

use crate::{Outcome, Run, product_folder};

/// Every GPU that the layer can pose as.
pub const POSES: [&str; 7] = [
    "discrete",
    "discrete-addresses",
    "integrated",
    "integrated-coarse",
    "intel",
    "intel-discrete",
    "opencl-1.2",
];

impl Run<'_> {
    pub fn layered(self) -> Self {
        self.env("OPENCL_LAYERS", product_folder().join("libompzc_test_layer.so"))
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
        let devices: Vec<_> = self.events("device").iter().map(|it| &it["name"]).collect();
        assert_eq!(devices, [&name], "{}", self.context());
        self
    }
}
