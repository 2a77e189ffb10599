//! Reads the pages of the manual, and checks their links.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use crate::support::{Sandbox, ca, ca_expiring_in, in_repository};

/// The password of every registry in the pages.
pub const PASSWORD: &str = "example-password";
const FILE_EXTENSIONS: [&str; 12] =
    ["mime", "toml", "tera", "yaml", "yml", "json", "tf", "tftpl", "sh", "pem", "b64", "rego"];

pub struct Page {
    pub path: PathBuf,
    pub headings: Vec<String>,
    pub blocks: Vec<Block>,
    links: Vec<String>,
}

/// A block of code. It is a file if the text before it ends with that file's name and a colon.
pub struct Block {
    pub heading: String,
    pub language: String,
    pub file: Option<String>,
    pub text: String,
}

impl Page {
    pub fn read(path: &Path) -> Self {
        let source = std::fs::read_to_string(path).unwrap();
        let mut page = Self { path: path.to_owned(), headings: Vec::new(), blocks: Vec::new(), links: Vec::new() };
        let (mut text, mut file) = (String::new(), None);
        for (event, range) in Parser::new_ext(&source, Options::ENABLE_TABLES).into_offset_iter() {
            match event {
                Event::Text(part) | Event::Code(part) => text += &part,
                Event::Start(Tag::Link { dest_url, .. }) => page.links.push(dest_url.into_string()),
                Event::Start(Tag::Heading { .. }) => text.clear(),
                Event::End(TagEnd::Heading(_)) => page.headings.push(text.clone()),
                Event::End(TagEnd::Paragraph) => file = file_named_by(&source[range]),
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) => {
                    let (heading, language) = (page.headings.last().unwrap().clone(), language.into_string());
                    let file = file.take().filter(|_| !["sh", "console"].contains(&language.as_str()));
                    page.blocks.push(Block { heading, language, file, text: String::new() });
                    text.clear();
                }
                Event::End(TagEnd::CodeBlock) => page.blocks.last_mut().unwrap().text = text.clone(),
                _ => {}
            }
        }
        page
    }

    /// The pages directly in a folder of the repository.
    pub fn all_in(folder: &str) -> Vec<Self> {
        let paths = std::fs::read_dir(in_repository(folder)).unwrap().map(|entry| entry.unwrap().path());
        let paths: BTreeSet<PathBuf> = paths.filter(|path| path.extension().is_some_and(|it| it == "md")).collect();
        paths.iter().map(|path| Self::read(path)).collect()
    }

    pub fn name(&self) -> &str {
        self.path.file_stem().unwrap().to_str().unwrap()
    }

    fn has_anchor(&self, anchor: &str) -> bool {
        let as_anchor = |heading: &String| {
            heading.to_lowercase().replace(|c: char| !c.is_alphanumeric() && !" -_".contains(c), "").replace(' ', "-")
        };
        self.headings.iter().any(|heading| as_anchor(heading) == anchor)
    }
}

fn file_named_by(paragraph: &str) -> Option<String> {
    let name = paragraph.trim_end().strip_suffix("`:")?.rsplit('`').next()?;
    FILE_EXTENSIONS.contains(&name.rsplit_once('.')?.1).then(|| name.to_owned())
}

/// Adds the files and the variables that the pages take a reader to have. `corp` is the CA of the registries.
pub fn as_reader(sandbox: Sandbox, corp: &str) -> Sandbox {
    let (root, passwords) = (ca(), ["GHCR_TOKEN", "PROXY_PASSWORD", "HARBOR_PASSWORD", "HARBOR_EXAMPLE_COM_PASSWORD"]);
    passwords
        .iter()
        .fold(sandbox, |sandbox, name| sandbox.env(name, PASSWORD))
        .env("PATH", "/usr/bin:/bin")
        .file("certs/corp.pem", corp)
        .file("certs/corp.key", &root.key_pem)
        .file("certs/root.pem", &root.pem)
        .file("certs/joined.pem", format!("{}{}", corp.trim_end(), root.pem))
        .file("certs/expired.pem", ca_expiring_in(-1).pem)
        .file("deploy.pub", "ssh-ed25519 AAAA deploy\n")
}

#[test]
fn every_link_leads_somewhere_and_every_page_is_linked() {
    let pages: Vec<Page> = ["", "docs", "docs/guides", "docs/rules"].into_iter().flat_map(Page::all_in).collect();
    let (mut broken, mut linked) = (Vec::new(), BTreeSet::from([PathBuf::from(in_repository("README.md"))]));
    for page in &pages {
        for link in page.links.iter().filter(|link| !link.starts_with("https://")) {
            let (path, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if path.is_empty() { page.path.clone() } else { page.path.with_file_name(path) };
            match target.canonicalize() {
                Ok(target) if anchor.is_empty() || Page::read(&target).has_anchor(anchor) => {
                    linked.insert(target);
                }
                _ => broken.push(format!("{}: {link}", page.name())),
            }
        }
    }
    broken.extend(pages.iter().filter(|it| !linked.contains(&it.path)).map(|it| format!("{}: unlinked", it.name())));
    assert!(broken.is_empty(), "{broken:#?}");
}
