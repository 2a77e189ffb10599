//! Checks the type and the rule of one value, as Bottlerocket's API does.

use crate::base::near_miss;
use crate::document::{Node, Value};
use crate::model::settings::{Setting, Shape};
use crate::model::{Target, Version};
use crate::report::{Code, Findings};
use crate::secret::Text;
use crate::source::{Origin, quote_key};

struct ValueFault<'a> {
    node: &'a Node,
    expected: Shape,
    is_type: bool,
}

pub fn check(node: &mut Node, setting: &Setting, target: &Target, findings: &mut Findings) {
    let release = target.release();
    let faults = faults(node, setting.shape, release);
    // A later release may have added a form or a word.
    let is_valid_later = !faults.is_empty() && self::faults(node, setting.shape, Version::NEWEST).is_empty();
    let is_refused = !faults.is_empty();
    for fault in faults {
        let (key, expected) = (fault.node.origin.key(), fault.expected.describe(release));
        let finding = match fault.expected {
            _ if fault.is_type => {
                let expected =
                    if matches!(fault.expected, Shape::Text(_)) { format!("a string ({expected})") } else { expected };
                let message = format!("`{key}` must be {expected}, not {}", fault.node.kind());
                findings.add(Code::WrongType, &fault.node.origin, message)
            }
            _ => findings.add(Code::InvalidValue, &fault.node.origin, format!("`{key}` must be {expected}")),
        };
        if is_valid_later {
            finding.hint(format!("releases later than {release} take this"));
        } else if let Some(hint) = advice(&fault, release) {
            finding.hint(hint);
        }
    }
    if is_refused {
        mark_faulty(node);
    }
}

/// Checks a key that the user picks, and returns whether it is valid.
pub fn check_name(name: &str, origin: &Origin, shape: Shape, target: &Target, findings: &mut Findings) -> bool {
    let node = Node::new_text(name, origin);
    let Some(fault) = faults(&node, shape, target.release()).pop() else { return true };
    let message = format!("the name {} must be {}", node.shown(), fault.expected.describe(target.release()));
    let finding = findings.add(Code::InvalidName, origin, message);
    if let Some(hint) = advice(&fault, target.release()) {
        finding.hint(hint);
    }
    false
}

fn faults(node: &Node, shape: Shape, release: Version) -> Vec<ValueFault<'_>> {
    let shape = shape.on(release);
    let unless =
        |is_valid: bool| Vec::from_iter((!is_valid).then_some(ValueFault { node, expected: shape, is_type: false }));
    match (shape, &node.value) {
        (_, Value::Text(Text::Faulty)) => Vec::new(),
        (Shape::Bool, Value::Bool(_)) | (Shape::Any, _) => Vec::new(),
        (Shape::MultipleOf(step, greatest), Value::Integer(number)) => {
            unless(number % step == 0 && *number <= greatest)
        }
        (Shape::Integer(least, greatest), Value::Integer(number)) => unless((least..=greatest).contains(number)),
        (Shape::Fraction, Value::Float(number)) => unless(*number > 0.0 && *number <= 1.0),
        (Shape::Fraction, Value::Integer(number)) => unless(*number == 1),
        (Shape::Text(rule), Value::Text(text)) => {
            unless(text.expose().is_none_or(|text| rule.accepts_on(text, release)))
        }
        (Shape::Keyword(words), Value::Text(text)) => unless(text.expose().is_none_or(|text| words.contains(&text))),
        (Shape::NonEmptyList(_), Value::List(items)) if items.is_empty() => unless(false),
        (Shape::List(item) | Shape::NonEmptyList(item), Value::List(items)) => {
            items.iter().flat_map(|inner| faults(inner, *item, release)).collect()
        }
        (Shape::Command, Value::List(words)) => {
            let starts_well = words
                .first()
                .and_then(Node::text)
                .is_some_and(|word| word.expose().is_none_or(|word| word == "apiclient"));
            unless(starts_well && words.iter().all(|word| word.text().is_some()))
        }
        (Shape::Pair(left, right), Value::List(items)) => match &items[..] {
            [first, second] => {
                faults(first, *left, release).into_iter().chain(faults(second, *right, release)).collect()
            }
            _ => unless(false),
        },
        (Shape::Either(first, second), _) => {
            let is_other_type =
                |found: &[ValueFault<'_>]| matches!(found, [only] if only.is_type && std::ptr::eq(only.node, node));
            match (faults(node, *first, release), faults(node, *second, release)) {
                (first, second) if first.is_empty() || second.is_empty() => Vec::new(),
                (first, second) if is_other_type(&first) && is_other_type(&second) => {
                    vec![ValueFault { node, expected: shape, is_type: true }]
                }
                (first, second) if is_other_type(&first) && matches!(node.value, Value::List(_)) => second,
                (first, second) if is_other_type(&second) && matches!(node.value, Value::Text(_)) => first,
                _ => unless(false),
            }
        }
        _ => vec![ValueFault { node, expected: shape, is_type: true }],
    }
}

fn advice(fault: &ValueFault<'_>, release: Version) -> Option<String> {
    let node = fault.node;
    let fits = |value: Value| faults(&Node::new(value, &node.origin), fault.expected, release).is_empty();
    let unquoted =
        node.expose().and_then(|text| text.parse().map(Value::Integer).or_else(|_| text.parse().map(Value::Bool)).ok());
    Some(match (fault.expected, &node.value) {
        (Shape::Text(rule), Value::Text(text)) => rule.advice(text.expose()?)?.to_owned(),
        (Shape::Keyword(words), Value::Text(text)) => {
            format!("did you mean `{}`?", near_miss(text.public()?, words.iter().copied())?)
        }
        (_, Value::Text(_)) if unquoted.is_some_and(fits) => {
            let in_template = "it must not be text, in the tag or through quotes around it; `--var` always gives \
                               text, so use `--var-json`";
            if node.origin.is_in_template() { in_template } else { "write it without quotes" }.to_owned()
        }
        (Shape::Text(_) | Shape::Keyword(_), Value::Integer(_) | Value::Float(_) | Value::Bool(_)) => {
            "put it in quotes".to_owned()
        }
        (_, Value::Table(_)) => {
            let (parent, name) = node.origin.key().split_name()?;
            let name = quote_key(name);
            format!("write it as a line `{name} = …` under `[{parent}]`, not as a table of its own")
        }
        (Shape::List(_) | Shape::Command, Value::Text(_)) => "put it in brackets, one string for each item".to_owned(),
        _ => return None,
    })
}

pub fn mark_faulty(node: &mut Node) {
    node.value = Value::Text(Text::Faulty);
}
