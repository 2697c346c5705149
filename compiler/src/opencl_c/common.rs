//! What every part of the printer uses.

use crate::Refusal;
use crate::analysis::placement::Space;
use crate::llvm::Value;

pub(super) type Result<T> = std::result::Result<T, Refusal>;

pub(super) fn unsupported(value: Value) -> Refusal {
    let intrinsic = value.as_instruction().and_then(|it| it.llvm_intrinsic());
    let Some(name) = intrinsic else {
        return Refusal::new(
            "this statement has an operation that OpenCL C lacks, such as a computed `goto`",
        );
    };
    // The name ends with the types that it is overloaded on, such as `i32` and `v4f64`.
    let is_type = |word: &&str| {
        word.starts_with(['i', 'f', 'v', 'p'])
            && word[1..].starts_with(|it: char| it.is_ascii_digit())
    };
    let words: Vec<_> = name.split('.').take_while(|word| !is_type(word)).collect();
    match words[0] {
        "amdgcn" => amd_only(&format!("__builtin_{}", words.join("_"))),
        _ => Refusal::new(format!(
            "kernels do not have the compiler's built-in `{}`",
            words.join("_")
        )),
    }
}

pub(super) fn amd_only(function: &str) -> Refusal {
    Refusal::new(format!(
        "`{function}` is only for AMD's GPUs; device code is compiled as for one, so `__AMDGCN__` is \
         defined whatever the device, and code for that hardware must also test `!defined(__OMPZC__)`"
    ))
}

pub(super) fn space_name(space: Space) -> &'static str {
    match space {
        Space::Private => "private",
        Space::Local => "local",
        Space::Global => "global",
    }
}
