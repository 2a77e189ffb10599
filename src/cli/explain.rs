//! `bootdata explain`: what it is about, and how it prints.

use std::io;

use super::arguments::ExplainArguments;
use super::shared::{Format, Inputs};
use super::{CommandError, documents, has_colour, report_to_stderr, to_stdout};
use crate::commands::explain::text::Page;
use crate::commands::explain::{ExplainedNode, json, settings};
use crate::discover::containerd_files;
use crate::inspect::Coverage;
use crate::model::registry::Image;
use crate::os::containerd;
use crate::os::pulls::PullConfig;
use crate::report::{Acceptance, Findings};
use crate::request::Request;
use crate::resolve::ReadLevel;

pub fn run(arguments: &ExplainArguments) -> Result<(), CommandError> {
    let mut inputs = Inputs::default();
    let request = Request { is_template: arguments.template, ..arguments.shared.request(&mut inputs)? };
    let style = arguments.shared.style();
    let (hosts_dir, config) = (arguments.hosts_dir.as_deref(), arguments.containerd_config.as_deref());
    if hosts_dir.or(config).is_some() {
        let (images, mut findings, acceptance) =
            (images(&arguments.words)?, Findings::default(), request.into_options().acceptance);
        let version = arguments.containerd_version.unwrap_or(containerd::pulls::NEWEST);
        if let Some(containerd) = containerd_files::read(hosts_dir, config, version, &mut findings) {
            let node = ExplainedNode::new(PullConfig::of(containerd, Vec::new()), Vec::new());
            to_stdout(routes_page(&node, &images, (&findings, &acceptance), Coverage::Full, style.format).as_bytes())?;
        }
        return report_to_stderr(&findings.into_report(&acceptance), style);
    }
    let (path, images) = match &arguments.words[..] {
        [_, _, ..] | [] if arguments.settings => {
            return Err(CommandError::Usage("`--settings` takes one file or folder, and no image".to_owned()));
        }
        [path, names @ ..] => (path, images(names)?),
        [] => {
            return Err(CommandError::Usage(
                "name a file or a folder, or `--hosts-dir` or `--containerd-config`".to_owned(),
            ));
        }
    };
    let input = inputs.open(path.as_ref())?;
    let request = arguments.config.apply_without_demands(request, std::slice::from_ref(&input));
    documents::print_each(&input, &request, ReadLevel::Offline, style, |inspection| {
        if arguments.settings {
            let nodes = settings::take_all(inspection);
            let page = if style.format == Format::Json {
                settings::ExplainedSettings::json
            } else {
                settings::ExplainedSettings::text
            };
            return Ok(nodes.iter().map(|node| page(node, &inspection.findings.concealed)).collect());
        }
        let nodes = ExplainedNode::take_all(inspection, arguments.containerd_version);
        let verdict = (&inspection.findings, &inspection.acceptance);
        Ok(nodes
            .iter()
            .map(|node| routes_page(node, &images, verdict, inspection.entry.coverage, style.format))
            .collect())
    })
}

fn routes_page(
    node: &ExplainedNode,
    images: &[Image],
    (findings, acceptance): (&Findings, &Acceptance),
    coverage: Coverage,
    format: Format,
) -> String {
    let mut routes = node.routes(images);
    if findings.may_stop_node(acceptance) {
        for route in &mut routes {
            if !route.hops.is_empty() {
                route.cannot_start = Some("the user data has errors, so the node may never get this far".to_owned());
            }
        }
    }
    if format == Format::Json {
        json::document(routes.iter().map(|route| json::route(route, &node.pulls)), &node.pulls, &findings.concealed)
    } else if routes.is_empty() && node.pulls.fetched_at_boot.is_none() {
        if coverage == Coverage::Full {
            "No registry has an entry, so every pull goes straight to its registry.\n"
        } else {
            "No registry has an entry in what could be read.\n"
        }
        .to_owned()
    } else {
        let mut page = Page::new(&node.pulls, &findings.concealed, has_colour(&io::stdout()));
        page.routes(&routes, |page, (route, hop)| page.details(&routes[route].hops[hop], &node.pulls));
        page.text
    }
}

/// Parsed here and not by clap, whose errors would quote a name that may have a login in it.
pub fn images(names: &[String]) -> Result<Vec<Image>, CommandError> {
    let parse = |(name, number): (&String, usize)| {
        name.parse().map_err(|fault| {
            let shown = if name.contains('@') { format!("number {number}") } else { format!("`{name}`") };
            CommandError::Usage(format!("the image name {shown} {fault}"))
        })
    };
    names.iter().zip(1..).map(parse).collect()
}
