//! The OpenCL C of an image's variants, as a driver gets it.

use ompzc_loader::opencl_image::{Image, Kernel, Shape, THREADS_MACRO, Variant};
use ompzc_report::kernel_source;
use ompzc_tests::{Program, repository, succeed};
use std::process::Command;

/// A variant's whole text, and the macros that it must be built with.
pub struct Source {
    pub text: String,
    pub options: Vec<String>,
}

impl Source {
    pub fn of(image: &Image, variant: &Variant) -> Self {
        Self::for_threads(image, variant, 128)
    }

    pub fn for_threads(image: &Image, variant: &Variant, threads: u64) -> Self {
        let header = repository().join("plugin-opencl/src/kernels/vendor.cl");
        let header = std::fs::read_to_string(header).unwrap();
        let size = variant.has_fixed_threads.then(|| format!("-D{THREADS_MACRO}={threads}"));
        let format = (image.version == 1).then(|| "-DOMPZC_FORMAT_1".to_owned());
        let text = [header.as_str(), &image.prelude, &variant.source].concat();
        Self { text, options: size.into_iter().chain(format).collect() }
    }

    /// What clang prints for it as portable OpenCL C 1.2, given these arguments.
    pub fn through_clang(&self, arguments: &[&str]) -> String {
        let file = tempfile::Builder::new().suffix(".cl").tempfile().unwrap();
        std::fs::write(&file, &self.text).unwrap();
        let mut clang = Command::new("clang-22");
        clang.args(["--target=spir64", "-cl-std=CL1.2"]).args(&self.options).args(arguments);
        succeed(clang.arg(file.path()))
    }
}

/// The one target region of a function.
#[track_caller]
pub fn region_of<'a>(image: &'a Image, function: &str) -> &'a Kernel {
    let is_in_it = |it: &&Kernel| kernel_source(&it.name).is_some_and(|(name, _)| name == function);
    let found: Vec<_> = image.kernels.iter().filter(is_in_it).collect();
    assert_eq!(found.len(), 1, "the regions of {function}");
    found[0]
}

#[track_caller]
pub fn gpu_variant(kernel: &Kernel, shape: Shape) -> &Variant {
    kernel.variant(shape, false).unwrap_or_else(|| panic!("{} is not {shape:?}", kernel.name))
}

/// Every variant, including those that no device here would choose.
pub fn assert_is_opencl_1_2(program: &Program) {
    let image = program.image();
    for variant in image.kernels.iter().chain(&image.constructor).flat_map(|it| &it.variants) {
        Source::of(&image, variant).through_clang(&["-pedantic-errors", "-fsyntax-only"]);
    }
}
