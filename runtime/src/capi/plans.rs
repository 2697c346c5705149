//! The functions of `ompzc.h`.

use super::decode::Pointer;
use super::guard::{guarded, status};
use crate::base::address::{HostAddr, HostRange};
use crate::base::error::{Fault, Result};
use crate::ext::plans::{MemoryPlan, Usage};
use crate::manager::{devices, startup};
use ompzc_plugin_api::Direction;
use std::ffi::{CStr, c_char, c_int, c_uint};

#[unsafe(no_mangle)]
pub extern "C" fn ompzc_plan_create(device: c_int, pool_bytes: usize) -> Option<Box<MemoryPlan>> {
    guarded(|| {
        let (device, individual) =
            (devices::device_for_routine(device.into())?, startup::settings()?.individual_plans);
        Ok(MemoryPlan::new(device, pool_bytes as u64, individual)?.map(Box::new))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn ompzc_plan_destroy(plan: Option<Box<MemoryPlan>>) {
    guarded(|| plan.map_or(Ok(()), |plan| plan.destroy()));
}

fn with_plan<T>(
    routine: &'static str,
    plan: Option<&mut MemoryPlan>,
    call: impl FnOnce(&mut MemoryPlan) -> Result<T>,
) -> T {
    let null = || Fault::Misuse {
        routine,
        problem: "the plan is null; check what ompzc_plan_create returned".into(),
    };
    guarded(|| call(plan.ok_or_else(null)?))
}

/// Declares functions that take a plan first.
macro_rules! plan_functions {
    ($(fn $name:ident($plan:ident $(, $argument:ident: $type:ty)*) $(-> $result:ty)? $body:block)+) => {$(
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name($plan: Option<&mut MemoryPlan> $(, $argument: $type)*) $(-> $result)? {
            with_plan(stringify!($name), $plan, |$plan| $body)
        }
    )+};
}

plan_functions! {
    fn ompzc_plan_add(plan, name: *const c_char, flags: c_uint, bytes: usize) -> c_int {
        // SAFETY: the C contract.
        let name = if name.is_null() { c"unnamed" } else { unsafe { CStr::from_ptr(name) } };
        plan.add(&name.to_string_lossy(), flags, bytes as u64)
    }
    fn ompzc_plan_resize(plan, resource: c_int, bytes: usize) {
        plan.resize(resource, bytes as u64)
    }
    fn ompzc_plan_set_external(plan, resource: c_int, host: Pointer, bytes: usize) {
        plan.set_external(resource, HostRange::new(HostAddr::of(host), bytes as u64))
    }
    fn ompzc_plan_set_reuse_group(plan, resource: c_int, group: c_uint) {
        plan.set_group(resource, group)
    }
    fn ompzc_plan_allocate_all(plan) -> c_int {
        plan.allocate_all().map(status)
    }
    fn ompzc_plan_allocate(plan, resource: c_int) -> Pointer {
        Ok(plan.allocate(resource)?.unwrap_or_default().pointer())
    }
    fn ompzc_plan_error(plan) -> *const c_char {
        Ok(plan.last_error().as_ptr())
    }
    fn ompzc_plan_pointer(plan, resource: c_int) -> Pointer {
        Ok(plan.host_range(resource)?.begin.pointer())
    }
    fn ompzc_plan_release(plan, resource: c_int) {
        plan.release(resource)
    }
    fn ompzc_plan_push(plan) {
        plan.push();
        Ok(())
    }
    fn ompzc_plan_pop(plan) {
        plan.pop()
    }
    fn ompzc_plan_reset(plan) {
        plan.reset()
    }
    fn ompzc_plan_copy_inputs(plan) {
        // SAFETY: the C contract.
        unsafe { plan.copy_all(Direction::HostToDevice) }
    }
    fn ompzc_plan_copy_outputs(plan) {
        // SAFETY: the C contract.
        unsafe { plan.copy_all(Direction::DeviceToHost) }
    }
    fn ompzc_plan_copy_to_device(plan, resource: c_int) {
        // SAFETY: the C contract.
        unsafe { plan.copy(Direction::HostToDevice, &[resource]) }
    }
    fn ompzc_plan_copy_to_host(plan, resource: c_int) {
        // SAFETY: the C contract.
        unsafe { plan.copy(Direction::DeviceToHost, &[resource]) }
    }
    fn ompzc_plan_get_usage(plan) -> Usage {
        Ok(plan.usage())
    }
}
