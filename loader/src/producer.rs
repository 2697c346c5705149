//! Which clang compiled an image. Some of a program's calls cannot be read without knowing that.

use crate::format::ImageFormat;
use crate::opencl_image::Image;
use goblin::elf::Elf;

/// The major version of each clang that compiled a part of the image. Empty if it does not say.
pub fn compilers_of(image: &[u8]) -> Vec<u32> {
    match ImageFormat::of(image) {
        ImageFormat::OpenCl => {
            Image::decode(image).ok().and_then(|it| it.clang).into_iter().collect()
        }
        _ => clang_versions(comment_of(image).unwrap_or_default()).collect(),
    }
}

/// The section in which an ELF file's compilers name themselves.
fn comment_of(image: &[u8]) -> Option<&[u8]> {
    let elf = Elf::parse(image).ok()?;
    let mut sections = elf.section_headers.iter();
    let comment = sections.find(|it| elf.shdr_strtab.get_at(it.sh_name) == Some(".comment"))?;
    image.get(comment.file_range()?)
}

/// The major versions in a text that has names such as `Debian clang version 22.1.8`.
pub fn clang_versions(text: &[u8]) -> impl Iterator<Item = u32> {
    const LEAD: &[u8] = b"clang version ";
    (0..text.len()).filter_map(|at| {
        let rest = text[at..].strip_prefix(LEAD)?;
        let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        std::str::from_utf8(&rest[..digits]).ok()?.parse().ok()
    })
}
