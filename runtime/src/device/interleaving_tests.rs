//! The real device layer, table and pool, under the interleavings of two threads.
//!
//! The device is a fake that does its work only when a queue is finished. Each byte of its memory and
//! of the host's is a loom cell, so that two unordered accesses to one are an error, whatever they read.

use super::{Device, Identity, Region, Workspace};
use crate::address::{HostAddr, HostRange};
use crate::mapping::{MapFlags, MapItem};
use crate::observe::Construct;
use crate::settings::Settings;
use crate::source::Site;
use loom::cell::UnsafeCell;
use loom::sync::atomic::{AtomicUsize, Ordering};
use ompzc_plugin_api::{
    self as api, Capabilities, DeviceInfo, DeviceType, Geometry, Global, ImageKind, ImageSource,
    Launch, MemoryChoice, MemoryKind, Options, Transfer, abi, client,
};
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

const DATA: HostAddr = HostAddr(0x1000);
const KERNEL: HostAddr = HostAddr(0x2000);
const BYTES: u64 = 2;
/// With no bound the tests take minutes. `LOOM_MAX_PREEMPTIONS` sets another.
const PREEMPTIONS: usize = 3;

// loom runs all of a model's threads on one real thread, so these belong to one model.
thread_local! {
    static MEMORY: RefCell<HashMap<u64, Rc<UnsafeCell<u8>>>> = RefCell::default();
    /// Work on it is a point at which loom may switch threads. Being relaxed, it orders nothing.
    static SWITCH: RefCell<Option<Rc<AtomicUsize>>> = RefCell::default();
    static NEXT_BLOCK: Cell<u64> = const { Cell::new(0) };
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
    // SAFETY: as for `read`.
    cell(address).with_mut(|byte| unsafe { *byte = value });
}

struct Fake(Vec<DeviceInfo>);

enum Work {
    Copy(Transfer),
    /// What the kernel does to the byte that its argument points at.
    Increment(u64),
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
    type Queue = Vec<Work>;
    type Image = ();
    type Kernel = ();

    fn allocate(&self, _: MemoryKind, _: u64) -> api::Result<u64> {
        NEXT_BLOCK.set(NEXT_BLOCK.get() + (1 << 32));
        Ok(NEXT_BLOCK.get())
    }

    unsafe fn free(&self, _: MemoryKind, _: u64) -> api::Result<()> {
        Ok(())
    }

    fn create_queue(&self) -> api::Result<Vec<Work>> {
        Ok(Vec::new())
    }

    unsafe fn copy(&self, queue: &mut Vec<Work>, transfer: &Transfer) -> api::Result<()> {
        queue.push(Work::Copy(*transfer));
        Ok(())
    }

    unsafe fn fill(&self, _: &mut Vec<Work>, _: u64, _: u64, _: u8) -> api::Result<()> {
        unreachable!("the debug fill is off")
    }

    fn finish(&self, queue: &mut Vec<Work>) -> api::Result<()> {
        for work in queue.drain(..) {
            SWITCH.with_borrow(Clone::clone).unwrap().fetch_add(1, Ordering::Relaxed);
            match work {
                Work::Copy(it) => {
                    (0..it.bytes).for_each(|at| write(it.destination + at, read(it.source + at)))
                }
                Work::Increment(address) => write(address, read(address) + 1),
            }
        }
        Ok(())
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
        queue: &mut Vec<Work>,
        (): &(),
        launch: &Launch<'_>,
    ) -> api::Result<()> {
        queue.push(Work::Increment(launch.arguments[0].value));
        Ok(())
    }
}

/// One thread of the program.
struct Thread {
    device: &'static Device,
    work: Workspace,
}

impl Thread {
    fn set_item(&mut self, begin: HostAddr, byte: u64, flags: MapFlags) {
        let (range, base) = (HostRange::new(begin, BYTES), HostAddr(begin.0 + byte));
        self.work.items = vec![MapItem { flags, range, base, ..MapItem::default() }];
    }

    fn data(&mut self, construct: Construct, flags: MapFlags) {
        self.set_item(DATA, 0, flags);
        // SAFETY: the fake touches no real memory.
        unsafe { self.device.run_data(construct, Site::default(), &mut self.work) }.unwrap();
    }

    /// A region that maps a whole array `tofrom`, and increments one byte of it.
    fn region(&mut self, array: HostAddr, byte: u64, nowait: bool) {
        self.set_item(array, byte, MapFlags::TO | MapFlags::FROM | MapFlags::TARGET_PARAM);
        let region =
            Region { id: KERNEL, geometry: Geometry::default(), nowait, site: Site::default() };
        // SAFETY: as for `data`.
        unsafe { self.device.run_region(&region, &mut self.work) }.unwrap();
    }
}

/// Runs two threads on a fresh device in every order, and then expects these bytes on the host.
fn explore(threads: [fn(&mut Thread); 2], expected: &'static [(u64, u8)]) {
    static TABLE: abi::Table = abi::Table::of::<Fake>();
    // It loads libomp, which needs more stack than loom's threads have.
    crate::libomp::in_team();
    let settings = &*Box::leak(Box::new(Settings::read(&|_| None).unwrap()));
    // With the first, copies run unlocked and regions queue their copies out early.
    for capabilities in [Capabilities::empty(), Capabilities::IMMEDIATE_COPIES] {
        let info = DeviceInfo {
            total_bytes: 1 << 30,
            ..crate::policy::tests::device("fake", DeviceType::Gpu, capabilities)
        };
        let identity =
            &*Box::leak(Box::new(Identity { number: 0, count: 1, plugin: "fake".into(), info }));
        let model = move || {
            MEMORY.take();
            SWITCH.set(Some(AtomicUsize::new(0).into()));
            expected.iter().for_each(|&(address, _)| write(address, 0));
            // SAFETY: the table is ours.
            let plugin =
                unsafe { client::Plugin::start(&TABLE, Options { memory: MemoryChoice::Auto }) }
                    .unwrap();
            let owned =
                Box::into_raw(Box::new(Device::open(identity, &plugin, 0, settings).unwrap()));
            // SAFETY: it is freed below, when both threads have ended.
            let device = unsafe { &*owned };
            device.add_kernel_for_test(KERNEL, ImageKind::OpenCl);
            let start = |body: fn(&mut Thread)| {
                spawn(move || body(&mut Thread { device, work: Workspace::default() }))
            };
            threads.map(start).into_iter().for_each(|thread| thread.join().unwrap());

            assert!(expected.iter().all(|&(address, value)| read(address) == value));
            let state = device.state.lock();
            assert_eq!(
                (state.table.mappings().len(), state.memory.pool.statistics().live_bytes),
                (0, 0)
            );
            drop(state);
            // SAFETY: nothing refers to it now. Left alone, the devices of all runs would fill memory.
            drop(unsafe { Box::from_raw(owned) });
            (MEMORY.take(), SWITCH.take())
        };
        let mut explorer = loom::model::Builder::new();
        explorer.preemption_bound.get_or_insert(PREEMPTIONS);
        explorer.check(move || spawn(move || drop(model())).join().unwrap());
    }
}

fn spawn(body: impl FnOnce() + Send + 'static) -> loom::thread::JoinHandle<()> {
    loom::thread::Builder::new().stack_size(1 << 16).spawn(body).unwrap()
}

const BOTH_WRITES: &[(u64, u8)] = &[(DATA.0, 1), (DATA.0 + 1, 1)];

#[test]
fn two_regions_on_one_array_lose_no_write() {
    explore([|it| it.region(DATA, 0, false), |it| it.region(DATA, 1, false)], BOTH_WRITES);
    explore([|it| it.region(DATA, 0, false), |it| it.region(DATA, 1, true)], BOTH_WRITES);
    explore([|it| it.region(DATA, 0, true), |it| it.region(DATA, 1, true)], BOTH_WRITES);
}

#[test]
fn a_region_meets_another_threads_data_constructs() {
    let keeps_mapped = |it: &mut Thread| {
        it.data(Construct::EnterData, MapFlags::TO);
        it.region(DATA, 1, false);
        it.data(Construct::ExitData, MapFlags::FROM);
    };
    explore([|it| it.region(DATA, 0, false), keeps_mapped], BOTH_WRITES);
}

#[test]
fn a_block_is_reused_only_when_its_last_user_is_done() {
    const OTHER: HostAddr = HostAddr(DATA.0 + 0x2000);
    let twice = |it: &mut Thread| (0..2).for_each(|_| it.region(OTHER, 0, false));
    explore(
        [|it| it.region(DATA, 0, true), twice],
        &[(DATA.0, 1), (DATA.0 + 1, 0), (OTHER.0, 2), (OTHER.0 + 1, 0)],
    );
}
