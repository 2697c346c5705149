//! Loads an opencl image: gives its globals their initial values, and runs its constructors.

use super::image::SourceImage;
use super::launch::SourceKernel;
use crate::discovery::Found;
use crate::memory::Memory;
use crate::queue::Queue;
use ompzc_loader::opencl_image::{DEVICE_COUNT, DEVICE_NUMBER, MAX_TEAMS};
use ompzc_plugin_api::{Direction, Geometry, ImageSource, Launch, Result, Transfer};
use std::sync::Arc;

pub fn load(
    found: &Found,
    memory: &Arc<Memory>,
    source: &ImageSource<'_>,
) -> Result<Arc<SourceImage>> {
    let image = Arc::new(SourceImage::new(found, memory, source.bytes)?);
    let mut queue = Queue::new(memory);
    let initial = initial_globals(&image, source);
    // SAFETY: `initial` outlives the wait below, which happens on every path.
    let started = unsafe { initialise(&image, memory, &mut queue, &initial) };
    started.and(queue.finish())?;
    Ok(image)
}

fn initial_globals(image: &SourceImage, source: &ImageSource<'_>) -> Vec<u8> {
    let mut bytes = image.tables.globals.relocated(image.globals_address);
    for (name, value) in [
        (DEVICE_NUMBER, source.device_number.to_le_bytes()),
        (DEVICE_COUNT, source.device_count.to_le_bytes()),
        (MAX_TEAMS, (image.settings.teams.unwrap_or(0) as i32).to_le_bytes()),
    ] {
        if let Some(variable) = image.tables.globals.variable(name).filter(|it| it.bytes == 4) {
            let at = variable.offset as usize;
            bytes.resize(bytes.len().max(at + 4), 0);
            bytes[at..at + 4].copy_from_slice(&value);
        }
    }
    bytes
}

/// # Safety
/// `initial` stays valid until the queue is finished.
unsafe fn initialise(
    image: &Arc<SourceImage>,
    memory: &Memory,
    queue: &mut Queue,
    initial: &[u8],
) -> Result<()> {
    let (destination, bytes) = (image.globals_address, initial.len() as u64);
    let (source, blank) = (initial.as_ptr() as u64, image.tables.globals.bytes - bytes);
    let transfer = Transfer { direction: Direction::HostToDevice, destination, source, bytes };
    // SAFETY: the caller keeps `initial`, and decoding checked that its bytes fit the block.
    unsafe { memory.copy(queue.commands(), &transfer) }?;
    // SAFETY: this is the rest of the block.
    unsafe { memory.fill(queue.commands(), destination + bytes, blank, 0) }?;
    let Some(constructor) = SourceKernel::constructor(image) else { return Ok(()) };
    let launch = Launch { arguments: &[], geometry: Geometry { teams: -1, ..Geometry::default() } };
    // SAFETY: there are no arguments, and the driver keeps a kernel until it has run.
    unsafe { constructor.launch(memory, queue, &launch) }
}
