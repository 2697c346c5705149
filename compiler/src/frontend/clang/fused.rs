//! Clang 23's combined loops that have no `distribute` half. Each team starts one region, whose loop
//! deals the iterations to all threads of all teams in turn.
//!
//! The code around the region still asks whether its team ran the last iteration, to copy
//! `lastprivate` values out. Clang leaves the answer at "no", so it is supplied here.

use super::regions::{ARRAY, STARTS};
use crate::llvm::{Function, Instruction, Opcode, Value};

pub const SCHEDULE: u64 = 93;

/// What the team's sequential part sets before it starts the region.
pub struct Preamble {
    /// The number of the last iteration.
    pub last: Value,
    /// Stores the "no".
    pub denial: Instruction,
}

/// One for each call that starts the region. `None` if any has another form.
pub fn preambles(region: Function) -> Option<Vec<Preamble>> {
    let starts = region.using_instructions().into_iter();
    let starts = starts.filter(|it| STARTS.iter().any(|name| it.calls(name)));
    starts.map(preamble).collect::<Option<Vec<_>>>().filter(|all| !all.is_empty())
}

/// The region's second argument is the upper bound. Clang sets that, the stride and the answer in turn.
fn preamble(start: Instruction) -> Option<Preamble> {
    let is_second = |slot: &Value| {
        slot.opcode() == Opcode::GetElementPtr && start.module().steps_of(*slot).constant == 8
    };
    let argument = only_store(start.operand(ARRAY).users().into_iter().find(is_second)?)?;
    let load =
        argument.operand(0).without(&[Opcode::IntToPtr, Opcode::ZExt]).made_by(Opcode::Load)?;
    let upper = only_store(load.operand(0))?;
    let later = std::iter::successors(upper.next(), |each| each.next());
    let mut stores = later.filter(|each| each.is(&[Opcode::Store]));
    let (stride, denial) = (stores.next()?, stores.next()?);
    let is_expected = [stride, denial].map(|it| it.operand(0).integer()) == [Some(1), Some(0)];
    is_expected.then(|| Preamble { last: upper.operand(0), denial })
}

fn only_store(address: Value) -> Option<Instruction> {
    let mut stores = address.using_instructions();
    stores.retain(|each| each.is(&[Opcode::Store]) && each.operand(1) == address);
    (stores.len() == 1).then(|| stores[0])
}
