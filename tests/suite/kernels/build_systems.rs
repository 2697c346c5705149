//! CMake, Meson, and the link commands that they write.

use super::project::Project;
use ompzc_tests::Driver;

#[test]
fn cmake_finds_system_libraries_and_openmp() {
    let project = Project::new();
    project.build(
        "cmake -S library -B out -DCMAKE_C_COMPILER=ompzc-cc -DCMAKE_CXX_COMPILER=ompzc-cxx \
           -DCMAKE_CXX_FLAGS='-Werror --offload-arch=sm_80'
         cmake --build out",
    );
    project.launches("out/app", "opencl");
}

#[test]
fn meson_builds_a_project() {
    let project = Project::new();
    // Older releases of Meson take a later version of OpenMP for none.
    project.build(
        "export {C,CXX}FLAGS=-fopenmp-version=50
         CC=ompzc-cc CXX=ompzc-cxx meson setup out library; ninja -C out",
    );
    project.launches("out/app", "opencl");
}

#[test]
fn an_archive_may_be_named_twice() {
    let project = Project::new();
    project.build(
        "ompzc-cxx -c library/*.cpp; ar rc libtable.a table.o
         ompzc-cxx main.o libtable.a -L. -ltable -o kernels
         ompzc-cxx --native -c library/*.cpp; ar rc libtable.a table.o
         ompzc-cxx --native libtable.a main.o ./libtable.a -o by-path
         ompzc-cxx --native -L. -ltable main.o -l table -o by-name",
    );
    project.launches("./kernels", "opencl");
    project.launches("./by-path", "opencl");
    project.launches("OMPZC_IMAGE=native ./by-name", "native");
}

const PARTS: &str = "for n in 1 2 3; do
    ompzc-cc -fPIC -DNAME=part$n -DWEIGHT=$n -c one_source/part.c -o part$n.o
  done";

#[test]
fn libraries_from_one_source_run_their_own_kernels() {
    let project = Project::new();
    project.build(PARTS);
    project.build(
        "echo '{ global: part1; local: *; };' >own.map
         ompzc-cc -shared part1.o -Wl,--version-script=own.map -o part1.so
         for n in 2 3; do ompzc-cc -shared part$n.o -o part$n.so; done
         ompzc-cc one_source/main.c ./part?.so",
    );
    project.launches("./a.out", "opencl");
}

#[test]
fn objects_from_one_source_get_a_warning() {
    let project = Project::new();
    project.build(PARTS);
    let script = "ar rc parts.a part2.o; ompzc-cc -shared part1.o parts.a";
    let (succeeded, errors) = project.attempt(script, Driver::quickest());
    let expected = "ompzc: warning: part1.o and parts.a(part2.o) are both compiled from part.c";
    assert!(succeeded && errors.starts_with(expected), "{errors}");
}
