//! The conformance test for plugins. `OMPZC_CONFORMANCE_PLUGIN` names another one to check.

use ompzc_tests::{Build, Compiler, Driver, Program, clean, product_folder, repository, succeed};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

const PROGRAMS: [&str; 5] =
    ["presence.c", "globals.c", "mixed_pointers.c", "global_pointers.c", "every_call.c"];

fn with_header(source: &str) -> Build {
    Build::new(source)
        .compiler(Compiler::HostOnly)
        .flags([Path::new("-I"), &repository().join("plugin-api/include")])
}

fn example_plugin() -> Program {
    with_header("examples/plugin.c")
        .shared_library("example")
        .flags(["-Wall", "-Werror", "-lffi"])
        .build()
}

/// Checks the table by itself, and then runs programs on it with each kind of image that it offers.
fn conforms(plugin: &Path, driver: Option<Driver>) {
    let variables = || driver.into_iter().flat_map(Driver::variables);
    let checker = with_header("plugin_conformance.c").build();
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
            for zero_copy in ["auto", "off"] {
                let run =
                    variables().fold(program.run(), |run, (name, value)| run.env(name, value));
                let outcome =
                    run.env("OMPZC_PLUGIN", plugin).env("OMPZC_ZERO_COPY", zero_copy).finish();
                outcome.assert_passed().assert_ran_on(name, image);
            }
        }
    }
}

#[test]
fn conformance() {
    match std::env::var_os("OMPZC_CONFORMANCE_PLUGIN").map(PathBuf::from) {
        Some(plugin) => conforms(&repository().join(plugin), None),
        None => conforms(&product_folder().join("libompzc_opencl.so"), Some(Driver::DebianPocl)),
    }
}

#[test]
fn the_example_plugin_conforms() {
    conforms(&example_plugin().path, None);
}

#[test]
fn a_plugin_that_anyone_can_replace_is_not_loaded() {
    let (plugin, program) = (example_plugin(), Build::new("where.c").build());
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
