//! Wording helpers: "did you mean", counts and lists in prose.

/// The candidate that `word` is most likely a typo of.
pub fn near_miss<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = squeeze(word);
    let tolerance = match word.len() {
        0..=2 => 0,
        3..=7 => 1,
        _ => 2,
    };
    candidates
        .into_iter()
        .map(|candidate| (squeeze(candidate), candidate))
        .filter(|(squeezed, _)| squeezed.len().abs_diff(word.len()) <= tolerance)
        .map(|(squeezed, candidate)| (strsim::osa_distance(&word, &squeezed), candidate))
        .filter(|(distance, _)| *distance <= tolerance)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

/// "did you mean …?" if a candidate is near, and otherwise all the choices.
pub fn choices(word: &str, candidates: &[&str]) -> String {
    match near_miss(word, candidates.iter().copied()) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None => format!("use {}", one_of(candidates)),
    }
}

/// Writes a list of alternatives, as in "`a`, `b` or `c`".
pub fn one_of(words: &[impl std::fmt::Display]) -> String {
    let quoted: Vec<String> = words.iter().map(|word| format!("`{word}`")).collect();
    match quoted.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} or {last}", rest.join(", ")),
        _ => quoted.concat(),
    }
}

/// Writes a number with its noun, as in "1 file" and "2 files".
pub fn counted(number: usize, noun: impl std::fmt::Display) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Names at most `limit` items, as in "a, b and 3 more".
pub fn first_of(items: impl ExactSizeIterator<Item = impl ToString>, limit: usize) -> String {
    let more = items.len().saturating_sub(limit);
    let named = items.take(limit).map(|item| item.to_string()).collect::<Vec<_>>().join(", ");
    if more == 0 { named } else { format!("{named} and {more} more") }
}

/// Makes `maxPods`, `max_pods` and `max-pods` equal.
pub fn squeeze(word: &str) -> String {
    word.chars().filter(|c| !matches!(c, '-' | '_')).flat_map(char::to_lowercase).collect()
}

/// Whether a host name has one letter too many, too few or swapped. A changed letter or digit more likely names a sibling.
pub fn is_typo_of(name: &str, other: &str) -> bool {
    if name.len() < 12 || name.len().abs_diff(other.len()) > 1 {
        return false;
    }
    let same = name.bytes().zip(other.bytes()).take_while(|(ours, theirs)| ours == theirs).count();
    match (&name.as_bytes()[same..], &other.as_bytes()[same..]) {
        ([extra, rest @ ..], whole) | (whole, [extra, rest @ ..]) if rest == whole => extra.is_ascii_alphabetic(),
        ([a, b, ours @ ..], [c, d, theirs @ ..]) if (a, b, ours) == (d, c, theirs) => {
            name.contains(|c: char| c.is_ascii_alphabetic())
        }
        ([a, ours @ ..], [b, theirs @ ..]) => ours == theirs && a.is_ascii_alphabetic() != b.is_ascii_alphabetic(),
        _ => false,
    }
}
