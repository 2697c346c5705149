//! Tells when the devices of two drivers are one GPU.

#![forbid(unsafe_code)]

use opencl3::device::Device;

/// Drivers that serve many vendors' GPUs, the best first. A vendor's own is better than any.
const GENERIC_PLATFORMS: [&str; 4] = ["rusticl", "Portable Computing Language", "clvk", "Clover"];

#[derive(Debug, Clone, Copy, Default)]
pub struct Hardware {
    uuid: Option<[u8; 16]>,
    /// The bus, device and function.
    pci: Option<[u32; 3]>,
    /// AMD's query does not give it.
    pci_domain: Option<u32>,
}

impl Hardware {
    pub fn query(device: &Device, has: impl Fn(&str) -> bool) -> Self {
        let standard =
            has("cl_khr_pci_bus_info").then(|| device.pcibusinfokhr_intel().ok()).flatten();
        let amd = || has("cl_amd_device_attribute_query").then(|| device.topology_amd().ok())?;
        let uuid = has("cl_khr_device_uuid").then(|| device.uuid_khr().ok()).flatten();
        Self {
            uuid: uuid.filter(|uuid| *uuid != [0; 16]),
            pci_domain: standard.as_ref().map(|it| it.pci_domain),
            pci: (standard.map(|it| [it.pci_bus, it.pci_device, it.pci_function]))
                .or_else(|| amd().map(|it| [it.bus, it.device, it.function].map(u32::from))),
        }
    }

    /// Only for devices of different platforms: the partitions of one GPU share its PCI address.
    pub fn is(&self, other: &Self) -> bool {
        let domains_differ = self.pci_domain.zip(other.pci_domain).is_some_and(|(a, b)| a != b);
        (self.uuid.is_some() && self.uuid == other.uuid)
            || (self.pci.is_some() && self.pci == other.pci && !domains_differ)
    }
}

/// The lower, the better.
pub fn rank_of_driver(platform: &str) -> Option<usize> {
    GENERIC_PLATFORMS.iter().position(|&generic| generic == platform)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn either_identifier_shows_the_same_gpu() {
        let at = |bus, pci_domain| Hardware { uuid: None, pci: Some([bus, 0, 0]), pci_domain };
        let named = |byte| Hardware { uuid: Some([byte; 16]), ..Hardware::default() };
        assert!(at(3, Some(1)).is(&at(3, None)) && named(1).is(&named(1)));
        assert!(!at(3, Some(1)).is(&at(3, Some(2))) && !at(3, None).is(&at(4, None)));
        assert!(!named(1).is(&named(2)) && !Hardware::default().is(&Hardware::default()));
    }
}
