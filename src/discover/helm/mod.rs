//! Fills in the templates of a Helm chart, as far as that is plain. Its `values.yaml` has defaults, which a release may
//! override.

mod functions;
mod scope;

use std::cell::{Cell, OnceCell};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use self::scope::GoScope;
use super::recognise;
use crate::base::{HostSystem, PathText, read_text};
use crate::document::{Node, yaml};
use crate::source::tags::TemplateSyntax;
use crate::source::versions::TemplateVersions;
use crate::source::{SourceFile, template};

pub struct Chart<'a> {
    folder: PathBuf,
    system: &'a dyn HostSystem,
    /// It is `None` if the defaults are not used, or cannot be read.
    values: Option<Node>,
    /// The named templates that may hold user data.
    definitions: OnceCell<Vec<(String, Arc<SourceFile>)>>,
    steps: Cell<usize>,
}

/// The folder of the chart that has the file at `path` beneath it.
pub fn chart_of<'p>(path: &'p Path, system: &dyn HostSystem) -> Option<&'p Path> {
    path.ancestors().skip(1).take(4).find(|folder| is_chart(folder, system))
}

fn is_chart(folder: &Path, system: &dyn HostSystem) -> bool {
    system.open(&folder.join("Chart.yaml")).is_ok()
}

/// Whether Helm fills in the file at `path`.
pub fn is_template(path: &Path, system: &dyn HostSystem) -> bool {
    path.iter().any(|part| part == "templates")
        && chart_of(path, system).is_some_and(|it| path.starts_with(it.join("templates")))
}

/// Whether the file at `path` is in a chart whose templates may give it to `tpl`.
pub fn may_be_given_to_tpl(path: &Path, system: &dyn HostSystem) -> bool {
    let reads_files = |(_, text): (PathBuf, String)| text.contains("tpl") && text.contains(".Files");
    chart_of(path, system).is_some_and(|folder| templates_in(folder, system).any(reads_files))
}

fn templates_in<'a>(chart: &Path, system: &'a dyn HostSystem) -> impl Iterator<Item = (PathBuf, String)> + use<'a> {
    let mut paths = system.list(&chart.join("templates")).map_or_else(Vec::new, |listing| listing.files);
    paths.sort();
    paths.into_iter().filter_map(|path| Some((path.clone(), read_text(system, &path)?)))
}

/// The values of a chart, beneath those that the chart around it gives it.
fn values_of(chart: &Path, system: &dyn HostSystem) -> Option<Node> {
    let mut values = yaml::read::documents_in(&chart.join("values.yaml"), system)?.pop()?;
    let parent =
        chart.parent().filter(|it| it.ends_with("charts")).and_then(Path::parent).filter(|it| is_chart(it, system));
    if let Some(given) = parent.and_then(|parent| values_of(parent, system)?.take(chart.file_name()?.to_str()?)) {
        values.merge(given);
    }
    Some(values)
}

impl<'a> Chart<'a> {
    pub fn of(template: &Path, system: &'a dyn HostSystem, uses_defaults: bool) -> Option<Self> {
        let folder = chart_of(template, system)?.to_owned();
        let values = uses_defaults.then(|| values_of(&folder, system)).flatten();
        Some(Self { folder, system, values, definitions: OnceCell::new(), steps: Cell::new(0) })
    }

    pub fn expand(&self, file: &Arc<SourceFile>) -> TemplateVersions {
        template::expand(file, TemplateSyntax::Go, GoScope::new(self, file))
    }

    fn definition(&self, name: &str) -> Option<&Arc<SourceFile>> {
        let all = self.definitions.get_or_init(|| {
            let files = templates_in(&self.folder, self.system).filter(|(_, text)| text.contains("define"));
            let files = files.map(|(path, text)| Arc::new(SourceFile::new(path.with_slashes(), text)));
            let all = files.flat_map(|file| template::definitions(&file));
            all.filter(|(_, body)| recognise::has_sign(body.text().as_bytes())).collect()
        });
        all.iter().rev().find(|(defined, _)| defined == name).map(|(_, body)| body)
    }
}
