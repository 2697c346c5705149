//! What the checker knows of one mapping.

use super::compare::{self, Difference};
use super::scratch::HostUse;
use super::sites::Site;
use crate::base::address::{DeviceAddr, HostAddr, HostRange};
use crate::base::error::Result;
use crate::base::source::Name;
use crate::mapping::Mapping;
use crate::trace::event::Memories;
use hashbrown::HashMap;
use ompzc_report::check::{Hazard, HazardKind};
use std::collections::BTreeMap;
use std::ops::Range;

/// The device's bytes are read this many at a time, so that they are compared from the cache.
const CHUNK_BYTES: usize = 256 << 10;
const POINTER_BYTES: usize = crate::base::address::POINTER_BYTES as usize;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Host,
    Device,
}

pub struct Shadow {
    pub host: HostRange,
    pub device: DeviceAddr,
    /// What an attached pointer to it holds, which for a section may lie outside it.
    pub device_base: DeviceAddr,
    name: Option<String>,
    /// A struct's mapping has no name, but the members that were listed have.
    members: HashMap<HostRange, String>,
    mapped_at: Option<String>,
    pub kernel_at: Option<String>,
    pub written_at: Option<String>,
    pub host_use: HostUse,
    /// What both sides last held. `None` while the host's own bytes are still that.
    pub agreed: Option<Vec<u8>>,
    /// The attached pointers in it, which differ by design, and the start of each one's target.
    pub pointers: BTreeMap<usize, Option<HostAddr>>,
    /// Host writes that were reported at a kernel, and need no second finding when they are lost.
    pub unsent: Option<Difference>,
    /// The plan being carried out copies all of it, so the two sides are equal.
    pub in_step: bool,
    /// Found at exit. It stands unless a destructor still copies the data.
    pub leftover: Option<Hazard>,
}

impl Shadow {
    pub fn new(entry: &Mapping) -> Self {
        Self {
            host: entry.host,
            device: entry.device,
            device_base: entry.device_address(entry.base),
            name: entry.name.expression(),
            members: HashMap::new(),
            mapped_at: entry.location.file_line(),
            kernel_at: None,
            written_at: None,
            host_use: HostUse::default(),
            agreed: None,
            pointers: BTreeMap::new(),
            unsent: None,
            in_step: false,
            leftover: None,
        }
    }

    pub fn note_member(&mut self, range: HostRange, name: Name) {
        if self.name.is_none() && self.host.contains(range) {
            self.members.extend(name.expression().map(|name| (range, name)));
        }
    }

    /// The offsets of the part of `range` that lies in it.
    pub fn offsets(&self, range: HostRange) -> Range<usize> {
        let part = self.host.intersection(range);
        let start = (part.begin.0 - self.host.begin.0) as usize;
        start..start + part.bytes() as usize
    }

    /// Keeps the host's bytes as the agreed ones, if they are not kept yet.
    pub fn snapshot(&mut self, spare: &mut Vec<Vec<u8>>, memories: &dyn Memories) {
        if let Some(host) = memories.host(self.host).filter(|_| self.agreed.is_none()) {
            let fits =
                |buffer: &Vec<u8>| (host.len()..=2 * host.len()).contains(&buffer.capacity());
            let buffer = spare.iter().position(fits).map(|index| spare.remove(index));
            let agreed = self.agreed.insert(buffer.unwrap_or_default());
            agreed.clear();
            agreed.extend_from_slice(host);
        }
    }

    /// After a copy either way.
    pub fn agree_on(&mut self, range: HostRange, memories: &dyn Memories) {
        let offsets = self.offsets(range);
        self.leftover = None;
        self.unsent.take_if(|it| offsets.contains(&it.first) && offsets.contains(&it.last));
        if let Some(agreed) = &mut self.agreed
            && let Some(host) = memories.host(range)
        {
            agreed[offsets].copy_from_slice(host);
        }
    }

    /// The bytes of `range` that `side` has written and the other side has not got.
    pub fn newer_on(
        &mut self,
        side: Side,
        range: HostRange,
        buffer: &mut Vec<u8>,
        memories: &mut dyn Memories,
    ) -> Result<Option<Difference>> {
        let (mut found, unwritten) = (None, side == Side::Host && self.agreed.is_none());
        let Some(whole) = (!unwritten).then(|| memories.host(self.host)).flatten() else {
            return Ok(None);
        };
        buffer.resize(CHUNK_BYTES, 0);
        for chunk in self.chunks(range) {
            let (offset, host) = (chunk.start, &whole[chunk.clone()]);
            let agreed = self.agreed.as_mut().map(|agreed| &mut agreed[chunk]);
            if side == Side::Host && agreed.as_deref() == Some(host) {
                continue;
            }
            let device = &mut buffer[..host.len()];
            memories.read_device(self.device.plus(offset as u64), device)?;
            let next = match (side, agreed) {
                (Side::Host, Some(agreed)) => compare::newer_on_host(offset, host, agreed, device),
                (_, agreed) => {
                    let place = (offset, self.host.begin.0 + offset as u64);
                    compare::newer_on_device(place, host, agreed.as_deref().unwrap_or(host), device)
                }
            };
            Difference::extend(&mut found, next);
        }
        Ok(found)
    }

    /// Of the device's bytes.
    pub fn digest(&self, buffer: &mut Vec<u8>, memories: &mut dyn Memories) -> Result<u64> {
        buffer.resize(CHUNK_BYTES, 0);
        self.chunks(self.host).into_iter().try_fold(0, |so_far, chunk| {
            let bytes = &mut buffer[..chunk.len()];
            memories.read_device(self.device.plus(chunk.start as u64), bytes)?;
            Ok(xxhash_rust::xxh3::xxh3_64_with_seed(bytes, so_far))
        })
    }

    /// Whether the host has left it alone, as it does a work array.
    pub fn looks_like_scratch(&self, memories: &dyn Memories) -> bool {
        let sides = self.agreed.as_deref().zip(memories.host(self.host));
        self.host_use.is_scratch() && sides.is_none_or(|(agreed, host)| agreed == host)
    }

    /// The offsets of `range` less the attached pointers, in parts that fit the buffer.
    fn chunks(&self, range: HostRange) -> Vec<Range<usize>> {
        let (Range { mut start, end }, mut chunks) = (self.offsets(range), Vec::new());
        let pointers = self.pointers.range(start.saturating_sub(POINTER_BYTES - 1)..end);
        for stop in pointers.map(|(&at, _)| at).chain([end]) {
            while start < stop {
                // Chunks end at aligned addresses, so that no word is split.
                let room = CHUNK_BYTES - (self.host.begin.0 as usize + start) % POINTER_BYTES;
                chunks.push(start..stop.min(start + room));
                start += room;
            }
            start = stop + POINTER_BYTES;
        }
        chunks
    }

    pub fn hazard(&self, kind: HazardKind, device: u32, site: &Site, bytes: Difference) -> Hazard {
        let address = |offset: usize| HostAddr(self.host.begin.0 + offset as u64);
        let holders = self.members.iter().filter(|(range, _)| range.holds(address(bytes.first)));
        let member = holders.min_by_key(|(range, name)| (range.bytes(), *name));
        let (named, name) =
            member.map_or((self.host, self.name.clone()), |it| (*it.0, Some(it.1.clone())));
        let is_of_device =
            matches!(kind, HazardKind::DiscardedDeviceWrite | HazardKind::OverwrittenDeviceWrite);
        Hazard {
            kind,
            device,
            name,
            location: [&site.line, &self.written_at, &self.mapped_at]
                .into_iter()
                .find_map(Clone::clone),
            construct: site.construct,
            at_exit: false,
            mapped_at: self.mapped_at.clone(),
            kernel_at: self.kernel_at.clone(),
            written_at: self.written_at.clone().filter(|_| is_of_device),
            looks_like_scratch: false,
            mapped_bytes: named.bytes(),
            first_byte: address(bytes.first).0 - named.begin.0,
            last_byte: address(bytes.last).0 - named.begin.0,
            differing_bytes: bytes.count as u64,
        }
    }
}
