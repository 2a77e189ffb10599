//! Takes the part of a source that its `#key` or its JSON Pointer names.

use std::sync::Arc;

use crate::base::{charset, near_miss};
use crate::model::ValueRole;
use crate::model::fields::{Field, Fields, FieldsFault, QUOTE_IT, Spelling};
use crate::report::{Code, Problem};

/// A key that exists under the literal name `selector` wins over a pointer.
pub fn pick(bytes: &[u8], selector: &str, spelling: Spelling, role: ValueRole) -> Result<Arc<[u8]>, Problem> {
    let unreadable = |fault: FieldsFault| {
        let hint = match fault {
            FieldsFault::BadYaml { .. } => {
                "put a value that starts with a sign such as `*` or `@` in quotes".to_owned()
            }
            _ => format!("`#{selector}` picks a field of JSON or YAML; leave it out to take the whole value"),
        };
        Problem::new(Code::SourceContent, fault.to_string(), hint)
    };
    let (text, _) = charset::decode(bytes).map_err(|cause| {
        Problem::new(Code::SourceContent, format!("is not text: {cause}"), "only JSON and YAML have fields")
    })?;
    let mut fields = Fields::parse(&text, spelling).map_err(unreadable)?;
    let pointer = match selector.strip_prefix('/') {
        Some(pointer) if fields.get(selector).is_none() => pointer,
        _ => return value(&fields, selector, "", selector, role),
    };
    if fields.get(selector).is_some() {
        return value(&fields, selector, "", selector, role);
    }

    let mut before = "/".to_owned();
    let mut tokens = pointer.split('/').peekable();
    // Of a Kubernetes Secret, `fields` has the data. The pointer may name those directly, or spell out the manifest.
    if let Some(first) = tokens.peek().filter(|first| fields.get(&unescape(first)).is_none())
        && let Ok(document) = Fields::of_document(&text, spelling)
        && document.get(first).is_some()
    {
        match tokens.next_if(|first| ["data", "stringData"].contains(first) && pointer.contains('/')) {
            Some(part) => before = format!("/{part}/"),
            None => fields = document,
        }
    }
    let last = tokens.next_back().unwrap_or_default();
    for token in tokens {
        fields = fields.open(&unescape(token)).map_err(|_| missing(&fields, &unescape(token), &before, selector))?;
        before = format!("{before}{token}/");
    }
    value(&fields, &unescape(last), &before, selector, role)
}

fn unescape(token: &str) -> String {
    token.replace("~1", "/").replace("~0", "~")
}

/// `before` is the part of the selector that led to `fields`.
fn value(fields: &Fields, name: &str, before: &str, selector: &str, role: ValueRole) -> Result<Arc<[u8]>, Problem> {
    let refused = |what: &str, hint: &str| Problem::new(Code::SourceContent, what, hint);
    match fields.get(name) {
        Some(Field::Text(bytes)) => Ok(bytes.as_slice().into()),
        Some(Field::Null) => Ok(Arc::default()),
        Some(Field::Nested(_)) if role == ValueRole::Login => {
            Ok(fields.open(name).map(|login| login.to_json()).unwrap_or_default().as_bytes().into())
        }
        Some(Field::Nested(_)) => Err(refused(
            "is a mapping or a list, not one value",
            "pick a value inside it; if it is text that starts with `{` or `[`, put it in quotes",
        )),
        Some(Field::Unquoted) => Err(refused("is blank, or is not text", QUOTE_IT)),
        None => Err(missing(fields, name, before, selector)),
    }
}

/// The other names are not listed, since a secret can end up as a name by mistake.
fn missing(fields: &Fields, name: &str, before: &str, selector: &str) -> Problem {
    let escaped =
        |key: &str| if before.is_empty() { key.to_owned() } else { key.replace('~', "~0").replace('/', "~1") };
    let starts_a_path = |separator| name.split_once(separator).is_some_and(|(first, _)| fields.open(first).is_ok());
    let hint = if fields.get(name).is_some() {
        format!("`#{before}{}` has no fields of its own", escaped(name))
    } else if let Some(meant) = near_miss(name, fields.names()) {
        format!("did you mean `#{before}{}`?", escaped(meant))
    } else if let Some(separator) = ['/', '.'].into_iter().find(|it| before.is_empty() && starts_a_path(*it)) {
        format!("a nested field needs a JSON Pointer, such as `#/{}`", name.replace(separator, "/"))
    } else {
        "add the field, or correct the name after `#`".to_owned()
    };
    Problem::new(Code::SourceContent, format!("has no field `{selector}`"), hint)
}
