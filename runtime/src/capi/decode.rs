//! Turns the compiler's parallel arrays into map items, with mappers and strides expanded.

use crate::base::address::{HostAddr, HostRange, POINTER_BYTES};
use crate::base::error::{Fault, Result};
use crate::base::source::Name;
use crate::base::stderr;
use crate::device::{Device, presence};
use crate::manager::registry;
use crate::mapping::strided::{Dimension, Offsets, Section, StrideError};
use crate::mapping::{Construct, MapFlags, MapItem, Role};
use std::ffi::{c_char, c_void};
use std::sync::Once;

const MEMBER_OF_SHIFT: u32 = 48;

pub type Pointer = *mut c_void;
type Mapper = unsafe extern "C" fn(*mut Components, Pointer, Pointer, i64, i64, *const c_char);

/// The arrays of one construct. `names` and `mappers` may be null.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Arrays {
    pub bases: *mut Pointer,
    pub begins: *const Pointer,
    pub sizes: *const i64,
    pub types: *const i64,
    pub names: *const *const c_char,
    pub mappers: *const Option<Mapper>,
}

/// One element of each array, or one component from a mapper.
#[derive(Clone, Copy)]
struct Raw {
    base: Pointer,
    begin: Pointer,
    size: i64,
    kind: i64,
    name: *const c_char,
}

impl Raw {
    fn flags(self) -> MapFlags {
        MapFlags::from_bits_truncate(self.kind as u64)
    }

    fn parent(self) -> Option<usize> {
        ((self.kind as u64 >> MEMBER_OF_SHIFT) as usize).checked_sub(1)
    }

    /// `follow` says whether to read the pointer that a base refers to. The end of a region must not:
    /// `use_device_ptr` has overwritten the bases.
    #[inline]
    unsafe fn item(self, position: usize, follow: bool) -> Result<MapItem> {
        // SAFETY: the compiler's strings live as long as its code.
        let (flags, name) = (self.flags(), unsafe { Name::new(self.name) });
        let (mut base, begin) = (HostAddr::of(self.base), HostAddr::of(self.begin));
        let bytes = u64::try_from(self.size).map_err(|_| negative_size(name, self.size))?;
        // Nothing lies at a null pointer, whatever length its section claims.
        let sized = HostRange::new(begin, if self.begin.is_null() { 0 } else { bytes });
        let (target, has) = (HostRange::new(begin, 0), |flag| flags.contains(flag));
        let (role, range, pointer_bytes) = match () {
            () if has(MapFlags::LITERAL | MapFlags::PTR_AND_OBJ) => {
                (Role::Capture, target, POINTER_BYTES)
            }
            () if has(MapFlags::LITERAL) => (Role::Literal, sized, 0),
            () if has(MapFlags::PRIVATE | MapFlags::ATTACH) => {
                (Role::PrivatePointer, target, bytes)
            }
            () if has(MapFlags::PRIVATE) => (Role::Private, sized, 0),
            () if has(MapFlags::ATTACH) => (Role::Attach, target, bytes),
            () if has(MapFlags::PTR_AND_OBJ) => (Role::Data, sized, POINTER_BYTES),
            () => (Role::Data, sized, 0),
        };
        let mut pointer = HostRange::default();
        if pointer_bytes > 0 && !self.base.is_null() {
            pointer = HostRange::new(base, pointer_bytes);
            base = match role {
                Role::Capture => begin,
                // SAFETY: with these flags the base is the address of one of the program's pointers.
                _ if follow => HostAddr(unsafe { self.base.cast::<u64>().read_unaligned() }),
                _ => begin,
            };
        }
        Ok(MapItem { role, flags, range, base, pointer, name, position: position as u32 })
    }
}

#[cold]
fn negative_size(name: Name, bytes: i64) -> Fault {
    Fault::Clause(format!(
        "{name} has a size of {bytes} bytes; check the length of its array section"
    ))
}

impl Arrays {
    #[inline]
    unsafe fn raw(self, index: usize) -> Raw {
        // SAFETY: the caller of `decode` promised the compiler's arrays.
        unsafe {
            Raw {
                base: *self.bases.add(index),
                begin: *self.begins.add(index),
                size: *self.sizes.add(index),
                kind: *self.types.add(index),
                name: if self.names.is_null() { std::ptr::null() } else { *self.names.add(index) },
            }
        }
    }

    /// Appends the items to `out`.
    ///
    /// # Safety
    /// The arrays have `count` elements, as the compiler made them.
    #[inline]
    pub unsafe fn decode(
        self,
        count: usize,
        construct: Construct,
        device: &Device,
        out: &mut Vec<MapItem>,
    ) -> Result<()> {
        let follow = construct != Construct::ExitData;
        for index in 0..count {
            // SAFETY: the caller promises `count` elements, as the compiler made them.
            unsafe {
                let raw = self.raw(index);
                let mut item = raw.item(index, follow)?;
                if item.has(MapFlags::PTR_AND_OBJ) {
                    super::descriptor::note(&mut item, out, construct);
                }
                let mapper = if self.mappers.is_null() { None } else { *self.mappers.add(index) };
                match mapper {
                    _ if item.has(MapFlags::NON_CONTIG) => {
                        let runs = self.runs_of(count, item, device)?;
                        expand_runs(&runs, mapper, raw, item, out)?
                    }
                    Some(mapper) if item.is_sized_data() => {
                        expand_mapper(mapper, raw, item, follow, out)?
                    }
                    _ => out.push(item),
                }
            }
        }
        Ok(())
    }

    #[cold]
    unsafe fn runs_of(
        self,
        count: usize,
        item: MapItem,
        device: &Device,
    ) -> Result<Vec<HostRange>> {
        let refused = |cause| Fault::Clause(format!("cannot update {}: {cause}", item.name));
        // SAFETY: the caller of `decode` promised the compiler's arrays. Such an item's `begin` leads to its dimensions.
        let (raw, all) =
            unsafe { (self.raw(item.position as usize), (0..count).map(|it| self.raw(it))) };
        // SAFETY: reading stops just past the closing record, which is still in the caller's stack.
        let record = |index| unsafe { raw.begin.cast::<Dimension>().add(index).read() };
        let text = item.name.expression();
        // The map types are a constant of the calling library.
        let caller = registry::holding(HostAddr(self.types as u64));
        let offsets =
            Offsets::of(caller.as_ref().map_or(&[], |it| it.compilers())).map_err(refused)?;
        let section =
            Section::read(offsets, raw.size as u64, text.as_deref(), record).map_err(refused)?;
        let start = match raw.parent().filter(|_| !item.has(MapFlags::PTR_AND_OBJ)) {
            // A member array's base is the struct's. Only the parent item knows where it starts.
            Some(parent) => match (
                all.clone().filter(|it| it.parent() == Some(parent)).count(),
                all.clone().nth(parent),
            ) {
                (1, Some(parent)) => HostAddr::of(parent.begin),
                _ => Err(refused(StrideError::AmongMembers))?,
            },
            None => {
                let entry = presence::mapping_for_pointer(device, item.base);
                let mapped = entry.as_ref().map(|entry| entry.host);
                let start = section.start(item.base, text.as_deref(), mapped).map_err(refused)?;
                if start.is_guess && entry.is_some_and(|entry| !entry.storage.is_in_place()) {
                    warn_of_guessed_step();
                }
                start.address
            }
        };
        let mut runs = Vec::new();
        section.for_each_run(start, &mut |run| runs.push(run));
        Ok(runs)
    }
}

#[cold]
unsafe fn expand_runs(
    runs: &[HostRange],
    mapper: Option<Mapper>,
    raw: Raw,
    item: MapItem,
    out: &mut Vec<MapItem>,
) -> Result<()> {
    let kind = raw.kind & !(MapFlags::NON_CONTIG.bits() as i64);
    runs.iter().try_for_each(|&range| {
        let item = MapItem { range, ..item };
        let raw = Raw { begin: range.begin.pointer(), size: range.bytes() as i64, kind, ..raw };
        match mapper {
            // SAFETY: the caller of `decode` promised the compiler's arrays; a run is an array of the mapper's type.
            Some(mapper) => unsafe { expand_mapper(mapper, raw, item, true, out) },
            None => {
                out.push(item);
                Ok(())
            }
        }
    })
}

/// Not an error, since most such sections have no step at all and are moved rightly.
fn warn_of_guessed_step() {
    static WARNED: Once = Once::new();
    WARNED.call_once(|| {
        stderr::warn(
            "the compiler does not fully describe a strided or multi-dimensional `target update`, \
             so an outer step other than 1 may move the wrong rows; compile with -g",
        )
    });
}

/// What a mapper function pushes into.
pub struct Components {
    items: Vec<MapItem>,
    first: usize,
    original: MapItem,
    follow: bool,
    outcome: Result<()>,
}

impl Components {
    unsafe fn push(&mut self, raw: Raw) -> Result<()> {
        let original = &self.original;
        // SAFETY: the mapper passes what the compiler would have put in the arrays.
        let mut item = unsafe { raw.item(original.position as usize, self.follow) }?;
        // The clause's modifiers apply to the components, but clang does not pass them on. It also
        // calls every array implicit. `present` speaks of the item, not of what it points to.
        let mut inherited = MapFlags::ALWAYS
            | MapFlags::DELETE
            | MapFlags::CLOSE
            | MapFlags::HOLD
            | MapFlags::IMPLICIT;
        inherited.set(MapFlags::PRESENT, original.range.contains(item.range));
        item.flags -= MapFlags::TARGET_PARAM | MapFlags::RETURN_PARAM | MapFlags::IMPLICIT;
        item.flags |= original.flags & inherited;
        item.name = item.name.or(original.name);
        self.items.push(item);
        Ok(())
    }
}

unsafe fn expand_mapper(
    mapper: Mapper,
    raw: Raw,
    original: MapItem,
    follow: bool,
    out: &mut Vec<MapItem>,
) -> Result<()> {
    let (first, items) = (out.len(), std::mem::take(out));
    let mut components = Components { items, first, original, follow, outcome: Ok(()) };
    // SAFETY: the mapper was compiled for this item.
    unsafe { mapper(&mut components, raw.base, raw.begin, raw.size, raw.kind, raw.name) };
    *out = components.items;
    out.push(MapItem {
        role: Role::Lookup,
        flags: original.flags & (MapFlags::TARGET_PARAM | MapFlags::RETURN_PARAM),
        range: HostRange::new(original.range.begin, 0),
        ..original
    });
    components.outcome
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn __tgt_mapper_num_components(components: &Components) -> i64 {
    (components.items.len() - components.first) as i64
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn __tgt_push_mapper_component(
    components: &mut Components,
    base: Pointer,
    begin: Pointer,
    size: i64,
    kind: i64,
    name: *const c_char,
) {
    // SAFETY: the C contract.
    if let Err(error) = unsafe { components.push(Raw { base, begin, size, kind, name }) } {
        components.outcome = Err(error);
    }
}
