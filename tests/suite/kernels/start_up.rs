//! Compiling kernels once: ahead of need, with `ompzc precompile`, and for several processes.

use super::kernels;
use ompzc_tests::{Build, Compiler, Driver, Program, clean, drivers, ompzc, succeed};
use serde_json::Value;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use tempfile::TempDir;

fn program() -> Program {
    kernels("three_regions.c").flags(["-O2", "-g0"]).build()
}

/// An empty cache, ours and the driver's.
struct Machine {
    driver: Driver,
    cache: TempDir,
}

impl Machine {
    fn new(driver: Driver) -> Self {
        Self { driver, cache: TempDir::new().unwrap() }
    }

    fn on(&self, mut command: Command) -> Command {
        command.envs(self.driver.variables()).env("XDG_CACHE_HOME", self.cache.path());
        command.env("OMP_TARGET_OFFLOAD", "mandatory");
        command
    }

    fn command(&self, program: &Program, arguments: &[&str], trace: &str) -> Command {
        let mut command = self.on(clean(Command::new(&program.path)));
        command.args(arguments).env("OMPZC_TRACE", self.cache.path().join(trace));
        command
    }

    /// The `cached` of each `build` event.
    fn builds(&self, trace: &str) -> Vec<bool> {
        let text = fs::read_to_string(self.cache.path().join(trace)).unwrap();
        let events = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let builds =
            events.filter(|it| it["event"] == "build" && it["duration_ns"].as_u64() > Some(0));
        builds.map(|it| it["cached"].as_bool().unwrap()).collect()
    }

    fn entries(&self) -> Vec<PathBuf> {
        let all = files(&self.cache.path().join("ompzc/programs")).into_iter();
        all.filter(|it| it.file_name().unwrap().len() == 64).collect()
    }

    /// The machine code that PoCL has made.
    fn objects(&self) -> Vec<PathBuf> {
        let all = files(&self.cache.path().join("pocl")).into_iter();
        all.filter(|it| it.extension().is_some_and(|it| it == "so")).collect()
    }
}

fn files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path());
    let mut all: Vec<_> =
        paths.flat_map(|it| if it.is_dir() { files(&it) } else { vec![it] }).collect();
    all.sort();
    all
}

fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(200), "it never happened that {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

fn first_line(stream: impl std::io::Read) -> String {
    BufReader::new(stream).lines().next().unwrap().unwrap()
}

fn finish(mut child: Child) {
    assert!(child.wait().unwrap().success());
}

#[test]
fn after_precompile_no_size_compiles_anything() {
    let library =
        kernels("three_regions.c").flags(["-O2", "-Dmain=run"]).shared_library("regions").build();
    let source = library.folder().join("host.c");
    fs::write(&source, "int run(int, char **);\nint main(int n, char **v) { run(n, v); }").unwrap();
    let program = Build::new(source)
        .compiler(Compiler::HostOnly)
        .beside(&library)
        .flags(["-lregions"])
        .build();
    for machine in drivers().into_iter().map(Machine::new) {
        let precompile = |path: &Path| succeed(machine.on(ompzc()).arg("precompile").arg(path));
        let (first, count) = (precompile(&program.path), machine.entries().len());
        assert!(
            first.contains("libregions.so on") && first.contains(&format!(": {count} compiled")),
            "{first}"
        );
        let objects = machine.objects();
        assert_eq!(objects.is_empty(), machine.driver == Driver::Intel);
        for size in ["0", "1", "70", "1500"] {
            succeed(&mut machine.command(&program, &[size], "trace"));
            assert_eq!(machine.builds("trace"), [true; 3], "{size} on {:?}", machine.driver);
        }
        assert_eq!(machine.objects(), objects);
        assert!(precompile(&library.path).ends_with(&format!(", {count} already cached\n")));
    }
    let refusal = ompzc().args(["precompile", "true"]).output().unwrap();
    assert!(!refusal.status.success());
    assert!(String::from_utf8_lossy(&refusal.stderr).contains("link it with `ompzc cc`"));
}

#[test]
fn later_kernels_are_compiled_while_the_program_does_something_else() {
    let (machine, program) = (Machine::new(Driver::quickest()), program());
    let mut command = machine.command(&program, &["64", "pause"], "trace");
    command.env("OMPZC_BUILD_JOBS", "1").stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn().unwrap();
    assert_eq!(first_line(child.stdout.take().unwrap()), "paused");
    wait_until("all three kernels are cached", || machine.entries().len() == 3);
    finish(child);
    assert_eq!(machine.builds("trace"), [false, true, true]);
}

/// The test takes the part of the process that is compiling.
#[test]
fn a_process_waits_for_one_that_compiles_and_outlives_it() {
    let (machine, program) = (Machine::new(Driver::quickest()), program());
    succeed(&mut machine.command(&program, &["64"], "trace"));
    let entry = machine.entries().remove(0);
    let aside = machine.cache.path().join("aside");
    for holder_finishes in [true, false] {
        fs::rename(&entry, &aside).unwrap();
        let lock = File::create(entry.with_extension("lock")).unwrap();
        lock.lock().unwrap();
        // `script` gives the program a terminal.
        let mut command = machine.on(clean(Command::new("script")));
        command.args(["--quiet", "--return", "--command", "\"$PROGRAM\" 64", "/dev/null"]);
        let calls = machine.cache.path().join(format!("calls-{holder_finishes}"));
        command.env("PROGRAM", &program.path).env("OMPZC_TEST_CALLS", &calls);
        command.env("OPENCL_LAYERS", ompzc_tests::product_folder().join("libompzc_test_layer.so"));
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut output = BufReader::new(child.stdout.take().unwrap()).lines();
        let notice = output.next().unwrap().unwrap();
        assert!(notice.starts_with("ompzc: compiling kernels"), "{notice}");
        assert!(!entry.exists());
        if holder_finishes {
            fs::rename(&aside, &entry).unwrap();
        }
        lock.unlock().unwrap();
        assert_eq!(output.count(), 0);
        finish(child);
        let compiled =
            fs::read_to_string(calls).unwrap().matches("clCreateProgramWithSource").count();
        assert_eq!((compiled, entry.exists()), (usize::from(!holder_finishes), true));
    }
}
