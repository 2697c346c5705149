//! The running process as the dynamic linker sees it.

use crate::base::address::{HostAddr, HostRange};
use hashbrown::HashMap;
use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_LAZY};
use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::ptr::null_mut;

/// The executable or a shared library.
#[derive(Debug, Clone, Default)]
pub struct Object {
    /// Empty for the executable.
    path: PathBuf,
    /// What the dynamic linker added to the addresses in its file.
    bias: u64,
    segments: Vec<HostRange>,
}

impl Object {
    pub fn is_executable(&self) -> bool {
        self.path.as_os_str().is_empty()
    }

    pub fn path(&self) -> PathBuf {
        match self.is_executable() {
            true => std::env::current_exe().unwrap_or_else(|_| "the program".into()),
            false => self.path.clone(),
        }
    }

    pub fn extent(&self) -> HostRange {
        self.segments.iter().copied().reduce(HostRange::hull).unwrap_or_default()
    }

    /// The size of each variable that its file has a symbol for, by address.
    pub fn variable_sizes(&self) -> HashMap<HostAddr, u64> {
        let file = std::fs::read(self.path()).unwrap_or_default();
        let variables = ompzc_loader::symbols::variables(&file).into_iter();
        variables.map(|(at, bytes)| (HostAddr(at.wrapping_add(self.bias)), bytes)).collect()
    }
}

/// What is loaded at one moment. Reads through it are checked against the readable segments.
pub struct Objects(Vec<Object>);

impl Objects {
    pub fn now() -> Self {
        unsafe extern "C" fn note(
            info: *mut libc::dl_phdr_info,
            _: usize,
            list: *mut c_void,
        ) -> c_int {
            // SAFETY: the dynamic linker passes a valid description, and `now` passes its list.
            let (list, info, name, headers) = unsafe {
                let info = &*info;
                let headers = std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into());
                (&mut *list.cast::<Vec<Object>>(), info, CStr::from_ptr(info.dlpi_name), headers)
            };
            let segments = (headers.iter())
                .filter(|it| it.p_type == libc::PT_LOAD && it.p_flags & libc::PF_R != 0)
                .map(|it| {
                    HostRange::new(HostAddr(info.dlpi_addr.wrapping_add(it.p_vaddr)), it.p_memsz)
                })
                .collect();
            let path = OsStr::from_bytes(name.to_bytes()).into();
            list.push(Object { path, bias: info.dlpi_addr, segments });
            0
        }
        let mut list = Vec::new();
        // SAFETY: `note` has the callback's type, and `list` outlives the call.
        unsafe { libc::dl_iterate_phdr(Some(note), (&raw mut list).cast()) };
        Self(list)
    }

    pub fn holding(&self, address: HostAddr) -> Option<&Object> {
        self.0.iter().find(|object| object.segments.iter().any(|it| it.holds(address)))
    }

    /// The extents of the objects that were loaded before the one that holds `address`.
    pub fn loaded_before(&self, address: HostAddr) -> Vec<HostRange> {
        self.0.iter().map(Object::extent).take_while(|extent| !extent.holds(address)).collect()
    }

    /// From `address` to the end of its segment.
    fn tail(&self, address: u64) -> Option<HostRange> {
        let mut segments = self.0.iter().flat_map(|object| &object.segments);
        let segment = segments.find(|segment| segment.holds(HostAddr(address)))?;
        Some(HostRange { begin: HostAddr(address), end: segment.end })
    }
}

impl ompzc_loader::Memory for Objects {
    fn bytes(&self, address: u64, len: u64) -> Option<&[u8]> {
        self.tail(address).filter(|tail| len <= tail.bytes())?;
        // SAFETY: the range lies in a readable segment. Offload data is constant, and belongs to the
        // library that is being registered.
        Some(unsafe { std::slice::from_raw_parts(address as *const u8, len as usize) })
    }

    fn c_string(&self, address: u64) -> Option<&[u8]> {
        let room = self.tail(address)?.bytes();
        // SAFETY: no more than the rest of a readable segment is read.
        let len = unsafe { libc::strnlen(address as *const _, room as usize) } as u64;
        self.bytes(address, len).filter(|_| len < room)
    }
}

fn own_address() -> HostAddr {
    HostAddr::of(own_address as *const ())
}

/// The folder of the file that this code was loaded from, with links followed.
pub fn own_folder() -> Option<PathBuf> {
    let objects = Objects::now();
    let file = objects.holding(own_address())?.path().canonicalize().ok()?;
    file.parent().map(Into::into)
}

/// Puts this library's symbols in the global scope, where libomp looks for them. They are not there
/// if it was loaded only as the dependency of a library that was opened with `RTLD_LOCAL`.
pub fn publish_symbols(objects: &Objects) {
    let Some(own) = objects.holding(own_address()) else { return };
    // SAFETY: nothing is loaded, and this library is never unloaded.
    let _ = unsafe { Library::open(Some(&own.path), RTLD_LAZY | RTLD_GLOBAL | libc::RTLD_NOLOAD) };
}

/// Where the global scope has this symbol.
pub fn global(name: &CStr) -> Option<HostAddr> {
    // SAFETY: nothing is read or called at the address.
    unsafe { Library::this().get::<*const c_void>(name) }.ok().map(|it| HostAddr::of(*it))
}

pub fn is_global(name: &CStr) -> bool {
    global(name).is_some()
}

/// A panic in `handler` aborts.
pub fn at_exit(handler: extern "C" fn()) {
    // SAFETY: this library is never unloaded.
    unsafe { libc::atexit(handler) };
}

/// `exit` starts by destroying the thread's own variables, which on the main thread happens at no
/// other time. On any other thread, and after the first call, this does nothing.
pub fn before_exit_handlers(handler: extern "C" fn()) {
    type Register = unsafe extern "C" fn(extern "C" fn(), *mut c_void, *mut c_void) -> c_int;
    static REGISTERED: std::sync::Once = std::sync::Once::new();
    if !super::threads::is_main() {
        return;
    }
    // SAFETY: the function has that type, and a handler may ignore its argument. It is looked up
    // because the build script hides it from the linker.
    REGISTERED.call_once(|| unsafe {
        if let Ok(register) = Library::this().get::<Register>(c"__cxa_thread_atexit_impl") {
            register(handler, null_mut(), own_address().pointer());
        }
    });
}

/// Gives `visit` the address of each of this thread's frames, innermost first, until it returns false.
/// A signal handler may call it.
pub fn walk_stack(mut visit: &mut dyn FnMut(u64) -> bool) {
    type Callback = extern "C" fn(*mut c_void, *mut c_void) -> c_int;
    unsafe extern "C" {
        fn _Unwind_Backtrace(step: Callback, visit: *mut c_void) -> c_int;
        fn _Unwind_GetIP(frame: *mut c_void) -> u64;
    }
    extern "C" fn step(frame: *mut c_void, visit: *mut c_void) -> c_int {
        // SAFETY: the unwinder passes a live frame, and the pointer from below.
        let goes_on =
            unsafe { (*visit.cast::<&mut dyn FnMut(u64) -> bool>())(_Unwind_GetIP(frame)) };
        c_int::from(!goes_on)
    }
    // SAFETY: `step` has the callback's type, and `visit` outlives the call.
    unsafe { _Unwind_Backtrace(step, (&raw mut visit).cast()) };
}

/// The return address of the innermost call into this library. It walks the stack, which spares the
/// entry points from noting it.
pub fn caller() -> HostAddr {
    static OWN: std::sync::LazyLock<HostRange> = std::sync::LazyLock::new(|| {
        Objects::now().holding(own_address()).map(Object::extent).unwrap_or_default()
    });
    let (own, mut found) = (*OWN, HostAddr(0));
    walk_stack(&mut |address| {
        found = HostAddr(address);
        own.holds(found)
    });
    found
}

/// A panic in `handler` aborts.
pub fn in_forked_children(handler: extern "C" fn()) {
    // SAFETY: this library is never unloaded.
    unsafe { libc::pthread_atfork(None, None, Some(handler)) };
}
