//! The built-in host device, which needs no driver: `malloc`, `memcpy` and native images.

use ompzc_native::{Namespace, NativeImage, NativeKernel, heap};
use ompzc_plugin_api::abi::Table;
use ompzc_plugin_api::{
    Capabilities, Device, DeviceInfo, DeviceType, Global, ImageSource, Launch, MemoryKind, Options,
    Plugin, Result, Transfer,
};

pub static TABLE: Table = Table::of::<Host>();

struct Host([DeviceInfo; 1]);

impl Plugin for Host {
    const NAME: &'static str = "host";
    type Device = HostDevice;

    fn start(_: Options) -> Result<Self> {
        let mut capabilities = Capabilities::REACHES_HOST_MEMORY
            | Capabilities::SHARES_HOST_RAM
            | Capabilities::HOST_VISIBLE_MEMORY
            | Capabilities::IMMEDIATE_COPIES;
        capabilities.set(Capabilities::NATIVE_IMAGES, ompzc_native::SUPPORTED);
        Ok(Self([DeviceInfo {
            name: "host".into(),
            vendor: "ompzc".into(),
            driver: "built in".into(),
            device_type: DeviceType::Cpu,
            capabilities,
            memory: "malloc".into(),
            memory_notes: String::new(),
            reach_reason: "it executes inside the process".into(),
            total_bytes: heap::ram_bytes(),
        }]))
    }

    fn devices(&self) -> &[DeviceInfo] {
        &self.0
    }

    fn open(&self, _index: usize) -> Result<HostDevice> {
        Ok(HostDevice(Namespace::default()))
    }
}

struct HostDevice(Namespace);

impl Device for HostDevice {
    /// All work is done at once.
    type Queue = ();
    type Image = NativeImage;
    type Kernel = NativeKernel;

    fn allocate(&self, _: MemoryKind, bytes: u64) -> Result<u64> {
        heap::allocate(bytes)
    }

    unsafe fn free(&self, _: MemoryKind, address: u64) -> Result<()> {
        // SAFETY: the caller promises that `allocate` gave the block, and that it is idle.
        unsafe { heap::free(address) };
        Ok(())
    }

    fn create_queue(&self) -> Result<()> {
        Ok(())
    }

    unsafe fn copy(&self, (): &mut (), transfer: &Transfer) -> Result<()> {
        let (from, to) = (transfer.source as *const u8, transfer.destination as *mut u8);
        // SAFETY: the caller promises that both ranges are valid and disjoint.
        unsafe { std::ptr::copy_nonoverlapping(from, to, transfer.bytes as usize) };
        Ok(())
    }

    unsafe fn fill(&self, (): &mut (), address: u64, bytes: u64, value: u8) -> Result<()> {
        // SAFETY: the caller promises that the range is this device's memory.
        unsafe { std::ptr::write_bytes(address as *mut u8, value, bytes as usize) };
        Ok(())
    }

    fn finish(&self, (): &mut ()) -> Result<()> {
        Ok(())
    }

    unsafe fn load_image(&self, source: &ImageSource<'_>) -> Result<NativeImage> {
        // SAFETY: the caller promises that the image's code is trusted.
        unsafe { self.0.load(source) }
    }

    fn find_global(&self, image: &NativeImage, name: &str) -> Result<Option<Global>> {
        Ok(image.global(name))
    }

    fn find_kernel(&self, image: &NativeImage, name: &str) -> Result<NativeKernel> {
        image.kernel(name)
    }

    unsafe fn launch(&self, (): &mut (), kernel: &NativeKernel, launch: &Launch<'_>) -> Result<()> {
        // SAFETY: the caller promises the arguments that the kernel was compiled for.
        unsafe { kernel.call(launch) };
        Ok(())
    }
}
