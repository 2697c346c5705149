//! Replaces clang's reduction calls, which assume warps, with ones that exchange whole records.

use super::objects::bytes_of;
use crate::llvm::{Builder, Module, Opcode, Value};
use crate::{Refusal, Result};

pub const ACROSS_TEAMS: &str = "__ompzc_reduce_teams";
const ACROSS_THREADS: &str = "__ompzc_reduce_threads";

/// Clang's function, the index of its list of private copies, and the runtime's function.
const REDUCTIONS: [(&str, usize, &str); 2] = [
    ("__kmpc_nvptx_parallel_reduce_nowait_v2", 2, ACROSS_THREADS),
    ("__kmpc_nvptx_teams_reduce_nowait_v2", 4, ACROSS_TEAMS),
];
const POINTER_BYTES: u64 = 8;

/// The place and size of one private copy in a record.
struct Item {
    offset: u64,
    bytes: u64,
}

pub fn occur_in(function: Value) -> bool {
    REDUCTIONS.iter().any(|(name, ..)| !function.calls_of(name).is_empty())
}

pub fn rewrite(module: Module) -> Result<()> {
    for (name, list, replacement) in REDUCTIONS {
        for call in module.calls_of(name) {
            let (list, shuffle) = (call.operand(list), call.operand(list + 1));
            let (items, combiner) =
                items_of(module, list).zip(combiner_of(shuffle)).ok_or_else(|| {
                    Refusal::new("the size of a reduction's variable is not a constant").at(call)
                })?;
            let bytes = items.last().map_or(0, |last| last.offset + last.bytes).next_multiple_of(8);
            let builder = Builder::before(module, call);
            let helpers = [write_move(module, &items), write_fold(module, &items, combiner)];
            call.replace(
                builder.call_runtime(
                    replacement,
                    &[list, builder.long(bytes), helpers[0], helpers[1]],
                ),
            );
        }
    }
    Ok(())
}

/// The function that combines one list into another, which clang's shuffle function calls.
fn combiner_of(shuffle: Value) -> Option<Value> {
    let mut callees = shuffle.instructions().into_iter().filter_map(Value::callee);
    callees.find(|callee| callee.name().contains("reduction_func"))
}

fn items_of(module: Module, list: Value) -> Option<Vec<Item>> {
    let count = bytes_of(module, as_object(list)?)? / POINTER_BYTES;
    let stored_at = |slot: Value| {
        let is_store = |user: &Value| user.opcode() == Opcode::Store && user.operand(1) == slot;
        slot.users().into_iter().find(is_store).map(|store| store.operand(0))
    };
    let mut end = 0u64;
    (0..count)
        .map(|index| {
            let is_slot = |user: &Value| {
                user.opcode() == Opcode::GetElementPtr
                    && module.steps_of(*user).constant as u64 == index * POINTER_BYTES
            };
            let slots =
                list.users().into_iter().filter(is_slot).chain((index == 0).then_some(list));
            let object = as_object(slots.into_iter().find_map(stored_at)?)?;
            let item = Item { offset: end.next_multiple_of(8), bytes: bytes_of(module, object)? };
            end = item.offset + item.bytes;
            Some(item)
        })
        .collect()
}

fn as_object(address: Value) -> Option<Value> {
    Some(address.without_space_casts()).filter(|object| object.opcode() == Opcode::Alloca)
}

fn begin_helper(module: Module, name: &str, integers: usize) -> (Value, Builder) {
    let parameters = [vec![module.pointer(); 2], vec![module.integer(32); integers]].concat();
    let function = module.add_function(name, &parameters, false);
    function.add_attribute("alwaysinline");
    (function, Builder::at_end(module, function.append_block()))
}

/// The runtime's `Move`.
fn write_move(module: Module, items: &[Item]) -> Value {
    let (function, builder) = begin_helper(module, "move", 1);
    let [list, record, to_record] = function.parameters()[..] else { unreachable!() };
    for (index, item) in (0..).zip(items) {
        let copy = builder.load(module.pointer(), builder.offset(list, index * POINTER_BYTES));
        let slot = builder.offset(record, item.offset);
        builder
            .call_runtime("__ompzc_move_item", &[copy, slot, builder.long(item.bytes), to_record]);
    }
    builder.finish();
    function
}

/// The runtime's `Fold`.
fn write_fold(module: Module, items: &[Item], combiner: Value) -> Value {
    let (function, builder) = begin_helper(module, "fold", 0);
    let [list, record] = function.parameters()[..] else { unreachable!() };
    let other = builder.alloca(module.pointer().array(items.len() as u64), POINTER_BYTES);
    for (index, item) in (0..).zip(items) {
        builder.store(
            builder.offset(record, item.offset),
            builder.offset(other, index * POINTER_BYTES),
        );
    }
    builder.call(combiner, &[list, other]);
    builder.finish();
    function
}
