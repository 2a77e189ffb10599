//! Writes what was emitted in one of the forms that its OS has.

use super::cloud_init::mime;
use super::files::{Content, File, TextWriter, plain};
use super::{CloudInit, Emitted, flatcar, rancher};
use crate::document::{Node, yaml};
use crate::model::form::Form;
use crate::model::target::Via;
use crate::report::origin::Origin;
use crate::report::{Code, Findings, Severity};

pub enum Serialized {
    Text(String),
    Tree(Tree),
}

pub struct Tree {
    pub files: Vec<TreeFile>,
    /// What puts them to use on the node.
    pub commands: Vec<String>,
}

pub struct TreeFile {
    /// Beneath the node's root.
    pub path: String,
    pub text: String,
    pub mode: &'static str,
}

impl Emitted {
    /// `form` is one that the OS has.
    pub fn write(
        &self,
        form: &Form,
        via: Via,
        write_text: TextWriter,
        spec: &Origin,
        findings: &mut Findings,
    ) -> Serialized {
        Serialized::Text(match (self, form) {
            (Self::CloudInit(setup), Form::Tree) => return tree(setup, write_text, findings),
            (Self::CloudInit(setup), Form::RegistriesYaml) => registries_alone(setup, write_text, findings),
            (Self::CloudInit(setup), Form::Mime) => multipart(None, setup, via, write_text, findings),
            (Self::CloudInit(setup), _) => setup.whole(write_text, findings),
            (Self::Al2023 { node_config, containerd, rest }, _) => {
                let fragment = File::new("", Content::Toml, containerd.clone()).text(write_text);
                let mut node_config = node_config.clone();
                node_config.combine(Node::new_text(fragment, spec).under(&["spec", "containerd", "config"]), findings);
                multipart(
                    Some(yaml::write::document(&plain(&node_config, write_text))),
                    rest,
                    via,
                    write_text,
                    findings,
                )
            }
            (Self::Flatcar { ignition, files }, _) => flatcar::write(ignition, files, write_text, findings),
            (Self::Talos(documents), _) => documents
                .iter()
                .map(|it| yaml::write::document(&plain(it, write_text)))
                .collect::<Vec<_>>()
                .join("---\n"),
        })
    }

    pub fn files(&self) -> &[File] {
        match self {
            Self::CloudInit(setup) => &setup.files,
            Self::Al2023 { rest, .. } => &rest.files,
            Self::Flatcar { files, .. } => files,
            Self::Talos(_) => &[],
        }
    }
}

fn multipart(
    node_config: Option<String>,
    setup: &CloudInit,
    via: Via,
    write_text: TextWriter,
    findings: &mut Findings,
) -> String {
    let mut parts: Vec<(&str, String)> = node_config.map(|text| (mime::NODE_CONFIG, text)).into_iter().collect();
    for file in setup.own.files.iter().map(|file| &file.content) {
        let media_type = file.expose().map_or(Some("text/plain"), mime::type_of);
        if media_type.is_none() {
            findings
                .add(
                    Code::WrongFormat,
                    &file.origin,
                    "cloud-init would skip this part, since its first line names no format",
                )
                .hint("start it with `#cloud-config`, or a script with `#!`; a MIME message must be split first");
        }
        parts.extend(media_type.zip(file.text().map(write_text)));
    }
    parts.push((mime::CLOUD_CONFIG, setup.beside_own_files(write_text, findings)));
    match via {
        Via::Karpenter => mime::message_for_karpenter(&parts, !setup.commands.is_empty()),
        _ => mime::message(&parts),
    }
}

fn report_own_cloud_config(setup: &CloudInit, findings: &mut Findings) {
    if !setup.own.is_empty() {
        findings.add(Code::LeftOut, &setup.own.table.origin.on_key(), "this form has no place for a cloud-config");
    }
}

fn tree(setup: &CloudInit, write_text: TextWriter, findings: &mut Findings) -> Serialized {
    report_own_cloud_config(setup, findings);
    let file = |file: &File| TreeFile {
        path: file.path.trim_start_matches('/').to_owned(),
        text: file.text(write_text),
        mode: file.mode(),
    };
    Serialized::Tree(Tree { files: setup.files.iter().map(file).collect(), commands: setup.commands.clone() })
}

fn registries_alone(setup: &CloudInit, write_text: TextWriter, findings: &mut Findings) -> String {
    report_own_cloud_config(setup, findings);
    let (registries, others): (Vec<&File>, Vec<&File>) =
        setup.files.iter().partition(|file| file.path.ends_with(rancher::REGISTRIES));
    for file in others.into_iter().filter(|file| !file.path.ends_with(".sh")) {
        let mut rest = file.data.clone();
        if let Some(switch) = rest.take(rancher::NO_FALLBACK) {
            findings
                .add(Code::LeftOut, &switch.origin, "`registries.yaml` alone cannot turn fallback off")
                .with_severity(Severity::Error)
                .hint(format!(
                    "use `--as tree`, or set `{}` on the nodes and allow `error:left-out`",
                    rancher::NO_FALLBACK
                ));
        }
        if rest.text().is_some() || rest.has_entries() {
            let origin = rest.entries().next().map_or(&rest.origin, |(_, first)| &first.origin);
            findings
                .add(Code::LeftOut, origin, format!("this belongs in `{}`, which this form does not have", file.path))
                .hint("`--as tree` writes that file too");
        }
    }
    registries.iter().map(|file| file.text(write_text)).collect()
}
