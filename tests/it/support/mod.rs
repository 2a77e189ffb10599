//! Runs the real binary in a scratch folder, with an environment that reaches loopback only.

pub mod stub;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;
use tempfile::TempDir;

/// Planted as a secret wherever one could leak.
pub const CANARY: &str = "CANARY-7f3a9";

pub struct Sandbox {
    folder: TempDir,
    environment: Vec<(String, String)>,
    /// A program and its arguments, through which the binary is run.
    wrapper: Vec<&'static str>,
}

impl Sandbox {
    pub fn new() -> Self {
        let sandbox = Self { folder: TempDir::new().unwrap(), environment: Vec::new(), wrapper: Vec::new() };
        sandbox
            .env("AWS_EC2_METADATA_DISABLED", "true")
            .env("AWS_ENDPOINT_URL", "http://127.0.0.1:1")
            .env("AWS_REGION", "us-east-1")
            .env("AWS_ACCESS_KEY_ID", "testing")
            .env("AWS_SECRET_ACCESS_KEY", "testing")
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.environment.push((name.to_owned(), value.to_owned()));
        self
    }

    #[cfg(feature = "secretsmanager")]
    pub fn without_env(mut self, name: &str) -> Self {
        self.environment.retain(|(set, _)| set != name);
        self
    }

    pub fn file(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
        self
    }

    /// A named pipe that nobody writes to, so that reading it blocks for good.
    pub fn pipe(self, name: &str) -> Self {
        assert!(Command::new("mkfifo").arg(self.path(name)).status().unwrap().success());
        self
    }

    /// Runs the binary after `script`, in the same shell.
    pub fn after(self, script: &'static str) -> Self {
        Self { wrapper: vec!["/bin/sh", "-c", r#"eval "$0" && exec "$@""#, script], ..self }
    }

    /// The same with mounts of its own, which needs root.
    #[cfg(all(feature = "probe", feature = "ssm", feature = "vault", feature = "controller"))]
    pub fn after_mounting(self, script: &'static str) -> Self {
        let mut sandbox = self.after(script).env("PATH", "/usr/bin:/bin");
        sandbox.wrapper.splice(0..0, ["unshare", "--mount"]);
        sandbox
    }

    pub fn kubeconfig(self, server: &str, ca_file: Option<&str>, token: &str, namespace: &str) -> Self {
        let config = serde_json::json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": {"server": server, "certificate-authority": ca_file}}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": namespace}}],
        });
        self.file(".kube/config", config.to_string())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.folder.path()).env_clear().env("HOME", self.folder.path());
        command.envs(self.environment.iter().cloned());
        command
    }

    /// `line` is split at blanks.
    pub fn run(&self, line: &str) -> Run {
        self.run_with(&line.split_whitespace().collect::<Vec<_>>(), b"")
    }

    pub fn run_with(&self, arguments: &[&str], stdin: &[u8]) -> Run {
        self.run_program(env!("CARGO_BIN_EXE_bootdata"), arguments, stdin)
    }

    /// Runs a line of shell that can call `bootdata`, with standard error in its standard output.
    pub fn shell(&self, line: &str) -> Run {
        let folder = Path::new(env!("CARGO_BIN_EXE_bootdata")).parent().unwrap().display();
        self.run_program("/bin/sh", &["-c", &format!("exec 2>&1; PATH=\"{folder}:$PATH\"; {line}")], b"")
    }

    fn run_program(&self, program: &str, arguments: &[&str], stdin: &[u8]) -> Run {
        let words = [&self.wrapper[..], &[program], arguments].concat();
        let mut command = self.command(words[0]);
        command.args(&words[1..]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        // A command that fails early does not read its input.
        let _ = child.stdin.take().unwrap().write_all(stdin);
        let output = child.wait_with_output().unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        let run = Run { code: output.status.code().unwrap_or(-1), bytes: output.stdout, stderr };
        // Every test is a canary test: only the output that was asked for may hold the secret.
        let prints_none =
            ["check", "diff", "explain", "probe", "import", "--redact"].iter().any(|it| arguments.contains(it));
        let may_print_secrets = run.code == 0 && !prints_none;
        assert!(!run.stderr.contains(CANARY), "the canary leaked:\n{}", run.stderr);
        assert!(may_print_secrets || !run.stdout().contains(CANARY), "the canary leaked:\n{}", run.stdout());
        assert!((0..=4).contains(&run.code), "{arguments:?} ends with {}\n{}", output.status, run.stderr);
        run
    }

    pub fn render(self, spec: &str) -> Run {
        self.file("node.toml", spec).run("render node.toml")
    }
}

pub fn render(spec: &str) -> Run {
    Sandbox::new().render(spec)
}

pub fn render_for(variant: &str, spec: &str) -> Run {
    Sandbox::new().file("node.toml", spec).run(&format!("render node.toml --variant {variant}"))
}

pub struct Run {
    pub code: i32,
    pub bytes: Vec<u8>,
    pub stderr: String,
}

impl Run {
    pub fn stdout(&self) -> String {
        String::from_utf8_lossy(&self.bytes).into_owned()
    }

    #[track_caller]
    pub fn ok(&self) -> &Self {
        assert_eq!(self.code, 0, "{}{}", self.stdout(), self.stderr);
        self
    }

    /// The output's `settings`, as a TOML 1.0 parser reads them.
    #[track_caller]
    pub fn settings(&self) -> Value {
        settings_of(&self.ok().stdout())
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.bytes).unwrap_or_else(|error| panic!("{error}\n{}", self.stderr))
    }

    /// The findings, as `severity[code]`.
    pub fn findings(&self) -> Vec<String> {
        let text = self.stderr.clone() + &self.stdout();
        let titles =
            text.lines().filter(|line| ["error[", "warning[", "note["].iter().any(|start| line.starts_with(start)));
        titles.map(|line| line.split(": ").next().unwrap().to_owned()).collect()
    }

    #[track_caller]
    pub fn finds(&self, expected: &[&str]) -> &Self {
        assert_eq!(self.findings(), expected, "{}{}", self.stdout(), self.stderr);
        self
    }

    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        assert!(
            self.stderr.contains(text) || self.stdout().contains(text),
            "no `{text}` in:\n{}{}",
            self.stdout(),
            self.stderr
        );
        self
    }

    /// Fails with this exit code, and writes no output.
    #[track_caller]
    pub fn fails(&self, code: i32) -> &Self {
        assert_eq!((self.code, self.stdout().as_str()), (code, ""), "{}", self.stderr);
        self
    }

    /// Each mirror as `registry endpoint…`.
    #[track_caller]
    pub fn mirrors(&self) -> Vec<String> {
        let line = |mirror: &Value| {
            let words = std::iter::once(&mirror["registry"]).chain(mirror["endpoint"].as_array().unwrap());
            words.map(|word| word.as_str().unwrap()).collect::<Vec<_>>().join(" ")
        };
        entries(&self.settings(), "mirrors").iter().map(line).collect()
    }

    /// Each login as `registry user:password`, whichever way it is written.
    #[track_caller]
    pub fn logins(&self) -> Vec<String> {
        let line = |entry: &Value| format!("{} {}", entry["registry"].as_str().unwrap(), login_of(entry));
        entries(&self.settings(), "credentials").iter().map(line).collect()
    }
}

pub fn entries(settings: &Value, list: &str) -> Vec<Value> {
    settings["container-registry"][list].as_array().cloned().unwrap_or_default()
}

/// What containerd takes from a credential.
pub fn login_of(entry: &Value) -> String {
    match (entry["username"].as_str(), entry["identitytoken"].as_str()) {
        (Some(username), _) => format!("{username}:{}", entry["password"].as_str().unwrap()),
        (None, Some(token)) => format!("token {token}"),
        (None, None) => decoded(&entry["auth"]),
    }
}

#[track_caller]
pub fn settings_of(text: &str) -> Value {
    let document: toml_v1_0::Table = text.parse().unwrap_or_else(|error| panic!("{error}\n{text}"));
    serde_json::to_value(&document["settings"]).unwrap()
}

pub fn encoded(bytes: impl AsRef<[u8]>) -> String {
    STANDARD.encode(bytes)
}

pub fn decoded(base64: &Value) -> String {
    String::from_utf8(STANDARD.decode(base64.as_str().unwrap()).unwrap()).unwrap()
}

pub fn in_repository(path: &str) -> String {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path).display().to_string()
}

pub fn utf16(text: &str) -> Vec<u8> {
    "\u{FEFF}".encode_utf16().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect()
}

pub struct Ca {
    pub pem: String,
    pub der: Vec<u8>,
    pub key_pem: String,
    pub key_der: Vec<u8>,
}

pub fn ca() -> Ca {
    ca_expiring_in(3650)
}

pub fn ca_expiring_in(days: i64) -> Ca {
    let now = std::time::SystemTime::now().duration_since(std::time::UNIX_EPOCH).unwrap().as_secs();
    let mut parameters = rcgen::CertificateParams::default();
    parameters.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    parameters.not_after =
        rcgen::date_time_ymd(1970, 1, 1) + std::time::Duration::from_secs(now.saturating_add_signed(days * 86_400));
    let key = rcgen::KeyPair::generate().unwrap();
    let certificate = parameters.self_signed(&key).unwrap();
    Ca {
        pem: certificate.pem(),
        der: certificate.der().to_vec(),
        key_pem: key.serialize_pem(),
        key_der: key.serialize_der(),
    }
}

/// A CA that issues certificates.
pub struct Authority {
    pub pem: String,
    issuer: rcgen::Issuer<'static, rcgen::KeyPair>,
}

pub struct Identity {
    pub pem: String,
    pub key_pem: String,
}

impl Authority {
    pub fn new() -> Self {
        let (parameters, key) = Self::parameters();
        Self { pem: parameters.self_signed(&key).unwrap().pem(), issuer: rcgen::Issuer::new(parameters, key) }
    }

    fn parameters() -> (rcgen::CertificateParams, rcgen::KeyPair) {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let mut parameters = rcgen::CertificateParams::default();
        parameters.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
        let name = format!("Test CA {}", COUNT.fetch_add(1, Ordering::Relaxed));
        parameters.distinguished_name.push(rcgen::DnType::CommonName, name);
        (parameters, rcgen::KeyPair::generate().unwrap())
    }

    /// A CA beneath this one.
    #[cfg(all(feature = "probe", feature = "ssm", feature = "vault", feature = "controller"))]
    pub fn intermediate(&self) -> Self {
        let (parameters, key) = Self::parameters();
        Self {
            pem: parameters.signed_by(&key, &self.issuer).unwrap().pem(),
            issuer: rcgen::Issuer::new(parameters, key),
        }
    }

    pub fn issue(&self, name: &str) -> Identity {
        self.sign(&rcgen::CertificateParams::new([name.to_owned()]).unwrap())
    }

    pub fn sign(&self, parameters: &rcgen::CertificateParams) -> Identity {
        let key = rcgen::KeyPair::generate().unwrap();
        Identity { pem: parameters.signed_by(&key, &self.issuer).unwrap().pem(), key_pem: key.serialize_pem() }
    }
}

/// The same cases on every run.
pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(20_261_225);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
