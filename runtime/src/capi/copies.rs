//! The routines that copy and fill, each at once or as a task.

use super::decode::Pointer;
use super::guard::{FAILURE, SUCCESS, guarded};
use crate::base::address::DeviceAddr;
use crate::base::error::Result;
use crate::device::Device;
use crate::device::copies::{self, Span, copy_between};
use crate::manager::devices::device_for_routine;
use crate::os::libomp::{self, Dependence};
use std::ffi::c_int;

/// A routine's work, with its arguments checked and copied.
type Job = Box<dyn FnOnce() -> Result<()> + Send>;
type DependObject = *const Dependence;

fn now(job: Option<Job>) -> Result<c_int> {
    job.map_or(Ok(FAILURE), |job| job().map(|()| SUCCESS))
}

unsafe fn later(job: Option<Job>, count: c_int, objects: *const DependObject) -> c_int {
    let Some(job) = job.filter(|_| count <= 0 || !objects.is_null()) else { return FAILURE };
    // SAFETY: the C contract.
    let read = |index| unsafe { **objects.add(index) };
    let mut dependences: Vec<_> = (0..count.max(0) as usize).map(read).collect();
    libomp::defer(&mut dependences, Box::new(|| guarded(job)));
    SUCCESS
}

/// The two sides of a copy.
#[derive(Clone, Copy)]
struct Ends {
    destination: u64,
    source: u64,
    to: Option<&'static Device>,
    from: Option<&'static Device>,
}

impl Ends {
    fn new(destination: Pointer, source: Pointer, to: c_int, from: c_int) -> Result<Self> {
        let (to, from) = (device_for_routine(to.into())?, device_for_routine(from.into())?);
        Ok(Self { destination: destination as u64, source: source as u64, to, from })
    }

    fn has_null(self) -> bool {
        self.destination == 0 || self.source == 0
    }

    /// The spans are offsets from the two ends.
    unsafe fn job(self, spans: impl Iterator<Item = Span> + Send + 'static) -> Job {
        let placed = spans.map(move |Span { destination, source, bytes }| Span {
            destination: self.destination.wrapping_add(destination),
            source: self.source.wrapping_add(source),
            bytes,
        });
        // SAFETY: the C contract.
        Box::new(move || unsafe { copy_between(self.to, self.from, placed) })
    }

    unsafe fn linear(self, [bytes, destination, source]: [usize; 3]) -> Option<Job> {
        let span =
            Span { destination: destination as u64, source: source as u64, bytes: bytes as u64 };
        // SAFETY: the C contract.
        (bytes == 0 || !self.has_null()).then(|| unsafe { self.job(std::iter::once(span)) })
    }

    unsafe fn rectangular(
        self,
        element_bytes: usize,
        dimensions: c_int,
        arrays: [*const usize; 5],
    ) -> Option<Job> {
        if self.has_null()
            || element_bytes == 0
            || dimensions < 1
            || arrays.iter().any(|it| it.is_null())
        {
            return None;
        }
        // SAFETY: the C contract: each array has one value for each dimension.
        let read = |index| arrays.map(|array| unsafe { *array.add(index) } as u64);
        let rectangle = Rectangle::new(element_bytes as u64, (0..dimensions as usize).map(read))?;
        // SAFETY: the C contract.
        Some(unsafe { self.job(rectangle.spans()) })
    }
}

/// A block of a multi-dimensional array, as equal runs.
struct Rectangle {
    first: Span,
    /// The count and the two strides of each dimension that is not part of a run, innermost first.
    outer: Vec<(u64, u64, u64)>,
}

impl Rectangle {
    /// Each dimension is its count, two first indices and two extents, with the destination first.
    /// `None` if the block does not lie inside both arrays.
    fn new(
        element_bytes: u64,
        dimensions: impl DoubleEndedIterator<Item = [u64; 5]> + ExactSizeIterator,
    ) -> Option<Self> {
        let mut first = Span { destination: 0, source: 0, bytes: element_bytes };
        let (mut to_stride, mut from_stride, mut outer) =
            (element_bytes, element_bytes, Vec::new());
        for (depth, [count, to_first, from_first, to_extent, from_extent]) in
            dimensions.enumerate().rev()
        {
            // The outermost extents are never needed, so programs get away with any.
            let inside = to_first.checked_add(count)? <= to_extent
                && from_first.checked_add(count)? <= from_extent;
            if depth > 0 && !inside {
                return None;
            }
            first.destination += to_first.checked_mul(to_stride)?;
            first.source += from_first.checked_mul(from_stride)?;
            match outer.is_empty() && (to_stride, from_stride) == (first.bytes, first.bytes) {
                true => first.bytes = first.bytes.checked_mul(count)?,
                false => outer.push((count, to_stride, from_stride)),
            }
            (to_stride, from_stride) =
                (to_stride.saturating_mul(to_extent), from_stride.saturating_mul(from_extent));
        }
        Some(Self { first, outer })
    }

    fn spans(self) -> impl Iterator<Item = Span> {
        let runs = self.outer.iter().map(|&(count, ..)| count).fold(1, u64::saturating_mul);
        (0..runs).map(move |mut rest| {
            let mut span = self.first;
            for &(count, to_stride, from_stride) in &self.outer {
                span.destination += rest % count * to_stride;
                span.source += rest % count * from_stride;
                rest /= count;
            }
            span
        })
    }
}

unsafe fn fill(pointer: Pointer, value: c_int, bytes: usize, device: c_int) -> Result<Option<Job>> {
    let (device, address) = (device_for_routine(device.into())?, pointer as u64);
    // SAFETY: the C contract.
    let job = move || unsafe {
        match device {
            _ if bytes == 0 => {}
            Some(device) => copies::fill(device, DeviceAddr(address), bytes as u64, value as u8)?,
            None => std::ptr::write_bytes(address as *mut u8, value as u8, bytes),
        }
        Ok(())
    };
    Ok((!pointer.is_null()).then(|| Box::new(job) as Job))
}

/// Declares a routine and its `_async` twin from the job that their common arguments make.
macro_rules! routine_and_twin {
    ($now:ident, $later:ident, ($($argument:ident: $type:ty),+) -> $result:ty, $job:expr, $answer:expr) => {
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $now($($argument: $type),+) -> $result {
            // SAFETY: the C contract.
            $answer(guarded(|| now(unsafe { $job })))
        }

        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $later($($argument: $type,)+ count: c_int, objects: *const DependObject) -> $result {
            // SAFETY: the C contract.
            $answer(guarded(|| Ok(unsafe { later($job, count, objects) })))
        }
    };
}

routine_and_twin!(
    omp_target_memcpy,
    omp_target_memcpy_async,
    (destination: Pointer, source: Pointer, bytes: usize, to_offset: usize, from_offset: usize,
        to: c_int, from: c_int) -> c_int,
    Ends::new(destination, source, to, from)?.linear([bytes, to_offset, from_offset]),
    std::convert::identity
);

routine_and_twin!(
    omp_target_memcpy_rect,
    omp_target_memcpy_rect_async,
    (destination: Pointer, source: Pointer, element_bytes: usize, dimensions: c_int,
        volume: *const usize, to_offsets: *const usize, from_offsets: *const usize,
        to_extents: *const usize, from_extents: *const usize, to: c_int, from: c_int) -> c_int,
    Ends::new(destination, source, to, from)?.rectangular(
        element_bytes, dimensions, [volume, to_offsets, from_offsets, to_extents, from_extents]),
    // Two null pointers ask how many dimensions are supported.
    |status| if destination.is_null() && source.is_null() { c_int::MAX } else { status }
);

routine_and_twin!(
    omp_target_memset,
    omp_target_memset_async,
    (pointer: Pointer, value: c_int, bytes: usize, device: c_int) -> Pointer,
    fill(pointer, value, bytes, device)?,
    |_| pointer
);
