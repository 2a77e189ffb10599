//! Finished user data, judged as the node reads it: TOML 1.0, and no repairs.

use std::ops::Range;
use std::sync::Arc;

use crate::deliver::{self, MODULE_TABLE, Payload};
use crate::document::toml::read::{Dialect, dotted_key, header_key, parse};
use crate::document::{Node, Value};
use crate::load::{formats, stray_tables};
use crate::model::expr::Expr;
use crate::model::target::{Target, Via};
use crate::model::value_role::ValueRole;
use crate::os::bottlerocket::{self, boot};
use crate::report::origin::{Origin, SourceFile};
use crate::report::{Code, Findings, Severity};
use crate::secret::Text;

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

/// Returns the settings, if the document is sound enough to have any.
pub fn check(file: SourceFile, compressed: Option<usize>, target: &Target, findings: &mut Findings) -> Option<Node> {
    let file = &Arc::new(file);
    let whole_file = Origin::whole(file);
    let header = if target.via() == Via::EksModuleAppend { module_header(file, findings) } else { String::new() };
    if file.text().trim().is_empty() {
        findings
            .add(Code::NoSettings, &whole_file, "this user data is blank, so it sets nothing")
            .with_severity(Severity::Warning);
        return None;
    }
    let (text, dialect) = (format!("{header}{}", file.text()), AfterHeader(header.len()));
    let parsed = formats::parse_or_identify(file, findings, |findings| parse(file, &text, &dialect, findings))?;
    if parsed.parsed_completely
        && let Err(error) = text.parse::<toml_v1_0::Table>()
    {
        findings
            .add(
                Code::Toml11,
                &whole_file.at(dialect.span(error.span().unwrap_or(0..0))),
                "this is TOML 1.1, and the node reads only TOML 1.0",
            )
            .hint(
                "an inline table must be on one line, with no final comma, and `\\e` and `\\x` are written `\\u…`; \
                 `bootdata render` rewrites them",
            );
    }
    for (key, node) in parsed.root.entries().filter(|(key, _)| *key != "settings") {
        stray_tables::report(key, node, findings);
    }
    let Some(settings) = parsed.root.get("settings") else {
        if parsed.parsed_completely {
            findings
                .add(Code::NoSettings, &whole_file, "there is no `settings` table, so the boot stops")
                .hint("user data is either blank or has `[settings]`");
        }
        return None;
    };
    let as_text =
        |expr: &Expr, _: &Origin, role: ValueRole| Text::new(expr.literal().unwrap_or_default(), role.is_secret());
    let settings = bottlerocket::settings::resolve(settings, &mut { as_text });
    report_placeholders(&settings, findings);
    settings.walk(&mut |node| {
        formats::refuse_literal_ciphertext(node.expose().unwrap_or_default(), &node.origin, findings);
    });
    for store in boot::applied_stores(&settings) {
        let message = format!("further settings are fetched at boot from {}, and are not checked here", store.shown());
        findings
            .add(Code::NotRead, &store.origin, message)
            .hint("give the spec instead, to have its logins covered too");
    }
    bottlerocket::check::check(&settings, target, parsed.parsed_completely, findings);
    if parsed.parsed_completely {
        deliver::check(&settings, &Payload { text: file.text(), compressed }, target.via(), findings);
        if target.via() == Via::EksManaged {
            deliver::check_eks_spelling(&settings, file.text(), findings);
        }
    }
    Some(settings)
}

/// The part of the Terraform module's header that decides how the text after it is read.
fn module_header(file: &Arc<SourceFile>, findings: &mut Findings) -> String {
    let mut start = 0;
    for line in file.text().split_inclusive('\n') {
        if header_key(line).and_then(dotted_key) == dotted_key(MODULE_TABLE) {
            let origin =
                Origin::whole(file).child("settings").child("kubernetes").at(start..start + line.trim_end().len());
            findings
                .add(
                    Code::ModuleHeader,
                    &origin,
                    format!(
                        "the module's header has opened `[{MODULE_TABLE}]` already, and a second header stops the boot"
                    ),
                )
                .hint(
                    "put its keys first, with no header, as `bootdata render --via eks-module-append` does; if the \
                     module's header is off, the delivery is `eks-managed`",
                );
            return String::new();
        }
        start += line.len();
    }
    format!("[{MODULE_TABLE}]\n")
}

/// A command may well hold `${NAME}` for its shell.
fn report_placeholders(settings: &Node, findings: &mut Findings) {
    settings.walk(&mut |node| match node
        .text()
        .filter(|_| !node.origin.key().names().iter().any(|name| name.starts_with("command")))
    {
        Some(Text::Public(text)) => {
            if let Some(found) = formats::placeholder(text) {
                let message =
                    format!("`{}` looks like an unrendered template: it has a placeholder in it", node.origin.key());
                findings.add(Code::Placeholder, &node.origin, message).hint(formats::template_hint(found));
            }
        }
        Some(secret) => formats::check_literal_password(secret.expose().unwrap_or_default(), &node.origin, findings),
        None => {}
    });
}
