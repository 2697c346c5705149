//! An image that an earlier release made still runs.

use super::devices::{one_of_each, plain_and_posed};
use ompzc_loader::binary::Binary;
use ompzc_loader::opencl_image::{Image, Shape};
use ompzc_tests::{Build, Compiler, Program, product_folder, succeed};
use std::process::Command;

const STORED: &[u8] = include_bytes!("../../stored/format-1/image.bin");
const EXPECTED: &str = "sums 1697941.5 50005000\ngroup 4950 2.0\ntable 4\n";

pub fn image() -> Image {
    Image::decode(STORED).unwrap()
}

/// Builds the image's source with plain clang, and a device linker that only hands `image` over.
fn linked_with(image: &[u8]) -> Program {
    const LINKER: &str = "#!/bin/sh\nwhile [ \"$1\" != -o ]; do shift || exit; done\n\
                          exec cp \"$(dirname \"$0\")/image\" \"$2\"\n";
    let folder = tempfile::tempdir().unwrap();
    let [draft, linker, copy] = ["draft", "ld.lld", "image"].map(|name| folder.path().join(name));
    std::fs::write(copy, image).unwrap();
    std::fs::write(&draft, LINKER).unwrap();
    succeed(Command::new("install").arg(draft).arg(linker));
    Build::new("tests/stored/format-1/program.c")
        .compiler(Compiler::HostOnly)
        .flags(["-g0", "-fopenmp", "-fopenmp-targets=amdgcn-amd-amdhsa", "-nogpulib"])
        .flags(["-Xopenmp-target", "-march=gfx90a", "-Xlinker"])
        .flags([format!("--device-compiler=amdgcn-amd-amdhsa=-B{}", folder.path().display())])
        .flags([format!("-L{}", product_folder().display())])
        .build()
}

/// The part of a kernel's name that clang makes from its source file's device and inode.
fn file_prefix(kernel: &str) -> String {
    kernel.split_inclusive('_').take(6).collect()
}

/// The stored image with its kernels renamed. `Image::encode` would write the migrated tables.
fn renamed(prefix: &str) -> Vec<u8> {
    let tables_bytes = u64::from_le_bytes(STORED[16..24].try_into().unwrap());
    let (tables, data) = STORED[32..].split_at(tables_bytes as usize);
    let stored_prefix = file_prefix(&image().kernels[0].name);
    let tables = std::str::from_utf8(tables).unwrap().replace(&stored_prefix, prefix);
    let lengths = [tables.len(), data.len()].map(|len| (len as u64).to_le_bytes());
    let checked = [&lengths[0], &lengths[1], tables.as_bytes(), data].concat();
    [&STORED[..12], &crc32fast::hash(&checked).to_le_bytes(), &checked].concat()
}

/// The source is another file in each checkout, so a first build finds what its kernels are called.
fn executable() -> Program {
    let draft = std::fs::read(linked_with(STORED).path).unwrap();
    let entries = Binary::parse(&draft).unwrap().entries;
    let kernel = entries.iter().find(|entry| entry.name.starts_with("__omp_offloading_")).unwrap();
    linked_with(&renamed(&file_prefix(&kernel.name)))
}

#[test]
fn a_stored_image_of_format_1_runs_everywhere() {
    let program = executable();
    let image = program.image();
    assert_eq!(image.version, 1);
    let shapes: Vec<_> = image.kernels[0].variants.iter().map(|variant| variant.shape).collect();
    assert_eq!(shapes, [Shape::Solo, Shape::Flat, Shape::Group]);
    for device in plain_and_posed() {
        assert_eq!(device.passes(&program, |run| run).0.stdout, EXPECTED, "{device:?}");
    }
    // Its teams have room for 256 threads, and it asks for 1024.
    for device in one_of_each() {
        let outcome = device.run(&program).args(["wide"]).finish();
        device.assert_was_chosen(outcome.assert_ran_on("opencl", "opencl"));
        outcome.assert_warned(&["1024", "256"]);
        assert_eq!(outcome.stdout, EXPECTED.replace("4950", "32640"));
    }
}
