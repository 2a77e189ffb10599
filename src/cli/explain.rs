//! `bootdata explain`: what it is about, and how it prints.

use std::io;

use super::arguments::ExplainArguments;
use super::shared::{Format, Inputs};
use super::{CommandError, has_colour, members, report_to_stderr, to_stdout};
use crate::commands::explain::text::Page;
use crate::commands::explain::{ExplainedNode, json, settings};
use crate::discover::containerd_files;
use crate::model::Version;
use crate::model::registry::Image;
use crate::os::containerd;
use crate::os::pulls::PullConfig;
use crate::pipeline::Job;
use crate::pipeline::members::Member;
use crate::report::Findings;
use crate::resolve::ReadLevel;

pub fn run(arguments: &ExplainArguments) -> Result<(), CommandError> {
    let mut inputs = Inputs::default();
    let (options, style) = (arguments.shared.options(&mut inputs)?, arguments.shared.style());
    let (hosts_dir, config) = (arguments.hosts_dir.as_deref(), arguments.containerd_config.as_deref());
    if hosts_dir.or(config).is_some() {
        let (images, mut findings) = (images(&arguments.words)?, options.findings());
        let version = arguments.containerd_version.unwrap_or(containerd::pulls::NEWEST);
        if let Some(containerd) = containerd_files::read(hosts_dir, config, version, &mut findings) {
            let node = ExplainedNode { pulls: PullConfig::of(containerd, Vec::new()), hosts: Vec::new() };
            to_stdout(routes_page(&node, &images, &findings, style.format).as_bytes())?;
        }
        return report_to_stderr(&findings.into_report(options.strict), style);
    }
    let (spec, images) = match &arguments.words[..] {
        [_, _, ..] | [] if arguments.settings => {
            return Err(CommandError::Usage(
                "`--settings` takes one spec or file of user data, and no image".to_owned(),
            ));
        }
        [spec, names @ ..] => (spec, images(names)?),
        [] => return Err(CommandError::Usage("name a spec, or `--hosts-dir` or `--containerd-config`".to_owned())),
    };
    let members = members::selected(inputs.open(spec.as_ref())?, &options, style)?;
    let results = if arguments.settings {
        members.iter().map(|member| settings_page(member, style.format)).collect()
    } else {
        let page = |(node, findings): (Option<_>, _)| {
            (node.map(|it| routes_page(&it, &images, &findings, style.format)), findings)
        };
        nodes(&members, arguments.containerd_version, ReadLevel::Offline).into_iter().map(page).collect()
    };
    members::print(&members, results, style)
}

/// A file that the user names may also be finished user data.
pub fn nodes(
    members: &[Member],
    containerd: Option<Version>,
    read_level: ReadLevel,
) -> Vec<(Option<ExplainedNode>, Findings)> {
    match members {
        [Member { input, options, in_fleet: None }] => {
            vec![ExplainedNode::load(input, options, containerd, read_level)]
        }
        _ => ExplainedNode::of_members(members, containerd, read_level),
    }
}

fn routes_page(node: &ExplainedNode, images: &[Image], findings: &Findings, format: Format) -> String {
    let mut routes = node.routes(images);
    if findings.may_stop_node() {
        for route in routes.iter_mut() {
            route.cannot_start = Some("the user data has errors, so the node may never get this far".to_owned());
        }
    }
    if format == Format::Json {
        json::document(routes.iter().map(|route| json::route(route, &node.pulls)), &node.pulls, &findings.concealed)
    } else if routes.is_empty() && node.pulls.fetched_at_boot.is_none() {
        "No registry has an entry, so every pull goes straight to its registry.\n".to_owned()
    } else {
        let mut page = Page::new(&node.pulls, &findings.concealed, has_colour(&io::stdout()));
        page.routes(&routes, |page, (route, hop)| page.details(&routes[route].hops[hop], &node.pulls));
        page.text
    }
}

fn settings_page(member: &Member, format: Format) -> (Option<String>, Findings) {
    let Member { input, options, in_fleet } = member;
    let (nodes, mut findings) = if in_fleet.is_some() {
        settings::of_job(Job::load(input, options), options)
    } else {
        settings::load(input, options)
    };
    let text = if format == Format::Json {
        settings::json(&nodes, &findings.concealed)
    } else {
        nodes.iter().map(|node| node.text(&findings.concealed)).collect::<Vec<_>>().join("\n")
    };
    findings.drop_notes();
    (Some(text), findings)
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
