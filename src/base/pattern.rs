//! Regular expressions that are written in the program, and the user's patterns for names.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use aho_corasick::{AhoCorasick, MatchKind};
use globset::Glob;
use regex_lite::Regex;

/// It is shared, because a copy of a `Regex` has to allocate its working memory again.
pub type Pattern = Arc<Regex>;

thread_local! {
    static COMPILED: RefCell<HashMap<String, Pattern>> = RefCell::default();
}

/// Panics on a faulty `source`, so it must never come from input. Each thread compiles it once.
pub fn pattern(source: &str) -> Pattern {
    COMPILED.with_borrow_mut(|compiled| {
        compiled.get(source).cloned().unwrap_or_else(|| {
            let regex = Arc::new(Regex::new(source).expect("the pattern is a constant"));
            compiled.entry(source.to_owned()).or_insert(regex).clone()
        })
    })
}

/// A search for any of some constant words.
pub fn any_of(words: &[&str]) -> AhoCorasick {
    // Only with leftmost matches does the crate use its vectorised search.
    AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(words).expect("the words are constants")
}

/// A pattern selects the members whose name it matches, and those of each cluster whose name it matches.
pub fn selector(patterns: &[String]) -> impl Fn(&str) -> bool + use<> {
    let matchers: Vec<_> = patterns.iter().filter_map(|it| Some(Glob::new(it).ok()?.compile_matcher())).collect();
    let patterns = patterns.to_vec();
    move |name| {
        // A name such as `aws_instance.a["b"]` is no pattern for itself.
        patterns.is_empty()
            || patterns.iter().any(|pattern| pattern == name)
            || matchers.iter().any(|it| it.is_match(name) || it.is_match(name.split('/').next().unwrap_or(name)))
    }
}
