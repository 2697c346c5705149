//! Notices that LLVM's runtime was loaded ahead of this one, by an executable from plain clang or by
//! `LD_PRELOAD`. It then gets every call, and runs regions that it has no image for on the host in silence.

use super::process::{self, Objects};
use crate::base::stderr;

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = warn_if_displaced;

extern "C" fn warn_if_displaced() {
    let Some(entry) = process::global(c"__tgt_register_lib") else { return };
    let objects = Objects::now();
    let Some(first) = objects.holding(entry) else { return };
    let is_ompzc = process::global(c"ompzc_plan_create").is_some_and(|it| first.extent().holds(it));
    // A tool may wrap the entry points, and pass the calls on.
    let path = first.path();
    let is_runtime =
        path.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(b"libomptarget."));
    if is_runtime && !is_ompzc {
        stderr::warn(&format!(
            "target regions from `ompzc cc` run on the host: {} was loaded ahead of ompzc's \
             runtime; start the program with `ompzc run`, or link it with `ompzc cc`",
            path.display()
        ));
    }
}
