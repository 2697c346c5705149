//! Prepares `distribute` loops for the flat shape, in which each runs exactly once.
//!
//! A loop that is not recognised stays as it is, and still works: the runtime always reports true
//! bounds. So each rewrite here only has to be right about the loops that it does recognise.

use super::{reductions, vectorise};
use crate::device_runtime::LOOPS_OVER_CHUNKS;
use crate::llvm::{Builder, Module, Opcode, Value};

pub const DISTRIBUTE: &str = "__kmpc_distribute_static_init_";
const FOR: &str = "__kmpc_for_static_init_";
const SUFFIXES: [&str; 4] = ["4", "4u", "8", "8u"];

/// Arguments of both.
pub const SCHEDULE: usize = 2;
const LOWER: usize = 4;
const CHUNK: usize = 8;

/// One contiguous block for each team.
pub const DISTRIBUTE_BLOCKS: u64 = 92;
/// The parameter through which a combined construct's region gets its team's first iteration.
const TEAM_LOWER: usize = 2;
/// An NDRange has three dimensions.
const MAX_COLLAPSED: u64 = 2;

const WIDENINGS: [Opcode; 2] = [Opcode::SExt, Opcode::ZExt];

pub fn rewrite(module: Module) {
    let calls =
        |prefix| SUFFIXES.iter().flat_map(move |end| module.calls_of(&format!("{prefix}{end}")));
    for start in calls(DISTRIBUTE) {
        // This chunk is clang's default. Blocks give a team one region, and one reduction, in all.
        let chunk = start.operand(CHUNK).without(&WIDENINGS);
        if chunk.calls("__kmpc_get_hardware_num_threads_in_block") {
            start.set_operand(SCHEDULE, start.operand(SCHEDULE).ty().constant(DISTRIBUTE_BLOCKS));
        }
    }
    for start in calls(FOR).filter(|&start| !is_combined(start)) {
        let schedule = start.operand(SCHEDULE);
        let bit = schedule.ty().constant(LOOPS_OVER_CHUNKS);
        start.set_operand(
            SCHEDULE,
            Builder::before(module, start).binary(Opcode::Or, schedule, bit),
        );
        for branch in chunk_tests_of(start) {
            decide_by_pass(module, start, branch, "__ompzc_chunk_test");
        }
    }
    for start in calls(FOR).chain(calls(DISTRIBUTE)) {
        if reductions::occur_in(start.function()) {
            indices_of(start).into_iter().for_each(|index| vectorise::allow(module, index));
        }
    }
    for start in calls(DISTRIBUTE).chain(calls(FOR).filter(|&start| is_combined(start))) {
        run_once_when_flat(module, start);
    }
}

/// Whether this starts the `for` half of a `distribute parallel for`.
pub fn is_combined(start: Value) -> bool {
    if !start.callee().is_some_and(|callee| callee.name().starts_with(FOR)) {
        return false;
    }
    let Some(&team_lower) = start.function().parameters().get(TEAM_LOWER) else { return false };
    let mut stores =
        start.operand(LOWER).users().into_iter().filter(|each| each.opcode() == Opcode::Store);
    stores.any(|store| store.operand(0).without(&[Opcode::Trunc]) == team_lower)
}

fn lower_bounds_of(start: Value) -> impl Iterator<Item = Value> {
    start.operand(LOWER).users().into_iter().filter(|each| each.opcode() == Opcode::Load)
}

/// The branches that go on to the next chunk while it is not empty.
fn chunk_tests_of(start: Value) -> Vec<Value> {
    let tested = lower_bounds_of(start).filter(|&lower| goes_on_while_below(lower));
    tested.map(|lower| lower.block().terminator()).collect()
}

/// The indices of the loops that run over the bounds which `start` reports.
fn indices_of(start: Value) -> Vec<Value> {
    let mut indices: Vec<Value> = Vec::new();
    for index in lower_bounds_of(start).flat_map(Value::users) {
        if is_loop_index(index) && !indices.contains(&index) {
            indices.push(index);
        }
    }
    indices
}

fn run_once_when_flat(module: Module, start: Value) {
    for index in indices_of(start) {
        decide_by_pass(module, start, index.block().terminator(), "__ompzc_loop_test");
        mark_collapsed(module, index, 0);
    }
}

/// Leaves a branch to a runtime function, which also learns if this is its first pass since `start`.
fn decide_by_pass(module: Module, start: Value, branch: Value, function: &str) {
    let flag = module.integer(1);
    let is_first_pass = Builder::at_entry(module, start.function()).alloca(flag, 1);
    Builder::before(module, start).store(flag.constant(1), is_first_pass);
    let builder = Builder::before(module, branch);
    let tests = [builder.load(flag, is_first_pass), branch.condition().expect("a loop's test")];
    builder.store(flag.constant(0), is_first_pass);
    branch.set_condition(builder.call_runtime(function, &tests));
}

fn is_loop_index(index: Value) -> bool {
    index.opcode() == Opcode::Phi && goes_on_while_below(index)
}

/// Whether the value's block goes on into a loop while the value is below a bound.
fn goes_on_while_below(value: Value) -> bool {
    const BELOW: [u32; 4] = [36, 37, 40, 41];
    value.block().terminator().condition().is_some_and(|test| {
        test.opcode() == Opcode::ICmp
            && BELOW.contains(&test.predicate())
            && test.operand(0).without(&WIDENINGS) == value
    })
}

/// `collapse` recovers an outer index as `index / stride`, and the rest by subtraction.
fn mark_collapsed(module: Module, index: Value, depth: u64) {
    let Some((quotient, remainder)) =
        index.users().into_iter().find_map(|each| division(index, each))
    else {
        return;
    };
    let mark = |computed: Value, is_quotient: bool| {
        let users = computed.users();
        let builder = Builder::before(module, computed.next().expect("not a terminator"));
        let [depth, is_quotient] = [depth, is_quotient.into()].map(|each| builder.long(each));
        let arguments = [quotient.operand(1), depth, is_quotient, computed];
        let marked =
            builder.convert(builder.call_runtime("__ompzc_collapsed", &arguments), computed.ty());
        for user in users {
            for (at, _) in
                user.operands().into_iter().enumerate().filter(|&(_, each)| each == computed)
            {
                user.set_operand(at, marked);
            }
        }
        marked
    };
    mark(quotient, true);
    let remainder = mark(remainder, false);
    if depth + 1 < MAX_COLLAPSED {
        mark_collapsed(module, remainder, depth + 1);
    }
}

/// The quotient and remainder, if `user` is `index - index / stride * stride`.
fn division(index: Value, user: Value) -> Option<(Value, Value)> {
    let product =
        (user.opcode() == Opcode::Sub && user.operand(0) == index).then(|| user.operand(1))?;
    let quotient = (product.opcode() == Opcode::Mul).then(|| product.operand(0))?;
    let divides = matches!(quotient.opcode(), Opcode::SDiv | Opcode::UDiv)
        && quotient.operands() == [index, product.operand(1)];
    divides.then_some((quotient, user))
}
