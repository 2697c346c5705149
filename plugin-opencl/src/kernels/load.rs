//! Loads an opencl image: gives its globals their initial values, and runs its constructors.

use super::image::SourceImage;
use super::launch::{Place, SourceKernel};
use crate::discovery::Found;
use crate::memory::Memory;
use crate::queue::Queue;
use ompzc_loader::opencl_image::heap::{self, Heap};
use ompzc_loader::opencl_image::{
    CLOCK_ORIGIN, CLOCK_PERIOD, DEVICE_COUNT, DEVICE_NUMBER, MAX_TEAMS,
};
use ompzc_plugin_api::{Direction, ImageSource, Result, Transfer};
use std::sync::Arc;
use std::time::{Duration, Instant};

const CLOCK_INTERVAL: Duration = Duration::from_millis(50);
const CLOCK_READINGS: usize = 8;

pub fn load(
    found: &Found,
    memory: &Arc<Memory>,
    source: &ImageSource<'_>,
) -> Result<Arc<SourceImage>> {
    let image = Arc::new(SourceImage::new(found, memory, source.bytes)?);
    let mut loader = Loader { image: &image, memory, queue: Queue::new(memory) };
    loader.run(source).and(loader.queue.finish())?;
    Ok(image)
}

struct Loader<'a> {
    image: &'a Arc<SourceImage>,
    memory: &'a Memory,
    queue: Queue,
}

impl Loader<'_> {
    fn run(&mut self, source: &ImageSource<'_>) -> Result<()> {
        let (image, globals) = (self.image, &self.image.tables.globals);
        let mut initial = initial_globals(image, source);
        let (start, end) =
            (initial.len() as u64, globals.bytes + image.heap.map_or(0, Heap::granules_at));
        // SAFETY: decoding checked that the initial bytes fit the block, and this is more of it.
        unsafe {
            self.memory.fill(self.queue.commands(), image.globals_address + start, end - start, 0)
        }?;
        self.exchange(Direction::HostToDevice, 0, &mut initial)?;
        if let Some(Heap { words }) = image.heap {
            self.exchange(
                Direction::HostToDevice,
                globals.bytes + heap::WORDS_AT,
                &mut words.to_le_bytes(),
            )?;
        }
        self.time_clock()?;
        let constructor = SourceKernel::new(image, Place::Constructor);
        constructor.map_or(Ok(()), |it| it.launch_alone(self.memory, &mut self.queue))
    }

    /// Copies to or from an offset in the globals, and waits.
    fn exchange(&mut self, direction: Direction, offset: u64, bytes: &mut [u8]) -> Result<()> {
        let (mut source, mut destination) =
            (bytes.as_mut_ptr() as u64, self.image.globals_address + offset);
        if direction == Direction::DeviceToHost {
            std::mem::swap(&mut source, &mut destination);
        }
        let transfer = Transfer { direction, destination, source, bytes: bytes.len() as u64 };
        // SAFETY: callers name a part of the block, and the wait happens on every path.
        unsafe { self.memory.copy(self.queue.commands(), &transfer) }.and(self.queue.finish())
    }

    /// No driver says how fast its clock runs, so it is timed against the host's.
    fn time_clock(&mut self) -> Result<()> {
        let variable = |name| {
            self.image.tables.globals.variable(name).filter(|it| it.bytes == 8).map(|it| it.offset)
        };
        let reader = SourceKernel::new(self.image, Place::ClockReader);
        let Some((reader, (origin, period))) =
            reader.zip(variable(CLOCK_ORIGIN).zip(variable(CLOCK_PERIOD)))
        else {
            return Ok(());
        };
        let (start, first) = self.read_clock(&reader, origin)?;
        std::thread::sleep(CLOCK_INTERVAL);
        let (end, last) = self.read_clock(&reader, origin)?;
        if last <= first {
            return Ok(());
        }
        let seconds = *self
            .image
            .seconds_per_tick
            .get_or_init(|| (end - start).as_secs_f64() / (last - first) as f64);
        self.exchange(Direction::HostToDevice, period, &mut seconds.to_le_bytes())
    }

    /// The host's time and the device's ticks, from the quickest of several launches.
    fn read_clock(&mut self, reader: &SourceKernel, offset: u64) -> Result<(Instant, u64)> {
        let mut readings = Vec::new();
        for _ in 0..CLOCK_READINGS {
            let (start, mut ticks) = (Instant::now(), [0; 8]);
            reader.launch_alone(self.memory, &mut self.queue).and(self.queue.finish())?;
            let taken = start.elapsed();
            self.exchange(Direction::DeviceToHost, offset, &mut ticks)?;
            readings.push((taken, (start + taken / 2, u64::from_le_bytes(ticks))));
        }
        Ok(readings.into_iter().min().expect("there are several").1)
    }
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
