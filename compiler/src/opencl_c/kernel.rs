//! A variant's source: its functions, and the kernels that call them.

use super::function::{Printer, context_name, object_name};
use super::listing::{Listing, first_line};
use crate::Refusal;
use crate::analysis::calls::with_callers;
use crate::analysis::flow::Flow;
use crate::analysis::needs::Context;
use crate::analysis::placement::{Home, Space};
use crate::analysis::variant::{Entry, Plan};
use crate::device_runtime::THREAD_RECORDS;
use crate::globals::Layout;
use ompzc_loader::opencl_image::{
    self as image, Entries, Hidden, MAX_THREADS, Parameter, Shape, THREADS_MACRO, scratch,
};

/// Always true, but a compiler must assume that it differs between work-items. PoCL 7.1 puts barriers
/// of its own in loops that it takes every work-item to run alike, to vectorise across them. It
/// misjudges loops within loops, and then computes wrong answers.
const DISGUISE: &str = "get_local_id(0) < get_local_size(0)";

const FINISH_BODY: &str = "finish";

/// Fails with all that it cannot print.
pub fn source(plan: &Plan, layout: &Layout, names: &Entries) -> Result<String, Vec<Refusal>> {
    let mut refusals = Vec::new();
    let main = Kernel { plan, entry: &plan.main, body: "region" };
    let mut text = main.functions(layout, &mut refusals);
    let root = plan.main.placement.root().function;
    let needs = &plan.main.needs;
    // Work-items that recurse go their own ways, and Intel's driver takes ten times as long to build
    // them in lanes.
    let stays_scalar = needs.has_stack || (needs.has_vectors && plan.shape == Shape::Solo);
    match plan.shape {
        Shape::Flat => {
            let attributes = match needs.extensions.contains("cl_khr_fp64") {
                _ if stays_scalar => "VECTORISED ",
                true => "OF_DOUBLES ",
                false => "",
            };
            let has_nest =
                Flow::of(root).cycle_count() > 1 || plan.main.placement.instances.len() > 1;
            text += &main.definition(attributes, &names.main, has_nest.then_some(DISGUISE));
            let inside = plan.hidden.iter().filter_map(|hidden| match hidden {
                Hidden::Extent(side) => Some(format!("get_global_id({side}) < extent{side}")),
                _ => None,
            });
            text += &main.definition(
                attributes,
                &names.guarded,
                Some(&inside.collect::<Vec<_>>().join(" && ")),
            );
        }
        Shape::Solo => {
            let attributes = if stays_scalar { "VECTORISED " } else { "" };
            text += &main.definition(attributes, &names.main, Some("get_global_id(0) < teams"));
        }
        Shape::Spmd if plan.loops_over_threads => {
            text += &main.definition("VECTORISED ", &names.main, Some(DISGUISE));
        }
        Shape::Spmd => text += &main.definition("TEAM OMPZC_TEAM_ATTRIBUTES ", &names.main, None),
        _ => text += &main.definition("TEAM ", &names.main, None),
    }
    if let Some(entry) = &plan.finish {
        let finish = Kernel { plan, entry, body: FINISH_BODY };
        text += &format!(
            "\n#if !{}\n{}",
            image::LAST_TEAM_FINISHES_MACRO,
            finish.functions(layout, &mut refusals)
        );
        // Intel's CPU driver loses narrow values when it runs these work-items in lanes.
        text += &format!("{}#endif\n", finish.definition("VECTORISED ", &names.finish, None));
    }
    if refusals.is_empty() { Ok(text) } else { Err(refusals) }
}

struct Kernel<'a> {
    plan: &'a Plan,
    entry: &'a Entry,
    /// The name of the function that has its code, which also starts those of its callees.
    body: &'static str,
}

impl Kernel<'_> {
    fn functions(&self, layout: &Layout, refusals: &mut Vec<Refusal>) -> String {
        let placement = &self.entry.placement;
        let print = |index: usize| {
            let (function, mut own) = (placement.instances[index].function, Vec::new());
            let text =
                Printer::new(self.plan, self.entry, layout, self.body, index).print(&mut own);
            refusals
                .extend(own.into_iter().map(|it| with_callers(it, function, &placement.functions)));
            text
        };
        (0..placement.instances.len()).map(print).collect::<Vec<_>>().join("\n")
    }

    /// `test` says which work-items run.
    fn definition(&self, attributes: &str, name: &str, test: Option<&str>) -> String {
        let own = self
            .plan
            .parameters
            .iter()
            .enumerate()
            .map(|(at, &kind)| (format!("argument{at}"), kind));
        let hidden =
            self.plan.hidden.iter().map(|&it| (context_name(Context::Hidden(it)), it.kind()));
        let all: Vec<_> = own.chain(hidden).collect();
        let (parameters, mut lines) = self.receive(&all);
        lines.extend(self.shares(self.body == FINISH_BODY));
        lines.extend(self.team_variables());

        let mut arguments: Vec<_> =
            all.into_iter().take(self.plan.parameters.len()).map(|it| it.0).collect();
        arguments.extend(Printer::implicit_arguments(
            self.entry,
            self.entry.placement.instances.len() - 1,
        ));
        let test = test.map(|test| format!("if ({test}) ")).unwrap_or_default();
        let call = format!("{test}{}({});", self.body, arguments.join(", "));
        lines.extend(super::bounds::around(self.plan, self.entry, call));
        let parameters = if parameters.is_empty() { "void".into() } else { parameters.join(", ") };
        let mut text = Listing::at(first_line(self.entry.placement.root().function));
        text.push(&format!("{attributes}kernel void {name}({parameters}) {{"));
        lines.iter().for_each(|line| text.push(line));
        format!("\n{}}}\n", text.finish())
    }

    /// The kernel's parameters, and the statements that give each of `all` its value.
    fn receive(&self, all: &[(String, Parameter)]) -> (Vec<String>, Vec<String>) {
        let (mut parameters, mut lines) = (Vec::new(), Vec::new());
        if self.plan.numbers_in_scratch {
            lines.push(format!(
                "global const ulong *numbers = (global const ulong *)(scratch + {});",
                scratch::NUMBERS_AT
            ));
        }
        for (index, (name, kind)) in all.iter().enumerate() {
            let (parameter, line) = match (kind, self.plan.numbers_in_scratch) {
                (Parameter::Pointer, false) => {
                    (Some(format!("POINTER({name})")), Some(format!("OFFSET({name});")))
                }
                (Parameter::Scalar, false) => (Some(format!("ulong {name}")), None),
                (Parameter::Pointer, true) => (
                    Some(format!("global uchar *{name}")),
                    Some(format!("{name} += (long)numbers[{index}];")),
                ),
                (Parameter::Scalar, true) => {
                    (None, Some(format!("const ulong {name} = numbers[{index}];")))
                }
            };
            parameters.extend(parameter);
            lines.extend(line);
        }
        (parameters, lines)
    }

    /// A finishing work-item that has work to do borrows the share of the team with its number.
    fn shares(&self, is_finish: bool) -> Vec<String> {
        let contexts = self.entry.needs.root_contexts();
        if !(contexts.contains(&Context::TeamShare) || contexts.contains(&Context::Arena)) {
            return Vec::new();
        }
        let threads = if self.plan.is_work_group() { THREADS_MACRO } else { "1" };
        let (team, thread) = match self.plan.is_work_group() && !is_finish {
            true => ("get_group_id(0)", "get_local_id(0)"),
            false => ("get_global_id(0)", "0"),
        };
        let own = self.plan.scratch.map_or(0, |needs| needs.team_bytes);
        vec![
            format!(
                "global uchar *team = scratch + shares_at + {team} * ({own} + {threads} * arena_bytes);"
            ),
            format!("global uchar *arena = team + {own} + {thread} * arena_bytes;"),
        ]
    }

    /// Only a kernel may declare local memory.
    fn team_variables(&self) -> impl Iterator<Item = String> {
        let placement = &self.entry.placement;
        let variables =
            placement.objects.iter().enumerate().filter(|(_, it)| it.value.is_constant());
        variables.filter_map(|(index, object)| {
            let Home::Declared(space) = object.home else { return None };
            let bytes = match space == Space::Local && object.value.name() == THREAD_RECORDS {
                true => format!("{} * {THREADS_MACRO}", object.bytes / u64::from(MAX_THREADS)),
                false => object.bytes.to_string(),
            };
            Some(super::function::declare_object(
                space,
                &object_name(index),
                &bytes,
                object.alignment,
            ))
        })
    }
}
