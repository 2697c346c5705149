//! Finds copies that a better placement of constructs would save.
//!
//! It follows each host range from one real copy to the next. Digests tell whether the bytes changed.

use crate::advice::{self, Occasion};
use crate::constructs::Constructs;
use crate::model::add;
use crate::{Direction, Variable, VariableId, Waste, WasteKind};
use hashbrown::HashMap;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// Past this many ranges their histories start afresh, which bounds the memory.
const RANGES_FOLLOWED: usize = 100_000;
/// Less than this, if it changes at each step, is a parameter or a result and has to move.
const BULK_BYTES: u64 = 4096;
/// One repeat is no loop.
const LOOP_REPEATS: u64 = 2;

/// One real copy of mapped data.
#[derive(Clone, Copy)]
pub struct Copy {
    pub variable: VariableId,
    pub direction: Direction,
    pub nanoseconds: u64,
    pub digest: u64,
    pub occasion: Occasion,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Range {
    pub device: u32,
    pub address: u64,
    pub bytes: u64,
}

#[derive(Default)]
struct History {
    last: Option<Copy>,
    /// The last copy each way, by the construct that made it.
    senders: [Option<VariableId>; 2],
    /// The device's launch count at the last copy, if that went in and is not waste already.
    awaits_kernel: Option<u64>,
    /// The device's instance at the last copy.
    instance: u64,
}

struct Cost {
    /// That of the first copy.
    occasion: Occasion,
    copies: u64,
    bytes: u64,
    nanoseconds: u64,
}

#[derive(Default)]
struct Costs(HashMap<(WasteKind, VariableId), Cost>);

impl Costs {
    fn charge(&mut self, kind: WasteKind, copy: &Copy, range: Range) {
        let first = Cost { occasion: copy.occasion, copies: 0, bytes: 0, nanoseconds: 0 };
        let cost = self.0.entry((kind, copy.variable)).or_insert(first);
        cost.copies += 1;
        add(&mut cost.bytes, range.bytes);
        add(&mut cost.nanoseconds, copy.nanoseconds);
    }

    /// The device is losing what was last sent. That was waste if no kernel has run since.
    fn charge_if_unused(&mut self, history: &mut History, range: Range, launches: u64) {
        if let Some(copy) = history.last.filter(|_| history.awaits_kernel.take() == Some(launches))
        {
            self.charge(WasteKind::Unused, &copy, range);
        }
    }
}

#[derive(Default)]
pub struct Finder {
    histories: HashMap<Range, History>,
    /// The latest instance that began at each device and address, with its end and a serial number.
    instances: BTreeMap<(u32, u64), (u64, u64)>,
    instances_made: u64,
    launches: HashMap<u32, u64>,
    costs: Costs,
}

impl History {
    fn judge(&self, copy: &Copy, bytes: u64, instance: u64) -> Option<WasteKind> {
        let last = self.last?;
        let is_new = instance != self.instance;
        let unchanged = copy.digest == last.digest;
        let by_mapping = copy.occasion == Occasion::Mapping;
        let again = by_mapping && self.senders[copy.direction as usize] == Some(copy.variable);
        match (last.direction, copy.direction) {
            (_, Direction::ToHost) if unchanged && bytes >= BULK_BYTES && !is_new => {
                Some(WasteKind::ReturnedUnchanged)
            }
            (_, Direction::ToHost) => (again && bytes >= BULK_BYTES).then_some(WasteKind::Remapped),
            _ if again && (unchanged || bytes >= BULK_BYTES) => Some(WasteKind::Remapped),
            _ if !unchanged => None,
            (Direction::ToHost, _) => Some(WasteKind::RoundTrip),
            _ if by_mapping || is_new => Some(WasteKind::Remapped),
            _ => Some(WasteKind::Resent),
        }
    }
}

impl Finder {
    pub fn note_launch(&mut self, device: u32) {
        *self.launches.entry(device).or_default() += 1;
    }

    fn launches_on(&self, device: u32) -> u64 {
        self.launches.get(&device).copied().unwrap_or(0)
    }

    pub fn note_instance(&mut self, Range { device, address, bytes }: Range) {
        if self.instances.len() >= RANGES_FOLLOWED {
            self.instances.clear();
            self.histories.clear();
        }
        let end = address.saturating_add(bytes);
        while let Some((&covered, _)) =
            self.instances.range((device, address)..(device, end)).next()
        {
            self.instances.remove(&covered);
        }
        self.instances_made += 1;
        self.instances.insert((device, address), (end, self.instances_made));
    }

    fn instance_of(&self, Range { device, address, .. }: Range) -> u64 {
        let below = self.instances.range((device, 0)..=(device, address)).next_back();
        below.filter(|(_, (end, _))| address < *end).map_or(0, |(_, &(_, serial))| serial)
    }

    pub fn note_copy(&mut self, range: Range, copy: Copy) {
        if self.histories.len() >= RANGES_FOLLOWED && !self.histories.contains_key(&range) {
            self.histories.clear();
        }
        let launches = self.launches_on(range.device);
        let instance = self.instance_of(range);
        let history = self.histories.entry(range).or_default();
        let verdict = history.judge(&copy, range.bytes, instance);
        let goes_in = copy.direction == Direction::ToDevice;
        match verdict {
            Some(kind) => self.costs.charge(kind, &copy, range),
            None if goes_in => self.costs.charge_if_unused(history, range, launches),
            None => {}
        }
        (history.last, history.instance) = (Some(copy), instance);
        history.senders[copy.direction as usize] = Some(copy.variable);
        history.awaits_kernel = (goes_in && verdict.is_none()).then_some(launches);
    }

    pub fn note_removal(&mut self, range: Range) {
        let launches = self.launches_on(range.device);
        if let Some(history) = self.histories.get_mut(&range) {
            self.costs.charge_if_unused(history, range, launches);
        }
    }

    /// Addresses mean nothing in the next process. A crash may have come before a kernel that
    /// would have used the data.
    pub fn end_process(&mut self, exited: bool) {
        for (range, mut history) in std::mem::take(&mut self.histories) {
            if exited {
                self.costs.charge_if_unused(&mut history, range, self.launches_on(range.device));
            }
        }
        self.instances.clear();
        self.launches.clear();
    }

    pub fn into_findings(self, variables: &[Variable], constructs: &Constructs) -> Vec<Waste> {
        let costs = self.costs.0.into_iter();
        let mut findings: Vec<_> = costs
            .filter(|((kind, _), cost)| *kind != WasteKind::Remapped || cost.copies >= LOOP_REPEATS)
            .map(|((kind, id), Cost { occasion, copies, bytes, nanoseconds: copy_ns })| {
                let (name, location) =
                    (variables[id.0].name.clone(), variables[id.0].location.clone());
                let construct = constructs.at(location.as_deref());
                let (problem, remedy) =
                    (advice::problem(kind), advice::remedy(kind, occasion, construct));
                Waste { kind, name, location, construct, copies, bytes, copy_ns, problem, remedy }
            })
            .collect();
        findings.sort_by_cached_key(|it| {
            (Reverse(it.bytes), it.kind, it.location.clone(), it.name.clone())
        });
        findings
    }
}
