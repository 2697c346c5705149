//! Works out which memory each barrier must fence. One that need fence none is not needed at all.
//!
//! Every barrier starts with both fences. It then loses each one that separates no two accesses in
//! conflict, given the fences that are left.

use super::effects::{Effects, accesses_of};
use super::flow::Flow;
use super::placement::{Instance, Space};
use crate::intrinsics::Intrinsic;
use crate::llvm::{Block, Instruction, Opcode, Value};
use std::collections::{HashMap, HashSet};

/// The spaces that each of a kernel's barriers fences.
pub type Fences = HashMap<Instruction, Vec<Space>>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Touch {
    /// The team variable, where it is known and in local memory.
    object: Option<Value>,
    writes: bool,
    /// Only the group's first work-item gets here.
    by_leader: bool,
}

impl Touch {
    fn conflicts_with(self, other: Self) -> bool {
        let may_overlap = self.object.zip(other.object).is_none_or(|(a, b)| a == b);
        may_overlap && (self.writes || other.writes) && !(self.by_leader && other.by_leader)
    }
}

enum Event {
    Touch(Touch),
    Barrier(Instruction),
}

/// Only a kernel itself has barriers.
pub fn fences_of(kernel: &Instance) -> Fences {
    let barriers = Intrinsic::Barrier.calls_in(kernel.function);
    let mut fences: Fences = barriers.iter().map(|&each| (each, Vec::new())).collect();
    if barriers.is_empty() {
        return fences;
    }
    let flow = Flow::of(kernel.function);
    let (leader_blocks, loops) = (leader_blocks(&flow), flow.loops());
    let mut barriers: Vec<_> = (flow.order.iter().flat_map(|block| block.instructions()))
        .filter(|each| fences.contains_key(each))
        .collect();
    // Those that run most often get the first chance to go.
    barriers.sort_by_cached_key(|barrier| {
        std::cmp::Reverse(loops.iter().filter(|it| it.blocks.contains(&barrier.block())).count())
    });
    let mut effects = Effects::default();
    for space in [Space::Local, Space::Global] {
        let mut events_of = |block: Block| {
            let by_leader = leader_blocks.contains(&block);
            let events = block.instructions().into_iter().flat_map(|each| {
                match fences.contains_key(&each) {
                    true => vec![Event::Barrier(each)],
                    false => touches(kernel, each, space, by_leader, &mut effects)
                        .map(Event::Touch)
                        .collect(),
                }
            });
            (block, events.collect())
        };
        let events = flow.order.iter().map(|&block| events_of(block)).collect();
        let mut search = Search { events, fencing: barriers.iter().copied().collect() };
        for &barrier in &barriers {
            let (before, after) = (search.around(barrier, false), search.around(barrier, true));
            if before.iter().any(|a| after.iter().any(|&b| a.conflicts_with(b))) {
                fences.entry(barrier).or_default().push(space);
            } else {
                search.fencing.remove(&barrier);
            }
        }
    }
    fences
}

fn touches(
    kernel: &Instance,
    instruction: Instruction,
    space: Space,
    by_leader: bool,
    effects: &mut Effects,
) -> impl Iterator<Item = Touch> {
    let mut found = Vec::new();
    for access in accesses_of(instruction).iter().filter(|it| kernel.space_of(it.address) == space)
    {
        let object =
            Some(access.address.base()).filter(|it| space == Space::Local && it.is_constant());
        found.push(Touch { object, writes: access.writes, by_leader });
    }
    if let Some(callee) = instruction.defined_callee() {
        // Its own locals may lie in the arena, and be lent to other threads, only if it writes elsewhere.
        let effect = effects.of(instruction);
        let is_local =
            |each: &Value| each.ty().is_pointer() && kernel.space_of(*each) == Space::Local;
        let names_team_variable = || {
            let mentioned = super::calls::mentioned_by(&[*callee]);
            mentioned.iter().any(is_local)
        };
        let reaches = space == Space::Global
            || instruction.arguments().iter().any(is_local)
            || names_team_variable();
        if effect.reads && reaches {
            found.push(Touch { object: None, writes: effect.writes, by_leader });
        }
    }
    found.into_iter()
}

/// The blocks that only the leader enters.
fn leader_blocks(flow: &Flow) -> HashSet<Block> {
    fn implies_leader(test: Value) -> bool {
        let is_and = test.opcode() == Opcode::And
            || (test.opcode() == Opcode::Select && test.operand(2).integer() == Some(0));
        Intrinsic::IsLeader.is(test)
            || (is_and && (0..2).any(|at| implies_leader(test.operand(at))))
    }
    let mut found = HashSet::new();
    for &block in &flow.order {
        let comes_as_leader = |from: Block| {
            let is_taken = from.successors()[1..].iter().all(|&other| other != block);
            found.contains(&from)
                || (is_taken && from.terminator().condition().is_some_and(implies_leader))
        };
        let is_entered = flow.immediate_dominator(block).is_some_and(|above| {
            found.contains(&above) || block.predecessors().into_iter().all(comes_as_leader)
        });
        // A block that the leader's own code dominates is the leader's, wherever else it leads.
        if is_entered {
            found.insert(block);
        }
    }
    found
}

struct Search {
    events: HashMap<Block, Vec<Event>>,
    /// The barriers that still fence the space.
    fencing: HashSet<Instruction>,
}

impl Search {
    /// The accesses between a barrier and the nearest ones that fence, in one direction. The barrier
    /// itself does not end the search: without it, one pass of a loop would run into the next.
    fn around(&self, barrier: Instruction, forwards: bool) -> HashSet<Touch> {
        let own = &self.events[&barrier.block()];
        let at = own
            .iter()
            .position(|it| matches!(it, Event::Barrier(it) if *it == barrier))
            .unwrap_or(0);
        let first = if forwards { &own[at..] } else { &own[..at] };
        let (mut found, mut seen) = (HashSet::new(), HashSet::new());
        let mut pending = vec![(barrier.block(), first)];
        'paths: while let Some((block, events)) = pending.pop() {
            for step in 0..events.len() {
                match &events[if forwards { step } else { events.len() - 1 - step }] {
                    Event::Touch(touch) => drop(found.insert(*touch)),
                    Event::Barrier(other) if *other != barrier && self.fencing.contains(other) => {
                        continue 'paths;
                    }
                    Event::Barrier(_) => {}
                }
            }
            let next = if forwards { block.successors() } else { block.predecessors() };
            let unseen = next.into_iter().filter(|&each| seen.insert(each));
            pending.extend(unseen.filter_map(|each| Some((each, &self.events.get(&each)?[..]))));
        }
        found
    }
}
