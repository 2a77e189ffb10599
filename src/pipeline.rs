//! The stages that every command shares: load, fetch, plan, emit, check, deliver.

use crate::boot::{self, BootStore};
use crate::bottlerocket;
use crate::deliver::{self, Form};
use crate::document::Node;
use crate::fetch::{Access, Resolver, Sources};
use crate::input::Input;
use crate::options::Options;
use crate::plan::{self, Plan};
use crate::report::{Code, Findings, Severity};
use crate::source::Location;
use crate::spec::{self, Spec};
use crate::target::{Target, Via, Word};

/// One spec on its way. Each stage goes on past errors, to find more of them.
pub struct Job {
    pub spec: Spec,
    pub findings: Findings,
}

/// All the settings of a spec, checked together.
pub struct Assembled {
    pub settings: Node,
    pub boot: Option<BootStore>,
    target: Target,
}

/// Not to be used if there was an error.
pub struct Built {
    /// What is in the user data.
    pub settings: Node,
    /// What is left to the stored document, in boot mode.
    pub withheld: Option<Node>,
    pub bytes: Vec<u8>,
    pub boot: Option<BootStore>,
}

/// Fetches what the specs need from stores, all at once. A trial run finds out what that is,
/// since only a value's place says whether it is secret.
pub fn fetch<'a>(specs: impl Iterator<Item = (&'a Spec, Access)>, options: &Options, sources: &mut Sources) {
    let names_a_store =
        |spec: &Spec| spec.root.sources().iter().any(|source| matches!(source.location, Location::Store(_)));
    for (spec, access) in specs.filter(|(spec, access)| *access != Access::Offline && names_a_store(spec)) {
        resolve(spec, access, sources, &mut Findings::default());
    }
    sources.fetch_wanted(&options.stores);
}

/// There is no plan if the spec is not whole.
fn resolve(
    spec: &Spec,
    access: Access,
    sources: &mut Sources,
    findings: &mut Findings,
) -> (Target, Node, Option<Plan>) {
    let mut resolver = Resolver::new(sources, findings, if spec.is_whole { access } else { Access::Offline });
    let target = plan::target(&spec.root, &mut resolver);
    let origin = spec.root.origin.child("settings");
    let settings = match spec.root.get("settings").filter(|settings| settings.table().is_some()) {
        Some(settings) => {
            bottlerocket::settings::resolve(settings, &mut |expr, origin, slot| resolver.text(expr, origin, slot))
        }
        None => Node::new_table([], &origin),
    };
    (target, Node { origin, ..settings }, spec.is_whole.then(|| Plan::new(&spec.root, &mut resolver)))
}

impl Job {
    pub fn load(input: &Input, options: &Options) -> Self {
        let mut findings = options.findings();
        Self { spec: spec::load(input, options, &mut findings), findings }
    }

    /// What rendering this spec may read.
    pub fn access(&self, options: &Options) -> Access {
        match options.redact {
            true => Access::Offline,
            false if options.forbids_secrets || boot::is_asked_for(&self.spec.root) => Access::Public,
            false => Access::All,
        }
    }

    pub fn assemble(&mut self, options: &Options, access: Access, sources: &mut Sources) -> Option<Assembled> {
        let Self { spec, findings } = self;
        let (target, mut settings, plan) = resolve(spec, access, sources, findings);
        let target = options.target.over(target);
        let Some(plan) = plan else {
            findings.withdraw(Code::NotRead);
            bottlerocket::check::check(&settings, &target, false, findings);
            return None;
        };
        bottlerocket::emit::emit(&mut settings, &plan, &target, findings);
        let boot = boot::store_of(&spec.root, &target, findings);
        if let Some(store) = &boot {
            boot::add_command(&mut settings, store, findings);
        }
        bottlerocket::check::check(&settings, &target, true, findings);
        if spec.root.get("settings").is_none() && settings.entries().next().is_none() && findings.passes(false) {
            findings.add(Code::NoSettings, &spec.root.origin, "this spec sets nothing").rated(Severity::Warning);
        }
        Some(Assembled { settings, boot, target })
    }

    pub fn build(&mut self, options: &Options, access: Access, sources: &mut Sources) -> Option<Built> {
        let Assembled { mut settings, boot, target } = self.assemble(options, access, sources)?;
        let withheld = boot.as_ref().map(|store| boot::withhold_secrets(&mut settings, store, &mut self.findings));
        let is_forbidden = options.forbids_secrets && !boot::is_asked_for(&self.spec.root);
        if let Some(origin) = boot::secret_in(&settings).filter(|_| is_forbidden) {
            self.findings
                .add(
                    Code::SecretInState,
                    origin,
                    "this secret would be stored in plain text in Terraform's state, its plans and the launch template",
                )
                .hint(
                    "either keep it out, with `deliver = \"boot\"` under `[secrets]` and `bootdata publish`, or \
                     accept that, with `allow_secrets_in_state = \"true\"`",
                );
        }
        let via = self.route(&target, &options.form);
        let bytes =
            deliver::deliver(&settings, via, options.encoding, &options.form, options.redact, &mut self.findings);
        Some(Built { settings, withheld, bytes, boot })
    }

    fn route(&mut self, target: &Target, form: &Form) -> Via {
        match (form, target.via) {
            (Form::UserData, _) => target.via(),
            (Form::Ec2NodeClass { .. }, None | Some(Via::Karpenter)) => Via::Karpenter,
            (Form::Ec2NodeClass { .. }, Some(other)) => {
                let message = format!("an EC2NodeClass goes by `karpenter`, but the route is `{}`", other.word());
                self.findings.add(Code::InvalidSpec, &self.spec.root.origin, message).hint("pass `--via karpenter`");
                other
            }
        }
    }
}
