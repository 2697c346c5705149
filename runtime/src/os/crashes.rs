//! Says which region it was when a kernel that runs inside the process faults, and then lets the signal
//! take its course. All that the handler calls is safe in one.

use super::process;
use super::running::{self, Suspect, suspects};
use super::signal_chain::Chain;
use std::ffi::{c_int, c_void};
use std::io::Write;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

/// How far below a library's function, such as `memcpy`, to look for the kernel that called it.
const MAX_FRAMES: u32 = 24;

static SIGNALS: [(Chain, &str); 2] =
    [(Chain::new(libc::SIGSEGV, handle), "SIGSEGV"), (Chain::new(libc::SIGBUS, handle), "SIGBUS")];
static INSTALLED: Once = Once::new();

#[inline]
pub fn is_watching() -> bool {
    INSTALLED.is_completed()
}

/// Goes before the handlers that the program has now. One that it installs later replaces this one.
#[cold]
pub fn watch() {
    INSTALLED.call_once(|| SIGNALS.iter().for_each(|(chain, _)| chain.install()));
}

unsafe extern "C" fn handle(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    let Some((chain, name)) = SIGNALS.iter().find(|it| it.0.signal == signal) else { return };
    // SAFETY: the system, or a later handler that passes the signal on, gives valid arguments or null.
    unsafe {
        let errno = *libc::__errno_location();
        let fault = info.as_ref().filter(|it| it.si_code > 0);
        if let (Some(fault), Some(context)) = (fault, context.cast::<libc::ucontext_t>().as_ref()) {
            // The processor does not say where it was if no memory could have that address.
            let address = (fault.si_code != libc::SI_KERNEL).then(|| fault.si_addr() as u64);
            report(name, address, program_counter(context));
        }
        *libc::__errno_location() = errno;
        chain.pass_on(fault.is_some(), info, context);
    }
}

#[cfg(target_arch = "x86_64")]
fn program_counter(context: &libc::ucontext_t) -> u64 {
    context.uc_mcontext.gregs[libc::REG_RIP as usize] as u64
}

#[cfg(target_arch = "aarch64")]
fn program_counter(context: &libc::ucontext_t) -> u64 {
    context.uc_mcontext.pc
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
fn program_counter(_: &libc::ucontext_t) -> u64 {
    0
}

/// Whose an instruction is.
#[derive(Clone, Copy)]
enum Code {
    /// The program's or a library's.
    Host,
    NativeImage,
    /// It belongs to no file, like what most drivers compile.
    Generated,
    /// It is in a file that a driver has named after this kernel.
    Kernel(&'static str),
}

impl Code {
    fn may_be_of(self, kernel: &Suspect) -> bool {
        match self {
            Self::Host => false,
            Self::NativeImage => kernel.entry.is_none(),
            Self::Generated => kernel.entry.is_some(),
            Self::Kernel(name) => kernel.entry.as_deref() == Some(name),
        }
    }

    fn in_file(path: &[u8]) -> Self {
        let file = path.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
        let is_named = |name: &&str| {
            file.strip_prefix(name.as_bytes())
                .is_some_and(|it| it.starts_with(b".") || it.starts_with(b"_"))
        };
        match suspects().filter_map(|it| it.entry.as_deref()).find(is_named) {
            Some(name) => Self::Kernel(name),
            None if file.starts_with(b"memfd:ompzc-image") => Self::NativeImage,
            // The kernels of older images have no names of their own.
            None if file.starts_with(b"ompzc_") && file.ends_with(b"_kernel.so") => Self::Generated,
            None if path.is_empty() => Self::Generated,
            None => Self::Host,
        }
    }

    /// `None` if no code is there.
    fn at(address: u64) -> Option<Self> {
        // SAFETY: the path is a C string.
        let maps =
            unsafe { libc::open(c"/proc/self/maps".as_ptr(), libc::O_RDONLY | libc::O_CLOEXEC) };
        let mut buffer = [0_u8; 1024];
        let (mut filled, mut found) = (0, None);
        while found.is_none() {
            let room = &mut buffer[filled..];
            // SAFETY: the pointer and length are a slice's.
            let count @ 1.. = (unsafe { libc::read(maps, room.as_mut_ptr().cast(), room.len()) })
            else {
                break;
            };
            filled += count as usize;
            // A line that fills the buffer is dropped.
            let whole = buffer[..filled].iter().rposition(|&it| it == b'\n').map(|it| it + 1);
            let whole = whole.unwrap_or(if filled == buffer.len() { filled } else { 0 });
            let mut lines = buffer[..whole].split(|&it| it == b'\n');
            found = lines.find_map(|line| path_of_code(line, address)).map(Self::in_file);
            buffer.copy_within(whole..filled, 0);
            filled -= whole;
        }
        // SAFETY: the descriptor is ours, or -1.
        unsafe { libc::close(maps) };
        found
    }
}

/// The path in a line of `/proc/self/maps`, if that describes code at the address.
fn path_of_code(line: &[u8], address: u64) -> Option<&[u8]> {
    let mut fields = line.splitn(6, |&byte| byte == b' ');
    let (begin, end) = std::str::from_utf8(fields.next()?).ok()?.split_once('-')?;
    let range = u64::from_str_radix(begin, 16).ok()?..u64::from_str_radix(end, 16).ok()?;
    let is_code = range.contains(&address) && fields.next()?.contains(&b'x');
    is_code.then(|| fields.nth(3).unwrap_or_default().trim_ascii())
}

/// The innermost code on this thread's stack that is not the host's.
fn calling_code() -> Code {
    let (mut code, mut frames) = (None, 0);
    process::walk_stack(&mut |address| {
        (code, frames) = (Code::at(address), frames + 1);
        matches!(code, Some(Code::Host)) && frames < MAX_FRAMES
    });
    code.unwrap_or(Code::Host)
}

fn report(signal: &str, address: Option<u64>, instruction: u64) {
    static STARTED: AtomicBool = AtomicBool::new(false);
    static ENDED: AtomicBool = AtomicBool::new(false);
    if suspects().next().is_none() || ENDED.load(Ordering::Acquire) {
        return;
    }
    // A native kernel's frame is gone if its last act was a call.
    let own = running::on_this_thread();
    let code = match own.is_none().then(|| Code::at(instruction)).flatten() {
        Some(Code::Host) => calling_code(),
        other => other.unwrap_or(Code::Host),
    };
    let mut kernels = own.into_iter().chain(suspects().filter(|it| code.may_be_of(it)));
    let Some(first) = kernels.next() else { return };
    // A kernel's threads tend to fault together, and the first to return ends the process.
    if STARTED.swap(true, Ordering::AcqRel) {
        while !ENDED.load(Ordering::Acquire) {
            std::thread::yield_now();
        }
        return;
    }
    let mut buffer = [0; 1024];
    let mut text = std::io::Cursor::new(&mut buffer[..1023]);
    let _ = write!(text, "ompzc: error: {signal}");
    let _ = address.map(|address| write!(text, " at address {address:#x}"));
    let _ = write!(text, " in {}", first.region);
    kernels.for_each(|other| drop(write!(text, " or {}", other.region)));
    let _ = write!(text, "; {}", first.advice);
    let end = text.position() as usize;
    buffer[end] = b'\n';
    // SAFETY: the buffer has that many bytes.
    unsafe { libc::write(libc::STDERR_FILENO, buffer.as_ptr().cast(), end + 1) };
    ENDED.store(true, Ordering::Release);
}
