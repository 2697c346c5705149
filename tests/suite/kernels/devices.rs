//! The devices that a kernel can be tried on. CPUs and GPUs get different variants and launches.

use ompzc_tests::{Driver, NdRange, Outcome, Program, Run, drivers};

const POSE: &str = "discrete";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Device {
    Cpu(Driver),
    /// A discrete GPU, posed over a CPU driver.
    Posed,
    /// Oclgrind, which calls itself a GPU. It has plain buffers only, so it cannot run kernels that
    /// follow stored pointers.
    SimulatedGpu,
    SimulatedCpu,
}

pub const SIMULATED: [Device; 2] = [Device::SimulatedGpu, Device::SimulatedCpu];

/// Each real driver, and the posed GPU.
pub fn plain_and_posed() -> Vec<Device> {
    drivers().into_iter().map(Device::Cpu).chain([Device::Posed]).collect()
}

/// A CPU and a GPU, for tests that any driver suits.
pub fn one_of_each() -> [Device; 2] {
    [Device::Cpu(Driver::quickest()), Device::Posed]
}

pub fn every_device() -> Vec<Device> {
    plain_and_posed().into_iter().chain(SIMULATED).collect()
}

impl Device {
    pub fn run(self, program: &Program) -> Run<'_> {
        let run = program.run();
        match self {
            Self::Cpu(driver) => run.driver(driver),
            Self::Posed => run.driver(Driver::quickest()).pose(POSE),
            Self::SimulatedGpu => run.driver(Driver::Oclgrind),
            Self::SimulatedCpu => {
                run.driver(Driver::Oclgrind).layered().env("OMPZC_TEST_TYPE", "cpu")
            }
        }
    }

    #[track_caller]
    pub fn assert_was_chosen(self, outcome: &Outcome) {
        if self == Self::Posed {
            outcome.assert_posed_as(POSE);
        }
        let [device] = outcome.events("device")[..] else { panic!("{}", outcome.context()) };
        let is_simulated = device["name"] == "Oclgrind Simulator";
        assert_eq!(device["plugin"], "opencl", "{}", outcome.context());
        assert_eq!(is_simulated, SIMULATED.contains(&self), "{}", outcome.context());
    }

    /// Runs the program untraced with what `set_up` adds, and checks that it succeeded quietly on this
    /// device: its driver is the only one, and the layer that poses saw the launches.
    #[track_caller]
    pub fn passes(
        self,
        program: &Program,
        set_up: impl FnOnce(Run<'_>) -> Run<'_>,
    ) -> (Outcome, Vec<NdRange>) {
        let run = self.run(program).untraced_on("opencl").env("OMPZC_IMAGE", "opencl");
        let (outcome, ranges) = set_up(run).finish_with_ranges();
        outcome.assert_passed();
        assert!(!ranges.is_empty(), "the layer logged no NDRange{}", outcome.context());
        (outcome, ranges)
    }
}

#[track_caller]
pub fn passes_on(devices: impl IntoIterator<Item = Device>, program: &Program, cases: &[&str]) {
    for device in devices {
        device.passes(program, |run| run.args(cases));
    }
}
