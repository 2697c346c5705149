//! A loop whose iterations wait for earlier ones, through `ordered` with dependences, is an ordered loop.

use crate::constructs::Loop;
use crate::llvm::Module;

pub fn rewrite(module: Module) {
    for marker in module.calls_of(Loop::MARKER) {
        if let Some(it) =
            Loop::of(marker).filter(|it| !it.body.calls_of("__kmpc_doacross_wait").is_empty())
        {
            Loop { is_ordered: true, ..it }.supersede(marker);
        }
    }
}
