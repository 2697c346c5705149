//! A queue's unfinished copies to the device. Their sources show what the device will hold, which
//! saves a wait when the host needs a few of those bytes.

#![forbid(unsafe_code)]

use ompzc_plugin_api::Transfer;

#[derive(Default)]
pub struct Uploads {
    copies: Vec<Transfer>,
    /// Unfinished commands of every kind.
    commands: usize,
}

/// What a queue's unfinished commands do to a range of device memory.
#[derive(Debug, PartialEq, Eq)]
pub enum Effect {
    Untouched,
    /// The bytes will be those at this host address.
    CopiedFrom(u64),
    Unknown,
}

impl Uploads {
    pub fn note_command(&mut self) {
        self.commands += 1;
    }

    /// A copy that was made at once, or behind other work, is of no use here.
    pub fn note_upload(&mut self, transfer: &Transfer) {
        if self.commands == self.copies.len() + 1 {
            self.copies.push(*transfer);
        }
    }

    /// The copies so far count as any other command from now on.
    pub fn forget_sources(&mut self) {
        self.copies.clear();
    }

    pub fn clear(&mut self) {
        self.copies.clear();
        self.commands = 0;
    }

    pub fn effect_on(&self, start: u64, end: u64) -> Effect {
        // Other work may write either end of a copy.
        if self.commands != self.copies.len() {
            return Effect::Unknown;
        }
        let end_of = |copy: &Transfer| copy.destination + copy.bytes;
        match self.copies.iter().rfind(|copy| copy.destination < end && start < end_of(copy)) {
            None => Effect::Untouched,
            Some(copy) if copy.destination <= start && end <= end_of(copy) => {
                Effect::CopiedFrom(copy.source + (start - copy.destination))
            }
            Some(_) => Effect::Unknown,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use ompzc_plugin_api::Direction;

    fn upload(uploads: &mut Uploads, destination: u64, source: u64, bytes: u64) {
        let direction = Direction::HostToDevice;
        uploads.note_command();
        uploads.note_upload(&Transfer { direction, destination, source, bytes });
    }

    #[test]
    fn the_last_copy_over_a_range_decides_its_bytes() {
        let mut uploads = Uploads::default();
        upload(&mut uploads, 100, 1000, 64);
        upload(&mut uploads, 108, 2000, 8);
        let effect = |start| uploads.effect_on(start, start + 4);
        assert_eq!([104, 112].map(effect), [Effect::CopiedFrom(1004), Effect::CopiedFrom(2004)]);
        assert_eq!([96, 164].map(effect), [Effect::Untouched, Effect::Untouched]);
        assert_eq!([106, 162].map(effect), [Effect::Unknown, Effect::Unknown]);
    }

    #[test]
    fn other_work_or_a_flush_hides_the_uploads_until_the_queue_is_finished() {
        for hide in [Uploads::note_command, Uploads::forget_sources] {
            let mut uploads = Uploads::default();
            upload(&mut uploads, 100, 1000, 8);
            hide(&mut uploads);
            upload(&mut uploads, 100, 1000, 8);
            assert_eq!(uploads.effect_on(100, 104), Effect::Unknown);
            uploads.clear();
            assert_eq!(uploads.effect_on(100, 104), Effect::Untouched);
        }
    }
}
