//! Keeps a thread's values from one phase of [`super::thread_loops`] to the next.
//!
//! Every value that leaves its block goes through a variable, which the optimiser later removes. One
//! that also crosses a barrier is computed again where that is cheap. Otherwise it is saved: once if
//! all threads agree on it, or else in an array.

use crate::analysis::flow::{Flow, reach};
use crate::analysis::uniformity::Uniformity;
use crate::intrinsics::Intrinsic;
use crate::llvm::{Block, Builder, Function, Instruction, Opcode, Type, Value};
use ompzc_loader::opencl_image::MAX_THREADS;
use std::collections::{HashMap, HashSet};

/// The most operations that are repeated to save a load from an array.
const MAX_REPEATED: u32 = 12;

/// A phase's blocks. It starts at the first.
pub struct Stretch {
    pub blocks: Vec<Block>,
}

struct Saved {
    ty: Type,
    /// The variable that the running thread uses.
    working: Value,
    /// Where it stays between phases. For a varying value this stands for the thread's element.
    kept: Value,
    is_uniform: bool,
    /// The blocks at whose start it is still wanted.
    live: HashSet<Block>,
}

pub struct Spills {
    saved: Vec<Saved>,
    /// Variables of which each thread has its own, with the arrays that now hold them.
    arrays: Vec<(Instruction, Value)>,
}

impl Spills {
    pub fn make(kernel: Function, phases: &[Stretch]) -> Self {
        let starts: Vec<_> = phases[1..].iter().map(|phase| phase.blocks[0]).collect();
        let mut own = kernel.entry().instructions();
        own.retain(|each| each.is(&[Opcode::Alloca]) && !starts.is_empty());
        let uniformity = Uniformity::of(kernel);
        let values = || kernel.instructions().into_iter().filter(|it| !it.is(&[Opcode::Alloca]));
        // Users come first, so that a value's operands are still the ones that were analysed.
        for value in Flow::of(kernel)
            .order
            .iter()
            .flat_map(|it| it.instructions())
            .rev()
            .filter(|it| uniformity.varies(**it) && !it.is(&[Opcode::Alloca]))
            .collect::<Vec<_>>()
        {
            let mut budget = MAX_REPEATED;
            let live = live_blocks(value);
            if starts.iter().any(|it| live.contains(it))
                && is_cheap(*value, &uniformity, &mut budget)
            {
                repeat_at_uses(value, &uniformity);
            }
        }
        let uniformity = Uniformity::of(kernel);
        let mut described: Vec<_> =
            values().map(|it| (it, live_blocks(it), !uniformity.varies(*it))).collect();
        for (value, ..) in described.iter_mut().filter(|(value, ..)| value.is(&[Opcode::Phi])) {
            *value = without_phi(*value);
        }
        let saved = described.into_iter().filter_map(|(value, live, is_uniform)| {
            let (ty, working) = (value.ty(), demote(value)?);
            let builder =
                starts.iter().any(|it| live.contains(it)).then(|| Builder::after(value))?;
            let kept = builder.local(ty, builder.module.alignment_of(ty));
            builder.store(*value, kept);
            own.extend(kept.base().as_instruction().filter(|_| !is_uniform));
            Some(Saved { ty, working, kept, is_uniform, live })
        });
        let saved = saved.collect();
        let array = |object: Instruction| {
            let all = kernel.module().integer(8).array(stride(object) * u64::from(MAX_THREADS));
            (object, Builder::before(object).local(all, object.alignment()).base())
        };
        Self { saved, arrays: own.into_iter().map(array).collect() }
    }

    /// Before a phase's loop, since its first thread may already save the next values.
    pub fn load_shared(&self, phase: &Stretch, builder: &Builder) -> Vec<Option<Value>> {
        let load = |it: &Saved| it.is_uniform.then(|| builder.load(it.ty, it.kept));
        self.wanted_by(phase).map(load).collect()
    }

    /// At the start of a thread's turn. Returns what stands for each of its variables.
    pub fn restore(
        &self,
        phase: &Stretch,
        shared: &[Option<Value>],
        thread: Value,
        builder: &Builder,
    ) -> HashMap<Value, Value> {
        let mut own = HashMap::new();
        for &(object, array) in &self.arrays {
            let element =
                builder.address(builder.module.integer(8).array(stride(object)), array, &[thread]);
            own.insert(*object, element);
            // The entry block has the casts that came with a new variable.
            for cast in
                object.using_instructions().into_iter().filter(|it| it.block() == object.block())
            {
                own.insert(*cast, builder.convert(element, cast.ty()));
            }
        }
        for (it, shared) in self.wanted_by(phase).zip(shared) {
            builder.store(shared.unwrap_or_else(|| builder.load(it.ty, own[&it.kept])), it.working);
        }
        own
    }

    fn wanted_by(&self, phase: &Stretch) -> impl Iterator<Item = &Saved> {
        self.saved.iter().filter(|it| it.live.contains(&phase.blocks[0]))
    }
}

fn stride(object: Instruction) -> u64 {
    object.allocated_bytes().unwrap_or(0).next_multiple_of(object.alignment())
}

/// A phi uses a value at the end of the block that it comes from.
fn using_blocks(value: Instruction) -> Vec<Block> {
    let blocks_of = |user: Instruction| match user.is(&[Opcode::Phi]) {
        true => user
            .block()
            .predecessors()
            .into_iter()
            .filter(|&it| user.incoming(it) == Some(*value))
            .collect(),
        false => vec![user.block()],
    };
    value.using_instructions().into_iter().flat_map(blocks_of).collect()
}

/// The blocks at whose start a value is still wanted.
fn live_blocks(value: Instruction) -> HashSet<Block> {
    let others = |blocks: Vec<Block>| {
        blocks.into_iter().filter(|&it| it != value.block()).collect::<Vec<_>>()
    };
    reach(&others(using_blocks(value)), |block| others(block.predecessors())).into_iter().collect()
}

/// Whether it follows from the thread's number, its variables' addresses and uniform values.
fn is_cheap(value: Value, uniformity: &Uniformity, budget: &mut u32) -> bool {
    use Opcode::*;
    let Some(instruction) = value.as_instruction().filter(|_| uniformity.varies(value)) else {
        return true;
    };
    let opcodes = [
        Add,
        Sub,
        Mul,
        Shl,
        LShr,
        AShr,
        And,
        Or,
        Xor,
        Trunc,
        ZExt,
        SExt,
        ICmp,
        GetElementPtr,
        AddrSpaceCast,
    ];
    instruction.is(&[Alloca])
        || matches!(Intrinsic::of(value), Some(Intrinsic::LocalId | Intrinsic::IsLeader))
        || (instruction.is(&opcodes)
            && budget.checked_sub(1).inspect(|&left| *budget = left).is_some()
            && value.operands().into_iter().all(|each| is_cheap(each, uniformity, budget)))
}

fn repeat_at_uses(value: Instruction, uniformity: &Uniformity) {
    fn repeat(builder: &Builder, value: Value, uniformity: &Uniformity) -> Value {
        match value
            .as_instruction()
            .filter(|it| uniformity.varies(**it) && !it.is(&[Opcode::Alloca]))
        {
            Some(it) => {
                let operands: Vec<_> =
                    it.operands().into_iter().map(|it| repeat(builder, it, uniformity)).collect();
                builder.repeat(it, &operands)
            }
            None => value,
        }
    }
    let users = value.using_instructions().into_iter();
    for user in users.filter(|user| user.block() != value.block() && !user.is(&[Opcode::Phi])) {
        user.replace_operand(*value, repeat(&Builder::before(user), *value, uniformity));
    }
}

/// Returns the load that takes its place.
fn without_phi(phi: Instruction) -> Instruction {
    let (block, module) = (phi.block(), phi.module());
    let first = block.instructions().into_iter().find(|it| !it.is(&[Opcode::Phi]));
    let builder = Builder::before(first.expect("a block has a terminator"));
    let slot = builder.local(phi.ty(), module.alignment_of(phi.ty()));
    for from in block.predecessors() {
        let incoming = phi.incoming(from).expect("a phi has a value for each predecessor");
        Builder::before(from.terminator()).store(incoming, slot);
    }
    let load = builder.load(phi.ty(), slot);
    phi.replace(load);
    load.as_instruction().expect("a load is not folded")
}

/// Returns the variable through which other blocks now get the value. `None` if none does.
fn demote(value: Instruction) -> Option<Value> {
    let mut users = value.using_instructions();
    users.retain(|user| user.block() != value.block());
    let builder = (!users.is_empty()).then(|| Builder::after(value))?;
    let slot = builder.local(value.ty(), builder.module.alignment_of(value.ty()));
    builder.store(*value, slot);
    for user in users {
        user.replace_operand(*value, Builder::before(user).load(value.ty(), slot));
    }
    Some(slot)
}
