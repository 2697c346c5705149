//! The NDRanges that reached the driver, from the test layer's log.

use crate::{Outcome, Run};
use ompzc_loader::opencl_image::THREADS_MACRO;

#[derive(Debug, Clone)]
pub struct NdRange {
    /// The OpenCL C kernel's name.
    pub entry: String,
    pub parameters: u64,
    pub offset: [u64; 3],
    pub global: [u64; 3],
    pub local: [u64; 3],
    /// Those that its program was built with.
    pub options: String,
}

impl NdRange {
    fn parse(line: &str) -> Self {
        let fields: Vec<_> = line.split('\t').collect();
        let [entry, parameters, offset, global, local, options] = fields[..] else {
            panic!("bad launch line {line}")
        };
        let [offset, global, local] = [offset, global, local].map(|sizes| {
            let sizes: Vec<_> = sizes.split(' ').map(|size| size.parse().unwrap()).collect();
            sizes.try_into().unwrap()
        });
        let (entry, options) = (entry.to_owned(), options.to_owned());
        Self { entry, parameters: parameters.parse().unwrap(), offset, global, local, options }
    }

    pub fn items(&self) -> u64 {
        self.global.iter().product()
    }

    pub fn group_size(&self) -> u64 {
        self.local.iter().product()
    }

    /// Whether it runs a variant in which a work-group is a team.
    pub fn has_threads(&self) -> bool {
        self.options.contains(THREADS_MACRO)
    }
}

impl Run<'_> {
    /// Also returns the NDRanges, in order.
    pub fn finish_with_ranges(self) -> (Outcome, Vec<NdRange>) {
        let log = tempfile::NamedTempFile::new().unwrap();
        let outcome = self.layered().env("OMPZC_TEST_LAUNCHES", log.path()).finish();
        let lines = std::fs::read_to_string(log.path()).unwrap();
        (outcome, lines.lines().map(NdRange::parse).collect())
    }
}
