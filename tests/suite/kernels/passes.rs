//! The compiler's passes, by snapshots of what `OMPZC_DUMP_IR` shows after each.
//! `UPDATE_EXPECT=1` rewrites the snapshot.

use super::kernels;
use expect_test::expect_file;
use ompzc_loader::opencl_image::Image;
use ompzc_tests::{clean, product_folder, repository, succeed};
use regex::Regex;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::process::Command;

/// A dump, the functions to show from it, and their lines to show.
const EXCERPTS: [(&str, &str, &str); 50] = [
    ("common-symbols", "^nest(_clang)?$", "call"),
    ("common-flang-constructs", "^total_.*omp_par", "@ompzc|__kmpc_.*loop|num_threads"),
    ("common-flang-descriptors", "^clear_", "call .*(clear_|@ompzc)|store i64"),
    ("common-flang-originals", r"^total_.*omp_par\.6$", "load i64, ptr %_$"),
    ("common-flang-library", "^total_.*omp_par$", "@cexp"),
    ("common-flang-printing", "^total_.*omp_par$", "printf|Fortran"),
    ("common-clang-mends", "^latest.*outlined$", "assignment|keep_later|critical"),
    ("common-clang-loops", "^nest", "@ompzc|__kmpc|team_has_last|div "),
    ("common-clang-doacross", "^wavefront", "doacross|ordered|@ompzc"),
    ("common-promote", "^nest.*_loop$", "."),
    ("common-clang-objects", "^(rows_omp_outlined|objects_clang)$", r"alloca \[|task|_shared"),
    ("common-flang-arrays", "^total_.*reduction_func", "call .*reduction_func|store i64"),
    ("common-clang-reductions", "^dot", r"reduce\b|reduce_nowait|fadd"),
    ("common-flang-teams", "^total_.*omp_par", "@ompzc.(parallel|reduce)|is_primary"),
    ("common-clang-regions", "^rows", "parallel"),
    ("common-run-time-sizes", "^objects_clang$", "stack|push|pop"),
    ("common-library", "^choice_clang$", "amdgcn|jn"),
    ("common-printf", "omp_outlined|task", "printf|__ompzc_(print|text)"),
    ("common-dispatch", "^choice_clang$", "icmp eq ptr|call .*@(tree|first)"),
    ("common-variadic", "^(choice_clang|first)", "call .*@first|va_|ptr %_, ptr"),
    ("common-survey", "^rows_omp_outlined$", "@ompzc"),
    ("common-simplify", "^(dot|mirror)$", "call"),
    ("common-long-double", "^choice$", "fp128|fp80|5.000000e-01"),
    ("common-recursion", "^tree", "@tree|overflow|switch"),
    ("common-free-schedules", "^(nest|rows)", "@ompzc.loop"),
    ("common-stops", "^(checked|failing)", "call .*@(__ompzc_(stop|thread)|checked)|ret "),
    ("common-pin-variables", "^calls$", "."),
    ("solo-specialise", "^objects$", "shape|__ompzc_stack"),
    ("spmd-contain-stops", "^failing.*_loop$", "stop|ret |unreachable"),
    ("solo-cpu-loops", "^nest", "run_loop|note_loop"),
    ("spmd-thread-reductions", "^dot", "reduce"),
    ("spmd-inline-sequential", "^rows$", "@ompzc|group_id|store"),
    ("spmd-spmd", "^rows$", "barrier|is_leader|run_together|@team"),
    ("spmd-team-reductions", "^dot_finish$", "barrier|team_records|fadd"),
    ("group-split-parts", "^locked_(whole|regions|sequential)$", "call"),
    ("solo-cpu-serial-regions", "^rows", "run_alone|parallel"),
    ("flat-inline-regions", "^nest$", "note_extents|global_id|store double"),
    ("spmd-thread-state", r"^(checked|failing$)", r"@checked|__ompzc_thread\(|alloca"),
    ("flat-notes", "^nest$", "note_|global_id"),
    ("group-state-machine", "^locked$", "barrier|suspend|switch|fence"),
    ("flat-optimise", "^nest$", "."),
    ("spmd-cpu-optimise", "^mirror$", "barrier|local_id|load|store"),
    ("spmd-cpu-thread-loops", "^mirror$", "barrier|local_id|alloca|phi|load|store"),
    ("spmd-cpu-thread-loops", "^halve$", "@team|alloca|icmp|br i1"),
    ("spmd-cpu-looped-teams", "^halve$", "@team|alloca|icmp|br i1|umin|smax"),
    ("solo-cpu-vectorise", "^dot$", "x float>"),
    ("solo-cpu-legalise", "^dot$", "fmul|fadd"),
    ("spmd-legalise", "^mirror$", "."),
    ("flat-check-bounds", "^rows$", "span|check|load|store"),
    ("solo-leave-loops", "^search$", "faulted|select|br i1"),
];

/// Takes out what depends on the checkout, or changes with any edit.
fn normalised(code: &str) -> String {
    let replacements = [
        (r"__omp_offloading_[0-9a-f]+_[0-9a-f]+_(\w+?)_l\d+", "$1"),
        (r"(?m)^!.*\n|(, !\S+ !\d+)| !\S+ !\d+| #\d+|, align \d+| +; .*| local_unnamed_addr", ""),
        (r" (noundef|nonnull|noalias|nofree|align \d+|dereferenceable\(\d+\)|captures\(.*?\))", ""),
        (r#"%[\w.]+|%"[^"]*""#, "%_"),
        (r"(?m)^[\w.]+:", "_:"),
    ];
    let replace = |code: String, (pattern, with)| {
        Regex::new(pattern).unwrap().replace_all(&code, with).into_owned()
    };
    replacements.into_iter().fold(code.to_owned(), replace)
}

fn excerpt(code: &str, functions: &str, lines: &str) -> String {
    let [functions, lines] = [functions, lines].map(|each| Regex::new(each).unwrap());
    let definition =
        Regex::new(r#"(?ms)^define [^@]*@"?([^("]+)"?\(.*?^}|^@(\S+) = .*?$"#).unwrap();
    let mut shown = String::new();
    for found in definition.captures_iter(code) {
        let name = found.get(1).or(found.get(2)).unwrap().as_str();
        if functions.is_match(name) {
            let body = found[0].lines().skip(found.get(1).iter().count()).filter(|it| *it != "}");
            let chosen =
                body.filter(|it| lines.is_match(it)).map(|it| format!("  {}\n", it.trim()));
            let chosen: String = chosen.collect();
            if !chosen.is_empty() {
                shown += &format!("{name}:\n{chosen}");
            }
        }
    }
    shown
}

fn dumps(folder: &Path) -> BTreeMap<String, String> {
    let read = |entry: std::io::Result<fs::DirEntry>| {
        let path = entry.unwrap().path();
        let (_, name) = path.file_stem().unwrap().to_str().unwrap().split_once('-').unwrap();
        (name.to_owned(), fs::read_to_string(&path).unwrap())
    };
    fs::read_dir(folder).unwrap().map(read).collect()
}

#[test]
fn each_pass_leaves_the_code_of_its_snapshot() {
    let folder = tempfile::tempdir().unwrap();
    let object = kernels("fortran/passes.f90").flags(["-c", "-fPIC"]).build();
    let library = kernels("kernels/passes.c").flags([&object.path]).shared_library("passes");
    let (mut command, _library) = library.command();
    succeed(command.env("OMPZC_DUMP_IR", folder.path()));
    let mut dumps = dumps(folder.path());
    let folder = tempfile::tempdir().unwrap();
    let checked =
        kernels("kernels/checked_passes.c").flags(["--check-bounds"]).shared_library("checked");
    let (mut command, _library) = checked.command();
    succeed(command.env("OMPZC_DUMP_IR", folder.path()));
    for (name, code) in self::dumps(folder.path()) {
        dumps.entry(name).or_insert(code);
    }

    let stage = Regex::new("^(common|solo|flat|spmd|group)(-cpu)?-").unwrap();
    let pass = |dump: &str| stage.replace(dump, "").into_owned();
    let shown: BTreeSet<_> = EXCERPTS.iter().map(|(dump, ..)| pass(dump)).collect();
    assert_eq!(shown, dumps.keys().map(|dump| pass(dump)).collect(), "each pass needs an excerpt");

    let show = |(dump, functions, lines): (&str, &str, &str)| {
        let shown = excerpt(&normalised(&dumps[dump]), functions, lines);
        assert!(!shown.is_empty(), "nothing of {dump} is shown");
        format!("==== {dump}\n{shown}\n")
    };
    expect_file!["passes.snapshot"].assert_eq(&EXCERPTS.map(show).concat());
}

/// Links the device code of a loop after changing its text, as another compiler might write it.
fn link_errors_with(old: &str, new: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let [text, bitcode] = ["code.ll", "code.bc"].map(|it| folder.path().join(it));
    let options = "-fopenmp --offload-arch=gfx90a -nogpulib --offload-device-only -gline-tables-only \
                   -Xclang -disable-llvm-passes -S -emit-llvm -o -";
    let source = repository().join("tests/programs/kernels/passes.c");
    let code = succeed(Command::new("clang-22").args(options.split_whitespace()).arg(source));
    let changed = Regex::new(old).unwrap().replace_all(&code, new);
    assert_ne!(changed, code, "clang no longer writes {old}");
    fs::write(&text, &*changed).unwrap();
    succeed(Command::new("llvm-as-22").arg(text).arg("-o").arg(&bitcode));
    link_errors_of(&bitcode)
}

/// The linker's own error, or else why it refused some regions.
pub fn link_errors_of(bitcode: &Path) -> String {
    let folder = tempfile::tempdir().unwrap();
    let linker = folder.path().join("ld.lld");
    std::os::unix::fs::symlink(product_folder().join("ompzc"), &linker).unwrap();
    let mut link = clean(Command::new(linker));
    link.env("OMPZC_CLANG", "clang-22").env("OMPZC_LINK_FOLDER", folder.path());
    let image = folder.path().join("image");
    let output = link.arg(bitcode).arg("-o").arg(&image).output().unwrap();
    if !output.status.success() {
        return String::from_utf8(output.stderr).unwrap();
    }
    let refused = Image::decode(&fs::read(image).unwrap()).unwrap().refused;
    Vec::from_iter(refused.into_iter().flat_map(|it| it.reasons)).join("\n")
}

#[test]
fn an_unknown_schedule_or_call_is_refused_and_never_guessed() {
    let cases = [
        (r"(for_static_init_4\(.*), i32 33,", "$1, i32 95,", "does not know (number 95)"),
        // Clang 23's schedule, in a loop that has a `distribute` half after all.
        (r"(for_static_init_4\(.*), i32 33,", "$1, i32 93,", "a form that ompzc does not know"),
        (r"(distribute_static_init_4\(.*), i32 92,", "$1, i32 94,", "does not know (number 94)"),
        ("__kmpc_for_static_fini", "__kmpc_for_static_end", "a form that ompzc does not know"),
        ("__kmpc_parallel_60", "__kmpc_parallel_61", "cannot have this OpenMP construct"),
        (
            "__kmpc_nvptx_teams_reduce_nowait_v2",
            "__kmpc_xteam",
            "cannot have this OpenMP construct",
        ),
    ];
    for (old, new, reason) in cases {
        let errors = link_errors_with(old, new);
        assert!(errors.contains(reason) && errors.contains("passes.c:"), "{new}: {errors}");
    }
}
