//! The conformance test for plugins. `OMPZC_CONFORMANCE_PLUGIN` names another one to check.

use ompzc_loader::binary::Binary;
use ompzc_plugin_api::MemoryChoice;
use ompzc_tests::{
    Build, Compiler, Driver, Program, clean, drivers, product_folder, repository, succeed,
};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

const PROGRAMS: [&str; 5] =
    ["presence.c", "globals.c", "mixed_pointers.c", "global_pointers.c", "every_call.c"];

const HEADER: &str = "plugin-api/include";
/// Holds the header as it was first released.
const FIRST_RELEASE: &str = "tests/stored/plugin-table-1";

fn with_header(source: &str, folder: &str) -> Build {
    Build::new(source)
        .compiler(Compiler::HostOnly)
        .flags([Path::new("-I"), &repository().join(folder)])
}

fn opencl_plugin() -> PathBuf {
    product_folder().join("libompzc_opencl.so")
}

fn example_plugin(header: &str) -> Program {
    with_header("examples/plugin.c", header)
        .shared_library("example")
        .flags(["-Wall", "-Werror", "-lffi"])
        .build()
}

/// Checks the table by itself, and then runs programs on it with each kind of image that it offers.
/// Returns whether it has events.
fn conforms(plugin: &Path, driver: Option<Driver>) -> bool {
    let variables = || driver.into_iter().flat_map(Driver::variables);
    let checker = with_header("plugin/conformance.c", HEADER).build();
    let output = clean(Command::new(&checker.path)).arg(plugin).envs(variables()).output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{report}{}", String::from_utf8_lossy(&output.stderr));
    let name = report.lines().last().unwrap().strip_prefix("plugin ").unwrap();
    let images = [("native", Compiler::Clang22), ("opencl", Compiler::Ompzc)];
    for (image, compiler) in
        images.into_iter().filter(|it| report.contains(&format!("runs {}", it.0)))
    {
        for source in PROGRAMS {
            let program = Build::new(source).compiler(compiler).build();
            for (zero_copy, defer_waits) in [("auto", "0"), ("off", "0"), ("off", "1")] {
                let run =
                    variables().fold(program.run(), |run, (name, value)| run.env(name, value));
                let outcome = run
                    .env("OMPZC_PLUGIN", plugin)
                    .env("OMPZC_ZERO_COPY", zero_copy)
                    .env("OMPZC_DEFER_WAITS", defer_waits)
                    .finish();
                outcome.assert_passed().assert_ran_on(name, image);
            }
        }
    }
    report.contains("has events")
}

#[test]
#[ignore = "scripts/test --full"]
fn conformance() {
    match std::env::var_os("OMPZC_CONFORMANCE_PLUGIN").map(PathBuf::from) {
        Some(plugin) => _ = conforms(&repository().join(plugin), None),
        None => assert!(conforms(&opencl_plugin(), Some(Driver::DebianPocl))),
    }
}

#[test]
fn the_example_plugin_conforms() {
    conforms(&example_plugin(HEADER).path, None);
}

#[test]
fn a_plugin_built_against_the_first_header_conforms() {
    assert!(!conforms(&example_plugin(FIRST_RELEASE).path, None));
}

#[test]
fn submissions_own_their_output_and_wait_only_for_their_own_work() {
    let kernels = Build::new("plugin/kernels.c").compiler(Compiler::Ompzc).build();
    let (bytes, image) =
        (std::fs::read(&kernels.path).unwrap(), tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&image, Binary::parse(&bytes).unwrap().containers[0].image).unwrap();
    let tables = kernels.image();
    let names = ["_add_", "_say_"]
        .map(|part| &tables.kernels.iter().find(|it| it.name.contains(part)).unwrap().name);
    let checker = with_header("plugin/submissions.c", HEADER).flags(["-lOpenCL"]).build();
    let numbers: String = (20..30).map(|number| format!("said {number}\n")).collect();
    let expected = format!("queued\nsaid 12\nsaid 13\nsaid 14\nwaited\n{numbers}said 13\n");

    let as_a_gpu = [
        ("OPENCL_LAYERS", product_folder().join("libompzc_test_layer.so")),
        ("OMPZC_TEST_POSE", "discrete:surface".into()),
    ];
    for driver in drivers() {
        let usm = (driver != Driver::DebianPocl).then_some((MemoryChoice::Usm, &[][..]));
        let auto = MemoryChoice::Auto;
        let setups = [(auto, &[][..]), (MemoryChoice::Buffer, &[]), (auto, &as_a_gpu)];
        for (memory, pose) in setups.into_iter().chain(usm) {
            let mut command = clean(Command::new(&checker.path));
            command.arg(opencl_plugin()).arg((memory as u32).to_string()).arg(image.path());
            command.args(names).envs(driver.variables()).envs(pose.iter().cloned());
            command.envs((driver == Driver::CondaPocl).then_some(("FAILURES_SPREAD", "1")));
            let output = command.output().unwrap();
            assert_eq!(
                String::from_utf8_lossy(&output.stdout),
                expected,
                "{command:?}\n{output:?}"
            );
            assert!(output.status.success(), "{command:?}\n{output:?}");
        }
    }
}

/// The runtime releases idle memory and tries again.
#[test]
fn a_passing_shortage_of_memory_while_making_a_kernel_is_not_remembered() {
    let program = Build::new("memory/idle_then_launch.c").compiler(Compiler::Ompzc).build();
    let run = |calls| {
        let run = program.run().driver(Driver::quickest()).pose("discrete");
        run.env("OMPZC_TEST_FAIL", format!("clCreateKernel:{calls}")).finish()
    };
    run("1").assert_passed().assert_ran_on("opencl", "opencl");
    run("1+").assert_refused(&["clCreateKernel", "CL_OUT_OF_RESOURCES"]);
}

#[test]
fn a_plugin_that_anyone_can_replace_is_not_loaded() {
    let (plugin, program) = (example_plugin(HEADER), Build::new("where.c").build());
    std::fs::set_permissions(plugin.folder(), std::fs::Permissions::from_mode(0o777)).unwrap();
    program
        .run()
        .env("OMPZC_PLUGIN", &plugin.path)
        .finish()
        .assert_refused(&["any user can change", "chmod o-w"]);
}

#[test]
fn nothing_is_loaded_from_the_current_directory() {
    let program = Build::new("globals.c").build();
    for name in [
        "libompzc_opencl.so",
        "libOpenCL.so.1",
        "libOpenCL.so",
        "libomp.so.5",
        "libomptarget.so.22.1",
    ] {
        std::fs::write(program.folder().join(name), "no library").unwrap();
    }
    let mut command = ompzc_tests::ompzc();
    command
        .args(["run", "--plugin=opencl", "./globals"])
        .env("LD_LIBRARY_PATH", "")
        .current_dir(program.folder());
    assert_eq!(succeed(&mut command), "heap: shared\n");
}
