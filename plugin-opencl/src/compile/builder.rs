//! The life of a builder process. Its standard input is a socket, which brings the order and whose
//! end means that nobody wants more. Whatever it fails at is left to the process that needs it.

use super::cache::Cache;
use super::claim::Claim;
use super::compiler::Compiler;
use super::order::{Order, Urgency};
use crate::owned::Owned;
use opencl3::context::Context;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::fd::FromRawFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixStream};

/// A builder ahead of need gets a tenth of a core that the program wants too.
const NICENESS: i32 = 10;

/// What `ompzc-opencl-builder` calls.
///
/// # Safety
/// The process has one thread, and nothing else uses its files.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ompzc_opencl_builder() -> ! {
    // SAFETY: the caller gives up all files, and the other call only reads its argument.
    let socket = unsafe {
        // The program's pipes and sockets must close when it closes them.
        libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0);
        // A crash of the driver's compiler must leave no core file among the program's output.
        libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
        UnixStream::from_raw_fd(libc::STDIN_FILENO)
    };
    // SAFETY: the caller vouches that there is one thread.
    let _ = std::panic::catch_unwind(|| unsafe { fork_builders(&socket) });
    end()
}

fn end() -> ! {
    // SAFETY: it has no preconditions. The driver's exit handlers would race its compiler.
    unsafe { libc::_exit(0) }
}

/// # Safety
/// The process has one thread.
unsafe fn fork_builders(socket: &UnixStream) -> Option<()> {
    let mut line = String::new();
    BufReader::new(socket).read_line(&mut line).ok()?;
    let (order, cache): (Order, _) = (serde_json::from_str(&line).ok()?, Cache::open()?);
    let is_ahead = order.urgency == Urgency::Ahead;
    for number in 0..order.processes {
        let seat = is_ahead.then(|| take_seat(&order, number));
        // SAFETY: the caller vouches that there is one thread.
        if !matches!(seat, Some(None)) && unsafe { libc::fork() } == 0 {
            // SAFETY: it has no preconditions.
            is_ahead.then(|| unsafe { libc::nice(NICENESS) });
            return build(&order, &cache, socket);
        }
    }
    Some(())
}

/// The ranks on one machine share one set of builders. A name in the abstract namespace is the
/// machine's own even where the cache is shared, and is free again as soon as its holder ends.
fn take_seat(order: &Order, number: usize) -> Option<UnixDatagram> {
    let name = format!("ompzc-builder-{}-{number}", order.name);
    UnixDatagram::bind_addr(&SocketAddr::from_abstract_name(name).ok()?).ok()
}

fn build(order: &Order, cache: &Cache, mut socket: &UnixStream) -> Option<()> {
    let mut lifeline = socket.try_clone().ok()?;
    let watch = move || {
        let _ = lifeline.read_to_end(&mut Vec::new());
        end()
    };
    std::thread::Builder::new().spawn(watch).ok()?;
    let device = order.find_device()?;
    let context = Owned::new(Context::from_device(&device).ok()?);
    let (preamble, urgency) = (&order.preamble, order.urgency);
    let compiler = Compiler { device, context: &context, preamble, cache: Some(cache) };
    for job in &order.jobs {
        let entry = preamble.entry(cache, job);
        let is_missing = || entry.read().is_none();
        let claim = is_missing().then(|| Claim::if_free(entry.path(), urgency)).flatten();
        if claim.is_some()
            && is_missing()
            && compiler.compile(job).is_ok()
            && urgency == Urgency::Needed
        {
            socket.write_all(&[0]).ok()?;
        }
    }
    Some(())
}
