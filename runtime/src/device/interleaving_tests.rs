//! The real device layer, table and pool, under the interleavings of two threads.
//!
//! The device is a fake that does its work only when it is waited for. Each byte of its memory and
//! of the host's is a loom cell, so that two unordered accesses to one are an error, whatever they read.

use super::kernel::{LoadedImage, LoadedKernel};
use super::state::Resume;
use super::{Action, Device, Library, Request, Suspended, Workspace, executor, memory};
use crate::base::address::{HostAddr, HostRange};
use crate::base::description::DeviceDescription;
use crate::base::error::Result;
use crate::base::settings::Settings;
use crate::base::source::Location;
use crate::base::testing;
use crate::mapping::{MapFlags, MapItem, Reach};
use loom::cell::UnsafeCell;
use ompzc_plugin_api::{
    self as api, Capabilities, DeviceInfo, DeviceType, Geometry, Global, ImageKind, ImageSource,
    Launch, MemoryChoice, MemoryKind, Options, Transfer, abi, client,
};
use std::cell::{Cell, RefCell};
use std::collections::{HashMap, VecDeque};
use std::ffi::CStr;
use std::rc::Rc;
use std::sync::Arc;

const DATA: HostAddr = HostAddr(0x1000);
const KERNEL: HostAddr = HostAddr(0x2000);
const BYTES: u64 = 2;
/// With no bound the tests take minutes. `LOOM_MAX_PREEMPTIONS` sets another.
const PREEMPTIONS: usize = 3;

// loom runs all of a model's threads on one real thread, so these belong to one model.
thread_local! {
    static MEMORY: RefCell<HashMap<u64, Rc<UnsafeCell<u8>>>> = RefCell::default();
    static LOCKED_CALLS: Cell<u32> = const { Cell::new(0) };
    static NEXT_BLOCK: Cell<u64> = const { Cell::new(0) };
    /// In a model with one busy thread, the device whose state each driver call must find unlocked.
    static UNLOCKED: Cell<Option<&'static Device>> = const { Cell::new(None) };
}

fn driver_call() {
    let is_locked = UNLOCKED.get().is_some_and(|device| device.state.try_lock().is_none());
    LOCKED_CALLS.set(LOCKED_CALLS.get() + u32::from(is_locked));
}

fn cell(address: u64) -> Rc<UnsafeCell<u8>> {
    MEMORY.with_borrow_mut(|cells| {
        Rc::clone(cells.entry(address).or_insert_with(|| UnsafeCell::new(0xA5).into()))
    })
}

fn read(address: u64) -> u8 {
    // SAFETY: loom fails the test if another thread may be writing.
    cell(address).with(|byte| unsafe { *byte })
}

fn write(address: u64, value: u8) {
    // SAFETY: loom fails the test if another thread may be using the byte.
    cell(address).with_mut(|byte| unsafe { *byte = value });
}

struct Fake(Vec<DeviceInfo>);

enum Work {
    Copy(Transfer),
    /// What the kernel does to the byte that its argument points at.
    Increment(u64),
    Fill(u64, u8),
}

/// The work that is left, and how much has been done.
#[derive(Default)]
struct FakeQueue(Arc<loom::sync::Mutex<(VecDeque<Work>, usize)>>);

impl FakeQueue {
    fn push(&self, work: Work) -> api::Result<()> {
        self.0.lock().unwrap().0.push_back(work);
        Ok(())
    }

    /// A kernel fails if it is given null.
    fn run_until(&self, end: usize) -> api::Result<()> {
        driver_call();
        let (queue, done) = &mut *self.0.lock().unwrap();
        while *done < end {
            match queue.front() {
                None => break,
                Some(Work::Increment(0)) => {
                    return Err(api::Error::new(api::ErrorKind::Failed, "bad"));
                }
                Some(&Work::Increment(address)) => write(address, read(address) + 1),
                Some(&Work::Fill(address, value)) => write(address, value),
                Some(Work::Copy(it)) => {
                    (0..it.bytes).for_each(|at| write(it.destination + at, read(it.source + at)));
                }
            }
            queue.pop_front();
            *done += 1;
        }
        Ok(())
    }
}

struct FakeEvent(FakeQueue, usize);

impl api::Event for FakeEvent {
    fn has_output(&self) -> bool {
        false
    }

    fn poll(&self) -> api::Result<bool> {
        Ok(false)
    }

    fn wait(&self) -> api::Result<()> {
        self.0.run_until(self.1)
    }
}

impl api::Plugin for Fake {
    const NAME: &'static str = "fake";
    type Device = Self;

    fn start(_: Options) -> api::Result<Self> {
        Ok(Self(Vec::new()))
    }

    fn devices(&self) -> &[DeviceInfo] {
        &self.0
    }

    fn open(&self, _: usize) -> api::Result<Self> {
        Ok(Self(Vec::new()))
    }
}

impl api::Device for Fake {
    type Queue = FakeQueue;
    type Image = ();
    type Kernel = ();

    fn allocate(&self, _: MemoryKind, _: u64) -> api::Result<u64> {
        driver_call();
        NEXT_BLOCK.set(NEXT_BLOCK.get() + (1 << 32));
        Ok(NEXT_BLOCK.get())
    }

    unsafe fn free(&self, _: MemoryKind, _: u64) -> api::Result<()> {
        driver_call();
        Ok(())
    }

    fn create_queue(&self) -> api::Result<FakeQueue> {
        driver_call();
        Ok(FakeQueue::default())
    }

    unsafe fn copy(&self, queue: &mut FakeQueue, transfer: &Transfer) -> api::Result<()> {
        queue.push(Work::Copy(*transfer))
    }

    unsafe fn fill(&self, queue: &mut FakeQueue, at: u64, _: u64, value: u8) -> api::Result<()> {
        queue.push(Work::Fill(at, value))
    }

    fn finish(&self, queue: &mut FakeQueue) -> api::Result<()> {
        queue.run_until(usize::MAX)
    }

    fn submit(&self, queue: &mut FakeQueue) -> api::Result<Option<Box<dyn api::Event>>> {
        let (work, done) = &*queue.0.lock().unwrap();
        Ok(Some(Box::new(FakeEvent(FakeQueue(Arc::clone(&queue.0)), done + work.len()))))
    }

    unsafe fn load_image(&self, _: &ImageSource<'_>) -> api::Result<()> {
        Ok(())
    }

    fn find_global(&self, (): &(), _: &str) -> api::Result<Option<Global>> {
        Ok(None)
    }

    fn find_kernel(&self, (): &(), _: &str) -> api::Result<()> {
        Ok(())
    }

    unsafe fn launch(
        &self,
        queue: &mut FakeQueue,
        (): &(),
        launch: &Launch<'_>,
    ) -> api::Result<()> {
        driver_call();
        queue.push(Work::Increment(launch.arguments[0].value))
    }
}

/// One thread of the program.
struct Thread {
    device: &'static Device,
    work: Workspace,
}

impl Thread {
    fn request(&mut self, action: Action, item: MapItem, nowait: bool) -> Request {
        self.work.items = vec![item];
        Request { action, location: Location::default(), nowait }
    }

    fn run(&mut self, request: Request) -> Result<()> {
        // SAFETY: the fake touches no real memory.
        unsafe { executor::run(self.device, &request, &mut self.work) }
    }

    fn data(&mut self, action: Action, array: HostAddr, flags: MapFlags) {
        let request = self.request(action, item(array, 0, flags), false);
        self.run(request).unwrap();
    }

    /// A region that maps a whole array `tofrom`, and increments one byte of it.
    fn region(&mut self, array: HostAddr, byte: u64) {
        let request = self.request(REGION, item(array, byte, TOFROM), false);
        self.run(request).unwrap();
    }

    fn start_nowait(&mut self, array: HostAddr, byte: u64, flags: MapFlags) -> Arc<Suspended> {
        let request = self.request(REGION, item(array, byte, flags), true);
        // SAFETY: the fake touches no real memory.
        let started = unsafe { executor::run_or_suspend(self.device, &request, &mut self.work) };
        started.unwrap().expect("the fake's events never end by themselves")
    }

    fn nowait_region(&mut self, array: HostAddr, byte: u64) {
        finish(&self.start_nowait(array, byte, TOFROM));
    }
}

const REGION: Action = Action::Region {
    id: KERNEL,
    by_address: false,
    geometry: Geometry { trip_count: 0, teams: 0, threads: 0, group_memory: 0, flags: 0 },
};
const TOFROM: MapFlags = MapFlags::TO.union(MapFlags::FROM);

fn item(begin: HostAddr, byte: u64, flags: MapFlags) -> MapItem {
    let (range, base) = (HostRange::new(begin, BYTES), HostAddr(begin.0 + byte));
    MapItem { flags: flags | MapFlags::TARGET_PARAM, range, base, ..MapItem::default() }
}

fn finish(construct: &Suspended) {
    // The copies in, and then the rest.
    (0..2).for_each(|_| construct.free_entries().unwrap());
}

struct Model {
    threads: [fn(&mut Thread); 2],
    /// What the host then holds.
    expected: &'static [(u64, u8)],
    variables: &'static [(&'static str, &'static str)],
}

/// Runs two threads on a fresh device in every order.
fn explore(threads: [fn(&mut Thread); 2], expected: &'static [(u64, u8)]) {
    // With the first, all copies run unlocked and every region is pipelined.
    for capabilities in [Capabilities::empty(), Capabilities::IMMEDIATE_COPIES] {
        Model { threads, expected, variables: &[] }.explore(capabilities);
    }
}

impl Model {
    fn explore(self, capabilities: Capabilities) {
        // It loads libomp, which needs more stack than loom's threads have.
        crate::os::libomp::in_team();
        let Self { threads, expected, variables } = self;
        let lookup = |name: &str| variables.iter().find(|it| it.0 == name).map(|it| it.1.into());
        let settings = &*Box::leak(Box::new(Settings::read(&lookup).unwrap()));
        let info = testing::device("fake", DeviceType::Gpu, capabilities);
        let info = DeviceInfo { total_bytes: 1 << 30, ..info };
        let description = DeviceDescription { number: 0, count: 1, plugin: "fake".into(), info };
        let description = &*Box::leak(Box::new(description));
        let model = move || {
            MEMORY.take();
            expected.iter().for_each(|&(address, _)| write(address, 0));
            let owned = Box::into_raw(Box::new(open(description, settings)));
            // SAFETY: it is freed below, when both threads have ended.
            let device = unsafe { &*owned };
            let start = |body: fn(&mut Thread)| {
                spawn(move || body(&mut Thread { device, work: Workspace::default() }))
            };
            threads.map(start).into_iter().for_each(|thread| thread.join().unwrap());
            UNLOCKED.take();

            assert!(expected.iter().all(|&(address, value)| read(address) == value));
            if device.backlog.drain().is_ok() {
                memory::unlock(device, device.state.lock());
                let state = device.state.lock();
                let live_bytes = state.pool.statistics().live_bytes;
                assert_eq!(
                    (state.table.mappings().len(), live_bytes, state.suspended.len()),
                    (0, 0, 0)
                );
            }
            // SAFETY: nothing refers to it now. Left alone, the devices of all runs would fill memory.
            drop(unsafe { Box::from_raw(owned) });
            MEMORY.take()
        };
        let mut explorer = loom::model::Builder::new();
        explorer.preemption_bound.get_or_insert(PREEMPTIONS);
        explorer.check(move || spawn(move || drop(model())).join().unwrap());
    }
}

fn open(description: &'static DeviceDescription, settings: &'static Settings) -> Device {
    static TABLE: abi::Table = abi::Table::of::<Fake>();
    // SAFETY: the table is ours.
    let plugin = unsafe { client::Plugin::start(&TABLE, Options { memory: MemoryChoice::Auto }) };
    let driver = plugin.unwrap().open(0).unwrap();
    let kind = ImageKind::OpenCl;
    let source =
        ImageSource { kind, bytes: &[], host_address: 0, device_number: 0, device_count: 1 };
    // SAFETY: the plugin is a fake.
    let handle = unsafe { driver.load_image(&source) }.unwrap();
    let library = Library::for_test(KERNEL).into();
    let image = LoadedImage { library, kind, handle, duplicates: Default::default() };
    let device = Device::new(
        description,
        driver,
        settings,
        (crate::mapping::Sharing::new(Reach::Nothing), false),
    );
    let kernel = LoadedKernel::new("test".into(), image.into());
    // As if another thread were waiting, so that no model depends on the clock.
    device.has_brief_waiter.store(true, std::sync::atomic::Ordering::Relaxed);
    device.state.lock().catalog.kernels.insert(KERNEL, kernel.into());
    device
}

fn spawn(body: impl FnOnce() + Send + 'static) -> loom::thread::JoinHandle<()> {
    loom::thread::Builder::new().stack_size(1 << 16).spawn(body).unwrap()
}

const BOTH_WRITES: &[(u64, u8)] = &[(DATA.0, 1), (DATA.0 + 1, 1)];
const OTHER: HostAddr = HostAddr(DATA.0 + 0x2000);
const DEFERRED: &[(&str, &str)] = &[("OMPZC_DEFER_WAITS", "1")];

#[test]
fn two_regions_on_one_array_lose_no_write() {
    explore([|it| it.region(DATA, 0), |it| it.region(DATA, 1)], BOTH_WRITES);
    explore([|it| it.region(DATA, 0), |it| it.nowait_region(DATA, 1)], BOTH_WRITES);
    explore([|it| it.nowait_region(DATA, 0), |it| it.nowait_region(DATA, 1)], BOTH_WRITES);
}

#[test]
fn a_region_meets_another_threads_data_constructs() {
    let keeps_mapped = |it: &mut Thread| {
        it.data(Action::EnterData, DATA, MapFlags::TO);
        it.region(DATA, 1);
        it.data(Action::ExitData, DATA, MapFlags::FROM);
    };
    explore([|it| it.region(DATA, 0), keeps_mapped], BOTH_WRITES);
}

#[test]
fn a_block_is_reused_only_when_its_last_user_is_done() {
    let twice = |it: &mut Thread| (0..2).for_each(|_| it.region(OTHER, 0));
    let expected = &[(DATA.0, 1), (DATA.0 + 1, 0), (OTHER.0, 2), (OTHER.0 + 1, 0)];
    explore([|it| it.nowait_region(DATA, 0), twice], expected);
}

#[test]
fn a_thread_that_needs_the_entries_of_a_suspended_region_resumes_it() {
    let never_polls = |it: &mut Thread| {
        let first = it.start_nowait(DATA, 0, TOFROM);
        it.region(DATA, 1);
        assert!(first.poll().unwrap());
    };
    explore([never_polls, |_| {}], BOTH_WRITES);
}

#[test]
fn regions_that_only_read_an_array_do_not_wait_for_each_others_kernels() {
    let two_at_once = |it: &mut Thread| {
        let regions = [0, 1].map(|byte| it.start_nowait(DATA, byte, MapFlags::TO));
        assert!(!regions[0].poll().unwrap());
        regions.iter().for_each(|region| finish(region));
    };
    let model = Model { threads: [two_at_once, |_| {}], expected: &[(DATA.0, 0)], variables: &[] };
    model.explore(Capabilities::empty());
}

#[test]
fn deferred_work_precedes_other_threads_copies_and_keeps_its_blocks() {
    let defers = |it: &mut Thread| {
        // Nothing is copied, and the block is released while the kernel is still to run.
        let request = it.request(REGION, item(DATA, 0, MapFlags::empty()), false);
        it.run(request).unwrap();
    };
    let threads = [defers, |it: &mut Thread| it.region(OTHER, 0)];
    for capabilities in [Capabilities::empty(), Capabilities::IMMEDIATE_COPIES] {
        let expected = &[(OTHER.0, 1), (OTHER.0 + 1, 0)];
        Model { threads, expected, variables: DEFERRED }.explore(capabilities);
    }
}

#[test]
fn a_late_error_names_its_own_construct() {
    let first_fails = |it: &mut Thread| {
        let mut run = |text: &'static CStr, item| {
            // SAFETY: the text is static.
            let location = unsafe { Location::new(text.as_ptr()) };
            let request = Request { location, ..it.request(REGION, item, false) };
            it.run(request).map_err(|error| error.message(location))
        };
        let good = item(DATA, 0, MapFlags::empty());
        let null = MapItem { flags: MapFlags::TARGET_PARAM, ..MapItem::default() };
        assert_eq!(run(c";a.c;f;1;1;;", null), Ok(()));
        let message =
            run(c";a.c;f;2;1;;", good).and_then(|()| run(c";a.c;f;3;1;;", item(OTHER, 0, TOFROM)));
        assert!(
            message.unwrap_err().starts_with("a.c:1: device 0 (fake): cannot finish its work: bad")
        );
    };
    let model = Model { threads: [first_fails, |_| {}], expected: &[], variables: DEFERRED };
    model.explore(Capabilities::empty());
}

#[test]
fn no_driver_call_that_can_block_is_made_with_the_table_locked() {
    let does_everything = |it: &mut Thread| {
        UNLOCKED.set(Some(it.device));
        it.data(Action::EnterData, DATA, MapFlags::TO);
        it.region(OTHER, 0);
        it.nowait_region(OTHER, 0);
        it.data(Action::ExitData, DATA, MapFlags::FROM);
        let block = memory::allocate(it.device, MemoryKind::Device, 100).unwrap().unwrap();
        // SAFETY: nothing uses it.
        assert!(unsafe { memory::free(it.device, block) }.unwrap());
        assert_eq!(LOCKED_CALLS.take(), 0);
    };
    // Without a pool, every block comes from the driver and goes straight back.
    let variables = &[("LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD", "0"), ("OMPZC_POOL_FILL", "1")];
    let model = Model { threads: [does_everything, |_| {}], expected: &[(OTHER.0, 2)], variables };
    model.explore(Capabilities::empty());
}
