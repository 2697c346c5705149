//! Adds to a finished plan the steps that do nothing, and only tell observers what was decided.

use super::entry::{ConstructFlags, Mapping};
use super::item::{MapItem, Role};
use super::plan::Plan;
use super::step::{SkipReason, Step};
use super::table::Table;

impl Table {
    /// After [`Table::finish_entering`].
    #[cold]
    pub fn describe_entered(&self, items: &[MapItem], plan: &mut Plan) {
        let is_new = ConstructFlags::NEW | ConstructFlags::UNSHARED;
        let new = plan.used.iter().filter(|used| used.construct_flags.intersects(is_new));
        let mut new = NewEntries::from(new.map(|used| self[used.id].view()).collect());
        let mut steps = Vec::new();
        for (item, id) in items.iter().zip(&plan.resolved).filter(|it| it.0.role == Role::Data) {
            let (name, range) = (item.name, item.range);
            steps.extend(match id.map(|id| self[id].view()) {
                Some(entry) if new.place_of(&entry).is_some() => None,
                Some(entry) => {
                    Some(Step::Mapped { name: name.or(entry.name), range, entry, new: false })
                }
                None => Some(Step::Skipped { name, range, reason: SkipReason::UnmappedPointer }),
            });
        }
        // Tools know LLVM's order, in which each variable is allocated and then filled.
        for step in plan.steps.drain(..) {
            let due = match &step {
                Step::Transfer(transfer) => (self.mapping_at(transfer.host.begin))
                    .and_then(|entry| new.place_of(&entry))
                    .map_or(0, |place| place + 1),
                _ => usize::MAX,
            };
            steps.extend(new.announce(due).chain([step]));
        }
        plan.steps.extend(steps.into_iter().chain(new.announce(usize::MAX)));
    }

    /// After an exit has been planned, and before [`Table::sweep`].
    #[cold]
    pub fn describe_left(&self, plan: &mut Plan) {
        let counted =
            ConstructFlags::COUNTS_DYNAMIC | ConstructFlags::COUNTS_HOLD | ConstructFlags::LAST;
        for used in plan.used.iter().rev().filter(|used| used.construct_flags.intersects(counted)) {
            let (entry, last) =
                (self[used.id].view(), used.construct_flags.contains(ConstructFlags::LAST));
            plan.steps.push(Step::Unmapped { name: entry.name, entry, last });
        }
    }
}

/// The entries that got their storage in this construct, in the order of its items.
struct NewEntries {
    entries: Vec<Mapping>,
    /// Places in `entries`, by host address.
    sorted: Vec<usize>,
    announced: usize,
}

impl NewEntries {
    fn from(entries: Vec<Mapping>) -> Self {
        let mut sorted: Vec<_> = (0..entries.len()).collect();
        sorted.sort_by_key(|&place| entries[place].host.begin);
        Self { entries, sorted, announced: 0 }
    }

    fn place_of(&self, entry: &Mapping) -> Option<usize> {
        let begin = |&place: &usize| self.entries[place].host.begin;
        self.sorted.binary_search_by_key(&entry.host.begin, begin).ok().map(|at| self.sorted[at])
    }

    /// Steps for those of the first `count` entries that have none yet.
    fn announce(&mut self, count: usize) -> impl Iterator<Item = Step> {
        let first = self.announced;
        self.announced = count.clamp(first, self.entries.len());
        let mapped = |&entry: &Mapping| Step::Mapped {
            name: entry.name,
            range: entry.host,
            entry,
            new: true,
        };
        self.entries[first..self.announced].iter().map(mapped)
    }
}
