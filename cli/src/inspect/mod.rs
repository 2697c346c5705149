//! `ompzc inspect`.

mod kernel;

use anyhow::{Context, Result, bail};
use ompzc_loader::binary::Binary;
use ompzc_loader::container::Container;
use ompzc_loader::elf_image::{ElfImage, SymbolKind};
use ompzc_loader::entry::{EntryKind, REFERENCE_SUFFIX, Requirements, requirements};
use ompzc_loader::format::ImageFormat;
use ompzc_loader::opencl_image::{Devices, Image};
use ompzc_report::{demangled, kernel_source};
use std::io::Write;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    /// An executable, shared library or object file that was built for offloading
    binary: PathBuf,
    /// Print the OpenCL C of its opencl image instead
    #[arg(long)]
    source: bool,
    /// Explain one kernel's shapes and loops; with --source, print its OpenCL C alone
    #[arg(long, value_name = "FILE:LINE")]
    kernel: Option<String>,
}

pub fn inspect(arguments: &Arguments, out: &mut impl Write) -> Result<()> {
    let path = arguments.binary.display();
    let bytes = std::fs::read(&arguments.binary).with_context(|| format!("cannot read {path}"))?;
    let binary = Binary::parse(&bytes).with_context(|| format!("cannot inspect {path}"))?;
    if binary.containers.is_empty() {
        bail!(
            "{path} has no device image; build it with `ompzc cc`, or with clang's -fopenmp-targets"
        );
    }
    if arguments.source || arguments.kernel.is_some() {
        let mut images = binary.containers.iter().map(|container| container.image);
        let image = images.find(|image| ImageFormat::of(image) == ImageFormat::OpenCl);
        let image = image
            .with_context(|| format!("{path} has no opencl image; link it with `ompzc cc`"))?;
        let mut image = Image::decode(image).with_context(|| format!("cannot inspect {path}"))?;
        if let Some(place) = &arguments.kernel {
            kernel::keep_only(&mut image, place)?;
        }
        return match arguments.source {
            true => print_source(&image, out),
            false => image.kernels.iter().try_for_each(|it| kernel::explain(it, out)),
        };
    }
    writeln!(out, "{path}")?;
    if let Some(soname) = binary.runtime {
        writeln!(out, "  links to {soname}")?;
    }
    if requirements(&binary.entries).contains(Requirements::UNIFIED_SHARED_MEMORY) {
        writeln!(out, "  requires unified_shared_memory")?;
    }
    for entry in binary.entries.iter().filter(|it| it.kind == EntryKind::IndirectFunction) {
        writeln!(out, "  indirect function {}", entry.name)?;
    }
    for (index, container) in binary.containers.iter().enumerate() {
        write!(out, "\nimage {index}: ")?;
        describe(container, binary.entries.is_empty(), out)
            .with_context(|| format!("image {index} of {path} is damaged"))?;
    }
    Ok(())
}

fn describe(container: &Container<'_>, is_object: bool, out: &mut impl Write) -> Result<()> {
    let Container { triple, image, .. } = container;
    let bytes = image.len();
    match ImageFormat::of(image) {
        ImageFormat::Native => {
            writeln!(out, "native, {triple}, {bytes} bytes")?;
            match ElfImage::parse(image) {
                Err(ompzc_loader::Error::NotSharedObject) => writeln!(out, "  not linked yet")?,
                parsed => describe_native(&parsed?, out)?,
            }
        }
        ImageFormat::OpenCl => {
            writeln!(out, "opencl, {bytes} bytes")?;
            describe_opencl(&Image::decode(image)?, out)?;
        }
        ImageFormat::Foreign(what) if is_object && *triple == ompzc_linker::TRIPLE => {
            writeln!(out, "{what}, {triple}, {bytes} bytes\n  not linked yet")?;
        }
        ImageFormat::Foreign(what) => {
            writeln!(out, "{what}, {triple}, {bytes} bytes; ompzc does not run this")?;
        }
        ImageFormat::Unknown => {
            writeln!(out, "{triple}, {bytes} bytes")?;
            bail!("it is of no known kind");
        }
    }
    Ok(())
}

fn describe_native(image: &ElfImage, out: &mut impl Write) -> Result<()> {
    for kernel in image.kernels() {
        writeln!(out, "  kernel {}", kernel_line(kernel))?;
    }
    for (name, symbol) in image.globals() {
        writeln!(
            out,
            "  global {}",
            global_line(name, symbol.bytes, symbol.kind == SymbolKind::ReadOnlyVariable)
        )?;
    }
    Ok(())
}

fn describe_opencl(image: &Image, out: &mut impl Write) -> Result<()> {
    for kernel in &image.kernels {
        let mut shapes: Vec<_> =
            kernel.variants.iter().map(|variant| variant.shape.name()).collect();
        shapes.dedup();
        writeln!(out, "  kernel {}: {}", kernel_line(&kernel.name), shapes.join(", "))?;
    }
    for region in &image.refused {
        writeln!(out, "  region {}: {}", kernel_line(&region.name), region.summary())?;
    }
    for variable in &image.globals.variables {
        writeln!(
            out,
            "  global {}",
            global_line(&variable.name, variable.bytes, variable.read_only)
        )?;
    }
    Ok(())
}

/// A driver gets the plugin's header, the prelude and one variant at a time.
fn print_source(image: &Image, out: &mut impl Write) -> Result<()> {
    const VENDOR_HEADER: &str = include_str!("../../../plugin-opencl/src/kernels/vendor.cl");
    write!(out, "// ---- prelude\n{VENDOR_HEADER}\n{}", image.prelude)?;
    for kernel in image.kernels.iter().chain(&image.constructor) {
        for variant in &kernel.variants {
            let (shape, name) = (variant.shape.name(), kernel_line(&kernel.name));
            let devices = match variant.devices {
                Devices::All => "",
                Devices::Cpus => ", for CPUs",
                Devices::Gpus => ", for GPUs",
            };
            write!(
                out,
                "\n// ---- {shape} variant of {}{devices}\n{}",
                name.escape_debug(),
                variant.source
            )?;
        }
    }
    Ok(())
}

fn kernel_line(name: &str) -> String {
    let place = kernel_source(name).map(|(function, line)| format!(" ({function}, line {line})"));
    format!("{name}{}", place.unwrap_or_default())
}

fn global_line(name: &str, bytes: u64, read_only: bool) -> String {
    match name.strip_suffix(REFERENCE_SUFFIX) {
        Some(variable) => format!("{}, reached through a pointer", demangled(variable)),
        None => {
            format!("{}, {bytes} bytes{}", demangled(name), if read_only { ", const" } else { "" })
        }
    }
}
