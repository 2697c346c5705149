//! The OpenCL C grows with the source, and no faster, since a driver's build time follows it.

use super::devices::{one_of_each, passes_on, plain_and_posed};
use super::from_text;
use super::source::{Source, gpu_variant};
use ompzc_loader::opencl_image::Shape;
use ompzc_tests::{Driver, Program};

fn build(text: &str) -> Program {
    from_text(text, |build| build.flags(["-O2", "-g0"]).build())
}

/// Each function calls the one before it twice, so inlining them all doubles the code at each level.
fn call_tree(depth: usize, attribute: &str) -> Program {
    let head = |level| format!("{attribute} static double f{level}(double x, const double *t)");
    let mut text = head(0) + " { return x < 1 ? x * t[(int)(x * 7) & 7] + .3 : x * .37; }\n";
    for level in 1..=depth {
        let callee = format!("f{}", level - 1);
        text +=
            &format!("{} {{ return {callee}({callee}(x, t) + {level} * .01, t); }}\n", head(level));
    }
    build(&format!(
        "{text}int main(void) {{ double t[8] = {{1, .9, .8, .7, .6, .5, .4, .3}}, out[64];\n\
         #pragma omp target teams distribute parallel for map(out, t)\n\
         for (int i = 0; i < 64; i++) out[i] = f{depth}(i * .01, t);\n\
         for (int i = 0; i < 64; i++)\n\
           if (!(__builtin_fabs(out[i] - f{depth}(i * .01, t)) < 1e-6)) return 1; }}"
    ))
}

/// One target region with this many parallel regions, each of which reads what the last one wrote.
fn many_regions(count: usize) -> Program {
    let region = |number: usize| {
        let (to, from) = if number.is_multiple_of(2) { ("b", "a") } else { ("a", "b") };
        format!(
            "#pragma omp parallel for reduction(+ : sum)\n\
             for (int i = 0; i < n; i++) {to}[i] = {from}[n - 1 - i] + 1, sum += {number};\n"
        )
    };
    let regions: String = (1..=count).map(region).collect();
    build(&format!(
        "int main(int one, char **argv) {{ static double a[1000], b[1000]; double sum = 0;\n\
         int n = 999 + one;\n\
         #pragma omp target map(a, b, sum)\n\
         for (int pass = 0; pass < 2; pass++) {{\n{regions}}}\n\
         return sum != 1000 * {count} * ({count} + 1) || b[0] != 2 * {count}; }}"
    ))
}

fn source_bytes(program: &Program) -> usize {
    program.image().kernels[0].variants.iter().map(|variant| variant.source.len()).sum()
}

/// `large` has twice the source of `small`.
#[track_caller]
fn assert_grows_linearly(small: &Program, large: &Program) {
    let (small, large) = (source_bytes(small), source_bytes(large));
    assert!(large <= 3 * small, "{small} bytes became {large}");
}

#[test]
fn noinline_functions_stay_functions() {
    const NOINLINE: &str = "__attribute__((noinline))";
    let program = call_tree(12, NOINLINE);
    assert_grows_linearly(&call_tree(6, NOINLINE), &program);
    let image = program.image();
    for variant in &image.kernels[0].variants {
        let module = Source::of(&image, variant).through_clang(&["-O2", "-S", "-emit-llvm", "-o-"]);
        let functions = module.lines().filter(|line| line.starts_with("define ")).count();
        assert!(functions > 13, "the {:?} variant has {functions} functions", variant.shape);
    }
    passes_on(plain_and_posed(), &program, &[]);
}

#[test]
fn inlining_stops_before_the_code_explodes() {
    assert_grows_linearly(&call_tree(8, ""), &call_tree(16, ""));
}

#[test]
#[ignore = "scripts/test --full"]
fn many_parallel_regions_make_straight_code() {
    let program = many_regions(20);
    gpu_variant(&program.image().kernels[0], Shape::Spmd);
    assert_grows_linearly(&many_regions(10), &program);
    passes_on(one_of_each(), &program, &[]);
    // Its build would outlast any test if each region doubled it.
    let outcome = program.run().driver(Driver::DebianPocl).pose("discrete").finish();
    outcome.assert_passed().assert_ran_on("opencl", "opencl").assert_posed_as("discrete");
}
