//! Three-way comparison of the host's bytes, the device's, and those they last agreed on.

/// The bytes that a comparison objects to, as offsets into their mapping.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Difference {
    pub first: usize,
    pub last: usize,
    pub count: usize,
}

impl Difference {
    /// Adds one that lies further on.
    pub fn extend(so_far: &mut Option<Self>, next: Option<Self>) {
        *so_far = match (*so_far, next) {
            (Some(it), Some(next)) => {
                Some(Self { first: it.first, count: it.count + next.count, ..next })
            }
            (one, other) => one.or(other),
        };
    }

    /// Where two slices differ, each at most a block long.
    fn between(offset: usize, one: &[u8], other: &[u8]) -> Option<Self> {
        let pairs = || one.iter().zip(other);
        Some(Self {
            first: offset + pairs().position(|(one, other)| one != other)?,
            last: offset + pairs().rposition(|(one, other)| one != other)?,
            // A narrow sum vectorises well, and a block cannot overflow it.
            count: pairs().map(|(one, other)| u16::from(one != other)).sum::<u16>().into(),
        })
    }
}

/// Equal blocks of this size are passed over at the speed of `memcmp`.
const BLOCK: usize = 4096;
/// A new value often shares some bytes with the old one, so a change to any byte of an aligned word
/// counts as a write of all of it.
const WORD: usize = 8;

/// What the host has changed and the device lacks. Where the program has brought both sides to the
/// same new value by itself, as with `omp_target_memcpy`, that becomes the agreed one.
pub fn newer_on_host(
    offset: usize,
    host: &[u8],
    agreed: &mut [u8],
    device: &[u8],
) -> Option<Difference> {
    let mut found = None;
    let blocks = host.chunks(BLOCK).zip(agreed.chunks_mut(BLOCK)).zip(device.chunks(BLOCK));
    for (index, ((host, agreed), device)) in blocks.enumerate() {
        if host == agreed {
            continue;
        }
        for ((host, agreed), device) in host.iter().zip(&mut *agreed).zip(device) {
            *agreed = if host == device { *host } else { *agreed };
        }
        Difference::extend(&mut found, Difference::between(offset + index * BLOCK, host, agreed));
    }
    found
}

/// What the device has changed and the host has not written since. `address` is that of `host`.
pub fn newer_on_device(
    (offset, address): (usize, u64),
    host: &[u8],
    agreed: &[u8],
    device: &[u8],
) -> Option<Difference> {
    let (mut found, mut at) = (None, 0);
    let part_end =
        |at: usize, size: usize| host.len().min(at + size - (address as usize + at) % size);
    while at < host.len() {
        let block_end = part_end(at, BLOCK);
        if device[at..block_end] == agreed[at..block_end] {
            at = block_end;
        }
        let size = if host[at..block_end] == agreed[at..block_end] { BLOCK } else { WORD };
        while at < block_end {
            let end = part_end(at, size);
            if host[at..end] == agreed[at..end] {
                let next = Difference::between(offset + at, &device[at..end], &agreed[at..end]);
                Difference::extend(&mut found, next);
            }
            at = end;
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    const BYTES: usize = 2 * BLOCK + 100;

    fn written(writes: &[(usize, u8)]) -> Vec<u8> {
        let mut bytes = vec![0; BYTES];
        writes.iter().for_each(|&(at, value)| bytes[at] = value);
        bytes
    }

    fn hull(places: Vec<usize>) -> Option<Difference> {
        Some(Difference {
            first: *places.first()? + 7,
            last: *places.last()? + 7,
            count: places.len(),
        })
    }

    proptest! {
        #![proptest_config(crate::base::testing::seeded(200))]
        #[test]
        fn blocks_and_words_give_what_a_plain_loop_gives(
            writes in prop::array::uniform2(prop::collection::vec(
                (prop_oneof![0..20usize, BLOCK - 12..BLOCK + 12, BYTES - 9..BYTES], 1..3u8), 0..8)),
            address in 0..2 * BLOCK,
        ) {
            let (host, device, mut agreed) = (written(&writes[0]), written(&writes[1]), written(&[]));
            let host_wrote_word = |at: usize| {
                writes[0].iter().any(|&(other, _)| (address + other) / WORD == (address + at) / WORD)
            };
            let expected = (0..BYTES).filter(|&at| device[at] != 0 && !host_wrote_word(at));
            let found = newer_on_device((7, address as u64), &host, &agreed, &device);
            prop_assert_eq!(found, hull(expected.collect()));
            let expected = (0..BYTES).filter(|&at| host[at] != 0 && host[at] != device[at]);
            prop_assert_eq!(newer_on_host(7, &host, &mut agreed, &device), hull(expected.collect()));
        }
    }
}
