//! The page of each finding code: `bootdata rule` prints it, and its examples do what it says.

use crate::docs::manual::{Page, as_reader};
use crate::support::{Run, Sandbox, ca};

/// These need a store, a program or a cluster that fails in one way, so their pages describe the case.
const DESCRIBED: [&str; 9] = [
    "kms-key",
    "missing-feature",
    "missing-program",
    "no-credentials",
    "no-region",
    "source-forbidden",
    "store-denied",
    "store-throttled",
    "store-unreachable",
];

pub fn needs_servers(page: &Page) -> bool {
    page.blocks.iter().any(|block| ["bootdata probe", "bootdata publish"].iter().any(|it| block.text.contains(it)))
}

/// Writes the files of a section and runs its commands, or else those of the section before it.
fn run_section(page: &Page, heading: &str, mut sandbox: Sandbox, commands: &mut String) -> (Sandbox, Run) {
    for block in page.blocks.iter().filter(|block| block.heading == heading) {
        match &block.file {
            Some(name) => sandbox = sandbox.file(name, &block.text),
            None if block.language == "sh" => commands.clone_from(&block.text),
            None => panic!("a block of {} is neither a file nor commands", page.path.display()),
        }
    }
    let mut runs: Vec<_> = commands.lines().map(|line| sandbox.shell(line)).collect();
    (sandbox, runs.pop().unwrap())
}

/// Returns what is wrong with the page's examples. The fixed one must also be free of other errors and warnings.
pub fn faults_of(page: &Page, sandbox: Sandbox) -> String {
    let (mut commands, tag) = (String::new(), format!("[{}]", page.name()));
    let (sandbox, before) = run_section(page, "Before", sandbox, &mut commands);
    let (_, after) = run_section(page, "After", sandbox, &mut commands);
    if !before.stdout().contains(&tag) {
        format!("{tag} is not found before the fix:\n{}\n", before.stdout())
    } else if after.code != 0 || after.stdout().contains(&tag) || after.stdout().contains("warning[") {
        format!("{tag} is not fixed:\n{}\n", after.stdout())
    } else {
        String::new()
    }
}

#[test]
fn each_example_gives_its_code_until_it_is_fixed() {
    let pages = Page::all_in("docs/rules");
    let offline = pages.iter().filter(|page| !needs_servers(page) && !DESCRIBED.contains(&page.name()));
    let faults: String = offline.map(|page| faults_of(page, as_reader(Sandbox::new(), &ca().pem))).collect();
    assert!(faults.is_empty(), "{faults}");
}

#[test]
fn each_code_has_a_whole_page_and_the_command_prints_it() {
    let (sandbox, pages) = (Sandbox::new(), Page::all_in("docs/rules"));
    let list = sandbox.run("rule").ok().stdout();
    assert_eq!(list.lines().filter(|line| line.starts_with("  ")).count(), pages.len());
    for page in &pages {
        let examples: &[&str] = if DESCRIBED.contains(&page.name()) { &["Example"] } else { &["Before", "After"] };
        assert_eq!(page.headings, [&[page.name(), "What happens", "Why", "How to fix it"], examples].concat());
        assert_eq!(sandbox.run(&format!("rule {}", page.name())).ok().bytes, std::fs::read(&page.path).unwrap());
    }
}

#[test]
fn a_near_miss_gets_a_suggestion() {
    Sandbox::new().run("rule unknown_settings").fails(2).says("did you mean `unknown-setting`?");
    Sandbox::new().run("rule E0308").fails(2).says("`bootdata rule` lists them");
}

#[test]
fn sarif_carries_the_page() {
    let sandbox = Sandbox::new().file("a.toml", "[settings.kubernetes]\nmaxPods = 58");
    let log = sandbox.run("check a.toml --format sarif").json();
    assert_eq!(
        log["runs"][0]["tool"]["driver"]["rules"][0]["help"]["markdown"],
        sandbox.run("rule unknown-setting").stdout()
    );
}
