//! Variables of derived type that flang maps in parts.

use super::construct::{Construct, FROM, IMPLICIT, Item, PTR_AND_OBJ, TO};
use super::uses::{Use, uses_of};
use crate::llvm::{Builder, Module, Opcode, Type, Value};
use std::iter::successors;
use std::ops::Range;

type Bytes = Range<u64>;

/// What a region uses of the variable.
struct Part {
    bytes: Bytes,
    /// Otherwise it may use less, as where the address goes to a procedure in another file.
    is_exact: bool,
    may_change: bool,
}

/// Flang cuts a variable into the pieces around the components that it lists, and gives each piece the
/// mapper of the whole type, which then reads the wrong bytes as descriptors.
pub fn map_pieces_plainly(construct: &Construct) {
    for item in construct.items.iter().filter(|it| it.flags & PTR_AND_OBJ == 0) {
        let of_whole = item.parent().and_then(|it| construct.items.get(it)?.mapper);
        if let Some((own, of_whole)) = item.mapper.zip(of_whole)
            && own.operand(0) == of_whole.operand(0)
        {
            own.set_operand(0, own.module().pointer().zero());
        }
    }
}

/// With no `map`, flang leaves out all but the allocatable components that the region names. With a `map`
/// of some components it leaves out the others, which clang would map as they are used. The item before
/// the components only allocates the bytes that they span. This makes it span, and copy, all that is used.
pub fn map_those_used(construct: &Construct, index: usize, base: Value, parameter: Value) {
    let whole = construct.items[index];
    let (Some(begin), Some(size), 0) = (whole.begin, whole.size, whole.flags & (TO | FROM)) else {
        return;
    };
    let members = || construct.items.iter().filter(|it| it.parent() == Some(index));
    let own = || members().filter(|it| it.flags & PTR_AND_OBJ == 0);
    let Some(variable) = own().find_map(|it| Layout::of(base, it)) else { return };
    let mapped: Vec<Bytes> = own().filter_map(|it| variable.bytes_of(it)).collect();
    // The bitcode does not tell a variable's address from its first component's.
    let is_listed = members().all(|it| it.flags & IMPLICIT == 0);
    let covers = |all: &Bytes, part: &Part| match is_listed && !part.is_exact {
        true => all.contains(&part.bytes.start),
        false => all.start <= part.bytes.start && part.bytes.end <= all.end,
    };
    let uses = uses_of(parameter).into_iter().filter(|it| !it.is_idle());
    let mut missing: Vec<Part> = uses.filter_map(|it| variable.part_used_by(it)).collect();
    missing.retain(|part| !mapped.iter().any(|all| covers(all, part)));
    let Some(first) = missing.first() else { return };

    let all = mapped.iter().chain(missing.iter().map(|it| &it.bytes));
    let hull = all.fold(first.bytes.clone(), |a, b| a.start.min(b.start)..a.end.max(b.end));
    let builder = Builder::before(begin);
    begin.set_operand(0, builder.offset(base, hull.start));
    size.set_operand(0, builder.long(hull.end - hull.start));

    let is_only_sent = !is_listed && members().all(|it| it.flags & FROM == 0);
    let from = if !is_only_sent && missing.iter().any(|it| it.may_change) { FROM } else { 0 };
    // An implicit item makes do with a part that is present. For what is surely used, that is an error.
    let implicit = if missing.iter().all(|it| it.is_exact) { 0 } else { IMPLICIT };
    construct.set_flags(index, whole.flags | TO | from | implicit);
}

struct Layout {
    module: Module,
    base: Value,
    ty: Type,
}

/// The `getelementptr`s that lead from `base` to the item, the last one first.
fn steps_to(item: &Item, base: Value) -> Option<Vec<Value>> {
    let before = |it: &Value| (it.opcode() == Opcode::GetElementPtr).then(|| it.operand(0));
    let mut steps: Vec<Value> = successors(Some(item.begin?.operand(0)), before).collect();
    steps.truncate(steps.iter().position(|&it| it == base)?);
    Some(steps)
}

impl Layout {
    /// Flang folds the addresses in a global into offsets. Any other type shows in a member's address.
    fn of(base: Value, member: &Item) -> Option<Self> {
        let ty = match base.as_variable() {
            Some(global) => global.value_type(),
            None => {
                let step = steps_to(member, base)?.pop();
                step.filter(|it| it.operands().len() > 2)?.indexed_type()
            }
        };
        ty.is_derived().then_some(Self { module: member.begin?.module(), base, ty })
    }

    /// The variable, and then each component of the one before that holds this byte.
    fn around(&self, offset: u64) -> impl Iterator<Item = Bytes> {
        let module = self.module;
        let inner = move |&(ty, start): &(Type, u64)| {
            let all = (0..ty.member_count().filter(|_| ty.is_derived())?).rev();
            all.map(|it| (ty.member(it), start + module.offset_of(ty, it)))
                .find(|it| it.1 <= offset)
        };
        let path = successors(Some((self.ty, 0)), inner);
        path.map(move |(ty, start)| start..start + module.size_of(ty))
    }

    /// The components that these bytes lie in. An array counts whole.
    fn components(&self, offset: i64, length: u64) -> Option<Bytes> {
        let offset = u64::try_from(offset).ok().filter(|&it| it < self.module.size_of(self.ty))?;
        let [first, last] = [0, length.saturating_sub(1)].map(|it| self.around(offset + it).last());
        Some(first?.start..last?.end)
    }

    fn bytes_of(&self, item: &Item) -> Option<Bytes> {
        let steps = steps_to(item, self.base)?.into_iter();
        let offset = steps.map(|it| self.module.steps_of(it).constant).sum();
        self.components(offset, item.bytes.unwrap_or(0))
    }

    fn part_used_by(&self, Use { user, address, offset }: Use) -> Option<Part> {
        let is_copy = user.callee().is_some_and(|it| it.name().starts_with("llvm.mem"));
        let length = match user.opcode() {
            Opcode::Load => Some(self.module.stored_size_of(user.ty())),
            Opcode::Store if user.operand(1) == address => {
                Some(self.module.stored_size_of(user.operand(0).ty()))
            }
            _ => is_copy.then(|| user.operand(2).integer()).flatten(),
        };
        let least = self.components(offset, length.unwrap_or(0))?;
        let widest = self.around(least.start).find(|it| it.start == least.start);
        let bytes = widest.filter(|_| length.is_none()).unwrap_or(least.clone());
        let only_reads = user.is(&[Opcode::Load]) || (is_copy && user.operand(0) != address);
        Some(Part { is_exact: bytes == least, bytes, may_change: !only_reads })
    }
}
