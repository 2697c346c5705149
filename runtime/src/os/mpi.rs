//! What an MPI launcher says about this process. The runtime links to no MPI library.
#![forbid(unsafe_code)]

use ompzc_plugin_api::DeviceType;

// In each list the launchers' own variables come first: `mpirun` inside a Slurm job passes on the
// Slurm variables of whatever started it.
const RANK: &[&str] = &["OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID"];
const RANKS: &[&str] = &["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"];
const LOCAL_RANK: &[&str] = &[
    "OMPI_COMM_WORLD_LOCAL_RANK",
    "MPI_LOCALRANKID",
    "MV2_COMM_WORLD_LOCAL_RANK",
    "PALS_LOCAL_RANKID",
    "SLURM_LOCALID",
];

fn number(variables: &[&str]) -> Option<u32> {
    variables.iter().find_map(|name| std::env::var(name).ok()?.trim().parse().ok())
}

pub fn rank() -> Option<u32> {
    number(RANK)
}

pub fn has_several_ranks() -> bool {
    number(RANKS) > Some(1) || rank() > Some(0)
}

/// Its rank among those on this machine.
pub fn local_rank() -> u32 {
    number(LOCAL_RANK).unwrap_or(0)
}

/// Ranks take the devices in turn, but only those of the first one's type: a rank on the CPU would
/// hold up the ones on GPUs.
pub fn device_for(local_rank: u32, devices: &[DeviceType]) -> usize {
    let alike = (0..devices.len()).filter(|&number| devices[number] == devices[0]);
    alike.clone().nth(local_rank as usize % alike.count().max(1)).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use DeviceType::{Cpu, Gpu};

    #[test]
    fn ranks_take_turns_on_the_devices_of_the_best_type() {
        let spread = |devices: &[DeviceType]| [0, 1, 2, 3].map(|rank| device_for(rank, devices));
        assert_eq!(spread(&[Gpu, Gpu, Cpu]), [0, 1, 0, 1]);
        assert_eq!(spread(&[Cpu, Gpu, Cpu]), [0, 2, 0, 2]);
        assert_eq!(spread(&[Gpu, Cpu]), [0; 4]);
        assert_eq!(spread(&[]), [0; 4]);
    }
}
