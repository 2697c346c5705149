//! Reductions, from clang's calls that assume warps.

use crate::analysis::flow::Flow;
use crate::constructs::{Commit, Item, Reduction};
use crate::frontend::outline::{Outlined, Region};
use crate::llvm::{Block, Builder, Function, Instruction, Module, Opcode, Value};
use crate::{Refusal, Result};

const ACROSS_THREADS: &str = "__kmpc_nvptx_parallel_reduce_nowait_v2";
/// Each has the index of its list of private copies, which the shuffle function follows. The last two
/// reduce across teams, up to clang 22 and from clang 23.
const CALLS: [(&str, usize); 3] = [
    (ACROSS_THREADS, 2),
    ("__kmpc_nvptx_teams_reduce_nowait_v2", 4),
    ("__kmpc_gpu_xteam_reduce_nowait", 1),
];
const POINTER_BYTES: u64 = 8;

pub fn occur_in(function: Function) -> bool {
    CALLS.iter().any(|(name, _)| !function.calls_of(name).is_empty())
}

/// A call that reduces.
#[derive(Clone, Copy)]
pub struct Call {
    pub call: Instruction,
    /// Which of its arguments is the list.
    list: usize,
}

pub fn calls(module: Module) -> Vec<Call> {
    let of = |(name, list)| module.calls_of(name).into_iter().map(move |call| Call { call, list });
    CALLS.into_iter().flat_map(of).collect()
}

impl Call {
    /// The shuffle function's call of the one function of two lists.
    pub fn combining(&self) -> Option<Instruction> {
        let is_combiner = |it: Function| it.result_type().is_void() && it.parameters().len() == 2;
        let shuffle = self.call.operand(self.list + 1).as_function()?;
        shuffle.instructions().into_iter().find(|it| it.defined_callee().is_some_and(is_combiner))
    }

    /// Those that put each item's address in the list.
    pub fn item_stores(&self) -> Option<Vec<Instruction>> {
        stores_to(self.call.operand(self.list))
    }

    /// The code that runs when a reduction across teams returns 1 starts here.
    pub fn commit_start(&self) -> Option<Block> {
        (!self.call.calls(ACROSS_THREADS)).then_some(())?;
        Some(fork_after(self.call)?.successors()[0])
    }
}

pub fn rewrite(module: Module) -> Result<()> {
    for it @ Call { call, list } in calls(module) {
        let refuse = |why: &str| Refusal::new(why).at(call);
        let unknown = || refuse("this reduction has a form that ompzc does not know");
        let combiner = it.combining().and_then(Instruction::callee).ok_or_else(unknown)?;
        combiner.force_inlining();
        let items = items_of(original_list(call, list))
            .ok_or_else(|| refuse("the size of a reduction's variable is not a constant"))?;
        let commit =
            (!call.calls(ACROSS_THREADS)).then(|| outline_commit(call, &items).ok_or_else(unknown));
        let reduction = Reduction { combiner, items, commit: commit.transpose()? };
        call.replace(*reduction.insert(&Builder::before(call)));
    }
    Ok(())
}

/// Where the items are a team's variables, clang 23 reduces copies of them, since its runtime would
/// have all threads write to them. That is undone: the two functions that copy, which follow the
/// list's shuffle and warp functions, are called in no other case.
fn original_list(call: Instruction, list: usize) -> Value {
    const COPIED_LIST: usize = 2;
    let copiers = call.arguments().into_iter().skip(list + 3).filter_map(Value::as_function);
    let copies: Vec<_> = copiers
        .flat_map(|it| it.call_sites())
        .filter(|it| it.function() == call.function())
        .collect();
    let original = copies.first().map_or(call.operand(list), |copy| copy.operand(COPIED_LIST));
    copies.into_iter().for_each(Instruction::erase);
    original
}

fn as_object(address: Value) -> Option<Instruction> {
    address.without_space_casts().made_by(Opcode::Alloca)
}

fn stores_to(list: Value) -> Option<Vec<Instruction>> {
    let (module, count) =
        (as_object(list)?.module(), as_object(list)?.allocated_bytes()? / POINTER_BYTES);
    let stored_at = |slot: Value| {
        let is_store = |user: &Instruction| user.is(&[Opcode::Store]) && user.operand(1) == slot;
        slot.using_instructions().into_iter().find(is_store)
    };
    let store = |index| {
        let is_slot = |user: &Value| {
            user.opcode() == Opcode::GetElementPtr
                && module.steps_of(*user).constant as u64 == index * POINTER_BYTES
        };
        let mut slots =
            list.users().into_iter().filter(is_slot).chain((index == 0).then_some(list));
        slots.find_map(stored_at)
    };
    (0..count).map(store).collect()
}

fn items_of(list: Value) -> Option<Vec<Item>> {
    let item = |store: Instruction| {
        let address = store.operand(0);
        // A descriptor stands for elements whose number is not a constant.
        let object = as_object(address).filter(|it| !it.allocated_type().is_descriptor())?;
        let bytes = object.allocated_bytes()?;
        // Clang aligns some of them to 16 bytes whatever their type.
        Some(Item {
            address,
            bytes,
            alignment: object.alignment().min(1 << bytes.max(1).trailing_zeros()),
        })
    };
    stores_to(list)?.into_iter().map(item).collect()
}

/// The block that ends by testing the call's result.
fn fork_after(call: Instruction) -> Option<Block> {
    let test = *call.using_instructions().first()?;
    Some(test.using_instructions().into_iter().find(|each| each.condition().is_some())?.block())
}

/// Moves the code that runs when the call returns 1, and that adds the items to the originals.
fn outline_commit(call: Instruction, items: &[Item]) -> Option<Commit> {
    let fork = fork_after(call)?;
    let [first, done] = fork.successors()[..] else { return None };
    done.phis().is_empty().then_some(())?;
    let region = Region::dominated_by(first, &Flow::of(call.function()));
    // The body must reach the items only through its parameters.
    let is_derived = |input: &Value| {
        items.iter().any(|item| item.address != *input && item.address.base() == input.base())
    };
    while let Some(derived) = region.inputs().into_iter().find(is_derived) {
        let original = derived.made_by(Opcode::GetElementPtr)?;
        region.replace_input(
            derived,
            Builder::before(first.first()).repeat(original, &original.operands()),
        );
    }
    let name = format!("{}_commit", call.function().name());
    let addresses: Vec<_> = items.iter().map(|item| item.address).collect();
    let (Outlined { body, captures }, locals) =
        region.outline(&name, &vec![call.module().pointer(); items.len()], &addresses);
    locals
        .into_iter()
        .zip(body.parameters())
        .for_each(|(local, parameter)| local.replace_uses(parameter));
    fork.reopen().jump(done);
    Some(Commit { body, captures })
}
