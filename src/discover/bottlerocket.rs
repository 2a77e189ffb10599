//! Finished user data, checked as the node reads it: TOML 1.0, and no repairs.

use std::ops::Range;
use std::sync::Arc;

use super::{Content, UserData};
use crate::base::line_spans;
use crate::deliver::{self, MODULE_TABLE, Payload};
use crate::document::toml::read::{Dialect, dotted_key, header_key, parse};
use crate::document::{Node, Value};
use crate::load::{formats, placeholders, stray_tables};
use crate::model::{Expr, ValueRole, Via};
use crate::os::bottlerocket::check::{CheckOptions, Context};
use crate::os::bottlerocket::node::NodeSettings;
use crate::os::bottlerocket::{self, boot};
use crate::report::{Code, Findings, Severity};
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

pub struct Checked {
    /// The settings as they are written.
    pub settings: Node,
    /// The settings that the node ends up with, unless a part of the document could not be read.
    pub node: Option<NodeSettings>,
}

/// Returns the settings, if the document can be read and has any.
pub fn check(user_data: UserData, options: CheckOptions, findings: &mut Findings) -> Option<Checked> {
    let UserData { content, compressed, target, node_class } = user_data;
    let context = Context { target: &target, options, node_class: node_class.as_ref(), has_stored_settings: false };
    match content {
        Content::Text(file) => check_text(&file, compressed, &context, findings),
        Content::Settings(written) => {
            let settings =
                resolve(&written.map(&mut |text, _| Expr::from(text.expose().unwrap_or_default())), findings);
            let text = bottlerocket::write::user_data(&settings, target.via(), Text::exposed_or_named);
            Some(check_settings(settings, &Payload { text: &text, compressed }, &context, findings))
        }
    }
}

fn check_text(
    file: &Arc<SourceFile>,
    compressed: Option<usize>,
    context: &Context<'_>,
    findings: &mut Findings,
) -> Option<Checked> {
    let (whole_file, target) = (Origin::whole(file), context.target);
    let header = match target.via {
        Some(Via::EksModuleAppend) => module_header(file, findings),
        // Where the delivery is not known, the module's header is the one way in which such a text can work.
        None if file.is_embedded() && starts_with_key(file.text()) => module_header(file, &mut Findings::default()),
        _ => String::new(),
    };
    if file.text().trim().is_empty() {
        let message = "this user data is blank, so it sets nothing";
        findings.add(Code::NoSettings, &whole_file, message).with_severity(Severity::Warning);
        let settings = Node::new_table([], &whole_file.child("settings"));
        let node = context.options.is_complete.then(|| bottlerocket::check::check(&settings, context, findings))?;
        return Some(Checked { settings, node: Some(node) });
    }
    let (text, dialect) = (format!("{header}{}", file.text()), AfterHeader(header.len()));
    let parsed = formats::parse_or_identify(file, findings, |findings| parse(file, &text, &dialect, findings)).ok()?;
    if parsed.parsed_completely
        && let Err(error) = text.parse::<toml_v1_0::Table>()
    {
        let message = "this is TOML 1.1, and the node reads only TOML 1.0";
        let hint = "an inline table must be on one line, with no final comma, and `\\e` and `\\x` are written `\\u…`; \
            `bootdata render` rewrites them";
        findings.add(Code::Toml11, &whole_file.at(dialect.span(error.span().unwrap_or(0..0))), message).hint(hint);
    }
    for (key, node) in parsed.root.entries().filter(|(key, _)| *key != "settings") {
        stray_tables::report(key, node, findings);
    }
    let Some(settings) = parsed.root.get("settings") else {
        if parsed.parsed_completely {
            let message = "there is no `settings` table, so the boot stops";
            findings.add(Code::NoSettings, &whole_file, message).hint("user data is either blank or has `[settings]`");
        }
        return None;
    };
    let settings = resolve(settings, findings);
    if !parsed.parsed_completely {
        bottlerocket::check::check_incomplete(&mut settings.clone(), target, findings);
        return Some(Checked { settings, node: None });
    }
    if target.via() == Via::EksManaged {
        deliver::check_eks_spelling(&settings, file.text(), findings);
    }
    Some(check_settings(settings, &Payload { text: file.text(), compressed }, context, findings))
}

/// Marks what is secret and what is unknown, and reports values that were meant to be replaced.
fn resolve(written: &Node<Expr>, findings: &mut Findings) -> Node {
    let as_text = |expr: &Expr, origin: &Origin, role: ValueRole| match expr.literal().unwrap_or_default() {
        text if !origin.file().is_embedded() || !holes::is_in(text) => {
            Text::new(text, role.is_secret() || origin.is_in_secret_file())
        }
        text if holes::is_any_value(text) || origin.is_in_yaml() => Text::Faulty,
        text => {
            let sources = holes::host_offsets(text).map(holes::marker).collect::<String>().into();
            Text::Unknown { sources, is_secret: role.is_secret() }
        }
    };
    let settings = settings::resolve(written, &mut { as_text });
    placeholders::check_user_data(&settings, findings);
    settings.walk(&mut |node| {
        formats::refuse_literal_ciphertext(node.expose().unwrap_or_default(), &node.origin, findings);
    });
    settings
}

fn check_settings(settings: Node, payload: &Payload<'_>, context: &Context<'_>, findings: &mut Findings) -> Checked {
    let node = bottlerocket::check::check(&settings, context, findings);
    for store in boot::applied_stores(&node) {
        let message = format!("further settings are fetched at boot from {}, and are not checked here", store.shown());
        let hint = "give the spec instead, to have its logins covered too";
        findings.add(Code::NotRead, &store.origin, message).hint(hint);
    }
    deliver::check_settings(&settings, payload, context.target.via(), findings);
    Checked { settings, node: Some(node) }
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
