//! The devices that the layer can pose as. The rules of each come from its driver's source, or for
//! NVIDIA and Arm from their documents.

#![forbid(unsafe_code)]

use opencl_sys::{CL_DEVICE_SVM_COARSE_GRAIN_BUFFER, CL_DEVICE_SVM_FINE_GRAIN_BUFFER};

pub struct Pose {
    pub name: &'static str,
    /// What follows that in the device's name.
    pub target_id: &'static str,
    /// The platform's name, if not the driver's own.
    pub platform: Option<&'static str>,
    pub vendor_id: u32,
    pub pci_bus: Option<u32>,
    pub shares_ram: bool,
    /// Its kernels can use any host address, though no query says so.
    pub reaches_host: bool,
    /// 0 for an OpenCL 1.2 device.
    pub svm: u64,
    pub buffer_addresses: bool,
    pub imports: Imports,
    /// A map of a copied import fetches the device's bytes, even one that says it will overwrite them.
    pub ignores_invalidation: bool,
    /// The `CL_DEVICE_MAX_MEM_ALLOC_SIZE` that it keeps to. Without one it says a quarter of its
    /// memory, and gives more.
    pub max_block_bytes: Option<u64>,
    /// A launch fails if an SVM argument is not the driver's own memory.
    pub checks_svm_pointers: bool,
    pub refuses_empty_lists: bool,
    pub lacks: &'static [&'static str],
}

/// What becomes of a buffer over the host's memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Imports {
    /// It is shared if its address and size are multiples of these, and otherwise copied in silence.
    Shared {
        address: u64,
        size: u64,
    },
    Copied,
    /// It is copied, and `clImportMemoryARM` shares.
    Arm,
}

impl Pose {
    /// It has Intel's USM and unrestricted-size flag.
    pub fn is_intel(&self) -> bool {
        self.vendor_id == INTEL.vendor_id
    }
}

pub const DOUBLE: &str = "cl_khr_fp64";
pub const LONG_ATOMICS: &str = "cl_khr_int64_base_atomics";

const COARSE: u64 = CL_DEVICE_SVM_COARSE_GRAIN_BUFFER;
const FINE: u64 = COARSE | CL_DEVICE_SVM_FINE_GRAIN_BUFFER;
const DISCRETE: Pose = Pose {
    name: "discrete",
    target_id: "",
    platform: None,
    vendor_id: 0,
    pci_bus: None,
    shares_ram: false,
    reaches_host: false,
    svm: COARSE,
    buffer_addresses: false,
    imports: Imports::Copied,
    ignores_invalidation: false,
    max_block_bytes: Some(4 << 30),
    checks_svm_pointers: false,
    refuses_empty_lists: false,
    lacks: &[],
};
/// By ROCm's rule for imports.
const INTEGRATED: Pose = Pose {
    name: "integrated",
    shares_ram: true,
    svm: FINE,
    imports: Imports::Shared { address: 1, size: 1 },
    ..DISCRETE
};
/// By radeonsi's.
const INTEGRATED_COARSE: Pose = Pose {
    name: "integrated-coarse",
    svm: COARSE,
    imports: Imports::Shared { address: 4096, size: 1 },
    ignores_invalidation: true,
    ..INTEGRATED
};
const INTEL: Pose = Pose {
    name: "intel",
    vendor_id: 0x8086,
    shares_ram: true,
    imports: Imports::Shared { address: 64, size: 64 },
    ..DISCRETE
};
const ROCM: Pose = Pose {
    name: "rocm",
    platform: Some("AMD Accelerated Parallel Processing"),
    vendor_id: 0x1002,
    pci_bus: Some(4),
    refuses_empty_lists: true,
    ..INTEGRATED
};
const MI300A: Pose =
    Pose { name: "mi300a", target_id: " gfx942:sramecc+:xnack+", reaches_host: true, ..ROCM };
const NVIDIA: Pose = Pose {
    name: "nvidia",
    vendor_id: 0x10DE,
    max_block_bytes: None,
    checks_svm_pointers: true,
    ..DISCRETE
};

pub static POSES: &[Pose] = &[
    DISCRETE,
    Pose { name: "discrete-addresses", buffer_addresses: true, ..DISCRETE },
    Pose { name: "opencl-1.2", svm: 0, ..DISCRETE },
    INTEGRATED,
    INTEGRATED_COARSE,
    INTEL,
    Pose {
        name: "intel-discrete",
        svm: FINE,
        shares_ram: false,
        imports: Imports::Copied,
        ..INTEL
    },
    Pose { name: "iris-xe", lacks: &[DOUBLE], ..INTEL },
    MI300A,
    Pose { name: "mi300a-no-xnack", target_id: " gfx942:sramecc+:xnack-", ..ROCM },
    Pose { name: "mi250x", target_id: " gfx90a:sramecc+:xnack+", shares_ram: false, ..MI300A },
    NVIDIA,
    Pose { name: "nvidia-hmm", reaches_host: true, ..NVIDIA },
    Pose {
        name: "rusticl",
        platform: Some("rusticl"),
        vendor_id: ROCM.vendor_id,
        pci_bus: ROCM.pci_bus,
        buffer_addresses: true,
        max_block_bytes: Some((2 << 30) - 1),
        lacks: &[LONG_ATOMICS],
        ..INTEGRATED_COARSE
    },
    Pose {
        name: "mali",
        vendor_id: 0x13B5,
        imports: Imports::Arm,
        checks_svm_pointers: true,
        lacks: &[DOUBLE],
        ..INTEGRATED_COARSE
    },
];
