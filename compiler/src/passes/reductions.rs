//! Lowers reductions to the device runtime, and writes the kernel that finishes one across teams.

use super::callbacks::guard;
use super::{Lowering, inline, precondition};
use crate::Result;
use crate::constructs::{Commit, Parallel, Reduction};
use crate::llvm::{Builder, Function, Instruction, Module, Opcode, Value};
use ompzc_loader::opencl_image::Shape;
use std::collections::HashMap;

const POINTER_BYTES: u64 = 8;

/// The items side by side, and after them any values that the finishing kernel cannot work out.
#[derive(Default)]
struct Record {
    offsets: Vec<u64>,
    end: u64,
    alignment: u64,
}

impl Record {
    fn of(reduction: &Reduction) -> Self {
        // Sub-groups exchange whole words.
        let mut record = Self { alignment: 4, ..Self::default() };
        record.offsets =
            reduction.items.iter().map(|it| record.add(it.bytes, it.alignment)).collect();
        record
    }

    fn add(&mut self, bytes: u64, alignment: u64) -> u64 {
        let offset = self.end.next_multiple_of(alignment);
        (self.end, self.alignment) = (offset + bytes, self.alignment.max(alignment));
        offset
    }

    fn bytes(&self) -> u64 {
        self.end.max(1).next_multiple_of(self.alignment)
    }
}

fn slot(builder: &Builder, list: Value, index: usize) -> Value {
    builder.offset(list, index as u64 * POINTER_BYTES)
}

/// The runtime's `REDUCTION` parameters. The first list is left for the caller to fill.
fn runtime_arguments(builder: &Builder, reduction: &Reduction, record: &Record) -> [Value; 6] {
    let module = builder.module;
    let list =
        || builder.local(module.pointer().array(reduction.items.len() as u64), POINTER_BYTES);
    let (point, copy) = (write_point(module, record), write_copy(module, reduction));
    [list(), list(), builder.long(record.bytes()), *point, *copy, *reduction.combiner]
}

/// The same, with the items as the first list.
fn with_items(builder: &Builder, reduction: &Reduction, record: &Record) -> [Value; 6] {
    let arguments = runtime_arguments(builder, reduction, record);
    for (index, item) in reduction.items.iter().enumerate() {
        builder.store(item.address, slot(builder, arguments[0], index));
    }
    arguments
}

fn write_point(module: Module, record: &Record) -> Function {
    let builder = Builder::helper(module, "point", &[module.pointer(); 2]);
    let [list, start] = builder.function.parameters()[..] else { unreachable!() };
    for (index, &offset) in record.offsets.iter().enumerate() {
        builder.store(builder.offset(start, offset), slot(&builder, list, index));
    }
    builder.finish();
    builder.function
}

fn write_copy(module: Module, reduction: &Reduction) -> Function {
    let builder = Builder::helper(module, "copy", &[module.pointer(); 2]);
    for (index, item) in reduction.items.iter().enumerate() {
        let lists = builder.function.parameters();
        let [to, from] =
            [0, 1].map(|it| builder.load(module.pointer(), slot(&builder, lists[it], index)));
        builder.copy(to, from, item.bytes, item.alignment);
    }
    builder.finish();
    builder.function
}

pub fn lower_across_threads(lowering: &mut Lowering) -> Result<()> {
    let module = lowering.module;
    let regions = module.calls_of(Parallel::MARKER).into_iter().filter_map(Parallel::of);
    let bodies: Vec<_> = regions.map(|region| region.body).collect();
    for marker in module.calls_of(Reduction::THREADS_MARKER) {
        let can_lift = lowering.target.shape == Shape::Spmd && bodies.contains(&marker.function());
        let test = can_lift.then(|| precondition::lift(marker)).flatten();
        let Some(reduction) = Reduction::of(marker) else { continue };
        let builder = Builder::before(marker);
        let mut arguments = with_items(&builder, &reduction, &Record::of(&reduction)).to_vec();
        arguments.push(test.unwrap_or(module.integer(1).constant(1)));
        marker.replace(builder.call_runtime("__ompzc_reduce_threads", &arguments));
    }
    Ok(())
}

pub fn lower_across_teams(lowering: &mut Lowering) -> Result<()> {
    for draft in &mut lowering.drafts {
        for marker in draft.entry.calls_of(Reduction::TEAMS_MARKER) {
            let Some(mut reduction) = Reduction::of(marker) else { continue };
            let Some(commit) = reduction.commit.take() else { continue };
            draft.finish = Some(lower_one(marker, &reduction, &commit));
        }
    }
    inline::required(lowering)
}

/// Returns the finishing kernel.
fn lower_one(marker: Instruction, reduction: &Reduction, commit: &Commit) -> Function {
    let (builder, mut record) = (Builder::before(marker), Record::of(reduction));
    let module = builder.module;
    let mut kept = Vec::new();
    commit.captures.iter().for_each(|&each| find_kept(each, &mut kept));
    let place = |value: Value| {
        (value, record.add(module.size_of(value.ty()), module.alignment_of(value.ty())))
    };
    let kept: Vec<_> = kept.into_iter().map(place).collect();

    let own_record =
        builder.call_runtime("__ompzc_own_team_record", &[builder.long(record.bytes())]);
    kept.iter()
        .for_each(|&(value, offset)| builder.store(value, builder.offset(own_record, offset)));
    let is_last =
        builder.call_runtime("__ompzc_reduce_teams", &with_items(&builder, reduction, &record));
    let items = reduction.items.iter().map(|item| item.address);
    let call = builder
        .call(commit.body, &items.chain(commit.captures.iter().copied()).collect::<Vec<_>>());
    guard(call, call, is_last);
    let finish = write_finish(builder.function, reduction, commit, &record, &kept);
    marker.replace(marker.ty().constant(0));
    finish
}

/// Whether it has the same value wherever it is computed from the same operands, and cannot trap.
fn is_repeatable(value: Value) -> bool {
    use Opcode::*;
    let opcodes = [GetElementPtr, AddrSpaceCast, SExt, ZExt, Trunc, Add, Sub, Mul, Shl, AShr, And];
    value.as_instruction().is_some_and(|it| it.is(&opcodes))
}

/// Collects what a capture depends on that is neither a parameter nor repeatable. An original that is
/// a local variable needs no keeping: nobody sees what is committed to it, as under LLVM.
fn find_kept(value: Value, kept: &mut Vec<Value>) {
    if value.as_instruction().is_none_or(|it| it.is(&[Opcode::Alloca])) || kept.contains(&value) {
        return;
    }
    match is_repeatable(value) {
        true => value.operands().into_iter().for_each(|each| find_kept(each, kept)),
        false => kept.push(value),
    }
}

fn write_finish(
    kernel: Function,
    reduction: &Reduction,
    commit: &Commit,
    record: &Record,
    kept: &[(Value, u64)],
) -> Function {
    let module = kernel.module();
    let finish = module.add_function(
        &format!("{}_finish", kernel.name()),
        module.void(),
        &kernel.parameter_types(),
    );
    let builder = Builder::at_end(finish.append_block());
    let has_result = builder
        .call_runtime("__ompzc_finish_reduction", &runtime_arguments(&builder, reduction, record));
    let (committing, done) = (finish.append_block(), finish.append_block());
    builder.branch(has_result, committing, done);

    builder.move_to_end(committing);
    let result = builder
        .call_runtime("__ompzc_record_of_team", &[builder.long(0), builder.long(record.bytes())]);
    let mut known: HashMap<_, _> =
        kernel.parameters().into_iter().zip(finish.parameters()).collect();
    known.extend(
        kept.iter()
            .map(|&(it, offset)| (it, builder.load(it.ty(), builder.offset(result, offset)))),
    );
    let mut arguments: Vec<_> =
        record.offsets.iter().map(|&it| builder.offset(result, it)).collect();
    arguments.extend(commit.captures.iter().map(|&each| repeat(&builder, each, &mut known)));
    builder.call(commit.body, &arguments);
    builder.jump(done);
    Builder::at_end(done).finish();
    finish
}

fn repeat(builder: &Builder, value: Value, known: &mut HashMap<Value, Value>) -> Value {
    if let Some(&found) = known.get(&value) {
        return found;
    }
    let made = match value.as_instruction() {
        Some(object) if object.is(&[Opcode::Alloca]) => {
            let bytes = builder.module.integer(8).array(object.allocated_bytes().unwrap_or(0));
            builder.local(bytes, object.alignment()).without_space_casts()
        }
        Some(other) => {
            let operands: Vec<_> =
                other.operands().into_iter().map(|it| repeat(builder, it, known)).collect();
            builder.repeat(other, &operands)
        }
        None => value,
    };
    known.insert(value, made);
    made
}
