//! An ordered map from addresses to small values: a B+ tree whose nodes live in one arena.
//!
//! With the standard `BTreeMap`, mapping one more of 100,000 ranges takes over half as long again,
//! and a warm launch would allocate. A node goes when it is empty; none is ever merged.

use super::arena;
use slab::Slab;
use std::cell::Cell;

const WIDTH: usize = 32;
const GROUP: usize = 8;
/// Pads a node's unused keys. It is never a key itself.
const PADDING: u64 = u64::MAX;
const NONE: u32 = u32::MAX;
/// A level is added only when the root is full, which takes 16 times the insertions of the last.
const MAX_HEIGHT: usize = 16;

/// A key and its value.
type Pair = (u64, u32);

/// In an inner node, `values` are children, and each key is at most the smallest below its child.
/// The first is 0, so that every key has a child to go to.
#[derive(Clone)]
#[repr(C)]
struct Node {
    len: u32,
    /// Neighbouring leaves.
    previous: u32,
    next: u32,
    keys: [u64; WIDTH],
    values: [u32; WIDTH],
}

impl Node {
    const EMPTY: Self =
        Self { len: 0, previous: NONE, next: NONE, keys: [PADDING; WIDTH], values: [0; WIDTH] };

    /// How many keys are at most `key`. It has no branch to mispredict.
    #[inline]
    fn rank(&self, key: u64) -> usize {
        let groups = (1..WIDTH / GROUP).filter(|group| self.keys[group * GROUP - 1] <= key).count();
        let start = groups * GROUP;
        start + self.keys[start..start + GROUP].iter().filter(|&&other| other <= key).count()
    }

    fn pair(&self, at: usize) -> Pair {
        (self.keys[at], self.values[at])
    }

    fn insert(&mut self, at: usize, (key, value): Pair) {
        let len = self.len as usize;
        if at < len {
            self.keys.copy_within(at..len, at + 1);
            self.values.copy_within(at..len, at + 1);
        }
        (self.keys[at], self.values[at]) = (key, value);
        self.len += 1;
    }

    fn remove(&mut self, at: usize) {
        let len = self.len as usize;
        if at + 1 < len {
            self.keys.copy_within(at + 1..len, at);
            self.values.copy_within(at + 1..len, at);
        }
        self.keys[len - 1] = PADDING;
        self.len -= 1;
    }
}

/// The inner nodes above a leaf, root first, each with the place of the child that was taken.
type Path = [(u32, u8); MAX_HEIGHT];

pub(super) struct OrderedIndex {
    nodes: Slab<Node>,
    root: u32,
    /// Levels of inner nodes.
    height: usize,
    /// The last leaf that a search reached, and the keys that belong in it. A look-up is usually
    /// followed by a change at the same place, or by a look-up nearby.
    finger: Cell<Finger>,
}

#[derive(Clone, Copy, Default)]
struct Finger {
    leaf: u32,
    low: u64,
    /// Exclusive, so the default matches nothing.
    high: u64,
}

impl Default for OrderedIndex {
    fn default() -> Self {
        let mut nodes = Slab::new();
        let root = arena::insert(&mut nodes, Node::EMPTY);
        Self { nodes, root, height: 0, finger: Cell::default() }
    }
}

impl OrderedIndex {
    /// The last pair whose key is at most `key`, and the first whose key is above it.
    #[inline]
    pub fn around(&self, key: u64) -> (Option<Pair>, Option<Pair>) {
        let key = key.min(PADDING - 1);
        let leaf = self.node(self.leaf_for(key));
        let rank = leaf.rank(key);
        let neighbour = |id: u32| (id != NONE).then(|| self.node(id));
        let floor = match rank {
            0 => neighbour(leaf.previous).map(|node| node.pair(node.len as usize - 1)),
            _ => Some(leaf.pair(rank - 1)),
        };
        let above = match rank < leaf.len as usize {
            true => Some(leaf.pair(rank)),
            false => neighbour(leaf.next).map(|node| node.pair(0)),
        };
        (floor, above)
    }

    /// The first pair whose key is at least `key`.
    pub fn ceiling(&self, key: u64) -> Option<Pair> {
        let (floor, above) = self.around(key);
        floor.filter(|&(found, _)| found == key).or(above)
    }

    /// Replaces the value if the key is there.
    #[inline]
    pub fn insert(&mut self, key: u64, value: u32) {
        let leaf = self.node_mut(self.leaf_for(key));
        let at = leaf.rank(key);
        if at > 0 && leaf.keys[at - 1] == key {
            leaf.values[at - 1] = value;
        } else if (leaf.len as usize) < WIDTH {
            leaf.insert(at, (key, value));
        } else {
            self.insert_into_full_leaf(at, (key, value));
        }
    }

    #[cold]
    fn insert_into_full_leaf(&mut self, mut at: usize, mut pair: Pair) {
        let (mut id, path) = self.path_to(pair.0);
        for level in (0..=self.height).rev() {
            let Some(sibling) = self.insert_or_split(id, at, pair) else { return };
            pair = (self.node(sibling).keys[0], sibling);
            if level == self.height {
                self.link_after(id, sibling);
            } else {
                self.node_mut(sibling).keys[0] = 0;
            }
            if let Some(&(parent, child)) = path[..level].last() {
                (id, at) = (parent, usize::from(child) + 1);
            }
        }
        let mut root = Node::EMPTY;
        root.insert(0, (0, self.root));
        root.insert(1, pair);
        self.root = self.adopt(root);
        self.height += 1;
    }

    #[inline]
    pub fn remove(&mut self, key: u64) {
        let leaf = self.node_mut(self.leaf_for(key));
        let rank = leaf.rank(key);
        if rank > 0 && leaf.keys[rank - 1] == key {
            leaf.remove(rank - 1);
            if leaf.len == 0 && self.height > 0 {
                self.remove_empty_leaf(key);
            }
        }
    }

    #[cold]
    fn remove_empty_leaf(&mut self, key: u64) {
        let (mut id, path) = self.path_to(key);
        self.unlink(id);
        for &(parent, child) in path[..self.height].iter().rev() {
            self.discard(id);
            let node = self.node_mut(parent);
            node.remove(child.into());
            if node.len > 0 {
                node.keys[0] = 0;
                break;
            }
            id = parent;
        }
        while self.height > 0 && self.node(self.root).len == 1 {
            let old = self.root;
            self.root = self.node(old).values[0];
            self.height -= 1;
            self.discard(old);
        }
    }

    #[inline]
    fn leaf_for(&self, key: u64) -> u32 {
        debug_assert_ne!(key, PADDING);
        let mut finger = self.finger.get();
        if !(finger.low..finger.high).contains(&key) {
            finger = Finger { leaf: self.root, low: 0, high: PADDING };
            for _ in 0..self.height {
                let node = self.node(finger.leaf);
                let child = node.rank(key) - 1;
                finger.leaf = node.values[child];
                finger.low = finger.low.max(node.keys[child]);
                finger.high = finger.high.min(node.keys.get(child + 1).copied().unwrap_or(PADDING));
            }
            self.finger.set(finger);
        }
        finger.leaf
    }

    /// For a change of the tree's shape, which the finger does not survive.
    fn path_to(&mut self, key: u64) -> (u32, Path) {
        self.finger.take();
        let (mut id, mut path) = (self.root, [(0, 0); MAX_HEIGHT]);
        for step in &mut path[..self.height] {
            let child = self.node(id).rank(key) - 1;
            *step = (id, child as u8);
            id = self.node(id).values[child];
        }
        (id, path)
    }

    /// Returns the new right-hand sibling if the node was full.
    #[inline]
    fn insert_or_split(&mut self, id: u32, at: usize, pair: Pair) -> Option<u32> {
        const HALF: usize = WIDTH / 2;
        let node = self.node_mut(id);
        if (node.len as usize) < WIDTH {
            node.insert(at, pair);
            return None;
        }
        let mut sibling = Node { len: HALF as u32, ..Node::EMPTY };
        sibling.keys[..HALF].copy_from_slice(&node.keys[HALF..]);
        sibling.values[..HALF].copy_from_slice(&node.values[HALF..]);
        node.keys[HALF..].fill(PADDING);
        node.len = HALF as u32;
        if at <= HALF {
            node.insert(at, pair);
        } else {
            sibling.insert(at - HALF, pair);
        }
        Some(self.adopt(sibling))
    }

    fn link_after(&mut self, leaf: u32, new: u32) {
        let next = std::mem::replace(&mut self.node_mut(leaf).next, new);
        (self.node_mut(new).previous, self.node_mut(new).next) = (leaf, next);
        if next != NONE {
            self.node_mut(next).previous = new;
        }
    }

    fn unlink(&mut self, leaf: u32) {
        let Node { previous, next, .. } = *self.node(leaf);
        if previous != NONE {
            self.node_mut(previous).next = next;
        }
        if next != NONE {
            self.node_mut(next).previous = previous;
        }
    }

    fn adopt(&mut self, node: Node) -> u32 {
        arena::insert(&mut self.nodes, node)
    }

    fn discard(&mut self, id: u32) {
        self.nodes.remove(id as usize);
    }

    #[inline]
    fn node(&self, id: u32) -> &Node {
        &self.nodes[id as usize]
    }

    #[inline]
    fn node_mut(&mut self, id: u32) -> &mut Node {
        &mut self.nodes[id as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use std::collections::BTreeMap;

    proptest! {
        #![proptest_config(crate::base::testing::seeded(40))]

        /// Runs of keys, so that whole nodes and levels come and go.
        #[test]
        fn agrees_with_a_btree_map(
            runs in prop::collection::vec((any::<bool>(), 0u64..6000, 1u64..2500, 1u64..4), 1..24),
        ) {
            let (mut index, mut model) = (OrderedIndex::default(), BTreeMap::new());
            for (round, (insert, start, len, step)) in runs.into_iter().enumerate() {
                for i in 0..len {
                    let i = if round % 2 == 0 { i } else { len - 1 - i };
                    let key = start + i * step;
                    if insert {
                        index.insert(key, round as u32);
                        model.insert(key, round as u32);
                    } else {
                        index.remove(key);
                        model.remove(&key);
                    }
                }
                for key in (round as u64 % 13..14000).step_by(13).chain([0, u64::MAX - 1]) {
                    let floor = model.range(..=key).next_back().map(|(&k, &v)| (k, v));
                    let above = model.range(key + 1..).next().map(|(&k, &v)| (k, v));
                    prop_assert_eq!(index.around(key), (floor, above));
                }
            }
        }
    }

    #[test]
    fn nodes_are_reused() {
        let mut index = OrderedIndex::default();
        let mut churn = |from: u64| {
            (from..from + 5000).for_each(|key| index.insert(key, 0));
            (from..from + 5000).for_each(|key| index.remove(key));
            (index.nodes.capacity(), index.nodes.len(), index.height)
        };
        assert_eq!(churn(0), churn(1 << 40));
    }
}
