//! Strided array sections in `target update`, as contiguous runs.
//!
//! clang sends each dimension's first index, count and stride in bytes. Up to clang 22 the first index
//! counts in the dimension's pitch, which is the stride divided by the section's step, and neither is
//! sent. The innermost pitch is the element size. An outer one has to be inferred. Clang 23 gives the
//! first index in bytes too.

use crate::base::address::{HostAddr, HostRange};

const MAX_DIMENSIONS: usize = 16;
/// The largest step of an outer dimension that is tried when the source text does not give it.
const MAX_GUESSED_STEP: u64 = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum StrideError {
    #[error("its strided section has a layout that this runtime does not know; use clang 19 to 23")]
    Layout,
    #[error(
        "clang 23 describes a strided section otherwise than earlier versions, and this file links \
         code from both; compile all of it with one"
    )]
    MixedCompilers,
    #[error(
        "the compiler does not pass the step of an outer dimension, and several would fit; \
         write the step as a number, or update one row at a time"
    )]
    AmbiguousStep,
    #[error(
        "the compiler does not pass the start of a strided member array when the directive names \
         other members too; give it a directive of its own"
    )]
    AmongMembers,
}

/// What a dimension's first index counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Offsets {
    Pitches,
    Bytes,
}

impl Offsets {
    /// The records alone cannot tell: for an array of bytes, both forms end alike.
    pub fn of(clang_versions: &[u32]) -> Result<Self, StrideError> {
        match clang_versions.iter().filter(|&&version| version >= 23).count() {
            0 => Ok(Self::Pitches),
            all if all == clang_versions.len() => Ok(Self::Bytes),
            _ => Err(StrideError::MixedCompilers),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(C)]
pub struct Dimension {
    pub first: u64,
    pub count: u64,
    pub stride: u64,
}

impl Dimension {
    fn could_lie_within(self, bytes: u64) -> bool {
        let extent = self.count.saturating_sub(1).saturating_mul(self.stride);
        self.stride > 0 && self.first < bytes && extent < bytes
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Section {
    /// Outermost first.
    dimensions: Vec<Dimension>,
    element_bytes: u64,
    offsets: Offsets,
    /// It could be read with fewer dimensions too.
    is_guess: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Start {
    pub address: HostAddr,
    /// A larger outer step would fit the mapping too, or the number of dimensions is in doubt.
    pub is_guess: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Step {
    Known(u64),
    /// The source has a step that is not a number.
    Variable,
    /// There is no source text.
    Unknown,
}

impl Section {
    /// `size` is the size of the map item, `text` the section as written.
    pub fn read(
        offsets: Offsets,
        size: u64,
        text: Option<&str>,
        record: impl Fn(usize) -> Dimension,
    ) -> Result<Self, StrideError> {
        match offsets {
            Offsets::Pitches => Self::read_in_pitches(size, text, record),
            Offsets::Bytes => Self::read_in_bytes(size, record),
        }
    }

    /// There are `size` records, and the last is `(0, element size, 1)`.
    fn read_in_bytes(size: u64, record: impl Fn(usize) -> Dimension) -> Result<Self, StrideError> {
        if !(2..=MAX_DIMENSIONS as u64 + 1).contains(&size) {
            return Err(StrideError::Layout);
        }
        let mut dimensions: Vec<_> = (0..size as usize).map(record).collect();
        let Some(Dimension { first: 0, count: element_bytes, stride: 1 }) = dimensions.pop() else {
            return Err(StrideError::Layout);
        };
        Ok(Self { dimensions, element_bytes, offsets: Offsets::Bytes, is_guess: false })
    }

    /// Reads records up to the closing one, `(0, 1, element size)`. `size` is their number, unless the
    /// section's length is only known at run time: then clang sends the innermost length in bytes.
    ///
    /// A dimension `[0:1]` can look like the closing record. So reading goes on while the records
    /// describe parts of that supposed element, and `text` has subscripts for them.
    fn read_in_pitches(
        size: u64,
        text: Option<&str>,
        record: impl Fn(usize) -> Dimension,
    ) -> Result<Self, StrideError> {
        let subscripts = written_steps(text).len();
        let (mut dimensions, mut found) = (vec![record(0)], None::<Self>);
        for index in 1..=MAX_DIMENSIONS {
            if found.is_some() && (1..index).contains(&subscripts) {
                break;
            }
            let (inner, next) = (dimensions[index - 1], record(index));
            let room = found.as_ref().map_or(u64::MAX, |it| it.element_bytes);
            if found.is_some() && !next.could_lie_within(room) {
                break;
            }
            let closes = (next.first, next.count) == (0, 1)
                && next.stride <= room
                && (size == index as u64 + 1 || Some(size) == inner.count.checked_mul(next.stride));
            if closes {
                let (dimensions, is_guess) =
                    (dimensions.clone(), found.is_some() && subscripts == 0);
                found = Some(Self {
                    dimensions,
                    element_bytes: next.stride,
                    offsets: Offsets::Pitches,
                    is_guess,
                });
            }
            dimensions.push(next);
        }
        found.ok_or(StrideError::Layout)
    }

    /// Where the first element lies. `text` is the section as written, and `mapped` the mapping that
    /// `base` refers to. Where neither tells, an outer step is the smallest that fits.
    pub fn start(
        &self,
        base: HostAddr,
        text: Option<&str>,
        mapped: Option<HostRange>,
    ) -> Result<Start, StrideError> {
        if self.offsets == Offsets::Bytes {
            let start = self.dimensions.iter().fold(base.0, |at, it| at.wrapping_add(it.first));
            return Ok(Start { address: HostAddr(start), is_guess: false });
        }
        let (innermost, outer) = self.dimensions.split_last().ok_or(StrideError::Layout)?;
        let mut steps = written_steps(text);
        let steps = match steps.len().checked_sub(self.dimensions.len()) {
            Some(first) => steps.split_off(first),
            None => vec![Step::Unknown; self.dimensions.len()],
        };
        let mut starts =
            vec![base.0.wrapping_add(innermost.first.wrapping_mul(self.element_bytes))];
        let mut must_be_unique = false;
        for (depth, dimension) in outer.iter().enumerate().filter(|(_, it)| it.first != 0) {
            must_be_unique |= steps[depth] == Step::Variable;
            let pitches = self.pitches(depth, steps[depth]);
            let shift = |start: u64, pitch| start.wrapping_add(dimension.first.wrapping_mul(pitch));
            starts = (starts.iter())
                .flat_map(|&start| pitches.iter().map(move |&pitch| shift(start, pitch)))
                .take(1 << 16)
                .collect();
        }
        let fits = |start: &&u64| {
            mapped.is_none_or(|it| it.contains(HostRange::new(HostAddr(**start), self.span(0))))
        };
        let mut fitting = starts.iter().filter(fits);
        let address = HostAddr(*fitting.next().or(starts.first()).ok_or(StrideError::Layout)?);
        let is_guess = mapped.is_some() && fitting.next().is_some();
        if is_guess && must_be_unique {
            return Err(StrideError::AmbiguousStep);
        }
        Ok(Start { address, is_guess: is_guess || self.is_guess })
    }

    /// The pitches that dimension `depth` may have, for the smallest step first.
    fn pitches(&self, depth: usize, step: Step) -> Vec<u64> {
        let stride = self.dimensions[depth].stride;
        if let Step::Known(step) = step {
            return vec![stride / step];
        }
        let lead =
            self.dimensions.last().map_or(0, |it| it.first.saturating_mul(self.element_bytes));
        let least = self.span(depth + 1).saturating_add(lead);
        let possible = |pitch: u64| pitch >= least && pitch.is_multiple_of(self.element_bytes);
        (1..=MAX_GUESSED_STEP)
            .filter(|&step| step == 1 || (stride.is_multiple_of(step) && possible(stride / step)))
            .map(|step| stride / step)
            .collect()
    }

    /// From the first element to the end of the last, over the dimensions from `depth` inwards.
    fn span(&self, depth: usize) -> u64 {
        self.dimensions[depth..].iter().fold(self.element_bytes, |span, dimension| {
            span.saturating_add(dimension.count.saturating_sub(1).saturating_mul(dimension.stride))
        })
    }

    /// Calls `visit` with each contiguous run, in order.
    pub fn for_each_run(&self, start: HostAddr, visit: &mut impl FnMut(HostRange)) {
        let (mut outer, mut run_bytes) = (&self.dimensions[..], self.element_bytes);
        while let Some((last, rest)) = outer.split_last()
            && (last.stride == run_bytes || last.count == 1)
        {
            (outer, run_bytes) = (rest, run_bytes.saturating_mul(last.count));
        }
        if run_bytes > 0 {
            walk(outer, start.0, &mut |at| visit(HostRange::new(HostAddr(at), run_bytes)));
        }
    }
}

fn walk(dimensions: &[Dimension], at: u64, visit: &mut impl FnMut(u64)) {
    let Some((outer, inner)) = dimensions.split_first() else { return visit(at) };
    for index in 0..outer.count {
        walk(inner, at.wrapping_add(index.wrapping_mul(outer.stride)), visit);
    }
}

/// The step of each subscript of a text such as `m[1:2:2][0:n]`.
fn written_steps(text: Option<&str>) -> Vec<Step> {
    let mut subscripts: Vec<Vec<String>> = Vec::new();
    let (mut depth, mut open_conditionals) = (0usize, 0usize);
    for character in text.unwrap_or_default().replace("::", "\0").chars() {
        depth -= usize::from(matches!(character, ']' | ')') && depth > 0);
        match (character, depth, subscripts.last_mut()) {
            ('[', 0, _) => subscripts.push(vec![String::new()]),
            // `[::2]` and `[a::b]` read alike, so such a subscript's step stays unknown.
            ('\0', 1, Some(parts)) => parts.extend(std::iter::repeat_n(String::new(), 3)),
            (':', 1, Some(parts)) if open_conditionals == 0 => parts.push(String::new()),
            (_, 1.., Some(parts)) => {
                open_conditionals += usize::from(character == '?' && depth == 1);
                open_conditionals -= usize::from(character == ':' && depth == 1);
                parts.last_mut().into_iter().for_each(|part| part.push(character));
            }
            _ => {}
        }
        depth += usize::from(matches!(character, '[' | '('));
    }
    let step_of = |parts: &Vec<String>| match &parts[..] {
        [_] | [_, _] => Step::Known(1),
        [_, _, step] if step.trim().is_empty() => Step::Known(1),
        [_, _, step] => {
            step.trim().parse().ok().filter(|&it| it > 0).map_or(Step::Variable, Step::Known)
        }
        _ => Step::Unknown,
    };
    subscripts.iter().map(step_of).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn section(size: u64, records: &[(u64, u64, u64)]) -> Section {
        let record = |index: usize| {
            let (first, count, stride) = records.get(index).copied().unwrap_or_default();
            Dimension { first, count, stride }
        };
        Section::read(Offsets::Pitches, size, None, record).unwrap()
    }

    fn runs(section: &Section, text: Option<&str>, mapped_bytes: u64) -> Vec<(u64, u64)> {
        let mapped = Some(HostRange::new(HostAddr(0), mapped_bytes));
        let mut runs = Vec::new();
        let start = section.start(HostAddr(0), text, mapped).unwrap();
        section.for_each_run(start.address, &mut |run| runs.push((run.begin.0, run.bytes())));
        runs
    }

    #[test]
    fn the_first_index_counts_elements_whatever_the_step() {
        let constant_length = section(2, &[(3, 2, 16), (0, 1, 8)]);
        assert_eq!(runs(&constant_length, None, 800), [(24, 8), (40, 8)]);
        assert_eq!(section(16, &[(3, 2, 16), (0, 1, 8)]), constant_length);
    }

    #[test]
    fn an_outer_step_comes_from_the_text_or_from_what_fits() {
        // `double m[rows][6]`, `m[1:2:2][1:2:2]`.
        let section = section(3, &[(1, 2, 96), (1, 2, 16), (0, 1, 8)]);
        let expected = [(56, 8), (72, 8), (152, 8), (168, 8)];
        assert_eq!(runs(&section, Some("m[1:2:2][1:2:2]"), 4800), expected);
        assert_eq!(runs(&section, None, 192), expected);
        let mapped = Some(HostRange::new(HostAddr(0), 4800));
        let variable = section.start(HostAddr(0), Some("m[1:2:k][1:2:2]"), mapped);
        assert_eq!(variable, Err(StrideError::AmbiguousStep));
        assert!(section.start(HostAddr(0), None, mapped).unwrap().is_guess);
    }

    #[test]
    fn contiguous_dimensions_make_one_run() {
        let rows = section(3, &[(1, 2, 48), (1, 3, 8), (0, 1, 8)]);
        assert_eq!(runs(&rows, None, 192), [(56, 24), (104, 24)]);
        let whole_rows = section(3, &[(1, 2, 48), (0, 6, 8), (0, 1, 8)]);
        assert_eq!(runs(&whole_rows, None, 192), [(48, 96)]);
    }

    #[test]
    fn steps_are_read_past_nested_brackets_and_conditionals() {
        let steps = written_steps(Some("s[i].m[a[0]:c ? 1 : 2][f(1):n:3][0:2:k][N::x:2]"));
        assert_eq!(steps[1..], [Step::Known(1), Step::Known(3), Step::Variable, Step::Unknown]);
    }
}
