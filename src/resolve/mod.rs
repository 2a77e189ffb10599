//! The second stage: turns a spec into plain values, by reading the sources that it names.

mod client;
mod dotenv;
mod hosts;
mod mirrors;
pub mod passthrough;
mod pick;
mod proxy;
mod registries;
mod repeats;
mod resolver;
pub mod settings;
mod size;
mod sources;
mod target;
mod trust;
mod unresolved;

use strum::VariantArray;

pub use self::client::ClientIdentity;
pub use self::hosts::{HostSettings, PlainHttp};
pub use self::mirrors::Mirror;
use self::passthrough::PassthroughConfig;
pub use self::proxy::{ProxySettings, is_set_at as is_set_by_proxy};
pub use self::registries::Registries;
use self::repeats::LiteralPasswords;
pub use self::resolver::{ReadLevel, Resolver};
pub use self::size::RouteTotals;
#[cfg(feature = "controller")]
pub use self::sources::Wanted;
pub use self::sources::{SourceReader, Sources};
pub use self::trust::Bundle;
pub use self::unresolved::{FullyResolved, Unresolved};
use crate::base::Keyword;
use crate::document::Node;
use crate::load::{Spec, placeholders};
use crate::model::source::{Location, Source, StoreAddress};
use crate::model::{Expr, Os, Target};
use crate::report::{Code, Findings};
use crate::source::Origin;
use crate::stores::StoreOptions;

/// A spec with its sources read. A value that the run may not read is a `Text::Unknown`.
pub struct ResolvedSpec {
    /// The spec as a whole.
    pub origin: Origin,
    pub target: Target,
    pub registries: Registries,
    pub os_input: OsInput,
    pub unresolved: Unresolved,
}

/// What the spec says for the target's OS alone.
pub struct OsInput {
    /// Bottlerocket's settings. They are empty for another OS.
    pub settings: Node,
    /// The table of any other OS. It is empty for Bottlerocket.
    pub passthrough: PassthroughConfig,
    /// Whether the spec has a table for this OS at all.
    pub is_stated: bool,
    pub fetch_at_boot: Option<FetchAtBoot>,
}

/// What `[secrets]` says if it has `deliver = "boot"`.
pub struct FetchAtBoot {
    pub origin: Origin,
    pub store: Option<Node<Expr>>,
    /// The stored values that the spec itself reads.
    pub sources: Vec<StoreAddress>,
    pub inline: InlineSecrets,
}

/// The secrets that stay in the user data, though the others are fetched at boot.
#[derive(Clone, Copy, Debug, Default)]
pub struct InlineSecrets {
    has_proxy: bool,
}

impl InlineSecrets {
    fn of(spec: &Spec) -> Self {
        let mut names = spec.root.items_at("secrets.inline").iter().filter_map(Node::literal);
        Self { has_proxy: spec.fetch_at_boot().is_some() && names.any(|name| name == "proxy") }
    }

    /// Whether the value that is written at `origin` is one of them.
    pub fn includes(self, origin: &Origin) -> bool {
        self.has_proxy && proxy::is_set_at(origin)
    }
}

/// Why a spec goes no further.
pub enum Stopped {
    /// A part of the spec could not be loaded. These are the Bottlerocket settings that could.
    Incomplete(Box<(Node, Target)>),
    PastLimit,
    /// It needs [`Sources::fetch_wanted`], and then another try.
    WaitingForStores,
}

/// The caller's `overrides` win over the spec's target, and its `defaults` fill in what both leave open.
pub fn resolve(
    spec: &Spec,
    [overrides, defaults]: [&Target; 2],
    read_level: ReadLevel,
    sources: &SourceReader<'_>,
    stores: &StoreOptions,
    findings: &mut Findings,
) -> Result<ResolvedSpec, Stopped> {
    let (root, origin) = (&spec.root, spec.root.origin.clone());
    let read_level = if spec.parsed_completely { read_level } else { ReadLevel::Offline };
    let mut resolver = Resolver::new(sources, stores, findings, read_level);
    resolver.inline = InlineSecrets::of(spec);
    resolver.literal_passwords = LiteralPasswords::of(root);
    let target = overrides.over(target::read(root, &mut resolver)?).with_defaults(defaults);
    let os_input = os_input(spec, target.os(), &mut resolver);
    report_tables_of_other_systems(root, &target, resolver.findings);
    if !spec.parsed_completely {
        return Err(Stopped::Incomplete(Box::new((os_input.settings, target))));
    }
    placeholders::check_spec(root, &os_input.settings, resolver.findings);
    let registries = Registries::read(root, &mut resolver);
    let unresolved = resolver.finish()?;
    if !RouteTotals::of(&registries, &os_input.settings).check(&origin, findings) {
        return Err(Stopped::PastLimit);
    }
    unresolved.report_unchecked(findings);
    Ok(ResolvedSpec { origin, target, registries, os_input, unresolved })
}

fn os_input(spec: &Spec, os: Os, resolver: &mut Resolver<'_, '_>) -> OsInput {
    let (root, origin) = (&spec.root, spec.root.origin.child("settings"));
    let table = root.get(os.table()).filter(|table| table.table().is_some());
    let (settings, other) = if os == Os::Bottlerocket { (table, None) } else { (None, table) };
    let settings = settings.map_or(Node::new_table([], &origin), |settings| {
        settings::resolve(settings, &mut |expr, origin, role| resolver.text(expr, origin, role))
    });
    let in_store = |source: &Source| match &source.location {
        Location::Store(address) => Some(address.clone()),
        Location::File(_) | Location::Environment(_) => None,
    };
    let mut passthrough = PassthroughConfig::read(other, os.inner_document(), &root.origin, resolver);
    if let Some(table) = os.borrowed_table().and_then(|name| root.get(name)) {
        passthrough.set_inner(PassthroughConfig::read(Some(table), None, &root.origin, resolver));
    }
    OsInput {
        settings: Node { origin, ..settings },
        passthrough,
        is_stated: [os.table()].into_iter().chain(os.borrowed_table()).any(|name| root.get(name).is_some()),
        fetch_at_boot: spec.fetch_at_boot().map(|origin| FetchAtBoot {
            origin: origin.clone(),
            store: root.at("secrets.store").cloned(),
            sources: root.sources().into_iter().filter_map(in_store).collect(),
            inline: resolver.inline,
        }),
    }
}

fn report_tables_of_other_systems(root: &Node<Expr>, target: &Target, findings: &mut Findings) {
    let os = target.os();
    let others = Os::VARIANTS.iter().filter(|other| **other != os && os.borrowed_table() != Some(other.table()));
    for (name, table) in others.filter_map(|other| Some((other.word(), root.get(other.table())?))) {
        let message = format!("`{}` is for `{name}`, so it is left out for `{}`", table.origin.key(), os.word());
        let has_registries = ["container-registry", "pki"].iter().any(|group| table.get(group).is_some());
        let is_chosen = target.os.is_some() || target.variant.is_some() || root.get(os.table()).is_some();
        let hint = match (has_registries, is_chosen) {
            (true, _) => {
                "its mirrors, logins and CAs are lost too; `[mirrors]`, `[registries]` and `[trust]` serve every OS"
                    .to_owned()
            }
            (false, true) => "if one spec serves both, allow this code".to_owned(),
            (false, false) => format!("set `os = \"{name}\"` under `[target]`"),
        };
        findings
            .add(Code::IgnoredTable, &table.origin.on_key(), message)
            .hint(hint)
            .stops_output(has_registries || !is_chosen);
    }
}
