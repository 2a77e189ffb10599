//! Patterns that select something, with exceptions.

/// The matchers of some patterns. A pattern that starts with `!` takes things out again, wherever it stands.
#[derive(Clone)]
pub struct Selection<M> {
    included: Vec<M>,
    excepted: Vec<M>,
}

impl<M> Default for Selection<M> {
    fn default() -> Self {
        Self { included: Vec::new(), excepted: Vec::new() }
    }
}

impl<M> Selection<M> {
    /// `compile` is given the pattern without its `!`.
    pub fn add_with(&mut self, pattern: &str, compile: impl FnOnce(&str) -> Result<M, String>) -> Result<(), String> {
        match pattern.strip_prefix('!') {
            Some(glob) => self.excepted.push(compile(glob)?),
            None => self.included.push(compile(pattern)?),
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.included.is_empty() && self.excepted.is_empty()
    }

    /// Whether it has a pattern without `!`.
    pub fn includes_some(&self) -> bool {
        !self.included.is_empty()
    }

    /// Without a pattern that includes, all is selected that no exception `matches`.
    pub fn selects_if(&self, matches: impl Fn(&M) -> bool) -> bool {
        (self.included.is_empty() || self.included.iter().any(&matches)) && !self.excepted.iter().any(&matches)
    }
}
