//! `bootdata capi`: its commands and their flags.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use serde_json::Value;

use super::examples;
use super::shared::{CommonArguments, Format, Inputs};
use super::{CommandError, report_to_stderr, to_stdout};
use crate::base::pattern;
use crate::capi::consumer::ClusterApi;
use crate::capi::manifests;
use crate::capi::secret::Secret;
use crate::commands::render::render_for;
use crate::document::yaml;
use crate::model::registry::Image;
use crate::model::source::Source;
use crate::model::{Expr, ValueOptions, ValueRole};
use crate::output::{self, files};
use crate::report::Acceptance;
use crate::report::Findings;
use crate::request::RunOptions;
use crate::resolve::{ReadLevel, Resolver};
use crate::source::Origin;

const SHORTEST_SUFFIX_KEY: usize = 16;

#[derive(Subcommand)]
pub enum Capi {
    /// Print the Secret for `dataSecretName`, or for the `files` of a KubeadmConfig
    #[command(after_help = examples::SECRET)]
    Secret(Box<SecretArguments>),
    /// Print the CRDs, the roles and the Deployment of the controller
    #[command(after_help = examples::MANIFESTS)]
    Manifests {
        /// The controller's image, which you build from the Containerfile
        #[arg(long, default_value = manifests::IMAGE, value_parser = image)]
        image: String,
        /// Write a local repository for clusterctl into this folder, with its metadata.yaml
        #[arg(long, value_name = "DIR")]
        out_dir: Option<PathBuf>,
    },
    /// Run the bootstrap provider
    #[command(after_help = examples::CONTROLLER)]
    Controller(Controller),
    #[cfg(feature = "controller")]
    #[command(hide = true)]
    RenderForController,
}

#[derive(Args)]
pub struct SecretArguments {
    /// The spec; `-` is standard input
    spec: PathBuf,
    /// The name of the Cluster
    #[arg(long, value_name = "NAME", value_parser = label)]
    cluster: String,
    /// The name of the Secret; by default CLUSTER-SPEC
    #[arg(long)]
    name: Option<String>,
    /// The namespace of the Secret
    #[arg(long, value_parser = label)]
    namespace: Option<String>,
    /// End the name with a suffix that changes with the content, so that a change rolls the machines
    #[arg(long)]
    suffix: bool,
    /// Like --suffix, for content with secrets: the source of a random key, so that the suffix is not a plain hash of a password
    #[arg(long, value_name = "SOURCE")]
    suffix_key: Option<String>,
    /// Print only what refers to the Secret, for a Machine or a KubeadmConfig
    #[arg(long)]
    fragment: bool,
    #[command(flatten)]
    shared: CommonArguments,
}

#[derive(Args)]
pub struct Controller {
    /// Watch only this namespace
    #[arg(long, value_parser = label)]
    namespace: Option<String>,
    /// Serve only configs that have this value in the label cluster.x-k8s.io/watch-filter
    #[arg(long, value_name = "VALUE", value_parser = label)]
    watch_filter: Option<String>,
    /// A Secret that the specs of its namespace may read without a label; may be repeated, and replaces the default
    #[arg(long, value_name = "NAME", default_value = "registry-credentials")]
    allow_secret: Vec<String>,
    /// Stored values that specs may read, such as secretsmanager://capi/{namespace}/; may be repeated
    #[arg(long, value_name = "PREFIX", value_parser = store_prefix)]
    allow_store: Vec<String>,
    /// The lifetime of a bootstrap token
    #[arg(long, value_name = "SECONDS", default_value_t = 900, value_parser = clap::value_parser!(u64).range(6..=86_400))]
    token_ttl: u64,
    /// Reconcile only while holding a Lease, so that several replicas can run
    #[arg(long)]
    leader_elect: bool,
    /// How long that Lease lasts
    #[arg(long, value_name = "SECONDS", default_value_t = 15, value_parser = clap::value_parser!(u64).range(2..=3600))]
    lease_duration: u64,
    /// Where /healthz, /readyz and /metrics are served
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8080")]
    listen: SocketAddr,
}

fn label(text: &str) -> Result<String, &'static str> {
    let is_valid = pattern(r"^[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$").is_match(text);
    is_valid.then(|| text.to_owned()).ok_or("it takes up to 63 letters, digits and `-_.`")
}

fn image(text: &str) -> Result<String, String> {
    text.parse::<Image>().map(|_| text.to_owned()).map_err(|fault| format!("this image name {fault}"))
}

/// `…/{namespace}` alone would open `team-b` to `team`.
fn store_prefix(text: &str) -> Result<String, &'static str> {
    if !pattern(r"^(secretsmanager|ssm|vault)://").is_match(text) {
        return Err("it must start with `secretsmanager://`, `ssm://` or `vault://`");
    }
    let is_open_ended = text.split("{namespace}").skip(1).any(|rest| !rest.starts_with('/'));
    if is_open_ended { Err("`{namespace}` must be followed by `/`") } else { Ok(text.to_owned()) }
}

pub fn run(command: Capi) -> Result<(), CommandError> {
    match command {
        Capi::Secret(arguments) => secret(&arguments),
        Capi::Manifests { image, out_dir: None } => to_stdout(manifests::components(&image).as_bytes()),
        Capi::Manifests { image, out_dir: Some(folder) } => {
            let folder = folder.join(manifests::PROVIDER).join(manifests::VERSION);
            let (components, metadata) = (manifests::components(&image), manifests::metadata());
            let named = [("bootstrap-components.yaml", &components), ("metadata.yaml", &metadata)];
            Ok(output::write_texts(&folder, &named.map(|(name, text)| (name, text.as_str())))?)
        }
        Capi::Controller(arguments) => controller(arguments),
        #[cfg(feature = "controller")]
        Capi::RenderForController => {
            crate::capi::controller::child::run().map(drop).ok_or(CommandError::External(None))
        }
    }
}

#[cfg(not(feature = "controller"))]
fn controller(_: Controller) -> Result<(), CommandError> {
    Err(CommandError::Usage("this build has no controller; install bootdata with `--features controller`".to_owned()))
}

#[cfg(feature = "controller")]
fn controller(arguments: Controller) -> Result<(), CommandError> {
    use std::time::Duration;

    use crate::capi::controller::{self, Policy, Settings};

    let settings = Settings {
        namespace: arguments.namespace,
        watch_filter: arguments.watch_filter,
        policy: Policy { secret_names: arguments.allow_secret, store_prefixes: arguments.allow_store },
        stores: crate::stores::StoreOptions::default(),
        token_lifetime: Duration::from_secs(arguments.token_ttl),
        lease: arguments.leader_elect.then(|| Duration::from_secs(arguments.lease_duration)),
        listen: arguments.listen,
    };
    controller::run(settings).map_err(|reason| CommandError::External(Some(reason)))
}

fn secret(arguments: &SecretArguments) -> Result<(), CommandError> {
    let (mut inputs, format) = (Inputs::default(), arguments.shared.format);
    let options = arguments.shared.request(&mut inputs)?.into_options();
    let stem = files::stem(&arguments.spec).to_ascii_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let name = arguments.name.clone().unwrap_or_else(|| format!("{}-{}", arguments.cluster, stem.trim_matches('-')));
    if !pattern(r"^[a-z0-9]([a-z0-9.-]{0,238}[a-z0-9])?$").is_match(&name) {
        return Err(CommandError::Usage(format!(
            "`{name}` cannot name a Secret; give `--name` lower-case letters, digits and `-.`"
        )));
    } else if options.output.encoding.has_base64() {
        return Err(CommandError::Usage(
            "an infrastructure provider adds base64 by itself; use `plain` or `gzip`".to_owned(),
        ));
    }
    let rendered = match render_for(&inputs.open(&arguments.spec)?, &options, &ClusterApi) {
        Ok(rendered) => rendered,
        Err(report) => return report_to_stderr(&report, format),
    };
    let rendering = &rendered.rendering;
    if !rendered.is_tree() && !rendering.os.boots_from(rendering.form) {
        return Err(CommandError::Usage(
            "a Talos patch is not bootstrap data; give it to Talos's own provider".to_owned(),
        ));
    }
    let mut secret = Secret { rendering, name, cluster: &arguments.cluster, namespace: arguments.namespace.as_deref() };
    match &arguments.suffix_key {
        Some(source) => secret.add_suffix(suffix_key(source, &options, format)?.as_bytes()),
        None if arguments.suffix && rendering.first_secret.is_some() => {
            return Err(CommandError::Usage(
                "this data has a secret, and a plain hash in its name would let anyone test guesses; keep a key from \
                 `openssl rand -hex 32`, and name its source with `--suffix-key`"
                    .to_owned(),
            ));
        }
        None if arguments.suffix => secret.add_suffix(b""),
        None => {}
    }
    report_to_stderr(rendered.report(), format)?;
    let written =
        |value: &Value| if format == Format::Json { format!("{value:#}\n") } else { yaml::write::from_json(value) };
    let mut text = written(&if arguments.fragment { secret.fragment() } else { secret.manifest() });
    if rendered.is_tree() && !arguments.fragment && format != Format::Json {
        text += "\n# For the spec of the KubeadmConfig; `--fragment` prints it alone.\n";
        text.extend(written(&secret.fragment()).lines().map(|line| format!("# {line}\n")));
    }
    to_stdout(text.as_bytes())
}

fn suffix_key(source: &str, options: &RunOptions, format: Format) -> Result<String, CommandError> {
    let source = Source::parse(source, Path::new(""))
        .map_err(|reason| CommandError::Usage(format!("`--suffix-key`: {reason}")))?;
    let (expr, origin) = (Expr::From(source, ValueOptions::default()), Origin::named("--suffix-key"));
    let (mut sources, mut findings) = (options.sources(), Findings::default());
    Resolver::new(&sources.reader, &options.stores, &mut Findings::default(), ReadLevel::All).text(
        &expr,
        &origin,
        ValueRole::Key,
    );
    sources.fetch_wanted();
    let key = Resolver::new(&sources.reader, &options.stores, &mut findings, ReadLevel::All).text(
        &expr,
        &origin,
        ValueRole::Key,
    );
    if findings.has_errors() {
        report_to_stderr(&findings.into_report(&Acceptance::default()), format)?;
    }
    let key = key.expose().filter(|key| key.len() >= SHORTEST_SUFFIX_KEY).map(str::to_owned);
    key.ok_or_else(|| {
        CommandError::Usage(format!("the key of `--suffix-key` must have {SHORTEST_SUFFIX_KEY} characters or more"))
    })
}
