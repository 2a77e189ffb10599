//! Rewrites a template, by insertions alone, so that the filters of [`super::guards`] see every
//! value that it reads, filters or prints. Tera has no hook for these, nor a strict mode.

use std::ops::Range;

use super::budget::PICKING;
use super::comparisons::ComparedLiteral;
use super::conditions;
use super::guards::{PLAIN, PRINT, READ, TESTED, TURNS, WRAPPED, is_wrapped};
use super::markers::{Marked, Markers};
use super::numbers::NumberUse;
use super::scan::{KEYWORDS, Piece, Token, closing, component_end};
use crate::base::Keyword;

/// Operators whose result depends on what a string holds.
const INSPECTING: [&str; 11] = ["==", "!=", "<", ">", "<=", ">=", "and", "or", "not", "is", "in"];

/// Filters that leave the marker of a `| toml` as it is.
const SPACING: [&str; 5] = ["trim", "trim_start", "trim_end", "indent", "str"];

pub struct Instrumented {
    pub text: String,
    pub markers: Markers,
    /// Offsets in the original, with what was inserted there.
    insertions: Vec<(usize, String)>,
}

impl Instrumented {
    pub fn new(source: &str, pieces: &[Piece<'_>]) -> Self {
        let mut this = Self { text: String::new(), markers: Markers::new(), insertions: Vec::new() };
        let mut open_blocks = Vec::new();
        for piece in pieces {
            match piece {
                Piece::Text(span) => this.literal_text(source, span.clone()),
                Piece::Print(span, tokens) => this.print(span, tokens),
                Piece::Statement(span, tokens) => this.statement(span, tokens),
            }
            if let Piece::Print(span, tokens) | Piece::Statement(span, tokens) = piece {
                this.meter_expressions(span, tokens);
            }
            let Piece::Statement(span, tokens) = piece else { continue };
            match tokens.first().map(|keyword| keyword.text) {
                Some("for" | "component") => open_blocks.push(tokens),
                Some("endfor" | "endcomponent") => {
                    open_blocks.pop().into_iter().for_each(|it| this.meter_block(it, span.end))
                }
                _ => {}
            }
        }
        this.insertions.sort_by_key(|(at, _)| *at);
        let mut copied = 0;
        for (at, inserted) in &this.insertions {
            this.text.extend([&source[copied..*at], inserted]);
            copied = *at;
        }
        this.text.push_str(&source[copied..]);
        this
    }

    pub fn original_span(&self, span: Range<usize>) -> Range<usize> {
        let original = |offset: usize| {
            let mut added = 0;
            for (at, inserted) in &self.insertions {
                if offset < at + added + inserted.len() {
                    return (*at).min(offset - added);
                }
                added += inserted.len();
            }
            offset - added
        };
        original(span.start)..original(span.end)
    }

    fn insert(&mut self, at: usize, text: impl Into<String>) {
        self.insertions.push((at, text.into()));
    }

    /// The marker goes after leading spaces, so that `-%}` can still trim them.
    fn literal_text(&mut self, source: &str, span: Range<usize>) {
        if let Some(spaces) = source[span.clone()].find(|c: char| !c.is_whitespace()) {
            let marker = self.markers.add(Marked::Literal(span.start + spaces));
            self.insert(span.start + spaces, marker);
        }
    }

    fn print(&mut self, tag: &Range<usize>, tokens: &[Token<'_>]) {
        let (Some(first), Some(last)) = (tokens.first(), tokens.last()) else { return };
        self.insert(first.span.start, "(");
        // Only these can be text of the template's own: a captured block or a component.
        let is_whole = tokens.len() == 1
            || first.text == "super"
            || component_end(tokens, 0).is_some_and(|end| end + 1 == tokens.len());
        if !is_whole {
            self.expression(tokens);
        } else if first.text == "<" {
            self.component_arguments(tokens);
        }
        self.guard_conditions(tokens, false);
        let name = first.span.start..last.span.end;
        self.insert(
            last.span.end,
            format!(") | {PRINT}({}, tag=[{}, {}], whole={is_whole}) ", place(&name), tag.start, tag.end),
        );
    }

    fn statement(&mut self, tag: &Range<usize>, tokens: &[Token<'_>]) {
        let (Some(keyword), Some(last)) = (tokens.first(), tokens.last()) else { return };
        match keyword.text {
            "if" | "elif" | "for" => self.expression(tokens),
            "set" | "set_global" => self.expression(tokens.get(2..).unwrap_or_default()),
            "<" => self.component_arguments(tokens),
            // The filter gets the section's real text, and its result is a value like any other.
            "filter" => {
                let print = format!(" {PRINT}({}, tag=[{}, {}]) %}}{{% filter", place(tag), tag.start, tag.end);
                self.insert(keyword.span.end, print);
                self.expression(tokens.get(2..).unwrap_or_default());
                self.insert(last.span.end, format!(" %}}{{% filter {PLAIN}({}) ", place(tag)));
            }
            "endfilter" => self.insert(last.span.end, " %}{% endfilter %}{% endfilter"),
            _ => {}
        }
        if matches!(keyword.text, "if" | "elif" | "for" | "set" | "set_global" | "filter" | "<") {
            self.guard_conditions(&tokens[1..], matches!(keyword.text, "if" | "elif"));
        }
    }

    fn guard_conditions(&mut self, tokens: &[Token<'_>], is_condition: bool) {
        for span in conditions::tested(tokens, is_condition) {
            self.insert(span.start, "(");
            self.insert(span.end, format!(") | {TESTED}({}) ", place(&span)));
        }
    }

    /// `opening` is the first tag of a loop or of a component.
    fn meter_block(&mut self, opening: &[Token<'_>], end: usize) {
        let [keyword, .., last] = opening else { return };
        let body = end - keyword.span.start;
        if keyword.text == "for" {
            self.meter_loop(opening, body);
        } else {
            self.insert(last.span.end, format!(" %}}{{% set __call = [0] | {TURNS}(body={body}) "));
        }
    }

    /// `clause` reaches from a `for` to the end of what it goes over.
    fn meter_loop(&mut self, clause: &[Token<'_>], body: usize) {
        if let Some((word, last)) = clause.iter().find(|token| token.text == "in").zip(clause.last()) {
            self.insert(word.span.end, " (");
            self.insert(last.span.end, format!(") | {TURNS}(body={body}) "));
        }
    }

    /// List comprehensions, and filters that have a stand-in.
    fn meter_expressions(&mut self, tag: &Range<usize>, tokens: &[Token<'_>]) {
        for (index, token) in tokens.iter().enumerate().skip(1) {
            let before = tokens[index - 1].text;
            if is_wrapped(token.text) && matches!(before, "|" | "filter") {
                self.insert(token.span.start, WRAPPED);
            } else if token.text == "for" && !matches!(before, "." | "?.") {
                let mut end = index + 1;
                let is_field = |at: usize| matches!(tokens[at - 1].text, "." | "?.");
                while tokens.get(end).is_some_and(|it| is_field(end) || !matches!(it.text, "]" | "if" | "for")) {
                    end = closing(tokens, end).unwrap_or(end) + 1;
                }
                self.meter_loop(&tokens[index..end], tag.len());
            }
        }
    }

    fn expression(&mut self, tokens: &[Token<'_>]) {
        let mut index = 0;
        while let Some(token) = tokens.get(index) {
            let before = |steps: usize| index.checked_sub(steps).map_or("", |earlier| tokens[earlier].text);
            let next = tokens.get(index + 1).map_or("", |next| next.text);
            let is_label =
                matches!(before(1), "|" | "." | "?." | "is") || (before(1), before(2)) == ("not", "is") || next == "=";
            let mut last = index;
            if token.text == "for" {
                last += tokens[index..].iter().position(|later| later.text == "in").unwrap_or(0);
            } else if token.text == "|" && !matches!(next, "toml" | "default") {
                let (at, picked, altered) = (place(&token.span), PICKING.contains(&next), !SPACING.contains(&next));
                let numbers = NumberUse::by_filter(next).word();
                let arguments = format!("{at}, picked={picked}, altered={altered}, numbers=\"{numbers}\"");
                self.insert(token.span.start, format!(" | {PLAIN}({arguments}) "));
            } else if let Some(end) = component_end(tokens, index) {
                last = end;
                self.component_arguments(&tokens[index..=last]);
                self.guard_operand(tokens, index..last + 1);
            } else if token.is_name() && !is_label && !KEYWORDS.contains(&token.text) && token.text != "elif" {
                last = self.operand(tokens, index);
            }
            index = last + 1;
        }
    }

    /// Guards a call, or a variable with its fields and subscripts. Returns its last token.
    fn operand(&mut self, tokens: &[Token<'_>], first: usize) -> usize {
        let mut last = first;
        while let Some(next) = tokens.get(last + 1) {
            match (next.text, closing(tokens, last + 1)) {
                ("." | "?.", _) if tokens.get(last + 2).is_some_and(Token::is_name) => last += 2,
                ("(" | "[" | "?[", Some(end)) => {
                    // A part of a secret cannot be taken either.
                    let ends_operand =
                        tokens.get(end + 1).is_none_or(|after| !matches!(after.text, "." | "?." | "[" | "?["));
                    let is_slice = tokens[last + 2..end].iter().any(|it| it.text == ":");
                    if next.text == "[" && (ends_operand || (is_slice && !has_field_after(tokens, end))) {
                        let span = tokens[first].span.start..tokens[last].span.end;
                        self.insert(span.start, "(");
                        self.insert(
                            span.end,
                            format!(" | {READ}({}, inspected=true, picked={}))", place(&span), !is_slice),
                        );
                    }
                    let is_key = next.text != "(" && !is_slice && end > last + 2;
                    if is_key {
                        self.insert(next.span.end, "(");
                    }
                    self.expression(&tokens[last + 2..end]);
                    if is_key {
                        let (at, numbers) = (place(&next.span), NumberUse::Spelling.word());
                        let guard = format!(") | {READ}({at}, optional=true, numbers=\"{numbers}\")");
                        self.insert(tokens[end].span.start, guard);
                    }
                    last = end;
                }
                _ => break,
            }
        }
        self.guard_operand(tokens, first..last + 1);
        last
    }

    fn guard_operand(&mut self, tokens: &[Token<'_>], operand: Range<usize>) {
        let following: Vec<&str> = tokens[operand.end..].iter().take(3).map(|token| token.text).collect();
        let is_tested =
            matches!(following[..], ["is", "defined" | "undefined", ..] | ["is", "not", "defined" | "undefined"]);
        if is_tested {
            return;
        }
        let is_optional = matches!(following[..], ["|", "default", ..])
            || tokens[operand.clone()].iter().any(|token| token.text.starts_with('?'));
        let span = tokens[operand.start].span.start..tokens[operand.end - 1].span.end;
        let picked = matches!(following[..], ["|", filter, ..] if PICKING.contains(&filter));
        let inspected = is_inspected(tokens, operand.start);
        let numbers = NumberUse::of_operand(tokens, operand.clone()).word();
        let beside = ComparedLiteral::beside(tokens, &operand).word();
        let arguments = format!(
            "optional={is_optional}, inspected={inspected}, picked={picked}, numbers=\"{numbers}\", beside=\"{beside}\""
        );
        let guard = format!(" | {READ}({}, {arguments}) ", place(&span));
        // A minus sign binds more tightly than a filter, and would meet the value before its guard does.
        if tokens[..operand.start].last().is_some_and(|token| token.text == "-") {
            self.insert(span.start, "(");
            self.insert(span.end, guard + ")");
        } else {
            self.insert(span.end, guard);
        }
    }

    /// In `<name a={…} />`, only what is in braces is an expression.
    fn component_arguments(&mut self, tokens: &[Token<'_>]) {
        let mut index = 0;
        while index < tokens.len() {
            if let Some(end) = closing(tokens, index)
                && tokens[index].text == "{"
            {
                self.expression(&tokens[index + 1..end]);
                index = end;
            }
            index += 1;
        }
    }
}

fn place(span: &Range<usize>) -> String {
    format!("at=[{}, {}]", span.start, span.end)
}

/// Whether the operand at `index` is part of a condition or a comparison.
fn is_inspected(tokens: &[Token<'_>], index: usize) -> bool {
    let is_boundary = |token: &Token<'_>| matches!(token.text, "if" | "elif" | "else" | "for");
    let start = tokens[..index].iter().rposition(is_boundary);
    let end = tokens[index..].iter().position(is_boundary).map_or(tokens.len(), |length| index + length);
    match start.map(|start| tokens[start].text) {
        Some("if" | "elif") => true,
        Some("for") => false,
        _ => tokens[start.unwrap_or(0)..end].iter().any(|token| INSPECTING.contains(&token.text)),
    }
}

/// Tera takes only plain subscripts after a parenthesis, so nothing before a field can be guarded.
fn has_field_after(tokens: &[Token<'_>], mut last: usize) -> bool {
    while let Some(end) = closing(tokens, last + 1)
        && tokens[last + 1].text == "["
    {
        last = end;
    }
    tokens.get(last + 1).is_some_and(|after| matches!(after.text, "." | "?." | "?["))
}
