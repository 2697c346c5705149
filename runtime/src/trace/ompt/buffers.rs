//! Each device's trace: fills the tool's buffers with records, and hands them back.
//!
//! The thread that finds a buffer full completes it, under the trace's lock, so a tool gets its records
//! in order. Some count on that, and free a region's data at its last record.

use super::records::{Body, RECORD_BYTES, Record};
use crate::base::description::DeviceDescription;
use crate::os::lifecycle;
use crate::trace::observer::call_back;
use crate::trace::output::thread_number;
use parking_lot::{Mutex, ReentrantMutex};
use std::cell::Cell;
use std::ffi::{c_int, c_uint};

pub type Request = unsafe extern "C" fn(c_int, &mut usize, &mut usize);
pub type Complete = unsafe extern "C" fn(c_int, usize, usize, u64, c_int);

/// One of the tool's. Its records lie from `first` to `next`, and a cursor is a record's address.
#[derive(Clone, Copy)]
struct Buffer {
    start: usize,
    first: usize,
    next: usize,
    end: usize,
    complete: Complete,
}

/// A tool's callbacks may change any of it, hence the cells.
#[derive(Default)]
pub struct Trace {
    device: c_int,
    /// A bit for each type of record that is wanted.
    pub types: Cell<u64>,
    pub is_paused: Cell<bool>,
    /// `None` unless it has been started.
    callbacks: Cell<Option<(Request, Complete)>>,
    buffer: Cell<Option<Buffer>>,
}

/// With the `ompt_device_t *` of each.
static TRACES: Mutex<Vec<(usize, &ReentrantMutex<Trace>)>> = Mutex::new(Vec::new());

/// Returns the device's handle.
pub fn add(device: &DeviceDescription) -> usize {
    let trace = Trace { device: device.number as c_int, ..Trace::default() };
    TRACES.lock().push((handle_of(device), Box::leak(Box::new(trace.into()))));
    handle_of(device)
}

pub fn handle_of(device: &DeviceDescription) -> usize {
    std::ptr::from_ref(device) as usize
}

/// Returns false if there is no such device. Older tools pass null, which stands for every device.
pub fn with_trace(handle: usize, mut act: impl FnMut(&Trace)) -> bool {
    let mut is_known = false;
    // A child's buffers hold its parent's records.
    let nth = |index: usize| {
        (!lifecycle::is_forked_child()).then(|| TRACES.lock().get(index).copied())?
    };
    for (_, trace) in (0..).map_while(nth).filter(|it| handle == 0 || it.0 == handle) {
        is_known = true;
        act(&trace.lock());
    }
    is_known
}

impl Buffer {
    fn has_room(&self) -> bool {
        self.next + RECORD_BYTES <= self.end
    }
}

impl Trace {
    pub fn start(&self, request: Request, complete: Complete) {
        self.flush();
        self.callbacks.set(Some((request, complete)));
        self.is_paused.set(false);
    }

    pub fn stop(&self) {
        self.callbacks.set(None);
        self.flush();
    }

    pub fn flush(&self) {
        let Some(Buffer { start, first, next, complete, .. }) = self.buffer.take() else { return };
        let (bytes, cursor) = if next > first { (next - start, first as u64) } else { (0, 0) };
        // SAFETY: the arguments are those of `ompt_callback_buffer_complete_t`.
        call_back(|| unsafe { complete(self.device, start, bytes, cursor, 1) });
    }

    /// Its type is the later of `types` that the tool wants, if any.
    pub fn append(&self, types: [c_uint; 2], time: u64, target_id: u64, body: Body) {
        let wanted = types.into_iter().rfind(|&it| self.types.get() & 1 << it != 0);
        let Some(kind) = wanted.filter(|_| !self.is_paused.get()) else { return };
        let Some(mut buffer) = self.buffer.get().or_else(|| self.request()) else { return };
        if buffer.has_room() {
            let record = Record { kind, time, thread_id: thread_number().into(), target_id, body };
            // SAFETY: the tool has lent the buffer, and this place in it is aligned and large enough.
            unsafe { (buffer.next as *mut Record).write(record) };
            buffer.next += RECORD_BYTES;
        } else {
            // It is too small for even one record, and the next would be too.
            self.callbacks.set(None);
        }
        self.buffer.set(Some(buffer));
        if !buffer.has_room() || self.callbacks.get().is_none() {
            self.flush();
        }
    }

    fn request(&self) -> Option<Buffer> {
        let ((request, complete), mut start, mut bytes) = (self.callbacks.get()?, 0, 0);
        // SAFETY: the arguments are those of `ompt_callback_buffer_request_t`.
        call_back(|| unsafe { request(self.device, &mut start, &mut bytes) });
        // A tool that gives no bytes stops the recording until its next start.
        if start == 0 || bytes == 0 {
            self.callbacks.set(None);
            return None;
        }
        let first = start.next_multiple_of(align_of::<Record>());
        Some(Buffer { start, first, next: first, end: start.saturating_add(bytes), complete })
    }
}
