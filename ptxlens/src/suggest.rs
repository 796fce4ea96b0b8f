//! Guesses what a mistyped name was meant to be.

/// Less alike than this, a suggestion would mislead.
const LEAST_SIMILARITY: f64 = 0.7;

pub(crate) fn nearest<'a>(
    typed: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let scored = known.into_iter().map(|name| (strsim::jaro_winkler(typed, name), name));
    let (similarity, name) = scored.max_by(|a, b| a.0.total_cmp(&b.0))?;
    (similarity >= LEAST_SIMILARITY).then_some(name)
}
