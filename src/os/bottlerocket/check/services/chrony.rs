//! chrony, which gets one line `pool SERVER OPTION…` for each time server, and exits if it cannot parse one.

use crate::base::near_miss;
use crate::document::Node;
use crate::os::bottlerocket::check::AcceptedSettings;
use crate::report::{Code, Findings};
use crate::source::Origin;

/// The options of a source in chrony 4.8.
#[rustfmt::skip]
const SWITCHES: [&str; 13] = [
    "auto_offline", "burst", "copy", "iburst", "ipv4", "ipv6", "noselect", "nts", "offline", "prefer", "require",
    "trust", "xleave",
];
#[rustfmt::skip]
const WITH_INTEGER: [&str; 15] = [
    "certset", "filter", "key", "maxpoll", "maxsamples", "maxsources", "maxunreach", "minpoll", "minsamples",
    "minstratum", "ntsport", "polltarget", "port", "presend", "version",
];
const WITH_FLOAT: [&str; 7] =
    ["asymmetry", "maxdelay", "maxdelaydevratio", "maxdelayquant", "maxdelayratio", "mindelay", "offset"];
const WITH_FIELD: &str = "extfield";

pub fn check(accepted: &AcceptedSettings<'_>, findings: &mut Findings) {
    let Some(ntp) = accepted.settings.get("ntp") else { return };
    if let Some(none) = ntp.get("time-servers").filter(|servers| servers.items().is_empty()) {
        findings
            .add(Code::EmptyValue, &none.origin, "with no time server, chrony does not keep the clock")
            .hint("remove the key to keep the default servers");
        return;
    }
    let named = ntp.entries_at("time-servers").map(|(_, server)| server);
    for server in ntp.items_at("time-servers").iter().chain(named.filter_map(|it| it.get("address"))) {
        let has_port = |text: &str| text.matches(':').count() == 1 || text.starts_with('[');
        if server.expose().is_some_and(|text| text.contains(['/', '\n', ' ']) || has_port(text)) {
            findings
                .add(
                    Code::BadUrl,
                    &server.origin,
                    "a time server is a host name or an address alone, so chrony cannot use this",
                )
                .hint("remove the scheme, brackets, path or newline; a port goes into `options`, as `\"port 1123\"`");
        }
    }
    check_all_options(ntp, findings);
}

/// The option of `settings` for which chronyd exits, if there is one.
pub fn fatal_option(settings: &Node) -> Option<Origin> {
    let mut findings = Findings::default();
    check_all_options(settings.get("ntp")?, &mut findings);
    findings.iter().next().map(|finding| finding.origin().clone())
}

fn check_all_options(ntp: &Node, findings: &mut Findings) {
    for table in ntp.entries_at("time-servers").map(|(_, server)| server).chain([ntp]) {
        check_options(table.items_at("options"), findings);
    }
}

fn check_options(items: &[Node], findings: &mut Findings) {
    let mut words = Vec::new();
    for item in items {
        let Some(text) = item.expose() else { return };
        words.extend(text.lines().next().unwrap_or_default().split_whitespace().map(|word| (word, item)));
        // What follows a newline is a directive of its own, which is not checked.
        if text.contains('\n') {
            break;
        }
    }
    let mut words = words.into_iter();
    while let Some((word, item)) = words.next() {
        let option = word.to_ascii_lowercase();
        let is_valid: fn(&str) -> bool = match option.as_str() {
            known if SWITCHES.contains(&known) => continue,
            "key" => |value| value.parse::<u32>().is_ok_and(|key| key != 0),
            known if WITH_INTEGER.contains(&known) => |value| value.parse::<i64>().is_ok(),
            known if WITH_FLOAT.contains(&known) => |value| value.parse::<f64>().is_ok(),
            WITH_FIELD => |value| ["f323", "f324"].contains(&value.to_lowercase().trim_start_matches("0x")),
            _ => {
                let known = SWITCHES.into_iter().chain(WITH_INTEGER).chain(WITH_FLOAT);
                let meant = near_miss(option.trim_matches(|c: char| !c.is_alphanumeric()), known);
                let hint = meant.map_or(
                    "these are the options of a `pool` line, such as `iburst` or `minpoll 4`".to_owned(),
                    |meant| format!("did you mean `{meant}`? Options have no dashes, commas or `=`"),
                );
                return refuse(
                    item,
                    &format!("{} has an option that chrony does not know", item.shown()),
                    &hint,
                    findings,
                );
            }
        };
        if !words.next().is_some_and(|(value, _)| is_valid(value)) {
            let problem = format!("`{option}` has no valid number after it");
            return refuse(item, &problem, "put the number after it, in the same item or the next", findings);
        }
    }
}

fn refuse(item: &Node, problem: &str, hint: &str, findings: &mut Findings) {
    findings
        .add(Code::ServiceFails, &item.origin, format!("{problem}, so chrony exits and the clock is not kept"))
        .hint(hint);
}
