//! Kernels that need more private memory or more parameters than a device has.

use super::devices::{Device, every_device, one_of_each, passes_on, plain_and_posed};
use super::{from_text, kernels};
use ompzc_loader::opencl_image::PORTABLE_PARAMETER_BYTES;
use ompzc_tests::{Driver, Program, drivers};

const POCL: Device = Device::Cpu(Driver::DebianPocl);

fn with_arrays_of(doubles: usize) -> Program {
    kernels("kernels/private_arrays.c").flags(["-O2".into(), format!("-DLENGTH={doubles}")]).build()
}

#[test]
fn private_arrays_fit_in_every_shape() {
    passes_on(plain_and_posed(), &with_arrays_of(500), &[]);
}

#[test]
fn huge_private_arrays_fit_in_every_shape() {
    passes_on(one_of_each(), &with_arrays_of(20_000), &[]);
}

/// Without a limit, glibc gives a thread only 2 MiB.
#[test]
fn private_arrays_fit_whatever_the_stack_limit() {
    let (small, large) = (with_arrays_of(81), with_arrays_of(500));
    for device in drivers().into_iter().map(Device::Cpu) {
        device.passes(&small, |run| run.args(["loop"]).stack_limit("unlimited"));
    }
    POCL.passes(&large, |run| run.args(["loop", "growing_regions"]).stack_limit("1048576"));
}

/// Each array and scalar has a weight of its own, so that no two can change places unnoticed.
fn with_parameters(arrays: usize, scalars: usize, reduces: bool) -> Program {
    const TYPES: [&str; 6] = ["char", "short", "int", "long", "float", "double"];
    let [mut declarations, mut maps, mut terms] = [const { String::new() }; 3];
    for k in 0..arrays {
        declarations += &format!("int a{k}[9] = {{[1 ... 8] = {k}}};\n");
        maps += &format!(", a{k}[1:8]");
        terms += &format!(" + {k} * a{k}[i + 1]");
    }
    for k in 0..scalars {
        declarations += &format!("{} s{k} = one + {};\n", TYPES[k % TYPES.len()], k % 100);
        terms += &format!(" + {k} * s{k}");
    }
    let (clause, step, sum) =
        if reduces { ("reduction(+ : sum)", ", sum += i", 28) } else { ("", "", 0) };
    let text = format!(
        "int main(int one, char **argv) {{\n{declarations}double out[8], sum = 0;\n\
         #pragma omp target teams distribute parallel for map(out{maps}) {clause}\n\
         for (int i = 0; i < 8; i++) out[i] = i{terms}{step};\n\
         for (int i = 0; i < 8; i++) if (out[i] != i{terms}) return 1;\n\
         return sum != {sum}; }}"
    );
    from_text(&text, |build| build.flags(["-O2", "-g0"]).build())
}

#[test]
#[ignore = "scripts/test --full"]
fn a_kernel_may_have_more_parameters_than_a_device_allows() {
    let cases = [
        (with_parameters(72, 200, true), every_device()),
        // With plain buffers each array takes an offset too, so these alone are over the limit.
        (with_parameters(72, 0, false), vec![Device::SimulatedGpu, Device::Posed]),
    ];
    for (program, devices) in cases {
        for device in devices {
            for range in device.passes(&program, |run| run).1 {
                assert!(8 * range.parameters <= PORTABLE_PARAMETER_BYTES, "{device:?}: {range:?}");
            }
        }
    }
}
