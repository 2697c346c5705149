//! The posed devices, and all that each remembers. Each has memory of its own.

use super::blocks::{Blocks, Family, Kind};
use crate::layer::{driver, layer, stop};
use crate::pose::Pose;
use opencl_sys::{self as cl, cl_uint};
use parking_lot::{Mutex, MutexGuard};
use std::collections::{BTreeMap, HashMap};
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::LazyLock;

/// OpenCL's handles are keys by address.
pub struct Device {
    pub pose: &'static Pose,
    pub blocks: Blocks,
    /// Where each buffer's block starts.
    pub buffers: HashMap<usize, u64>,
    /// Those of the buffers that are over the host's memory.
    pub imports: HashMap<usize, Import>,
    pub kernels: HashMap<usize, Kernel>,
    /// Whether each program was built to address blocks over 4 GiB.
    pub programs: HashMap<usize, bool>,
}

#[derive(Default)]
pub struct Kernel {
    /// By parameter: the address, and the family of the call that set it.
    pub pointers: BTreeMap<cl_uint, (u64, Family)>,
    /// The other arguments that have 8 bytes.
    pub numbers: BTreeMap<cl_uint, u64>,
    /// The lists of blocks that it reaches indirectly, by the name of the list.
    pub lists: HashMap<cl_uint, Vec<u64>>,
    /// The kinds of USM that it reaches indirectly.
    pub indirect: Vec<Kind>,
}

/// One of the driver's devices.
pub struct Slot {
    pub platform: usize,
    pub id: usize,
    pub pose: Option<&'static Pose>,
    pub device: Option<Mutex<Device>>,
}

pub static SLOTS: LazyLock<Vec<Slot>> = LazyLock::new(|| {
    // SAFETY: each list has the room that is passed.
    let platforms =
        handles(|room, list, count| unsafe { driver!(clGetPlatformIDs(room, list, count)) });
    let ids = platforms.into_iter().flat_map(|platform| {
        // SAFETY: the platform is the driver's, and the list has the room that is passed.
        let ids = handles(|room, list, count| unsafe {
            driver!(clGetDeviceIDs(platform, cl::CL_DEVICE_TYPE_ALL, room, list, count))
        });
        ids.into_iter().map(move |id| (platform as usize, id as usize))
    });
    let poses = &layer().settings.poses;
    let slot = |(index, (platform, id)): (usize, _)| {
        let pose = poses[index.min(poses.len() - 1)];
        Slot { platform, id, pose, device: pose.map(|pose| Mutex::new(Device::new(pose))) }
    };
    ids.enumerate().map(slot).collect()
});

fn handles(
    ask: impl FnOnce(cl_uint, *mut *mut c_void, *mut cl_uint) -> cl::cl_int,
) -> Vec<*mut c_void> {
    let (mut list, mut count) = (vec![null_mut(); 16], 0);
    ask(list.len() as cl_uint, list.as_mut_ptr(), &mut count);
    list.truncate(count as usize);
    list
}

pub fn pose_of(id: cl::cl_device_id) -> Option<&'static Pose> {
    SLOTS.iter().find(|slot| slot.id == id as usize)?.pose
}

/// The handle that a query of a live object gives.
macro_rules! handle {
    ($query:ident($object:expr, $name:ident)) => {{
        let mut handle: *mut c_void = null_mut();
        let (size, place) = (size_of_val(&handle), (&raw mut handle).cast());
        // SAFETY: OpenCL asks for a live object, and the place has the size that is passed.
        unsafe { driver!($query($object, cl::$name, size, place, null_mut())) };
        handle
    }};
}

pub type Locked = MutexGuard<'static, Device>;

impl Device {
    fn new(pose: &'static Pose) -> Self {
        let (buffers, imports, kernels, programs) = Default::default();
        Self { pose, blocks: Blocks::new(pose), buffers, imports, kernels, programs }
    }

    fn of_id(id: cl::cl_device_id) -> Locked {
        let slot = SLOTS.iter().find(|slot| slot.id == id as usize);
        slot.and_then(|slot| slot.device.as_ref()).unwrap_or_else(|| stop("a bad handle")).lock()
    }

    pub fn of_context(context: cl::cl_context) -> Locked {
        Self::of_id(handle!(clGetContextInfo(context, CL_CONTEXT_DEVICES)))
    }

    pub fn of_queue(queue: cl::cl_command_queue) -> Locked {
        Self::of_id(handle!(clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE)))
    }

    pub fn of_buffer(buffer: cl::cl_mem) -> Locked {
        Self::of_context(handle!(clGetMemObjectInfo(buffer, CL_MEM_CONTEXT)))
    }

    pub fn of_program(program: cl::cl_program) -> Locked {
        Self::of_context(handle!(clGetProgramInfo(program, CL_PROGRAM_CONTEXT)))
    }

    pub fn of_kernel(kernel: cl::cl_kernel) -> Locked {
        Self::of_context(handle!(clGetKernelInfo(kernel, CL_KERNEL_CONTEXT)))
    }
}

/// A buffer over the host's memory.
#[derive(Clone, Copy)]
pub struct Import {
    pub host: u64,
    pub bytes: u64,
    /// It came from `clImportMemoryARM`, so no command may name it.
    pub is_arm: bool,
    /// The offset and size of a map that the host may write through.
    pub written: Option<(usize, usize)>,
}

impl Import {
    pub fn new(host: u64, bytes: u64, is_arm: bool) -> Self {
        Self { host, bytes, is_arm, written: None }
    }
}
