//! Teams, parallel regions and loops, from the functions that flang has outlined.

use super::contexts::unpack;
use crate::analysis::calls::functions_mentioned_by;
use crate::constructs::{ANY_CHUNK, Loop, Parallel, Schedule, Sharing};
use crate::llvm::{Builder, Function, Instruction, Module, Opcode, Value};
use crate::{Refusal, Result};

/// Is in the name of each outlined function.
const OUTLINED: &str = "..omp_par";
const PARALLEL: &str = "__kmpc_parallel_60";
/// Each with where its chunks lie among its arguments.
const LOOPS: [(&str, Sharing, &[usize]); 3] = [
    ("__kmpc_distribute_for_static_loop_", Sharing::Both, &[5, 6]),
    ("__kmpc_distribute_static_loop_", Sharing::Teams, &[4]),
    ("__kmpc_for_static_loop_", Sharing::Threads, &[5]),
];

fn is_outlined(function: &Function) -> bool {
    function.name().contains(OUTLINED)
}

pub fn rewrite(module: Module) -> Result<()> {
    // An outer function may hold the struct of an inner one, and pass it in its own. So the
    // innermost go first.
    let mut all: Vec<_> = module.definitions().into_iter().filter(is_outlined).collect();
    all.sort_by_cached_key(|&it| {
        functions_mentioned_by(it).into_iter().filter(is_outlined).count()
    });
    for body in all {
        let [call] = body.using_instructions()[..] else { continue };
        let unknown = Refusal::new("this construct has a form that ompzc does not know").at(call);
        rewrite_one(body, call).ok_or(unknown)?;
        for parameter in body.parameters() {
            parameter.replace_uses(parameter.ty().poison());
        }
        let mut arguments = call.arguments();
        arguments.retain(|it| !it.is_constant());
        call.erase();
        body.delete();
        arguments.pop().into_iter().for_each(forget_thread_count);
    }
    Ok(())
}

/// Flang asks for the number of threads to pass it to a loop, which is no query of the program's.
fn forget_thread_count(argument: Value) {
    let query = argument.without(&[Opcode::ZExt]);
    if query.calls("omp_get_num_threads") && argument.users().is_empty() {
        query.as_instruction().into_iter().for_each(|it| it.replace(it.ty().poison()));
    }
}

fn rewrite_one(old: Function, call: Instruction) -> Option<()> {
    let name = call.callee()?.name();
    if let Some(&(_, sharing, chunks)) = LOOPS.iter().find(|it| name.starts_with(it.0)) {
        // Flang drops every schedule clause.
        chunks.iter().all(|&at| call.operand(at).integer() == Some(0)).then_some(())?;
        return rewrite_loop(old, call, sharing);
    }
    (name == PARALLEL || call.callee() == Some(old)).then_some(())?;
    let (body, captures) = unpack(old, call, &[])?;
    // The other parameters point to thread numbers, which our runtime ignores.
    for load in old.parameters().into_iter().flat_map(Value::using_instructions) {
        load.is(&[Opcode::Load]).then(|| load.replace(load.ty().zero()))?;
    }
    let builder = Builder::before(call);
    if name == PARALLEL {
        Parallel { wanted: call.operand(2), threads: call.operand(3), body, captures }
            .insert(&builder);
    } else {
        // `teams` and `distribute` need no function of their own.
        builder.call(body, &captures);
    }
    Some(())
}

fn rewrite_loop(old: Function, call: Instruction, sharing: Sharing) -> Option<()> {
    let (builder, index) = (Builder::before(call), old.parameters()[0]);
    let long = builder.module.integer(64);
    let is_ordered =
        functions_mentioned_by(old).iter().any(|it| !it.calls_of("__kmpc_ordered").is_empty());
    let (body, captures) = unpack(old, call, &[long; Loop::COORDINATES])?;
    let parameters = body.parameters();
    let outside = |extent: Value| match parameters.iter().position(|&it| it == extent) {
        Some(at) => Some(builder.convert(captures[at - Loop::COORDINATES], long)),
        None => extent.is_constant().then(|| builder.convert(extent, long)),
    };

    // A collapsed nest peels its indices off the iteration's number, the innermost first.
    let (inside, mut extents, mut rest) = (Builder::at_entry(body), Vec::new(), index);
    let coordinate =
        |depth: usize| inside.convert(parameters[Loop::COORDINATES - 1 - depth], index.ty());
    while let Some((remainder, quotient)) = division_of(rest).filter(|_| extents.len() < 2) {
        substitute(*remainder, coordinate(extents.len()));
        extents.push(outside(remainder.operand(1))?);
        rest = *quotient;
    }
    substitute(rest, coordinate(extents.len()));

    let product =
        |all: &[Value]| all.iter().copied().reduce(|a, b| builder.binary(Opcode::Mul, a, b));
    let [width, plane] =
        [1, 2].map(|depth| extents.get(..depth).and_then(product).unwrap_or(builder.long(0)));
    let it = Loop {
        sharing,
        count: builder.convert(call.operand(3), long),
        plane,
        width,
        depth: extents.len() as u64,
        team_chunk: builder.long(ANY_CHUNK as u64),
        schedule: Schedule::Cyclic,
        chunk: builder.long(1),
        is_ordered,
        is_narrow: index.ty().bits() == Some(32),
        body,
        captures,
    };
    let marker = it.insert(&builder);
    if crate::frontend::clang::reductions::occur_in(call.function()) {
        marker.set_loop_hints(&marker.loop_hints().vectorised(builder.module));
    }
    // Flang leaves out the barrier at the end of the construct, and does not say whether it is `nowait`.
    if sharing == Sharing::Threads {
        builder.call_runtime("__ompzc_end_loop", &[]);
    }
    Some(())
}

/// The program's own code never names the iteration's number.
fn division_of(number: Value) -> Option<(Instruction, Instruction)> {
    let users = number.using_instructions();
    let find =
        |opcode| users.iter().copied().find(|it| it.is(&[opcode]) && it.operand(0) == number);
    find(Opcode::URem).zip(find(Opcode::UDiv))
}

/// An index is `first + number * step`. It stays within its bounds, and the optimiser needs to know so.
fn substitute(number: Value, coordinate: Value) {
    for product in number.using_instructions().into_iter().filter(|it| it.is(&[Opcode::Mul])) {
        let sums = product.using_instructions().into_iter().filter(|it| it.is(&[Opcode::Add]));
        sums.chain([product])
            .chain(coordinate.made_by(Opcode::Trunc))
            .for_each(Instruction::set_no_signed_wrap);
    }
    number.replace_uses(coordinate);
}
