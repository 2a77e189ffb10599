//! What only a terminal is shown.

use super::moto;
use crate::support::{Run, Sandbox};

fn on_terminal(sandbox: &Sandbox, line: &str) -> Run {
    sandbox.shell(&format!("PATH=$PATH:/usr/bin:/bin script --quiet --return --command '{line}' /dev/null"))
}

#[test]
#[ignore = "needs the command `script`"]
fn only_a_terminal_is_told_of_the_page() {
    let sandbox = Sandbox::new().file("good.toml", "settings.motd = 'a'");
    let sandbox = sandbox.file("bad.toml", "[settings.kubernetes]\nmaxPods = 58");
    assert_eq!(on_terminal(&sandbox, "bootdata check .").says("run `bootdata rule unknown-setting`").code, 1);
    for run in [on_terminal(&sandbox, "bootdata check good.toml"), sandbox.run("check .")] {
        assert!(!(run.stdout() + &run.stderr).contains("bootdata rule"));
    }
}

#[test]
#[ignore = "needs moto and the command `script`"]
fn a_progress_bar_counts_the_calls_to_stores_and_is_then_erased() {
    for name in ["progress-a", "progress-b"] {
        moto::create(name, "text");
    }
    let spec = "[settings.kubernetes.node-labels]\n\
                a.from = 'secretsmanager://progress-a'\nb.from = 'secretsmanager://progress-b'";
    let sandbox = moto::sandbox().file("node.toml", spec);
    let render = "bootdata render node.toml --output out.toml";

    let shown = on_terminal(&sandbox, render).ok().stdout();
    let frames: Vec<&str> = shown.split('\r').filter(|frame| frame.starts_with('[')).collect();
    assert_eq!(frames, ["[------------------------] 0 of 2 requests", "[############------------] 1 of 2 requests"]);
    assert!(shown.contains(&format!("1 of 2 requests\r{:60}\r", "")), "{shown:?}");

    for run in [on_terminal(&sandbox, &format!("{render} --quiet")), sandbox.shell(render)] {
        assert!(!run.ok().stdout().contains("requests"));
    }
}
