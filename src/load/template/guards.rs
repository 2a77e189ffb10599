//! The filters and functions that a template runs with: `toml` and `secret` for its author, and
//! those that are inserted into it.

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use indexmap::IndexSet;
use tera::{Error, Kwargs, State, Tera, TeraResult, Value};

use super::budget::{Budget, MULTIPLYING, PICKING};
use super::comparisons::ComparedLiteral;
use super::markers::{Marked, Markers};
use super::numbers::NumberUse;
use super::variables::FalsyStrings;
use crate::base::Keyword;

/// Follows every variable and call: notes an undefined one.
pub const READ: &str = "__read";
/// Precedes every filter: gives it real text, and keeps secrets from it.
pub const PLAIN: &str = "__plain";
/// Ends every print: swaps the value for a marker.
pub const PRINT: &str = "__print";
/// Follows what is tested for truth: stops a text that was meant as false.
pub const TESTED: &str = "__tested";
/// Follows what a loop goes over: pays for all its turns.
pub const TURNS: &str = "__turns";
/// Starts the name of a filter's stand-in.
pub const WRAPPED: &str = "__wrapped_";
const GROUP_BY: &str = "group_by";

/// Whether a filter has a stand-in, whose name starts with [`WRAPPED`].
pub fn is_wrapped(filter: &str) -> bool {
    MULTIPLYING.contains(&filter) || PICKING.contains(&filter) || filter == GROUP_BY
}

#[derive(Default)]
pub struct TemplateState {
    pub markers: Markers,
    /// Where the template read something that is not defined.
    pub undefined: IndexSet<Range<usize>>,
    /// Where it tested a text that may have been meant as false.
    pub doubtful_conditions: IndexSet<Range<usize>>,
    /// Where it compared a text with a boolean or a number.
    pub mixed_comparisons: IndexSet<Range<usize>>,
    /// Where a number lost the spelling that it was typed in.
    pub respelt_numbers: IndexSet<Range<usize>>,
    pub budget: Budget,
    falsy_strings: FalsyStrings,
    /// Whether any variable has a marker for a number.
    has_numbers: bool,
}

#[derive(Clone, Default)]
pub struct Guards(Arc<Mutex<TemplateState>>);

impl Guards {
    pub fn start(&self, markers: Markers, budget: Budget, falsy_strings: FalsyStrings, has_numbers: bool) {
        *self.run() = TemplateState { markers, budget, falsy_strings, has_numbers, ..TemplateState::default() };
    }

    pub fn register(&self, tera: &mut Tera) {
        type Filter = fn(&mut TemplateState, Value, &Kwargs) -> TeraResult<Value>;
        let filters: [(&str, Filter); 6] = [
            (READ, TemplateState::read),
            (PLAIN, TemplateState::plain),
            (PRINT, TemplateState::print),
            (TESTED, TemplateState::tested),
            (TURNS, TemplateState::turns),
            ("toml", TemplateState::toml),
        ];
        for (name, filter) in filters {
            let guards = self.clone();
            tera.register_filter(name, move |value: Value, arguments: Kwargs, _: &State<'_>| {
                filter(&mut guards.run(), value, &arguments)
            });
        }
        for name in MULTIPLYING.into_iter().chain(PICKING) {
            let guards = self.clone();
            tera.register_filter(
                format!("{WRAPPED}{name}"),
                move |value: Value, arguments: Kwargs, state: &State<'_>| {
                    guards.run().budget.spend_on_growth(name, &value, &arguments)?;
                    let result = state.call_filter(name, &value, arguments)?;
                    guards.run().pay(&result).map(|_| result)
                },
            );
        }
        tera.register_filter(format!("{WRAPPED}{GROUP_BY}"), group_in_order);
        let guards = self.clone();
        tera.register_function("secret", move |arguments: Kwargs, _: &State<'_>| -> TeraResult<String> {
            let source = arguments.must_get::<&str>("from")?;
            Ok(guards.run().markers.add_weighing(Marked::Secret(source.to_owned()), source.len()))
        });
    }

    pub fn finish(&self) -> TemplateState {
        std::mem::take(&mut *self.run())
    }

    fn run(&self) -> MutexGuard<'_, TemplateState> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl TemplateState {
    fn pay(&mut self, value: &Value) -> TeraResult<usize> {
        self.budget.spend_on(value, &self.markers)
    }

    /// Taking one item of a list does not touch the others.
    fn pay_unless_picked(&mut self, value: &Value, arguments: &Kwargs) -> TeraResult<()> {
        if value.is_string() || !is_set(arguments, "picked") { self.pay(value).map(drop) } else { self.budget.spend(0) }
    }

    fn read(&mut self, value: Value, arguments: &Kwargs) -> TeraResult<Value> {
        self.pay_unless_picked(&value, arguments)?;
        if value.is_undefined() && !is_set(arguments, "optional") {
            return self.note_undefined(arguments);
        }
        let value = self.use_numbers(value, arguments, NumberUse::Marker)?;
        let literal = arguments.get::<&str>("beside")?.and_then(|word| ComparedLiteral::parse(word).ok());
        if literal.is_some_and(|literal| literal.is_missed_by(&value)) {
            self.mixed_comparisons.insert(span(arguments, "at")?);
        }
        if is_set(arguments, "inspected") && value.is_string() {
            return self.refuse_secret(value, arguments);
        }
        self.as_real_text(value)
    }

    /// Turns the markers of numbers in `value` into what the expression needs. `default` is for a guard that does not say.
    fn use_numbers(&mut self, value: Value, arguments: &Kwargs, default: NumberUse) -> TeraResult<Value> {
        let needed = arguments.get::<&str>("numbers")?.and_then(|word| NumberUse::parse(word).ok()).unwrap_or(default);
        if !self.has_numbers || needed == NumberUse::Marker {
            return Ok(value);
        }
        let Ok(mut json) = serde_json::to_value(&value) else { return Ok(value) };
        if !self.markers.replace_numbers(&mut json, needed) {
            return Ok(value);
        }
        if needed == NumberUse::Respelt {
            self.respelt_numbers.insert(span(arguments, "at")?);
        }
        Ok(Value::from_serializable(&json))
    }

    fn plain(&mut self, value: Value, arguments: &Kwargs) -> TeraResult<Value> {
        let value = self.use_numbers(value, arguments, NumberUse::Spelling)?;
        self.refuse_secret(value, arguments)
    }

    fn refuse_secret(&mut self, value: Value, arguments: &Kwargs) -> TeraResult<Value> {
        self.pay_unless_picked(&value, arguments)?;
        let value = self.as_real_text(value)?;
        if value.as_str().is_some_and(|text| self.markers.holds(text, |marked| matches!(marked, Marked::Secret(_)))) {
            return Err(Error::message(
                "`secret(…)` is filled in after the template has run, so it cannot be filtered or tested; to encode \
                 one, use `{ from = … }`",
            ));
        }
        if is_set(arguments, "altered") && value.as_str().is_some_and(|text| self.markers.is_data(text)) {
            return Err(Error::message("the result of `| toml` is not text that could be filtered; put `| toml` last"));
        }
        Ok(value)
    }

    /// Every text but the empty one counts as true.
    fn tested(&mut self, value: Value, arguments: &Kwargs) -> TeraResult<Value> {
        let value = self.use_numbers(value, arguments, NumberUse::Value)?;
        let text = value.as_str().unwrap_or_default();
        if text.trim().eq_ignore_ascii_case("false") {
            return Err(Error::message(
                "this is the text `false`, which counts as true; set a boolean with `--var-json`, or compare it with \
                 `==`",
            ));
        }
        if self.falsy_strings.in_yaml.contains(text) {
            return Err(Error::message(format!(
                "this is the text `{text}`, which counts as true; write `false` in the YAML file, or compare it with `==`"
            )));
        }
        if self.falsy_strings.doubtful.contains(text) {
            self.doubtful_conditions.insert(span(arguments, "at")?);
        }
        Ok(value)
    }

    fn print(&mut self, value: Value, arguments: &Kwargs) -> TeraResult<Value> {
        let weight = self.pay(&value)?;
        let tag = self.markers.add(Marked::Tag(span(arguments, "tag")?));
        let is_own_text = |marked: &Marked| matches!(marked, Marked::Literal(_) | Marked::Tag(_));
        let printed = match value.as_str() {
            Some(text) if is_set(arguments, "whole") && self.markers.holds(text, is_own_text) => text.to_owned(),
            Some(text) if self.is_kept_whole(text) => text.to_owned(),
            Some(text) => self.markers.add_weighing(Marked::Text(self.fill(text)?), weight),
            None if value.is_undefined() => return self.note_undefined(arguments),
            None if value.is_none() => {
                return Err(Error::message("this value is null, which TOML cannot hold; test it with `is none`"));
            }
            // The dot of a float would split a key.
            None if value.is_f64() => self.markers.add(Marked::Data(data(&value)?)),
            None if value.is_number() || value.is_bool() => value.to_string(),
            None => {
                return Err(Error::message("a list or table cannot be printed as text; write it with `| toml`"));
            }
        };
        Ok(Value::from(tag + &printed))
    }

    fn toml(&mut self, value: Value, _: &Kwargs) -> TeraResult<Value> {
        let weight = self.pay(&value)?;
        Ok(Value::from(self.markers.add_weighing(Marked::Data(data(&value)?), weight)))
    }

    fn turns(&mut self, value: Value, arguments: &Kwargs) -> TeraResult<Value> {
        if value.as_str().is_some_and(|text| self.markers.holds(text, |_| true)) {
            return Err(Error::message(
                "`secret(…)` and `| toml` are filled in after the template has run, so a loop cannot go over them",
            ));
        }
        self.budget.spend_on_turns(&value, arguments.must_get("body")?).map(|()| value)
    }

    /// The run goes on with an empty text, to find the other undefined names too.
    fn note_undefined(&mut self, arguments: &Kwargs) -> TeraResult<Value> {
        self.undefined.insert(span(arguments, "at")?);
        Ok(Value::from(""))
    }

    /// A captured block holds markers, which filters and comparisons must not see.
    fn as_real_text(&self, value: Value) -> TeraResult<Value> {
        match value.as_str() {
            Some(text) if !self.is_kept_whole(text) => self.fill(text).map(Value::from),
            _ => Ok(value),
        }
    }

    fn is_kept_whole(&self, text: &str) -> bool {
        self.markers.is_data(text) || self.markers.number(text).is_some()
    }

    fn fill(&self, text: &str) -> TeraResult<String> {
        self.markers.fill(text).ok_or_else(|| Error::message("a list or table from `| toml` cannot be part of a text"))
    }
}

/// Tera's own groups come in another order on each run.
fn group_in_order(value: Value, arguments: Kwargs, state: &State<'_>) -> TeraResult<tera::Map> {
    let mut groups = state.call_filter(GROUP_BY, &value, arguments)?.into_map().unwrap_or_default();
    groups.sort_keys();
    Ok(groups)
}

fn data(value: &Value) -> TeraResult<serde_json::Value> {
    fn has_null(data: &serde_json::Value) -> bool {
        match data {
            serde_json::Value::Array(items) => items.iter().any(has_null),
            serde_json::Value::Object(entries) => entries.values().any(has_null),
            other => other.is_null() || (other.is_u64() && !other.is_i64()),
        }
    }
    let data = serde_json::to_value(value).ok().filter(|data| !has_null(data));
    data.ok_or_else(|| Error::message("this value has a null or a number that TOML cannot hold"))
}

fn is_set(arguments: &Kwargs, flag: &str) -> bool {
    matches!(arguments.get::<bool>(flag), Ok(Some(true)))
}

fn span(arguments: &Kwargs, name: &str) -> TeraResult<Range<usize>> {
    match arguments.must_get::<Vec<usize>>(name)?[..] {
        [start, end] => Ok(start..end),
        _ => Err(Error::message("this filter is not for templates")),
    }
}
