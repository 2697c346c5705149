//! Mends two constructs for which clang's code is wrong on any device. Its variables must still be in memory.

use super::scaffolding::is_end;
use crate::analysis::flow::Flow;
use crate::constructs::{Item, Reduction};
use crate::llvm::{Block, Builder, Function, Instruction, Module, Opcode, Value, Variable};
use crate::{Refusal, Result};

const BARRIER: &str = "__kmpc_barrier";

pub fn rewrite(module: Module) -> Result<()> {
    check_assignments_are_tracked(module)?;
    for variable in module.variables() {
        let name = variable.name();
        let counter =
            [format!("_{name}$iv"), format!("{name}.iv")].iter().find_map(|it| module.variable(it));
        if let Some(counter) = counter.filter(|_| name.starts_with("pl_cond_")) {
            let mut functions: Vec<_> =
                variable.using_instructions().into_iter().map(Instruction::function).collect();
            functions.sort_by_key(|it| it.name());
            functions.dedup();
            functions.into_iter().for_each(|it| keep_assignments_apart(it, variable, counter));
        }
    }
    module.calls_of("llvm.log2.f64").into_iter().for_each(|call| _ = scan_alone(call));
    Ok(())
}

/// Clang 19 makes the private variable for `lastprivate(conditional:)`, and never notes an assignment.
fn check_assignments_are_tracked(module: Module) -> Result<()> {
    if module.variables().iter().any(|it| it.name().starts_with("pl_cond_")) {
        return Ok(());
    }
    let is_conditional = |it: &Instruction| {
        it.is(&[Opcode::Alloca])
            && it.allocated_type().member_count() == Some(2)
            && it.allocated_type().to_string().starts_with("%struct.lasprivate.conditional")
    };
    let mut objects = module.definitions().into_iter().flat_map(|it| it.entry().instructions());
    let Some(object) = objects.find(is_conditional) else { return Ok(()) };
    let why = "this clang does not compile `lastprivate(conditional:)` for a device; use clang 22";
    Err(Refusal::new(why).at(object.block().terminator()).into())
}

/// For `lastprivate(conditional:)` clang keeps the latest assignment and its iteration in globals,
/// which all teams share and nothing resets. Each thread gets the runtime's `Assignment` instead.
fn keep_assignments_apart(function: Function, value: Variable, iteration: Variable) {
    const BYTES: u64 = 32;
    const IS_MADE_AT: u64 = 8;
    const VALUE_AT: u64 = 16;
    let (module, top) = (function.module(), Builder::at_entry(function));
    let users = |it: Value| {
        it.using_instructions()
            .into_iter()
            .filter(|user| user.function() == function)
            .collect::<Vec<_>>()
    };
    let [own, last] = [(); 2].map(|()| top.local(module.integer(8).array(BYTES), VALUE_AT));
    top.call_runtime("__ompzc_forget_assignment", &[own]);
    users(*iteration).into_iter().for_each(|access| access.set_address(own));
    for access in users(*value) {
        let builder = Builder::before(access);
        if access.is(&[Opcode::Store]) {
            access.set_address(builder.offset(own, VALUE_AT));
            builder.store(builder.long(1), builder.offset(own, IS_MADE_AT));
            continue;
        }
        let barrier = barrier_before(access);
        let end = barrier.map_or_else(|| Builder::before(access), Builder::after);
        if barrier.is_some() {
            let combiner =
                module.function("__ompzc_keep_later").expect("the device runtime defines it");
            let items = vec![Item { address: own, bytes: BYTES, alignment: VALUE_AT }];
            Reduction { combiner, items, commit: None }.insert(&end);
            end.call_runtime("__ompzc_share_assignment", &[own]);
        }
        end.copy(last, own, BYTES, VALUE_AT);
        end.call_runtime("__ompzc_forget_assignment", &[own]);
        access.set_address(builder.offset(last, VALUE_AT));
        // With no assignment, the original keeps its value.
        if let Some(store) = store_to_original(access) {
            let builder = Builder::before(store);
            let is_made = builder.load(module.integer(64), builder.offset(last, IS_MADE_AT));
            let original = builder.load(store.operand(0).ty(), store.operand(1));
            store.set_operand(
                0,
                builder.select(builder.equal(is_made, builder.long(0)), original, store.operand(0)),
            );
        }
    }
    let is_its_lock =
        |it: &Variable| it.name().contains(&format!("critical_user_{}", value.name()));
    module
        .variables()
        .into_iter()
        .filter(is_its_lock)
        .flat_map(|it| users(*it))
        .for_each(Instruction::erase);
}

/// The one that all threads pass before the last one copies its variables out. A `simd` loop has none.
fn barrier_before(read: Instruction) -> Option<Instruction> {
    let flow = Flow::of(read.function());
    std::iter::successors(Some(read.block()), |&it| flow.immediate_dominator(it)).find_map(
        |block| {
            let fork = flow.immediate_dominator(block)?;
            let [.., barrier, branch] = fork.instructions()[..] else { return None };
            let is_copy_out = branch.condition().is_some() && fork.successors()[0] == block;
            (is_copy_out && barrier.calls(BARRIER)).then_some(barrier)
        },
    )
}

/// Clang copies the value to the private variable, and from there to the original.
fn store_to_original(read: Instruction) -> Option<Instruction> {
    let later =
        || std::iter::successors(read.next(), |it| it.next()).filter(|it| it.is(&[Opcode::Store]));
    let private = later().next()?.operand(1);
    let is_from_private = |value: Value| {
        let casts = [Opcode::ZExt, Opcode::Trunc, Opcode::ICmp];
        value.without(&casts).made_by(Opcode::Load).is_some_and(|it| it.operand(0) == private)
    };
    later().find(|store| is_from_private(store.operand(0)))
}

/// For a `for` with `inscan` that is not combined with its `parallel`, clang gives each thread a buffer
/// that they would have to share. So one thread runs the construct.
///
/// `steps` is a call that may count the passes of the prefix sum, which follows the first loop.
fn scan_alone(steps: Instruction) -> Option<()> {
    let (block, flow) = (steps.block(), Flow::of(steps.function()));
    let [passes] = block.successors()[..] else { return None };
    let instructions = block.instructions();
    let follows_loop = instructions.iter().any(|&it| is_end(it))
        && instructions.iter().any(|it| it.calls(BARRIER));
    (follows_loop && passes.phis().len() == 2).then_some(())?;
    let calls = |name: &'static str| {
        move |it: &Instruction| it.llvm_intrinsic().is_some_and(|own| own.starts_with(name))
    };
    let earlier = std::iter::successors(Some(block), |&it| flow.immediate_dominator(it));
    let save =
        earlier.flat_map(|it| it.instructions().into_iter().rev()).find(calls("stacksave"))?;
    let saved = save.using_instructions().first()?.operand(1);
    let mut restores =
        saved.using_instructions().into_iter().flat_map(|it| it.using_instructions());
    let after = restores.find(calls("stackrestore"))?.next()?;

    // Clang may load the thread's number inside, and use it again later. The runtime ignores it.
    for number in steps.function().calls_of(BARRIER).into_iter().map(|it| it.operand(1)) {
        number.as_instruction().into_iter().for_each(|it| it.replace_uses(it.ty().zero()));
    }
    let is_primary = Builder::before(save).call_runtime("__ompzc_is_primary", &[]);
    let head = Block::split_before(save);
    let was_team = Builder::before(save).call_runtime("__ompzc_leave_team", &[]);
    Builder::before(after).call_runtime("__ompzc_rejoin_team", &[was_team]);
    Block::split_before(after);
    head.reopen().branch(is_primary, save.block(), after.block());
    Some(())
}
