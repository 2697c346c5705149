//! Picks one back end for device memory and one for host-visible memory, and says why.

#![forbid(unsafe_code)]

use super::features::{ADDRESS_EXTENSION, BufferAddresses, Features, USM_EXTENSION};
use ompzc_plugin_api::{Capabilities, Error, ErrorKind, MemoryChoice, MemoryKind, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Backend {
    Usm,
    /// The process's own heap.
    SystemSvm,
    FineSvm,
    CoarseSvm,
    AddressedBuffer,
    /// Its addresses are synthetic, and mean nothing to a kernel.
    PlainBuffer,
    /// A buffer in host RAM that stays mapped, which copies reach at the bus's full speed. Kernels
    /// cannot use it.
    Pinned,
}

use Backend::{AddressedBuffer, CoarseSvm, FineSvm, Pinned, PlainBuffer, SystemSvm, Usm};

impl Backend {
    fn family(self) -> MemoryChoice {
        match self {
            Usm => MemoryChoice::Usm,
            SystemSvm | FineSvm | CoarseSvm => MemoryChoice::Svm,
            AddressedBuffer | PlainBuffer | Pinned => MemoryChoice::Buffer,
        }
    }

    /// The value of `OMPZC_MEMORY` that selects it.
    pub fn name(self) -> &'static str {
        word(self.family())
    }

    fn title(self) -> &'static str {
        match self {
            Usm => "usm",
            SystemSvm => "svm (system)",
            FineSvm => "svm (fine-grained)",
            CoarseSvm => "svm (coarse-grained)",
            AddressedBuffer => "buffer (with addresses)",
            PlainBuffer => "buffer (plain)",
            Pinned => "buffer (pinned)",
        }
    }
}

fn word(choice: MemoryChoice) -> &'static str {
    match choice {
        MemoryChoice::Auto => "auto",
        MemoryChoice::Usm => "usm",
        MemoryChoice::Svm => "svm",
        MemoryChoice::Buffer => "buffer",
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Choice {
    pub device: Backend,
    pub host_visible: Option<Backend>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Device,
    HostVisible,
}

/// Best first.
fn ranking(role: Role, features: &Features) -> &'static [Backend] {
    match (role, features.in_process) {
        // All its memory is the same RAM, so the one with the fewest driver calls wins.
        (Role::Device, true) => &[SystemSvm, FineSvm, Usm, AddressedBuffer, CoarseSvm, PlainBuffer],
        // Native kernels and plain copies would have to honour the mapping of coarse-grained SVM.
        (Role::HostVisible, true) => &[SystemSvm, FineSvm, Usm],
        // Fine-grained memory stays in host RAM or goes uncached.
        (Role::Device, false) => {
            &[Usm, AddressedBuffer, CoarseSvm, FineSvm, SystemSvm, PlainBuffer]
        }
        (Role::HostVisible, false) => &[Usm, FineSvm, SystemSvm, CoarseSvm],
    }
}

/// Why the device cannot use `backend` in this role, if it cannot.
fn obstacle(backend: Backend, role: Role, features: &Features) -> Option<String> {
    let unless =
        |present: bool, what: &str| (!present).then(|| format!("the device has no {what}"));
    match (backend, features.usm) {
        (Usm, None) => unless(false, USM_EXTENSION),
        (Usm, Some(usm)) if role == Role::Device => unless(usm.device, "device USM"),
        (Usm, Some(usm)) => unless(usm.host || usm.shared, "host or shared USM"),
        (SystemSvm, _) => unless(features.svm.system, "fine-grained system SVM"),
        (FineSvm, _) => unless(features.svm.fine, "fine-grained SVM buffers"),
        (CoarseSvm, _) => unless(features.svm.coarse, "coarse-grained SVM buffers"),
        (AddressedBuffer, _) => match features.buffer_addresses {
            BufferAddresses::Present => None,
            BufferAddresses::Draft => Some(format!("its {ADDRESS_EXTENSION} is older than 1.0.2")),
            BufferAddresses::Absent => unless(false, ADDRESS_EXTENSION),
        },
        (PlainBuffer | Pinned, _) => None,
    }
}

fn best(role: Role, features: &Features, wish: MemoryChoice) -> Option<Backend> {
    ranking(role, features).iter().copied().find(|&backend| {
        (wish == MemoryChoice::Auto || wish == backend.family())
            && obstacle(backend, role, features).is_none()
    })
}

impl Choice {
    pub fn make(features: &Features, wish: MemoryChoice) -> Result<Self> {
        let device = best(Role::Device, features, wish).ok_or_else(|| refusal(features, wish))?;
        // Buffers are never host-visible, and asking for them is no reason to go without.
        let host_visible = best(Role::HostVisible, features, wish)
            .or_else(|| best(Role::HostVisible, features, MemoryChoice::Auto));
        Ok(Self { device, host_visible })
    }

    pub fn backend_for(self, kind: MemoryKind) -> Option<Backend> {
        match (kind, self.host_visible) {
            (MemoryKind::Device, _) => Some(self.device),
            // Programs ask for host blocks to make copies fast, and no command may use mapped SVM.
            (MemoryKind::Host, Some(CoarseSvm)) => Some(Pinned),
            (_, host_visible) => host_visible,
        }
    }

    /// An import is a buffer, and has an address only where device memory is of such buffers.
    pub fn backend_for_imports(self, features: &Features) -> Backend {
        match self.device {
            AddressedBuffer if !features.arm_imports => AddressedBuffer,
            _ => PlainBuffer,
        }
    }

    pub fn has_stable_addresses(self) -> bool {
        self.device != PlainBuffer
    }

    /// Whether a thread of this process can do the device's work at the device's addresses.
    pub fn works_in_process(self, features: &Features) -> bool {
        features.in_process && self.has_stable_addresses()
    }

    pub fn capabilities(self, features: &Features) -> Capabilities {
        use Capabilities as C;
        let (in_process, imports) =
            (self.works_in_process(features), features.imports_host_pages());
        let is_coarse_grained = self.host_visible == Some(CoarseSvm);
        let has_addresses = self.backend_for_imports(features) == AddressedBuffer;
        let each = [
            (C::NATIVE_IMAGES, in_process && ompzc_native::SUPPORTED),
            (C::IMMEDIATE_COPIES, in_process),
            (C::REACHES_HOST_MEMORY, features.reaches_host_memory()),
            (C::SHARES_HOST_RAM, features.shares_ram),
            (C::HOST_VISIBLE_MEMORY, self.host_visible.is_some()),
            (C::COARSE_GRAINED_HOST_VISIBLE, is_coarse_grained),
            (C::COPIES_HOST_VISIBLE, is_coarse_grained && features.copies_svm),
            (C::IMPORTS_HOST_PAGES, imports),
            (C::IMPORTS_HAVE_ADDRESSES, imports && has_addresses),
        ];
        each.into_iter().filter_map(|(capability, has)| has.then_some(capability)).collect()
    }

    /// Why each back end won or lost, one a line.
    pub fn notes(self, features: &Features, wish: MemoryChoice) -> String {
        let line = |&backend: &Backend| {
            let roles = [(Role::Device, Some(self.device)), (Role::HostVisible, self.host_visible)];
            let mut verdicts: Vec<String> = roles
                .into_iter()
                .filter(|&(role, _)| ranking(role, features).contains(&backend))
                .map(|(role, winner)| verdict(backend, role, winner, features, wish))
                .collect();
            verdicts.dedup();
            format!("{}: {}", backend.title(), verdicts.join("; "))
        };
        ranking(Role::Device, features).iter().map(line).collect::<Vec<_>>().join("\n")
    }
}

fn verdict(
    backend: Backend,
    role: Role,
    winner: Option<Backend>,
    features: &Features,
    wish: MemoryChoice,
) -> String {
    let memory = if role == Role::Device { "device memory" } else { "host-visible memory" };
    let Some(winner) = winner.filter(|_| obstacle(backend, role, features).is_none()) else {
        return obstacle(backend, role, features).unwrap_or_default();
    };
    if winner == backend && backend == PlainBuffer {
        format!("serves {memory}, without native images or kernels that use stored pointers")
    } else if winner == backend {
        format!("serves {memory}")
    } else if wish == winner.family() && wish != backend.family() {
        format!("passed over for OMPZC_MEMORY={}", word(wish))
    } else {
        format!("ranks below {} for {memory}", winner.title())
    }
}

fn refusal(features: &Features, wish: MemoryChoice) -> Error {
    let why = match wish {
        MemoryChoice::Usm => obstacle(Usm, Role::Device, features).unwrap_or_default(),
        _ => "the device has no shared virtual memory".to_owned(),
    };
    let offered: Vec<&str> = [MemoryChoice::Usm, MemoryChoice::Svm, MemoryChoice::Buffer]
        .into_iter()
        .filter(|&other| best(Role::Device, features, other).is_some())
        .map(word)
        .collect();
    let (wish, offered) = (word(wish), offered.join(" or "));
    Error::new(ErrorKind::Unsupported, format!("OMPZC_MEMORY={wish}, but {why}; use {offered}"))
}

#[cfg(test)]
mod tests {
    use super::super::features::{Svm, Usm as UsmAccess};
    use super::*;

    const COARSE: Svm = Svm { coarse: true, fine: false, system: false };
    const FINE: Svm = Svm { fine: true, ..COARSE };
    const SYSTEM: Svm = Svm { system: true, ..FINE };
    const USM: UsmAccess = UsmAccess { device: true, host: true, shared: true, system: false };

    fn gpu(svm: Svm) -> Features {
        Features { svm, ..Features::default() }
    }

    fn cpu(svm: Svm) -> Features {
        Features { in_process: true, shares_ram: true, ..gpu(svm) }
    }

    fn chosen(features: Features, wish: MemoryChoice) -> (Backend, Option<Backend>) {
        let choice = Choice::make(&features, wish).unwrap();
        (choice.device, choice.host_visible)
    }

    #[test]
    fn the_two_roles_are_chosen_separately() {
        let addressed = Features { buffer_addresses: BufferAddresses::Present, ..gpu(COARSE) };
        let draft = Features { buffer_addresses: BufferAddresses::Draft, ..gpu(COARSE) };
        let device_usm = Some(UsmAccess { device: true, ..UsmAccess::default() });
        for (features, expected) in [
            (gpu(Svm::default()), (PlainBuffer, None)),
            (gpu(COARSE), (CoarseSvm, Some(CoarseSvm))),
            (gpu(SYSTEM), (CoarseSvm, Some(FineSvm))),
            (addressed, (AddressedBuffer, Some(CoarseSvm))),
            (draft, (CoarseSvm, Some(CoarseSvm))),
            (Features { usm: Some(USM), ..gpu(COARSE) }, (Usm, Some(Usm))),
            (Features { usm: device_usm, ..gpu(FINE) }, (Usm, Some(FineSvm))),
            (cpu(FINE), (FineSvm, Some(FineSvm))),
            (Features { usm: Some(USM), ..cpu(SYSTEM) }, (SystemSvm, Some(SystemSvm))),
        ] {
            assert_eq!(chosen(features, MemoryChoice::Auto), expected, "{features:?}");
        }
    }

    #[test]
    fn a_wish_for_buffers_keeps_host_visible_memory() {
        let features = Features { usm: Some(USM), ..gpu(FINE) };
        assert_eq!(chosen(features, MemoryChoice::Buffer), (PlainBuffer, Some(Usm)));
        assert_eq!(chosen(features, MemoryChoice::Svm), (CoarseSvm, Some(FineSvm)));
    }

    #[test]
    fn a_wish_that_the_device_lacks_is_refused_by_name() {
        let message = |features, wish| Choice::make(&features, wish).unwrap_err().message;
        assert_eq!(
            message(cpu(FINE), MemoryChoice::Usm),
            "OMPZC_MEMORY=usm, but the device has no cl_intel_unified_shared_memory; \
             use svm or buffer"
        );
        assert_eq!(
            message(gpu(Svm::default()), MemoryChoice::Svm),
            "OMPZC_MEMORY=svm, but the device has no shared virtual memory; use buffer"
        );
    }

    #[test]
    fn native_images_need_real_addresses_in_this_process() {
        let native = |features: Features, wish| {
            let capabilities = Choice::make(&features, wish).unwrap().capabilities(&features);
            capabilities.contains(Capabilities::NATIVE_IMAGES)
        };
        let addressed = Features { buffer_addresses: BufferAddresses::Present, ..cpu(FINE) };
        assert_eq!(native(addressed, MemoryChoice::Buffer), ompzc_native::SUPPORTED);
        assert!(!native(cpu(FINE), MemoryChoice::Buffer));
        assert!(!native(gpu(SYSTEM), MemoryChoice::Auto));
    }

    #[test]
    fn notes_give_a_verdict_on_every_back_end() {
        let (features, wish) = (Features { usm: Some(USM), ..gpu(FINE) }, MemoryChoice::Svm);
        assert_eq!(
            Choice::make(&features, wish).unwrap().notes(&features, wish),
            "usm: passed over for OMPZC_MEMORY=svm\n\
             buffer (with addresses): the device has no cl_ext_buffer_device_address\n\
             svm (coarse-grained): serves device memory; \
             ranks below svm (fine-grained) for host-visible memory\n\
             svm (fine-grained): ranks below svm (coarse-grained) for device memory; \
             serves host-visible memory\n\
             svm (system): the device has no fine-grained system SVM\n\
             buffer (plain): passed over for OMPZC_MEMORY=svm"
        );
    }
}
