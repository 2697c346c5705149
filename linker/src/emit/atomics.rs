//! Atomic accesses: one OpenCL call where there is one, and a compare-exchange loop otherwise.

use super::arithmetic::{Sign, compare, integer_operation};
use super::placement::Space;
use super::scalar::Scalar;
use super::{Emitter, Result, unsupported};
use crate::Refusal;
use crate::llvm::{Opcode, Value};

/// What an atomic instruction does to the value that it finds, which is called `old`.
struct Update {
    address: Value,
    scalar: Scalar,
    /// The expression for the value that it leaves.
    new: String,
    /// The OpenCL function that does the same, with its arguments after the address.
    function: Option<(&'static str, String)>,
}

impl Emitter<'_> {
    pub(super) fn atomic(&mut self, instruction: Value) -> Result<()> {
        let update = self.describe_update(instruction)?;
        let (scalar, space) = (update.scalar, self.placement.space_of(update.address));
        if !matches!(scalar.bits(), 8 | 16 | 32 | 64) {
            return Err(Refusal::new(format!("OpenCL has no atomics of {} bits", scalar.bits())));
        }
        self.uses.stored_pointers |= scalar == Scalar::Pointer;
        let is_fenced = instruction.is_fenced() && space != Space::Private;
        let fence = if is_fenced { " ompzc_fence();" } else { "" };
        let address = self.pointer(update.address)?;
        self.statement(format!("{{ {} old;{fence}", scalar.name()));
        let body = match space {
            Space::Private => format!(
                "old = *(private any_{0} *){address}; *(private any_{0} *){address} = {1};",
                scalar.name(),
                update.new
            ),
            _ => self.shared_update(&update, space, &address),
        };
        self.statement(format!("  {body}{fence}"));
        let mut results = vec!["old".to_owned()];
        if instruction.opcode() == Opcode::CmpXchg {
            results.push(format!("old == {}", self.scalar(instruction.operand(1))?));
        }
        self.assign(instruction, &results)?;
        self.statement("}");
        Ok(())
    }

    fn shared_update(&mut self, update: &Update, space: Space, address: &str) -> String {
        let scalar = update.scalar;
        let (word, _) = scalar.working_types();
        let prefix = if scalar.bits() == 64 { "atom" } else { "atomic" };
        if scalar.bits() == 64 {
            self.uses.extensions.insert("cl_khr_int64_base_atomics");
        }
        let cast = format!("(volatile {} {word} *)", space.name());
        if let Some((function, arguments)) =
            update.function.as_ref().filter(|_| scalar.bits() >= 32)
        {
            let call = format!("{prefix}_{function}({cast}{address}, {arguments})");
            return format!("old = {};", scalar.decode(&call));
        }
        // A narrow value is a field of the aligned word around it.
        let skew =
            if scalar.bits() < 32 { format!("(uint)(size_t){address} % 4") } else { "0".into() };
        let mask = Scalar::Integer(scalar.bits()).literal((1 << scalar.bits()) - 1);
        let new = scalar.encode(&format!("({})({})", scalar.name(), update.new));
        format!(
            "uint skew = {skew}; {word} seen = 0, guess; do {{ guess = seen; old = {}; \
             seen = {prefix}_cmpxchg({cast}({address} - skew), guess, \
             (guess & ~({mask} << skew * 8)) | ({word}){new} << skew * 8); }} while (seen != guess);",
            scalar.decode("guess >> skew * 8")
        )
    }

    fn describe_update(&mut self, instruction: Value) -> Result<Update> {
        let (address, operand) = match instruction.opcode() {
            Opcode::Load => (instruction.operand(0), None),
            Opcode::Store => (instruction.operand(1), Some(instruction.operand(0))),
            _ => (instruction.operand(0), Some(instruction.operand(1))),
        };
        let scalar = self.scalar_type(operand.unwrap_or(instruction).ty())?;
        let (word, _) = scalar.working_types();
        let bits = |value: &str| format!("({word}){}", scalar.encode(value));
        let value = operand.map(|operand| self.scalar(operand)).transpose()?.unwrap_or_default();
        let (new, function) = match instruction.opcode() {
            Opcode::Load => ("old".into(), Some(("add", format!("({word})0")))),
            Opcode::Store => (value.clone(), Some(("xchg", bits(&value)))),
            Opcode::CmpXchg => {
                let desired = self.scalar(instruction.operand(2))?;
                let arguments = format!("{}, {}", bits(&value), bits(&desired));
                (format!("old == {value} ? {desired} : old"), Some(("cmpxchg", arguments)))
            }
            _ => {
                let operation = instruction.atomic_operation();
                let new =
                    combine(operation, scalar, &value).ok_or_else(|| unsupported(instruction))?;
                (new, function_for(operation, scalar).map(|name| (name, bits(&value))))
            }
        };
        Ok(Update { address, scalar, new, function })
    }
}

/// The numbers are those of `LLVMAtomicRMWBinOp`.
fn combine(operation: u32, scalar: Scalar, value: &str) -> Option<String> {
    let integer = |opcode| integer_operation(scalar, opcode, false, "old", value);
    let keep_if = |sign, operator| {
        format!("{} ? old : {value}", compare(scalar, sign, "old", operator, value))
    };
    Some(match operation {
        0 => value.into(),
        1 => integer(Opcode::Add),
        2 => integer(Opcode::Sub),
        3 => integer(Opcode::And),
        4 => scalar.wrap(&format!("~(old & {value})")),
        5 => integer(Opcode::Or),
        6 => integer(Opcode::Xor),
        7 => keep_if(Sign::Signed, ">"),
        8 => keep_if(Sign::Signed, "<"),
        9 => keep_if(Sign::Unsigned, ">"),
        10 => keep_if(Sign::Unsigned, "<"),
        11 => format!("old + {value}"),
        12 => format!("old - {value}"),
        13 => format!("fmax(old, {value})"),
        14 => format!("fmin(old, {value})"),
        _ => return None,
    })
}

/// The other 64-bit functions would need a second extension.
fn function_for(operation: u32, scalar: Scalar) -> Option<&'static str> {
    match (operation, scalar.bits()) {
        (0, _) => Some("xchg"),
        (1, _) => Some("add"),
        (2, _) => Some("sub"),
        (3, 32) => Some("and"),
        (5, 32) => Some("or"),
        (6, 32) => Some("xor"),
        (9, 32) => Some("max"),
        (10, 32) => Some("min"),
        _ => None,
    }
}
