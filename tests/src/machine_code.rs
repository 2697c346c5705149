//! Compiles OpenCL C to the machine code of real GPUs, which no test here can run.
//!
//! AMD's route is the one that ROCm's driver takes. NVIDIA's has clang and libclc in the place of
//! its driver's front end, and its own assembler.

use crate::product::driver_prefix;
use crate::{repository, succeed};
use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::process::Command;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Gpu {
    /// AMD's MI300.
    Gfx942,
    /// NVIDIA's H100.
    Sm90,
}

pub const GPUS: [Gpu; 2] = [Gpu::Gfx942, Gpu::Sm90];

pub struct MachineCode {
    gpu: Gpu,
    /// NVIDIA's is disassembled only when it is read, since that takes longer than compiling.
    text: OnceCell<String>,
    cubin: Vec<u8>,
    /// The compiler's account of each kernel's resources.
    report: String,
}

fn tools() -> PathBuf {
    driver_prefix("gpu-tools")
}

impl Gpu {
    /// The error has the compiler's messages.
    pub fn compile(self, source: &str, options: &[String]) -> Result<MachineCode, String> {
        let folder = tempfile::tempdir().unwrap();
        let [input, assembly] = ["kernel.cl", "kernel.s"].map(|name| folder.path().join(name));
        std::fs::write(&input, source).unwrap();
        let mut clang = Command::new("clang-22");
        clang.args(["-cl-std=CL1.2", "-cl-fp32-correctly-rounded-divide-sqrt", "-O3", "-w", "-S"]);
        clang.args(self.target_options()).args(options).arg(input).arg("-o").arg(&assembly);
        messages_of(&mut clang)?;
        match self {
            Self::Gfx942 => Self::read_amdgcn(&assembly),
            Self::Sm90 => Self::assemble_ptx(&assembly),
        }
    }

    fn target_options(self) -> Vec<String> {
        let (tools, repository) = (tools(), repository().display());
        let tools = tools.display();
        let link = |library: &str| {
            ["-Xclang", "-mlink-builtin-bitcode", "-Xclang", library].map(str::to_owned)
        };
        match self {
            Self::Gfx942 => vec![
                "--target=amdgcn-amd-amdhsa".into(),
                "-mcpu=gfx942".into(),
                format!("--rocm-device-lib-path={tools}/lib/amdgcn/bitcode"),
            ],
            Self::Sm90 => "--target=nvptx64-nvidia-nvcl -march=sm_90 \
                           -Xclang -target-feature -Xclang +ptx80 \
                           -Xclang -cl-ext=+cl_khr_int64_base_atomics,+cl_khr_int64_extended_atomics"
                .split(' ')
                .map(str::to_owned)
                .chain(["-include".into(), format!("{repository}/tests/programs/gpu/nvptx.h")])
                .chain(link("/usr/lib/clc/nvptx64--nvidiacl.bc"))
                .chain(link(&format!("{tools}/nvvm/libdevice/libdevice.10.bc")))
                .collect(),
        }
    }

    fn read_amdgcn(assembly: &Path) -> Result<MachineCode, String> {
        let all = std::fs::read_to_string(assembly).unwrap();
        let (text, report) = all.split_once(".amdgpu_metadata").ok_or("it has no kernel")?;
        // The assembly is never linked, so this stands in for the linker's complaint.
        let mut calls = text.lines().filter_map(|line| line.split_once("@rel32@lo"));
        let is_undefined = |name: &&str| !text.contains(&format!("\n{name}:"));
        match calls.find_map(|(before, _)| before.rsplit(' ').next().filter(is_undefined)) {
            Some(name) => Err(format!("{name} is not defined")),
            None => Ok(MachineCode {
                gpu: Self::Gfx942,
                text: text.to_owned().into(),
                cubin: Vec::new(),
                report: report.into(),
            }),
        }
    }

    fn assemble_ptx(ptx: &Path) -> Result<MachineCode, String> {
        let (mut ptxas, binary) =
            (Command::new(tools().join("bin/ptxas")), ptx.with_extension("cubin"));
        let report = messages_of(ptxas.args(["-v", "-arch=sm_90", "-o"]).arg(&binary).arg(ptx))?;
        let cubin = std::fs::read(binary).unwrap();
        Ok(MachineCode { gpu: Self::Sm90, text: OnceCell::new(), cubin, report })
    }
}

fn messages_of(command: &mut Command) -> Result<String, String> {
    let output =
        command.output().unwrap_or_else(|cause| panic!("cannot start {command:?}: {cause}"));
    let messages = String::from_utf8_lossy(&output.stderr).into_owned();
    if output.status.success() { Ok(messages) } else { Err(messages) }
}

impl MachineCode {
    /// The assembly of every kernel and function.
    pub fn text(&self) -> &str {
        self.text.get_or_init(|| {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, &self.cubin).unwrap();
            succeed(Command::new(tools().join("bin/nvdisasm")).arg("-c").arg(file.path()))
        })
    }

    pub fn has_kernel(&self, name: &str) -> bool {
        self.report.contains(name)
    }

    /// Whether one line has all of `parts`.
    pub fn has_instruction(&self, parts: &[&str]) -> bool {
        self.text().lines().any(|line| parts.iter().all(|part| line.contains(part)))
    }

    /// One that publishes this work-group's writes to the others, and lets it see theirs.
    pub fn has_device_fence(&self) -> bool {
        match self.gpu {
            Gpu::Gfx942 => {
                self.has_instruction(&["buffer_wbl2", "sc1"])
                    && self.has_instruction(&["buffer_inv", "sc1"])
            }
            Gpu::Sm90 => self.has_instruction(&["MEMBAR", ".GPU"]),
        }
    }

    /// Those that each work-item of the kernel has for itself.
    pub fn registers(&self, kernel: &str) -> u32 {
        let (heading, label) = match self.gpu {
            Gpu::Gfx942 => (format!(" {kernel}.kd\n"), ".vgpr_count:"),
            Gpu::Sm90 => (format!("entry function '{kernel}'"), "Used "),
        };
        let after = self.report.split_once(&heading).and_then(|(_, rest)| rest.split_once(label));
        let count = after.and_then(|(_, rest)| rest.split_whitespace().next()?.parse().ok());
        count.unwrap_or_else(|| panic!("no registers of {kernel} in:\n{}", self.report))
    }
}
