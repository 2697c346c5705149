//! Takes out the options that choose and tune another compiler's offload target.

use super::arguments::{Argument, matches};
use ompzc_linker::{ARCHITECTURE, TRIPLE};

pub const NATIVE_TRIPLE: &str = "x86_64-pc-linux-gnu";
const TARGET_LISTS: &[&str] = &["-fopenmp-targets=*", "--offload-targets=*"];
const NATIVE_TRIPLES: &[&str] = &["x86_64*"];
#[rustfmt::skip]
const DROPPED: &[&str] = &[
    // clang
    "--offload-arch=*", "--no-offload-arch=*", "--offload=*", "--offload-compress*",
    "-foffload-lto*", "-fno-offload-lto", "-fopenmp-target-*", "-fopenmp=libgomp", "-gpulibc",
    "-fgpu-*", "-fno-gpu-*", "--libomptarget-*", "-lomptarget-*", "-lomptarget.devicertl",
    // clang, for NVIDIA
    "-march=sm_*", "-mcpu=sm_*", "--cuda-gpu-arch=*", "--cuda-path*", "--cuda-feature=*",
    "--cuda-include-ptx=*", "--no-cuda-*", "--cuda-noopt-device-debug", "--ptxas-path=*", "-fcuda-*",
    "-fno-cuda-*", "-fopenmp-cuda-*", "-fno-openmp-cuda-*", "-Xcuda-*",
    // clang and AOMP, for AMD
    "-march=gfx*", "-mcpu=gfx*", "--amdgpu-target=*", "--rocm-*", "--hip-path=*", "-mamdgpu-*",
    "-mno-amdgpu-*", "-munsafe-fp-atomics", "-mno-unsafe-fp-atomics", "-mwavefrontsize64",
    "-mno-wavefrontsize64", "-mcumode", "-mno-cumode", "-mxnack", "-mno-xnack",
    "-mcode-object-version=*", "-fopenmp-gpu-threads-per-team=*", "-fno-openmp-target-*",
    // Intel
    "-fiopenmp", "-fiopenmp-simd", "-qopenmp", "-qopenmp-simd", "-qopenmp-offload*", "-qnextgen",
    "-fopenmp-device-*", "-fopenmp-max-parallel-link-jobs=*", "-ftarget-*", "-Xopenmp-target-*", "-Xs",
    // NVIDIA
    "-mp", "-mp=*", "-gpu=*", "-target=gpu", "-Minfo*", "-Mneginfo*", "-Xptxas*", "-Xnvlink*",
    "-gencode*", "--generate-code*", "-arch=sm_*", "--gpu-architecture=*", "--ptxas-options=*",
    "-maxrregcount=*", "--maxrregcount=*",
    // GCC and IBM
    "-foffload=*", "-foffload-options=*", "-foffload-abi=*", "-qsmp=omp", "-qoffload", "-qtgtarch=*",
];
/// Whatever processor they name, it is not ours.
const PROCESSORS: &[&str] = &["-march=*", "-mcpu=*"];
/// What still makes sense of the options that were meant for another target.
const PORTABLE: &[&str] = &["-D*", "-U*", "-I*", "-O*", "-ffast-math"];
/// With these in `-gpu=`, kernels may use host memory that nothing has mapped.
const UNIFIED_MEMORY: &[&str] = &["managed", "unified", "mem:managed", "mem:unified*"];

/// Whether a list of targets names the host's own processor.
pub fn asks_for_native(argument: &Argument) -> bool {
    argument.is(TARGET_LISTS) && lists(argument, NATIVE_TRIPLES)
}

/// What clang gets in the argument's place.
pub fn replace(argument: Argument) -> Option<Argument> {
    if argument.is(&["-gpu=*"]) && lists(&argument, UNIFIED_MEMORY) {
        return Some(Argument::flag("-fopenmp-force-usm"));
    }
    if argument.is(TARGET_LISTS) || argument.is(DROPPED) {
        return None;
    }
    let name = argument.name();
    let after = |prefix| Some(name.strip_prefix(prefix)?.trim_start_matches(['=', '-']));
    let is_ours = |target| matches(target, &["", "device", "amdgcn*", ARCHITECTURE]);
    if let Some(target) = after("-Xoffload-linker") {
        return (is_ours(target) || matches(target, NATIVE_TRIPLES)).then_some(argument);
    }
    let (Some(target), Some(value)) =
        (after("-Xopenmp-target").or_else(|| after("-Xarch_")), argument.value())
    else {
        return Some(argument);
    };
    let option = value.to_string_lossy();
    if target == "host" || matches(target, NATIVE_TRIPLES) {
        Some(argument)
    } else if matches(&option, DROPPED) || matches(&option, PROCESSORS) {
        None
    } else if is_ours(target) && name.starts_with("-Xarch_") {
        Some(argument)
    } else {
        (is_ours(target) || matches(&option, PORTABLE))
            .then(|| Argument::with_value(format!("-Xopenmp-target={TRIPLE}"), value))
    }
}

/// Whether the list after the option's `=` has one of these.
fn lists(argument: &Argument, patterns: &[&str]) -> bool {
    let name = argument.name();
    name.split_once('=').is_some_and(|(_, list)| list.split(',').any(|it| matches(it, patterns)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cc::arguments::parse;

    fn replaced(line: &str) -> String {
        let kept: Vec<_> = parse(line.split(' ').map(Into::into).collect())
            .into_iter()
            .flat_map(replace)
            .collect();
        let words: Vec<_> = kept.iter().flat_map(Argument::words).collect();
        words.join(" ".as_ref()).to_string_lossy().into_owned()
    }

    #[test]
    fn the_hosts_options_and_other_options_values_stay() {
        for line in [
            "-march=native -mpopcnt -fopenmp-version=51 -fopenmp=libomp a.c",
            "-o -mp -Xlinker -gpu=cc80 -Xarch_host -march=znver3 -Xarch_device -DX",
            "-Xopenmp-target=x86_64-pc-linux-gnu -march=native -Xoffload-linker more.bc",
        ] {
            assert_eq!(replaced(line), line);
        }
    }

    #[test]
    fn what_means_something_here_is_carried_over() {
        let ours = format!("-Xopenmp-target={TRIPLE}");
        for (line, expected) in [
            ("-Xopenmp-target=nvptx64 -DX -Xarch_sm_80 -mptx", format!("{ours} -DX")),
            ("-Xopenmp-target -fno-builtin -Xptxas=-v a.c", format!("{ours} -fno-builtin a.c")),
            ("-gpu=cc90,mem:unified -gpu=nomanaged", "-fopenmp-force-usm".into()),
        ] {
            assert_eq!(replaced(line), expected);
        }
    }
}
