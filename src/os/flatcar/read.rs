//! What an Ignition or Butane config that someone else wrote gives the node.

use percent_encoding::percent_decode_str;

use crate::base::base64;
use crate::document::Node;
use crate::os::containerd::CONFIG;
use crate::os::node::NodeFiles;
use crate::os::node::written::{decoded, text_of, unpacked};
use crate::os::systemd::UNIT_FOLDER;
use crate::report::{Code, Findings};
use crate::source::holes;

impl NodeFiles {
    pub fn add_ignition(&mut self, config: &Node) {
        self.ignition = Some(config.origin.clone());
        self.is_flatcar |= config.expose_at("variant") == Some("flatcar");
        for unit in config.items_at("systemd.units") {
            let Some(name) = unit.expose_at("name") else { continue };
            let drop_ins = unit.items_at("dropins").iter();
            let drop_ins = drop_ins.filter_map(|it| Some((it, format!("{name}.d/{}", it.expose_at("name")?))));
            for (file, path) in drop_ins.chain([(unit, name.to_owned())]) {
                let (path, origin) = (format!("{UNIT_FOLDER}/{path}"), &file.get("name").unwrap_or(file).origin);
                match file
                    .get("contents")
                    .filter(|it| !it.expose().is_some_and(holes::is_only_holes))
                    .and_then(|it| text_of(it, &path))
                {
                    Some(text) => self.add_file(&path, origin, &text, false),
                    None if file.get("contents").or(file.get("contents_local")).is_some() => {
                        self.unknown_files.push((path, origin.clone()))
                    }
                    None => {}
                }
            }
        }
        for file in config.items_at("storage.files") {
            let Some((named, path)) = file.get("path").and_then(|it| Some((&it.origin, it.expose()?))) else {
                continue;
            };
            let appended = file.get("append").and_then(Node::list).unwrap_or_default().iter().map(|it| (it, true));
            for (contents, is_appended) in file.get("contents").map(|it| (it, false)).into_iter().chain(appended) {
                let text = match contents.get("inline") {
                    Some(inline) => text_of(inline, path).filter(|text| !holes::is_only_holes(text.text())),
                    None => contents.get("source").and_then(|url| Some(decoded(&data_url(url)?, &url.origin))),
                };
                match text {
                    Some(text) => self.add_file(path, named, &text, is_appended),
                    None => self.unknown_files.push((path.to_owned(), named.clone())),
                }
            }
        }
        // Another config, a tree of files or a system extension may change how containerd is started.
        let others = [config.at("ignition.config").filter(|it| !it.texts().is_empty()), config.at("storage.trees")];
        self.opaque.extend(others.into_iter().flatten().cloned());
        let has_more = others.iter().any(Option::is_some)
            || self.unknown_files.iter().any(|(path, _)| path.contains("containerd"))
            || config
                .items_at("storage.links")
                .iter()
                .any(|it| it.expose_at("path").is_some_and(|it| it.contains("containerd")));
        self.is_flatcar &= !has_more;
    }
}

pub fn check(node: &NodeFiles, findings: &mut Findings) {
    if !node.is_flatcar {
        return;
    }
    for file in &node.written {
        if file.path == CONFIG && node.config_path().is_none() && node.rancher().is_none() {
            findings
                .add(
                    Code::InactiveSetting,
                    &file.origin,
                    "Flatcar starts containerd with a configuration of its own, and not with this one",
                )
                .hint(format!("set `Environment=CONTAINERD_CONFIG={CONFIG}` in a drop-in for `containerd.service`"));
        } else if file.path.starts_with("/usr/local/share/ca-certificates/") {
            findings
                .add(
                    Code::InvalidValue,
                    &file.origin,
                    "`/usr` is read-only on Flatcar, so Ignition fails and the boot stops",
                )
                .hint("write the CA to `/etc/ssl/certs/NAME.pem`");
        }
    }
}

/// The content of one of Ignition's `data:` URLs.
pub fn data_url(source: &Node) -> Option<String> {
    let (head, data) = source.expose().filter(|url| !holes::is_in(url))?.strip_prefix("data:")?.split_once(',')?;
    let bytes: Vec<u8> = percent_decode_str(data).collect();
    Some(unpacked(&if head.ends_with("base64") { base64::decode(str::from_utf8(&bytes).ok()?)? } else { bytes }))
}
