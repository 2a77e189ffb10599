//! Gets at the text of user data as people have it: from `aws ec2`, from a VM, from PowerShell.

use std::sync::Arc;

use flate2::read::MultiGzDecoder;
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::Packing;
use crate::base::limits::ENCODINGS;
use crate::base::{base64, charset, one_of, pattern, read_bounded, reason};
use crate::document::TextFormat;
use crate::model::Via;
use crate::report::{Code, Findings};
use crate::source::Origin;

pub const GZIP: [u8; 2] = [0x1F, 0x8B];
const OTHER_COMPRESSION: [(&[u8], &str); 4] =
    [(b"\x28\xB5\x2F\xFD", "zstd"), (b"BZh", "bzip2"), (b"\xFD7zXZ", "xz"), (b"PK\x03\x04", "zip")];
const GUESTINFO_BASE64: [&str; 9] =
    ["base64", "gzip+base64", "b64", "B64", "Base64", "gz+b64", "Gz+B64", "Gzip+Base64", "GzipBase64"];

pub struct Unwrapped {
    pub text: String,
    /// The gzip that held the text.
    gzip: Option<Arc<[u8]>>,
    layers: Vec<Wrapper>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Wrapper {
    ByteOrderMark,
    Utf16,
    AwsOutput,
    Guestinfo,
    Base64,
    Gzip,
}

impl Wrapper {
    fn name(self) -> &'static str {
        match self {
            Self::ByteOrderMark => "a byte-order mark",
            Self::Utf16 => "UTF-16",
            Self::AwsOutput => "the output of `aws ec2`",
            Self::Guestinfo => "`guestinfo.userdata`",
            Self::Base64 => "base64",
            Self::Gzip => "gzip",
        }
    }
}

pub fn unwrap(bytes: &[u8], file: &Origin, findings: &mut Findings) -> Option<Unwrapped> {
    let mut unwrapper = Unwrapper { layers: Vec::new(), gzip: None, file, findings };
    let text = unwrapper.unwrap_encodings(bytes);
    let Unwrapper { layers, gzip, findings, .. } = unwrapper;
    if !layers.is_empty() {
        let names: Vec<&str> = layers.iter().map(|layer| layer.name()).collect();
        findings.add(Code::Unwrapped, file, format!("unwrapped {}", names.join(", then ")));
    }
    match text {
        Ok(text) => Some(Unwrapped { text, gzip, layers }),
        Err(problem) => {
            findings.add(Code::UnreadableFile, file, problem).hint("the node reads UTF-8 text, plain or in gzip");
            None
        }
    }
}

impl Unwrapped {
    /// Whether more was taken off than a character set.
    pub fn is_encoded(&self) -> bool {
        self.layers.iter().any(|layer| !matches!(layer, Wrapper::ByteOrderMark | Wrapper::Utf16))
    }

    /// The delivery, if a wrapper shows it.
    pub fn via(&self) -> Option<Via> {
        self.layers.contains(&Wrapper::Guestinfo).then_some(Via::Vmware)
    }

    /// Whether it was in a place that holds nothing but the user data of a machine.
    pub fn is_from_machine(&self) -> bool {
        self.layers.contains(&Wrapper::Guestinfo)
            || self.layers.windows(2).any(|pair| pair == [Wrapper::AwsOutput, Wrapper::Base64])
    }

    /// The size of the gzip that held the text.
    pub fn compressed(&self) -> Option<usize> {
        self.gzip.as_ref().map(|gzip| gzip.len())
    }

    pub fn packing(&self) -> Packing {
        let mut on_node = self.split_at_transport().1;
        // The character set of a wrapper's file says nothing about the text in it.
        if let Some(wrapper) =
            on_node.iter().rposition(|layer| matches!(layer, Wrapper::AwsOutput | Wrapper::Guestinfo))
        {
            on_node = &on_node[wrapper + 1..];
        }
        Packing { layers: on_node.iter().map(|layer| layer.name()).collect(), gzip: self.gzip.clone() }
    }

    /// Returns whether the delivery's base64 was taken off, and the layers that reach the node. The first base64 is the
    /// delivery's, and the layers outside it are only the file's.
    fn split_at_transport(&self) -> (bool, &[Wrapper]) {
        match self.layers.iter().position(|layer| matches!(layer, Wrapper::Base64 | Wrapper::Gzip)) {
            Some(index) if self.layers[index] == Wrapper::Base64 => (true, &self.layers[index + 1..]),
            _ => (false, &self.layers),
        }
    }

    /// Reports encodings that the node cannot undo. It undoes one gzip and nothing else.
    pub fn check_encodings(&self, via: Option<Via>, file: &Origin, findings: &mut Findings) {
        let (layers, (is_base64, on_node)) = (&self.layers, self.split_at_transport());
        if on_node.contains(&Wrapper::Utf16) {
            let hint = "in PowerShell, save it with `Set-Content -Encoding utf8`";
            findings.add(Code::Encoding, file, "this user data is UTF-16, and the node reads only UTF-8").hint(hint);
        }
        let decoded = usize::from(on_node.first() == Some(&Wrapper::Base64) && decodes_base64(via, &self.text));
        if on_node[decoded..].contains(&Wrapper::Base64) {
            findings
                .add(Code::Encoding, file, "the node gets this still in base64, which it does not decode")
                .hint("encode it once, after any gzip; `aws ec2 run-instances` and many modules encode it themselves");
        }
        if on_node.iter().filter(|layer| **layer == Wrapper::Gzip).count() > 1 {
            findings.add(Code::Encoding, file, "this is compressed twice, and the node undoes only one gzip");
        }
        if layers.as_slice() == [Wrapper::ByteOrderMark] && via == Some(Via::EksModuleAppend) {
            let message = "after the module's header, a byte-order mark is not TOML";
            findings.add(Code::Encoding, file, message).hint("save the file as UTF-8 without one");
        }
        if is_base64 && via == Some(Via::File) {
            let message = "the node does not decode base64 in a file";
            findings.add(Code::Encoding, file, message).hint("store the text, or its gzip");
        }
    }
}

/// Whether the node itself takes one layer of base64 off `text`. cloud-init does that on EC2.
pub fn decodes_base64(via: Option<Via>, text: &str) -> bool {
    via == Some(Via::Ec2) && matches!(TextFormat::of(text), TextFormat::CloudConfig | TextFormat::Script)
}

struct Unwrapper<'a> {
    layers: Vec<Wrapper>,
    gzip: Option<Arc<[u8]>>,
    file: &'a Origin,
    findings: &'a mut Findings,
}

impl Unwrapper<'_> {
    fn unwrap_encodings(&mut self, bytes: &[u8]) -> Result<String, String> {
        if self.layers.len() > ENCODINGS {
            return Err(format!("this is encoded more than {ENCODINGS} times over"));
        }
        if bytes.starts_with(&GZIP) {
            self.layers.push(Wrapper::Gzip);
            self.gzip.get_or_insert_with(|| bytes.into());
            return self.unwrap_encodings(
                &read_bounded(MultiGzDecoder::new(bytes))
                    .map_err(|error| format!("the gzip cannot be read: {}", reason(&error)))?,
            );
        }
        let (text, encoding) = charset::decode(bytes).map_err(|fault| {
            let compression = OTHER_COMPRESSION.iter().find(|(magic, _)| bytes.starts_with(magic));
            compression
                .map_or(fault, |(_, name)| format!("this is compressed with {name}, and the node knows only gzip"))
        })?;
        if encoding != encoding_rs::UTF_8 {
            self.layers.push(Wrapper::Utf16);
        } else if text.len() < bytes.len() {
            self.layers.push(Wrapper::ByteOrderMark);
        }
        if let Some(inner) = from_aws_output(&text)? {
            self.layers.push(Wrapper::AwsOutput);
            return self.unwrap_encodings(inner.as_bytes());
        }
        if let Some(inner) = self.guestinfo(&text) {
            self.layers.push(Wrapper::Guestinfo);
            return self.unwrap_encodings(inner.as_bytes());
        }
        let trimmed = text.trim();
        let is_encoded = trimmed.len() >= 12
            && trimmed
                .lines()
                .all(|line| line.trim().bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte)));
        match base64::decode_wrapped(trimmed) {
            Some(inner) if is_encoded => {
                self.layers.push(Wrapper::Base64);
                self.unwrap_encodings(&inner)
            }
            None if is_encoded && !trimmed.trim_end_matches('=').contains('=') => {
                Err("this looks like base64, but it is cut short or lacks its padding".to_owned())
            }
            _ => Ok(text),
        }
    }

    /// A `.vmx` file, or what `govc vm.info -e` prints.
    fn guestinfo(&mut self, text: &str) -> Option<String> {
        let value = |key: &str| {
            let line = pattern(&format!(r#"(?m)^\s*guestinfo\.{key}\s*[=:][ \t]*"?([^"\r\n]*)"#));
            Some(line.captures(text)?.get(1)?.as_str().trim())
        };
        let data = text.contains("guestinfo.userdata").then(|| value("userdata"))??;
        let problem = match value(r"userdata\.encoding").filter(|word| !word.is_empty()) {
            Some(word) if GUESTINFO_BASE64.contains(&word) => {
                base64::decode(data).is_none().then_some("says base64, but the data is not")
            }
            None | Some("Raw") => base64::decode(data).is_some().then_some("must say that the data is base64"),
            Some(_) => Some("is not a word that the node knows"),
        };
        if let Some(problem) = problem {
            let hint = format!("use {}, or leave it unset for plain text", one_of(&GUESTINFO_BASE64[..2]));
            self.findings.add(Code::Encoding, self.file, format!("`guestinfo.userdata.encoding` {problem}")).hint(hint);
        }
        // A `.vmx` file spells a newline or a quote as `|0A` or `|22`.
        Some(percent_decode_str(&data.replace('%', "%25").replace('|', "%")).decode_utf8_lossy().into_owned())
    }
}

/// What `describe-instance-attribute` and `describe-launch-template-versions` print, in JSON or as text.
fn from_aws_output(text: &str) -> Result<Option<String>, String> {
    fn collect<'a>(value: &'a Value, found: &mut Vec<&'a str>) {
        match value {
            Value::Object(fields) => match fields.get("UserData") {
                Some(data) => found.push(data.as_str().or(data["Value"].as_str()).unwrap_or_default()),
                None => fields.values().for_each(|field| collect(field, found)),
            },
            Value::Array(items) => items.iter().for_each(|item| collect(item, found)),
            _ => {}
        }
    }
    let json =
        text.trim_start().starts_with(['{', '[', '"']).then(|| serde_json::from_str::<Value>(text).ok()).flatten();
    let mut found: Vec<&str> = text.lines().filter_map(|line| line.strip_prefix("USERDATA\t")).collect();
    // The columns of this line have no names, and depend on what the template sets.
    let is_user_data = |column: &&str| column.len() >= 12 && base64::decode(column).is_some();
    found.extend(
        text.lines().filter_map(|line| line.strip_prefix("LAUNCHTEMPLATEDATA\t")?.split('\t').rfind(is_user_data)),
    );
    match &json {
        // With `--query`, only the value is left.
        Some(Value::String(data)) => found.push(data),
        Some(Value::Array(items)) if items.iter().all(Value::is_string) => {
            found.extend(items.iter().filter_map(Value::as_str))
        }
        Some(Value::Object(fields)) if fields.len() == 1 && fields.contains_key("Value") => {
            found.extend(fields["Value"].as_str())
        }
        // CloudFormation has the same key.
        Some(other) if other.get("Resources").is_none() => collect(other, &mut found),
        _ => {}
    }
    found.dedup();
    match found[..] {
        [] => Ok(None),
        [only] => Ok(Some(only.to_owned())),
        _ => Err(format!(
            "this holds {} different user data; select one, for example with `--versions '$Latest'`",
            found.len()
        )),
    }
}
