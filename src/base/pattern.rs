//! Regular expressions that are written in the program, and the user's patterns for names.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use aho_corasick::{AhoCorasick, MatchKind};
use globset::Glob;
use regex_lite::Regex;

use super::Selection;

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
/// One that starts with `!` leaves those out.
pub fn selector(patterns: &[String]) -> impl Fn(&str) -> bool + use<> {
    let mut selection = Selection::default();
    // A name such as `aws_instance.a["b"]` is no pattern for itself.
    let compile = |glob: &str| Ok((glob.to_owned(), Glob::new(glob).ok().map(|it| it.compile_matcher())));
    patterns.iter().for_each(|pattern| drop(selection.add_with(pattern, compile)));
    move |name| {
        let cluster = name.split('/').next().unwrap_or(name);
        selection.selects_if(|(text, glob)| {
            text == name || glob.as_ref().is_some_and(|it| it.is_match(name) || it.is_match(cluster))
        })
    }
}
