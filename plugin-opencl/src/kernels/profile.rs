//! What building and launching need to know about a device.

use super::plan::Machine;
use crate::discovery::Found;
use crate::error::DriverResult;
use ompzc_plugin_api::{DeviceType, Error, ErrorKind, Result};
use opencl3::device::{CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, Device};

const QUERY: &str = "clGetDeviceInfo";

pub struct Profile {
    pub device: Device,
    pub machine: Machine,
    /// Changes whenever a built program may stop being valid.
    pub identity: String,
    pub options: String,
    extensions: String,
}

impl Profile {
    pub fn query(found: &Found) -> Result<Self> {
        let (device, description) = (found.device, &found.description);
        let sizes = device.max_work_item_sizes().during(QUERY)?;
        let machine = Machine {
            is_cpu: description.device_type == DeviceType::Cpu,
            compute_units: device.max_compute_units().during(QUERY)?.max(1).into(),
            max_group_side: sizes.into_iter().take(2).min().unwrap_or(1) as u64,
        };
        let mut options = String::from("-cl-std=CL1.2 -w");
        if device.single_fp_config().during(QUERY)? & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT != 0 {
            options += " -cl-fp32-correctly-rounded-divide-sqrt";
        }
        let extensions = device.extensions().during(QUERY)?;
        let versions = [
            found.platform.version().during("clGetPlatformInfo")?,
            device.version().during(QUERY)?,
        ];
        let identity =
            format!("{}\n{}\n{versions:?}\n{extensions}", description.name, description.driver);
        Ok(Self { device, machine, identity, options, extensions })
    }

    pub fn require(&self, extension: &str) -> Result<()> {
        if self.extensions.split_whitespace().any(|each| each == extension) {
            return Ok(());
        }
        let feature = match extension {
            "cl_khr_fp64" => "`double`",
            "cl_khr_int64_base_atomics" => "64-bit atomics",
            _ => "an extension",
        };
        let why = format!("it uses {feature}, and the device lacks {extension}");
        Err(Error::new(ErrorKind::Unsupported, why))
    }
}
