//! The process in which the OpenCL plugin compiles kernels ahead of need. Its code is the plugin's.

use std::process::ExitCode;

fn main() -> ExitCode {
    // SAFETY: the plugin that starts this program names its own file, in which the function has this
    // type. There is one thread, and nothing else here uses a file.
    let run = |path| unsafe {
        let plugin = libloading::Library::new(path).ok()?;
        plugin.get::<unsafe extern "C" fn() -> !>("ompzc_opencl_builder").ok()?()
    };
    let _: Option<()> = std::env::args_os().nth(1).and_then(run);
    eprintln!(
        "ompzc's OpenCL plugin starts this program; to fill the cache, run `ompzc precompile`"
    );
    ExitCode::FAILURE
}
