//! What goes around the statements: parameters, objects and the kernels themselves.

use super::Emitter;
use super::placement::Space;
use ompzc_loader::opencl_image::{ENTRY, GUARDED_ENTRY, Shape, scratch};

/// Always true, but a compiler must assume that it differs between work-items.
const DISGUISE: &str = "if (get_local_id(0) < get_local_size(0)) ";

enum Parameter {
    Pointer(String),
    Number(String),
}

impl Emitter<'_> {
    pub(super) fn source(&self, scratch: Option<scratch::Needs>) -> String {
        let parameters = self.parameters(scratch.is_some());
        let locals = || self.placement.objects.iter().filter(|object| object.space == Space::Local);
        let list = |pointer: fn(&str) -> String, number: &str, local: Option<&str>| {
            let own = parameters.iter().map(|parameter| match parameter {
                Parameter::Pointer(name) => pointer(name),
                Parameter::Number(name) => format!("{number}{name}"),
            });
            let locals =
                locals().filter_map(|object| Some(format!("{}{}", local?, object.address)));
            own.chain(locals).collect::<Vec<_>>().join(", ")
        };
        let formal = list(|name| format!("global uchar *{name}"), "ulong ", Some("local uchar *"));
        let outer = list(|name| format!("POINTER({name})"), "ulong ", None);
        let call = format!("region({});", list(|name| format!("ADDRESS({name})"), "", Some("")));

        let shares =
            scratch.filter(scratch::Needs::has_shares).map(|_| self.shares()).unwrap_or_default();
        let (private, local) = (self.objects_in(Space::Private), self.objects_in(Space::Local));
        let (declarations, statements) = (&self.declarations, &self.statements);
        let mut text = format!(
            "INLINE void region({formal}) {{\n{shares}{private}{declarations}{statements}}}\n\n"
        );
        let disguise = if self.needs_disguise() { DISGUISE } else { "" };
        let of_doubles = self.shape == Shape::Flat && self.uses.extensions.contains("cl_khr_fp64");
        let kernel = if of_doubles { "OF_DOUBLES kernel" } else { "kernel" };
        text += &format!("{kernel} void {ENTRY}({outer}) {{\n{local}  {disguise}{call}\n}}\n");
        if self.shape == Shape::Flat {
            let inside = "get_global_id(0) < extent0 && get_global_id(1) < extent1";
            text += &format!(
                "\n{kernel} void {GUARDED_ENTRY}({outer}) {{\n  if ({inside}) {call}\n}}\n"
            );
        }
        text
    }

    /// PoCL 7.1 puts barriers of its own in loops that it takes every work-item to run alike, to
    /// vectorise across them. It misjudges loops within loops, and then computes wrong answers.
    fn needs_disguise(&self) -> bool {
        match self.shape {
            Shape::Group => false,
            Shape::Flat => self.loop_count() > 1,
            _ => true,
        }
    }

    /// In the order that the image format gives.
    fn parameters(&self, has_scratch: bool) -> Vec<Parameter> {
        let own = self.function.parameters().into_iter().map(|parameter| {
            let name = self.names[&parameter][0].clone();
            if parameter.ty().is_pointer() {
                Parameter::Pointer(name)
            } else {
                Parameter::Number(name)
            }
        });
        let is_flat = self.shape == Shape::Flat;
        let hidden = [
            (self.uses.globals, Parameter::Pointer("globals".into())),
            (has_scratch, Parameter::Pointer("scratch".into())),
            (has_scratch, Parameter::Number("arena_bytes".into())),
            (is_flat, Parameter::Number("extent0".into())),
            (is_flat, Parameter::Number("extent1".into())),
        ];
        own.chain(hidden.into_iter().filter_map(|(wanted, each)| wanted.then_some(each))).collect()
    }

    fn objects_in(&self, space: Space) -> String {
        let objects = self.placement.objects.iter().filter(|object| object.space == space);
        let declare = objects.map(|object| {
            let (space, name, bytes) = (space.name(), &object.address, object.bytes);
            format!(
                "  {space} uchar {name}[{bytes}] __attribute__((aligned({})));\n",
                object.alignment
            )
        });
        declare.collect()
    }

    /// An arena holds moved objects, then the stack, and reduction records at its end.
    fn shares(&self) -> String {
        let (team, thread, threads) = match self.shape {
            Shape::Group => ("get_group_id(0)", "get_local_id(0)", "get_local_size(0)"),
            _ => ("get_global_id(0)", "0", "1"),
        };
        let (team_bytes, fixed) = (self.placement.team_bytes, self.placement.arena_bytes);
        [
            format!("const ulong share_bytes = {team_bytes} + {threads} * arena_bytes"),
            format!("const ulong stack_bytes = arena_bytes - {}", fixed + self.uses.record_bytes),
            format!("global uchar *teams = scratch + {}", scratch::TEAMS_AT),
            format!("global uchar *team = teams + {team} * share_bytes"),
            format!("global uchar *arena = team + {team_bytes} + {thread} * arena_bytes"),
        ]
        .map(|line| format!("  {line};\n"))
        .concat()
    }
}
