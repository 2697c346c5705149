//! Gives the runtime each construct's line and each item's name, from the debug information.

use super::construct::{Construct, UNKNOWN};
use super::privates;
use crate::llvm::{Instruction, Module, Variable};
use ompzc_loader::entry::REFERENCE_SUFFIX;
use ompzc_loader::symbols::demangled;

pub fn complete(construct: &Construct) {
    locate(construct.call);
    let Some(array) = construct.names else { return };
    let records: Vec<_> = (0..construct.items.len()).map(|it| construct.name(it)).collect();
    let recorded = |item: usize| records[item].as_ref().map(|it| &it[1]);
    let given = |item: usize| recorded(item).filter(|it| *it != UNKNOWN).map(|it| as_written(it));
    let mut names: Vec<_> = (0..records.len()).map(given).collect();
    let body = construct.fallback.and_then(Instruction::callee);
    let variables = body.map(|it| it.variables()).unwrap_or_default();
    for (item, parameter) in construct.parameters() {
        let copy = body.and_then(|it| privates::copy_of(parameter, it));
        let variable = variables.iter().find(|it| it.0 == parameter || Some(it.0) == copy);
        // A type that is mapped only for some components goes by the first one's name.
        let first = construct.items.get(item + 1).filter(|it| it.parent() == Some(item));
        let component = first.and_then(|_| given(item + 1));
        names[item] = given(item).or(component).or(variable.map(|it| it.1.clone()));
    }
    for item in (0..names.len()).filter(|&it| given(it).is_none()) {
        names[item] = match construct.items[item].parent() {
            Some(_) => item.checked_sub(1).and_then(|previous| names[previous].clone()),
            None => names[item].take().or_else(|| global_name(construct.items[item].base?)),
        };
    }
    let mut addresses = array.elements();
    for (item, name) in names.iter().enumerate() {
        if let Some(name) = name.as_ref().filter(|&it| Some(it) != recorded(item)) {
            let record = match &records[item] {
                Some([before, _, after]) => format!("{before}{name}{after}"),
                None => name.clone(),
            };
            addresses[item] = construct.call.module().host_text(&record);
        }
    }
    array.set_elements(&addresses);
}

/// Flang spells out the kinds in a subscript: `a(int(i+1_4,kind=8))` for `a(i+1)`.
fn as_written(item: &str) -> String {
    const CONVERSION: &str = "int(";
    let is_word = |it: char| it.is_alphanumeric() || it == '_';
    let (mut text, mut open) = (String::new(), Vec::new());
    for token in item.split_inclusive(|it| !is_word(it)) {
        open.extend(token.ends_with('(').then_some((token, text.len())));
        match token.split_once('_').filter(|_| token.starts_with(char::is_numeric)) {
            Some((digits, kind)) => text.extend([digits, kind.trim_start_matches(is_word)]),
            None => text += token,
        }
        let closed = open.pop_if(|_| token.ends_with(')'));
        text = match (closed, text.strip_suffix(",kind=8)")) {
            (Some((CONVERSION, at)), Some(it)) => {
                [&it[..at], &it[at + CONVERSION.len()..]].concat()
            }
            (Some(_), Some(it)) => format!("{it})"),
            _ => text,
        };
    }
    text
}

/// Of the module's or program's variable whose address is stored, even without debug information.
fn global_name(store: Instruction) -> Option<String> {
    let symbol = store.operand(0).as_variable()?.name();
    let name = demangled(symbol.trim_end_matches(REFERENCE_SUFFIX));
    name.rsplit("::").next().filter(|_| symbol.starts_with("_Q")).map(str::to_owned)
}

/// A mapper's component that has no name takes that of the mapped variable.
pub fn clear_unknown_components(module: Module) {
    const NAME: usize = 5;
    for push in module.calls_of("__tgt_push_mapper_component") {
        let record = push.operand(NAME).as_variable().and_then(Variable::text);
        if record.is_some_and(|it| it.contains(&format!(";{UNKNOWN};"))) {
            push.set_operand(NAME, module.pointer().zero());
        }
    }
}

/// Makes libomp's `ident_t`.
fn locate(call: Instruction) {
    const MADE_BY_COMPILER: u64 = 2;
    let Some((file, line)) = start_of(call).unwrap_or(call).position() else { return };
    let module = call.module();
    let record = format!(";{};{UNKNOWN};{line};1;;", file.display());
    let numbers = [0, MADE_BY_COMPILER, 0, record.len() as u64];
    let mut members = numbers.map(|it| module.integer(32).constant(it)).to_vec();
    members.push(module.host_text(&record));
    call.set_operand(0, module.host_structure(&members));
}

/// Flang leaves the end of a `target data` at the last line inside it. The start has the same arrays.
fn start_of(end: Instruction) -> Option<Instruction> {
    end.calls("__tgt_target_data_end_mapper").then_some(())?;
    let starts = end.module().calls_of("__tgt_target_data_begin_mapper");
    starts.into_iter().find(|start| start.operand(3).base() == end.operand(3).base())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn subscripts_lose_their_kinds() {
        let cases = [
            ("grid(k,2_8)%x_8(2:2_4*n)", "grid(k,2)%x_8(2:2*n)"),
            ("tiles(int(i+1_4,kind=8))%w(:)", "tiles(i+1)%w(:)"),
            ("a(int(max(at(int(i,kind=8)),n),kind=8))%x", "a(max(at(i),n))%x"),
            ("point(size(a,dim=1,kind=8))%x", "point(size(a,dim=1))%x"),
        ];
        assert_eq!(cases.map(|it| as_written(it.0)), cases.map(|it| it.1));
    }
}
