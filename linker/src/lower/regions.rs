//! Parallel regions: from clang's call with an array of arguments, to a mark, to a direct call.

use super::inline::runtime_object;
use crate::llvm::{Builder, Module, Value, ValueKind};
use crate::{Refusal, Result};

/// A call of this stands for a region until it is known whether a team will run it.
pub const MARK: &str = "__ompzc_parallel";
/// The two thread numbers that every outlined region takes first, and ignores.
const HIDDEN_PARAMETERS: usize = 2;

pub struct Region {
    /// The value of the `if` clause.
    pub wanted: Value,
    /// The value of `num_threads`, or -1.
    pub threads: Value,
    pub body: Value,
    pub arguments: Vec<Value>,
}

impl Region {
    pub fn of(mark: Value) -> Self {
        let all = mark.arguments();
        Self { wanted: all[0], threads: all[1], body: all[2], arguments: all[3..].to_vec() }
    }

    pub fn call_body(&self, builder: &Builder, caller: Value, arguments: &[Value]) {
        let number = builder.module.integer(32);
        let zero = Builder::at_entry(builder.module, caller).alloca(number, 4);
        builder.store(number.constant(0), zero);
        builder.call(self.body, &[&[zero; HIDDEN_PARAMETERS], arguments].concat());
    }
}

pub fn mark(module: Module) -> Result<()> {
    let mark = module.add_function(MARK, &[], true);
    // Merging two marks would leave neither with a known body.
    mark.add_attribute("nomerge");
    for call in module.calls_of("__kmpc_parallel_60") {
        let all = call.arguments();
        let (wanted, threads, body, array) = (all[2], all[3], all[5], all[7]);
        if body.kind() != ValueKind::Function {
            return Err(Refusal::new("a parallel region's body is not known").at(call).into());
        }
        let builder = Builder::before(module, call);
        let mut arguments = vec![wanted, threads, body];
        for (index, parameter) in (0..).zip(&body.parameters()[HIDDEN_PARAMETERS..]) {
            let slot = builder.load(module.pointer(), builder.offset(array, index * 8));
            arguments.push(builder.convert(slot, parameter.ty()));
        }
        builder.call(mark, &arguments);
        call.erase();
    }
    Ok(())
}

/// For nested regions, and all those of shapes whose teams have one thread.
pub fn run_the_rest_serially(module: Module) {
    for mark in module.calls_of(MARK) {
        let region = Region::of(mark);
        let outer = runtime_object(module, mark.function(), "__ompzc_region_layout");
        let builder = Builder::before(module, mark);
        builder.call_runtime("__ompzc_enter_region", &[outer]);
        region.call_body(&builder, mark.function(), &region.arguments);
        builder.call_runtime("__ompzc_leave_region", &[outer]);
        mark.erase();
    }
}
