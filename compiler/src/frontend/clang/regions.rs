//! Parallel regions, from clang's call with an array of arguments.

use crate::constructs::Parallel;
use crate::llvm::{Builder, Module};
use crate::{Refusal, Result};

/// Pointers to two thread numbers, which every outlined region takes first. Only the runtime is given
/// their values, and ours ignores them.
const HIDDEN_PARAMETERS: usize = 2;
/// The later one has a last argument more, for `num_threads(strict: ...)`.
pub(super) const STARTS: [&str; 2] = ["__kmpc_parallel_51", "__kmpc_parallel_60"];
/// Which of their arguments is the array.
pub(super) const ARRAY: usize = 7;

pub fn rewrite(module: Module) -> Result<()> {
    for call in STARTS.iter().flat_map(|name| module.calls_of(name)) {
        let all = call.arguments();
        let (wanted, threads, array) = (all[2], all[3], all[ARRAY]);
        let unknown = || Refusal::new("a parallel region's body is not known").at(call);
        let body = all[5].as_function().ok_or_else(unknown)?;
        body.force_inlining();
        let (parameters, inside) = (body.parameters(), Builder::at_entry(body));
        let zero = inside.local(module.integer(32), 4);
        inside.store(module.integer(32).constant(0), zero);
        parameters[..HIDDEN_PARAMETERS].iter().for_each(|hidden| hidden.replace_uses(zero));

        let builder = Builder::before(call);
        let mut captures =
            vec![builder.convert(builder.long(0), module.pointer()); HIDDEN_PARAMETERS];
        for (index, parameter) in (0..).zip(&parameters[HIDDEN_PARAMETERS..]) {
            let slot = builder.load(module.pointer(), builder.offset(array, index * 8));
            captures.push(builder.convert(slot, parameter.ty()));
        }
        Parallel { wanted, threads, body, captures }.insert(&builder);
        call.erase();
    }
    Ok(())
}
