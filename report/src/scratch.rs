//! The names that `ompzc check --scratch` takes: which findings they accept, and which to suggest.

use crate::check::{Hazard, HazardKind};
use crate::paths;
use std::collections::BTreeSet;

/// Whether a name in the list is that of this discarded write: its list item as written, or an array
/// that the item is a part of.
pub fn accepts(list: &str, hazard: &Hazard) -> bool {
    // Only flang gives names without a line.
    let ignores_case = hazard.mapped_at.as_deref().is_none_or(paths::is_fortran);
    let [list, item] = [list, hazard.name.as_deref().unwrap_or_default()]
        .map(|it| if ignores_case { compact(it).to_lowercase() } else { compact(it) });
    let mut depth = Depth::default();
    let names = list.split(|it| depth.is_outside_after(it) && it == ',');
    let mut rests = names.filter(|it| !it.is_empty()).filter_map(|it| item.strip_prefix(it));
    hazard.kind == HazardKind::DiscardedDeviceWrite
        && rests.any(|it| it.is_empty() || it.starts_with(['[', '(']))
}

/// The shortest names for `arrays` that accept none of `others`. An array that has none is left out.
pub fn suggested(arrays: &[&Hazard], others: &[&Hazard]) -> BTreeSet<String> {
    let name_for = |array: &&Hazard| {
        let item = compact(array.name.as_deref()?);
        let is_safe = |name: &&str| !name.is_empty() && !others.iter().any(|it| accepts(name, it));
        [without_sections(&item), &item].into_iter().find(is_safe).map(str::to_owned)
    };
    arrays.iter().filter_map(name_for).collect()
}

fn compact(text: &str) -> String {
    text.split_whitespace().collect()
}

/// `tiles[t].work` for `tiles[t].work[0:n][0:m]`.
fn without_sections(item: &str) -> &str {
    let mut depth = Depth::default();
    let outside = item.char_indices().filter(|&(_, it)| depth.is_outside_after(it));
    let last = outside.filter(|it| !matches!(it.1, ']' | ')')).last();
    last.map_or("", |(at, it)| &item[..at + it.len_utf8()])
}

/// How many brackets are open.
#[derive(Default)]
struct Depth(usize);

impl Depth {
    fn is_outside_after(&mut self, next: char) -> bool {
        match next {
            '[' | '(' => self.0 += 1,
            ']' | ')' => self.0 = self.0.saturating_sub(1),
            _ => {}
        }
        self.0 == 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn write_to(name: &str, file: &str) -> Hazard {
        let fields = serde_json::json!({
            "kind": "discarded_device_write", "device": 0, "name": name, "mapped_at": file,
            "mapped_bytes": 8, "first_byte": 0, "last_byte": 7, "differing_bytes": 8,
        });
        serde_json::from_value(fields).unwrap()
    }

    #[test]
    fn names_as_people_type_them() {
        let cases = [
            ("x, tiles", "tiles[t].work[0:n]", "a.c:1", true),
            ("tiles[t+1].work", "tiles[t + 1].work[0:n]", "a.c:1", true),
            ("tiles[t].work", "tiles[t].worked[0:n]", "a.c:1", false),
            ("WORK", "work[0:n]", "a.c:1", false),
            ("WORK", "work(1:n)", "a.f90:1", true),
            ("x,grid(1, 2)%Work,y", "grid(1,2)%work", "a.f90:1", true),
            ("grid(1,2)%work", "grid(1,3)%work", "a.f90:1", false),
            (",", "(*p)[0:n]", "a.c:1", false),
        ];
        for (list, item, file, expected) in cases {
            assert_eq!(accepts(list, &write_to(item, file)), expected, "{list} for {item}");
        }
    }

    #[test]
    fn a_suggestion_accepts_no_other_hazard() {
        let all = |names: &[&str]| Vec::from_iter(names.iter().map(|it| write_to(it, "a.c:1")));
        let arrays = all(&["t[i + 1].work[:n][:m]", "half[n:n]", "twice[:n]", "(*p)[:n]"]);
        let others = all(&["t[i + 1].result[:n]", "half[0:n]", "twice[:n]"]);
        let names = suggested(&Vec::from_iter(&arrays), &Vec::from_iter(&others));
        assert_eq!(Vec::from_iter(names), ["(*p)[:n]", "half[n:n]", "t[i+1].work"]);
    }
}
