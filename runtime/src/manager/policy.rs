//! Whether a device gets zero-copy, and why.
#![forbid(unsafe_code)]

use crate::base::description::DeviceDescription;
use crate::base::settings::ZeroCopy;
use crate::base::stderr;
use crate::mapping::Reach;
use crate::trace::{self, Event};
use ompzc_plugin_api::{Capabilities, DeviceInfo};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Decision {
    pub reach: Reach,
    pub reason: String,
    /// The user asked for zero-copy, and the device cannot give all of it.
    pub falls_short: bool,
}

impl Decision {
    pub fn zero_copy(&self) -> bool {
        self.reach != Reach::Nothing
    }

    pub fn announce(&self, device: &DeviceDescription) {
        let (number, name, reason) = (device.number, &device.info.name, &self.reason);
        trace::announce(&Event::Device { device, zero_copy: self.zero_copy(), reason });
        if self.falls_short {
            stderr::warn(&format!(
                "device {number} ({name}) still copies ordinary memory: {reason}"
            ));
        }
    }
}

/// Whether the device can serve a program that `requires unified_shared_memory`.
pub fn offers_unified_memory(device: &DeviceInfo) -> bool {
    device.capabilities.contains(Capabilities::REACHES_HOST_MEMORY)
}

/// `unified` is `requires unified_shared_memory`, which no variable can switch off: such a program
/// may leave its data unmapped.
pub fn decide(request: ZeroCopy, unified: bool, device: &DeviceInfo) -> Decision {
    let has = |capability| device.capabilities.contains(capability);
    let possible = match () {
        () if has(Capabilities::REACHES_HOST_MEMORY) => Reach::Everything,
        () if has(Capabilities::HOST_VISIBLE_MEMORY) => Reach::DriverMemory,
        () => Reach::Nothing,
    };
    let because = &device.reach_reason;
    let ability = match possible {
        Reach::Everything => because.clone(),
        Reach::DriverMemory => format!("only memory from its driver can be shared, as {because}"),
        Reach::Nothing => format!("it cannot reach host memory, as {because}"),
    };
    let (reach, reason) = match request {
        _ if unified => {
            (possible, format!("the program requires unified_shared_memory, and {ability}"))
        }
        ZeroCopy::Off(setting) => (Reach::Nothing, setting.to_owned()),
        ZeroCopy::On(setting) => (possible, format!("{setting}, and {ability}")),
        ZeroCopy::Auto if has(Capabilities::SHARES_HOST_RAM) => {
            (possible, format!("the device shares the host's RAM, and {ability}"))
        }
        ZeroCopy::Auto => (Reach::Nothing, "the device has its own RAM".to_owned()),
    };
    let falls_short = matches!(request, ZeroCopy::On(_)) && reach != Reach::Everything;
    Decision { reach, reason, falls_short }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::testing::device;
    use ompzc_plugin_api::DeviceType;

    #[test]
    fn each_kind_of_device_under_each_request() {
        use {Capabilities as C, Reach::*};
        let cases = [
            (C::REACHES_HOST_MEMORY | C::SHARES_HOST_RAM, Everything, Everything),
            (C::REACHES_HOST_MEMORY, Nothing, Everything),
            (C::HOST_VISIBLE_MEMORY | C::SHARES_HOST_RAM, DriverMemory, DriverMemory),
            (C::HOST_VISIBLE_MEMORY, Nothing, DriverMemory),
            (C::SHARES_HOST_RAM, Nothing, Nothing),
        ];
        for (capabilities, under_auto, under_on) in cases {
            let decide =
                |request| decide(request, false, &device("", DeviceType::Gpu, capabilities));
            let (auto, on) = (decide(ZeroCopy::Auto), decide(ZeroCopy::On("on")));
            assert_eq!((auto.reach, auto.falls_short), (under_auto, false));
            assert_eq!((on.reach, on.falls_short), (under_on, under_on != Everything));
            assert_eq!(decide(ZeroCopy::Off("off")).reach, Nothing);
        }
    }

    #[test]
    fn unified_shared_memory_outranks_the_variable() {
        let gpu = device("", DeviceType::Gpu, Capabilities::REACHES_HOST_MEMORY);
        assert_eq!(decide(ZeroCopy::Off("off"), true, &gpu).reach, Reach::Everything);
    }
}
