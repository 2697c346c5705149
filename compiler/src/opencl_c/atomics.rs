//! Atomic accesses: one OpenCL call where there is one, then the vendor's instruction where the
//! plugin has one, and a compare-exchange loop otherwise. A read is a plain load, and never writes.

use super::arithmetic::{Sign, compare, integer_operation};
use super::common::{Result, space_name, unsupported};
use super::function::Printer;
use super::scalar::{Operand, Scalar};
use crate::Refusal;
use crate::analysis::placement::Space;
use crate::llvm::{AtomicOperation, Instruction, Opcode};

/// What an atomic instruction does to the value that it finds, which is called `old`.
struct Update {
    scalar: Scalar,
    /// The expression for the value that it leaves.
    new: String,
    native: Option<Native>,
    /// It often leaves the value as it is.
    is_extremum: bool,
}

/// A function that does an update.
struct Native {
    operation: &'static str,
    /// The type that it works on.
    ty: &'static str,
    /// Those after the address.
    arguments: String,
    /// Every device has it.
    is_core: bool,
}

impl Printer<'_> {
    pub(super) fn atomic(&self, instruction: Instruction) -> Result<Vec<String>> {
        let address = instruction.address().expect("an atomic instruction has an address");
        let value = if instruction.is(&[Opcode::Load]) {
            *instruction
        } else {
            instruction.operand(usize::from(!instruction.is(&[Opcode::Store])))
        };
        let (scalar, space) = (Scalar::of(value.ty())?, self.instance.space_of(address));
        if !matches!(scalar.bits(), 8 | 16 | 32 | 64) {
            return Err(Refusal::new(format!("OpenCL has no atomics of {} bits", scalar.bits())));
        }
        let as_update = || {
            let update = self.describe_update(instruction, scalar, &self.operand(value)?.text)?;
            let mut results = vec!["old".to_owned()];
            if instruction.is(&[Opcode::CmpXchg]) {
                results.push(format!("old == {}", self.operand(value)?));
            }
            let (start, end) = (vec![format!("{{ {} old;", scalar.name())], vec!["}".into()]);
            let statements = update.statements(space, &self.pointer(address, 0)?);
            Ok([start, statements, self.assign(instruction, &results)?, end].concat())
        };
        let as_load = || self.assign(instruction, &self.load(instruction)?);
        let access = match instruction.opcode() {
            Opcode::Load if starts_exchange_loop(instruction) => {
                either("#if OMPZC_SEED_WITH_LOAD", as_load()?, as_update()?)
            }
            Opcode::Load => as_load()?,
            _ => as_update()?,
        };
        let fence = match space {
            Space::Global if instruction.is_fenced() => vec!["ompzc_fence();".into()],
            Space::Local if instruction.is_fenced() => {
                vec!["mem_fence(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);".into()]
            }
            _ => Vec::new(),
        };
        Ok([fence.clone(), access, fence].concat())
    }

    fn describe_update(
        &self,
        instruction: Instruction,
        scalar: Scalar,
        value: &str,
    ) -> Result<Update> {
        use AtomicOperation::*;
        let (word, _) = scalar.working_types();
        let bits = |value: &str| format!("({word}){}", scalar.encode(value));
        if instruction.is(&[Opcode::CmpXchg]) {
            let desired = self.operand(instruction.operand(2))?.text;
            let arguments = format!("{}, {}", bits(value), bits(&desired));
            let native = Some(Native { operation: "cmpxchg", ty: word, arguments, is_core: true });
            return Ok(Update {
                scalar,
                new: format!("old == {value} ? {desired} : old"),
                native,
                is_extremum: false,
            });
        }
        if instruction.is(&[Opcode::Load]) {
            return Ok(Update { scalar, new: "old".into(), native: None, is_extremum: false });
        }
        let operation = if instruction.is(&[Opcode::Store]) {
            Exchange
        } else {
            instruction.atomic_operation()
        };
        let new = combine(operation, scalar, value).ok_or_else(|| unsupported(*instruction))?;
        let native = native(operation, scalar, value, &bits(value));
        Ok(Update {
            scalar,
            new,
            native,
            is_extremum: matches!(operation, Max | Min | UMax | UMin | FMax | FMin),
        })
    }
}

/// Clang writes some updates as a read and then a loop, which is about to write there anyway.
fn starts_exchange_loop(load: Instruction) -> bool {
    let [next] = load.block().successors()[..] else { return false };
    next.instructions().iter().any(|it| it.is(&[Opcode::CmpXchg]) && it.address() == load.address())
}

fn either(directive: &str, yes: Vec<String>, no: Vec<String>) -> Vec<String> {
    [vec![directive.into()], yes, vec!["#else".into()], no, vec!["#endif".into()]].concat()
}

impl Update {
    fn statements(&self, space: Space, address: &str) -> Vec<String> {
        let (scalar, name) = (self.scalar, space_name(space));
        if space == Space::Private {
            let place = format!("*(private any_{} *){address}", scalar.name());
            return vec![format!("old = {place}; {place} = {};", self.new)];
        }
        let Some(Native { operation, ty, arguments, is_core }) =
            self.native.as_ref().filter(|_| scalar.bits() >= 32)
        else {
            return vec![self.exchange_loop(name, address)];
        };
        let call =
            |function: &str| format!("{function}((volatile {name} {ty} *){address}, {arguments})");
        if *is_core {
            return vec![format!(
                "old = {};",
                scalar.decode(&call(&format!("{}_{operation}", self.prefix())))
            )];
        }
        let hook = format!("ompzc_atomic_{operation}_{ty}_{name}");
        let own = format!("old = {};", call(&hook));
        either(&format!("#ifdef {hook}"), vec![own], vec![self.exchange_loop(name, address)])
    }

    fn prefix(&self) -> &'static str {
        if self.scalar.bits() == 64 { "atom" } else { "atomic" }
    }

    /// A narrow value is a field of the aligned word around it.
    fn exchange_loop(&self, space: &str, address: &str) -> String {
        let (scalar, (word, _)) = (self.scalar, self.scalar.working_types());
        let skew =
            if scalar.bits() < 32 { format!("(uint)(size_t){address} % 4") } else { "0".into() };
        let mask = Scalar::Integer(scalar.bits()).low_bits(scalar.bits());
        let new = scalar.encode(&format!("({})({})", scalar.name(), self.new));
        let leave = if self.is_extremum {
            " if (OMPZC_SEED_WITH_LOAD && next == guess) break;"
        } else {
            ""
        };
        format!(
            "uint skew = {skew}; volatile {space} {word} *word = (volatile {space} {word} *)({address} - skew); \
             {word} seen = OMPZC_SEED_WITH_LOAD ? *word : 0, guess; \
             do {{ guess = seen; old = {}; {word} next = (guess & ~({mask} << skew * 8)) | ({word}){new} << skew * 8;\
             {leave} seen = {}_cmpxchg(word, guess, next); }} while (seen != guess);",
            scalar.decode("guess >> skew * 8"),
            self.prefix(),
        )
    }
}

fn combine(operation: AtomicOperation, scalar: Scalar, value: &str) -> Option<String> {
    use AtomicOperation::*;
    let integer = |opcode| integer_operation(scalar, opcode, false, "old", value);
    let [old_real, real] =
        ["old", value].map(|text| Operand { scalar, text: text.into() }.widened());
    let keep_if = |sign, operator| {
        format!("{} ? old : {value}", compare(scalar, sign, "old", operator, value))
    };
    Some(match operation {
        Exchange => value.into(),
        Add => integer(Opcode::Add),
        Sub => integer(Opcode::Sub),
        And => integer(Opcode::And),
        Nand => scalar.wrap(&format!("~(old & {value})")),
        Or => integer(Opcode::Or),
        Xor => integer(Opcode::Xor),
        Max => keep_if(Sign::Signed, ">"),
        Min => keep_if(Sign::Signed, "<"),
        UMax => keep_if(Sign::Unsigned, ">"),
        UMin => keep_if(Sign::Unsigned, "<"),
        FAdd => scalar.narrowed(format!("{old_real} + {real}")),
        FSub => scalar.narrowed(format!("{old_real} - {real}")),
        FMax => scalar.narrowed(format!("fmax({old_real}, {real})")),
        FMin => scalar.narrowed(format!("fmin({old_real}, {real})")),
        Other => return None,
    })
}

/// `bits` is the value as an unsigned word. Most 64-bit functions need a second extension.
fn native(operation: AtomicOperation, scalar: Scalar, value: &str, bits: &str) -> Option<Native> {
    use AtomicOperation::*;
    let (unsigned, signed) = scalar.working_types();
    let name = match operation {
        Exchange => "xchg",
        Add | FAdd | FSub => "add",
        Sub => "sub",
        And => "and",
        Or => "or",
        Xor => "xor",
        Max | UMax | FMax => "max",
        Min | UMin | FMin => "min",
        Nand | Other => return None,
    };
    let (ty, arguments, is_core) = match operation {
        Exchange | Add | Sub => (unsigned, bits.into(), true),
        FSub => (scalar.name(), format!("-{value}"), false),
        FAdd | FMax | FMin => (scalar.name(), value.into(), false),
        Max | Min => (signed, scalar.signed(value), scalar.bits() == 32),
        _ => (unsigned, bits.into(), scalar.bits() == 32),
    };
    Some(Native { operation: name, ty, arguments, is_core })
}
