//! The order of modules that `docs/architecture.md` states is the real one, so there is no cycle among them.

use std::path::Path;

use crate::support::in_repository;

fn code_in(path: &Path) -> String {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| code_in(&entry.unwrap().path())).collect(),
        Err(_) => std::fs::read_to_string(path).unwrap(),
    }
}

#[test]
fn a_module_uses_only_those_listed_before_it() {
    let page = std::fs::read_to_string(in_repository("docs/architecture.md")).unwrap();
    let table = page.split_once("## Modules").unwrap().1.split("\n## ").next().unwrap();
    let first_cells = table.lines().filter_map(|row| row.split('|').nth(1));
    let order: Vec<&str> = first_cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect();
    let usage = regex_lite::Regex::new(r"\bcrate::(\{[^}]*\}|[a-z]\w*)").unwrap();
    for entry in std::fs::read_dir(in_repository("src")).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        if ["lib", "main", "properties"].contains(&name) {
            continue;
        }
        let position = order.iter().position(|it| *it == name).unwrap_or_else(|| panic!("`{name}` is not listed"));
        let code: String = code_in(&path).lines().filter(|line| !line.trim().starts_with("//")).collect();
        for found in usage.captures_iter(&code) {
            for used in found[1].split(['{', '}', ',']).map(str::trim).filter(|used| !used.is_empty()) {
                assert!(order[..=position].contains(&used), "`{name}` uses `{used}`");
            }
        }
    }
}
