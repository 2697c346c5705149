//! What a device does better than OpenCL C 1.2 can say, and the build options by which `vendor.cl`
//! learns of it.

use crate::error::DriverResult;
use ompzc_loader::opencl_image::{Shape, Variant};
use ompzc_plugin_api::Result;
use opencl_sys as cl;
use opencl3::device::Device;

/// Goes before an image's prelude.
pub const HEADER: &str = include_str!("vendor.cl");

const QUERY: &str = "clGetDeviceInfo";
const CL_DEVICE_SINGLE_FP_ATOMIC_CAPABILITIES_EXT: u32 = 0x4231;
const CL_DEVICE_DOUBLE_FP_ATOMIC_CAPABILITIES_EXT: u32 = 0x4232;
const CL_DEVICE_SUB_GROUP_SIZES_INTEL: u32 = 0x4108;
/// What the names of the header's atomics start with.
const ATOMIC_PREFIX: &str = "ompzc_atomic_";

/// How a device's compiler spells fences and atomics of device scope.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Dialect {
    /// It cannot.
    #[default]
    Portable,
    /// Inline PTX, for a GPU of this major compute capability.
    Nvidia(u32),
    /// Clang's builtins, for a GPU whose wavefronts have this many lanes.
    Amd(u32),
    /// The atomics of this version of OpenCL C.
    Standard(&'static str),
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Vendor {
    pub dialect: Dialect,
    /// It follows the memory model of OpenCL 2.0, in which a load is not torn by an atomic.
    loads_beside_atomics: bool,
    /// The capability bits of `cl_ext_float_atomics`, for `float` and for `double`.
    float_atomics: [u64; 2],
    /// A size of sub-group that a kernel can require.
    sub_group_size: Option<u64>,
}

impl Vendor {
    pub fn query(device: &Device, is_cpu: bool, has: impl Fn(&str) -> bool) -> Result<Self> {
        let version = major_version(&device.version().during(QUERY)?);
        let dialect = if has("cl_nv_pragma_unroll") {
            Dialect::Nvidia(device.compute_capability_major_nv().during(QUERY)?)
        } else if has("cl_amd_device_attribute_query") && !is_cpu {
            Dialect::Amd(device.wavefront_width_amd().during(QUERY)?)
        } else {
            standard_dialect(device, version)?
        };
        let mut vendor = Self { dialect, loads_beside_atomics: version >= 2, ..Self::default() };
        // A CPU has no instructions for these, so the prelude's loops are as good.
        if is_cpu || !matches!(dialect, Dialect::Standard(_)) {
            return Ok(vendor);
        }
        if has("cl_ext_float_atomics") {
            vendor.float_atomics = [
                CL_DEVICE_SINGLE_FP_ATOMIC_CAPABILITIES_EXT,
                CL_DEVICE_DOUBLE_FP_ATOMIC_CAPABILITIES_EXT,
            ]
            .map(|name| numbers(device, name).first().copied().unwrap_or(0));
        }
        if has("cl_intel_subgroups") && has("cl_intel_required_subgroup_size") {
            let sizes = numbers(device, CL_DEVICE_SUB_GROUP_SIZES_INTEL);
            // Every Intel GPU has 16, which leaves a work-item twice the registers of 32.
            vendor.sub_group_size = [16, 32, 8].into_iter().find(|size| sizes.contains(size));
        }
        Ok(vendor)
    }

    pub fn has_device_fence(&self) -> bool {
        self.dialect != Dialect::Portable
    }

    pub fn warp(&self) -> u64 {
        if let Dialect::Amd(lanes) = self.dialect { lanes.max(1).into() } else { 32 }
    }

    /// The language and macros for a variant. `fences` says whether it will call `ompzc_fence`.
    pub fn options(&self, variant: &Variant, fences: bool) -> Vec<String> {
        let [float, double] = self.float_atomics;
        let has_atomics = float | double != 0 && variant.source.contains(ATOMIC_PREFIX);
        let mut options = match self.dialect {
            // Drivers are best tested with 1.2, so only a program that gains gets a later language.
            Dialect::Standard(language) if fences || has_atomics || variant.reads_clock => vec![
                format!("-cl-std={language} -cl-uniform-work-group-size -DOMPZC_DEVICE_SCOPE"),
                format!("-DOMPZC_FLOAT_ATOMICS={float} -DOMPZC_DOUBLE_ATOMICS={double}"),
            ],
            Dialect::Nvidia(major) => vec![format!("-cl-std=CL1.2 -DOMPZC_SM_MAJOR={major}")],
            _ => vec!["-cl-std=CL1.2".into()],
        };
        if self.loads_beside_atomics {
            options.push("-DOMPZC_SEED_WITH_LOAD=1".into());
        }
        if let Some(size) = self.sub_group_size.filter(|_| variant.shape == Shape::Spmd) {
            options.push(format!("-DOMPZC_SUB_GROUP_SIZE={size}"));
        }
        options
    }
}

/// Device scope is required of OpenCL C 2.0, and optional in 3.0.
fn standard_dialect(device: &Device, version: u32) -> Result<Dialect> {
    const WANTED: u64 = cl::CL_DEVICE_ATOMIC_ORDER_SEQ_CST | cl::CL_DEVICE_ATOMIC_SCOPE_DEVICE;
    Ok(match version {
        3.. if device.atomic_fence_capabilities().during(QUERY)? & WANTED == WANTED => {
            Dialect::Standard("CL3.0")
        }
        2 if major_version(&device.opencl_c_version().during(QUERY)?) == 2 => {
            Dialect::Standard("CL2.0")
        }
        _ => Dialect::Portable,
    })
}

/// Of a string such as `OpenCL C 2.0 vendor`.
fn major_version(text: &str) -> u32 {
    text.split([' ', '.']).find_map(|word| word.parse().ok()).unwrap_or(1)
}

/// Empty if the driver does not answer: PoCL lists extensions whose queries it lacks.
fn numbers(device: &Device, name: u32) -> Vec<u64> {
    let bytes = device.get_data(name).unwrap_or_default();
    bytes.as_chunks().0.iter().map(|&word| u64::from_ne_bytes(word)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_read_from_either_string() {
        let texts = ["OpenCL 3.0 PoCL 7.1", "OpenCL C 2.0 ", "OpenCL 1.2 (Oclgrind 21.10)", ""];
        assert_eq!(texts.map(major_version), [3, 2, 1, 1]);
    }

    #[test]
    fn only_a_fence_or_a_native_atomic_raises_the_language() {
        let is_raised = |float_atomics, source: &str, fences| {
            let dialect = Dialect::Standard("CL3.0");
            let vendor = Vendor { dialect, float_atomics, ..Vendor::default() };
            let variant = Variant { source: source.into(), ..Variant::default() };
            vendor.options(&variant, fences).concat().contains("CL3.0")
        };
        let add = "ompzc_atomic_add_float_global(p, 1);";
        assert!(is_raised([0, 0], "", true) && is_raised([2, 0], add, false));
        assert!(!is_raised([2, 2], "", false) && !is_raised([0, 0], add, false));
    }
}
