//! What PoCL needs that other drivers do not.

use opencl3::platform::Platform;
use std::ffi::{CStr, c_char};
use std::path::PathBuf;
use std::sync::Once;
use std::sync::atomic::{AtomicPtr, Ordering};

const PLATFORM: &str = "Portable Computing Language";
const VARIABLE: &str = "POCL_CACHE_DIR";

fn is_pocl(platform: Platform) -> bool {
    platform.name().is_ok_and(|name| name.trim() == PLATFORM)
}

/// PoCL would compile a kernel again at each launch with a new size of work-group or grid, and no
/// build option stops that. With this variable it runs the code that is in the program's binary.
pub fn compile_kernels_once(platform: Platform) {
    static DONE: Once = Once::new();
    if is_pocl(platform) && std::env::var_os("POCL_WORK_GROUP_SPECIALIZATION").is_none() {
        DONE.call_once(|| add_to_environment(c"POCL_WORK_GROUP_SPECIALIZATION=0"));
    }
}

/// `setenv` may free the array while another thread reads it, so this leaves the old one alone.
fn add_to_environment(assignment: &'static CStr) {
    unsafe extern "C" {
        static environ: AtomicPtr<*const c_char>;
    }
    // SAFETY: `environ` is null or leads to an array that ends in null, and so will the new one,
    // which is never freed.
    unsafe {
        let old = environ.load(Ordering::Acquire);
        let kept = (0..).map_while(|index| (!old.is_null()).then(|| *old.add(index)));
        let mut new: Vec<_> = kept.take_while(|it| !it.is_null()).collect();
        new.extend([assignment.as_ptr(), std::ptr::null()]);
        environ.store(new.leak().as_mut_ptr(), Ordering::Release);
    }
}

/// What is wrong and what to do, if this is PoCL and it cannot write its cache. It then offers no
/// device or builds nothing, and gives no reason.
pub fn cache_obstacle(platform: Platform) -> Option<String> {
    is_pocl(platform).then_some(())?;
    let folder = folder();
    let cause = tempfile::tempfile_in(folder.ancestors().find(|it| it.exists())?).err()?.kind();
    Some(format!(
        "PoCL is installed, but cannot write its cache in {} ({cause}); \
         set {VARIABLE} to a folder that you can write",
        folder.display()
    ))
}

/// By PoCL's rules.
fn folder() -> PathBuf {
    let variable = |name| std::env::var_os(name).filter(|it| !it.is_empty()).map(PathBuf::from);
    variable(VARIABLE).unwrap_or_else(|| {
        let cache = variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")));
        cache.unwrap_or_else(|| "/tmp".into()).join("pocl/kcache")
    })
}
