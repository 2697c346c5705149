//! Pointers in shared memory that hold a device address for the length of one kernel.

use crate::address::{DeviceAddr, HostAddr};
use parking_lot::{Mutex, MutexGuard};

/// A pointer has one value at a time, so kernels that borrow pointers take turns, on all devices.
static TURN: Mutex<()> = Mutex::new(());

/// Gives the pointers back when dropped.
pub(super) struct Loan {
    host_values: Vec<(HostAddr, u64)>,
    _turn: Option<MutexGuard<'static, ()>>,
}

impl Loan {
    /// # Safety
    /// Each address is that of a pointer that stays valid to write until the loan is dropped.
    pub unsafe fn start(lent: &[(HostAddr, DeviceAddr)]) -> Self {
        let turn = (!lent.is_empty()).then(|| TURN.lock());
        // SAFETY: the caller's promise.
        let swap = |&(at, value): &(HostAddr, DeviceAddr)| (at, unsafe { replace(at, value.0) });
        Self { host_values: lent.iter().map(swap).collect(), _turn: turn }
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        for &(at, value) in &self.host_values {
            // SAFETY: the promise made to `start`.
            unsafe { replace(at, value) };
        }
    }
}

/// # Safety
/// `at` is valid to read and write eight bytes. A packed struct may leave it unaligned.
unsafe fn replace(at: HostAddr, value: u64) -> u64 {
    // SAFETY: the caller's promise.
    unsafe {
        let old = at.pointer::<u64>().read_unaligned();
        at.pointer::<u64>().write_unaligned(value);
        old
    }
}
