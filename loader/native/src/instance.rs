//! One copy of an ELF image in the process, loaded from memory so that no file is ever made.

use libloading::os::unix::{Library, RTLD_LAZY, RTLD_LOCAL};
use ompzc_loader::elf_image::{Constructors, ElfImage, Import};
use ompzc_plugin_api::{Error, ErrorKind, Result};
use std::ffi::{c_int, c_void};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU64, Ordering};

pub(crate) struct Instance {
    pub elf: ElfImage,
    base: u64,
    handle: *mut c_void,
    /// Stays open so that debuggers and profilers can read the symbols.
    _file: File,
}

// SAFETY: the dynamic linker's handles may be used from any thread.
unsafe impl Send for Instance {}
// SAFETY: threads may share the dynamic linker's handles.
unsafe impl Sync for Instance {}

impl Instance {
    /// Leaves the constructors to [`Self::construct`], so that imports can be rebound first.
    ///
    /// # Safety
    /// The constructors of the libraries that the image needs run.
    pub unsafe fn load(bytes: &[u8]) -> Result<Self> {
        let elf = ElfImage::parse(bytes).map_err(|cause| Error::new(ErrorKind::BadImage, cause))?;
        let file = memory_file(bytes).map_err(|cause| failed("memfd_create", &cause))?;
        if let Some(constructors) = elf.constructors {
            (file.write_all_at(&[0; 8], constructors.size_field))
                .map_err(|cause| failed("pwrite", &cause))?;
        }
        let path = unique_path(&file).map_err(|cause| failed("reading /proc/self", &cause))?;
        // SAFETY: the caller accepts that the constructors of the image's libraries run.
        let library = unsafe { Library::open(Some(&path), RTLD_LAZY | RTLD_LOCAL) };
        let handle = library.map_err(|cause| rejected(&cause, &path))?.into_raw();

        let mut link_map: *const u64 = std::ptr::null();
        // SAFETY: the handle is live, and a `link_map` starts with the object's load address.
        let base = unsafe {
            libc::dlinfo(handle, libc::RTLD_DI_LINKMAP, (&raw mut link_map).cast());
            link_map.as_ref().copied()
        };
        let base = base.ok_or_else(|| Error::new(ErrorKind::Failed, "dlinfo failed"))?;
        Ok(Self { elf, base, handle, _file: file })
    }

    /// # Safety
    /// The image's constructors run, so this is called once.
    pub unsafe fn construct(&self) {
        /// glibc passes them the arguments of `main`, of which a device has none.
        type Constructor = unsafe extern "C" fn(c_int, *const usize, *const usize);
        let Some(Constructors { offset, count, .. }) = self.elf.constructors else { return };
        let array = self.address(offset) as *const Constructor;
        // SAFETY: the caller runs them once; the loader checked that the array lies in the image.
        (0..count).for_each(|index| unsafe { array.add(index).read_unaligned()(0, &0, &0) });
    }

    pub fn address(&self, offset: u64) -> u64 {
        self.base + offset
    }

    /// The host's definition of `name`, as the dynamic linker finds it for this image.
    pub fn host_definition(&self, name: &str) -> Option<u64> {
        let name = std::ffi::CString::new(name).ok()?;
        // Through `RTLD_DEFAULT` the look-up would keep the library that it finds from unloading.
        let program = Library::this().into_raw();
        // SAFETY: both handles are live, and the name is a C string.
        let find = |handle| unsafe { libc::dlsym(handle, name.as_ptr()) } as u64;
        [program, self.handle].into_iter().map(find).find(|&address| address != 0)
    }

    /// Makes one of this image's imports lead to `target`.
    pub fn rebind(&self, import: &Import, target: u64) -> Result<()> {
        let slot = self.address(import.offset);
        let value = target.wrapping_add_signed(import.addend);
        // SAFETY: the loader checked that the word lies in a segment of the image.
        if unsafe { (slot as *const u64).read_unaligned() } == value {
            return Ok(());
        }
        // The dynamic linker protects whole pages only, and leaves the last, partial one writable.
        let page = |address: u64| address & !(page_size() - 1);
        let sealed =
            page(self.address(self.elf.relro.start))..page(self.address(self.elf.relro.end));
        let protect = |access| {
            let (start, len) = (sealed.start as *mut c_void, (sealed.end - sealed.start) as usize);
            // SAFETY: these pages belong to the image, and stay readable.
            if sealed.contains(&slot) && unsafe { libc::mprotect(start, len, access) } != 0 {
                return Err(failed("mprotect", &io::Error::last_os_error()));
            }
            Ok(())
        };
        protect(libc::PROT_READ | libc::PROT_WRITE)?;
        // SAFETY: the word lies in a writable segment, and is unsealed.
        unsafe { (slot as *mut u64).write_unaligned(value) };
        protect(libc::PROT_READ)
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        // SAFETY: the handle came from `into_raw`, and no kernel of the image outlives it.
        drop(unsafe { Library::from_raw(self.handle) });
    }
}

/// The load address of the executable or library that holds `address`.
pub(crate) fn object_at(address: u64) -> Option<u64> {
    // SAFETY: `Dl_info` is plain data, and `dladdr` accepts any address.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(address as *const c_void, &mut info) != 0).then_some(info.dli_fbase as u64)
    }
}

fn page_size() -> u64 {
    // SAFETY: `sysconf` has no preconditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as u64 }
}

fn memory_file(bytes: &[u8]) -> io::Result<File> {
    // SAFETY: the name is a C string.
    let descriptor = unsafe { libc::memfd_create(c"ompzc-image".as_ptr(), libc::MFD_CLOEXEC) };
    if descriptor < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new, and ours alone.
    let mut file = unsafe { File::from_raw_fd(descriptor) };
    file.write_all(bytes)?;
    Ok(file)
}

/// A path to `file` that was never used before. The dynamic linker answers a known path with the
/// object that it loaded then, and descriptor numbers come round again; so a serial number is
/// spelled into the path as `./` and `/`.
fn unique_path(file: &File) -> io::Result<String> {
    static LOADS: AtomicU64 = AtomicU64::new(0);
    let serial = LOADS.fetch_add(1, Ordering::Relaxed);
    let detour: String = (0..u64::BITS - serial.leading_zeros())
        .map(|bit| if serial >> bit & 1 == 1 { "./" } else { "/" })
        .collect();
    // A debugger would take `self` to mean itself.
    let process = std::fs::read_link("/proc/self")?;
    Ok(format!("/proc/{}/fd/{detour}{}", process.display(), file.as_raw_fd()))
}

fn failed(call: &str, cause: &io::Error) -> Error {
    Error::new(ErrorKind::Failed, format!("{call} failed: {cause}"))
}

fn rejected(cause: &libloading::Error, path: &str) -> Error {
    let text = std::error::Error::source(cause).map_or(cause.to_string(), ToString::to_string);
    let reason = text.strip_prefix(path).map_or(&*text, |rest| rest.trim_start_matches(": "));
    Error::new(ErrorKind::BadImage, format!("the dynamic linker refused it: {reason}"))
}
