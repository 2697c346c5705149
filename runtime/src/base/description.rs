//! What is known of a device before it is opened.

use super::error::{Error, Fault};
use ompzc_plugin_api::{Capabilities, DeviceInfo, DeviceType};

pub struct DeviceDescription {
    /// Its OpenMP device number.
    pub number: u32,
    /// How many devices the program has, which is also the host's device number.
    pub count: u32,
    pub plugin: String,
    pub info: DeviceInfo,
}

impl DeviceDescription {
    #[inline]
    pub fn has(&self, capability: Capabilities) -> bool {
        self.info.capabilities.contains(capability)
    }

    #[inline]
    pub fn is_cpu(&self) -> bool {
        self.info.device_type == DeviceType::Cpu
    }

    /// `action` completes "cannot ...".
    #[cold]
    pub fn failure(&self, action: impl ToString, cause: ompzc_plugin_api::Error) -> Error {
        let (name, action) = (self.info.name.clone(), action.to_string());
        Fault::Device { device: self.number, name, action, cause }.into()
    }
}
