//! In a combined construct, flang has every thread call the reduction across teams. This moves it out
//! of the parallel region, to the team's sequential part.

use crate::analysis::calls::called_by;
use crate::constructs::{Commit, Item, Parallel, Reduction};
use crate::llvm::{Block, Builder, Function, Instruction, Module, Opcode, Value};
use crate::{Refusal, Result};

pub fn rewrite(module: Module) -> Result<()> {
    for start in module.calls_of(Parallel::MARKER) {
        let Some(region) = Parallel::of(start) else { continue };
        for marker in region.body.calls_of(Reduction::TEAMS_MARKER) {
            let commit = Reduction::of(marker).and_then(|it| it.commit);
            if commit
                .is_some_and(|it| it.captures.iter().any(|&it| is_passed_by_value(it, region.body)))
            {
                let why = "flang passes this reduction's variable by value, so its result would be lost; \
                           write `!$omp target teams loop reduction` in place of `do concurrent ... reduce`, or map the variable";
                return Err(Refusal::new(why).at(marker).into());
            }
            let unknown =
                Refusal::new("this reduction has a form that ompzc does not know").at(marker);
            hoist(marker, start, &region).ok_or(unknown)?;
        }
    }
    Ok(())
}

/// Whether it is the address at which a kernel has saved a scalar parameter.
fn is_passed_by_value(address: Value, within: Function) -> bool {
    if let Some(at) = within.parameters().iter().position(|&it| it == address) {
        return within.using_instructions().into_iter().any(|call| {
            let arguments = Parallel::of(call).map_or_else(|| call.arguments(), |it| it.captures);
            arguments.get(at).is_some_and(|&it| is_passed_by_value(it, call.function()))
        });
    }
    let saves_scalar = |it: &Instruction| {
        it.is(&[Opcode::Store])
            && it.operand(0).ty().bits() == Some(64)
            && within.parameters().contains(&it.operand(0))
    };
    address.base().opcode() == Opcode::Alloca
        && address.using_instructions().iter().any(saves_scalar)
}

fn hoist(marker: Instruction, start: Instruction, region: &Parallel) -> Option<()> {
    let Reduction { combiner, items, commit } = Reduction::of(marker)?;
    let (Commit { body, captures }, after) = (commit?, Builder::after(start));
    let module = after.module;
    let captures =
        captures.into_iter().map(|it| outside(it, region, &after)).collect::<Option<_>>()?;
    let for_team = |item: &Item| Item {
        address: after.local(module.integer(8).array(item.bytes), item.alignment),
        ..*item
    };
    let teams: Vec<_> = items.iter().map(for_team).collect();

    let mut region_body = region.body;
    let mut arguments = region.captures.clone();
    for item in &teams {
        region_body = region_body.with_parameter(module.pointer());
        arguments.push(item.address);
    }
    region_body.force_inlining();
    let places = region_body.parameters().split_off(region.captures.len());

    // The primary thread has the team's values if the threads have just reduced as many.
    let inside = Builder::before(marker);
    let markers =
        called_by(&[region_body]).into_iter().flat_map(|it| it.calls_of(Reduction::THREADS_MARKER));
    let mut earlier = markers.filter_map(Reduction::of);
    let has_values = match earlier.any(|it| it.items.len() == items.len()) {
        true => inside.call_runtime("__ompzc_is_primary", &[]),
        false => {
            let result = Reduction { combiner, items: items.clone(), commit: None }.insert(&inside);
            inside.equal(*result, result.ty().constant(1))
        }
    };
    let (head, copying) = (Block::split_before(marker), region_body.append_block());
    head.reopen().branch(has_values, copying, marker.block());
    let inside = Builder::at_end(copying);
    for (item, place) in items.iter().zip(places) {
        inside.copy(place, item.address, item.bytes, item.alignment);
    }
    inside.jump(marker.block());
    marker.replace(marker.ty().constant(0));

    Parallel { body: region_body, captures: arguments, ..*region }.insert(&after);
    Reduction { combiner, items: teams, commit: Some(Commit { body, captures }) }.insert(&after);
    start.erase();
    Some(())
}

/// Works a value of the region out again in its caller.
fn outside(value: Value, region: &Parallel, builder: &Builder) -> Option<Value> {
    if let Some(at) = region.body.parameters().iter().position(|&it| it == value) {
        return Some(region.captures[at]);
    }
    let Some(made) = value.as_instruction() else { return Some(value) };
    if made.is(&[Opcode::Alloca]) {
        let own = || builder.local(made.allocated_type(), made.alignment()).without_space_casts();
        return serves_only_commit(value).then(own);
    }
    (!made.is(&[Opcode::Phi, Opcode::Call])).then_some(())?;
    let operands = made.operands().into_iter().map(|it| outside(it, region, builder));
    Some(builder.repeat(made, &operands.collect::<Option<Vec<_>>>()?))
}

fn serves_only_commit(address: Value) -> bool {
    address.using_instructions().into_iter().all(|user| {
        user.calls(Reduction::TEAMS_MARKER)
            || (user.is(&[Opcode::AddrSpaceCast, Opcode::GetElementPtr])
                && serves_only_commit(*user))
    })
}
