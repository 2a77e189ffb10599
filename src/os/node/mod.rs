//! What the user data of an OS other than Bottlerocket gives the node: files, commands and a few documents.

mod check;
mod environment;
mod proxy;
mod runtime;
pub mod written;

use std::sync::Arc;

pub use self::proxy::check_variables;
use self::written::{Role, WrittenFile};
use super::pulls::Pem;
use super::pulls::files::InMemoryFiles;
use crate::base::limits::{ENCODINGS, VERSION_BYTES};
use crate::base::pattern;
use crate::document::{Node, TextFormat};
use crate::model::Os;
use crate::os::al2023::node_config::soci_switch;
use crate::os::al2023::node_role::provider_flag;
use crate::os::cloud_init::CloudInit;
use crate::os::containerd::pulls::Stop;
use crate::os::files::File;
use crate::os::rancher::REGISTRIES;
use crate::os::{containerd, flatcar};
use crate::report::Findings;
use crate::resolve::passthrough::Syntax;
use crate::source::heredoc::{Command, commands};
use crate::source::template::with_holes;
use crate::source::{Extract, Origin, SourceFile, holes};

const TRUST_FOLDERS: [&str; 4] = [
    flatcar::TRUST_FOLDER,
    "/usr/local/share/ca-certificates",
    "/etc/pki/ca-trust/source/anchors",
    "/etc/pki/trust/anchors",
];

#[derive(Default)]
pub struct NodeFiles {
    /// The files that the node ends up with.
    files: InMemoryFiles,
    /// Each file as the user has written it, also one that a later one replaces.
    pub written: Vec<WrittenFile>,
    /// The size of all that was written or run, which encodings can make far larger than the user data.
    bytes: usize,
    /// The paths of the files whose content comes from elsewhere, each with the place that names it.
    pub unknown_files: Vec<(String, Origin)>,
    /// The commands of all scripts. They are searched, and never run.
    pub commands: Vec<Command>,
    pub trusted: Vec<Pem>,
    /// On AL2023, the fragments that nodeadm merges into its own configuration.
    pub nodeadm: Option<Vec<Node>>,
    /// On AL2023, the NodeConfigs in the order in which nodeadm merges them.
    pub node_configs: Vec<Node>,
    /// The cloud-configs, of which a later one wins.
    pub cloud_configs: Vec<Node>,
    /// The scripts of a spec, and the configs that Ignition fetches. The view has nothing of what they do.
    pub opaque: Vec<Node>,
    /// The `kubelet` of the EC2NodeClass, which overrides them.
    pub class_kubelet: Option<Node>,
    pub ignition: Option<Origin>,
    /// Whether the node is known to run Flatcar, and not another OS that takes Ignition.
    pub is_flatcar: bool,
    /// The scripts and the keys of cloud-configs whose effect is not known.
    pub unread: Vec<Origin>,
    /// The path that the kubelet is given for the file of its credential providers.
    provider_file: Option<String>,
    has_soci: bool,
    /// The tables of variables that nodeadm gives to containerd.
    environment: Vec<Node>,
    pub talos: Vec<Node>,
    /// A fault for which the program that starts containerd fails.
    pub stop: Option<Stop>,
}

impl NodeFiles {
    pub fn of<'a>(files: impl Iterator<Item = &'a File>) -> Self {
        let files = files.map(|file| (file.path.clone(), file.data.clone()));
        Self { files: InMemoryFiles(files.collect()), ..Self::default() }
    }

    pub fn add_user_config(&mut self, setup: &CloudInit) {
        // Its faults were reported when the spec was checked.
        for config in setup.user_config.clone().cloud_configs().documents(Syntax::CloudConfig, &mut Findings::default())
        {
            self.add_cloud_config(&config);
        }
        let is_cloud_config = |text: &str| TextFormat::of(text) == TextFormat::CloudConfig;
        let parts = setup.user_config.files.iter().map(|file| &file.content);
        self.opaque
            .extend(parts.filter(|it| it.table().is_none() && !it.expose().is_some_and(is_cloud_config)).cloned());
    }

    /// `fragment` is its part of containerd's configuration.
    pub fn add_node_config(&mut self, node_config: Node, fragment: Option<Node>) {
        self.nodeadm.get_or_insert_default().extend(fragment);
        self.has_soci |= node_config.get("spec").and_then(soci_switch).is_some();
        let tables = ["spec.instance.environment.default", "spec.instance.environment.containerd"];
        self.environment.extend(tables.iter().filter_map(|path| node_config.at(path)).cloned());
        if let Some((_, path)) = node_config.get("spec").and_then(provider_flag) {
            self.provider_file = Some(path.to_owned());
        }
        self.node_configs.push(node_config);
    }

    /// `origin` is where the file is named.
    pub fn add_file(&mut self, path: &str, origin: &Origin, text: &Arc<SourceFile>, is_fragment: bool) {
        self.add_nested_file(path, origin, text, is_fragment, 0);
    }

    fn add_nested_file(
        &mut self,
        path: &str,
        origin: &Origin,
        text: &Arc<SourceFile>,
        is_fragment: bool,
        depth: usize,
    ) {
        if !self.admit(text) {
            return;
        }
        let file = WrittenFile::new(path, origin, text, is_fragment);
        let as_text = || Node::new_text(file.text.text(), &Origin::whole(&file.text));
        let (path, content) = (file.final_path(), file.data.clone().unwrap_or_else(as_text));
        match self.files.0.get_mut(&path).filter(|_| is_fragment) {
            _ if file.is_unknown() => self.unknown_files.push((path, origin.clone())),
            Some(earlier) if earlier.table().is_some() && content.table().is_some() => {
                let origin = earlier.origin.clone();
                earlier.merge(content);
                earlier.origin = origin;
            }
            Some(earlier) => {
                let both = [&*earlier, &content].map(|it| it.expose().unwrap_or_default()).join("\n");
                *earlier = Node::new_text(both, origin);
            }
            None if is_fragment && file.role == Role::ContainerdConfig => {}
            None => drop(self.files.0.insert(path, content)),
        }
        if file.role == Role::Script {
            self.add_nested_script(text, depth + 1);
        }
        self.written.push(file);
    }

    /// Adds the commands of a script, and the files that it writes from heredocs.
    pub fn add_script(&mut self, script: &Arc<SourceFile>) {
        self.add_nested_script(script, 0);
    }

    fn add_nested_script(&mut self, script: &Arc<SourceFile>, depth: usize) {
        if depth > ENCODINGS || !self.admit(script) {
            return;
        }
        let script = Arc::new(SourceFile::clone(script).mask_all_values());
        for mut command in commands(&script) {
            let heredoc = command.heredoc.take();
            let text = heredoc.and_then(|heredoc| with_holes(&heredoc.text, heredoc.syntax).versions().next());
            match (text, command.target()) {
                (Some(text), Some((path, is_appended))) => {
                    self.add_nested_file(&path, &command.origin, &text, is_appended, depth);
                    // All that it does is known.
                    if pattern(r"^(sudo\s+)?(cat|tee)\b[^;&]*$").is_match(&command.text) {
                        continue;
                    }
                }
                (Some(text), None) if runs_its_input(&command.text) => self.add_nested_script(&text, depth + 1),
                _ => {}
            }
            self.commands.push(command);
        }
    }

    fn admit(&mut self, text: &SourceFile) -> bool {
        self.bytes += text.text().len();
        !self.is_past_limit()
    }

    pub fn is_past_limit(&self) -> bool {
        self.bytes > VERSION_BYTES
    }

    /// Whether a command, also one of a unit, has one of `words`, and so may do what the files do not show.
    pub fn mentions(&self, words: &[&str]) -> bool {
        let of_units =
            self.written.iter().filter(|file| file.path.ends_with(".service") || file.path.contains(".service.d/"));
        let of_units =
            of_units.flat_map(|unit| unit.text.text().lines()).filter(|line| !line.starts_with("Environment"));
        let mut texts = self.commands.iter().map(|command| &*command.text).chain(of_units);
        texts.any(|text| words.iter().any(|word| text.contains(word)))
    }

    pub fn written_as(&self, role: Role) -> impl Iterator<Item = &WrittenFile> + Clone {
        self.written.iter().filter(move |file| file.role == role)
    }

    /// Gives each hole the text that `fill` makes of it.
    pub fn fill(&mut self, fill: &dyn Fn(&Node) -> Node) {
        let files = std::mem::take(&mut self.files.0).into_iter();
        self.files.0 = files.map(|(path, content)| (holes::elided(&path), filled(&content, fill))).collect();
        let fragments = self.written.iter_mut().filter_map(|file| file.data.as_mut());
        let documents = self.node_configs.iter_mut().chain(&mut self.talos).chain(&mut self.environment);
        let pems = self.trusted.iter_mut().filter_map(|pem| pem.content.as_mut());
        for node in documents.chain(self.nodeadm.iter_mut().flatten()).chain(fragments).chain(pems) {
            *node = filled(node, fill);
        }
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.files.0.keys().map(String::as_str)
    }

    /// Whether the file at `path` is one of those that routes, trust and the proxy are read from.
    pub fn is_about_pulls(path: &str) -> bool {
        let folders = [containerd::HOSTS_FOLDER, "/etc/bootdata"].into_iter().chain(TRUST_FOLDERS);
        folders.into_iter().any(|folder| path.starts_with(folder))
            || path.ends_with(REGISTRIES)
            || path.contains("bootdata")
            || path.contains("/pki/")
    }

    /// k3s or RKE2, if the node has the files of one.
    pub fn rancher(&self) -> Option<Os> {
        let has_files = |sign: &str| self.paths().any(|path| pattern(sign).is_match(path));
        let of_files =
            |os: Os| format!(r"^/etc/(rancher/{0}/|(default|sysconfig|systemd/system)/{0}\b)", <&str>::from(os));
        let has_registries = |os: &Os| has_files(&format!("^/etc/rancher/{}/{REGISTRIES}$", <&str>::from(*os)));
        let both = [Os::K3s, Os::Rke2];
        both.into_iter().find(has_registries).or_else(|| both.into_iter().find(|os| has_files(&of_files(*os))))
    }

    /// The OS that reads these files.
    pub fn os(&self) -> Os {
        match self.rancher() {
            _ if !self.talos.is_empty() => Os::Talos,
            _ if self.nodeadm.is_some() => Os::Al2023,
            Some(os) => os,
            None if self.ignition.is_some() => Os::Flatcar,
            None => Os::CloudInit,
        }
    }
}

/// Whether a script has a heredoc with a file that decides on routes.
pub fn is_written_by(script: &Arc<SourceFile>) -> bool {
    fn search(script: &Arc<SourceFile>, depth: usize) -> bool {
        let writes = |command: Command| {
            command.heredoc.as_ref().is_some_and(|heredoc| match command.target() {
                Some((path, _)) => Role::of(&path, heredoc.text.text()).decides_routes(),
                None => depth < ENCODINGS && runs_its_input(&command.text) && search(&heredoc.text, depth + 1),
            })
        };
        script.text().contains("<<") && commands(script).any(writes)
    }
    TextFormat::may_set_up_pulls(script.text()) && search(script, 0)
}

fn runs_its_input(command: &str) -> bool {
    pattern(r"\b(ssh|bash|sh)\b").is_match(command)
}

/// A whole file keeps its lines.
fn filled(content: &Node, fill: &dyn Fn(&Node) -> Node) -> Node {
    let file = content.origin.file();
    let Some(text) = content.expose().filter(|text| *text == file.text()) else { return fill(content) };
    let (mut extract, mut end) = (Extract::new(file), 0);
    for hole in holes::ranges(text) {
        extract.copy(file, end..hole.start);
        let value = fill(&Node::new_text(&text[hole.clone()], &content.origin.at(hole.clone())));
        extract.replace(file, hole.clone(), value.expose().unwrap_or_default());
        end = hole.end;
    }
    if end == 0 {
        return content.clone();
    }
    extract.copy(file, end..text.len());
    let file = Arc::new(extract.finish().mask_all_values());
    Node::new_text(file.text(), &Origin::whole(&file))
}
