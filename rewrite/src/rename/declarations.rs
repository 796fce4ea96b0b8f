//! The `.reg` statements of a function, for which the parser keeps no spans.

use ptx_parser::Span;
use rustc_hash::{FxHashMap, FxHashSet};
use ssa::Context;

use crate::words::{self, Word};

/// `.reg .b32 %r<count>;`
pub struct Range<'t> {
    pub stem: &'t [u8],
    pub statement: Span,
    pub count: Span,
}

/// A name without the digits at its end. Names with one root may clash when numbers change.
pub fn root(name: &[u8]) -> &[u8] {
    &name[..name.len() - name.iter().rev().take_while(|byte| byte.is_ascii_digit()).count()]
}

/// The ranges that can be numbered afresh: each is declared alone, in the outermost scope, and
/// nothing else in sight has a name that it could come to hold. `outer` are the module's roots.
pub fn free_ranges<'t>(context: &Context<'t>, outer: &FxHashSet<&[u8]>) -> Vec<Range<'t>> {
    let (body, function) = (&context.body, context.function());
    let mut declared = FxHashMap::<&[u8], usize>::default();
    let variables = body.locals.iter().map(|variable| variable.name);
    for name in variables.chain(body.labels.iter().map(|label| label.name)) {
        *declared.entry(root(name.as_bytes())).or_default() += 1;
    }
    let starts = body.insts().map(|inst| inst.span().start).chain([function.span.end]);
    let ends = [function.span.start].into_iter().chain(body.insts().map(|inst| inst.span().end));
    let between = ends.zip(starts).map(|(start, end)| Span { start, end });
    let mut words = between.flat_map(|span| words::of(context.module.text, span));

    let (mut ranges, mut depth) = (Vec::new(), 0);
    while let Some(first) = words.next() {
        match first.text {
            b"{" => depth += 1,
            b"}" => depth -= 1,
            b".reg" => {
                // A parameter's declaration has no semicolon.
                let mut statement: Vec<Word<'_>> = Vec::new();
                while statement.last().is_none_or(|last| !matches!(last.text, b";" | b")"))
                    && let Some(word) = words.next()
                {
                    *declared.entry(root(word.text)).or_default() += 1;
                    statement.push(word);
                }
                if let [_, stem, open, count, _, end] = statement[..]
                    && (depth, open.text) == (1, b"<")
                {
                    let statement = Span { start: first.span.start, end: end.span.end };
                    ranges.push(Range { stem: stem.text, statement, count: count.span });
                }
            }
            _ => {}
        }
    }
    ranges.retain(|range| {
        root(range.stem) == range.stem && declared[range.stem] == 1 && !outer.contains(range.stem)
    });
    ranges
}
