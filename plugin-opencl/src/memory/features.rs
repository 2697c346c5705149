//! What a device says about its memory.

use crate::error::DriverResult;
use ompzc_plugin_api::{Result, parse_switch};
use opencl_sys::{
    CL_DEVICE_DEVICE_MEM_CAPABILITIES_INTEL, CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL,
    CL_DEVICE_SHARED_SYSTEM_MEM_CAPABILITIES_INTEL,
    CL_DEVICE_SINGLE_DEVICE_SHARED_MEM_CAPABILITIES_INTEL, CL_DEVICE_SVM_COARSE_GRAIN_BUFFER,
    CL_DEVICE_SVM_FINE_GRAIN_BUFFER, CL_DEVICE_SVM_FINE_GRAIN_SYSTEM, CL_DEVICE_TYPE_CPU,
    CL_DEVICE_TYPE_GPU, CL_EXEC_NATIVE_KERNEL, CL_UNIFIED_SHARED_MEMORY_ACCESS_INTEL, make_version,
};
use opencl3::device::Device;
use opencl3::platform::Platform;

pub const USM_EXTENSION: &str = "cl_intel_unified_shared_memory";
pub const ADDRESS_EXTENSION: &str = "cl_ext_buffer_device_address";
const ARM_IMPORT_EXTENSION: &str = "cl_arm_import_memory_host";
const INTEL: u32 = 0x8086;

#[derive(Debug, Clone, Copy, Default)]
pub struct Features {
    pub in_process: bool,
    pub shares_ram: bool,
    pub svm: Svm,
    /// `None` without the extension.
    pub usm: Option<Usm>,
    pub buffer_addresses: BufferAddresses,
    /// Why kernels reach host memory though OpenCL has no way to say so.
    pub unlisted_reach: Option<&'static str>,
    /// Its imports are made by `clImportMemoryARM`.
    pub arm_imports: bool,
    /// The driver keeps coarse-grained SVM twice, and copies it whole at each map and launch.
    pub copies_svm: bool,
    /// It takes a flag for blocks over `max_block_bytes`.
    pub is_intel_gpu: bool,
    pub max_block_bytes: u64,
    pub total_bytes: u64,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Svm {
    pub coarse: bool,
    pub fine: bool,
    pub system: bool,
}

/// The kinds of unified shared memory that kernels can access.
#[derive(Debug, Clone, Copy, Default)]
pub struct Usm {
    pub device: bool,
    pub host: bool,
    pub shared: bool,
    pub system: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum BufferAddresses {
    #[default]
    Absent,
    /// Before version 1.0.2 the same functions took other parameters.
    Draft,
    Present,
}

impl Features {
    pub fn query(platform: Platform, device: &Device) -> Result<Self> {
        const QUERY: &str = "clGetDeviceInfo";
        let extensions = device.extensions().during(QUERY)?;
        let lists = |name| extensions.split_whitespace().any(|listed| listed == name);
        let processor =
            device.dev_type().during(QUERY)? & (CL_DEVICE_TYPE_CPU | CL_DEVICE_TYPE_GPU);
        let shares_ram = device.host_unified_memory().unwrap_or(false);
        // The driver offers to call host functions, so calling one ourselves is equivalent.
        let calls_host = device.execution_capabilities().unwrap_or(0) & CL_EXEC_NATIVE_KERNEL != 0;
        let svm = device.svm_mem_capability();
        let is_gpu = processor == CL_DEVICE_TYPE_GPU;
        Ok(Self {
            in_process: processor == CL_DEVICE_TYPE_CPU && shares_ram && calls_host,
            shares_ram,
            svm: Svm {
                coarse: svm & CL_DEVICE_SVM_COARSE_GRAIN_BUFFER != 0,
                fine: svm & CL_DEVICE_SVM_FINE_GRAIN_BUFFER != 0,
                system: svm & CL_DEVICE_SVM_FINE_GRAIN_SYSTEM != 0,
            },
            usm: lists(USM_EXTENSION).then(|| query_usm(device)),
            buffer_addresses: match lists(ADDRESS_EXTENSION) {
                true => query_address_version(device),
                false => BufferAddresses::Absent,
            },
            unlisted_reach: unlisted_reach(&device.name().during(QUERY)?),
            arm_imports: lists(ARM_IMPORT_EXTENSION),
            copies_svm: platform.name().during("clGetPlatformInfo")? == "rusticl",
            is_intel_gpu: is_gpu && device.vendor_id().during(QUERY)? == INTEL,
            max_block_bytes: device.max_mem_alloc_size().during(QUERY)?,
            total_bytes: device.global_mem_size().during(QUERY)?,
        })
    }

    /// All `false` without the extension.
    pub fn usm_access(&self) -> Usm {
        self.usm.unwrap_or_default()
    }

    pub fn reaches_host_memory(&self) -> bool {
        self.svm.system
            || self.usm_access().system
            || self.in_process
            || self.unlisted_reach.is_some()
    }

    /// With RAM of its own, a device would only keep a copy of the pages.
    pub fn imports_host_pages(&self) -> bool {
        self.shares_ram && !self.reaches_host_memory()
    }

    pub fn reach_reason(&self) -> &'static str {
        if self.svm.system {
            "it has fine-grained system SVM"
        } else if self.usm_access().system {
            "it has system USM"
        } else if self.in_process {
            "it executes inside the process"
        } else {
            let none = "it has no system SVM or USM and does not execute inside the process";
            self.unlisted_reach.unwrap_or(none)
        }
    }
}

/// ROCm names a device by its target id, such as `gfx942:sramecc+:xnack+`. With XNACK a kernel takes
/// a page fault and goes on, as it does with HMM on other GPUs.
fn unlisted_reach(name: &str) -> Option<&'static str> {
    match std::env::var("OMPZC_REACHES_HOST").ok().and_then(|value| parse_switch(&value)) {
        Some(true) => Some("OMPZC_REACHES_HOST says that it reaches all host memory"),
        Some(false) => None,
        None => name.contains(":xnack+").then_some("it has XNACK on"),
    }
}

fn query_usm(device: &Device) -> Usm {
    let accessible = |query| {
        let bytes = device.get_data(query).ok().and_then(|bytes| bytes.try_into().ok());
        bytes.map_or(0, u64::from_ne_bytes) & CL_UNIFIED_SHARED_MEMORY_ACCESS_INTEL != 0
    };
    Usm {
        device: accessible(CL_DEVICE_DEVICE_MEM_CAPABILITIES_INTEL),
        host: accessible(CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL),
        shared: accessible(CL_DEVICE_SINGLE_DEVICE_SHARED_MEM_CAPABILITIES_INTEL),
        system: accessible(CL_DEVICE_SHARED_SYSTEM_MEM_CAPABILITIES_INTEL),
    }
}

fn query_address_version(device: &Device) -> BufferAddresses {
    let is_final = device.extensions_with_version().unwrap_or_default().iter().any(|extension| {
        extension.name.split(|&byte| byte == 0).next() == Some(ADDRESS_EXTENSION.as_bytes())
            && extension.version >= make_version(1, 0, 2)
    });
    if is_final { BufferAddresses::Present } else { BufferAddresses::Draft }
}
