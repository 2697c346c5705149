//! OpenCL has no recursion. So the functions of each cycle in the call graph become one function, in
//! which a call is a jump, and what must outlast it lies on the thread's stack.

use super::{Program, callbacks, inline, loops};
use crate::Result;
use crate::analysis::calls::{cycles, leading_to};
use crate::analysis::flow::reach;
use crate::constructs::{Loop, Parallel};
use crate::device_runtime::STACK_ALIGNMENT;
use crate::frontend::clang::objects::relocate;
use crate::llvm::{Block, Builder, Function, Instruction, Linkage, Module, Opcode, Type, Value};
use std::collections::HashSet;

const RETURN_POINT_BYTES: u64 = 4;

pub fn remove(program: &mut Program) -> Result<()> {
    let module = program.module;
    if cycles(module).is_empty() {
        return Ok(());
    }
    while cycles(module).iter().map(|cycle| lower_constructs(cycle)).sum::<usize>() > 0 {
        inline::through_callbacks(module)?;
    }
    cycles(module).concat().into_iter().try_for_each(|it| it.run_passes("tailcallelim"))?;
    cycles(module).into_iter().filter(|it| can_merge(it)).try_for_each(|it| merge(module, &it))?;
    inline::forced_only(module)
}

/// A region that starts itself again is a nested one, and has one thread. Returns how many there were.
fn lower_constructs(cycle: &[Function]) -> usize {
    let mut count = 0;
    for marker in cycle.iter().flat_map(|it| it.instructions()) {
        if Parallel::of(marker).is_some_and(|it| cycle.contains(&it.body)) {
            callbacks::run_alone(marker);
        } else if Loop::of(marker).is_some_and(|it| cycle.contains(&it.body)) {
            loops::lower_one(marker, false);
        } else {
            continue;
        }
        count += 1;
    }
    count
}

/// The others are refused later.
fn can_merge(cycle: &[Function]) -> bool {
    cycle.iter().all(|it| {
        !it.has_parameter_attribute("byval")
            && it.call_sites().iter().all(|call| call.called_type() == it.value_type())
    })
}

/// A variable of the merged function.
#[derive(Clone, Copy)]
struct Slot {
    ty: Type,
    address: Value,
}

impl Slot {
    fn new(builder: &Builder, ty: Type) -> Self {
        Self { ty, address: builder.local(ty, builder.module.alignment_of(ty)) }
    }

    fn load(self, builder: &Builder) -> Value {
        builder.load(self.ty, self.address)
    }

    /// A pointer to private memory has 32 bits for LLVM, and all 64 in a kernel.
    fn type_in_memory(self, module: Module) -> Type {
        if self.ty.is_pointer() { module.pointer() } else { self.ty }
    }
}

/// One of the cycle's functions, within the merged one.
struct Member {
    function: Function,
    start: Block,
    parameters: Vec<Slot>,
    result: Option<Slot>,
    /// Its calls of members, each with the slots whose values are wanted after it.
    calls: Vec<(Instruction, Vec<Slot>)>,
    returns: Vec<Instruction>,
}

/// The merged function takes a member's number, and then each member's parameters and the address of
/// its result.
fn merge(module: Module, cycle: &[Function]) -> Result<()> {
    let own_types = |it: &Function| [it.parameter_types(), vec![module.pointer()]].concat();
    let types: Vec<_> =
        [module.integer(32)].into_iter().chain(cycle.iter().flat_map(own_types)).collect();
    let merged = module.add_function(&cycle[0].name(), module.void(), &types);
    merged.set_linkage(Linkage::Internal);
    ["convergent", "nounwind"].into_iter().for_each(|it| merged.add_attribute(it));
    let (entry, done) = (merged.append_block(), merged.append_block());
    Builder::at_end(done).finish();
    Builder::at_end(entry).unreachable();
    let members =
        cycle.iter().map(|&it| Member::adopt(it, cycle, merged)).collect::<Result<Vec<_>>>()?;

    let (start, end) = (entry.reopen(), Builder::before(done.terminator()));
    let mut given = merged.parameters().into_iter().skip(1);
    for member in &members {
        member
            .parameters
            .iter()
            .zip(&mut given)
            .for_each(|(slot, it)| start.store(it, slot.address));
        given
            .next()
            .zip(member.result)
            .into_iter()
            .for_each(|(to, it)| end.store(it.load(&end), to));
    }
    let outermost = Record::new(module, Vec::new());
    outermost.push(&start, 0);
    outermost.pop(&end);
    let starts: Vec<_> = members.iter().map(|member| member.start).collect();
    start.switch(merged.parameters()[0], starts[0], &starts[1..]);
    link(&members, done);
    merged.instructions().into_iter().for_each(Instruction::forget_aliasing);
    write_entries(cycle, merged);
    // The stack is memory that every caller now writes.
    leading_to(&merged.call_sites()).into_iter().for_each(|it| it.remove_attribute("memory"));
    Ok(())
}

/// Turns the members' calls and returns into jumps.
fn link(members: &[Member], done: Block) {
    let (returning, mut continuations) = (done.function().append_block(), Vec::new());
    for (call, live) in members.iter().flat_map(|member| &member.calls) {
        let callee = members
            .iter()
            .find(|it| call.callee() == Some(it.function))
            .expect("it calls a member");
        let (record, next) =
            (Record::new(call.module(), live.clone()), call.block().successors()[0]);
        continuations.push(next);
        let (before, after) = (Builder::before(*call), Builder::before(next.first()));
        record.push(&before, continuations.len() as u64);
        callee
            .parameters
            .iter()
            .zip(call.arguments())
            .for_each(|(slot, it)| before.store(it, slot.address));
        call.block().reopen().jump(callee.start);
        record.pop(&after);
        match callee.result {
            Some(result) => call.replace(result.load(&after)),
            None => call.erase(),
        }
    }
    for member in members {
        for end in &member.returns {
            member
                .result
                .into_iter()
                .for_each(|it| Builder::before(*end).store(end.operand(0), it.address));
            end.block().reopen().jump(returning);
        }
    }
    let builder = Builder::at_end(returning);
    builder.switch(builder.call_runtime("__ompzc_return_point", &[]), done, &continuations);
}

/// Gives each function of the cycle a new body, for its other callers.
fn write_entries(cycle: &[Function], merged: Function) {
    for (number, &function) in (0..).zip(cycle) {
        let builder = Builder::at_end(function.append_block());
        let (mut arguments, mut result) = (vec![builder.long(number)], None);
        for &member in cycle {
            let own = member.parameters().into_iter();
            arguments.extend(own.map(|it| if member == function { it } else { it.ty().poison() }));
            let slot = Some(member.result_type())
                .filter(|it| !it.is_void())
                .map(|it| Slot::new(&builder, it));
            arguments.push(slot.map_or(builder.module.pointer().poison(), |it| it.address));
            result = if member == function { slot } else { result };
        }
        builder.call(merged, &arguments);
        match result {
            Some(result) => builder.finish_with(result.load(&builder)),
            None => builder.finish(),
        }
        function.force_inlining();
    }
}

impl Member {
    /// Moves a function's blocks to the merged one, with every value that leaves its block in a slot.
    fn adopt(function: Function, cycle: &[Function], merged: Function) -> Result<Self> {
        move_objects_to_stack(function);
        let mut calls = function.instructions();
        calls.retain(|it| it.callee().is_some_and(|callee| cycle.contains(&callee)));
        let end_blocks_at_calls =
            || calls.iter().filter_map(|it| it.next()).for_each(|it| _ = Block::split_before(it));
        end_blocks_at_calls();
        function.run_passes("reg2mem")?;
        // That pass has put the store of a result right after its call.
        end_blocks_at_calls();

        let (start, instructions) = (function.entry(), function.instructions());
        function.blocks().into_iter().for_each(|block| merged.adopt(block));
        let top = Builder::at_entry(merged);
        let mut slots = Vec::new();
        for &object in instructions.iter().filter(|it| it.is(&[Opcode::Alloca])) {
            top.take(object);
            slots.push(Slot { ty: object.allocated_type(), address: *object });
        }
        let as_slot = |parameter: Value| {
            let slot = Slot::new(&top, parameter.ty());
            for user in parameter.using_instructions() {
                user.replace_operand(parameter, slot.load(&Builder::before(user)));
            }
            slot
        };
        let parameters: Vec<_> = function.parameters().into_iter().map(as_slot).collect();
        let lives: Vec<_> =
            slots.iter().chain(&parameters).map(|&it| (it, live_blocks(it))).collect();
        let with_live = |call: Instruction| {
            let live =
                lives.iter().filter(|(_, blocks)| blocks.contains(&call.block().successors()[0]));
            (call, live.map(|&(slot, _)| slot).collect())
        };
        Ok(Self {
            function,
            start,
            parameters,
            result: Some(function.result_type())
                .filter(|it| !it.is_void())
                .map(|it| Slot::new(&top, it)),
            calls: calls.into_iter().map(with_live).collect(),
            returns: instructions.into_iter().filter(|it| it.is(&[Opcode::Ret])).collect(),
        })
    }
}

/// Each call needs its own instance of a variable whose address is in use.
fn move_objects_to_stack(function: Function) {
    let instructions = function.instructions();
    let objects: Vec<_> = instructions.iter().filter(|it| it.is(&[Opcode::Alloca])).collect();
    let Some(alignment) = objects.iter().map(|it| it.alignment()).max() else { return };
    let (builder, mut end) = (Builder::at_entry(function), 0_u64);
    let place = |object: &&Instruction| {
        let offset = end.next_multiple_of(object.alignment());
        end = offset
            + object.allocated_bytes().expect("objects of run-time size are on the stack already");
        offset
    };
    let offsets: Vec<_> = objects.iter().map(place).collect();
    let mark = builder.call_runtime("__ompzc_stack_mark", &[]);
    let size = [end.next_multiple_of(STACK_ALIGNMENT), alignment].map(|it| builder.long(it));
    let frame = builder.call_runtime("__ompzc_push_frame", &size);
    let addresses: Vec<_> = offsets.into_iter().map(|it| builder.offset(frame, it)).collect();
    for &end in instructions.iter().filter(|it| it.is(&[Opcode::Ret])) {
        Builder::before(end).call_runtime("__ompzc_pop", &[mark]);
    }
    objects.into_iter().zip(addresses).for_each(|(&object, address)| relocate(object, address));
}

/// The blocks at whose start the slot's value is still wanted.
fn live_blocks(slot: Slot) -> HashSet<Block> {
    let touched: HashSet<_> =
        slot.address.using_instructions().into_iter().map(Instruction::block).collect();
    let reads_first = |block: &Block| {
        let first = block.instructions().into_iter().find(|it| it.address() == Some(slot.address));
        first.is_some_and(|it| it.is(&[Opcode::Load]))
    };
    let readers: Vec<_> = touched.iter().copied().filter(reads_first).collect();
    let earlier = |block: Block| {
        block.predecessors().into_iter().filter(|it| !touched.contains(it)).collect()
    };
    reach(&readers, earlier).into_iter().collect()
}

/// What a call leaves on the stack: its caller's slots, and last the place to return to.
struct Record {
    fields: Vec<(Slot, u64)>,
    bytes: u64,
}

impl Record {
    fn new(module: Module, slots: Vec<Slot>) -> Self {
        let mut end = 0_u64;
        let place = |slot: Slot| {
            let ty = slot.type_in_memory(module);
            let offset = end.next_multiple_of(module.alignment_of(ty));
            end = offset + module.size_of(ty);
            (slot, offset)
        };
        let fields = slots.into_iter().map(place).collect();
        Self { fields, bytes: (end + RETURN_POINT_BYTES).next_multiple_of(STACK_ALIGNMENT) }
    }

    fn push(&self, builder: &Builder, return_point: u64) {
        let (module, size) = (builder.module, [self.bytes, 1].map(|it| builder.long(it)));
        let start = builder.call_runtime("__ompzc_push_frame", &size);
        for &(slot, offset) in &self.fields {
            let value = builder.convert(slot.load(builder), slot.type_in_memory(module));
            builder.store(value, builder.offset(start, offset));
        }
        let last = builder.offset(start, self.bytes - RETURN_POINT_BYTES);
        builder.store(module.integer(32).constant(return_point), last);
    }

    fn pop(&self, builder: &Builder) {
        let start = builder.call_runtime("__ompzc_pop_frame", &[builder.long(self.bytes)]);
        for &(slot, offset) in &self.fields {
            let value =
                builder.load(slot.type_in_memory(builder.module), builder.offset(start, offset));
            builder.store(builder.convert(value, slot.ty), slot.address);
        }
    }
}
