//! A program from `ompzc cc` reaches its device, or says why not.

use super::project::Project;
use ompzc_tests::Driver;

const LLVM_FIRST: &str = "LD_LIBRARY_PATH=$(llvm-config-22 --libdir)";

#[test]
fn llvms_runtime_on_the_library_path_is_passed_over() {
    let project = Project::new();
    project.build("ompzc-cc on_device.c -Wl,--as-needed -lomptarget");
    project.launches(&format!("{LLVM_FIRST} ./a.out"), "opencl");
}

#[test]
fn a_program_whose_runtime_has_moved_does_not_start() {
    let project = Project::new();
    project.build(
        r#"mkdir -m 755 old; cp "$(ompzc libdir)"/{ompzc,libomptarget.so} old
           old/ompzc cc on_device.c; rm -r old"#,
    );
    let (succeeded, errors) = project.attempt(&format!("{LLVM_FIRST} ./a.out"), Driver::quickest());
    assert!(!succeeded && errors.contains("libomptarget-ompzc.so.1"), "{errors}");
    project.launches("ompzc run -- ./a.out", "opencl");
}

#[test]
fn a_library_in_a_process_on_llvms_runtime_warns() {
    let project = Project::new();
    project.build(
        "ompzc-cc -shared -fPIC -Dmain=work on_device.c -o work.so
         echo 'int work(void); int main(void) { return work(); }' >main.c
         clang-22 -fopenmp -fopenmp-targets=x86_64-pc-linux-gnu main.c -lomp -lomptarget ./work.so",
    );
    let (_, errors) = project.attempt(&format!("{LLVM_FIRST} ./a.out"), Driver::quickest());
    assert!(errors.contains("libomptarget.so.22.1 was loaded ahead of ompzc's"), "{errors}");
    project.launches(&format!("{LLVM_FIRST} ompzc run -- ./a.out"), "opencl");
}

#[test]
fn a_cache_that_pocl_cannot_write_is_named() {
    // Not even root can write in /proc.
    const NO_HOME: &str = "unset XDG_CACHE_HOME POCL_CACHE_DIR; export HOME=/proc/none";
    let project = Project::new();
    project.build("ompzc-cc on_device.c");
    let attempt = |script| project.attempt(&format!("{NO_HOME}; {script}"), Driver::DebianPocl);
    for (script, folder) in [
        ("./a.out", "/proc/none/.cache/pocl/kcache"),
        ("ompzc devices >&2", "/proc/none/.cache/pocl/kcache"),
        ("POCL_CACHE_DIR=/proc ./a.out", "/proc"),
    ] {
        let (_, errors) = attempt(script);
        assert!(errors.contains(&format!("cannot write its cache in {folder} ")), "{errors}");
        assert!(
            errors.contains("set POCL_CACHE_DIR") && !errors.contains("pocl-opencl-icd"),
            "{errors}"
        );
    }
    assert_eq!(attempt("POCL_CACHE_DIR=$PWD/cache ./a.out"), (true, String::new()));
}
