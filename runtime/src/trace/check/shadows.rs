//! The checked mappings of one device, and the moments at which their two sides are compared.

use super::findings::tell;
use super::scratch::Discarded;
use super::shadow::{Shadow, Side};
use super::sites::{Site, Sites};
use super::writers::Writers;
use crate::base::address::{DeviceAddr, HostAddr, HostRange};
use crate::base::error::Result;
use crate::base::source::Location;
use crate::mapping::{
    Construct, MapItem, Mapping, Plan, Role, Step, StorageReason, Transfer, TransferReason,
    Translation,
};
use crate::trace::event::{Lifetime, Memories};
use hashbrown::{HashMap, HashSet};
use ompzc_plugin_api::Direction;
use ompzc_report::check::{Hazard, HazardKind};
use std::collections::BTreeMap;

/// Snapshots are reused, since faulting a large one in costs more than filling it.
const SPARE_SNAPSHOTS: usize = 8;
const EVERYTHING: HostRange = HostRange { begin: HostAddr(0), end: HostAddr(u64::MAX) };

#[derive(Default)]
pub struct Shadows {
    device: u32,
    pub launches: u64,
    /// By the start of their host range, as are the values of the other maps.
    all: BTreeMap<HostAddr, Shadow>,
    by_device: BTreeMap<DeviceAddr, HostAddr>,
    by_device_base: HashMap<DeviceAddr, HostAddr>,
    /// The targets of pointers in globals, which any kernel can follow.
    roots: HashMap<HostAddr, HostAddr>,
    sites: Sites,
    writers: Writers,
    scratch: Discarded,
    spare: Vec<Vec<u8>>,
    buffer: Vec<u8>,
}

fn holding(all: &mut BTreeMap<HostAddr, Shadow>, address: HostAddr) -> Option<&mut Shadow> {
    all.range_mut(..=address).next_back().map(|it| it.1).filter(|it| it.host.holds(address))
}

fn transfers(plan: &Plan) -> impl Iterator<Item = &Transfer> {
    plan.steps.iter().filter_map(|step| match step {
        Step::Transfer(transfer) => Some(transfer),
        _ => None,
    })
}

/// Any other storage is the same with zero-copy on.
fn would_be_shared(entry: &Mapping) -> bool {
    entry.reason == StorageReason::ZeroCopyOff
}

impl Shadows {
    pub fn new(device: u32) -> Self {
        Self { device, ..Self::default() }
    }

    /// Before a plan's copies: looks at what they will overwrite, and starts on its new mappings.
    pub fn before(
        &mut self,
        plan: &Plan,
        lifetime: Lifetime,
        place: (Location, Construct),
        memories: &mut dyn Memories,
    ) -> Result<()> {
        let site = self.sites.of(place);
        for transfer in transfers(plan).filter(|it| it.reason != TransferReason::Descriptor) {
            self.check_overwrite(transfer, &site, memories)?;
        }
        let filled: HashSet<_> = transfers(plan).map(|transfer| transfer.host).collect();
        for step in &plan.steps {
            let Step::Mapped { entry, new, .. } = step else { continue };
            if *new && would_be_shared(entry) {
                self.add(entry, filled.contains(&entry.host), memories)?;
            }
            // A second reference may outlast the region that the host waits for.
            if let Some(shadow) = self.all.get_mut(&entry.host.begin)
                && (lifetime == Lifetime::Open || !new)
            {
                shadow.snapshot(&mut self.spare, memories);
            }
        }
        Ok(())
    }

    fn add(&mut self, entry: &Mapping, filled: bool, memories: &mut dyn Memories) -> Result<()> {
        let Some(host) = memories.host(entry.host) else { return Ok(()) };
        // What a map leaves undefined starts as it would if shared, so only writes make it differ.
        if !filled {
            memories.write_device(entry.device, host)?;
        }
        let shadow = Shadow::new(entry);
        self.by_device.insert(shadow.device, entry.host.begin);
        self.by_device_base.insert(shadow.device_base, entry.host.begin);
        self.all.insert(entry.host.begin, shadow);
        Ok(())
    }

    fn check_overwrite(
        &mut self,
        transfer: &Transfer,
        site: &Site,
        memories: &mut dyn Memories,
    ) -> Result<()> {
        let Some(shadow) = holding(&mut self.all, transfer.host.begin) else { return Ok(()) };
        let (side, kind) = match transfer.direction {
            Direction::DeviceToHost => (Side::Host, HazardKind::OverwrittenHostWrite),
            Direction::HostToDevice => (Side::Device, HazardKind::OverwrittenDeviceWrite),
            Direction::WithinDevice => return Ok(()),
        };
        let Some(lost) = shadow.newer_on(side, transfer.host, &mut self.buffer, memories)? else {
            return Ok(());
        };
        let told = shadow.unsent.is_some_and(|it| it.first <= lost.first && lost.last <= it.last);
        if !(told && side == Side::Host) {
            tell(shadow.hazard(kind, self.device, site, lost));
        }
        Ok(())
    }

    /// After a plan's copies: notes what is equal now, and looks at what its unmapping discards.
    pub fn after(
        &mut self,
        plan: &Plan,
        place: (Location, Construct),
        memories: &mut dyn Memories,
    ) -> Result<()> {
        let site = self.sites.of(place);
        for step in &plan.steps {
            match *step {
                Step::Transfer(Transfer { host, reason, name, direction, .. }) => {
                    let Some(shadow) = holding(&mut self.all, host.begin) else { continue };
                    shadow.note_member(host, name);
                    let bytes = memories.host(host).unwrap_or_default();
                    shadow.host_use.note_transfer(direction, bytes);
                    if direction == Direction::HostToDevice {
                        self.scratch.note_sent(host, bytes);
                    }
                    shadow.in_step |=
                        reason == TransferReason::LastReference && host == shadow.host;
                    if !shadow.in_step && reason != TransferReason::NewMapping {
                        shadow.agree_on(host, memories);
                    }
                }
                Step::Attach { pointer, value, .. } => self.attach(pointer, value),
                Step::Unmapped { entry, last: true, .. } => {
                    let Some(mut shadow) = self.remove(entry.host.begin) else { continue };
                    if let Some(hazard) = self.discarded(&mut shadow, &site, memories)? {
                        if hazard.looks_like_scratch {
                            self.scratch.keep(shadow.host, &hazard);
                        }
                        tell(hazard);
                    }
                    self.spare.splice(..0, shadow.agreed);
                    self.spare.truncate(SPARE_SNAPSHOTS);
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn attach(&mut self, pointer: HostAddr, value: DeviceAddr) {
        let target = self.at_device(value);
        match (holding(&mut self.all, pointer), target) {
            (Some(holder), _) => {
                holder.pointers.insert((pointer.0 - holder.host.begin.0) as usize, target).flatten()
            }
            (None, Some(target)) => self.roots.insert(pointer, target),
            (None, None) => self.roots.remove(&pointer),
        };
    }

    fn remove(&mut self, begin: HostAddr) -> Option<Shadow> {
        let shadow = self.all.remove(&begin)?;
        self.by_device.remove(&shadow.device);
        self.by_device_base.remove(&shadow.device_base);
        self.roots.retain(|_, target| *target != begin);
        Some(shadow)
    }

    fn discarded(
        &mut self,
        shadow: &mut Shadow,
        site: &Site,
        memories: &mut dyn Memories,
    ) -> Result<Option<Hazard>> {
        if shadow.in_step {
            return Ok(None);
        }
        let lost = shadow.newer_on(Side::Device, shadow.host, &mut self.buffer, memories)?;
        let kind = HazardKind::DiscardedDeviceWrite;
        Ok(lost.map(|lost| Hazard {
            looks_like_scratch: shadow.looks_like_scratch(memories),
            ..shadow.hazard(kind, self.device, site, lost)
        }))
    }

    /// The mapping that a device pointer leads to.
    fn at_device(&self, address: DeviceAddr) -> Option<HostAddr> {
        let inside = || {
            let (start, begin) = self.by_device.range(..=address).next_back()?;
            (address.0 - start.0 < self.all.get(begin)?.host.bytes()).then_some(*begin)
        };
        self.by_device_base.get(&address).copied().or_else(inside)
    }

    /// Before a kernel: looks for host writes in all that it can reach, through its arguments, the
    /// globals and attached pointers.
    pub fn launch(
        &mut self,
        items: &[MapItem],
        translations: &[Option<Translation>],
        location: Location,
        memories: &mut dyn Memories,
    ) -> Result<()> {
        self.launches += 1;
        for item in items.iter().filter(|item| item.is_sized_data()) {
            if let Some(shadow) = holding(&mut self.all, item.range.begin) {
                shadow.note_member(item.range, item.name);
            }
        }
        let mut waiting = self.entry_points(items, translations);
        let (mut seen, mut reached) = (HashSet::new(), HashSet::new());
        let site = self.sites.of((location, Construct::Target));
        while let Some((begin, range)) = waiting.pop() {
            let Some(shadow) = self.all.get_mut(&begin) else { continue };
            let range = range.intersection(shadow.host);
            if !seen.insert(range) {
                continue;
            }
            if reached.insert(begin) {
                shadow.kernel_at.clone_from(&site.line);
                shadow.host_use.note_launch();
                if let Some(line) = &site.line {
                    self.writers.before_launch(shadow, line, memories)?;
                }
            }
            let targets = shadow.pointers.range(shadow.offsets(range)).filter_map(|it| *it.1);
            waiting.extend(targets.map(|target| (target, EVERYTHING)));
            if let Some(unsent) = shadow.newer_on(Side::Host, range, &mut self.buffer, memories)? {
                shadow.unsent = Some(unsent);
                tell(shadow.hazard(HazardKind::UnsentHostWrite, self.device, &site, unsent));
            }
        }
        Ok(())
    }

    /// To be called first at each checkpoint.
    pub fn note_writers(&mut self, memories: &mut dyn Memories) -> Result<()> {
        self.writers.after_launch(&mut self.all, memories)
    }

    /// The mappings that a kernel is handed, each with the part of it that the construct names.
    fn entry_points(
        &self,
        items: &[MapItem],
        translations: &[Option<Translation>],
    ) -> Vec<(HostAddr, HostRange)> {
        let sections: HashSet<_> =
            items.iter().filter(|it| it.is_sized_data()).map(|it| it.base).collect();
        let arguments = items.iter().zip(translations).filter_map(|(item, translation)| {
            let begin = match (translation, item.role) {
                // An attachment's target is an item of its own, or is found through its holder.
                (_, Role::Attach) => None,
                (Some(translation), _) => self.by_device.get(&translation.allocation_base).copied(),
                // It may be a device pointer from `use_device_ptr`.
                (None, _) => self.at_device(DeviceAddr(item.base.0)),
            }?;
            match item.is_sized_data() {
                true => Some((begin, item.range)),
                false => (!sections.contains(&item.base)).then_some((begin, EVERYTHING)),
            }
        });
        arguments.chain(self.roots.values().map(|&target| (target, EVERYTHING))).collect()
    }

    pub fn inspect_leftovers(&mut self, memories: &mut dyn Memories) -> Result<()> {
        let mut all = std::mem::take(&mut self.all);
        let outcome = all.values_mut().try_for_each(|shadow| {
            let found = self.discarded(shadow, &Site::default(), memories)?;
            shadow.leftover = found.map(|hazard| Hazard { at_exit: true, ..hazard });
            Ok(())
        });
        self.all = all;
        outcome
    }

    pub fn take_leftovers(&mut self) -> impl Iterator<Item = Hazard> {
        self.all.values_mut().filter_map(|shadow| shadow.leftover.take())
    }

    pub fn forget(&mut self, extent: HostRange) {
        let inside: Vec<_> = self.all.range(extent.begin..extent.end).map(|it| *it.0).collect();
        for begin in inside {
            self.remove(begin);
        }
        self.roots.retain(|&pointer, _| !extent.holds(pointer));
    }
}
