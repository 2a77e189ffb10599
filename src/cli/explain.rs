//! `bootdata explain`: what it is about, and how it prints.

use std::io;

use super::arguments::Explain;
use super::shared::{Format, Inputs};
use super::{Failure, has_colour, report_beside_data, to_stdout};
use crate::commands::explain::text::Page;
use crate::commands::explain::{ExplainedNode, json};
use crate::ingest::containerd_files;
use crate::model::registry::Image;
use crate::os::containerd;
use crate::os::pulls::PullConfig;
use crate::resolve::ReadScope;

pub fn run(arguments: &Explain) -> Result<(), Failure> {
    let mut inputs = Inputs::default();
    let options = arguments.shared.options(&mut inputs)?;
    let (hosts_dir, config) = (arguments.hosts_dir.as_deref(), arguments.containerd_config.as_deref());
    let (images, (subject, findings)) = match (hosts_dir.or(config), &arguments.words[..]) {
        (Some(_), names) => {
            let (mut findings, version) =
                (options.findings(), arguments.containerd_version.unwrap_or(containerd::pulls::NEWEST));
            let machine = containerd_files::read(hosts_dir, config, version, &mut findings)
                .map(|it| PullConfig::of(it, Vec::new()));
            (images(names)?, (machine.map(|machine| ExplainedNode { machine, hosts: Vec::new() }), findings))
        }
        (None, [spec, names @ ..]) => {
            let (images, input) = (images(names)?, inputs.open(spec.as_ref())?);
            (images, ExplainedNode::load(&input, &options, arguments.containerd_version, ReadScope::Offline))
        }
        (None, []) => return Err(Failure::Call("name a spec, or `--hosts-dir` or `--containerd-config`".to_owned())),
    };
    if let Some(subject) = subject {
        let mut routes = subject.routes(&images);
        for route in routes.iter_mut().filter(|_| !findings.passes(false)) {
            route.cannot_start = Some("the user data has errors, so the node may never get this far".to_owned());
        }
        let text = if arguments.shared.format == Format::Json {
            let routes = routes.iter().map(|route| json::route(route, &subject.machine));
            json::document(routes, &subject.machine, &findings.concealed)
        } else if routes.is_empty() && subject.machine.fetched_at_boot.is_none() {
            "No registry has an entry, so every pull goes straight to its registry.\n".to_owned()
        } else {
            let mut page = Page::new(&subject.machine, &findings.concealed, has_colour(&io::stdout()));
            page.routes(&routes, |page, (route, hop)| page.details(&routes[route].hops[hop], &subject.machine));
            page.text
        };
        to_stdout(text.as_bytes())?;
    }
    report_beside_data(&findings.into_report(options.strict), arguments.shared.format)
}

/// Parsed here and not by clap, whose errors would quote a name that may have a login in it.
pub fn images(names: &[String]) -> Result<Vec<Image>, Failure> {
    let parse = |(name, number): (&String, usize)| {
        name.parse().map_err(|fault| {
            let shown = if name.contains('@') { format!("number {number}") } else { format!("`{name}`") };
            Failure::Call(format!("the image name {shown} {fault}"))
        })
    };
    names.iter().zip(1..).map(parse).collect()
}
