//! Searches the files that Terraform reads, with what each call says about them.

use std::path::Path;

use hcl_edit::expr::Expression;
use hcl_edit::template::Element;

use crate::base::{PathText, charset, read_bounded};
use crate::discover::context::DocumentContext;
use crate::discover::readers::{Finder, not_checked_because};
use crate::discover::recognise::Evidence;
use crate::discover::terraform::{ReadFile, Text, without_detours};
use crate::discover::{Holder, HostFormat, Packing, recognise, unwrap};
use crate::document::TextFormat;
use crate::report::Findings;
use crate::source::tags::TemplateSyntax;
use crate::source::{Origin, SourceFile};

/// What Terraform does with a file.
#[derive(Clone, Copy)]
enum Reading<'a> {
    /// It has filled the file in, or changed it, with this result.
    Evaluated(&'a Text),
    Template(TemplateSyntax),
    /// It gives the file to a machine as it is.
    Verbatim,
    /// Something else may still fill the file in.
    Unknown,
}

impl Finder<'_> {
    pub(super) fn follow_text(&mut self, text: &Text, file: &ReadFile, is_consumed: bool, context: DocumentContext) {
        let is_changed = text.versions.iter().any(|it| it.is_embedded() && Path::new(it.name()) == file.path);
        let reading = match () {
            () if (file.is_template || is_changed) && text.is_exact && !self.options.keeps_expressions => {
                Reading::Evaluated(text)
            }
            () if file.is_template => Reading::Template(TemplateSyntax::Terraform),
            () if is_changed || !text.is_exact => Reading::Template(TemplateSyntax::Any),
            () if is_consumed && context.evidence >= Evidence::Name => Reading::Verbatim,
            () => Reading::Unknown,
        };
        self.follow(&file.path, reading, &text.origin, context);
    }

    /// Follows a call that the evaluation has not reached, or of which it does not know the path.
    pub(super) fn follow_spelt_path(
        &mut self,
        path: &Expression,
        is_template: bool,
        call: &Origin,
        context: DocumentContext,
    ) {
        let (spelt, folder) = (spelt_path(path), Path::new(call.file_name()).parent().unwrap_or(Path::new("")));
        let local = without_detours(&folder.join(&spelt), self.system);
        if !spelt.contains('*') && self.system.open(&local).is_ok() {
            return self.follow(
                &local,
                if is_template { Reading::Template(TemplateSyntax::Terraform) } else { Reading::Unknown },
                call,
                context,
            );
        }
        let beneath_module = || folder.join("*").with_slashes();
        self.found.template_paths.extend(is_template.then(|| pattern_of(path).unwrap_or_else(beneath_module)));
        if context.evidence >= Evidence::Machine {
            self.add_unchecked("its file cannot be read from here", &call.on_key(), &context);
        }
    }

    fn follow(&mut self, path: &Path, reading: Reading<'_>, call: &Origin, mut context: DocumentContext) {
        let bytes = self.system.open(path).ok().and_then(|file| read_bounded(file).ok());
        let content = bytes.and_then(|bytes| match context.evidence >= Evidence::Machine {
            true => unwrap::unwrap(&bytes, call, &mut Findings::default()).map(|it| (it.packing(), it.text)),
            false => charset::decode(&bytes).ok().map(|(text, _)| (Packing::default(), text)),
        });
        let Some((packing, text)) = content else {
            if context.evidence >= Evidence::Machine {
                self.add_unknown(
                    not_checked_because("its file is not text, or is too large", &call.on_key()),
                    &context,
                );
            }
            return;
        };
        let of_name = DocumentContext::of_file(path);
        if context.image_os.is_none() {
            context.target.os = context.target.os.or(of_name.target.os);
        }
        context.evidence = context.evidence.max(of_name.evidence);
        let (format, is_toml) = (HostFormat::of_path(path), TextFormat::of(&text) == TextFormat::Toml);
        let is_script = format == Some(HostFormat::Shell) && TextFormat::of(&text) == TextFormat::Script;
        let (host, syntax) = match (reading, format) {
            (Reading::Evaluated(_), _) => (HostFormat::Template, TemplateSyntax::Literal),
            (Reading::Template(syntax), _) => (HostFormat::Template, syntax),
            // A spec is found as a file of its own.
            (_, Some(HostFormat::Spec)) => return,
            _ if is_toml && recognise::is_spec(&text) => return,
            (Reading::Unknown, Some(HostFormat::Template)) => (HostFormat::Template, TemplateSyntax::Any),
            _ if is_script => (HostFormat::Shell, TemplateSyntax::Literal),
            _ if is_toml => (HostFormat::UserData, TemplateSyntax::Literal),
            (Reading::Verbatim, _) => (HostFormat::Yaml, TemplateSyntax::Literal),
            (Reading::Unknown, _) => (HostFormat::Yaml, TemplateSyntax::Any),
        };
        let (earlier, outer) = (self.additions, (self.scope, self.bytes, self.host));
        (self.scope, self.bytes, self.host) = (self.additions + 1, 0, host);
        self.holder = Holder { call: Some(call.clone()), packing, ..Holder::default() };
        match reading {
            Reading::Evaluated(text) => {
                self.search_versions(text.versions.iter().cloned(), text.is_covered, &[], &context)
            }
            _ => self.search_file(SourceFile::new(path.with_slashes(), text), host, syntax, &context),
        }
        self.holder = Holder::default();
        (self.scope, self.bytes, self.host) = outer;
        if self.additions > earlier {
            self.found.referenced.push(path.to_owned());
        } else if host == HostFormat::Template {
            // Its settings may stand in a branch that these values leave out.
            self.found.template_paths.push(path.with_slashes());
        }
    }
}

/// A pattern for each file that `path` may lead to, unless its name is computed as a whole.
pub fn pattern_of(path: &Expression) -> Option<String> {
    spelt_path(path).rsplit('/').next().filter(|name| *name != "*").map(|name| format!("*{name}"))
}

/// A path from the module's folder, with `*` for whatever is computed.
fn spelt_path(path: &Expression) -> String {
    const FOLDERS: [&str; 4] = ["path.module", "path.root", "path.cwd", "get_terragrunt_dir()"];
    let part = |element: &Element| match element {
        Element::Literal(text) => text.to_string(),
        Element::Interpolation(tag) if FOLDERS.contains(&tag.expr.to_string().trim()) => ".".to_owned(),
        _ => "*".to_owned(),
    };
    match path {
        Expression::String(text) => text.to_string(),
        Expression::StringTemplate(template) => template.iter().map(part).collect(),
        _ => "*".to_owned(),
    }
}
