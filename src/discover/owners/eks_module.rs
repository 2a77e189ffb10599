//! The node groups of terraform-aws-modules/eks, as its versions 19 to 21 make their user data.

use super::image::{Image, ImageOs, is_set};
use super::module_version::{Release, release_of};
use super::{adds_nothing, labels};
use crate::base::{near_miss, pattern};
use crate::discover::context::{AncestorKeys, DocumentContext, known};
use crate::discover::recognise::Evidence;
use crate::document::{Node, Value};
use crate::model::Via;
use crate::report::{Code, Findings};
use crate::source::holes;

const EXTRA_ARGUMENTS: &str = "bootstrap_extra_args";
const BEFORE_SCRIPT: &str = "pre_bootstrap_user_data";
const AFTER_SCRIPT: &str = "post_bootstrap_user_data";
const BEFORE_NODEADM: &str = "cloudinit_pre_nodeadm";
const AFTER_NODEADM: &str = "cloudinit_post_nodeadm";
pub const TEMPLATE_PATH: &str = "user_data_template_path";
/// The arguments that add to a group's user data.
pub const KEYS: [&str; 6] =
    [EXTRA_ARGUMENTS, BEFORE_SCRIPT, AFTER_SCRIPT, BEFORE_NODEADM, AFTER_NODEADM, TEMPLATE_PATH];
/// The argument that turns the module's own header on.
pub const HEADER: &str = "enable_bootstrap_user_data";

/// From this release, `ami_type` chooses the template. Before it, only `platform` did.
const TEMPLATE_BY_AMI_TYPE: Release = [20, 9, 0];
const HEADER_HAS_DNS: Release = [20, 8, 3];
const VERSION_21: Release = [21, 0, 0];

/// A node group, or a table that looks like one and may be passed on to the module.
pub struct ModuleGroup<'a> {
    table: &'a Node,
    defaults: Option<&'a Node>,
    /// The call of the module itself, if the group stands in one.
    call: Option<&'a Node>,
    release: Option<Release>,
    kubernetes: Option<&'a Node>,
    is_self_managed: bool,
    /// Whether an argument that is not seen is not set.
    is_whole: bool,
}

/// The argument that has the defaults for the node groups under `list_key`.
pub fn defaults_key(list_key: &str) -> String {
    format!("{}_defaults", list_key.trim_end_matches('s'))
}

impl<'a> ModuleGroup<'a> {
    /// `keys` lead to `table`, or to a value in it.
    pub fn new(table: &'a Node, keys: &AncestorKeys<'a>) -> Self {
        let caller = keys.steps.get(1).map_or(table, |(block, _)| block);
        let source = known(caller.get("source")).unwrap_or_default();
        let is_public = pattern(r"terraform-aws-modules/(eks/aws|terraform-aws-eks)($|[/.?])").is_match(source)
            && !source.contains("_user_data");
        let is_self_managed = keys.has_key(|key| key.starts_with("self_managed_node_group"))
            || source.contains("self-managed-node-group");
        let list_key = if is_self_managed { "self_managed_node_groups" } else { "eks_managed_node_groups" };
        let defaults = keys.nearest(&defaults_key(list_key));
        let is_closed = |table: &Node| table.table().is_some_and(|it| !it.keys().any(|key| holes::is_in(key)));
        let mut above = keys.steps.iter().take_while(|(node, _)| !std::ptr::eq(*node, table));
        let group = Self {
            table,
            defaults,
            call: is_public.then_some(caller),
            release: is_public.then(|| release_of(caller)).flatten(),
            kubernetes: None,
            is_self_managed,
            // Before evaluation, a table may be one of several that a function merges.
            is_whole: is_public
                && above.all(|(_, key)| !key.ends_with("_defaults") && (keys.is_evaluated || !key.is_empty()))
                && is_closed(table)
                && defaults.is_none_or(|defaults| keys.is_evaluated || is_closed(defaults)),
        };
        let versions = ["kubernetes_version", "cluster_version"];
        let of_cluster = || versions.iter().find_map(|key| caller.get(key));
        Self { kubernetes: versions.iter().find_map(|key| group.argument(key)).or_else(of_cluster), ..group }
    }

    pub fn argument(&self, name: &str) -> Option<&'a Node> {
        self.table.get(name).or_else(|| self.defaults?.get(name)).filter(|value| !matches!(value.value, Value::Null))
    }

    fn flag(&self, name: &str, default: bool) -> Option<bool> {
        match self.argument(name) {
            Some(Node { value: Value::Bool(flag), .. }) => Some(*flag),
            Some(other) => known(Some(other))?.parse().ok(),
            None => self.is_whole.then_some(default),
        }
    }

    fn is_set(&self, name: &str) -> Option<bool> {
        self.argument(name).map_or(self.is_whole.then_some(false), |value| is_set(Some(value)))
    }

    pub fn has_header(&self) -> Option<bool> {
        if self.is_self_managed { Some(true) } else { self.flag(HEADER, false) }
    }

    /// The image that `ami_type` stands for.
    pub fn image_by_type(&self) -> Image {
        let takes_release = self.release.is_some_and(|it| it < VERSION_21);
        let is_latest = self.flag("use_latest_ami_release_version", !takes_release);
        match self.argument("ami_type") {
            _ if self.is_self_managed && self.release.is_some_and(|it| it < TEMPLATE_BY_AMI_TYPE) => {
                Image::of_os(Some(ImageOs::AmazonLinux2))
            }
            Some(ami_type) => Image::of_ami_type(ami_type, self.kubernetes)
                .with_release(self.argument("ami_release_version").filter(|_| is_latest == Some(false))),
            None => Image::of_os(self.release.filter(|_| self.is_whole).map(|release| match release {
                _ if release >= VERSION_21 => ImageOs::Al2023,
                _ => ImageOs::Linux,
            })),
        }
    }

    /// The OS of the template that the module takes. Any other Linux gets that of Amazon Linux 2.
    fn template(&self) -> Option<ImageOs> {
        let by_platform = match self.argument("platform").map(|it| known(Some(it))) {
            Some(Some("bottlerocket")) => Some(ImageOs::Bottlerocket),
            Some(Some("al2023")) => Some(ImageOs::Al2023),
            Some(Some("windows")) => Some(ImageOs::Windows),
            Some(Some("linux")) => Some(ImageOs::Linux),
            Some(_) => None,
            None => self.is_whole.then_some(ImageOs::Linux),
        };
        let is_custom = self.argument("ami_type").is_none_or(|it| it.expose() == Some("CUSTOM"));
        match self.release {
            None if self.argument("platform").is_some() => by_platform,
            None => self.image_by_type().os,
            Some(release) if release < TEMPLATE_BY_AMI_TYPE => by_platform,
            Some(release) if release < VERSION_21 && is_custom && !self.is_self_managed => by_platform,
            Some(_) => self.image_by_type().os,
        }
    }

    fn image(&self) -> Image {
        let has_own_image = self.is_set("ami_id") == Some(true);
        let is_said_to_be_bottlerocket = has_own_image && known(self.argument("platform")) == Some("bottlerocket");
        let by_template = match self.template() {
            _ if is_said_to_be_bottlerocket => Image::for_eks(self.kubernetes, None),
            Some(ImageOs::Bottlerocket) => Image::for_eks(self.kubernetes, None),
            Some(ImageOs::Al2023) => Image::of_os(Some(ImageOs::Al2023)),
            _ => Image::default(),
        };
        let (named, by_type) = (self.argument("ami_id").map(Image::of_names), self.image_by_type());
        match named {
            Some(named) if named.os.is_some() => named,
            _ if self.is_set("ami_id") == Some(false) && by_type.os.is_some() => by_type,
            Some(_) if by_type.os == Some(ImageOs::Bottlerocket) => Image { version: None, ..by_type },
            _ if by_type.os == by_template.os => by_type,
            _ => by_template,
        }
    }

    /// Why nothing under `key` reaches the node, and what to do about that.
    fn drops(&self, key: &str) -> Option<(String, &'static str)> {
        self.call?;
        for switch in ["use_custom_launch_template", "create_launch_template"] {
            if self.flag(switch, true) == Some(false) && (!self.is_self_managed || switch.starts_with("create")) {
                return Some((
                    format!("`{switch}` is off"),
                    "turn it on, so that the module's launch template carries the user data",
                ));
            }
        }
        let is_for_nodeadm = [BEFORE_NODEADM, AFTER_NODEADM].contains(&key);
        if key == TEMPLATE_PATH || (!is_for_nodeadm && self.is_set(TEMPLATE_PATH) != Some(false)) {
            return None;
        }
        let template = self.template()?;
        let (always, with_header, hint): (&str, &[&str], _) = match template {
            ImageOs::Bottlerocket => (EXTRA_ARGUMENTS, &[], "Bottlerocket takes settings in `bootstrap_extra_args`"),
            ImageOs::Al2023 => (
                BEFORE_NODEADM,
                &[AFTER_NODEADM],
                "AL2023 takes parts in `cloudinit_pre_nodeadm`; for Bottlerocket, set `ami_type`",
            ),
            _ if self.release.is_some_and(|it| it < TEMPLATE_BY_AMI_TYPE) => (
                BEFORE_SCRIPT,
                &[EXTRA_ARGUMENTS, AFTER_SCRIPT],
                "in this version, `platform` chooses the template, and `ami_type` does not",
            ),
            _ => (BEFORE_SCRIPT, &[EXTRA_ARGUMENTS, AFTER_SCRIPT], "for Bottlerocket or AL2023, set `ami_type`"),
        };
        let name = if template == ImageOs::Linux { ImageOs::AmazonLinux2.name() } else { template.name() };
        if key == always || (with_header.contains(&key) && self.has_header() != Some(false)) {
            None
        } else if with_header.contains(&key) && self.image().os != Some(ImageOs::Bottlerocket) {
            let reason = format!("its template for {name} takes that only with `{HEADER} = true`");
            Some((
                reason,
                "that needs an `ami_id` of your own; otherwise use the argument that starts with `pre_` or `cloudinit_pre_`",
            ))
        } else {
            Some((format!("it takes its template for {name}, which has no place for that"), hint))
        }
    }

    /// What is known of the group's nodes.
    pub fn context(&self) -> DocumentContext {
        let mut found = DocumentContext { evidence: Evidence::Node, ..DocumentContext::default() };
        self.image().add_to(&mut found);
        found.owner_settings = super::settings_for_remote_access(self.argument("remote_access"));
        let (has_header, has_image) = (self.has_header(), self.is_set("ami_id"));
        found.target.via = match (has_header, has_image.filter(|_| !self.is_self_managed)) {
            (_, Some(false)) if self.is_set(TEMPLATE_PATH) == Some(true) => Some(Via::EksManaged),
            _ if self.is_set(TEMPLATE_PATH) == Some(true) => self.is_whole.then_some(Via::Ec2),
            (Some(true), _) if found.image_os.is_none_or(|os| os == ImageOs::Bottlerocket) => {
                Some(Via::EksModuleAppend)
            }
            (Some(false), Some(false)) => Some(Via::EksManaged),
            (Some(true), _) | (Some(false), Some(true)) => Some(Via::Ec2),
            _ => None,
        };
        found.excused = match self.release {
            _ if has_header == Some(false) => &[],
            Some(release) if release < HEADER_HAS_DNS => {
                &[(Code::ModuleHeader, "settings.kubernetes.cluster-dns-ip"), (Code::CannotJoin, "spec.cluster.")]
            }
            _ => &[(Code::CannotJoin, "spec.cluster.")],
        };
        found
    }

    /// The context of a text under `key`, which is one of [`KEYS`].
    pub fn context_of(&self, key: &str) -> DocumentContext {
        let mut found = self.context();
        let is_whole_text = key == TEMPLATE_PATH
            || (key == EXTRA_ARGUMENTS && self.template().is_none_or(|os| os == ImageOs::Bottlerocket));
        let is_in_own_template =
            key != TEMPLATE_PATH && self.is_set(TEMPLATE_PATH) != Some(false) && self.argument(TEMPLATE_PATH).is_some();
        if self.drops(key).is_some() {
            return DocumentContext { evidence: Evidence::Name, is_dropped: true, ..DocumentContext::default() };
        } else if is_in_own_template {
            found.target.via = None;
        }
        match found.image_os {
            Some(ImageOs::Bottlerocket) if is_whole_text => {}
            // It is a part of a script, its flags, or a part of a MIME message.
            Some(ImageOs::Bottlerocket) => {
                return DocumentContext { evidence: Evidence::Name, ..DocumentContext::default() };
            }
            _ => found.evidence = Evidence::Name,
        }
        found
    }

    /// Reports what goes wrong in the group outside the text of its user data.
    pub fn check(&self, findings: &mut Findings) {
        let is_made = |call: &&Node| call.flag("create") != Some(false) && self.flag("create", true) != Some(false);
        let Some(call) = self.call.filter(is_made) else { return };
        if !self.is_self_managed {
            labels::check_labels(self.argument("labels"), findings);
            labels::check_taints(self.argument("taints"), true, findings);
        }
        let has_text = |value: &&Node| {
            !adds_nothing(value) && is_set(Some(value)) == Some(true)
                || value.list().is_some_and(|it| it.iter().any(|part| part.table().is_some()))
        };
        let stated = |key: &'static str| Some((key, self.argument(key).filter(has_text)?));
        // One value in the defaults may well be meant for only some of the groups.
        let has_siblings =
            call.entries().any(|(key, groups)| key.ends_with("node_groups") && groups.children().count() > 1);
        let is_shared = |key: &str, value: &Node| {
            has_siblings
                && self.defaults.and_then(|it| it.get(key)).is_some_and(|it| it.origin.is_same_place(&value.origin))
        };
        let mut taken = Vec::new();
        for (key, value) in KEYS.into_iter().filter_map(stated) {
            match self.drops(key) {
                Some(_) if is_shared(key, value) => {}
                Some((reason, hint)) => {
                    let message = format!("the EKS module drops `{key}`, because {reason}");
                    findings.add(Code::DroppedArgument, &value.origin.on_key(), message).hint(hint);
                }
                None => taken.push(value),
            }
        }
        for (key, value) in self.table.entries().filter(|(key, value)| !KEYS.contains(key) && !adds_nothing(value)) {
            let is_of_other_module =
                pattern(r"^user_?data(_base64)?$|^(kubelet_extra_args|(pre|additional)_userdata)$").is_match(key);
            let hint = near_miss(key, KEYS).map(|meant| format!("did you mean `{meant}`?"));
            if is_of_other_module || hint.is_some() {
                let message = format!("the EKS module drops `{key}`, because a node group has no such argument");
                let otherwise = "Bottlerocket takes `bootstrap_extra_args`, and AL2023 takes `cloudinit_pre_nodeadm`";
                findings
                    .add(Code::DroppedArgument, &value.origin.on_key(), message)
                    .hint(hint.as_deref().unwrap_or(otherwise));
            }
        }
        let platform = self.argument("platform").filter(|it| it.expose() == Some("bottlerocket"));
        if let Some(platform) = platform.filter(|_| self.template().is_some_and(|os| os != ImageOs::Bottlerocket)) {
            let message = "this version of the EKS module drops `platform`, and writes user data for another OS";
            findings
                .add(Code::DroppedArgument, &platform.origin.on_key(), message)
                .hint("set `ami_type` to one of Bottlerocket");
        }
        if self.is_set(TEMPLATE_PATH) == Some(false) && self.drops(TEMPLATE_PATH).is_none() {
            self.check_template(&taken, findings);
            self.check_join(findings);
        }
    }

    fn check_template(&self, taken: &[&Node], findings: &mut Findings) {
        let (Some(template), Some(image)) = (self.template(), self.image().os) else { return };
        let has_user_data = self.has_header() == Some(true) || !taken.is_empty();
        if has_user_data && (template == ImageOs::Bottlerocket) != (image == ImageOs::Bottlerocket) {
            let cause =
                ["ami_id", "ami_type", "platform"].iter().find_map(|key| self.argument(key)).unwrap_or(self.table);
            let message = match image {
                ImageOs::Bottlerocket => {
                    "the image is Bottlerocket, and the EKS module writes user data for another OS"
                }
                _ => "the EKS module writes user data for Bottlerocket, and the image is not Bottlerocket",
            };
            let hint = match self.release {
                Some(release) if release < TEMPLATE_BY_AMI_TYPE => {
                    "in this version, `platform` chooses the template, and `ami_type` or `ami_id` the image"
                }
                _ => "`ami_type` chooses the template, also if `ami_id` names the image",
            };
            findings.add(Code::WrongFormat, &cause.origin.on_key(), message).hint(hint);
        }
    }

    /// EKS adds the cluster's keys only to the user data for an image of its own choice.
    fn check_join(&self, findings: &mut Findings) {
        let Some(image) = self.argument("ami_id").filter(|_| self.is_set("ami_id") == Some(true)) else { return };
        let mut texts = KEYS.iter().filter_map(|key| self.argument(key)).flat_map(Node::texts);
        if self.has_header() == Some(false) && !texts.any(|text| text.expose().is_none_or(super::may_name_cluster)) {
            let message = "with an image of its own and no header, nobody tells the node where its cluster is";
            findings.add(Code::MayNotJoin, &image.origin.on_key(), message).hint(format!("set `{HEADER} = true`"));
        }
    }
}
