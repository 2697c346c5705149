//! Source lines, as short as they can be written.

use std::path::{Component, Path, PathBuf};
use unicode_width::UnicodeWidthStr;

/// A `file:line` that opens from the current folder.
pub fn shown(location: &str) -> String {
    relative(location, &std::env::current_dir().unwrap_or_default())
}

/// Build systems give the compiler absolute paths. One stays so only where that is shorter.
fn relative(location: &str, folder: &Path) -> String {
    let path = Path::new(location);
    if !path.is_absolute() || !folder.is_absolute() {
        return location.strip_prefix("./").unwrap_or(location).to_owned();
    }
    let shared = path.components().zip(folder.components()).take_while(|(a, b)| a == b).count();
    let up = folder.components().skip(shared).map(|_| Component::ParentDir);
    let relative: PathBuf = up.chain(path.components().skip(shared)).collect();
    let is_better = |it: &&str| shared > 1 && it.len() < location.len();
    relative.to_str().filter(is_better).unwrap_or(location).to_owned()
}

pub fn is_fortran(location: &str) -> bool {
    location.rsplit_once('.').is_some_and(|it| it.1.starts_with(['f', 'F']))
}

pub fn file_name(location: &str) -> &str {
    location.rsplit('/').next().unwrap_or(location)
}

/// With as many of its last folders as there is room for.
pub fn with_folders_within(location: &str, width: usize) -> String {
    let tails = location.match_indices('/').map(|(at, _)| format!("...{}", &location[at..]));
    let mut forms = [location.to_owned()].into_iter().chain(tails);
    forms.find(|it| it.width() <= width).unwrap_or_else(|| file_name(location).to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_starts_at_the_current_folder_where_that_is_shorter() {
        let cases = [
            ("/home/me/app/build/a.c:1", "a.c:1"),
            ("/home/me/app/src/a.c:1", "../src/a.c:1"),
            ("/home/me/app/build2/a.c:1", "../build2/a.c:1"),
            ("/home/a.c:1", "/home/a.c:1"),
            ("/usr/include/a.h:1", "/usr/include/a.h:1"),
            ("./src/a.c:1", "src/a.c:1"),
        ];
        for (location, expected) in cases {
            assert_eq!(relative(location, Path::new("/home/me/app/build")), expected);
        }
    }
}
