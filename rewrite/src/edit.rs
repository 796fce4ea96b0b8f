//! Changes to a text, and the way back from the changed text to the original.

use ptx_parser::Span;

#[derive(Debug)]
struct Edit {
    span: Span,
    text: Vec<u8>,
}

/// Replacements of ranges that do not overlap. Insertions at one place keep their order, and come
/// before a replacement that starts there.
#[derive(Debug, Default)]
pub struct Edits(Vec<Edit>);

impl Edits {
    pub fn replace(&mut self, span: Span, text: impl Into<Vec<u8>>) {
        self.0.push(Edit { span, text: text.into() });
    }

    pub fn insert(&mut self, offset: u32, text: impl Into<Vec<u8>>) {
        self.replace(Span::at(offset), text);
    }

    /// Removes a statement, with its line if nothing else stands on that.
    pub fn remove_statement(&mut self, source: &[u8], statement: Span) {
        let is_blank = |byte: &&u8| matches!(byte, b' ' | b'\t' | b'\r');
        let (before, after) =
            (&source[..statement.start as usize], &source[statement.end as usize..]);
        let leading = before.iter().rev().take_while(is_blank).count();
        let trailing = after.iter().take_while(is_blank).count();
        let is_alone = before[..before.len() - leading].ends_with(b"\n")
            && after.get(trailing) == Some(&b'\n');
        let line = Span {
            start: statement.start - leading as u32,
            end: statement.end + trailing as u32 + 1,
        };
        self.replace(if is_alone { line } else { statement }, "");
    }

    pub fn append(&mut self, mut other: Self) {
        self.0.append(&mut other.0);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// In place, so that a large file is not held once more for each pass that changes it.
    pub fn apply(mut self, text: &mut Vec<u8>) -> Origins {
        self.0.sort_by_key(|edit| (edit.span.start, edit.span.end));
        // Each stretch that stays, and where it goes.
        let (mut kept, mut origins) = (Vec::new(), Vec::new());
        let (mut read, mut written) = (0, 0);
        for edit in &self.0 {
            assert!(read <= edit.span.start as usize, "a pass's edits do not overlap");
            kept.push((read..edit.span.start as usize, written));
            written += edit.span.start as usize - read;
            origins.push(Replaced { old: edit.span, start: written, bytes: edit.text.len() });
            (read, written) = (edit.span.end as usize, written + edit.text.len());
        }
        kept.push((read..text.len(), written));
        let length = written + text.len() - read;
        text.resize(text.len().max(length), 0);
        // In this order, no stretch lands on one that has yet to move.
        let leftwards = kept.iter().filter(|(from, to)| *to < from.start);
        for (from, to) in leftwards.chain(kept.iter().rev().filter(|(from, to)| *to > from.start)) {
            text.copy_within(from.clone(), *to);
        }
        for (edit, Replaced { start, bytes, .. }) in self.0.iter().zip(&origins) {
            text[*start..][..*bytes].copy_from_slice(&edit.text);
        }
        text.truncate(length);
        Origins(origins)
    }
}

struct Replaced {
    old: Span,
    /// Where the new text starts, and its length.
    start: usize,
    bytes: usize,
}

/// Where the bytes of an edited text came from.
pub struct Origins(Vec<Replaced>);

impl Origins {
    /// New text counts as standing where its edit starts.
    pub fn of(&self, offset: u32) -> u32 {
        let earlier = &self.0[..self.0.partition_point(|edit| edit.start <= offset as usize)];
        let Some(edit) = earlier.last() else { return offset };
        let past = (offset as usize).checked_sub(edit.start + edit.bytes);
        past.map_or(edit.old.start, |past| edit.old.end + past as u32)
    }
}

/// The line end that the text uses around `offset`.
pub fn line_end(source: &[u8], offset: u32) -> &'static str {
    let (before, after) = source.split_at(offset as usize);
    let newline = memchr::memrchr(b'\n', before)
        .or_else(|| memchr::memchr(b'\n', after).map(|at| before.len() + at));
    if newline.is_some_and(|at| source[..at].ends_with(b"\r")) { "\r\n" } else { "\n" }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offsets_of_the_result_lead_back_to_the_source() {
        let mut edits = Edits::default();
        edits.replace(Span { start: 2, end: 4 }, "X");
        edits.insert(2, "123");
        let mut result = b"abcdef".to_vec();
        let origins = edits.apply(&mut result);
        assert_eq!(result, b"ab123Xef");
        assert_eq!([1, 3, 5, 6, 7].map(|offset| origins.of(offset)), [1, 2, 2, 4, 5]);
    }

    #[test]
    fn edits_in_place_give_what_splicing_one_by_one_gives() {
        let source: Vec<u8> = (0..24).collect();
        // Four edits, each of which removes 0 to 3 bytes and adds 0, 3, 6 or 9.
        for choices in 0..1u32 << 16 {
            let (mut edits, mut expected, mut result) =
                (Edits::default(), source.clone(), source.clone());
            for index in (0..4).rev() {
                let [removed, added] = [0, 2].map(|bit| choices >> (4 * index + bit) & 3);
                let (span, text) = (
                    Span { start: 5 * index, end: 5 * index + removed },
                    vec![100 + index as u8; 3 * added as usize],
                );
                expected.splice(span.range(), text.clone());
                edits.replace(span, text);
            }
            edits.apply(&mut result);
            assert_eq!(result, expected);
        }
    }

    #[test]
    fn a_removed_statement_takes_its_line_only_if_it_is_alone() {
        for (source, left) in
            [("a;\r\n\tb;\r\nc;", "a;\r\nc;"), ("a;\r\n\tb; c;\n", "a;\r\n\t c;\n")]
        {
            let mut edits = Edits::default();
            edits.remove_statement(source.as_bytes(), Span { start: 5, end: 7 });
            let mut result = source.as_bytes().to_vec();
            edits.apply(&mut result);
            assert_eq!(result, left.as_bytes());
        }
    }
}
