//! Finished user data, checked as the node reads it: TOML 1.0, and no repairs.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use crate::base::line_spans;
use crate::deliver::{self, MODULE_TABLE, Payload};
use crate::discover::{Body, UserData};
use crate::document::toml::read::Parsed;
use crate::document::toml::read::{Dialect, dotted_key, header_key, parse};
use crate::document::{Node, Value};
use crate::load::{formats, placeholders, stray_tables};
use crate::model::settings::lists;
use crate::model::{Expr, ValueRole, Via};
use crate::os::bottlerocket::check::{CheckOptions, Context};
use crate::os::bottlerocket::node::NodeSettings;
use crate::os::bottlerocket::{self, boot};
use crate::os::view::NodeView;
use crate::report::{Code, Findings};
use crate::resolve::settings;
use crate::secret::Text;
use crate::source::holes;
use crate::source::{Origin, SourceFile};

/// Text that is parsed with this many bytes of another's header before it.
struct AfterHeader(usize);

impl Dialect for AfterHeader {
    type Text = Expr;

    fn span(&self, span: Range<usize>) -> Range<usize> {
        span.start.saturating_sub(self.0)..span.end.saturating_sub(self.0)
    }

    fn string(&self, text: &str, _: &Origin, _: &mut Findings) -> Option<Value<Expr>> {
        Some(Value::Text(text.into()))
    }
}

/// Returns the node if the document can be read and has any settings, and whether all of it could be read.
pub fn check(user_data: &UserData, options: CheckOptions, findings: &mut Findings) -> (Option<NodeView>, bool) {
    let UserData { body, compressed, target, node_class, .. } = user_data;
    let context = Context { target, options, node_class: node_class.as_ref(), has_stored_settings: false };
    if user_data.spelling().trim().is_empty() && matches!(body, Body::Text(_)) {
        findings.add(Code::EmptyUserData, &user_data.origin(), "this user data is blank, so it sets nothing");
    }
    let Some(Parsed { root, parsed_completely }) = read(user_data, findings) else { return (None, false) };
    let Some(written) = root.get("settings") else { return (None, false) };
    let mut settings = resolve(written, findings);
    let mut node = if parsed_completely {
        let as_written;
        let text = match body {
            Body::Text(file) => file.text(),
            Body::Settings(_) => {
                as_written = bottlerocket::write::user_data(&settings, target.via(), Text::exposed_or_named);
                &as_written
            }
        };
        if target.via() == Via::EksManaged && matches!(body, Body::Text(_)) {
            deliver::check_eks_spelling(&settings, text, findings);
        }
        check_settings(&settings, &Payload { text, compressed: *compressed }, &context, findings)
    } else {
        bottlerocket::check::check_incomplete(&mut settings, target, findings);
        lists::use_current_forms(&mut settings);
        NodeSettings::new(settings, target, node_class.as_ref())
    };
    if user_data.has_holes() {
        name_holes(&mut node.stated, written);
    }
    (Some(NodeView::of_settings(node, None, target)), parsed_completely)
}

/// The document as it is written, with the markers of its holes. Blank user data has an empty `settings`.
pub fn read(user_data: &UserData, findings: &mut Findings) -> Option<Parsed<Expr>> {
    let whole = user_data.origin();
    let only =
        |settings| Some(Parsed { root: Node::new_table([("settings", settings)], &whole), parsed_completely: true });
    let file = match &user_data.body {
        Body::Settings(written) => {
            return only(written.map(&mut |text, _| Expr::from(text.expose().unwrap_or_default())));
        }
        Body::Text(file) if file.text().trim().is_empty() => {
            return only(Node::new_table([], &whole.child("settings")));
        }
        Body::Text(file) => file,
    };
    let header = match user_data.target.via {
        Some(Via::EksModuleAppend) => module_header(file, findings),
        // Where the delivery is not known, the module's header is the one way in which such a text can work.
        None if file.is_embedded() && starts_with_key(file.text()) => module_header(file, &mut Findings::default()),
        _ => String::new(),
    };
    let (text, dialect) = (format!("{header}{}", file.text()), AfterHeader(header.len()));
    let parsed = formats::parse_or_identify(file, findings, |findings| parse(file, &text, &dialect, findings)).ok()?;
    if parsed.parsed_completely
        && let Err(error) = text.parse::<toml_v1_0::Table>()
    {
        let message = "this is TOML 1.1, and the node reads only TOML 1.0";
        let hint = "an inline table must be on one line, with no final comma, and `\\e` and `\\x` are written `\\u…`; \
            `bootdata render` rewrites them";
        findings.add(Code::Toml11, &whole.at(dialect.span(error.span().unwrap_or(0..0))), message).hint(hint);
    }
    for (key, node) in parsed.root.entries().filter(|(key, _)| *key != "settings") {
        stray_tables::report(key, node, findings);
    }
    if parsed.parsed_completely && parsed.root.get("settings").is_none() {
        let message = "there is no `settings` table, so the boot stops";
        findings.add(Code::NoSettings, &whole, message).hint("user data is either blank or has `[settings]`");
    }
    Some(parsed)
}

/// The settings with their secrets marked, and each string as `convert` gives it.
pub fn with_secrets_marked(written: &Node<Expr>, convert: impl Fn(&str, &Origin) -> String) -> Node {
    settings::resolve(written, &mut |expr: &Expr, origin: &Origin, role: ValueRole| {
        Text::new(convert(expr.literal().unwrap_or_default(), origin), role.is_secret() || origin.is_in_secret_file())
    })
}

/// The checks pass over a value with a hole. For people, it gets its text back, with `${name}` for each hole.
fn name_holes(settings: &mut Node, written: &Node<Expr>) {
    let named = with_secrets_marked(written, |text, origin| holes::named(text, origin.file()));
    let mut texts = HashMap::new();
    named.walk(&mut |node| texts.extend(node.text().map(|text| (node.origin.place(), text))));
    settings.walk_mut(&mut |node| {
        if let Value::Text(text) = &mut node.value
            && text.expose().is_none()
            && let Some(named) = texts.get(&node.origin.place())
        {
            *text = Text::clone(named);
        }
    });
}

/// Marks what is secret and what is unknown, and reports values that were meant to be replaced.
pub fn resolve(written: &Node<Expr>, findings: &mut Findings) -> Node {
    let as_text = |expr: &Expr, origin: &Origin, role: ValueRole| match expr.literal().unwrap_or_default() {
        text if !origin.file().is_embedded() || !holes::is_in(text) => {
            Text::new(text, role.is_secret() || origin.is_in_secret_file())
        }
        text if holes::is_any_value(text) || origin.is_in_yaml() => Text::Faulty,
        text => Text::unknown(&holes::host_offsets(text).map(holes::marker).collect::<String>(), role.is_secret()),
    };
    let settings = settings::resolve(written, &mut { as_text });
    placeholders::check_user_data(&settings, findings);
    settings.walk(&mut |node| {
        formats::check_for_ciphertext(node.expose().unwrap_or_default(), &node.origin, findings);
    });
    settings
}

fn check_settings(
    settings: &Node,
    payload: &Payload<'_>,
    context: &Context<'_>,
    findings: &mut Findings,
) -> NodeSettings {
    let node = bottlerocket::check::check(settings, context, findings);
    for store in boot::applied_stores(&node) {
        let message = format!("further settings are fetched at boot from {}, and are not checked here", store.shown());
        let hint = "give the spec instead, to have its logins covered too";
        findings.add(Code::NotRead, &store.origin, message).hint(hint);
    }
    deliver::check_settings(settings, payload, context.target.via(), findings);
    node
}

/// Whether the first line that is not a comment is a key outside `settings`, with no table header before it.
fn starts_with_key(text: &str) -> bool {
    let first = text.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('#'));
    first.is_some_and(|line| line.contains('=') && !line.starts_with('[') && !line.starts_with("settings"))
}

/// The part of the Terraform module's header that decides how the text after it is read.
fn module_header(file: &Arc<SourceFile>, findings: &mut Findings) -> String {
    for (Range { start, .. }, line) in line_spans(file.text()) {
        if header_key(line).and_then(dotted_key) == dotted_key(MODULE_TABLE) {
            let origin =
                Origin::whole(file).child("settings").child("kubernetes").at(start..start + line.trim_end().len());
            let message = format!(
                "the module's header has opened `[{MODULE_TABLE}]` already, and a second header stops the boot"
            );
            let hint = "put its keys first, with no header, as `bootdata render --via eks-module-append` does; if the \
                module's header is off, the delivery is `eks-managed`";
            findings.add(Code::ModuleHeader, &origin, message).hint(hint);
            return String::new();
        }
    }
    format!("[{MODULE_TABLE}]\n")
}
