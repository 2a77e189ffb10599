//! What `apiclient ephemeral-storage` does on a node that has local disks. These rules are read from its source.

use super::command_entry::CommandEntry;
use crate::document::Node;
use crate::model::{Families, Version, v};
use crate::os::bottlerocket::check::Context;
use crate::os::bottlerocket::node::NodeSettings;
use crate::os::bottlerocket::pulls::soci_switch;
use crate::report::{Code, Findings};
use crate::source::Origin;

const SOCI_FOLDER: &str = "/var/lib/soci-snapshotter";
/// What may be bound, on which variants and from which release. A final slash stands for all paths beneath.
const BINDABLE: [(&str, Families, Version); 8] = [
    ("/var/lib/containerd", Families::all(), v(1, 22, 0)),
    ("/var/lib/host-containerd", Families::all(), v(1, 22, 0)),
    ("/var/lib/kubelet", Families::K8S, v(1, 22, 0)),
    ("/var/log/pods", Families::K8S, v(1, 22, 0)),
    (SOCI_FOLDER, Families::K8S, v(1, 43, 0)),
    ("/var/lib/docker", Families::ECS, v(1, 22, 0)),
    ("/var/log/ecs", Families::ECS, v(1, 22, 0)),
    ("/mnt/", Families::all(), v(1, 31, 0)),
];
const BINDS_BY_DEFAULT: Version = v(1, 46, 0);
const BINDS_REPEATEDLY: Version = v(1, 50, 0);
const KARPENTER_BINDS: &str =
    "`instanceStorePolicy: RAID0` makes Karpenter run `init` and `bind` first; keep only one of the two";

/// The state of the local disks, as the commands so far have left them.
#[derive(Default)]
pub struct Storage {
    filesystem: Option<String>,
    /// The `bind` commands that ran before any `init`.
    skipped: Vec<Origin>,
    /// The first `bind` that took effect, and whether Karpenter added it.
    first_bind: Option<(Origin, bool)>,
    binds_soci: bool,
}

impl Storage {
    /// `devices` are the values of `--disks` and of `--ebs-volumes`.
    pub fn init(
        &mut self,
        command: &Node,
        filesystem: &str,
        devices: [&[&Node]; 2],
        entry: &CommandEntry<'_>,
        findings: &mut Findings,
    ) {
        for (words, folder) in devices.into_iter().zip(["/dev/disk/ephemeral/", "/dev/disk/ephemeral-ebs/"]) {
            for word in words.iter().filter(|word| word.expose().is_some_and(|path| !path.starts_with(folder))) {
                let hint = format!("name it by its link under `{folder}`, or name no device to take all of them");
                entry
                    .may_fail(&word.origin, &format!("`init` does not know the device {}", word.shown()), findings)
                    .hint(hint);
            }
        }
        if let Some((_, is_karpenters)) = self.first_bind
            && self.filesystem.as_deref() != Some(filesystem)
        {
            let hint = if is_karpenters { KARPENTER_BINDS } else { "run `init` once, before `bind`" };
            entry.may_fail(&command.origin, "this formats disks that are mounted already", findings).hint(hint);
        }
        self.filesystem = Some(filesystem.to_owned());
    }

    pub fn bind(
        &mut self,
        command: &Node,
        folders: &[&Node],
        entry: &CommandEntry<'_>,
        node: &NodeSettings,
        findings: &mut Findings,
    ) {
        let release = entry.target.release();
        if folders.is_empty() && release < BINDS_BY_DEFAULT {
            let hint = format!("name the directories with `--dirs`, or use Bottlerocket {BINDS_BY_DEFAULT} or later");
            entry.likely_fails(&command.origin, &format!("`bind` needs `--dirs` in {release}"), findings).hint(hint);
        }
        folders.iter().for_each(|folder| check_folder(folder, entry, findings));
        if self.filesystem.is_none() {
            return self.skipped.push(command.origin.clone());
        }
        if let Some((_, is_karpenters)) = self.first_bind
            && release < BINDS_REPEATEDLY
        {
            let hint = if is_karpenters { KARPENTER_BINDS } else { "name all directories in one `bind`" };
            let problem = format!("a second `bind` fails before {BINDS_REPEATEDLY}");
            entry.may_fail(&command.origin, &problem, findings).hint(hint);
        }
        self.first_bind.get_or_insert((command.origin.clone(), !node.is_users(command)));
        let is_soci = |folder: &&Node| folder.expose().is_some_and(|path| path.trim_end_matches('/') == SOCI_FOLDER);
        self.binds_soci |= folders.is_empty() || folders.iter().any(is_soci);
    }

    /// Reports what the commands together have left undone.
    pub fn finish(&self, node: &NodeSettings, context: &Context<'_>, findings: &mut Findings) {
        // A fragment's `init` may come from an EC2NodeClass that is not given.
        let may_be_karpenters = context.target.via() == crate::model::Via::Karpenter && context.node_class.is_none();
        if !may_be_karpenters || self.filesystem.is_some() {
            for origin in self.skipped.iter() {
                findings
                    .add(
                        Code::InactiveSetting,
                        origin,
                        "`bind` is skipped without an error, because no `init` has run before it",
                    )
                    .hint("run `apiclient ephemeral-storage init` first; entries run in the order of their names")
                    .stops_output(true);
            }
        }
        let snapshotter = soci_switch(&node.stated);
        if let (Some(snapshotter), Some((_, true)), false) = (snapshotter, &self.first_bind, self.binds_soci) {
            let message = "SOCI keeps images on the data volume, because Karpenter does not bind its directory to the local disks";
            let hint =
                format!("use Bottlerocket {BINDS_BY_DEFAULT} or later, where Karpenter binds `{SOCI_FOLDER}` too");
            findings.add(Code::InactiveSetting, &snapshotter.origin, message).hint(hint);
        }
    }
}

fn check_folder(word: &Node, entry: &CommandEntry<'_>, findings: &mut Findings) {
    let (path, target) = (word.expose().unwrap_or_default().trim_end_matches('/'), entry.target);
    let bindable = BINDABLE.iter().filter(|(_, families, first)| {
        target.release() >= *first && target.families().is_none_or(|family| family.intersects(*families))
    });
    let allowed: Vec<&str> = bindable.map(|(folder, ..)| *folder).collect();
    let is_beneath = |folder: &&str| folder.ends_with('/') && path.starts_with(folder);
    let is_refused_anyway = path.contains("..") || path.contains("/mnt/.ephemeral");
    if !allowed.contains(&path) && (is_refused_anyway || !allowed.iter().any(is_beneath)) {
        let hint =
            format!("this variant and release can bind {}", crate::base::one_of(&allowed).replace("/mnt/`", "/mnt/…`"));
        entry
            .may_fail(&word.origin, &format!("`bind` does not allow the directory {}", word.shown()), findings)
            .hint(hint);
    }
}
