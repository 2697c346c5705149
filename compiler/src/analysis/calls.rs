//! The call graph.

use crate::constructs::{Loop, Parallel};
use crate::llvm::{Function, Instruction, Module, Value, ValueKind};
use crate::refusal::{Refusal, quoted};
use pathfinding::directed::strongly_connected_components::strongly_connected_components;
use std::collections::HashSet;

/// The functions and variables that the roots name, directly or not, and the roots themselves.
/// That includes the bodies of constructs, and the functions of a virtual table.
pub fn mentioned_by(roots: &[Value]) -> Vec<Value> {
    let mut seen: HashSet<_> = roots.iter().copied().collect();
    let (mut found, mut done) = (roots.to_vec(), 0);
    while let Some(&value) = found.get(done) {
        let operands = match value.as_function() {
            Some(function) => function.instructions().iter().flat_map(|it| it.operands()).collect(),
            None => value.operands(),
        };
        found.extend(operands.into_iter().filter(|&each| each.is_constant() && seen.insert(each)));
        done += 1;
    }
    found.retain(|each| matches!(each.kind(), ValueKind::Function | ValueKind::Variable));
    found
}

/// The definitions among what the root names.
pub fn functions_mentioned_by(root: Function) -> Vec<Function> {
    let functions = mentioned_by(&[*root]).into_iter().filter_map(Value::as_function);
    functions.filter(|each| each.is_defined()).collect()
}

/// The roots, and the definitions that they call, directly or not.
pub fn called_by(roots: &[Function]) -> Vec<Function> {
    close(roots.to_vec(), |function| {
        function.instructions().into_iter().filter_map(Instruction::defined_callee).collect()
    })
}

/// The functions that have one of the instructions, or call a function that has, directly or not.
pub fn leading_to(instructions: &[Instruction]) -> Vec<Function> {
    close(instructions.iter().map(|each| each.function()).collect(), |function| {
        function.call_sites().into_iter().map(Instruction::function).collect()
    })
}

fn close(mut found: Vec<Function>, next: impl Fn(Function) -> Vec<Function>) -> Vec<Function> {
    let mut seen = HashSet::new();
    found.retain(|&each| seen.insert(each));
    let mut done = 0;
    while let Some(&function) = found.get(done) {
        found.extend(next(function).into_iter().filter(|&each| seen.insert(each)));
        done += 1;
    }
    found
}

/// The sets of functions that call each other, or run each other as the bodies of constructs.
pub fn cycles(module: Module) -> Vec<Vec<Function>> {
    let callees = |function: &Function| {
        let body =
            |call| Parallel::of(call).map(|it| it.body).or_else(|| Some(Loop::of(call)?.body));
        function
            .instructions()
            .into_iter()
            .filter_map(move |it| it.defined_callee().or_else(|| body(it)))
    };
    let definitions = module.definitions();
    let mut sets = strongly_connected_components(&definitions, callees);
    sets.retain(|set| callees(&set[0]).any(|callee| set.contains(&callee)));
    // The same program must give the same image.
    let place = |function: &Function| definitions.iter().position(|it| it == function);
    sets.iter_mut().for_each(|set| set.sort_by_cached_key(place));
    sets.sort_by_cached_key(|set| place(&set[0]));
    sets
}

/// What the root calls, with each function after its callees and the root last.
pub fn bottom_up(root: Function) -> Result<Vec<Function>, Refusal> {
    fn visit(
        function: Function,
        open: &mut HashSet<Function>,
        order: &mut Vec<Function>,
    ) -> Result<(), Refusal> {
        open.insert(function);
        for call in function.instructions() {
            let Some(callee) = call.defined_callee().filter(|it| !order.contains(it)) else {
                continue;
            };
            check_callable(call, callee, open.contains(&callee))
                .and_then(|()| visit(callee, open, order))
                .map_err(|refusal| refusal.at(call))?;
        }
        open.remove(&function);
        order.push(function);
        Ok(())
    }
    let mut order = Vec::new();
    visit(root, &mut HashSet::new(), &mut order).map(|()| order)
}

fn check_callable(call: Instruction, callee: Function, is_open: bool) -> Result<(), Refusal> {
    let name = || quoted(&callee.name());
    Err(Refusal::new(if callee.value_type() != call.called_type() {
        format!("the call of {} does not match its definition", name())
    } else if is_open {
        format!("{} is recursive in a way that ompzc cannot put on a stack", name())
    } else {
        return Ok(());
    }))
}

/// Adds to a refusal in `function` one path of calls from the root, which is the last of `order`.
pub fn with_callers(mut refusal: Refusal, mut function: Function, order: &[Function]) -> Refusal {
    let caller_of = |callee: Function| {
        callee.call_sites().into_iter().rfind(|call| order.contains(&call.function()))
    };
    while let Some(call) = caller_of(function) {
        (refusal, function) = (refusal.at(call), call.function());
    }
    refusal
}

/// Whether it calls through a pointer.
pub fn is_indirect(call: Instruction) -> bool {
    call.called().is_some_and(|called| !called.is_constant())
}
