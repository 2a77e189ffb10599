//! The stages that every command shares: load, fetch, plan, emit, check, deliver.

use crate::commands::options::Options;
use crate::deliver::{Delivery, Output, Values, form};
use crate::document::Node;
use crate::load::input::Input;
use crate::load::spec::{self, Spec};
use crate::model::expr::Expr;
use crate::model::form::Form;
use crate::model::source::Location;
use crate::model::target::{Keyword, Os, Target};
use crate::os::bottlerocket;
use crate::os::bottlerocket::boot::{self, BootStore};
use crate::os::passthrough::PassthroughConfig;
use crate::os::{EmitContext, Emitted};
use crate::plan::size::RouteTotals;
use crate::plan::{self, Plan};
use crate::report::origin::Origin;
use crate::report::{Code, Findings, Severity};
use crate::resolve::{ReadScope, Resolver, Sources, Unresolved};

/// One spec on its way. Each stage goes on past errors, to find more of them.
pub struct Job {
    pub spec: Spec,
    pub findings: Findings,
}

/// All that a spec gives the node, checked together.
pub struct EmittedSpec {
    pub contents: Contents,
    pub boot: Option<BootStore>,
    pub target: Target,
    pub unresolved: Unresolved,
}

pub enum Contents {
    Settings(Node),
    /// With the place of the first secret in it.
    OtherOs(Box<Emitted>, Option<Origin>),
}

impl Contents {
    /// The settings tree, or `None` for another OS.
    pub fn into_settings(self) -> Option<Node> {
        match self {
            Self::Settings(settings) => Some(settings),
            Self::OtherOs(..) => None,
        }
    }
}

/// Not to be used if there was an error.
pub struct DeliveredSpec {
    /// What is in the output.
    pub contents: Contents,
    /// In boot mode, the store and what is left to the document in it.
    pub boot: Option<(BootStore, Node)>,
    pub output: Output,
    pub os: Os,
    pub form: Form,
    pub has_secret: bool,
}

/// Fetches what the specs need from stores, all at once.
pub fn fetch<'a>(specs: impl Iterator<Item = (&'a Spec, ReadScope)>, options: &Options, sources: &mut Sources) {
    let specs: Vec<_> = specs.collect();
    // The OS decides which of a spec's tables is read, so it is fetched first.
    for (spec, access) in specs.iter().filter(|(spec, access)| spec.parsed_completely && *access != ReadScope::Offline)
    {
        plan::os(&spec.root, &mut Resolver::new(sources, &mut Findings::default(), *access));
    }
    sources.fetch_wanted(&options.stores);
    find_needed_sources(specs.into_iter(), options, sources);
    sources.fetch_wanted(&options.stores);
}

/// A trial run finds out what is needed from stores, since only a value's place says whether it is secret.
pub fn find_needed_sources<'a>(
    specs: impl Iterator<Item = (&'a Spec, ReadScope)>,
    options: &Options,
    sources: &mut Sources,
) {
    let names_a_store =
        |spec: &Spec| spec.root.sources().iter().any(|source| matches!(source.location, Location::Store(_)));
    for (spec, access) in specs.filter(|(spec, access)| *access != ReadScope::Offline && names_a_store(spec)) {
        resolve(spec, options, access, sources, &mut Findings::default());
    }
}

/// A spec with its sources read. Of the OSes' own tables, only that of the target is.
struct Resolved {
    target: Target,
    settings: Node,
    own: PassthroughConfig,
    /// There is none if the spec is not whole.
    plan: Option<Plan>,
    unresolved: Unresolved,
}

fn resolve(
    spec: &Spec,
    options: &Options,
    access: ReadScope,
    sources: &mut Sources,
    findings: &mut Findings,
) -> Resolved {
    let mut resolver =
        Resolver::new(sources, findings, if spec.parsed_completely { access } else { ReadScope::Offline });
    let target = options.target.over(plan::target(&spec.root, &mut resolver));
    let table = spec.root.get(target.os().table()).filter(|table| table.table().is_some());
    let (settings, own) = if target.os() == Os::Bottlerocket { (table, None) } else { (None, table) };
    let origin = spec.root.origin.child("settings");
    let settings = settings.map_or(Node::new_table([], &origin), |settings| {
        bottlerocket::settings::resolve(settings, &mut |expr, origin, role| resolver.text(expr, origin, role))
    });
    Resolved {
        target,
        settings: Node { origin, ..settings },
        own: PassthroughConfig::read(own, &spec.root.origin, &mut resolver),
        plan: spec.parsed_completely.then(|| Plan::new(&spec.root, &mut resolver)),
        unresolved: resolver.unresolved,
    }
}

fn report_tables_of_other_systems(root: &Node<Expr>, os: Os, findings: &mut Findings) {
    let others = Os::ALL.iter().filter(|(_, other)| *other != os);
    for (name, table) in others.filter_map(|(name, other)| Some((name, root.get(other.table())?))) {
        let message = format!("`{}` is for `{name}`, so it is left out for `{}`", table.origin.key(), os.word());
        let has_registries = ["container-registry", "pki"].iter().any(|group| table.get(group).is_some());
        findings.add(Code::IgnoredTable, &table.origin.on_key(), message).hint(match has_registries {
            true => {
                "its mirrors, logins and CAs are lost too; `[mirrors]`, `[registries]` and `[trust]` serve every OS"
            }
            false => "if one spec serves both, allow this code",
        });
    }
}

impl Job {
    pub fn load(input: &Input, options: &Options) -> Self {
        let mut findings = options.findings();
        Self { spec: spec::load(input, &options.load, &mut findings), findings }
    }

    /// What rendering this spec may read.
    pub fn access(&self, options: &Options) -> ReadScope {
        match options.redact {
            true => ReadScope::Offline,
            false if options.forbids_secrets || boot::is_asked_for(&self.spec.root) => ReadScope::Public,
            false => ReadScope::All,
        }
    }

    pub fn assemble(&mut self, options: &Options, access: ReadScope, sources: &mut Sources) -> Option<EmittedSpec> {
        let Self { spec, findings } = self;
        let Resolved { target, mut settings, own, plan, unresolved } =
            resolve(spec, options, access, sources, findings);
        if let Some(plan) = &plan {
            RouteTotals::of(plan, &settings).check(&spec.root.origin, findings);
        }
        if findings.has(Code::PastLimit) {
            findings.withdraw(Code::NotRead);
            return None;
        }
        report_tables_of_other_systems(&spec.root, target.os(), findings);
        let Some(plan) = plan else {
            findings.withdraw(Code::NotRead);
            bottlerocket::check::check(&settings, &target, false, findings);
            return None;
        };
        let boot = boot::store_of(&spec.root, &target, findings);
        let (contents, is_empty) = if target.os() == Os::Bottlerocket {
            bottlerocket::emit::emit(&mut settings, &plan, &target, findings);
            if let Some(store) = &boot {
                boot::add_command(&mut settings, store, findings);
            }
            bottlerocket::check::check(&settings, &target, true, findings);
            let is_empty = !settings.has_entries();
            (Contents::Settings(settings), is_empty)
        } else {
            let context = EmitContext::new(&plan, &target, &spec.root.origin, access > ReadScope::Public, findings);
            let secret = context.first_secret().or(own.first_secret()).cloned();
            (Contents::OtherOs(Box::new(context.emit(own, findings)?), secret), plan.is_empty())
        };
        if is_empty && spec.root.get(target.os().table()).is_none() && findings.passes(false) {
            findings
                .add(Code::NoSettings, &spec.root.origin, "this spec sets nothing")
                .with_severity(Severity::Warning);
        }
        Some(EmittedSpec { contents, boot, target, unresolved })
    }

    pub fn build(&mut self, options: &Options, access: ReadScope, sources: &mut Sources) -> Option<DeliveredSpec> {
        let EmittedSpec { mut contents, boot, target, unresolved } = self.assemble(options, access, sources)?;
        let (findings, spec, os) = (&mut self.findings, self.spec.root.origin.clone(), target.os());
        let as_files = (options.is_for_kubeadm && os == Os::CloudInit).then_some(Form::Tree);
        let (form, via) = form::choose(options.form.or(as_files), &target, &spec, findings);
        let (boot, secret) = match &mut contents {
            Contents::Settings(settings) => {
                let boot = boot.map(|store| {
                    let withheld = boot::withhold_secrets(settings, &store, findings);
                    (store, withheld)
                });
                (boot, settings.first_secret().cloned())
            }
            Contents::OtherOs(_, secret) => (None, secret.clone()),
        };
        if let Some(origin) =
            secret.as_ref().filter(|_| options.forbids_secrets && !boot::is_asked_for(&self.spec.root))
        {
            refuse_secret_in_state(origin, os, findings);
        }
        if let Some(origin) = secret.as_ref().filter(|_| form == Form::Ec2NodeClass && !options.redact) {
            report_secret_in_manifest(origin, os, findings);
        }
        let values = match unresolved.verify(secret.is_some()) {
            _ if options.redact || access == ReadScope::Offline => Values::Redacted,
            Ok(proof) => Values::Real(proof),
            Err(origin) => {
                refuse_unresolved(origin, findings);
                Values::Redacted
            }
        };
        let (name, encoding, is_for_cluster_api) =
            (options.name.as_deref(), options.encoding, options.is_for_cluster_api);
        let delivery = Delivery { os, form, via, encoding, name, values, is_for_cluster_api, spec };
        let output = match &contents {
            Contents::Settings(settings) => delivery.of_settings(settings, findings),
            Contents::OtherOs(emitted, _) => delivery.of_other_os(emitted, findings),
        };
        if let (Output::Tree(tree), false) = (&output, options.is_for_kubeadm) {
            let message = format!("once these files are on the node, run: {}", tree.commands.join("; "));
            findings.add(Code::LeftOut, &delivery.spec, message).with_severity(Severity::Note);
        }
        Some(DeliveredSpec { has_secret: secret.is_some(), contents, boot, output, os, form })
    }
}

/// Usually an earlier error has already said why the value was not read.
pub fn refuse_unresolved(origin: &Origin, findings: &mut Findings) {
    if findings.passes(false) {
        findings
            .add(Code::InvalidSource, origin, "the output needs this value, but its source was not read")
            .hint("this run reads no secret; if the value is not one, do not mark it as secret");
    }
}

fn report_secret_in_manifest(origin: &Origin, os: Os, findings: &mut Findings) {
    let keep_out = match os {
        Os::Bottlerocket => "keep it out, with `deliver = \"boot\"` under `[secrets]` and `bootdata publish`",
        _ => "only Bottlerocket has `deliver = \"boot\"`, so have a script fetch it",
    };
    findings
        .add(Code::SecretInManifest, origin, "this secret is written into the manifest, which usually goes to git")
        .hint(format!("{keep_out}; or allow `secret-in-manifest`, and apply the manifest without storing it"));
}

fn refuse_secret_in_state(origin: &Origin, os: Os, findings: &mut Findings) {
    let keep_out = match os {
        Os::Bottlerocket => "with `deliver = \"boot\"` under `[secrets]` and `bootdata publish`",
        _ => "or mark it with `secret = false` if it is none",
    };
    findings
        .add(
            Code::SecretInState,
            origin,
            "this secret would be stored in plain text in Terraform's state, its plans and the launch template",
        )
        .hint(format!("either keep it out, {keep_out}, or accept that, with `allow_secrets_in_state = \"true\"`"));
}
