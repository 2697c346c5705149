//! The layer catches what it claims to. Each test runs itself again under the layer, and there
//! breaks one rule through OpenCL's own interface.

#![allow(clippy::unwrap_used, clippy::undocumented_unsafe_blocks)]

use opencl_sys as cl;
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{Device, get_all_devices};
use opencl3::kernel::Kernel;
use opencl3::program::Program;
use std::ffi::c_void;
use std::process::Command;

const SOURCE: &str = "
    kernel void touch(global long *p) { *p = 7; }
    kernel void follow(global long *p) { *(global long *)*p = 7; }
    kernel void move(global long *p) { p[1] = p[0]; }";
const UNREACHABLE: &str = "a kernel touched memory that the device cannot reach";
const FINE: u64 = cl::CL_MEM_SVM_FINE_GRAIN_BUFFER;
const UNRESTRICTED: u64 = 1 << 23;

struct Gpu {
    context: Context,
    queue: CommandQueue,
}

impl Gpu {
    fn open() -> Self {
        let device = Device::new(get_all_devices(cl::CL_DEVICE_TYPE_ALL).unwrap()[0]);
        let context = Context::from_device(&device).unwrap();
        Self { queue: CommandQueue::create_default(&context, 0).unwrap(), context }
    }

    fn try_allocate(&self, flags: u64, bytes: usize) -> Option<*mut u64> {
        unsafe { cl3::memory::svm_alloc(self.context.get(), flags, bytes, 0) }
            .ok()
            .map(|it| it.cast())
    }

    fn allocate(&self, flags: u64) -> *mut u64 {
        self.try_allocate(flags, 64).unwrap()
    }

    fn holding(&self, word: u64) -> *mut u64 {
        let block = self.allocate(0);
        let from = (&raw const word).cast();
        unsafe { self.queue.enqueue_svm_mem_cpy(1, block.cast(), from, 8, &[]) }.unwrap();
        block
    }

    fn read(&self, at: *mut u64) -> u64 {
        let mut word = 0_u64;
        let to = (&raw mut word).cast();
        unsafe { self.queue.enqueue_svm_mem_cpy(1, to, at.cast(), 8, &[]) }.unwrap();
        word
    }

    fn run(&self, name: &str, argument: *mut u64, declared: &[*mut u64]) -> bool {
        self.run_built_with("", name, argument, declared)
    }

    fn run_built_with(&self, options: &str, name: &str, at: *mut u64, told: &[*mut u64]) -> bool {
        let program = Program::create_and_build_from_source(&self.context, SOURCE, options);
        let kernel = Kernel::create(&program.unwrap(), name).unwrap();
        let (list, none) = (cl::CL_KERNEL_EXEC_INFO_SVM_PTRS, std::ptr::null());
        unsafe {
            kernel.set_arg_svm_pointer(0, at as *const c_void).unwrap();
            let (bytes, told) = (size_of_val(told), told.as_ptr().cast());
            cl3::kernel::set_kernel_exec_info(kernel.get(), list, bytes, told).unwrap();
            self.queue.enqueue_nd_range_kernel(kernel.get(), 1, none, &1, none, &[]).is_ok()
        }
    }
}

/// Runs `body` in a process that has the layer. It must print `message`, or succeed in silence.
fn under_layer(variables: &[(&str, &str)], message: Option<&str>, body: impl FnOnce(&Gpu)) {
    if std::env::var_os("OMPZC_TEST_CHILD").is_some() {
        return body(&Gpu::open());
    }
    let program = std::env::current_exe().unwrap();
    let output = Command::new(&program)
        .args(["--exact", std::thread::current().name().unwrap()])
        .env("OMPZC_TEST_CHILD", "1")
        .env("OPENCL_LAYERS", program.with_file_name("libompzc_test_layer.so"))
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    let (said, report) =
        (String::from_utf8_lossy(&output.stderr), String::from_utf8_lossy(&output.stdout));
    let passed = output.status.success() && report.contains("1 passed");
    match message {
        None => assert!(passed && !said.contains("ompzc-test-layer"), "{output:?}"),
        Some(text) => {
            assert!(said.contains(text), "{output:?}");
            assert!(passed || output.status.code() == Some(70), "{output:?}");
        }
    }
}

fn posing(pose: &str, message: Option<&str>, body: impl FnOnce(&Gpu)) {
    under_layer(&[("OMPZC_TEST_POSE", pose)], message, body);
}

#[test]
fn a_declared_block_is_within_reach() {
    posing("discrete", None, |gpu| {
        let target = gpu.allocate(0);
        assert!(gpu.run("follow", gpu.holding(target as u64), &[target]));
        assert_eq!(gpu.read(target), 7);
    });
}

#[test]
fn an_undeclared_block_is_not() {
    posing("discrete", Some(UNREACHABLE), |gpu| {
        gpu.run("follow", gpu.holding(gpu.allocate(0) as u64), &[]);
    });
}

#[test]
fn nor_is_an_undeclared_block_that_the_host_can_touch() {
    posing("integrated", Some(UNREACHABLE), |gpu| {
        gpu.run("follow", gpu.holding(gpu.allocate(FINE) as u64), &[]);
    });
}

#[test]
fn host_memory_is_out_of_reach_as_an_argument() {
    posing("integrated", Some(UNREACHABLE), |gpu| _ = gpu.run("touch", &mut 0, &[]));
}

/// The layer leaves alone a word whose low half is small, since that may be two integers.
fn host_word() -> u64 {
    let start = vec![0_u64; 1 << 19].leak().as_ptr() as u64;
    [start, start + (2 << 20)].into_iter().find(|&at| at as u32 >= 1 << 20).unwrap()
}

#[test]
fn host_memory_is_out_of_reach_through_a_stored_pointer() {
    posing("integrated", Some(UNREACHABLE), |gpu| {
        gpu.run("follow", gpu.holding(host_word()), &[]);
    });
}

#[test]
fn a_host_pointer_that_is_only_moved_keeps_its_value() {
    posing("discrete", None, |gpu| {
        let pointer = host_word();
        let block = gpu.holding(pointer);
        assert!(gpu.run("move", block, &[]));
        assert_eq!([gpu.read(block), gpu.read(block.wrapping_add(1))], [pointer; 2]);
    });
}

#[test]
fn the_host_may_not_touch_unmapped_svm() {
    posing("discrete", Some("the host touched memory"), |gpu| unsafe {
        gpu.allocate(0).write_volatile(1);
    });
}

#[test]
fn a_kernel_may_not_use_mapped_svm() {
    posing("discrete", Some("that the host has mapped"), |gpu| unsafe {
        let block = gpu.allocate(0);
        gpu.queue.enqueue_svm_map(1, cl::CL_MAP_WRITE, &mut *block.cast::<[u8; 0]>(), &[]).unwrap();
        block.write_volatile(1);
        assert!(!gpu.run("touch", block, &[]));
    });
}

#[test]
fn a_block_over_4_gib_needs_the_flag_and_the_option() {
    posing("intel", Some("built without -cl-intel-greater-than-4GB"), |gpu| {
        assert_eq!(gpu.try_allocate(0, 5 << 30), None);
        let block = gpu.try_allocate(UNRESTRICTED, 5 << 30).unwrap();
        assert!(!gpu.run("touch", block, &[]));
        let option = "-cl-intel-greater-than-4GB-buffer-required";
        assert!(gpu.run_built_with(option, "touch", block, &[]));
    });
}

#[test]
fn the_chosen_call_fails_and_all_are_logged() {
    let log = tempfile::NamedTempFile::new().unwrap();
    let path = log.path().to_str().unwrap();
    under_layer(&[("OMPZC_TEST_FAIL", "clSVMAlloc:2"), ("OMPZC_TEST_CALLS", path)], None, |gpu| {
        let outcomes = [(); 3].map(|()| gpu.try_allocate(0, 64).is_some());
        assert_eq!(outcomes, [true, false, true]);
        let calls = std::fs::read_to_string(std::env::var("OMPZC_TEST_CALLS").unwrap()).unwrap();
        assert_eq!(calls.lines().filter(|&call| call == "clSVMAlloc").count(), 3);
    });
}

#[test]
fn a_misspelt_function_is_refused() {
    under_layer(&[("OMPZC_TEST_FAIL", "clFinnish:1")], Some("does not watch"), |_| {});
}
