//! A disk that is really full, and one that is really read-only.

use crate::safety::hostile_input::with_earlier_output;

#[test]
#[ignore = "needs root"]
fn a_full_disk_loses_nothing() {
    // The shell stays, since the mount ends with it.
    let script = r#"mount -t tmpfs -o size=8k tmpfs out && printf earlier > out/node.toml
                    "$@"; status=$?; cat out/* && ls -A out | wc -l; exit $status"#;
    let run = with_earlier_output().after_mounting(script).run("render node.toml -o out/node.toml");
    assert_eq!((run.says("no space left on device").code, &*run.stdout()), (3, "earlier1\n"));
    with_earlier_output().after("exec > /dev/full").run("render node.toml").fails(3).says("no space left on device");
}

#[test]
#[ignore = "needs root"]
fn a_read_only_folder_loses_nothing() {
    let sandbox = with_earlier_output().after_mounting("mount --bind -o ro out out");
    for line in ["render node.toml -o out/node.toml", "render node.toml --out-dir out/new", "init -o out/new"] {
        sandbox.run(line).fails(3).says("read-only file");
    }
    assert_eq!(sandbox.read("out/node.toml"), "earlier");
}
