//! The devices that the layer can pose as.

#![forbid(unsafe_code)]

use opencl_sys::{CL_DEVICE_SVM_COARSE_GRAIN_BUFFER, CL_DEVICE_SVM_FINE_GRAIN_BUFFER};

/// Each is a GPU that cannot reach ordinary host memory.
pub struct Pose {
    pub name: &'static str,
    pub shares_ram: bool,
    /// 0 for an OpenCL 1.2 device.
    pub svm: u64,
    /// Intel's USM, unrestricted-size flag and vendor id.
    pub intel: bool,
    pub buffer_addresses: bool,
}

/// `CL_DEVICE_MAX_MEM_ALLOC_SIZE` of every pose.
pub const MAX_BLOCK_BYTES: u64 = 4 << 30;

const COARSE: u64 = CL_DEVICE_SVM_COARSE_GRAIN_BUFFER;
const FINE: u64 = COARSE | CL_DEVICE_SVM_FINE_GRAIN_BUFFER;
const DISCRETE: Pose = Pose {
    name: "discrete",
    shares_ram: false,
    svm: COARSE,
    intel: false,
    buffer_addresses: false,
};

pub static POSES: [Pose; 7] = [
    DISCRETE,
    Pose { name: "discrete-addresses", buffer_addresses: true, ..DISCRETE },
    Pose { name: "integrated", shares_ram: true, svm: FINE, ..DISCRETE },
    Pose { name: "integrated-coarse", shares_ram: true, ..DISCRETE },
    Pose { name: "intel", shares_ram: true, intel: true, ..DISCRETE },
    Pose { name: "intel-discrete", svm: FINE, intel: true, ..DISCRETE },
    Pose { name: "opencl-1.2", svm: 0, ..DISCRETE },
];
