//! Where each resource of a plan lies in its pool, as offsets, and the rules of `ompzc.h`.
#![forbid(unsafe_code)]

use crate::base::error::Fault;
use crate::base::source::Name;
use crate::pool::{End, Mark, Placement, Stack};
use hashbrown::HashMap;

pub const ALIGNMENT: u64 = 128;

bitflags::bitflags! {
    /// The flags of `ompzc.h`.
    #[derive(Debug, Clone, Copy, PartialEq, Eq)]
    pub struct Flags: u32 {
        const INPUT = 1 << 0;
        const OUTPUT = 1 << 1;
        const PERMANENT = 1 << 2;
        const STACK = 1 << 3;
        const EXTERNAL = 1 << 4;
        const MANUAL_ALLOCATION = 1 << 5;
        const MANUAL_TRANSFER = 1 << 6;
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum PlanError {
    #[error("no room for {name} ({bytes} bytes): {used} of the pool's {capacity} bytes are in use")]
    NoRoom { name: Name, bytes: u64, used: u64, capacity: u64 },
    #[error("the plan has no resource {0}")]
    Unknown(i32),
    #[error("{name} and {other} are in one reuse group; release {other} first")]
    GroupInUse { name: Name, other: Name },
    #[error("there is no push to match this pop")]
    UnmatchedPop,
    #[error("{name} {problem}")]
    Resource { name: Name, problem: &'static str },
}

impl From<PlanError> for Fault {
    fn from(error: PlanError) -> Self {
        Self::MemoryPlan(error.to_string())
    }
}

type Result<T> = std::result::Result<T, PlanError>;

#[derive(Debug, Clone)]
pub struct Resource {
    pub name: Name,
    pub flags: Flags,
    pub bytes: u64,
    group: Option<u32>,
    /// While it is allocated.
    pub offset: Option<u64>,
    /// An output that has not been copied to the host since it was allocated.
    pub awaits_copy: bool,
}

impl Resource {
    pub fn refuse<T>(&self, problem: &'static str) -> Result<T> {
        Err(PlanError::Resource { name: self.name, problem })
    }

    fn is_automatic(&self) -> bool {
        !self.flags.intersects(Flags::MANUAL_ALLOCATION | Flags::STACK) && self.group.is_none()
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Usage {
    pub capacity: u64,
    pub permanent: u64,
    pub event: u64,
    pub stack: u64,
    pub peak: u64,
}

pub struct Layout {
    pub resources: Vec<Resource>,
    pool: Stack,
    /// The two ends as they are between events.
    permanent_end: Mark,
    stack_bottom: Mark,
    permanent_bytes: u64,
    /// For each push, the stack's top and the resources allocated since.
    frames: Vec<(Mark, Vec<usize>)>,
    /// The offset and size of each group's memory in this event.
    groups: HashMap<u32, (u64, u64)>,
}

impl Layout {
    pub fn new(capacity: u64) -> Self {
        let pool = Stack::new(0, capacity);
        let (permanent_end, stack_bottom) = (pool.mark(End::Low), pool.mark(End::High));
        let (resources, frames, groups) = Default::default();
        Self { resources, pool, permanent_end, stack_bottom, permanent_bytes: 0, frames, groups }
    }

    pub fn add(&mut self, name: Name, bits: u32, bytes: u64) -> Result<usize> {
        let flags = Flags::from_bits_truncate(bits);
        let resource =
            Resource { name, flags, bytes, group: None, offset: None, awaits_copy: false };
        if flags.bits() != bits {
            return resource.refuse("has flags that this runtime does not know");
        }
        if flags.contains(Flags::PERMANENT | Flags::STACK) {
            return resource.refuse("cannot be both permanent and on the stack");
        }
        self.resources.push(resource);
        Ok(self.resources.len() - 1)
    }

    pub fn index(&self, id: i32) -> Result<usize> {
        usize::try_from(id)
            .ok()
            .filter(|&it| it < self.resources.len())
            .ok_or(PlanError::Unknown(id))
    }

    /// A resource whose size or group may still change.
    pub fn unallocated(&mut self, index: usize) -> Result<&mut Resource> {
        let resource = &mut self.resources[index];
        if resource.offset.is_some() {
            return resource.refuse("is allocated already; release it or reset the plan first");
        }
        Ok(resource)
    }

    pub fn set_group(&mut self, index: usize, group: u32) -> Result<()> {
        let resource = self.unallocated(index)?;
        if resource.flags.intersects(Flags::PERMANENT | Flags::STACK | Flags::EXTERNAL) {
            return resource
                .refuse("is permanent, external or on the stack, so it cannot be reused");
        }
        resource.group = Some(group);
        Ok(())
    }

    /// What `ompzc_plan_allocate_all` is to allocate, in order.
    pub fn pending(&self) -> Vec<usize> {
        let wanted = |&index: &usize| {
            self.resources[index].is_automatic() && self.resources[index].offset.is_none()
        };
        let mut pending: Vec<_> = (0..self.resources.len()).filter(wanted).collect();
        pending.sort_by_key(|&index| !self.resources[index].flags.contains(Flags::PERMANENT));
        pending
    }

    /// `placement` gives the alignment; the size is the resource's.
    pub fn allocate(&mut self, index: usize, placement: Placement) -> Result<u64> {
        let resource = self.unallocated(index)?.clone();
        let offset = match resource.group {
            Some(group) => self.allocate_in_group(&resource, group)?,
            None if resource.flags.contains(Flags::STACK) => {
                if self.frames.is_empty() {
                    return resource.refuse("is on the stack, so it needs ompzc_plan_push first");
                }
                let offset = self.take(End::High, resource.name, placement)?;
                self.frames.last_mut().into_iter().for_each(|(_, members)| members.push(index));
                offset
            }
            None if resource.flags.contains(Flags::PERMANENT) => {
                if self.pool.mark(End::Low) != self.permanent_end {
                    return resource.refuse("is permanent, so it must be allocated between events");
                }
                let offset = self.take(End::Low, resource.name, placement)?;
                (self.permanent_end, self.permanent_bytes) =
                    (self.pool.mark(End::Low), offset + placement.bytes);
                offset
            }
            None => self.take(End::Low, resource.name, placement)?,
        };
        let awaits_copy =
            resource.flags & (Flags::OUTPUT | Flags::MANUAL_TRANSFER) == Flags::OUTPUT;
        self.resources[index] = Resource { offset: Some(offset), awaits_copy, ..resource };
        Ok(offset)
    }

    fn allocate_in_group(&mut self, resource: &Resource, group: u32) -> Result<u64> {
        let members = || self.resources.iter().filter(|it| it.group == Some(group));
        if let Some(other) = members().find(|it| it.offset.is_some()) {
            return Err(PlanError::GroupInUse { name: resource.name, other: other.name });
        }
        // A member that has grown since the group was placed moves the group.
        if let Some(&(offset, _)) = self.groups.get(&group).filter(|it| it.1 >= resource.bytes) {
            return Ok(offset);
        }
        let bytes = members().map(|it| it.bytes).max().unwrap_or(0);
        let offset = self.take(End::Low, resource.name, aligned(bytes))?;
        self.groups.insert(group, (offset, bytes));
        Ok(offset)
    }

    fn take(&mut self, end: End, name: Name, placement: Placement) -> Result<u64> {
        let (used, capacity) = (self.pool.used(), self.pool.capacity());
        self.pool.push(end, placement).ok_or(PlanError::NoRoom {
            name,
            bytes: placement.bytes,
            used,
            capacity,
        })
    }

    pub fn release(&mut self, index: usize) -> Result<()> {
        let resource = &mut self.resources[index];
        match resource.offset {
            None => resource.refuse("is not allocated"),
            Some(_) if resource.awaits_copy => {
                resource.refuse("is an output that would be lost; copy it first")
            }
            Some(_) => {
                resource.offset = None;
                Ok(())
            }
        }
    }

    pub fn push(&mut self) {
        self.frames.push((self.pool.mark(End::High), Vec::new()));
    }

    pub fn pop(&mut self) -> Result<()> {
        let (mark, members) = self.frames.pop().ok_or(PlanError::UnmatchedPop)?;
        for index in members {
            if self.resources[index].offset.is_some() {
                self.release(index)?;
            }
        }
        self.pool.pop_to(mark);
        Ok(())
    }

    /// An event may be given up, so its outputs need not have been copied.
    pub fn reset(&mut self) {
        let of_event = self.resources.iter_mut().filter(|it| !it.flags.contains(Flags::PERMANENT));
        of_event.for_each(|resource| resource.offset = None);
        self.pool.pop_to(self.permanent_end);
        self.pool.pop_to(self.stack_bottom);
        self.frames.clear();
        self.groups.clear();
    }

    pub fn usage(&self) -> Usage {
        let mut without_stack = self.pool.clone();
        without_stack.pop_to(self.stack_bottom);
        Usage {
            capacity: self.pool.capacity(),
            permanent: self.permanent_bytes,
            event: without_stack.used() - self.permanent_bytes,
            stack: self.pool.used() - without_stack.used(),
            peak: self.pool.peak(),
        }
    }
}

pub fn aligned(bytes: u64) -> Placement {
    Placement { bytes, alignment: ALIGNMENT, offset: 0 }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    const CAPACITY: u64 = 8192;

    fn add(layout: &mut Layout, flags: Flags, bytes: u64) -> usize {
        layout
            .add(Name::interned(&format!("r{}", layout.resources.len())), flags.bits(), bytes)
            .unwrap()
    }

    fn allocate(layout: &mut Layout, index: usize) -> Result<u64> {
        layout.allocate(index, aligned(layout.resources[index].bytes))
    }

    #[test]
    fn a_group_shares_the_room_of_its_largest_member_one_at_a_time() {
        let mut layout = Layout::new(CAPACITY);
        let [small, large] = [100, 1000].map(|bytes| add(&mut layout, Flags::OUTPUT, bytes));
        [small, large].into_iter().for_each(|index| layout.set_group(index, 7).unwrap());
        assert_eq!((allocate(&mut layout, small), layout.usage().event), (Ok(0), 1000));
        let refusal = allocate(&mut layout, large).unwrap_err().to_string();
        assert_eq!(refusal, "`r1` and `r0` are in one reuse group; release `r0` first");
        assert!(layout.release(small).unwrap_err().to_string().contains("would be lost"));
        layout.resources[small].awaits_copy = false;
        layout.release(small).unwrap();
        assert_eq!((allocate(&mut layout, large), layout.usage().event), (Ok(0), 1000));
    }

    #[test]
    fn a_reset_keeps_only_the_permanent_region() {
        let mut layout = Layout::new(CAPACITY);
        let kinds = [
            Flags::INPUT,
            Flags::PERMANENT,
            Flags::STACK,
            Flags::PERMANENT | Flags::MANUAL_ALLOCATION,
        ];
        let [event, permanent, stack, late] = kinds.map(|flags| add(&mut layout, flags, 256));
        assert_eq!(layout.pending(), [permanent, event]);
        assert!(allocate(&mut layout, stack).is_err());
        layout.push();
        let offsets = [permanent, event, stack].map(|index| allocate(&mut layout, index).unwrap());
        assert_eq!(offsets, [0, 256, CAPACITY - 256]);
        assert!(allocate(&mut layout, late).is_err());
        layout.reset();
        let expected = Usage { capacity: CAPACITY, permanent: 256, event: 0, stack: 0, peak: 768 };
        assert_eq!((layout.usage(), layout.pending()), (expected, vec![event]));
        assert_eq!(
            (allocate(&mut layout, late), layout.pop()),
            (Ok(256), Err(PlanError::UnmatchedPop))
        );
    }

    proptest! {
        #![proptest_config(crate::base::testing::seeded(300))]

        #[test]
        fn allocated_resources_never_overlap(
            resources in prop::collection::vec((0usize..4, 0u64..2500), 8),
            calls in prop::collection::vec((0u8..12, 0usize..8, 0u64..2500), 0..120),
        ) {
            let mut layout = Layout::new(CAPACITY);
            for (kind, bytes) in resources {
                let flags = [Flags::empty(), Flags::empty(), Flags::PERMANENT, Flags::STACK][kind];
                let index = add(&mut layout, flags, bytes);
                if kind == 0 {
                    layout.set_group(index, index as u32 % 2).unwrap();
                }
            }
            for (call, index, bytes) in calls {
                // Refusals are part of the test: they must leave the layout sound.
                match call {
                    0 => layout.reset(),
                    1 | 2 => layout.push(),
                    3 => drop(layout.pop()),
                    4 | 5 => drop(layout.release(index)),
                    6 => drop(layout.unallocated(index).map(|it| it.bytes = bytes)),
                    _ => drop(allocate(&mut layout, index)),
                }
                let mut live: Vec<_> = (layout.resources.iter().filter(|it| it.bytes > 0))
                    .filter_map(|it| it.offset.map(|offset| (offset, offset + it.bytes)))
                    .collect();
                live.sort_unstable();
                prop_assert!(live.iter().all(|&(start, end)| start % ALIGNMENT == 0 && end <= CAPACITY));
                prop_assert!(live.windows(2).all(|pair| pair[0].1 <= pair[1].0));
            }
        }
    }
}
