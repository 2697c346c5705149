//! Whether a device gets zero-copy, and why.
#![forbid(unsafe_code)]

use crate::base::description::DeviceDescription;
use crate::base::settings::{Settings, ZeroCopy};
use crate::base::stderr;
use crate::mapping::{ImportRules, Reach, Sharing};
use crate::trace::{self, Event};
use ompzc_native::heap;
use ompzc_plugin_api::{Capabilities, DeviceInfo};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Decision {
    pub reach: Reach,
    /// Large mappings beyond that reach are imported.
    pub imports: bool,
    pub reason: String,
    /// The user asked for zero-copy, and the device cannot give all of it.
    pub falls_short: bool,
}

impl Decision {
    pub fn zero_copy(&self) -> bool {
        self.reach != Reach::Nothing || self.imports
    }

    pub fn sharing(&self, device: &DeviceDescription, settings: &Settings) -> Sharing {
        let rules = ImportRules {
            min_bytes: settings.import_min,
            page_bytes: heap::page_bytes(),
            has_addresses: device.has(Capabilities::IMPORTS_HAVE_ADDRESSES),
            is_real: None,
        };
        Sharing { imports: self.imports.then_some(rules), ..Sharing::new(self.reach) }
    }

    pub fn announce(&self, device: &DeviceDescription) {
        let (number, name, reason) = (device.number, &device.info.name, &self.reason);
        trace::announce(&Event::Device { device, zero_copy: self.zero_copy(), reason });
        if self.falls_short {
            let some = if self.imports { "some " } else { "" };
            stderr::warn(&format!(
                "device {number} ({name}) still copies {some}ordinary memory: {reason}"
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
        () if has(Capabilities::COPIES_HOST_VISIBLE) && request == ZeroCopy::Auto => Reach::Nothing,
        () if has(Capabilities::HOST_VISIBLE_MEMORY) => Reach::DriverMemory,
        () => Reach::Nothing,
    };
    let (because, imports) = (&device.reach_reason, has(Capabilities::IMPORTS_HOST_PAGES));
    const IMPORTED: &str = "large mappings whose pages the driver can import";
    let ability = match (possible, imports) {
        (Reach::Everything, _) => because.clone(),
        (Reach::DriverMemory, true) => {
            format!("only memory from its driver and {IMPORTED} can be shared, as {because}")
        }
        (Reach::DriverMemory, false) => {
            format!("only memory from its driver can be shared, as {because}")
        }
        (Reach::Nothing, true) => format!("only {IMPORTED} can be shared, as {because}"),
        (Reach::Nothing, false) => format!("it cannot reach host memory, as {because}"),
    };
    let (is_on, reason) = match request {
        _ if unified => {
            (true, format!("the program requires unified_shared_memory, and {ability}"))
        }
        ZeroCopy::Off(setting) => (false, setting.to_owned()),
        ZeroCopy::On(setting) => (true, format!("{setting}, and {ability}")),
        ZeroCopy::Auto if has(Capabilities::SHARES_HOST_RAM) => {
            (true, format!("the device shares the host's RAM, and {ability}"))
        }
        ZeroCopy::Auto if possible == Reach::Everything => (
            false,
            format!("the device has its own RAM; OMPX_APU_MAPS=1 would share, as {because}"),
        ),
        ZeroCopy::Auto => (false, "the device has its own RAM".to_owned()),
    };
    let reach = if is_on { possible } else { Reach::Nothing };
    let falls_short = matches!(request, ZeroCopy::On(_)) && reach != Reach::Everything;
    Decision { reach, imports: is_on && imports && reach != Reach::Everything, reason, falls_short }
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
            (
                C::HOST_VISIBLE_MEMORY | C::COPIES_HOST_VISIBLE | C::SHARES_HOST_RAM,
                Nothing,
                DriverMemory,
            ),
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
