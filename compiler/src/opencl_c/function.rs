//! One function: its signature, its variables and its statements.

use super::common::{Result, space_name};
use super::listing::{Listing, first_line, line_of};
use super::types::Vector;
use super::types::leaves;
use crate::Refusal;
use crate::analysis::needs::Context;
use crate::analysis::placement::{Home, Instance, Space};
use crate::analysis::variant::{Entry, Plan};
use crate::globals::Layout;
use crate::llvm::{Block, Instruction, Opcode, Value};
use ompzc_loader::opencl_image::{Hidden, Parameter};
use std::collections::HashMap;

/// Longer symbols are cut.
const MAX_NAME_BYTES: usize = 48;

pub struct Printer<'a> {
    pub plan: &'a Plan,
    pub entry: &'a Entry,
    pub layout: &'a Layout,
    pub instance: &'a Instance,
    /// The root's name.
    root: &'static str,
    index: usize,
    /// Of each parameter and instruction, or the address of each object.
    pub names: HashMap<Value, String>,
    pub labels: HashMap<Block, usize>,
}

pub fn context_name(context: Context) -> String {
    match context {
        Context::Hidden(Hidden::Globals) => "globals".into(),
        Context::Hidden(Hidden::Scratch) => "scratch".into(),
        Context::Hidden(Hidden::Bounds) => "bounds".into(),
        Context::Hidden(Hidden::ScratchBytes) => "scratch_bytes".into(),
        Context::Hidden(Hidden::SharesAt) => "shares_at".into(),
        Context::Hidden(Hidden::ArenaBytes) => "arena_bytes".into(),
        Context::Hidden(Hidden::Threads) => "threads".into(),
        Context::Hidden(Hidden::Teams) => "teams".into(),
        Context::Hidden(Hidden::Extent(side)) => format!("extent{side}"),
        Context::TeamShare => "team".into(),
        Context::Arena => "arena".into(),
        Context::Checks => "checks".into(),
    }
}

pub fn object_name(index: usize) -> String {
    format!("object{index}")
}

pub fn declare_object(space: Space, name: &str, bytes: &str, alignment: u64) -> String {
    format!("{} uchar {name}[{bytes}] __attribute__((aligned({alignment})));", space_name(space))
}

/// The types and names of what an instance takes after its function's own parameters.
fn implicit_parameters(entry: &Entry, index: usize) -> impl Iterator<Item = (String, String)> {
    let contexts = entry.needs.contexts[index].iter().map(|&context| {
        let ty = match context {
            Context::Hidden(it) if it.kind() == Parameter::Scalar => "ulong ",
            Context::Checks => "private Checks *",
            _ => "global uchar *",
        };
        (ty.into(), context_name(context))
    });
    let named = &entry.placement.instances[index].team_variables;
    let variables =
        entry.placement.objects.iter().enumerate().filter_map(|(index, it)| match it.home {
            Home::Declared(space) if named.contains(&it.value) => {
                Some((format!("{} uchar *", space_name(space)), object_name(index)))
            }
            _ => None,
        });
    contexts.chain(variables)
}

impl<'a> Printer<'a> {
    pub fn new(
        plan: &'a Plan,
        entry: &'a Entry,
        layout: &'a Layout,
        root: &'static str,
        index: usize,
    ) -> Self {
        let instance = &entry.placement.instances[index];
        let function = instance.function;
        let parameters = function.parameters().into_iter().enumerate();
        let mut names: HashMap<_, _> =
            parameters.map(|(at, it)| (it, format!("argument{at}"))).collect();
        let results = function.instructions().into_iter().filter(|each| !each.ty().is_void());
        names.extend(results.enumerate().map(|(at, each)| (*each, format!("v{at}"))));
        for (index, object) in entry.placement.objects.iter().enumerate() {
            let address = match object.home {
                Home::Declared(_) => object_name(index),
                Home::TeamShare(offset) => format!("(team + {offset})"),
                Home::Arena(offset) => format!("(arena + {offset})"),
            };
            names.insert(object.value, address);
        }
        let labels = function.blocks().into_iter().zip(0..).collect();
        Self { plan, entry, layout, instance, root, index, names, labels }
    }

    pub fn implicit_arguments(entry: &Entry, index: usize) -> impl Iterator<Item = String> {
        implicit_parameters(entry, index).map(|(_, name)| name)
    }

    fn is_root(&self, index: usize) -> bool {
        index + 1 == self.entry.placement.instances.len()
    }

    /// A program's symbol is kept only as far as it is an identifier.
    pub fn name_of(&self, index: usize) -> String {
        let symbol = self.entry.placement.instances[index].function.name();
        let kept = symbol.chars().filter(|each| each.is_ascii_alphanumeric() || *each == '_');
        match self.is_root(index) {
            true => self.root.into(),
            false => {
                format!("{}{index}_{}", self.root, kept.take(MAX_NAME_BYTES).collect::<String>())
            }
        }
    }

    pub fn space_of(&self, pointer: Value) -> &'static str {
        space_name(self.instance.space_of(pointer))
    }

    /// The type of each variable that holds a value of `like`'s type and `pointer`'s space. Each ends
    /// as it must before a name.
    fn types_of(&self, like: crate::llvm::Type, pointer: Value) -> Result<Vec<String>> {
        Ok(match Vector::of(like) {
            _ if like.is_pointer() => vec![format!("{} uchar *", self.space_of(pointer))],
            Some(vector) => vec![format!("{} ", vector.name())],
            None => leaves(self.module(), like)?
                .iter()
                .map(|leaf| format!("{} ", leaf.scalar.name()))
                .collect(),
        })
    }

    fn declarators(&self, value: Value, prefix: &str) -> Result<Vec<String>> {
        let types = self.types_of(value.ty(), value)?.into_iter();
        Ok(types.zip(self.wholes(value)?).map(|(ty, name)| format!("{ty}{prefix}{name}")).collect())
    }

    pub fn module(&self) -> crate::llvm::Module {
        self.instance.function.module()
    }

    /// Adds to `refusals` each statement that it has to leave out.
    pub fn print(&self, refusals: &mut Vec<Refusal>) -> String {
        let function = self.instance.function;
        let mut lines = Vec::new();
        for object in &self.entry.placement.objects {
            let is_own = object.value.as_instruction().is_some_and(|it| it.function() == function);
            if let (Home::Declared(space), true) = (object.home, is_own) {
                let name = &self.names[&object.value];
                lines.push(declare_object(
                    space,
                    name,
                    &object.bytes.to_string(),
                    object.alignment,
                ));
            }
        }
        let start = first_line(function);
        let mut statements = Listing::at(start.clone());
        for block in function.blocks() {
            statements.end_line();
            block
                .instructions()
                .into_iter()
                .find_map(line_of)
                .into_iter()
                .for_each(|it| statements.move_to(it));
            self.label(block).lines().for_each(|line| statements.push(line.trim()));
            let mut instructions = block.instructions();
            instructions.retain(|it| !it.is(&[Opcode::Alloca]));
            for (at, &instruction) in instructions.iter().enumerate() {
                let printed = self.statements(instruction).and_then(|it| {
                    lines.extend(self.declarations(instruction)?);
                    self.guarded(instruction, &instructions[..at], it)
                });
                let printed = printed.map_err(|refusal| refusals.push(refusal.at(instruction)));
                let printed = printed.unwrap_or_default();
                if let Some(line) = line_of(instruction).filter(|_| !printed.is_empty()) {
                    statements.move_to(line);
                }
                printed.iter().for_each(|statement| statements.push(statement));
            }
        }
        let head = self.head().map_err(|it| refusals.push(it.at(function.entry().terminator())));
        let mut text = Listing::at(start);
        text.push(&format!("{} {{", head.unwrap_or_default()));
        text.end_line();
        lines.iter().for_each(|declaration| text.push(declaration));
        format!("{}{}}}\n", text.finish(), statements.finish())
    }

    fn head(&self) -> Result<String> {
        let (function, name) = (self.instance.function, self.name_of(self.index));
        let own =
            function.parameters().into_iter().map(|parameter| self.declarators(parameter, ""));
        let mut parameters = own.collect::<Result<Vec<_>>>()?.concat();
        parameters.extend(implicit_parameters(self.entry, self.index).map(|(ty, name)| ty + &name));
        let parameters = if parameters.is_empty() { "void".into() } else { parameters.join(", ") };
        let qualifiers = match function.has_attribute("noinline") {
            _ if self.is_root(self.index) => "INLINE",
            true => "NOINLINE",
            false => "static",
        };
        Ok(match &self.types_of(function.result_type(), *function)?[..] {
            [] => format!("{qualifiers} void {name}({parameters})"),
            [ty] => format!("{qualifiers} {ty}{name}({parameters})"),
            several => {
                let fields: String =
                    several.iter().enumerate().map(|(at, ty)| format!(" {ty}m{at};")).collect();
                format!(
                    "struct {name} {{{fields} }}; {qualifiers} struct {name} {name}({parameters})"
                )
            }
        })
    }

    /// A block's phis change together, so each predecessor sets a second variable for each.
    fn declarations(&self, instruction: Instruction) -> Result<Vec<String>> {
        let prefixes: &[&str] = if instruction.is(&[Opcode::Phi]) { &["", "next_"] } else { &[""] };
        let all = prefixes.iter().map(|prefix| self.declarators(*instruction, prefix));
        Ok(all.collect::<Result<Vec<_>>>()?.concat().into_iter().map(|each| each + ";").collect())
    }

    fn statements(&self, instruction: Instruction) -> Result<Vec<String>> {
        let results = match instruction.opcode() {
            Opcode::Phi => {
                self.wholes(*instruction)?.iter().map(|name| format!("next_{name}")).collect()
            }
            Opcode::Ret | Opcode::Unreachable | Opcode::Br => return self.terminator(instruction),
            Opcode::Fence => return Ok(vec!["ompzc_fence();".into()]),
            _ if instruction.is_atomic() => return self.atomic(instruction),
            Opcode::Store => return self.store(instruction),
            Opcode::Call => return self.call(instruction),
            Opcode::Load => self.load(instruction)?,
            _ => self.expression(*instruction)?,
        };
        self.assign(instruction, &results)
    }

    /// `results` has an expression for each variable of the instruction, or for each lane.
    pub fn assign(&self, instruction: Instruction, results: &[String]) -> Result<Vec<String>> {
        let results = match Vector::of(instruction.ty()) {
            Some(vector) if results.len() > 1 => &[vector.of_lanes(results)],
            _ => results,
        };
        let names = self.wholes(*instruction)?.into_iter();
        Ok(names.zip(results).map(|(name, result)| format!("{name} = {result};")).collect())
    }

    /// `values` is `None` where the result does not matter.
    pub fn return_statement(&self, values: Option<Vec<String>>) -> Result<String> {
        let result = self.instance.function.result_type();
        Ok(match &values.map_or_else(|| self.wholes(result.poison()), Ok)?[..] {
            [] => "return;".into(),
            [only] => format!("return {only};"),
            several => {
                format!("return (struct {}){{{}}};", self.name_of(self.index), several.join(", "))
            }
        })
    }
}
