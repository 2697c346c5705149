//! What AMD's and NVIDIA's compilers make of the variants that a GPU gets.

use super::devices::Device;
use super::source::{Source, gpu_variant, region_of};
use super::{format_1, kernels, optimised};
use ompzc_loader::opencl_image::{Image, Kernel, Shape, Variant};
use ompzc_tests::machine_code::{GPUS, Gpu, MachineCode};
use ompzc_tests::{Build, Compiler, Driver, Outcome, Run, repository, succeed};
use std::path::Path;
use std::process::Command;

/// The most that a kernel may cost, as a multiple of a hand-written one.
const MAX_RATIO: f64 = 1.5;

fn compile(gpu: Gpu, source: &Source, name: &str) -> MachineCode {
    gpu.compile(&source.text, &source.options)
        .unwrap_or_else(|messages| panic!("{name} does not compile for {gpu:?}:\n{messages}"))
}

/// Compiles each variant of the kernel that a GPU can get, for each GPU.
fn check_each(image: &Image, kernel: &Kernel, check: impl Fn(Gpu, &Variant, &MachineCode) -> bool) {
    let variants: Vec<_> = kernel.variants.iter().filter(|it| it.suits(false)).collect();
    assert!(!variants.is_empty(), "{} has no variant for a GPU", kernel.name);
    for variant in variants {
        let name = format!("the {} variant of {}", variant.shape.name(), kernel.name);
        for gpu in GPUS {
            let code = compile(gpu, &Source::of(image, variant), &name);
            assert!(check(gpu, variant, &code), "{name}, for {gpu:?}:\n{}", code.text());
        }
    }
}

/// Also checks that a reduction across teams has its second kernel, which takes the place of a fence.
fn assert_all_compile(programs: &[&str]) {
    for image in programs.iter().map(|name| optimised(name).image()) {
        for kernel in image.kernels.iter().chain(&image.constructor) {
            check_each(&image, kernel, |_, variant, code| {
                code.has_kernel(&variant.entries().main)
                    && code.has_kernel(&variant.entries().finish) == variant.reduces_across_teams()
                    && (!variant.fences || code.has_device_fence())
            });
        }
    }
}

#[test]
#[ignore = "scripts/test --full"]
fn loops_and_reductions_compile() {
    assert_all_compile(&["loops.c", "nests.c", "reductions.c", "bounds.cpp"]);
}

#[test]
#[ignore = "scripts/test --full"]
fn teams_compile() {
    assert_all_compile(&["teams.c", "spmd.c", "stops.c", "atomics.c", "native_atomics.c"]);
}

#[test]
#[ignore = "scripts/test --full"]
fn functions_and_libraries_compile() {
    assert_all_compile(&["functions.c", "objects.c", "classes.cpp", "library.c", "printing.c"]);
}

#[test]
#[ignore = "scripts/test --full"]
fn recursion_the_heap_and_the_clock_compile() {
    assert_all_compile(&["recursion.c", "heap.cpp", "number_types.c", "ordering.c", "clock.c"]);
}

#[test]
fn a_fence_of_device_scope_lies_wherever_teams_pass_data() {
    let image = optimised("between_teams.c").image();
    for function in ["critical", "lock", "flush", "seq_cst", "acq_rel"] {
        check_each(&image, region_of(&image, function), |_, variant, code| {
            variant.fences && code.has_device_fence()
        });
    }
}

#[test]
fn a_reduction_across_teams_has_a_second_kernel_and_no_fence() {
    let image = optimised("geometry.c").image();
    for function in ["reduction", "reduction_of_teams"] {
        check_each(&image, region_of(&image, function), |_, variant, code| {
            code.has_kernel(&variant.entries().finish) && !code.has_device_fence()
        });
    }
}

#[test]
fn the_plugins_header_gives_format_1_its_fence() {
    let image = format_1::image();
    for function in ["across_teams", "solo"] {
        check_each(&image, region_of(&image, function), |_, _, code| code.has_device_fence());
    }
    let variant = gpu_variant(region_of(&image, "across_teams"), Shape::Group);
    let bare = Source { text: image.prelude.clone() + &variant.source, options: Vec::new() };
    assert!(GPUS.iter().all(|&gpu| !compile(gpu, &bare, "format 1").has_device_fence()));
}

#[test]
fn floating_point_atomic_adds_are_single_instructions() {
    let image = optimised("native_atomics.c").image();
    check_each(&image, region_of(&image, "float_adds"), |gpu, _, code| {
        let ([single, double], compare_and_swap) = match gpu {
            Gpu::Gfx942 => (["_atomic_add_f32", "_atomic_add_f64"], "cmpswap"),
            Gpu::Sm90 => ([".E.ADD.F32", ".E.ADD.F64"], ".CAS"),
        };
        let has = |name| code.has_instruction(&[name]);
        has(single) && has(double) && !has(compare_and_swap)
    });
}

#[test]
fn atomic_reads_are_loads() {
    let image = optimised("atomic_reads.c").image();
    check_each(&image, region_of(&image, "reads"), |_, _, code| {
        let writes = ["global_atomic_", "flat_atomic_", " ATOM", " REDG", " RED."];
        !writes.iter().any(|name| code.has_instruction(&[name]))
    });
}

/// Builds the Oclgrind plugin that counts warp instructions.
fn build_counter(path: &Path) {
    let mut compiler = Command::new("g++");
    compiler.args(["-O1", "-shared", "-fPIC", "-fno-rtti", "-I/usr/lib/llvm-14/include"]);
    compiler.arg(repository().join("tests/programs/gpu/warps.cpp")).arg("-loclgrind");
    succeed(compiler.arg("-o").arg(path));
}

fn counted<'a>(run: Run<'a>, counter: &Path, problem: &str) -> Run<'a> {
    run.args([problem]).env("OCLGRIND_PLUGINS", counter).env("OCLGRIND_COMPUTE_UNITS", "1")
}

/// Of all the launches of a run.
fn warp_instructions(outcome: &Outcome) -> u32 {
    let counts = outcome.stdout.lines().filter_map(|line| line.strip_prefix("warp instructions "));
    let total = counts.map(|count| count.parse::<u32>().unwrap()).sum();
    assert!(total > 0, "the plugin counted nothing{}", outcome.context());
    total
}

/// `cargo test -- --nocapture cost_little` shows the figures.
#[test]
#[ignore = "scripts/test --full"]
fn dot_and_the_sparse_product_cost_little_more_than_by_hand() {
    let ours = kernels("gpu/openmp.c").flags(["-O2", "-g0"]).build();
    let by_hand =
        Build::new("gpu/by_hand.c").compiler(Compiler::HostOnly).flags(["-lOpenCL"]).build();
    let text = include_str!("../../programs/gpu/by_hand.cl").to_owned();
    let theirs = Source { text, options: Vec::new() };
    let (image, counter) = (ours.image(), ours.folder().join("libwarps.so"));
    build_counter(&counter);

    let mut figures = Vec::new();
    for problem in ["dot", "spmv"] {
        let (outcome, ranges) =
            Device::SimulatedGpu.passes(&ours, |run| counted(run, &counter, problem));
        let peer = counted(by_hand.run().driver(Driver::Oclgrind), &counter, problem)
            .finish_without_launcher();
        let counts = [&outcome, peer.assert_passed()].map(warp_instructions);
        figures.push((format!("{problem}, warp instructions"), counts));

        assert!(ranges[0].has_threads(), "{problem}: {ranges:?}");
        let variant = gpu_variant(region_of(&image, problem), Shape::Spmd);
        let source = Source::for_threads(&image, variant, ranges[0].group_size());
        for gpu in GPUS {
            let registers = [
                compile(gpu, &source, problem).registers(&variant.entries().main),
                compile(gpu, &theirs, problem).registers(&format!("by_hand_{problem}")),
            ];
            figures.push((format!("{problem}, registers on {gpu:?}"), registers));
        }
    }
    let ratio = |[ours, theirs]: [u32; 2]| f64::from(ours) / f64::from(theirs);
    for (name, counts @ [ours, theirs]) in &figures {
        println!("{name}: {ours} against {theirs} by hand, {:.2} times", ratio(*counts));
    }
    assert!(figures.iter().all(|&(_, counts)| ratio(counts) <= MAX_RATIO));
}
