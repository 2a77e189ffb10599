//! Wording helpers: "did you mean" and lists in prose.

/// The candidate that `word` is most likely a slip for.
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

/// "`a`, `b` or `c`".
pub fn one_of(words: &[&str]) -> String {
    let quoted: Vec<String> = words.iter().map(|word| format!("`{word}`")).collect();
    match quoted.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} or {last}", rest.join(", ")),
        _ => quoted.concat(),
    }
}

/// Makes `maxPods`, `max_pods` and `max-pods` equal.
pub fn squeeze(word: &str) -> String {
    word.chars().filter(|c| !matches!(c, '-' | '_')).flat_map(char::to_lowercase).collect()
}

/// Whether a host name has one letter too many, too few or swapped. A changed letter or digit more likely names a sibling.
pub fn is_typo_of(name: &str, other: &str) -> bool {
    let letters = |name: &str| name.bytes().filter(u8::is_ascii_alphabetic).count();
    let is_one_edit =
        name.len() >= 12 && name.len().abs_diff(other.len()) <= 1 && strsim::osa_distance(name, other) == 1;
    is_one_edit && letters(name) > 0 && (letters(name) != letters(other) || strsim::levenshtein(name, other) == 2)
}
