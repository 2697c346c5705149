//! Random constructs, run on the table and on a model that is simple enough to be plainly right.
//!
//! Memory is a row of eight-byte cells. The table's plans are carried out on a pretend device.

use super::*;
use crate::base::address::{DeviceAddr, HostAddr, HostRange};
use crate::base::source::Name;
use crate::pool::{Block, Placement, SlabId};
use ompzc_plugin_api::{Direction, MemoryKind};
use proptest::prelude::*;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

const CELLS: usize = 20;
/// These cells are a declare-target global.
const GLOBAL: Range<usize> = 0..3;
const HOST_START: u64 = 0x1000;
const DEVICE_START: u64 = 1 << 40;

fn address(cell: usize) -> HostAddr {
    HostAddr(HOST_START + 8 * cell as u64)
}

fn range(cells: &Range<usize>) -> HostRange {
    HostRange { begin: address(cells.start), end: address(cells.end) }
}

#[derive(Debug, Clone)]
struct Clause {
    cells: Range<usize>,
    flags: MapFlags,
    /// The cell of a pointer to attach to it.
    pointer: Option<usize>,
}

#[derive(Debug, Clone)]
enum Operation {
    Enter(Vec<Clause>),
    Exit(Vec<Clause>),
    Update(Vec<Clause>),
    /// A region whose kernel writes a cell. The flag queues its copies out early.
    Target(Vec<Clause>, usize, bool),
    HostWrite(usize),
}

fn clauses(allowed: MapFlags) -> impl Strategy<Value = Vec<Clause>> {
    let rare = (any::<u64>(), any::<u64>()).prop_map(|(a, b)| a & b);
    let clause = (0..CELLS, 1usize..5, 0u64..4, rare, prop::option::weighted(0.3, 0..CELLS));
    let clause = clause.prop_map(move |(start, len, direction, modifiers, pointer)| Clause {
        cells: start..(start + len).min(CELLS),
        flags: MapFlags::from_bits_truncate(direction | modifiers & !3) & allowed,
        pointer,
    });
    prop::collection::vec(clause, 1..4)
}

fn operations() -> impl Strategy<Value = Vec<Operation>> {
    use MapFlags as F;
    let common = F::ALWAYS | F::HOLD;
    let operation = prop_oneof![
        clauses(common | F::TO).prop_map(Operation::Enter),
        clauses(common | F::FROM | F::DELETE).prop_map(Operation::Exit),
        clauses(F::TO | F::FROM).prop_map(Operation::Update),
        (clauses(common | F::TO | F::FROM), 0..CELLS, any::<bool>())
            .prop_map(|(clauses, cell, early)| Operation::Target(clauses, cell, early)),
        (0..CELLS).prop_map(Operation::HostWrite),
    ];
    prop::collection::vec(operation, 1..60)
}

#[derive(Debug, Clone, PartialEq)]
struct ModelBlock {
    cells: Range<usize>,
    /// The dynamic and the hold count.
    counts: [u32; 2],
}

/// OpenMP's rules with separate storage, by linear search.
struct Model {
    blocks: Vec<ModelBlock>,
    host: [u64; CELLS],
    /// `None` is undefined.
    device: [Option<u64>; CELLS],
    /// Each attached pointer's cell, and the cell that it leads to while that stays mapped.
    attached: BTreeMap<usize, Option<usize>>,
}

fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}

impl Model {
    fn block_of(&self, cells: &Range<usize>) -> Option<usize> {
        self.blocks.iter().position(|it| it.cells.start <= cells.start && cells.end <= it.cells.end)
    }

    fn can_enter(&self, clause: &Clause) -> bool {
        self.block_of(&clause.cells).is_some()
            || !self.blocks.iter().any(|it| overlap(&it.cells, &clause.cells))
    }

    /// Each block and count that the clauses name, once.
    fn counts_of<'a>(&self, clauses: impl Iterator<Item = &'a Clause>) -> BTreeSet<(usize, usize)> {
        let count = |it: &Clause| {
            Some((self.block_of(&it.cells)?, usize::from(it.flags.contains(MapFlags::HOLD))))
        };
        clauses.filter_map(count).collect()
    }

    fn copy(&mut self, clause: &Clause, flag: MapFlags) {
        let moved = clause.cells.clone().filter(|cell| !self.attached.contains_key(cell));
        for cell in moved.filter(|_| clause.flags.contains(flag)) {
            match flag == MapFlags::TO {
                true => self.device[cell] = Some(self.host[cell]),
                false => self.host[cell] = self.device[cell].unwrap_or(UNDEFINED),
            }
        }
    }

    fn enter(&mut self, clauses: &[Clause]) {
        let old = self.blocks.len();
        for clause in clauses {
            if self.block_of(&clause.cells).is_none() {
                let mut cells = clause.cells.clone();
                for other in self.blocks.extract_if(old.., |it| overlap(&it.cells, &clause.cells)) {
                    cells = cells.start.min(other.cells.start)..cells.end.max(other.cells.end);
                }
                self.device[cells.clone()].fill(None);
                self.blocks.push(ModelBlock { cells, counts: [0, 0] });
            }
        }
        for (block, count) in self.counts_of(clauses.iter()) {
            self.blocks[block].counts[count] += 1;
        }
        let is_fresh = |model: &Self, clause: &Clause| {
            model.block_of(&clause.cells) >= Some(old) || clause.flags.contains(MapFlags::ALWAYS)
        };
        for clause in clauses {
            if is_fresh(self, clause) {
                self.copy(clause, MapFlags::TO);
            }
        }
        for clause in clauses {
            let parent =
                clause.pointer.and_then(|cell| Some((cell, self.block_of(&(cell..cell + 1))?)));
            if let Some((cell, _)) =
                parent.filter(|&(_, parent)| parent >= old || is_fresh(self, clause))
            {
                self.attached.insert(cell, Some(clause.cells.start));
            }
        }
    }

    fn exit(&mut self, clauses: &[Clause]) {
        for (block, count) in self.counts_of(clauses.iter()) {
            self.blocks[block].counts[count] = self.blocks[block].counts[count].saturating_sub(1);
        }
        for (block, count) in
            self.counts_of(clauses.iter().filter(|it| it.flags.contains(MapFlags::DELETE)))
        {
            self.blocks[block].counts[count] = 0;
        }
        let is_last = |block: &ModelBlock| block.counts == [0, 0] && block.cells != GLOBAL;
        for clause in clauses {
            let moves =
                |block| is_last(&self.blocks[block]) || clause.flags.contains(MapFlags::ALWAYS);
            if self.block_of(&clause.cells).is_some_and(moves) {
                self.copy(clause, MapFlags::FROM);
            }
        }
        for ModelBlock { cells, .. } in self.blocks.extract_if(.., |block| is_last(block)) {
            self.attached.retain(|pointer, _| !cells.contains(pointer));
            self.attached
                .values_mut()
                .for_each(|target| *target = target.filter(|it| !cells.contains(it)));
        }
    }
}

/// What fresh device memory holds.
const UNDEFINED: u64 = 0xA5;

/// Host and device memory in one map, and an allocator that never reuses an address.
struct Machine {
    cells: BTreeMap<u64, u64>,
    blocks: BTreeSet<DeviceAddr>,
    next_block: u64,
}

impl Machine {
    fn allocate(&mut self, placement: Placement) -> Block {
        self.next_block += 1 << 20;
        let address = DeviceAddr(placement.within(self.next_block));
        self.blocks.insert(address);
        Block { address, slab: SlabId::default() }
    }

    fn release(&mut self, block: Block) {
        assert!(self.blocks.remove(&block.address), "freed twice");
    }

    fn read(&self, address: u64) -> u64 {
        self.cells.get(&address).copied().unwrap_or(UNDEFINED)
    }

    fn execute(&mut self, plan: &Plan) {
        for step in &plan.steps {
            match step {
                Step::Transfer(transfer) if !transfer.elided => {
                    for (host, device) in plan.pieces(transfer) {
                        let (a, b) = (host.begin.0, device.0);
                        let (from, to) = if transfer.direction == Direction::HostToDevice {
                            (a, b)
                        } else {
                            (b, a)
                        };
                        for offset in (0..host.bytes()).step_by(8) {
                            self.cells.insert(to + offset, self.read(from + offset));
                        }
                    }
                }
                Step::Attach { value, how: Attachment::Written(at), .. } => {
                    self.cells.insert(at.0, value.0);
                }
                _ => {}
            }
        }
    }
}

fn items(clauses: &[Clause]) -> Vec<MapItem> {
    let of = |clause: &Clause| {
        let range = range(&clause.cells);
        let data = MapItem { flags: clause.flags, range, base: range.begin, ..MapItem::default() };
        let attach = clause.pointer.map(|cell| MapItem {
            role: Role::Attach,
            flags: clause.flags & MapFlags::ALWAYS,
            range: HostRange::new(range.begin, 0),
            pointer: HostRange::new(address(cell), 8),
            ..data
        });
        [Some(data), attach]
    };
    clauses.iter().flat_map(of).flatten().collect()
}

struct Trial {
    table: Table,
    machine: Machine,
    model: Model,
    sharing: Sharing,
    observed: bool,
    plan: Plan,
}

impl Trial {
    fn new(first_shareable: usize, observed: bool) -> Self {
        let cells = (0..CELLS).map(|cell| (address(cell).0, 0)).collect();
        let machine = Machine { cells, blocks: BTreeSet::new(), next_block: DEVICE_START };
        let mut sharing = Sharing::new(Reach::DriverMemory);
        sharing.host_visible.insert(address(first_shareable), (address(CELLS), MemoryKind::Shared));
        let mut table = Table::default();
        table
            .insert_pinned(
                range(&GLOBAL),
                DeviceAddr(DEVICE_START),
                PinReason::Global,
                Name::default(),
            )
            .unwrap();
        let blocks = vec![ModelBlock { cells: GLOBAL, counts: [0, 0] }];
        let model =
            Model { blocks, host: [0; CELLS], device: [None; CELLS], attached: BTreeMap::new() };
        Self { table, machine, model, sharing, observed, plan: Plan::default() }
    }

    fn enter(&mut self, mut clauses: Vec<Clause>) -> Vec<Clause> {
        clauses.retain(|clause| self.model.can_enter(clause));
        self.model.enter(&clauses);
        let (table, plan, items) = (&mut self.table, &mut self.plan, items(&clauses));
        table.begin_entering(&items, &Rules::default(), &self.sharing, plan).unwrap();
        for index in 0..plan.entries() {
            if let Some((placement, _)) = table.wanted_block(plan, index, true) {
                table.supply_block(plan, index, self.machine.allocate(placement));
            }
        }
        table.finish_entering(&items, plan);
        if self.observed {
            table.describe_entered(&items, plan);
        }
        self.machine.execute(&self.plan);
        clauses
    }

    fn target(&mut self, clauses: Vec<Clause>, (cell, value): (usize, u64), early: bool) {
        let clauses = self.enter(clauses);
        let (items, mut returns) = (items(&clauses), Plan::default());
        self.table.note_launch();
        if early {
            self.table.return_early(&items, &mut self.plan, &mut returns);
        }
        if let Some(at) =
            self.device_address(cell).filter(|_| !self.model.attached.contains_key(&cell))
        {
            self.machine.cells.insert(at, value);
            self.model.device[cell] = Some(value);
        }
        self.machine.execute(&returns);
        self.model.exit(&clauses);
        self.table.exit_region(&items, early, &mut self.plan);
        self.finish_exit();
    }

    fn finish_exit(&mut self) {
        self.machine.execute(&self.plan);
        self.table.sweep(&self.plan, |block| self.machine.release(block));
    }

    fn apply(&mut self, operation: Operation, value: u64) {
        match operation {
            Operation::Enter(clauses) => drop(self.enter(clauses)),
            Operation::Target(clauses, cell, early) => self.target(clauses, (cell, value), early),
            Operation::Exit(clauses) => {
                self.model.exit(&clauses);
                self.table.exit(&items(&clauses), &mut self.plan).unwrap();
                self.finish_exit();
            }
            Operation::Update(clauses) => {
                for clause in &clauses {
                    if self.model.block_of(&clause.cells).is_some() {
                        self.model.copy(clause, MapFlags::TO);
                        self.model.copy(clause, MapFlags::FROM);
                    }
                }
                self.table
                    .update(&items(&clauses), TransferReason::Update, &mut self.plan)
                    .unwrap();
                self.machine.execute(&self.plan);
            }
            Operation::HostWrite(cell) if self.model.attached.contains_key(&cell) => {}
            Operation::HostWrite(cell) => {
                self.model.host[cell] = value;
                self.machine.cells.insert(address(cell).0, value);
            }
        }
    }

    fn device_address(&self, cell: usize) -> Option<u64> {
        self.table.mapping_at(address(cell)).map(|entry| entry.device_address(address(cell)).0)
    }

    /// What holds whichever ranges are shared.
    fn check_structure(&self) {
        let mut expected = self.model.blocks.clone();
        expected.sort_by_key(|block| block.cells.start);
        let expected: Vec<_> = expected.iter().map(|it| (range(&it.cells), it.counts)).collect();
        let mappings = self.table.mappings();
        let found: Vec<_> =
            mappings.iter().map(|it| (it.host, [it.dynamic_count, it.hold_count])).collect();
        assert_eq!(found, expected);

        let shared = mappings.iter().filter(|it| it.storage == Storage::Shared);
        assert_eq!(shared.count(), self.table.shared_entries);
        let copies = mappings.iter().filter(|it| it.storage == Storage::Copy).map(|it| it.device);
        assert_eq!(copies.collect::<BTreeSet<_>>(), self.machine.blocks, "a block leaked");
        assert!((0..CELLS).all(|cell| self.machine.read(address(cell).0) < DEVICE_START));

        for (&pointer, target) in
            self.model.attached.iter().filter_map(|(cell, it)| Some((cell, (*it)?)))
        {
            let patch = self.table.patches.get(&address(pointer)).map(|it| it.0);
            let at = self.device_address(pointer).unwrap();
            // A real pointer would hold its target's address already.
            let in_place = (at == address(pointer).0).then_some(address(target).0);
            let seen = patch.or(in_place).unwrap_or_else(|| self.machine.read(at));
            let stayed_shared =
                self.device_address(target) == Some(address(target).0) && seen < HOST_START;
            assert!(
                Some(seen) == self.device_address(target) || stayed_shared,
                "pointer {pointer}"
            );
        }
    }

    fn check_values(&self) {
        for cell in 0..CELLS {
            assert_eq!(
                self.machine.read(address(cell).0),
                self.model.host[cell],
                "host cell {cell}"
            );
            let defined =
                self.model.device[cell].filter(|_| !self.model.attached.contains_key(&cell));
            if let Some((at, value)) = self.device_address(cell).zip(defined) {
                assert_eq!(self.machine.read(at), value, "device cell {cell}");
            }
        }
    }
}

proptest! {
    #![proptest_config(crate::base::testing::seeded(600))]

    #[test]
    fn copies_follow_the_model(operations in operations(), observed: bool) {
        let mut trial = Trial::new(CELLS, observed);
        for (operation, value) in operations.into_iter().zip(200..) {
            trial.apply(operation, value);
            trial.check_structure();
            trial.check_values();
        }
    }

    #[test]
    fn sharing_changes_no_count_and_no_pointer(operations in operations(), first_shareable in 0..CELLS, observed: bool) {
        let mut trial = Trial::new(first_shareable, observed);
        for (operation, value) in operations.into_iter().zip(200..) {
            trial.apply(operation, value);
            trial.check_structure();
        }
    }
}
