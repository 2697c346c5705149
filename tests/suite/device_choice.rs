//! Which devices a program gets on a machine with several, and what the user is told.

use ompzc_tests::{Build, Compiler, Driver, Outcome, Program, Run, ompzc, succeed};
use std::process::Command;

fn kernels(source: &str) -> Program {
    Build::new(source).compiler(Compiler::Ompzc).flags(["-lm", "-latomic"]).build()
}

/// PoCL's devices, one for each pose in the list.
fn on<'a>(program: &'a Program, poses: &str) -> Run<'a> {
    let devices = vec!["pthread"; poses.split(',').count()].join(" ");
    program.run().driver(Driver::DebianPocl).env("POCL_DEVICES", devices).pose(poses)
}

/// The pose of each of the program's devices, or `cpu`.
fn devices(outcome: &Outcome) -> Vec<&str> {
    let names = outcome.events("device").into_iter().map(|it| it["name"].as_str().unwrap());
    let poses = names.map(|name| name.strip_prefix("Posed GPU (")?.split(')').next());
    poses.map(|pose| pose.unwrap_or("cpu")).collect()
}

#[test]
fn a_program_that_uses_double_passes_over_a_gpu_without_it_and_says_why_once() {
    let (program, poses) = (kernels("benchmarks/programs/steps.c"), "iris-xe,none:surface");
    let outcome = on(&program, poses).args(["10", "3"]).finish();
    outcome.assert_warned(&["iris-xe", "`double`", "IGC_EnableDPEmulation=1"]);
    assert_eq!(devices(outcome.assert_ran_on("opencl", "opencl")), ["cpu"]);

    // A user who names the GPU gets it, and so does one who has nothing else.
    for run in [on(&program, poses).env("OMPZC_DEVICES", "gpu"), on(&program, "iris-xe")] {
        // This PoCL has no USM for a surface pose to offer.
        let run = run.env("OMPZC_MEMORY", "svm");
        run.args(["10", "3"]).finish().assert_refused(&["steps.c:", "`double`", "IGC_EnableDP"]);
    }
    let listing = succeed(ompzc().arg("devices").envs(Driver::quickest().posing("iris-xe")));
    assert!(listing.contains("passed over by programs that need `double`"), "{listing}");
    assert!(listing.contains("OverrideDefaultFP64Settings=1"), "{listing}");
}

#[test]
fn so_does_one_with_64_bit_atomics() {
    let outcome = on(&kernels("kernels/atomics.c"), "rusticl,none:surface").finish();
    assert_eq!(devices(outcome.assert_warned(&["rusticl", "64-bit atomics"])), ["cpu"]);
}

#[test]
fn a_printed_float_needs_no_double() {
    for level in ["-O0", "-O2"] {
        let program =
            Build::new("kernels/floats.c").compiler(Compiler::Ompzc).flags([level]).build();
        let outcome = program.run().driver(Driver::quickest()).pose("iris-xe").finish();
        outcome.assert_passed().assert_posed_as("iris-xe").assert_ran_on("opencl", "opencl");
        let (host, device) = outcome.stdout.split_at(outcome.stdout.len() / 2);
        assert_eq!(host, device);
    }
}

#[test]
fn a_discrete_gpu_comes_before_an_integrated_one_and_each_has_its_own_memory() {
    let program = kernels("two_devices.c");
    let outcome = on(&program, "intel,nvidia").finish();
    assert_eq!(devices(outcome.assert_passed()), ["nvidia", "intel"]);
    let used: Vec<_> = outcome.events("launch").iter().map(|it| &it["device"]).collect();
    assert!(used.contains(&&0.into()) && used.contains(&&1.into()), "{used:?}");
}

#[test]
fn ranks_are_spread_only_over_like_devices() {
    let program = kernels("two_devices.c");
    for variable in ["FLUX_TASK_LOCAL_ID", "PALS_LOCAL_RANKID"] {
        for (poses, default) in [("nvidia,nvidia", "default 1\n"), ("intel,nvidia", "default 0\n")]
        {
            // Flux runs inside a Slurm job on some machines.
            let run = on(&program, poses).env(variable, "1").env("SLURM_LOCALID", "0");
            assert_eq!(run.finish().assert_passed().stdout, default, "{variable} {poses}");
        }
    }
}

#[test]
fn a_gpu_with_two_drivers_is_one_device() {
    let vendors = tempfile::tempdir().unwrap();
    for (driver, name) in [(Driver::DebianPocl, "a.icd"), (Driver::Oclgrind, "b.icd")] {
        let (_, place) = driver.variables().swap_remove(0);
        let library = std::fs::read_to_string(&place).unwrap_or(place.into_string().unwrap());
        std::fs::write(vendors.path().join(name), library).unwrap();
    }
    for poses in ["rusticl,mi300a:surface", "mi300a,rusticl:surface"] {
        let list = |wanted| {
            let mut command = ompzc();
            command
                .arg("devices")
                .envs(Driver::DebianPocl.posing(poses))
                .env("OMPZC_ZERO_COPY", "off");
            succeed(command.env("OCL_ICD_VENDORS", vendors.path()).env("OMPZC_DEVICES", wanted))
        };
        let listing = list("");
        assert!(listing.starts_with("0  Posed GPU (mi300a)"), "{listing}");
        assert_eq!(listing.matches("Posed GPU").count(), 1, "{listing}");
        assert!(listing.contains("OMPZC_DEVICES=rusticl chooses that"), "{listing}");
        assert!(list("rusticl").contains("1  Posed GPU (rusticl)\n"));
    }
}

#[test]
fn the_line_that_is_given_registers_an_installed_driver() {
    let folder = tempfile::Builder::new().prefix("a user's ").tempdir().unwrap();
    let (_, library) = Driver::Oclgrind.variables().swap_remove(0);
    std::os::unix::fs::symlink(library, folder.path().join("libnvidia-opencl.so.1")).unwrap();
    let vendors = folder.path().join("vendors/");
    let program = kernels("memory/device_pointer.c");
    let run = || {
        let run = program.run().driver(Driver::DebianPocl).env("LD_LIBRARY_PATH", folder.path());
        run.env("OCL_ICD_VENDORS", &vendors).finish()
    };
    let first = run();
    first.assert_warned(&[
        "run on the host",
        "NVIDIA's OpenCL driver is installed but not registered",
    ]);
    let (_, line) = first.stderr.split_once("to register it: ").unwrap();
    let mut list = ompzc();
    list.arg("devices").env("OCL_ICD_VENDORS", &vendors).env("LD_LIBRARY_PATH", folder.path());
    assert!(succeed(&mut list).contains(line));

    succeed(Command::new("sh").args(["-c", line]));
    run().assert_passed().assert_ran_on("opencl", "opencl");
    assert!(!succeed(&mut list).contains("not registered"));
}
