//! A function's control flow: order, dominance and loops.

use crate::llvm::{Block, Function};
use std::collections::{HashMap, HashSet};

/// The blocks that can be reached from `starts` by `next`, in the order of a breadth-first search.
pub fn reach(starts: &[Block], mut next: impl FnMut(Block) -> Vec<Block>) -> Vec<Block> {
    let mut seen = HashSet::new();
    let mut found: Vec<_> = starts.iter().copied().filter(|&each| seen.insert(each)).collect();
    let mut done = 0;
    while let Some(&block) = found.get(done) {
        found.extend(next(block).into_iter().filter(|&each| seen.insert(each)));
        done += 1;
    }
    found
}

/// Covers the blocks that can be reached.
pub struct Flow {
    /// Reverse post-order, in which a block follows all that dominate it.
    pub order: Vec<Block>,
    places: HashMap<Block, usize>,
    /// The place of each block's immediate dominator.
    dominators: Vec<usize>,
}

/// A natural loop, with one of the branches that close it.
pub struct NaturalLoop {
    pub header: Block,
    pub latch: Block,
    pub blocks: Vec<Block>,
}

impl Flow {
    pub fn of(function: Function) -> Self {
        let order = reverse_post_order(function.entry());
        let places: HashMap<_, _> = order.iter().copied().zip(0..).collect();
        let predecessors: Vec<Vec<usize>> = (order.iter())
            .map(|block| {
                block.predecessors().iter().filter_map(|it| places.get(it)).copied().collect()
            })
            .collect();
        // The iteration of Cooper, Harvey and Kennedy.
        let mut dominators = vec![None; order.len()];
        dominators[0] = Some(0);
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for place in 1..order.len() {
                let known =
                    predecessors[place].iter().copied().filter(|&it| dominators[it].is_some());
                let common = known.reduce(|mut a, mut b| {
                    while a != b {
                        let later = if a > b { &mut a } else { &mut b };
                        *later = dominators[*later].unwrap_or(0);
                    }
                    a
                });
                changed |= std::mem::replace(&mut dominators[place], common) != common;
            }
        }
        Self { order, places, dominators: dominators.into_iter().flatten().collect() }
    }

    /// `None` for the entry.
    pub fn immediate_dominator(&self, block: Block) -> Option<Block> {
        self.places
            .get(&block)
            .filter(|&&place| place > 0)
            .map(|&it| self.order[self.dominators[it]])
    }

    /// A block dominates itself.
    pub fn dominates(&self, earlier: Block, later: Block) -> bool {
        std::iter::successors(Some(later), |&each| self.immediate_dominator(each))
            .any(|each| each == earlier)
    }

    /// `first`, and then the other blocks that it dominates.
    pub fn dominated_by(&self, first: Block) -> Vec<Block> {
        let mut inside = HashSet::from([first]);
        let mut is_inside = |block: Block| {
            let follows = self.immediate_dominator(block).is_some_and(|it| inside.contains(&it));
            block == first || (follows && inside.insert(block))
        };
        self.order.iter().copied().filter(|&block| is_inside(block)).collect()
    }

    /// Those that jump to themselves or backwards, which is how every cycle is closed.
    fn back_edges(&self) -> impl Iterator<Item = (Block, Block)> {
        let edges = self
            .order
            .iter()
            .flat_map(|&from| from.successors().into_iter().map(move |to| (from, to)));
        edges.filter(|(from, to)| self.places[to] <= self.places[from])
    }

    pub fn cycle_count(&self) -> usize {
        self.back_edges().count()
    }

    pub fn loops(&self) -> Vec<NaturalLoop> {
        let describe = |(latch, header)| {
            let before =
                |block: Block| if block == header { Vec::new() } else { block.predecessors() };
            let mut blocks = reach(&[header, latch], before);
            blocks.retain(|block| self.places.contains_key(block));
            blocks.sort_by_key(|block| self.places[block]);
            NaturalLoop { header, latch, blocks }
        };
        self.back_edges().filter(|&(from, to)| self.dominates(to, from)).map(describe).collect()
    }
}

fn reverse_post_order(entry: Block) -> Vec<Block> {
    let (mut seen, mut order) = (HashSet::from([entry]), Vec::new());
    let mut path = vec![(entry, entry.successors())];
    while let Some((block, unvisited)) = path.last_mut() {
        match unvisited.pop() {
            Some(next) if seen.insert(next) => path.push((next, next.successors())),
            Some(_) => {}
            None => {
                order.push(*block);
                path.pop();
            }
        }
    }
    order.reverse();
    order
}
