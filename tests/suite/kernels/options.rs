//! Command lines that were written for other compilers and tools.

use super::project::Project;
use ompzc_tests::Driver;

const OTHER_COMPILERS: [&str; 10] = [
    "-fopenmp --offload-arch=sm_80 --offload-arch=native -foffload-lto -fopenmp-cuda-mode",
    "-fopenmp -fopenmp-targets=nvptx64-nvidia-cuda -Xopenmp-target -march=sm_80 --cuda-path=/none",
    "-fopenmp=libomp -fopenmp-targets=nvptx64 -Xopenmp-target=nvptx64 --offload-arch=sm_70 \
     -Xcuda-ptxas -v -Xarch_device -march=sm_70 -Xoffload-linker-nvptx64 none.a -lomptarget-nvptx",
    "-fopenmp-targets=amdgcn-amd-amdhsa -Xopenmp-target=amdgcn-amd-amdhsa -march=gfx908",
    "--offload-arch=gfx942:xnack+,gfx1100 -munsafe-fp-atomics -fopenmp-target-fast --rocm-path=/none",
    "-qnextgen -fiopenmp -fopenmp-targets=spir64",
    "-qopenmp -fopenmp-targets=spir64_gen -Xopenmp-target-backend '-device pvc'",
    "-mp=gpu -Minfo=mp -gpu=cc80 -Xptxas -v -gencode arch=compute_80,code=sm_80",
    "-fopenmp -foffload=nvptx-none -foffload=-lm -foffload-options=-misa=sm_80",
    "-qsmp=omp -qoffload",
];

#[test]
fn other_compilers_offload_options_make_no_difference() {
    let project = Project::new();
    project.build("ompzc-cc -O2 -Wall -Werror -c on_device.c -o plain.o");
    for options in OTHER_COMPILERS {
        project.build(&format!(
            "ompzc-cc -O2 -Wall -Werror {options} -c on_device.c; cmp on_device.o plain.o"
        ));
    }
    project.build(&format!("ompzc-cc -Werror on_device.o {} -o app", OTHER_COMPILERS.join(" ")));
    project.launches("./app", "opencl");
}

#[test]
fn the_hosts_triple_asks_for_a_native_image_too() {
    let project = Project::new();
    project.build("ompzc-cc -Werror -fopenmp-targets=nvptx64,x86_64-pc-linux-gnu on_device.c");
    project.launches("./a.out", "opencl");
    project.launches("OMPZC_IMAGE=native ./a.out", "native");
}

#[test]
fn response_files_nest_and_may_be_longer_than_a_command() {
    let project = Project::new();
    let padding = format!("-fmessage-length={} ", "0".repeat(1000)).repeat(3000);
    let outer = format!("-Werror {padding}'@in ner' -o \"an app\"\n-Xopenmp-target");
    std::fs::write(project.path("outer"), outer).unwrap();
    std::fs::write(project.path("in ner"), "--native '--offload-arch=sm_80' on_device\\.c")
        .unwrap();
    project.build("ompzc-cc @outer -march=sm_80");
    project.launches("'./an app'", "opencl");
    project.launches("OMPZC_IMAGE=native './an app'", "native");

    let (succeeded, errors) =
        project.attempt("echo @loop >loop; ompzc-cc @loop", Driver::quickest());
    assert!(!succeeded && errors.contains("@loop includes itself"), "{errors}");
}

#[test]
fn coverage_and_profiles_are_the_hosts() {
    let project = Project::new();
    for (options, result) in [
        ("--coverage -pg -finstrument-functions", "on_device.gcda gmon.out"),
        ("-fprofile-instr-generate -fcoverage-mapping", "default.profraw"),
    ] {
        let cc = format!("ompzc-cc -Werror {options}");
        project.build(&format!("{cc} -c on_device.c; {cc} on_device.o"));
        project.launches(&format!("./a.out; ls {result}"), "opencl");
    }
}

#[test]
fn sanitizers_watch_the_host_alone() {
    let project = Project::new();
    project.build(
        "sed 's/return on_host/return a[on_host + 64] || on_host/' on_device.c >faulty.c
         ompzc-cc -Werror -fsanitize=address,undefined on_device.c -o right
         ompzc-cc -Werror -fsanitize=address faulty.c -o faulty",
    );
    // A driver may leak, but the runtime must not.
    project.launches("ASAN_OPTIONS=detect_leaks=0 ./right", "opencl");
    let (_, leaks) = project.attempt("./right", Driver::DebianPocl);
    let mut allocators = leaks.split("Direct leak").skip(1).filter_map(|it| it.lines().nth(2));
    assert!(!allocators.any(|it| it.contains("alloc.rs") || it.contains("ompzc")), "{leaks}");
    let (succeeded, errors) = project.attempt("./faulty", Driver::quickest());
    assert!(!succeeded && errors.contains("stack-buffer-overflow"), "{errors}");
}

#[test]
fn preprocessed_files_and_stdin_get_their_kernels() {
    let project = Project::new();
    for script in [
        "ompzc-cc -E on_device.c -o p.i; ompzc-cc -Werror -pedantic -c p.i; ompzc-cc p.o",
        "cat on_device.c | ompzc-cc -Werror -x c -",
        "ompzc-cc -E on_device.c | ompzc-cc -Werror -x cpp-output -",
        "ompzc-cc -c library/extra.c; ompzc-cxx -E on_device.cpp -o p.ii; ompzc-cxx -Werror p.ii extra.o",
    ] {
        project.build(&format!("rm -f a.out; {script}"));
        project.launches("./a.out", "opencl");
    }
}

#[test]
fn a_needless_template_keyword_is_only_a_warning() {
    let project = Project::new();
    let text = "struct S { template <class T> void f(T); }; void g(S s) { s.template f(1); }";
    let script = format!("echo '{text}' >old.cpp; ompzc-cxx -c old.cpp");
    let (succeeded, errors) = project.attempt(&script, Driver::quickest());
    assert!(succeeded && errors.contains("warning: a template argument list"), "{errors}");
}
