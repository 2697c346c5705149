//! The OpenCL drivers that kernels are tested on.

use crate::product::driver_prefix;
use crate::{Mode, Outcome, Run, is_quick, product_folder};
use std::ffi::OsString;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Driver {
    DebianPocl,
    CondaPocl,
    Intel,
    /// A simulator that reports races, divergent barriers and bad accesses on stderr.
    Oclgrind,
}

/// The real ones, or only the quickest in a quick run of the tests.
pub fn drivers() -> Vec<Driver> {
    if is_quick() || Driver::quickest() == Driver::DebianPocl {
        return vec![Driver::quickest()];
    }
    vec![Driver::DebianPocl, Driver::CondaPocl, Driver::Intel]
}

impl Driver {
    /// For tests that any driver suits: the one that builds kernels soonest.
    /// `scripts/setup.sh` sets the variable where it cannot install conda-forge's drivers.
    pub fn quickest() -> Self {
        if std::env::var_os("ONLY_DEBIAN_DRIVERS").is_some() {
            Self::DebianPocl
        } else {
            Self::Intel
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::DebianPocl => "Debian's PoCL",
            Self::CondaPocl => "PoCL 7.1",
            Self::Intel => "Intel's CPU runtime",
            Self::Oclgrind => "Oclgrind",
        }
    }

    /// The environment in which a program sees this driver alone.
    pub fn variables(self) -> Vec<(&'static str, OsString)> {
        const VENDORS: &str = "OCL_ICD_VENDORS";
        let vendors = |name| (VENDORS, driver_prefix(name).join("etc/OpenCL/vendors").into());
        // A C++ program would load the system's older libstdc++ before the driver could load its own.
        let libraries = |name| {
            let paths =
                ["lib/libstdc++.so.6", "lib/libgcc_s.so.1"].map(|it| driver_prefix(name).join(it));
            ("LD_PRELOAD", std::env::join_paths(paths).unwrap())
        };
        let mut variables = match self {
            Self::DebianPocl => vec![(VENDORS, "/etc/OpenCL/vendors/pocl.icd".into())],
            Self::CondaPocl => vec![vendors("pocl"), libraries("pocl")],
            Self::Intel => vec![vendors("intel"), libraries("intel")],
            Self::Oclgrind => vec![
                (VENDORS, "/usr/lib/oclgrind/liboclgrind-rt-icd.so".into()),
                ("OCLGRIND_DATA_RACES", "1".into()),
                ("OCLGRIND_CHECK_API", "1".into()),
            ],
        };
        // Built programs go beside the product, not among the user's.
        variables.push(("XDG_CACHE_HOME", product_folder().join("test-cache").into()));
        // Tests run side by side, so no core is spare.
        variables.push(("OMPZC_BUILD_JOBS", "0".into()));
        variables
    }
}

impl Run<'_> {
    pub fn driver(self, driver: Driver) -> Self {
        driver.variables().into_iter().fold(self, |run, (name, value)| run.env(name, value))
    }

    /// Checks that the program succeeded quietly and untraced, with OpenCL C kernels, in the mode asked for.
    #[track_caller]
    pub fn passes_as_kernels(self, driver: Driver, zero_copy: bool) -> Outcome {
        let run = self.driver(driver).mode(Mode { plugin: "opencl", zero_copy });
        let outcome = run.untraced_on("opencl").env("OMPZC_IMAGE", "opencl").finish();
        outcome.assert_passed();
        outcome
    }

    /// The same with a trace.
    #[track_caller]
    pub fn traced_as_kernels(self, driver: Driver, zero_copy: bool) -> Outcome {
        self.driver(driver).passes_traced(Mode { plugin: "opencl", zero_copy })
    }
}
