//! What an MPI launcher says about this process. The runtime links to no MPI library.
#![forbid(unsafe_code)]

// In each list the launchers' own variables come first: `mpirun` or Flux inside a Slurm job passes on
// the Slurm variables of whatever started it.
const RANK: &[&str] = &[
    "OMPI_COMM_WORLD_RANK",
    "PMI_RANK",
    "FLUX_TASK_RANK",
    "PALS_RANKID",
    "JSM_NAMESPACE_RANK",
    "PMIX_RANK",
    "SLURM_PROCID",
];
const RANKS: &[&str] = &[
    "OMPI_COMM_WORLD_SIZE",
    "PMI_SIZE",
    "FLUX_JOB_SIZE",
    "PALS_LOCAL_SIZE",
    "JSM_NAMESPACE_SIZE",
    "SLURM_STEP_NUM_TASKS",
];
const LOCAL_RANK: &[&str] = &[
    "OMPI_COMM_WORLD_LOCAL_RANK",
    "MPI_LOCALRANKID",
    "MV2_COMM_WORLD_LOCAL_RANK",
    "FLUX_TASK_LOCAL_ID",
    "PALS_LOCAL_RANKID",
    "JSM_NAMESPACE_LOCAL_RANK",
    "PMI_LOCAL_RANK",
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

/// Ranks take the devices in turn, but only those with the first one's name: a rank on a slower one
/// would hold up the others.
pub fn device_for(local_rank: u32, devices: &[&str]) -> usize {
    let alike = (0..devices.len()).filter(|&number| devices[number] == devices[0]);
    alike.clone().nth(local_rank as usize % alike.count().max(1)).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_take_turns_on_the_devices_that_are_like_the_best() {
        let spread = |devices: &[&str]| [0, 1, 2, 3].map(|rank| device_for(rank, devices));
        assert_eq!(spread(&["H100", "H100", "Zen"]), [0, 1, 0, 1]);
        assert_eq!(spread(&["H100", "T4", "H100"]), [0, 2, 0, 2]);
        assert_eq!(spread(&["RTX 4090", "Iris Xe"]), [0; 4]);
        assert_eq!(spread(&[]), [0; 4]);
    }
}
