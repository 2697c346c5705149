//! Finds which kernels write a mapping, from the device's bytes before and after a launch.
//!
//! That works for any image, and however the kernel comes by the pointer. It costs two passes over
//! the data, so a kernel is watched ever more rarely, and no more once it has been seen to write.

use super::shadow::Shadow;
use crate::base::address::{HostAddr, HostRange};
use crate::base::error::Result;
use crate::trace::event::Memories;
use crate::trace::output::thread_number;
use hashbrown::HashMap;
use std::collections::BTreeMap;

const ALWAYS_WATCHED_LAUNCHES: u64 = 4;
/// Past this many pairs of a kernel and a range they start afresh, which bounds the memory.
const PAIRS_KEPT: usize = 100_000;

#[derive(Default)]
struct History {
    launches: u64,
    writes: bool,
}

struct Watch {
    line: String,
    range: HostRange,
    digest: u64,
    thread: u32,
}

#[derive(Default)]
pub struct Writers {
    histories: HashMap<(String, HostRange), History>,
    /// By the start of the mapping. Of two kernels that run at once, the later has the watch.
    watches: HashMap<HostAddr, Watch>,
    buffer: Vec<u8>,
}

impl Writers {
    /// For each mapping that the kernel at `line` can reach.
    pub fn before_launch(
        &mut self,
        shadow: &mut Shadow,
        line: &str,
        memories: &mut dyn Memories,
    ) -> Result<()> {
        // Such a mapping lasts for this one kernel.
        if shadow.agreed.is_none() {
            shadow.written_at = Some(line.into());
            return Ok(());
        }
        if self.histories.len() >= PAIRS_KEPT {
            self.histories.clear();
        }
        let range = shadow.host;
        self.watches.remove(&range.begin);
        let History { launches, writes } = self.histories.entry((line.into(), range)).or_default();
        *launches += 1;
        if *writes {
            shadow.written_at = Some(line.into());
        } else if *launches <= ALWAYS_WATCHED_LAUNCHES || launches.is_power_of_two() {
            let (digest, thread) = (shadow.digest(&mut self.buffer, memories)?, thread_number());
            self.watches.insert(range.begin, Watch { line: line.into(), range, digest, thread });
        }
        Ok(())
    }

    /// At a thread's next checkpoint, its kernel has ended.
    pub fn after_launch(
        &mut self,
        all: &mut BTreeMap<HostAddr, Shadow>,
        memories: &mut dyn Memories,
    ) -> Result<()> {
        for (begin, watch) in self.watches.extract_if(|_, it| it.thread == thread_number()) {
            if let Some(shadow) = all.get_mut(&begin).filter(|it| it.host == watch.range)
                && shadow.digest(&mut self.buffer, memories)? != watch.digest
            {
                shadow.written_at = Some(watch.line.clone());
                self.histories.entry((watch.line, watch.range)).or_default().writes = true;
            }
        }
        Ok(())
    }
}
