//! What building and launching need to know about a device.

use super::plan::Machine;
use super::vendor::{Dialect, Vendor};
use crate::discovery::Found;
use crate::error::DriverResult;
use crate::optional::OptionalFeatures;
use ompzc_loader::opencl_image::{MAX_THREADS, format_1};
use ompzc_plugin_api::{DeviceType, Result};
use opencl3::device::{CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, Device};

const QUERY: &str = "clGetDeviceInfo";

pub struct Profile {
    pub device: Device,
    pub machine: Machine,
    pub vendor: Vendor,
    /// It can round a `float` division and square root correctly.
    pub rounds_correctly: bool,
    /// Intel's CPU driver counts the thread that waits for a kernel among its workers, and can leave
    /// a whole kernel to it.
    pub caller_works: bool,
    pub max_parameter_bytes: u64,
    pub optional: OptionalFeatures,
}

impl Profile {
    /// For an image of the given format.
    pub fn query(found: &Found, format: u32) -> Result<Self> {
        let (device, description) = (found.device, &found.description);
        let is_cpu = description.device_type == DeviceType::Cpu;
        let vendor = Vendor::query(&device, is_cpu, |name| found.optional.has(name))?;
        let float_features = device.single_fp_config().during(QUERY)?;
        Ok(Self {
            device,
            machine: query_machine(found, &vendor, format)?,
            vendor,
            rounds_correctly: float_features & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT != 0,
            caller_works: is_cpu && found.optional.has("cl_intel_exec_by_local_thread"),
            max_parameter_bytes: device.max_parameter_size().during(QUERY)? as u64,
            optional: found.optional.clone(),
        })
    }
}

fn query_machine(found: &Found, vendor: &Vendor, format: u32) -> Result<Machine> {
    let device = found.device;
    let sizes = device.max_work_item_sizes().during(QUERY)?;
    let max_sides = [0, 1, 2].map(|side| sizes.get(side).map_or(1, |&size| size.max(1) as u64));
    let max_group = match vendor.dialect {
        // ROCm reports 256, and allows more to a kernel that has `reqd_work_group_size`.
        Dialect::Amd(_) => max_sides[0],
        _ => max_sides[0].min(device.max_work_group_size().during(QUERY)? as u64),
    };
    let (max_threads, max_sharing_teams) = match format {
        1 => (format_1::MAX_THREADS, format_1::MAX_TEAMS),
        _ => (MAX_THREADS, u64::MAX),
    };
    Ok(Machine {
        is_cpu: found.description.device_type == DeviceType::Cpu,
        compute_units: device.max_compute_units().during(QUERY)?.max(1).into(),
        warp: vendor.warp(),
        max_sides,
        max_threads: max_group.min(max_threads.into()),
        max_sharing_teams,
        memory_bytes: found.features.total_bytes,
        max_block_bytes: found.features.max_block_bytes,
        thread_stack_bytes: thread_stack_bytes(),
        has_device_fence: vendor.has_device_fence(),
    })
}

/// What glibc gives a thread, up to the 4 MiB of the TBB workers that some drivers use.
fn thread_stack_bytes() -> u64 {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    // SAFETY: the call only writes `limit`, and leaves it alone if it fails.
    unsafe { libc::getrlimit(libc::RLIMIT_STACK, &mut limit) };
    if limit.rlim_cur == libc::RLIM_INFINITY { 2 << 20 } else { limit.rlim_cur.min(4 << 20) }
}
