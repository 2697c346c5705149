//! The trace records of `omp-tools.h`.

use std::ffi::{c_int, c_uint};

/// The numbers in `ompt_callbacks_t` of each event that has records: plain, and then `_emi`.
pub const TARGET_TYPES: [c_uint; 2] = [8, 33];
pub const DATA_OP_TYPES: [c_uint; 2] = [9, 34];
pub const KERNEL_TYPES: [c_uint; 2] = [10, 35];

/// `ompt_record_target_t`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Target {
    pub kind: c_int,
    pub endpoint: c_int,
    pub device: c_int,
    pub task_id: u64,
    pub target_id: u64,
    pub caller: u64,
}

/// `ompt_record_target_data_op_t`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct DataOp {
    pub host_op_id: u64,
    pub kind: c_int,
    pub source: u64,
    pub source_device: c_int,
    pub destination: u64,
    pub destination_device: c_int,
    pub bytes: usize,
    pub end_time: u64,
    pub caller: u64,
}

/// `ompt_record_target_kernel_t`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Kernel {
    pub host_op_id: u64,
    pub requested_teams: c_uint,
    pub granted_teams: c_uint,
    pub end_time: u64,
}

/// The header's union has more members, and none is larger than `data_op`.
#[derive(Clone, Copy)]
#[repr(C)]
pub union Body {
    pub target: Target,
    pub data_op: DataOp,
    pub kernel: Kernel,
}

/// `ompt_record_ompt_t`.
#[repr(C)]
pub struct Record {
    pub kind: c_uint,
    pub time: u64,
    pub thread_id: u64,
    pub target_id: u64,
    pub body: Body,
}

pub const RECORD_BYTES: usize = size_of::<Record>();
