//! The controls of the CIS Bottlerocket Benchmark 1.0.0, as `apiclient report cis` tests them.
//!
//! What each one tests was read from `sources/bloodhound` in Bottlerocket's core kit. The wording is our own.

use super::claim::{Basis, Claim, Verdict};
use super::key::SettingKey;
use super::scope::Scope;
use super::values::{NodeValues, is_unknown};
use super::{Condition, Rule};
use crate::document::{Node, Value};
use crate::os::bottlerocket::check::fatal_chrony_option;
use crate::os::bottlerocket::node::NodeSettings;
use crate::source::Origin;

/// Each name, with the highest level of its controls.
pub const POLICIES: [(&str, u8); 2] = [("builtin:cis-level-1", 1), ("builtin:cis-level-2", 2)];

#[derive(Clone, Copy)]
pub enum Test {
    /// The kernel module of this name cannot be loaded.
    ModuleBlocked(&'static str),
    TimeServers,
    /// The image sees to it, unless one of these boot parameters interferes.
    Image(&'static [&'static str]),
    Firewall,
    /// The node's own report skips it.
    Manual,
}

enum Control {
    /// Each of these sysctls has this value.
    Sysctls(&'static str, &'static [&'static str]),
    Lockdown,
    Other(Test),
}

use self::Control::{Lockdown, Other, Sysctls};
use self::Test::{Firewall, Image, Manual, ModuleBlocked, TimeServers};

/// The number, the level, what holds if it is met, and its test.
#[rustfmt::skip]
const CONTROLS: [(&str, u8, &str, Control); 28] = [
    ("1.1.1.1", 2, "The kernel cannot load the driver for UDF.", Other(ModuleBlocked("udf"))),
    ("1.2.1", 1, "The node takes its updates from the intended place.", Other(Manual)),
    ("1.3.1", 1, "The kernel verifies every block of the root file system.", Other(Image(&["root", "dm-mod.create"]))),
    ("1.4.1", 1, "A program that changes its user leaves no core dump.", Sysctls("0", &["fs.suid_dumpable"])),
    ("1.4.2", 1, "The memory layout of each process is fully random.", Sysctls("2", &["kernel.randomize_va_space"])),
    ("1.4.3", 1, "Only privileged processes load eBPF programs.", Sysctls("1", &["kernel.unprivileged_bpf_disabled"])),
    ("1.4.4", 2, "No process can create a user namespace.", Sysctls("0", &["user.max_user_namespaces"])),
    ("1.5.1", 1, "SELinux enforces the policy of the image.", Other(Image(&["selinux", "enforcing", "lsm", "security"]))),
    ("1.5.2", 2, "Nobody can modify the running kernel, not even root.", Lockdown),
    ("1.6", 1, "The node is kept up to date.", Other(Manual)),
    ("2.1.1.1", 1, "chrony runs, and has a pool of time servers.", Other(TimeServers)),
    ("3.1.1", 2, "The node sends no ICMP redirects.", Sysctls("0", &[
        "net.ipv4.conf.all.send_redirects", "net.ipv4.conf.default.send_redirects",
    ])),
    ("3.2.1", 2, "The node drops packets that name their own route.", Sysctls("0", &[
        "net.ipv4.conf.all.accept_source_route", "net.ipv4.conf.default.accept_source_route",
        "net.ipv6.conf.all.accept_source_route", "net.ipv6.conf.default.accept_source_route",
    ])),
    ("3.2.2", 2, "No ICMP redirect changes the node's routes.", Sysctls("0", &[
        "net.ipv4.conf.all.accept_redirects", "net.ipv4.conf.default.accept_redirects",
        "net.ipv6.conf.all.accept_redirects", "net.ipv6.conf.default.accept_redirects",
    ])),
    ("3.2.3", 2, "Not even a known gateway can redirect the node.", Sysctls("0", &[
        "net.ipv4.conf.all.secure_redirects", "net.ipv4.conf.default.secure_redirects",
    ])),
    ("3.2.4", 2, "The kernel logs packets with impossible addresses.", Sysctls("1", &[
        "net.ipv4.conf.all.log_martians", "net.ipv4.conf.default.log_martians",
    ])),
    ("3.2.5", 1, "The node does not answer a ping to a broadcast address.", Sysctls("1", &[
        "net.ipv4.icmp_echo_ignore_broadcasts",
    ])),
    ("3.2.6", 1, "Invalid ICMP errors do not fill the kernel's log.", Sysctls("1", &[
        "net.ipv4.icmp_ignore_bogus_error_responses",
    ])),
    ("3.2.7", 1, "The node meets a SYN flood with cookies.", Sysctls("1", &["net.ipv4.tcp_syncookies"])),
    ("3.3.1", 2, "The kernel cannot load the module for SCTP.", Other(ModuleBlocked("sctp"))),
    ("3.4.1.1", 2, "Each chain of iptables drops what no rule accepts.", Other(Firewall)),
    ("3.4.1.2", 2, "iptables accepts loopback addresses only on `lo`.", Other(Firewall)),
    ("3.4.1.3", 1, "iptables lets out only the intended connections.", Other(Manual)),
    ("3.4.2.1", 2, "Each chain of ip6tables drops what no rule accepts.", Other(Firewall)),
    ("3.4.2.2", 2, "ip6tables accepts the loopback address only on `lo`.", Other(Firewall)),
    ("3.4.2.3", 1, "ip6tables lets out only the intended connections.", Other(Manual)),
    ("4.1.1.1", 1, "The journal survives a reboot.", Other(Image(&[]))),
    ("4.1.2", 1, "Other users have no access to the journal's files.", Other(Image(&[]))),
];

pub fn rules(level: u8) -> Vec<Rule> {
    let equals = |path: &[&str], value: &str| {
        Condition::Equals(SettingKey::of_setting(path), Node::new_text(value, &Origin::named("")))
    };
    let rule = |(number, _, reason, control): &(&str, u8, &str, Control)| Rule {
        id: format!("cis-{number}").into(),
        reason: (*reason).to_owned(),
        scope: Scope::default(),
        conditions: match control {
            Sysctls(value, names) => names.iter().map(|name| equals(&["kernel", "sysctl", name], value)).collect(),
            Lockdown => vec![equals(&["kernel", "lockdown"], "integrity")],
            Other(test) => vec![Condition::Cis(*test)],
        },
    };
    CONTROLS.iter().filter(|(_, own, ..)| *own <= level).map(rule).collect()
}

impl Test {
    /// What is said of it for every node of Bottlerocket, unless that depends on the settings.
    pub fn fixed_claim(self) -> Option<Claim> {
        let undecided = |basis, detail| Some(Claim::new(Verdict::Undecided, basis, detail));
        match self {
            Image([]) => Some(Claim::new(Verdict::Pass, Basis::Image, "")),
            Firewall => undecided(
                Basis::RunningNode,
                "only a running node shows its firewall; the image sets up none, so this fails unless something else does",
            ),
            Manual => undecided(Basis::Manual, "a person has to review this, and the node's own report skips it"),
            Image(_) | ModuleBlocked(_) | TimeServers => None,
        }
    }
}

pub fn observe(test: &Test, settings: &NodeSettings, values: &NodeValues<'_>) -> Claim {
    match *test {
        ModuleBlocked(name) => module_blocked(name, values),
        TimeServers => time_servers(settings, values),
        Image(parameters @ [_, ..]) => {
            let mut stated = settings.stated.entries_at("boot.kernel-parameters");
            match stated.find(|(name, _)| parameters.contains(name)) {
                Some((name, value)) => Claim::undecided(
                    Some(&value.origin.on_key()),
                    format!("the boot parameter `{name}` may interfere with it"),
                ),
                None => Claim::new(Verdict::Pass, Basis::Image, ""),
            }
        }
        Image(_) | Firewall | Manual => test.fixed_claim().unwrap_or_else(Claim::not_applicable),
    }
}

/// The OS blocks each module that has a table without `allowed = true`.
fn module_blocked(name: &str, values: &NodeValues<'_>) -> Claim {
    let key = SettingKey::of_setting(&["kernel", "modules", name]);
    let detail = format!("`{key}.allowed` must be `false`");
    values.with_value(&key, |module| {
        let Some(module) = module.filter(|module| module.has_entries() || module.table().is_none()) else {
            return Claim::fail(None, detail);
        };
        let allowed = module.get("allowed").unwrap_or(module);
        match allowed.value {
            Value::Bool(true) => Claim::fail(Some(&allowed.origin), detail),
            Value::Bool(false) | Value::Table(_) => Claim::pass(Some(&allowed.origin)),
            _ => Claim::undecided(Some(&allowed.origin), format!("the value of `{key}.allowed` is not known here")),
        }
    })
}

/// The report looks for the word `pool` in chrony's file, and asks whether chronyd is active.
fn time_servers(settings: &NodeSettings, values: &NodeValues<'_>) -> Claim {
    if let Some(option) = fatal_chrony_option(&settings.stated) {
        return Claim::fail(Some(&option), "chronyd does not start with this option".to_owned());
    }
    values.with_value(&SettingKey::of_setting(&["ntp", "time-servers"]), |servers| {
        let Some(servers) = servers else { return Claim::pass(None) };
        let (place, is_pool) = (Some(&servers.origin), |server: &Node| server.expose_at("directive") == Some("pool"));
        match &servers.value {
            Value::List(items) if items.is_empty() => {
                Claim::fail(place, "the list of time servers is empty".to_owned())
            }
            Value::List(items) if items.iter().any(|it| !is_unknown(it)) => Claim::pass(place),
            Value::Table(named) if named.values().any(is_pool) => Claim::pass(place),
            _ => Claim::undecided(place, "it is not known whether this gives chrony a pool".to_owned()),
        }
    })
}
