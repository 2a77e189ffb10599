//! The rules that Bottlerocket's API has for strings.

use std::net::IpAddr;
use std::sync::OnceLock;

use crate::base::{Pattern, base64, pattern};
use crate::model::{Version, certificate, v};

/// The first release that is known to do so.
const REFUSES_CONTROL_CHARACTERS: Version = v(1, 69, 0);

pub struct Rule {
    /// Completes the sentence "this must be …".
    pub expects: &'static str,
    /// A regular expression that is also valid in JSON Schema.
    pub pattern: Option<&'static str>,
    /// What a pattern cannot say.
    test: Option<fn(&str) -> bool>,
    /// Guesses the mistake. The advice is a constant, so it cannot quote a secret.
    advise: Option<fn(&str) -> Option<&'static str>>,
    /// Whether the API refuses control characters in it, from [`REFUSES_CONTROL_CHARACTERS`] on.
    is_single_line: bool,
    compiled: OnceLock<Pattern>,
}

impl Rule {
    const fn new(expects: &'static str) -> Self {
        Self { expects, pattern: None, test: None, advise: None, is_single_line: false, compiled: OnceLock::new() }
    }

    const fn pattern(mut self, pattern: &'static str) -> Self {
        self.pattern = Some(pattern);
        self
    }

    const fn test(mut self, test: fn(&str) -> bool) -> Self {
        self.test = Some(test);
        self
    }

    const fn advise(mut self, advise: fn(&str) -> Option<&'static str>) -> Self {
        self.advise = Some(advise);
        self
    }

    const fn single_line(mut self) -> Self {
        self.is_single_line = true;
        self
    }

    pub fn accepts_on(&self, text: &str, release: Version) -> bool {
        self.accepts(text)
            && !(self.is_single_line && release >= REFUSES_CONTROL_CHARACTERS && text.contains(char::is_control))
    }

    pub fn accepts(&self, text: &str) -> bool {
        let matches = |source| self.compiled.get_or_init(|| pattern(source)).is_match(text);
        self.test.is_none_or(|test| test(text)) && self.pattern.is_none_or(matches)
    }

    pub fn advice(&self, text: &str) -> Option<&'static str> {
        if text.ends_with('\n') && self.accepts(text.trim_end()) {
            return Some("it ends in a newline; remove that");
        }
        let has_control_character = self.is_single_line && text.contains(char::is_control);
        let of_rule = self.advise.and_then(|advise| advise(text));
        of_rule
            .or(has_control_character.then_some("it has a tab, a line end or another control character; remove that"))
    }
}

pub static ANY: Rule = Rule::new("text");

pub static NAME: Rule = Rule::new("1 to 76 letters, digits and hyphens").pattern("^[A-Za-z0-9-]{1,76}$");

pub static LINE: Rule = Rule::new("one line of text").single_line().pattern(r"^[^\n\r\x0B\f\u0085\u2028\u2029]*$");

pub static PASSWORD: Rule = Rule::new("one line of text")
    .single_line()
    .test(|text| LINE.accepts(text))
    .advise(|_| Some("put the base64 of `user:password` into `auth`, or declare the login under `[registries]`"));

pub static URL: Rule = Rule::new("a URL or a host name")
    .single_line()
    .test(|text| url::Url::parse(text).is_ok() || url::Url::parse(&format!("http://{text}")).is_ok())
    .advise(|text| match text {
        _ if text.parse::<IpAddr>().is_ok() => Some("put an IPv6 address in brackets"),
        _ if text.contains(' ') => Some("it cannot hold a space"),
        _ => None,
    });

pub static TIME_SERVER: Rule = Rule::new("a host name or an address")
    .single_line()
    .test(|text| URL.accepts(text))
    .advise(|text| if text.contains(' ') { Some("options go in `settings.ntp.options`") } else { URL.advice(text) });

pub static BASE64: Rule = Rule::new("base64: padded, on one line, in the standard alphabet")
    .test(|text| base64::decode(text).is_some())
    .advise(base64_advice);

pub static BASE64_JSON: Rule = Rule::new("base64 of JSON")
    .test(|text| {
        base64::decode(text).is_some_and(|json| serde_json::from_slice::<serde::de::IgnoredAny>(&json).is_ok())
    })
    .advise(base64_advice);

pub static CERTIFICATES: Rule = Rule::new("base64 of a PEM file in which every block is a certificate")
    .test(|text| {
        text.trim().is_empty() || base64::decode_text(text).is_some_and(|pem| certificate::read_as_node(&pem).is_some())
    })
    .advise(|text| {
        let Some(decoded) = base64::decode(text) else { return base64_advice(text) };
        let inner = std::str::from_utf8(&decoded).ok().and_then(base64::decode_wrapped);
        Some(match certificate::read(&decoded) {
            Ok(_) if decoded.starts_with(&[0x30]) => {
                "this is DER, or a PEM body without its BEGIN and END lines; `[trust]` takes such a file as it is"
            }
            Ok(_) => {
                "the PEM text has a byte-order mark, indentation or bytes that are not UTF-8; `[trust]` takes such a \
                 file as it is"
            }
            Err(certificate::CertificateFault::PrivateKey) => {
                "it holds a private key; remove that, and replace the key if this user data was ever used"
            }
            Err(_) if inner.is_some_and(|pem| certificate::read(&pem).is_ok()) => "it is encoded twice",
            Err(certificate::CertificateFault::Truncated(_)) => "a PEM block lacks its BEGIN or END line",
            Err(_) => "name the certificate's file under `[trust]`, which checks and encodes it",
        })
    });

fn base64_advice(text: &str) -> Option<&'static str> {
    Some(match text {
        _ if base64::decode(text).is_some() => return None,
        _ if base64::decode_wrapped(text).is_some() => "it is wrapped or has spaces; encode it with `base64 -w0`",
        _ if text.contains("-----BEGIN") => {
            "encode the whole PEM file, BEGIN and END lines included; in a spec, use `[trust]` or `{ from = FILE, \
             encode = \"base64\" }`"
        }
        _ if ["=", "=="].iter().any(|padding| base64::decode(&format!("{text}{padding}")).is_some()) => {
            "it lacks its `=` padding"
        }
        _ if base64::decode(&text.replace('-', "+").replace('_', "/")).is_some() => {
            "it is in the URL-safe alphabet, with `-` and `_` for `+` and `/`"
        }
        _ => {
            "in a spec, `{ value = TEXT, encode = \"base64\" }` and `{ from = FILE, encode = \"base64\" }` encode it \
             for you"
        }
    })
}

pub static VERSION_LOCK: Rule = Rule::new("`latest` or a version in three parts, such as `1.64.0`")
    .test(|text| text == "latest" || semver::Version::parse(text.strip_prefix('v').unwrap_or(text)).is_ok());

pub static HOST_NAME: Rule =
    Rule::new("a host name of lower-case letters, digits, hyphens and dots, with no final dot")
        .pattern(r"^[a-z0-9][a-z0-9-]{0,62}(\.[a-z0-9][a-z0-9-]{0,62})*$")
        .test(|text| text.len() <= 253);

pub static DOMAIN: Rule = Rule::new("a domain name")
    .test(|text| !text.starts_with('.') && matches!(url::Host::parse(text), Ok(url::Host::Domain(_))));

pub static ADDRESS: Rule = Rule::new("an IPv4 or IPv6 address").test(|text| text.parse::<IpAddr>().is_ok());

pub static MODULE: Rule =
    Rule::new("1 to 56 letters, digits, hyphens and underscores").pattern("^[A-Za-z0-9_-]{1,56}$");

pub static SYSCTL: Rule =
    Rule::new("a sysctl name of up to 128 letters, digits and `./_-`, such as `vm.max_map_count`")
        .pattern("^[A-Za-z0-9_-][A-Za-z0-9./_-]{0,127}$")
        .test(|text| !text.contains(".."));

pub static PAGE_SIZE: Rule = Rule::new("a power of two in `Ki`, `Mi`, `Gi` or `Ti`, such as `2Mi`")
    .pattern("^[1-9][0-9]*[KMGT]i$")
    .test(|text| text.trim_end_matches(char::is_alphabetic).parse().is_ok_and(u64::is_power_of_two));

pub static PAGE_COUNT: Rule = Rule::new("a number, or `node:pages` pairs such as `0:512,1:512`")
    .pattern("^([0-9]+|[0-9]+:[0-9]+(,[0-9]+:[0-9]+)*)$");

pub static ZRAM_SIZE: Rule =
    Rule::new("a whole percentage up to 100, or a whole size in `Ki` to `Ti` that is 0 or at least `1Mi`")
        .pattern("^(0|[1-9][0-9]*)(%|[KMGT]i)?$")
        .test(|text| match text.strip_suffix('%') {
            Some(percentage) => percentage.parse().is_ok_and(|number: u8| number <= 100),
            None => {
                bytes_in(text).is_some_and(|bytes| bytes == 0.0 || (1_048_576.0..=u64::MAX as f64).contains(&bytes))
            }
        });
pub static BINARY_SIZE: Rule =
    Rule::new("a whole number of bytes, or one with a suffix such as `Mi`").pattern("^[0-9]+([KMGTPE]i)?$");

pub static BYTE_SIZE: Rule = Rule::new("a size such as `8mib` or `64mb`, with no space before its unit")
    .pattern(r"^\s*\+?([0-9]+\.?[0-9]*|\.[0-9]+)([kKmMgGtTpPeE][iI]?)?[bB]?\s*$")
    .test(|text| bytes_in(text.trim()).is_some_and(|bytes| bytes < i64::MAX as f64));

/// Reads a number with a unit such as `Mi`, `mib` or `MB`.
fn bytes_in(size: &str) -> Option<f64> {
    let (number, unit) = size.split_at(size.find(char::is_alphabetic).unwrap_or(size.len()));
    let unit = unit.to_ascii_lowercase();
    let power = (1..).zip("kmgtpe".chars()).find(|(_, prefix)| unit.starts_with(*prefix)).map_or(0, |(power, _)| power);
    Some(number.parse::<f64>().ok()? * f64::powi(if unit.contains('i') { 1024.0 } else { 1000.0 }, power))
}

pub static BOOT_KEY: Rule =
    Rule::new("words of letters, digits, `-` and `_`, joined by dots").pattern(r"^[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*$");

pub static BOOT_VALUE: Rule = Rule::new("printable ASCII that does not hold both kinds of quote")
    .pattern("^[ -~]*$")
    .test(|text| !(text.contains('"') && text.contains('\'')));

pub static CLUSTER_NAME: Rule =
    Rule::new("1 to 100 letters, digits, hyphens and underscores, starting with a letter or digit")
        .pattern("^[A-Za-z0-9][A-Za-z0-9_-]{0,99}$");

pub static OLD_CLUSTER_NAME: Rule = Rule::new("1 to 63 letters, digits and `._-`, with a letter or digit at both ends")
    .test(|text| !text.is_empty() && LABEL_VALUE.accepts(text));

pub static LABEL_KEY: Rule =
    Rule::new("an optional `domain/` and then 1 to 63 letters, digits and `._-`, with a letter or digit at both ends")
        .pattern("^([A-Za-z0-9.-]{1,253}/)?[A-Za-z0-9]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?$");

pub static LABEL_VALUE: Rule = Rule::new("up to 63 letters, digits and `._-`, with a letter or digit at both ends")
    .pattern("^([A-Za-z0-9]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?)?$");

pub static TAINT: Rule = Rule::new("`value:Effect`")
    .pattern("^([A-Za-z0-9]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?)?:[A-Za-z0-9]{1,253}$")
    .advise(|text| {
        Some(match text.split_once(':') {
            None => "a taint with no value keeps the colon, as in `:NoSchedule`",
            Some((value, _)) if value.contains('=') => {
                "the taint's key goes before the `=` of the line, not into the string"
            }
            Some((_, effect)) if !NAME.accepts(effect) => {
                "the effects are spelt `NoSchedule`, `PreferNoSchedule` and `NoExecute`"
            }
            Some(_) => return None,
        })
    });

pub static BOOTSTRAP_TOKEN: Rule =
    Rule::new("6 lower-case letters or digits, a dot, and 16 more").pattern(r"^[a-z0-9]{6}\.[a-z0-9]{16}$");

pub static QUANTITY: Rule =
    Rule::new("a quantity such as `250m`, `512Mi` or `1G`").pattern("^[+-]?[0-9.]+(e[0-9]*|[EPTGMK]i?|[numk])?$");

pub static THRESHOLD: Rule =
    Rule::new("a percentage below 100 such as `10%`, or a quantity such as `200Mi`").test(|text| {
        match text.strip_suffix('%') {
            Some(percentage) => percentage.parse().is_ok_and(|number: f32| (0.0..100.0).contains(&number)),
            None => QUANTITY.accepts(text),
        }
    });

pub static PERCENT: Rule = Rule::new("such a number as a string, with no percent sign")
    .test(|text| text.parse().is_ok_and(|number: i32| (0..=100).contains(&number)));

pub static DURATION: Rule = Rule::new("a duration in `h`, `m`, `s` and `ms`, largest first, such as `1m30s` or `0s`")
    .pattern(r"^(([0-9]+\.)?[0-9]+h)?(([0-9]+\.)?[0-9]+m)?(([0-9]+\.)?[0-9]+s)?(([0-9]+\.)?[0-9]+ms)?$")
    .test(|text| !text.is_empty());

pub static ECS_DURATION: Rule = Rule::new("a duration in `h`, `m`, `s`, `ms`, `us` and `ns`, largest first, such as `1h30m`")
    .pattern(r"^(([0-9]+\.)?[0-9]+h)?(([0-9]+\.)?[0-9]+m)?(([0-9]+\.)?[0-9]+s)?(([0-9]+\.)?[0-9]+ms)?(([0-9]+\.)?[0-9]+[uµ]s)?(([0-9]+\.)?[0-9]+ns)?$")
    .test(|text| !text.is_empty());

pub static CPU_SET: Rule = Rule::new("numbers and ranges with commas and no spaces, such as `0-3,8`")
    .pattern("^[0-9]+(-[0-9]+)?(,[0-9]+(-[0-9]+)?)*$");

pub static GPU_MODEL: Rule =
    Rule::new("a GPU model and its memory, such as `a100.40gb`").pattern(r"^[a-z][0-9]+\.[0-9]+gb$");

/// Any one character may stand before the memory.
pub static LATER_GPU_MODEL: Rule =
    Rule::new("a GPU model and its memory, such as `a100.40gb`").pattern(r"^[a-z0-9]+.[0-9]+gb$");

pub static MIG_PROFILE: Rule =
    Rule::new("`1`, `2`, `3`, `4`, `7` or a profile such as `1g.5gb`").pattern(r"^([12347]|[0-9]g\.[0-9]+gb)$");

pub static ATTRIBUTE_KEY: Rule = Rule::new("1 to 128 letters, digits and `._/-`").pattern("^[A-Za-z0-9._/-]{1,128}$");

pub static ATTRIBUTE_VALUE: Rule = Rule::new(r"1 to 128 letters, digits, inner spaces and `._/-@:\`")
    .pattern(r"^[A-Za-z0-9._/@:\\-]([A-Za-z0-9._/@:\\ -]{0,126}[A-Za-z0-9._/@:\\-])?$");

pub static SOCKET_ADDRESS: Rule = Rule::new("an IP address and a port, such as `127.0.0.1:9177`")
    .test(|text| text.parse::<std::net::SocketAddr>().is_ok());
