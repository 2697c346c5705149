//! All that the posed device remembers.

use super::blocks::{Blocks, Family, Kind};
use opencl_sys::cl_uint;
use parking_lot::{Mutex, MutexGuard};
use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

/// OpenCL's handles are keys by address.
#[derive(Default)]
pub struct Device {
    pub blocks: Blocks,
    /// Where each buffer's block starts.
    pub buffers: HashMap<usize, u64>,
    pub kernels: HashMap<usize, Kernel>,
    /// Whether each program was built to address blocks over 4 GiB.
    pub programs: HashMap<usize, bool>,
}

pub static DEVICE: LazyLock<Mutex<Device>> = LazyLock::new(Mutex::default);

pub fn device() -> MutexGuard<'static, Device> {
    DEVICE.lock()
}

#[derive(Default)]
pub struct Kernel {
    /// By parameter: the address, and the family of the call that set it.
    pub pointers: BTreeMap<cl_uint, (u64, Family)>,
    /// The lists of blocks that it reaches indirectly, by the name of the list.
    pub lists: HashMap<cl_uint, Vec<u64>>,
    /// The kinds of USM that it reaches indirectly.
    pub indirect: Vec<Kind>,
}
