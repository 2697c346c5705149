//! Bounds checks, as calls of the functions in `bounds.cl`.

use super::common::Result;
use super::function::Printer;
use crate::analysis::needs::Context;
use crate::analysis::placement::Space;
use crate::analysis::variant::{Entry, Plan};
use crate::intrinsics::Intrinsic;
use crate::llvm::{Instruction, Opcode};
use ompzc_loader::opencl_image::{Hidden, Parameter, bounds};

/// The size of `Checks`.
const RECORD_BYTES: u64 = 88;

pub(super) fn prelude() -> String {
    let constants = [
        ("GLOBALS_BYTES_AT", bounds::GLOBALS_BYTES_AT as u64),
        ("INTERVAL_COUNT_AT", bounds::INTERVAL_COUNT_AT as u64),
        ("INTERVALS_AT", bounds::INTERVALS_AT as u64),
        ("PARAMETERS_AT", bounds::PARAMETERS_AT as u64),
        ("STORED", bounds::STORED),
    ];
    constants.map(|(name, value)| format!("#define {name} {value}UL\n")).concat()
        + include_str!("bounds.cl")
}

fn has_checks(entry: &Entry) -> bool {
    entry.needs.root_contexts().contains(&Context::Checks)
}

/// The parameters among which it looks for the span of a pointer.
fn searched<'a>(plan: &'a Plan, entry: &Entry) -> &'a [Parameter] {
    if entry.needs.looks_up_spans && !plan.follows_stored_pointers { &plan.parameters } else { &[] }
}

/// The private memory that a work-item's checks take.
pub fn check_bytes(plan: &Plan, entry: &Entry) -> u64 {
    if has_checks(entry) { RECORD_BYTES + 8 * searched(plan, entry).len() as u64 } else { 0 }
}

/// Puts around a kernel's call of its region what the checks need before and after.
pub(super) fn around(plan: &Plan, entry: &Entry, call: String) -> Vec<String> {
    if !has_checks(entry) {
        return vec![call];
    }
    let values = searched(plan, entry).iter().enumerate().map(|(at, kind)| match kind {
        Parameter::Pointer => format!("(ulong)argument{at}, "),
        Parameter::Scalar => "0, ".into(),
    });
    let either = |hidden, text| if plan.hidden.contains(&hidden) { text } else { "0" };
    vec![
        format!("ulong parameters[] = {{{}0}};", values.collect::<String>()),
        format!(
            "Checks record = {{(global ulong *)bounds, 0, 0, 0, 0, 0, parameters, {}, {}, {}, {}}};",
            searched(plan, entry).len(),
            either(Hidden::Globals, "(ulong)globals"),
            either(Hidden::ScratchBytes, "(ulong)scratch"),
            either(Hidden::ScratchBytes, "scratch_bytes"),
        ),
        "private Checks *checks = &record;".into(),
        call,
        "report_fault(checks);".into(),
    ]
}

impl Printer<'_> {
    pub(super) fn bounds_call(&self, call: Instruction, which: Intrinsic) -> Result<Vec<String>> {
        let argument = |index| self.operand(call.operand(index));
        let address = || Ok(format!("(ulong){}", self.pointer(call.operand(0), 0)?));
        let span = match which {
            Intrinsic::HasFaulted => return self.assign(call, &["checks->site != 0".into()]),
            Intrinsic::Check if !self.is_global(call) => return Ok(Vec::new()),
            Intrinsic::Check => {
                let (address, span) = (address()?, self.parts(call.operand(2))?.join(", "));
                let (bytes, site) = (argument(1)?, argument(3)?);
                let test =
                    format!("check_access(checks, {address}, {bytes}, (Span){{{span}}}, {site})");
                return self.assign(call, &[test]);
            }
            Intrinsic::SpanOfParameter => {
                format!("span_of_parameter(checks, {}, {})", address()?, argument(1)?)
            }
            Intrinsic::SpanOfVariable => {
                format!("{{{0}, {1}, {0}, {2}}}", address()?, argument(1)?, argument(2)?)
            }
            Intrinsic::SpanAround if self.is_global(call) => {
                let among =
                    if self.plan.follows_stored_pointers { "in_table" } else { "among_parameters" };
                format!("span_{among}(checks, {})", address()?)
            }
            _ => "OPEN_SPAN".into(),
        };
        let fields = ["begin", "bytes", "pointer", "origin"].map(|it| format!("span.{it}"));
        Ok(vec![format!("{{ Span span = {span}; {} }}", self.assign(call, &fields)?.join(" "))])
    }

    fn is_global(&self, call: Instruction) -> bool {
        self.instance.space_of(call.operand(0)) == Space::Global
    }

    /// Makes an access depend on the checks among the instructions that precede it. Without it a read
    /// gives zero, and an exchange succeeds so that no loop tries it again.
    pub(super) fn guarded(
        &self,
        access: Instruction,
        earlier: &[Instruction],
        statements: Vec<String>,
    ) -> Result<Vec<String>> {
        let checks = earlier.iter().rev().take_while(|it| Intrinsic::Check.is(***it));
        let tests: Vec<_> =
            checks.filter(|it| self.is_global(**it)).map(|it| &*self.names[it]).collect();
        if tests.is_empty() || Intrinsic::Check.is(*access) {
            return Ok(statements);
        }
        let mut lines = Vec::new();
        if !access.ty().is_void() {
            let mut blank = self.wholes(access.ty().zero())?;
            if access.is(&[Opcode::CmpXchg]) {
                blank[1] = "1".into();
            }
            lines = self.assign(access, &blank)?;
        }
        lines.push(format!("if ({}) {{", tests.join(" && ")));
        Ok([lines, statements, vec!["}".into()]].concat())
    }
}
