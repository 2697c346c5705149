//! Turns `printf` into a record that the host formats, so no user's text enters the OpenCL C.

use crate::llvm::{Builder, Module, Opcode, TypeKind, Value};
use ompzc_loader::opencl_image::printf::{self, ABORT_MESSAGE, Count, OUTPUT, Piece};

/// `printf` for the host's error message.
pub const COMPLAIN: &str = "__ompzc_complain";
const WORD_BYTES: u64 = 8;

enum Field {
    Word(Value),
    /// A string, and the `int` that limits how much of it is read.
    Text(Value, Value),
}

/// A call that cannot be rewritten stays, for the printer to refuse if it is ever reached.
pub fn rewrite(module: Module) {
    for (name, kind) in [("printf", OUTPUT), (COMPLAIN, ABORT_MESSAGE)] {
        for call in module.calls_of(name) {
            if let Some(fields) = fields_of(module, &call.arguments()) {
                write_record(&Builder::before(call), kind, &fields);
                call.replace(call.ty().constant(0));
            }
        }
    }
}

fn fields_of(module: Module, arguments: &[Value]) -> Option<Vec<Field>> {
    let no_limit = module.integer(32).constant(u32::MAX.into());
    let (&format, values) = arguments.split_first()?;
    let mut fields = vec![Field::Text(format, no_limit)];
    let Some(text) = constant_text(format) else {
        // Without the format, nothing says whether a pointer is a string.
        for &value in values {
            fields.push(word(value).filter(|_| !value.ty().is_pointer())?);
        }
        return Some(fields);
    };
    let mut values = values.iter().copied();
    for piece in printf::parse(&text)? {
        let Piece::Conversion(conversion) = piece else { continue };
        if conversion.width == Some(Count::Argument) {
            fields.push(word(values.next()?)?);
        }
        let limit = match conversion.precision {
            Some(Count::Argument) => values.next()?,
            Some(Count::Literal(limit)) => no_limit.ty().constant(limit as u64),
            None => no_limit,
        };
        if conversion.precision == Some(Count::Argument) {
            fields.push(word(limit)?);
        }
        let value = values.next()?;
        let is_text = conversion.letter == b's';
        fields.push(if is_text {
            value.ty().is_pointer().then_some(Field::Text(value, limit))?
        } else {
            word(value)?
        });
    }
    Some(fields)
}

fn word(value: Value) -> Option<Field> {
    let fits = matches!(
        value.ty().kind(),
        TypeKind::Integer(..=64) | TypeKind::Double | TypeKind::Pointer
    );
    fits.then_some(Field::Word(value))
}

pub fn constant_text(address: Value) -> Option<Vec<u8>> {
    let variable = address.without_space_casts().as_variable()?;
    let array = variable.initializer().filter(|_| variable.is_read_only())?;
    let bytes = (0..array.ty().member_count()?).map_while(|index| array.member(index)?.integer());
    Some(bytes.take_while(|&byte| byte != 0).map(|byte| byte as u8).collect())
}

fn write_record(builder: &Builder, kind: u32, fields: &[Field]) {
    let mut bytes = builder.long(WORD_BYTES);
    let mut lengths = Vec::new();
    for field in fields {
        let added = match *field {
            Field::Word(_) => builder.long(WORD_BYTES),
            Field::Text(text, limit) => {
                let length = builder.call_runtime("__ompzc_text_length", &[text, limit]);
                lengths.push(length);
                builder.call_runtime("__ompzc_text_bytes", &[length])
            }
        };
        bytes = builder.binary(Opcode::Add, bytes, added);
    }
    let mut lengths = lengths.into_iter();
    let mut next = builder.call_runtime("__ompzc_print_begin", &[bytes, builder.long(kind.into())]);
    for field in fields {
        next = match *field {
            Field::Word(word) => {
                builder.call_runtime("__ompzc_print_word", &[next, bits_of(builder, word)])
            }
            Field::Text(text, _) => {
                let length = lengths.next().expect("each text has a length");
                builder.call_runtime("__ompzc_print_text", &[next, text, length])
            }
        };
    }
}

/// C promotes a `float` argument to `double`, which the device may lack. Integers can do that too.
fn bits_of(builder: &Builder, word: Value) -> Value {
    match word.made_by(Opcode::FpExt).map(|promotion| promotion.operand(0)) {
        Some(float) if float.ty().kind() == TypeKind::Float => {
            builder.call_runtime("__ompzc_promoted_bits", &[float])
        }
        _ => word,
    }
}
