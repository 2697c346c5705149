//! Copies and fills. The driver call is picked from what lies at both ends.

use super::choice::Backend;
use super::session::extension_call;
use super::{Memory, invented, unreachable_address};
use crate::error::driver_call;
use crate::queue::Queue;
use ompzc_plugin_api::{Direction, Error, ErrorKind, IMMEDIATE_COPY_BYTES, Result, Transfer};
use opencl_sys::{CL_FALSE, cl_command_queue, cl_mem};
use std::ffi::c_void;
use std::ptr::{null, null_mut};

/// The most that passes through the host at a time between mapped SVM and the device.
const STAGING_BYTES: usize = 4 << 20;

#[derive(Clone, Copy)]
enum Place {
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
    fn skip(self, bytes: usize) -> Self {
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
    pub unsafe fn copy(&self, queue: &mut Queue, transfer: &Transfer) -> Result<()> {
        let &Transfer { direction, destination, source, bytes } = transfer;
        if bytes == 0 {
            return Ok(());
        }
        if self.works_in_place(queue, bytes) {
            // SAFETY: the caller's promise; this thread can stand in for the device.
            unsafe { copy_here(destination as *mut c_void, source as *mut c_void, bytes as usize) };
            return Ok(());
        }
        let to = match direction {
            Direction::DeviceToHost => self.host_place(destination),
            _ => self.device_place(destination, bytes)?,
        };
        let from = match direction {
            Direction::HostToDevice => self.host_place(source),
            _ => self.device_place(source, bytes)?,
        };
        // SAFETY: the caller's promise.
        unsafe {
            match (to, from) {
                (Mapped(_), _) | (_, Mapped(_)) => {
                    self.copy_mapped(queue, to, from, bytes as usize)
                }
                _ => self.copy_between(queue, to, from, bytes as usize),
            }
        }?;
        if direction == Direction::HostToDevice {
            queue.uploads.note_upload(transfer);
        }
        Ok(())
    }

    /// # Safety
    /// The range is device memory until the queue is finished.
    pub unsafe fn fill(
        &self,
        queue: &mut Queue,
        address: u64,
        bytes: u64,
        value: u8,
    ) -> Result<()> {
        let place = match self.works_in_place(queue, bytes) || bytes == 0 {
            true => Host(address as *mut c_void),
            false => self.device_place(address, bytes)?,
        };
        let (pattern, bytes) = ((&raw const value).cast(), bytes as usize);
        match place {
            Host(at) | Mapped(at) => {
                queue.finish()?;
                let _mapped = matches!(place, Mapped(_)).then(|| self.hand_over.keep_mapped());
                // SAFETY: the caller's promise.
                unsafe { at.cast::<u8>().write_bytes(value, bytes) };
                Ok(())
            }
            Svm(at) => {
                let queue = self.commands(queue)?;
                driver_call!(clEnqueueSVMMemFill(
                    queue,
                    at,
                    pattern,
                    1,
                    bytes,
                    0,
                    null(),
                    null_mut()
                ))
            }
            Usm(at) => {
                let (session, queue) = (self.session()?, self.commands(queue)?);
                // SAFETY: the caller's promise; the driver copies the pattern before it returns.
                unsafe {
                    extension_call!(
                        session,
                        clEnqueueMemFillINTEL(queue, at, pattern, 1, bytes, 0, null(), null_mut())
                    )
                }
            }
            Buffer(buffer, at) => {
                let (queue, none) = (self.commands(queue)?, null_mut());
                driver_call!(clEnqueueFillBuffer(
                    queue,
                    buffer,
                    pattern,
                    1,
                    at,
                    bytes,
                    0,
                    null(),
                    none
                ))
            }
        }
    }

    /// A trip through the driver's queue costs more than a small `memcpy`.
    #[inline]
    fn works_in_place(&self, queue: &Queue, bytes: u64) -> bool {
        self.choice.works_in_process(&self.features)
            && bytes <= IMMEDIATE_COPY_BYTES
            && queue.is_idle()
    }

    pub(super) fn commands(&self, queue: &mut Queue) -> Result<cl_command_queue> {
        Ok(queue.for_work(self.context()?)?.get())
    }

    /// A buffer's device address may equal a host address, so only mapped blocks count here.
    fn host_place(&self, address: u64) -> Place {
        let mapped = self.choice.host_visible == Some(Backend::CoarseSvm)
            && self.blocks.find(address).is_some_and(|block| block.changes_hands());
        if mapped { Mapped(address as *mut c_void) } else { Host(address as *mut c_void) }
    }

    fn device_place(&self, address: u64, bytes: u64) -> Result<Place> {
        let pointer = address as *mut c_void;
        let Some(block) = self.blocks.find(address) else {
            return match self.choice.device {
                _ if invented::block_start(address).is_some() => Err(unreachable_address(address)),
                _ if self.features.in_process => Ok(Host(pointer)),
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
        Ok(match (block.backend, block.buffer()) {
            (_, Some(buffer)) => Buffer(buffer, (address - block.address) as usize),
            _ if block.changes_hands() => Mapped(pointer),
            (Backend::SystemSvm, _) => Host(pointer),
            // One family's calls know the other's host-visible memory only as host memory.
            (backend, _) if backend.name() != self.choice.device.name() => Host(pointer),
            (Backend::Usm, _) => Usm(pointer),
            _ => Svm(pointer),
        })
    }

    /// # Safety
    /// As for [`Self::copy`]. Neither place is `Mapped`.
    unsafe fn copy_between(
        &self,
        queue: &mut Queue,
        to: Place,
        from: Place,
        bytes: usize,
    ) -> Result<()> {
        // Behind other work it is better to join the queue than to wait twice.
        if let (Host(to), Host(from)) = (to, from)
            && (queue.is_idle() || !self.features.svm.coarse)
        {
            queue.finish()?;
            // SAFETY: the caller's promise.
            unsafe { copy_here(to, from, bytes) };
            return Ok(());
        }
        let (session, queue) = (self.session()?, self.commands(queue)?);
        let (wait, after, event) = (CL_FALSE, null(), null_mut());
        match (to, from) {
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
            // SAFETY: the caller's promise.
            (Host(to) | Usm(to), Host(from) | Usm(from)) => unsafe {
                extension_call!(
                    session,
                    clEnqueueMemcpyINTEL(queue, wait, to, from, bytes, 0, after, event)
                )
            },
            _ => Err(Error::new(
                ErrorKind::Unsupported,
                "one end of the copy is a buffer, and the other is not memory of this device",
            )),
        }
    }

    /// Unmapping would take the whole block from the program's other threads, so the host does the
    /// mapped end of the copy itself.
    ///
    /// # Safety
    /// As for [`Self::copy`].
    unsafe fn copy_mapped(
        &self,
        queue: &mut Queue,
        to: Place,
        from: Place,
        bytes: usize,
    ) -> Result<()> {
        queue.finish()?;
        let _mapped = self.hand_over.keep_mapped();
        let unmarked = |place| if let Mapped(at) = place { Host(at) } else { place };
        let (to, from) = (unmarked(to), unmarked(from));
        if let (Host(_), Host(_)) = (to, from) {
            // SAFETY: the caller's promise.
            return unsafe { self.copy_between(queue, to, from, bytes) }.and(queue.finish());
        }
        let mut staging = vec![0_u8; bytes.min(STAGING_BYTES)];
        let stage = Host(staging.as_mut_ptr().cast());
        for done in (0..bytes).step_by(STAGING_BYTES) {
            for (to, from) in [(stage, from.skip(done)), (to.skip(done), stage)] {
                let part = (bytes - done).min(STAGING_BYTES);
                // SAFETY: the caller's promise; the staging area outlives the wait.
                unsafe { self.copy_between(queue, to, from, part) }.and(queue.finish())?;
            }
        }
        Ok(())
    }
}

/// # Safety
/// The ranges are disjoint, and this thread may touch them.
#[inline]
unsafe fn copy_here(to: *mut c_void, from: *mut c_void, bytes: usize) {
    // SAFETY: the caller's promise.
    unsafe { std::ptr::copy_nonoverlapping(from.cast::<u8>(), to.cast::<u8>(), bytes) };
}
