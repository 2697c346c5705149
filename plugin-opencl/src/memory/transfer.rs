//! Copies and fills. The driver call is picked from what lies at both ends.

use super::allocator::{Memory, unreachable_address};
use super::block::Block;
use super::choice::Backend;
use super::session::extension_call;
use super::{coarse, synthetic};
use crate::driver_queue::DriverQueue;
use crate::error::driver_call;
use ompzc_plugin_api::{Direction, Error, ErrorKind, IMMEDIATE_COPY_BYTES, Result, Transfer};
use opencl_sys::{CL_FALSE, cl_mem};
use std::ffi::c_void;
use std::ptr::null;
use std::sync::Arc;

#[derive(Clone, Copy)]
pub(super) enum Place {
    /// The host may touch it at any time, and any driver call takes it as a host pointer.
    Host(*mut c_void),
    /// Coarse-grained SVM that the host has mapped, which no command may use.
    Mapped(*mut c_void),
    Svm(*mut c_void),
    Usm(*mut c_void),
    Buffer(cl_mem, usize),
}

use Place::{Buffer, Host, Mapped, Svm, Usm};

impl Place {
    pub(super) fn skip(self, bytes: usize) -> Self {
        match self {
            Host(at) => Host(at.wrapping_byte_add(bytes)),
            Mapped(at) => Mapped(at.wrapping_byte_add(bytes)),
            Svm(at) => Svm(at.wrapping_byte_add(bytes)),
            Usm(at) => Usm(at.wrapping_byte_add(bytes)),
            Buffer(buffer, offset) => Buffer(buffer, offset + bytes),
        }
    }
}

impl Memory {
    /// # Safety
    /// Both ranges are valid and disjoint until the queue is finished.
    #[inline]
    pub unsafe fn copy(&self, queue: &mut DriverQueue, transfer: &Transfer) -> Result<()> {
        let &Transfer { direction, destination, source, bytes } = transfer;
        if bytes == 0 {
            return Ok(());
        }
        if self.works_in_place(queue, bytes) {
            // SAFETY: the caller vouches for both ranges, and this thread can touch the device's.
            unsafe { copy_here(destination as *mut c_void, source as *mut c_void, bytes as usize) };
            return Ok(());
        }
        if let Some((import, offset)) = self.import_in_place(transfer) {
            // SAFETY: the caller keeps the range valid until the copy has ended.
            return unsafe {
                self.synchronise(queue, (&import, offset, bytes as usize), direction)
            };
        }
        let to = match direction {
            Direction::DeviceToHost => self.host_place(destination),
            _ => self.device_place(destination, bytes)?,
        };
        let from = match direction {
            Direction::HostToDevice => self.host_place(source),
            _ => self.device_place(source, bytes)?,
        };
        // SAFETY: the caller keeps both ranges valid and disjoint until the copy has ended.
        unsafe {
            match (to, from) {
                (Mapped(_), _) | (_, Mapped(_)) => {
                    self.copy_mapped(queue, to, from, bytes as usize)
                }
                (Buffer(..), Svm(_) | Usm(_)) | (Svm(_) | Usm(_), Buffer(..)) => queue
                    .finish()
                    .and_then(|()| self.copy_staged(queue, (to, from), bytes as usize)),
                _ => self.copy_between(queue, to, from, bytes as usize),
            }
        }?;
        if direction == Direction::HostToDevice {
            queue.note_upload(transfer);
        }
        Ok(())
    }

    /// # Safety
    /// The range is device memory until the queue is finished.
    pub unsafe fn fill(
        &self,
        queue: &mut DriverQueue,
        address: u64,
        bytes: u64,
        value: u8,
    ) -> Result<()> {
        let place = match self.works_in_place(queue, bytes) || bytes == 0 {
            true => Host(address as *mut c_void),
            false => self.device_place(address, bytes)?,
        };
        let (pattern, bytes, after) = ((&raw const value).cast(), bytes as usize, null());
        match place {
            Host(at) | Mapped(at) => {
                queue.finish()?;
                let mut blocks = self.mapped_blocks([place]);
                let _mapped = coarse::lock(&mut blocks);
                // SAFETY: the caller vouches for the range, which the host can touch.
                unsafe { at.cast::<u8>().write_bytes(value, bytes) };
                Ok(())
            }
            Svm(at) => queue.enqueue(self.context()?, |queue, event| {
                driver_call!(clEnqueueSVMMemFill(queue, at, pattern, 1, bytes, 0, after, event))
            }),
            // SAFETY: the caller vouches for the range; the driver copies the pattern at once.
            Usm(at) => queue.enqueue(self.context()?, |queue, event| unsafe {
                extension_call!(
                    self.session()?,
                    clEnqueueMemFillINTEL(queue, at, pattern, 1, bytes, 0, after, event)
                )
            }),
            Buffer(to, at) => queue.enqueue(self.context()?, |queue, event| {
                driver_call!(clEnqueueFillBuffer(queue, to, pattern, 1, at, bytes, 0, after, event))
            }),
        }
    }

    /// A trip through the driver's queue costs more than a small `memcpy`.
    #[inline]
    fn works_in_place(&self, queue: &DriverQueue, bytes: u64) -> bool {
        self.choice.works_in_process(&self.features)
            && bytes <= IMMEDIATE_COPY_BYTES
            && queue.is_idle()
    }

    /// The import and the offset in it, if both ends of the transfer are the same bytes of one.
    fn import_in_place(&self, transfer: &Transfer) -> Option<(Arc<Block>, usize)> {
        let (host, device) = match transfer.direction {
            _ if !self.features.imports_host_pages() => return None,
            Direction::HostToDevice => (transfer.source, transfer.destination),
            Direction::DeviceToHost => (transfer.destination, transfer.source),
            Direction::WithinDevice => return None,
        };
        let block = self.blocks.find(device)?;
        let offset = device.wrapping_sub(block.address);
        (block.imported_from?.wrapping_add(offset) == host).then_some((block, offset as usize))
    }

    fn mapped_blocks<const N: usize>(&self, places: [Place; N]) -> Vec<Arc<Block>> {
        let block = |place| if let Mapped(at) = place { self.blocks.find(at as u64) } else { None };
        places.into_iter().filter_map(block).collect()
    }

    /// A buffer's device address may equal a host address, so only mapped blocks count here.
    fn host_place(&self, address: u64) -> Place {
        let mapped = self.choice.host_visible == Some(Backend::CoarseSvm)
            && self.blocks.find(address).is_some_and(|block| block.is_mapped_svm());
        if mapped { Mapped(address as *mut c_void) } else { Host(address as *mut c_void) }
    }

    fn device_place(&self, address: u64, bytes: u64) -> Result<Place> {
        let pointer = address as *mut c_void;
        let Some(block) = self.blocks.find(address) else {
            return match self.choice.device {
                _ if synthetic::block_start(address).is_some() => Err(unreachable_address(address)),
                _ if self.features.in_process => Ok(Host(pointer)),
                _ if self.features.unlisted_reach.is_some() && !self.is_exported() => {
                    Ok(Host(pointer))
                }
                // The program may have got it from the driver, through `interop`.
                Backend::Usm => Ok(Usm(pointer)),
                _ if self.features.svm.coarse => Ok(Svm(pointer)),
                _ => Err(unreachable_address(address)),
            };
        };
        if !block.holds(address) || !block.holds(address.saturating_add(bytes)) {
            let why = format!("{bytes} bytes at {address:#x} do not lie within one device block");
            return Err(Error::new(ErrorKind::Failed, why));
        }
        let offset = (address - block.address) as usize;
        if let Some(pages) = block.imported_from.filter(|_| self.features.arm_imports) {
            return Ok(Host(pages as *mut c_void).skip(offset));
        }
        Ok(match (block.backend, block.buffer()) {
            (_, Some(buffer)) => Buffer(buffer.get(), offset),
            _ if block.is_mapped_svm() => Mapped(pointer),
            (Backend::SystemSvm | Backend::Pinned, _) => Host(pointer),
            // One family's calls know the other's host-visible memory only as host memory.
            (backend, _) if backend.name() != self.choice.device.name() => Host(pointer),
            (Backend::Usm, _) => Usm(pointer),
            _ => Svm(pointer),
        })
    }

    /// # Safety
    /// As for [`Self::copy`]. Neither place is `Mapped`.
    pub(super) unsafe fn copy_between(
        &self,
        queue: &mut DriverQueue,
        to: Place,
        from: Place,
        bytes: usize,
    ) -> Result<()> {
        // Behind other work it is better to join the queue than to wait twice.
        if let (Host(to), Host(from)) = (to, from)
            && (queue.is_idle() || !self.features.svm.coarse)
        {
            queue.finish()?;
            // SAFETY: the caller keeps both ranges valid and disjoint until the copy has ended.
            unsafe { copy_here(to, from, bytes) };
            return Ok(());
        }
        let (session, wait, after) = (self.session()?, CL_FALSE, null());
        queue.enqueue(&session.context, |queue, event| match (to, from) {
            (Buffer(to, at), Buffer(from, start)) => {
                driver_call!(clEnqueueCopyBuffer(
                    queue, from, to, start, at, bytes, 0, after, event
                ))
            }
            (Buffer(to, at), Host(from)) => {
                driver_call!(clEnqueueWriteBuffer(
                    queue, to, wait, at, bytes, from, 0, after, event
                ))
            }
            (Host(to), Buffer(from, at)) => {
                driver_call!(clEnqueueReadBuffer(queue, from, wait, at, bytes, to, 0, after, event))
            }
            (Host(to) | Svm(to), Host(from) | Svm(from)) => {
                driver_call!(clEnqueueSVMMemcpy(queue, wait, to, from, bytes, 0, after, event))
            }
            // SAFETY: the caller keeps both ranges valid and disjoint until the copy has ended.
            (Host(to) | Usm(to), Host(from) | Usm(from)) => unsafe {
                extension_call!(
                    session,
                    clEnqueueMemcpyINTEL(queue, wait, to, from, bytes, 0, after, event)
                )
            },
            _ => Err(Error::new(
                ErrorKind::Unsupported,
                "no command joins these two kinds of memory",
            )),
        })
    }

    /// Unmapping would take the whole block from the program's other threads, so the host does the
    /// mapped end of the copy itself.
    ///
    /// # Safety
    /// As for [`Self::copy`].
    unsafe fn copy_mapped(
        &self,
        queue: &mut DriverQueue,
        to: Place,
        from: Place,
        bytes: usize,
    ) -> Result<()> {
        queue.finish()?;
        let mut blocks = self.mapped_blocks([to, from]);
        let _mapped = coarse::lock(&mut blocks);
        let unmarked = |place| if let Mapped(at) = place { Host(at) } else { place };
        let (to, from) = (unmarked(to), unmarked(from));
        if let (Host(to), Host(from)) = (to, from) {
            // SAFETY: the caller keeps both ranges valid and disjoint until the copy has ended.
            unsafe { copy_here(to, from, bytes) };
            return Ok(());
        }
        // SAFETY: the caller keeps both ranges valid and disjoint until the copy has ended.
        unsafe { self.copy_staged(queue, (to, from), bytes) }
    }
}

/// # Safety
/// The ranges are disjoint, and this thread may touch them.
#[inline]
pub(super) unsafe fn copy_here(to: *mut c_void, from: *mut c_void, bytes: usize) {
    // SAFETY: the caller vouches that the ranges are disjoint and accessible.
    unsafe { std::ptr::copy_nonoverlapping(from.cast::<u8>(), to.cast::<u8>(), bytes) };
}
