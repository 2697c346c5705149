//! `--check-bounds`: puts a check before each access that may be to mapped or device memory.
//!
//! It comes last, so that a kernel keeps its shapes and its vectors. A bad access is left out and the
//! work-item goes on, since one that stopped would leave its team waiting at a barrier.

use super::Lowering;
use super::spans::{Spans, call, span_type, stays_own};
use crate::Result;
use crate::analysis::calls::bottom_up;
use crate::analysis::effects::accesses_of;
use crate::analysis::flow::{Flow, NaturalLoop};
use crate::intrinsics::Intrinsic;
use crate::llvm::{Builder, Function, Instruction, Module, Opcode, Value};
use ompzc_loader::opencl_image::bounds::Site;
use ompzc_loader::symbols::kernel_source;
use std::collections::HashSet;

/// LLVM would read ahead in whatever has a type of known size, though only part of that may be mapped.
pub fn keep_reads_in_place(module: Module) {
    module.functions().into_iter().for_each(Function::forget_parameter_sizes);
}

pub fn check_accesses(lowering: &mut Lowering) -> Result<()> {
    let names: Vec<_> = lowering.roots().into_iter().map(|it| it.name()).collect();
    let numbering = &mut lowering.numbering.borrow_mut();
    for module in [lowering.module].into_iter().chain(lowering.scalar) {
        let roots: Vec<_> = names.iter().filter_map(|name| module.function(name)).collect();
        // A kernel whose calls cannot be put in order is refused later.
        let mut functions: Vec<_> = roots.iter().flat_map(|&it| bottom_up(it)).flatten().collect();
        let mut seen = HashSet::new();
        functions.retain(|&each| seen.insert(each));
        for function in functions {
            check_function(function, &mut Spans::new(function, numbering));
            if !roots.contains(&function) {
                take_spans_from_callers(function);
            }
        }
    }
    Ok(())
}

fn check_function(function: Function, spans: &mut Spans<'_>) {
    for asked in Intrinsic::SpanAround.calls_in(function) {
        asked.replace(spans.of(asked.operand(0)));
    }
    for instruction in function.instructions() {
        // A copy reads before it writes.
        let accesses = accesses_of(instruction).into_iter().rev();
        let accesses: Vec<_> = (accesses.filter(|it| !stays_own(it.address)))
            .map(|access| (access, spans.of(access.address)))
            .collect();
        for (access, span) in accesses {
            let (builder, module) = (Builder::before(instruction), function.module());
            let value = match instruction.opcode() {
                Opcode::Call => None,
                Opcode::Load => Some(*instruction),
                Opcode::Store => Some(instruction.operand(0)),
                _ => Some(instruction.operand(1)),
            };
            let bytes = value.map(|it| builder.long(module.stored_size_of(it.ty())));
            let vector = value.map(Value::ty).filter(|ty| ty.lanes().is_some());
            let site = spans.numbering.site(Site {
                lines: lines_of(instruction),
                writes: access.writes && !instruction.is(&[Opcode::Load]),
                lane_bytes: vector.map_or(0, |ty| module.size_of(ty.scalar())),
            });
            let bytes = bytes.unwrap_or_else(|| instruction.operand(2));
            call(&builder, Intrinsic::Check, &[access.address, bytes, span, builder.long(site)]);
        }
    }
}

/// An access that the optimiser has moved or merged has lost its line, and takes a neighbour's.
fn lines_of(access: Instruction) -> Vec<String> {
    let operands = access.operands().into_iter().filter_map(Value::as_instruction);
    let near = [access].into_iter().chain(access.using_instructions()).chain(operands);
    let mut all = near.map(Instruction::source_lines);
    let lines = all.find(|it| it.first().is_some_and(|it| it.line != 0)).unwrap_or_default();
    // What calls a region's outlined body is only the compiler's scaffolding.
    let inner = lines.iter().take_while(|at| kernel_source(&at.function).is_none()).count();
    let shown = lines.iter().take(inner + 1).filter(|at| at.line != 0);
    let mut shown: Vec<_> = shown.map(|at| format!("{}:{}", at.file, at.line)).collect();
    shown.dedup();
    shown
}

/// Only the host knows the spans of a kernel's parameters. Any other function gets them as more
/// parameters, and its callers have yet to be checked.
fn take_spans_from_callers(old: Function) {
    let (mut new, mut places) = (old, Vec::new());
    for asked in Intrinsic::SpanOfParameter.calls_in(old) {
        places.extend(asked.operand(1).integer());
        new = new.with_parameter(span_type(old.module()));
        asked.replace(new.parameters().pop().expect("it has gained a parameter"));
    }
    let calls = old.call_sites().into_iter().filter(|it| it.called_type() == old.value_type());
    for site in calls.filter(|_| new != old) {
        let (builder, mut arguments) = (Builder::before(site), site.arguments());
        for &place in &places {
            arguments.push(*call(&builder, Intrinsic::SpanAround, &[arguments[place as usize]]));
        }
        site.replace(*builder.call(new, &arguments));
    }
}

/// A read that is left out gives zero, so a search that has run off its array might never end. Such a
/// loop ends when its work-item has a fault.
pub fn leave_loops(lowering: &mut Lowering) -> Result<()> {
    let modules = [lowering.module].into_iter().chain(lowering.scalar);
    for function in modules.flat_map(Module::definitions) {
        for it in Flow::of(function).loops() {
            let mut instructions = it.blocks.iter().flat_map(|block| block.instructions());
            if !instructions.any(|each| Intrinsic::Barrier.is(*each)) {
                leave_loop(&it);
            }
        }
    }
    Ok(())
}

fn leave_loop(it: &NaturalLoop) {
    for block in &it.blocks {
        let end = block.terminator();
        let exit = block.successors().iter().position(|next| !it.blocks.contains(next));
        if let (Some(test), Some(exit)) = (end.condition(), exit)
            && depends_on_memory(test, it)
        {
            let builder = Builder::before(end);
            let has_faulted = call(&builder, Intrinsic::HasFaulted, &[]);
            let leaving = test.ty().constant((exit == 0).into());
            end.replace_operand(test, builder.select(*has_faulted, leaving, test));
        }
    }
}

/// Whether it follows from what the loop's checked accesses read.
fn depends_on_memory(test: Value, it: &NaturalLoop) -> bool {
    let (mut seen, mut pending) = (HashSet::new(), vec![test]);
    while let Some(value) = pending.pop() {
        let inside = value.as_instruction().filter(|each| it.blocks.contains(&each.block()));
        if let Some(each) = inside.filter(|&each| seen.insert(each)) {
            if each.address().is_some_and(|it| !stays_own(it)) || each.defined_callee().is_some() {
                return true;
            }
            pending.extend(each.operands());
        }
    }
    false
}
