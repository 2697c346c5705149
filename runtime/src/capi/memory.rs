//! The routines that allocate and free. libomp also calls the `llvm_omp_target_*` ones, for its
//! allocators of the same names.

use super::decode::Pointer;
use super::guard::guarded;
use crate::base::error::Fault;
use crate::device::memory;
use crate::manager::devices;
use ompzc_plugin_api::MemoryKind;
use std::ffi::c_int;
use std::ptr::null_mut;

fn allocate(kind: MemoryKind, bytes: usize, number: c_int) -> Pointer {
    guarded(|| {
        Ok(match devices::device_for_routine(number.into())? {
            _ if bytes == 0 => null_mut(),
            Some(device) => memory::allocate(device, kind, bytes as u64)?.unwrap_or(0) as Pointer,
            // SAFETY: no preconditions.
            None => unsafe { libc::malloc(bytes) },
        })
    })
}

unsafe fn free(routine: &'static str, kind: MemoryKind, pointer: Pointer, number: c_int) {
    if pointer.is_null() {
        return;
    }
    guarded(|| {
        let named = devices::device_for_routine(number.into())?;
        // libomp passes the default device, which may have changed since the allocation.
        let others = devices::open_devices().filter(|_| kind != MemoryKind::Device);
        for device in named.into_iter().chain(others) {
            // SAFETY: the C contract.
            if unsafe { memory::free(device, pointer as u64) }? {
                return Ok(());
            }
        }
        if named.is_some() {
            let problem =
                format!("{pointer:p} was not allocated on device {number}, or is freed twice");
            Err(Fault::Misuse { routine, problem })?;
        }
        // SAFETY: the C contract: it came from `allocate` for the host.
        unsafe { libc::free(pointer) };
        Ok(())
    });
}

macro_rules! allocators {
    ($($kind:ident: $allocate:ident, $free:ident;)+) => {$(
        #[unsafe(no_mangle)]
        pub extern "C" fn $allocate(bytes: usize, device: c_int) -> Pointer {
            allocate(MemoryKind::$kind, bytes, device)
        }

        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $free(pointer: Pointer, device: c_int) {
            // SAFETY: the C contract.
            unsafe { free(stringify!($free), MemoryKind::$kind, pointer, device) }
        }
    )+};
}

allocators! {
    Device: omp_target_alloc, omp_target_free;
    Device: llvm_omp_target_alloc_device, llvm_omp_target_free_device;
    Host: llvm_omp_target_alloc_host, llvm_omp_target_free_host;
    Shared: llvm_omp_target_alloc_shared, llvm_omp_target_free_shared;
}

/// OpenCL cannot pin memory that it did not allocate. Copies work on the same pointer all the same.
#[unsafe(no_mangle)]
pub extern "C" fn llvm_omp_target_lock_mem(
    pointer: Pointer,
    _bytes: usize,
    device: c_int,
) -> Pointer {
    guarded(|| devices::device_for_routine(device.into()).map(|_| pointer))
}

#[unsafe(no_mangle)]
pub extern "C" fn llvm_omp_target_unlock_mem(_pointer: Pointer, _device: c_int) {}

/// No kernel can have memory from `dyn_groupprivate`.
#[unsafe(no_mangle)]
pub extern "C" fn omp_get_gprivate_limit(_device: c_int, _access_group: c_int) -> usize {
    0
}

/// The host and native images have no work-group memory.
#[unsafe(no_mangle)]
pub extern "C" fn llvm_omp_target_dynamic_shared_alloc() -> Pointer {
    null_mut()
}
