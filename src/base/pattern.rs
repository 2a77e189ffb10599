//! Regular expressions that are written in the program.

use std::cell::RefCell;
use std::collections::HashMap;

use regex_lite::Regex;

thread_local! {
    static COMPILED: RefCell<HashMap<String, Regex>> = RefCell::default();
}

/// Panics on a faulty `source`, so it must never come from input. Each thread compiles it once.
pub fn pattern(source: &str) -> Regex {
    COMPILED.with_borrow_mut(|compiled| {
        compiled.get(source).cloned().unwrap_or_else(|| {
            let regex = Regex::new(source).expect("the pattern is a constant");
            compiled.entry(source.to_owned()).or_insert(regex).clone()
        })
    })
}
