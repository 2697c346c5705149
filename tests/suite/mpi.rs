//! Ranks on one machine: a device and a trace each, and one kernel cache.

use ompzc_tests::{Build, Driver, clean, product_folder, repository, succeed};
use serde_json::Value;
use std::process::Command;

const TWO_DEVICES: (&str, &str) = ("POCL_DEVICES", "pthread pthread");

#[test]
fn two_ranks_exchange_halos_through_shared_buffers() {
    let folder = tempfile::tempdir().unwrap();
    let (program, trace) = (folder.path().join("halo"), folder.path().join("trace.jsonl"));
    let mut compile = clean(Command::new("mpicc.openmpi"));
    compile.env("OMPI_CC", product_folder().join("ompzc-cc"));
    succeed(
        compile
            .args(["-O2", "-g", "-Wall", "-Werror"])
            .arg(repository().join("examples/halo.c"))
            .arg("-o")
            .arg(&program),
    );

    // In the first run both ranks build the kernel into an empty cache, and in the second both read it.
    for zero_copy in [true, false] {
        let mut launch = clean(Command::new("timeout"));
        launch.args(["240", "mpirun.openmpi", "--oversubscribe", "-n", "2"]).arg(&program);
        launch.envs([
            ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
            ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
            ("OMPI_MCA_btl", "self,vader"),
            TWO_DEVICES,
        ]);
        launch.envs(Driver::DebianPocl.variables()).env("XDG_CACHE_HOME", folder.path());
        let printed = succeed(
            launch.env("OMPZC_TRACE", &trace).env("OMPZC_ZERO_COPY", zero_copy.to_string()),
        );
        for rank in 0..2 {
            assert!(
                printed.contains(&format!("rank {rank} on device {rank}: 0 wrong")),
                "{printed}"
            );
            let text =
                std::fs::read_to_string(trace.with_extension(format!("{rank}.jsonl"))).unwrap();
            let events: Vec<Value> =
                text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
            let of_kind = |kind| events.iter().filter(move |it| it["event"] == kind);
            assert_eq!(
                of_kind("launch")
                    .filter(|it| it["device"] == rank && it["image"] == "opencl")
                    .count(),
                20
            );
            assert_eq!(of_kind("transfer").filter(|it| it["elided"] == zero_copy).count(), 82);
        }
        assert_eq!(std::fs::read_dir(folder.path().join("ompzc/programs")).unwrap().count(), 1);
    }
}

#[test]
fn each_launchers_local_rank_chooses_the_default_device() {
    let program = Build::new("two_devices.c").build();
    let default_device = |variables: &[(&str, &str)]| {
        let run = variables
            .iter()
            .fold(program.run().env(TWO_DEVICES.0, TWO_DEVICES.1), |run, it| run.env(it.0, it.1));
        run.finish().assert_passed().stdout.clone()
    };
    for variable in ["OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "SLURM_LOCALID"] {
        assert_eq!(default_device(&[(variable, "3")]), "default 1\n");
        assert_eq!(default_device(&[(variable, "2")]), "default 0\n");
    }
    assert_eq!(
        default_device(&[("SLURM_LOCALID", "1"), ("OMP_DEFAULT_DEVICE", "0")]),
        "default 0\n"
    );
}
