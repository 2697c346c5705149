use ompzc_loader::container::read_containers;
use ompzc_loader::descriptor::Descriptor;
use ompzc_loader::entry::{EntryKind, Requirements, read_entries};
use ompzc_loader::format::ImageFormat;
use ompzc_loader::{Error, Memory};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// Bytes that lie at address 0.
struct Flat(Vec<u8>);

impl Memory for Flat {
    fn bytes(&self, address: u64, len: u64) -> Option<&[u8]> {
        self.0.get(address as usize..)?.get(..len as usize)
    }

    fn c_string(&self, address: u64) -> Option<&[u8]> {
        let tail = self.0.get(address as usize..)?;
        Some(&tail[..tail.iter().position(|&byte| byte == 0)?])
    }
}

fn words(values: &[u64]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

fn plain(address: u64, name: u64, bytes: u64, flags: u64, data: u64) -> Vec<u8> {
    words(&[address, name, bytes, flags | data << 32])
}

fn versioned(address: u64, name: u64, bytes: u64, flags: u64, data: u64) -> Vec<u8> {
    words(&[0, 1 | 1 << 16 | flags << 32, address, name, bytes, data, 0])
}

fn names() -> Flat {
    Flat(b"\0kernel\0g\0v_decl_tgt_ref_ptr\0".to_vec())
}

#[test]
fn both_layouts_read_alike_even_with_a_requires_record_first() {
    for entry in [plain, versioned] {
        let table = [
            entry(0, 1, 0, 0x10, 8),
            entry(100, 1, 0, 0, 0),
            entry(200, 8, 4, 0, 0),
            entry(300, 10, 8, 0, 0),
            entry(400, 8, 8, 0x8, 0),
            entry(500, 8, 24, 0x20, 0),
        ];
        let entries = read_entries(&table.concat(), &names()).unwrap();
        let found: Vec<_> = entries.iter().map(|it| (it.kind, it.variable_name())).collect();
        let expected = [
            (EntryKind::Requires(Requirements::UNIFIED_SHARED_MEMORY), "kernel"),
            (EntryKind::Kernel, "kernel"),
            (EntryKind::Global, "g"),
            (EntryKind::Reference, "v"),
            (EntryKind::IndirectFunction, "g"),
            (EntryKind::Vtable, "g"),
        ];
        assert_eq!(found, expected);
        assert_eq!((entries[2].host_address, entries[2].bytes), (200, 4));
    }
}

#[test]
fn entries_of_other_languages_are_skipped() {
    let mut cuda = versioned(100, 1, 0, 0, 0);
    cuda[10] = 2;
    let entries = read_entries(&[cuda, versioned(200, 8, 4, 0, 0)].concat(), &names()).unwrap();
    assert_eq!(entries.len(), 1);
    assert_eq!(entries[0].name, "g");
}

#[test]
fn damaged_tables_are_refused() {
    let mut newer = versioned(100, 1, 0, 0, 0);
    newer[8] = 2;
    assert!(matches!(read_entries(&newer, &names()), Err(Error::Version { found: 2, .. })));
    let ragged = &versioned(100, 1, 0, 0, 0)[..50];
    assert!(matches!(read_entries(ragged, &names()), Err(Error::RaggedEntries { .. })));
    let nameless = plain(100, 999, 0, 0, 0);
    assert!(matches!(read_entries(&nameless, &names()), Err(Error::OutOfBounds { .. })));
}

fn descriptor() -> Vec<u8> {
    let (header, image) = (words(&[1, 32, 64, 96]), words(&[96, 101, 64, 96]));
    [header, image, plain(7, 101, 0, 0, 0), b"imagek\0".to_vec()].concat()
}

#[test]
fn a_descriptor_leads_to_its_images_and_entries() {
    let memory = Flat(descriptor());
    let read = Descriptor::read(&memory, 0).unwrap();
    assert_eq!(read.images, [b"image"]);
    assert_eq!(read.entries[0].name, "k");
}

fn container() -> Vec<u8> {
    let header = words(&[0x1_AD10_FF10, 104, 32, 40]);
    let record = words(&[0x1_0001, 72, 1, 99, 5]);
    [header, record, words(&[88, 95]), b"triple\0x86\0image".to_vec()].concat()
}

#[test]
fn a_section_holds_several_containers_with_padding_between() {
    let section = [container(), vec![0; 8], container()].concat();
    let found = read_containers(&section).unwrap();
    assert_eq!(found.len(), 2);
    assert_eq!((found[1].triple.as_str(), found[1].image), ("x86", &b"image"[..]));
}

/// Two images, and between them an entry that has none.
fn container_of_version_2() -> Vec<u8> {
    let header = words(&[0x2_AD10_FF10, 192, 32, 3]);
    let entries = words(&[0x1_0001, 152, 1, 186, 3, 1 << 32, 0, 0, 0, 0, 0x1_0001, 0, 0, 189, 3]);
    [header, entries, words(&[176, 183, 3]), b"triple\0x86onetwo".to_vec()].concat()
}

#[test]
fn a_container_of_version_2_holds_several_images() {
    let section = [container_of_version_2(), container()].concat();
    let found = read_containers(&section).unwrap();
    let found: Vec<_> = found.iter().map(|it| (it.triple.as_str(), it.image)).collect();
    assert_eq!(found, [("x86", &b"one"[..]), ("", b"two"), ("x86", b"image")]);
}

#[test]
fn every_truncated_container_is_refused() {
    for whole in [container(), container_of_version_2()] {
        for len in 1..whole.len() {
            assert!(read_containers(&whole[..len]).is_err(), "{len} bytes");
        }
    }
}

#[test]
fn formats_are_told_apart() {
    let elf = |machine: u8| [&b"\x7fELF"[..], &[0; 14], &[machine, 0]].concat();
    assert_eq!(ImageFormat::of(&elf(62)), ImageFormat::Native);
    assert_eq!(ImageFormat::of(&elf(224)), ImageFormat::Foreign("AMD GPU code"));
    assert_eq!(ImageFormat::of(b"\x7fELF"), ImageFormat::Unknown);
    assert_eq!(ImageFormat::of(b""), ImageFormat::Unknown);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 2000, ..Default::default()
    })]

    #[test]
    fn what_is_read_from_damaged_bytes_lies_inside_them(at in 0usize..103, byte: u8) {
        let inside = |whole: &[u8], part: &[u8]| {
            part.is_empty() || whole.as_ptr_range().contains(&&raw const part[part.len() - 1])
        };
        let (mut section, mut memory) = (container(), Flat(descriptor()));
        section[at] = byte;
        memory.0[at] = byte;
        for found in read_containers(&section).unwrap_or_default() {
            prop_assert!(inside(&section, found.image));
        }
        for image in Descriptor::read(&memory, 0).map(|it| it.images).unwrap_or_default() {
            prop_assert!(inside(&memory.0, image));
        }
    }
}
