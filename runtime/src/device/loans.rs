//! Pointers in shared memory that hold a device address for the length of one kernel.

use super::Device;
use crate::address::HostAddr;
use parking_lot::{Mutex, MutexGuard};

/// A pointer has one value at a time, so kernels that borrow pointers take turns, on all devices.
static TURN: Mutex<()> = Mutex::new(());

/// Gives the pointers back when dropped.
pub(super) struct Loan<'a> {
    device: &'a Device,
    host_values: Vec<(HostAddr, u64)>,
    _turn: MutexGuard<'static, ()>,
}

impl Device {
    /// # Safety
    /// What is mapped is the program's valid data.
    pub(super) unsafe fn borrow_pointers(&self) -> Loan<'_> {
        let turn = TURN.lock();
        let lent = self.state.lock().table.start_loan();
        // SAFETY: the caller's promise; the holders stay mapped while the loan lasts.
        let swapped = lent.into_iter().map(|(at, value)| (at, unsafe { replace(at, value.0) }));
        Loan { device: self, host_values: swapped.collect(), _turn: turn }
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        for &(at, value) in &self.host_values {
            // SAFETY: as in `borrow_pointers`.
            unsafe { replace(at, value) };
        }
        self.device.state.lock().table.end_loan();
        self.device.settled.notify_all();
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
