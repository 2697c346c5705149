//! The native images of one device, linked to each other.
//!
//! The dynamic linker binds an image's imports to the host's definitions. A kernel would then use
//! the host's instance of another library's global, and libomp would tell it the host's device
//! number. So after each load the imports are bound again.

use crate::call::{NativeKernel, constant_function};
use crate::instance::{Instance, object_at};
use ompzc_loader::elf_image::SymbolKind;
use ompzc_plugin_api::{Error, ErrorKind, Global, ImageSource, Result};
use parking_lot::Mutex;
use std::sync::{Arc, Weak};

#[derive(Default)]
pub struct Namespace {
    images: Mutex<Vec<Weak<Member>>>,
}

struct Member {
    instance: Instance,
    /// The load address of the executable or library that brought the image.
    host_object: Option<u64>,
}

pub struct NativeImage(Arc<Member>);

impl Namespace {
    /// # Safety
    /// The image's constructors run.
    pub unsafe fn load(&self, source: &ImageSource<'_>) -> Result<NativeImage> {
        // SAFETY: the caller accepts that the constructors of the image's libraries run.
        let instance = unsafe { Instance::load(source.bytes) }?;
        answer_device_queries(&instance, source)?;
        let new = Arc::new(Member { instance, host_object: object_at(source.host_address) });

        // The lock is not held while the dynamic linker is called: `dlclose` may be waiting for us.
        let earlier: Vec<_> = {
            let mut images = self.images.lock();
            images.retain(|image| image.strong_count() > 0);
            let earlier = images.iter().filter_map(Weak::upgrade).collect();
            images.push(Arc::downgrade(&new));
            earlier
        };
        new.link_to(&earlier, Match::ExportedGlobal)?;
        for image in &earlier {
            image.link_to(std::slice::from_ref(&new), Match::HostDefinerOnly)?;
        }
        // SAFETY: the caller trusts the image's constructors, and this instance is new.
        unsafe { new.instance.construct() };
        Ok(NativeImage(new))
    }
}

fn answer_device_queries(instance: &Instance, source: &ImageSource<'_>) -> Result<()> {
    for import in &instance.elf.imports {
        let answer = match import.name.as_str() {
            "omp_get_device_num" => source.device_number,
            "omp_get_num_devices" | "omp_get_initial_device" => source.device_count,
            "omp_is_initial_device" => 0,
            _ => continue,
        };
        let function = constant_function(answer).ok_or_else(|| {
            Error::new(ErrorKind::Unsupported, "too many devices; choose some with OMPZC_DEVICES")
        })?;
        instance.rebind(import, function)?;
    }
    Ok(())
}

/// Which images may supply a symbol.
#[derive(Clone, Copy, PartialEq)]
enum Match {
    /// Only that of the library whose host code defines it.
    HostDefinerOnly,
    /// Failing that, any that exports it: the executable may hold the host's copy of a library's
    /// variable.
    ExportedGlobal,
}

impl Member {
    fn link_to(&self, others: &[Arc<Member>], rule: Match) -> Result<()> {
        for import in &self.instance.elf.imports {
            let mut candidates = (others.iter())
                .filter_map(|other| Some((other, other.instance.elf.symbol(&import.name)?)))
                .peekable();
            if candidates.peek().is_none() {
                continue;
            }
            let definer = self.instance.host_definition(&import.name).and_then(object_at);
            let chosen = (candidates.clone())
                .find(|(other, _)| definer.is_some() && other.host_object == definer)
                .or_else(|| {
                    candidates.find(|(_, it)| it.exported && rule == Match::ExportedGlobal)
                });
            if let Some((other, symbol)) = chosen {
                self.instance.rebind(import, other.instance.address(symbol.offset))?;
            }
        }
        Ok(())
    }
}

impl NativeImage {
    pub fn global(&self, name: &str) -> Option<Global> {
        let symbol = self.0.instance.elf.symbol(name)?;
        let flags = match symbol.kind {
            SymbolKind::Function => return None,
            SymbolKind::Variable => 0,
            SymbolKind::ReadOnlyVariable => Global::READ_ONLY,
        };
        Some(Global { address: self.0.instance.address(symbol.offset), bytes: symbol.bytes, flags })
    }

    pub fn kernel(&self, name: &str) -> Result<NativeKernel> {
        let symbol = self.0.instance.elf.symbol(name).filter(|it| it.kind == SymbolKind::Function);
        let missing = || Error::new(ErrorKind::BadImage, "the image has no such kernel");
        Ok(NativeKernel { address: self.0.instance.address(symbol.ok_or_else(missing)?.offset) })
    }
}
