//! Calls into the host OpenMP runtime, which is found at run time so that building needs none.

use super::process::{self, Objects};
use crate::base::address::{HostAddr, HostRange};
use libloading::os::unix::{Library, RTLD_LAZY, RTLD_LOCAL};
use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr::{NonNull, null_mut};
use std::sync::OnceLock;

const SONAME: &str = "libomp.so.5";

type Query = unsafe extern "C" fn() -> c_int;
type Pointer = *mut c_void;
type TaskBody = unsafe extern "C" fn(i32, *mut Task) -> i32;

struct Libomp {
    default_device: Query,
    set_default_device: unsafe extern "C" fn(c_int),
    offload_policy: Query,
    level: Query,
    teams: Query,
    wall_seconds: unsafe extern "C" fn() -> f64,
    stack_bytes: unsafe extern "C" fn() -> usize,
    set_defaults: unsafe extern "C" fn(*const c_char),
    thread_number: unsafe extern "C" fn(Pointer) -> i32,
    allocate_task:
        unsafe extern "C" fn(Pointer, i32, i32, usize, usize, TaskBody, i64) -> *mut Task,
    submit_task: unsafe extern "C" fn(Pointer, i32, *mut Task, i32, Pointer, i32, Pointer) -> i32,
    wait_for: unsafe extern "C" fn(Pointer, i32, i32, Pointer, i32, Pointer),
    wait_for_children: unsafe extern "C" fn(Pointer, i32) -> i32,
    rank: Query,
    threads: Query,
    request_threads: unsafe extern "C" fn(Pointer, i32, i32),
    fork: unsafe extern "C" fn(Pointer, i32, Pointer, ...),
    barrier: unsafe extern "C" fn(Pointer, i32),
    /// Absent before LLVM 16.
    polling: Option<Polling>,
    /// Absent from a libomp that was built without OMPT.
    connect_to_tool: Option<unsafe extern "C" fn(Pointer)>,
}

/// What it takes to leave a target task unfinished, for libomp to poll.
struct Polling {
    handle: unsafe extern "C" fn(i32) -> *mut Pointer,
    has_task_team: unsafe extern "C" fn(i32) -> bool,
    in_explicit_task: Query,
    in_final: Query,
}

impl Polling {
    fn finds_our_query(&self) -> bool {
        static FINDS: OnceLock<bool> = OnceLock::new();
        let libomp = HostAddr::of(self.handle as *const ());
        let is_newer = |older: &[HostRange]| !older.iter().any(|extent| extent.holds(libomp));
        OLDER_OBJECTS.get().is_some_and(|older| *FINDS.get_or_init(|| is_newer(older)))
    }

    fn from(library: &Library) -> Option<Self> {
        // SAFETY: each field has the type of the function that it is named for, and `Libomp::from`
        // never closes the library.
        unsafe {
            Some(Self {
                handle: *library.get(c"__kmpc_omp_get_target_async_handle_ptr").ok()?,
                has_task_team: *library.get(c"__kmpc_omp_has_task_team").ok()?,
                in_explicit_task: *library.get(c"omp_in_explicit_task").ok()?,
                in_final: *library.get(c"omp_in_final").ok()?,
            })
        }
    }
}

impl Libomp {
    fn from(library: Library) -> Option<Self> {
        // SAFETY: each field has the type of the function that it is named for, and the library is
        // never closed.
        let found = unsafe {
            Self {
                default_device: *library.get(c"omp_get_default_device").ok()?,
                set_default_device: *library.get(c"omp_set_default_device").ok()?,
                offload_policy: *library.get(c"__kmpc_get_target_offload").ok()?,
                level: *library.get(c"omp_get_level").ok()?,
                teams: *library.get(c"omp_get_num_teams").ok()?,
                wall_seconds: *library.get(c"omp_get_wtime").ok()?,
                stack_bytes: *library.get(c"kmp_get_stacksize_s").ok()?,
                set_defaults: *library.get(c"kmp_set_defaults").ok()?,
                thread_number: *library.get(c"__kmpc_global_thread_num").ok()?,
                allocate_task: *library.get(c"__kmpc_omp_target_task_alloc").ok()?,
                submit_task: *library.get(c"__kmpc_omp_task_with_deps").ok()?,
                wait_for: *library.get(c"__kmpc_omp_wait_deps").ok()?,
                wait_for_children: *library.get(c"__kmpc_omp_taskwait").ok()?,
                rank: *library.get(c"omp_get_thread_num").ok()?,
                threads: *library.get(c"omp_get_num_threads").ok()?,
                request_threads: *library.get(c"__kmpc_push_num_threads").ok()?,
                fork: *library.get(c"__kmpc_fork_call").ok()?,
                barrier: *library.get(c"__kmpc_barrier").ok()?,
                polling: Polling::from(&library),
                connect_to_tool: library.get(c"ompt_libomp_connect").ok().map(|it| *it),
            }
        };
        std::mem::forget(library);
        Some(found)
    }
}

/// `None` only on a machine with no libomp, where a program can use the memory routines at most.
#[inline]
fn libomp() -> Option<&'static Libomp> {
    static LIBOMP: OnceLock<Option<Libomp>> = OnceLock::new();
    let open = |flags| {
        // SAFETY: libomp's constructors do nothing until it is first called.
        unsafe { Library::open(Some(SONAME), RTLD_LAZY | RTLD_LOCAL | flags) }.ok()
    };
    // The program's own comes first, under its usual name or another.
    let find = || {
        (open(libc::RTLD_NOLOAD).and_then(Libomp::from))
            .or_else(|| Libomp::from(Library::this()))
            .or_else(|| Libomp::from(open(0)?))
    };
    LIBOMP.get_or_init(find).as_ref()
}

#[inline]
fn ask(query: impl FnOnce(&Libomp) -> Query) -> Option<c_int> {
    // SAFETY: the queries have no preconditions.
    libomp().map(|libomp| unsafe { query(libomp)() })
}

/// `OMP_TARGET_OFFLOAD`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OffloadPolicy {
    Disabled,
    Default,
    Mandatory,
}

pub fn offload_policy() -> OffloadPolicy {
    match ask(|libomp| libomp.offload_policy) {
        Some(0) => OffloadPolicy::Disabled,
        Some(2) => OffloadPolicy::Mandatory,
        _ => OffloadPolicy::Default,
    }
}

#[inline]
/// `omp_get_wtime`.
pub fn wall_seconds() -> f64 {
    // SAFETY: the query has no preconditions.
    libomp().map_or(0.0, |libomp| unsafe { (libomp.wall_seconds)() })
}

pub fn default_device() -> i64 {
    ask(|libomp| libomp.default_device).unwrap_or(0).into()
}

/// For this thread, and for those that libomp has not met yet.
pub fn set_default_device(number: c_int) {
    let setting = CString::new(format!("OMP_DEFAULT_DEVICE={number}")).unwrap_or_default();
    // SAFETY: the setting is a C string.
    libomp().inspect(|libomp| unsafe {
        (libomp.set_defaults)(setting.as_ptr());
        (libomp.set_default_device)(number);
    });
}

/// `OMP_STACKSIZE`.
pub fn stack_bytes() -> usize {
    // SAFETY: no preconditions.
    libomp().map_or(0, |libomp| unsafe { (libomp.stack_bytes)() })
}

/// Whether this thread is inside a host `parallel` or `teams` region.
#[inline]
pub fn in_team() -> bool {
    ask(|libomp| libomp.level) > Some(0) || ask(|libomp| libomp.teams) > Some(1)
}

/// This thread's number in its team, and the team's size.
pub fn place_in_team() -> (u64, u64) {
    (ask(|it| it.rank).unwrap_or(0) as u64, ask(|it| it.threads).unwrap_or(1) as u64)
}

/// Runs a parallel region. Fewer `threads` than 1 leave their number to libomp.
///
/// # Safety
/// `place` is the construct's `ident_t`, and `body` is an outlined region that takes `argument`.
pub unsafe fn fork(place: Pointer, threads: i32, body: Pointer, argument: Pointer) {
    // SAFETY: these are the calls that clang emits for `parallel`, and the caller promises the rest.
    libomp().inspect(|libomp| unsafe {
        if threads > 0 {
            (libomp.request_threads)(place, (libomp.thread_number)(place), threads);
        }
        (libomp.fork)(place, 1, body, argument);
    });
}

/// # Safety
/// `place` is the construct's `ident_t`.
pub unsafe fn barrier(place: Pointer) {
    // SAFETY: the call takes this thread's own number, and the caller promises the rest.
    libomp().inspect(|libomp| unsafe { (libomp.barrier)(place, (libomp.thread_number)(place)) });
}

/// # Safety
/// `client` is an `ompt_start_tool_result_t` that lives for ever.
pub unsafe fn connect_to_tool(client: Pointer) {
    if let Some(connect) = libomp().and_then(|libomp| libomp.connect_to_tool) {
        // SAFETY: the caller promises that the client outlives libomp's use of it.
        unsafe { connect(client) }
    }
}

/// The objects that may have started before this library was in their scope. libomp looks for
/// `__tgt_target_nowait_query` only when it starts, and without it aborts at an unfinished task.
static OLDER_OBJECTS: OnceLock<Vec<HostRange>> = OnceLock::new();

/// For this library's constructor. `dlopen` adds to the global scope only after the constructors, so
/// a library that is in it by now was loaded with the program.
pub extern "C" fn note_load() {
    if process::is_global(c"__tgt_target_nowait_query") {
        OLDER_OBJECTS.get_or_init(Vec::new);
    }
}

/// The object that holds `address` depends on this library, so all that was loaded with it or
/// after it has this library in its scope.
pub fn note_dependent(objects: &Objects, address: HostAddr) {
    OLDER_OBJECTS.get_or_init(|| objects.loaded_before(address));
}

/// A slot in the current task. While it is not null libomp holds the task unfinished, and keeps
/// passing the slot to `__tgt_target_nowait_query`, from any thread of the team.
pub struct TaskHandle(NonNull<Pointer>);

impl TaskHandle {
    /// `None` unless the task can be left unfinished: libomp must be able to queue it again and to
    /// poll it, and its parent must not take it for done when it returns, as in a team of one or a
    /// final task.
    pub fn of_current_task() -> Option<Self> {
        let libomp = libomp()?;
        let polling = libomp.polling.as_ref().filter(|it| it.finds_our_query())?;
        // SAFETY: the queries take this thread's own number, and the slot lives as long as the task.
        unsafe {
            let thread = (libomp.thread_number)(null_mut());
            let is_deferred = (polling.in_explicit_task)() != 0
                && (polling.in_final)() == 0
                && (libomp.threads)() > 1
                && (polling.has_task_team)(thread);
            let slot = NonNull::new((polling.handle)(thread)).filter(|_| is_deferred)?;
            slot.read().is_null().then_some(Self(slot))
        }
    }

    pub fn set(self, value: Pointer) {
        // SAFETY: the type is not `Send`, so the task that has the slot is still running.
        unsafe { self.0.write(value) }
    }
}

/// libomp's `kmp_depend_info_t`, which an `omp_depend_t` points at.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Dependence([u64; 3]);

type Job = Box<dyn FnOnce() + Send>;

/// libomp's `kmp_task_t`, followed by our own data.
#[repr(C)]
struct Task {
    header: [u64; 5],
    job: *mut Job,
}

/// Runs `job`, which must not panic, as a target task once the dependences are met.
pub fn defer(dependences: &mut [Dependence], job: Job) {
    unsafe extern "C" fn run(_thread: i32, task: *mut Task) -> i32 {
        // SAFETY: `defer` stored the job, and libomp runs a task once.
        let job = unsafe { Box::from_raw((*task).job) };
        job();
        0
    }
    let Some(libomp) = libomp() else { return job() };
    let (count, list) = (dependences.len() as i32, dependences.as_mut_ptr().cast());
    // SAFETY: these are the calls that clang emits for a `nowait` construct; libomp copies the list.
    unsafe {
        let thread = (libomp.thread_number)(null_mut());
        let task = (libomp.allocate_task)(null_mut(), thread, 0, size_of::<Task>(), 0, run, -1);
        (*task).job = Box::into_raw(Box::new(job));
        (libomp.submit_task)(null_mut(), thread, task, count, list, 0, null_mut());
    }
}

/// # Safety
/// `list` holds `count` dependences, and `thread` is this thread's number in libomp.
pub unsafe fn wait_for(thread: i32, count: i32, list: *mut Dependence) {
    if let Some(libomp) = libomp().filter(|_| count > 0) {
        // SAFETY: the caller promises the list's length and the thread's number.
        unsafe { (libomp.wait_for)(null_mut(), thread, count, list.cast(), 0, null_mut()) }
    }
}

/// Outside any team, a thread's unfinished tasks are its `nowait` constructs.
pub fn wait_for_target_tasks() {
    if let Some(libomp) = libomp().filter(|_| !in_team()) {
        // SAFETY: these are the calls that clang emits for `taskwait`.
        unsafe { (libomp.wait_for_children)(null_mut(), (libomp.thread_number)(null_mut())) };
    }
}
