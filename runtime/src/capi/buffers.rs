//! `ompzc_get_opencl_buffer`, by which a program passes device memory to an OpenCL library.

use super::decode::Pointer;
use super::guard::guarded;
use crate::base::address::HostAddr;
use crate::device::presence;
use crate::manager::devices;
use parking_lot::Mutex;
use std::ffi::{CString, c_char, c_int};
use std::ptr::{null, null_mut};

/// `ompzc_opencl_buffer`.
#[repr(C)]
pub struct OpenClBuffer {
    buffer: Pointer,
    offset: usize,
    error: *const c_char,
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ompzc_get_opencl_buffer(
    pointer: Pointer,
    bytes: usize,
    device: c_int,
) -> OpenClBuffer {
    guarded(|| {
        let found = match devices::device_with_images(device.into())? {
            None => Err("the device is the host".into()),
            Some(_) if pointer.is_null() || bytes == 0 => Err("the range is empty".into()),
            Some(it) => {
                // SAFETY: the C contract.
                unsafe { presence::interop_buffer(it, HostAddr::of(pointer), bytes as u64) }?
            }
        };
        Ok(match found {
            Ok(it) => OpenClBuffer {
                buffer: it.buffer as Pointer,
                offset: it.offset as usize,
                error: null(),
            },
            Err(why) => OpenClBuffer { buffer: null_mut(), offset: 0, error: lasting(why) },
        })
    })
}

/// A program has few different reasons, so each is kept for good.
fn lasting(text: String) -> *const c_char {
    static KEPT: Mutex<Vec<CString>> = Mutex::new(Vec::new());
    let (mut kept, text) = (KEPT.lock(), CString::new(text).unwrap_or_default());
    let index = kept.iter().position(|it| *it == text).unwrap_or_else(|| {
        kept.push(text);
        kept.len() - 1
    });
    kept[index].as_ptr()
}
