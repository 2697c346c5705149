//! `print *` and `write(*, *)`, as calls of `printf`. Other input and output stays, to be refused.

use crate::llvm::{Builder, Instruction, Module, Opcode, Value};

const PREFIX: &str = "_FortranAio";
const STANDARD_OUTPUT: u64 = 6;

pub fn rewrite(module: Module) {
    for start in module.calls_of("_FortranAioBeginExternalListOutput") {
        let calls = start.using_instructions();
        let is_known = |it: &Instruction| format_of(*it).is_some();
        if start.operand(0).integer() == Some(STANDARD_OUTPUT) && calls.iter().all(is_known) {
            let in_order =
                start.function().instructions().into_iter().filter(|it| calls.contains(it));
            let mut line = Line::default();
            in_order.for_each(|call| line.add(call));
            start.erase();
        }
    }
}

/// Reals get as many digits as tell them apart.
fn format_of(call: Instruction) -> Option<&'static str> {
    Some(match call.callee()?.name().strip_prefix(PREFIX)? {
        "OutputInteger8" | "OutputInteger16" | "OutputInteger32" | "OutputInteger64" => " %ld",
        "OutputReal32" => " %#.9G",
        "OutputReal64" => " %#.17G",
        "OutputComplex32" => " (%#.9G,%#.9G)",
        "OutputComplex64" => " (%#.17G,%#.17G)",
        "OutputLogical" => " %c",
        "OutputAscii" => " %.*s",
        "EndIoStatement" => "\n",
        _ => return None,
    })
}

/// Items that are printed together, so that other threads' do not come between them.
#[derive(Default)]
struct Line {
    format: String,
    values: Vec<Value>,
}

impl Line {
    fn add(&mut self, call: Instruction) {
        let (builder, module) = (Builder::before(call), call.module());
        let format = format_of(call).expect("all the statement's calls are known");
        self.format += format;
        let mut values = call.arguments().split_off(1);
        match format {
            " %ld" if values[0].ty().bits() < Some(64) => {
                values[0] = builder.cast(Opcode::SExt, values[0], module.integer(64));
            }
            " %c" => {
                values[0] =
                    builder.select(values[0], builder.long(b'T'.into()), builder.long(b'F'.into()))
            }
            " %.*s" => values = vec![builder.convert(values[1], module.integer(32)), values[0]],
            _ => {}
        }
        let promote = |it: Value| match it.ty().is_real() && it.ty() != module.double() {
            true => builder.cast(Opcode::FpExt, it, module.double()),
            false => it,
        };
        self.values.extend(values.into_iter().map(promote));
        if !goes_straight_on(call) {
            let Self { format, values } = std::mem::take(self);
            let text = builder.convert(*module.add_text(format.as_bytes()), module.pointer());
            let printf = module.variadic_function("printf", module.integer(32));
            builder.call(printf, &[&[text], &values[..]].concat());
        }
        // Each says whether it succeeded, and the last gives a status.
        call.replace(call.ty().constant((call.ty().bits() == Some(1)).into()));
    }
}

/// Whether the statement's next call comes before anything that could branch, or change a text.
fn goes_straight_on(call: Instruction) -> bool {
    let mut later = std::iter::successors(call.next(), |it| it.next());
    let next = later.find(|it| it.is(&[Opcode::Call, Opcode::Store]));
    next.is_some_and(|it| format_of(it).is_some() && it.operand(0) == call.operand(0))
}
