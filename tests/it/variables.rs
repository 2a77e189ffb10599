//! Variables that do not mean what they seem to: texts in conditions, and numbers that change their spelling.

use crate::support::{Run, Sandbox};

fn run(file: (&str, &str), template: &str, flags: &str) -> Run {
    let sandbox = Sandbox::new().file(file.0, file.1).file("t.tera", format!("settings.motd = \"{template}\""));
    sandbox.run(&format!("render t.tera --vars {} {flags}", file.0))
}

fn with_flags(template: &str, flags: &str) -> Run {
    run(("v.json", "{}"), template, flags)
}

#[test]
fn the_text_false_is_refused_wherever_it_is_tested() {
    for template in [
        "{% if v %}a{% else %}b{% endif %}",
        "{% if v | default(value=false) %}a{% else %}b{% endif %}",
        "{% if (v and true) or false %}a{% else %}b{% endif %}",
        "{% if false %}{% elif not (v) %}b{% else %}a{% endif %}",
        "{% if [v] | first %}a{% else %}b{% endif %}",
        "{{ 'a' if v | default(value=true) else 'b' }}",
        "{{ v and 'a' or 'b' }}",
        "{% set off = not v %}{{ 'b' if off else 'a' }}",
        "{{ ['a' for it in [v] if it] | join }}",
        "{{ absent | default(value='a' if (v) else 'b') }}",
    ] {
        with_flags(template, "--var v=false").fails(1).finds(&["error[template]"]).says("the text `false`");
        run(("v.yaml", "v: no"), template, "").fails(1).says("the text `no`");
        with_flags(template, "--var v=off").ok().finds(&["warning[text-condition]"]);
        assert_eq!(with_flags(template, "--var-json v=true").finds(&[]).settings()["motd"], "a", "{template}");
        assert_eq!(run(("v.yaml", "v: 'no'"), template, "").finds(&[]).settings()["motd"], "a", "{template}");
    }
    for template in
        ["{{ v }}", "{{ v or 'x' }}", "{% if v == 'false' or v != 'x' %}{{ v }}{% endif %}", "{{ v if true else 1 }}"]
    {
        assert_eq!(with_flags(template, "--var v=false").finds(&[]).settings()["motd"], "false");
        assert_eq!(run(("v.yaml", "v: no"), template, "").finds(&[]).settings()["motd"], "no");
    }
}

#[test]
fn a_word_that_is_both_bare_and_quoted_is_only_a_warning() {
    let run = run(("v.yaml", "debug: no\ncountry: 'no'"), "{% if country %}{{ country }}{% endif %}", "");
    assert_eq!(run.finds(&["warning[text-condition]"]).settings()["motd"], "no");
}

#[test]
fn a_number_that_changes_its_spelling_is_reported() {
    let used = "{{ v is defined }}";
    for file in [
        ("v.yaml", "v: 1234e56"),
        ("v.yaml", "v: [a, 1.30]"),
        ("v.yaml", "v: 0x1F"),
        ("v.json", "{\"v\": {\"a\": [1e3]}}"),
        ("v.json", "{\"v\": 123456789012345678901234}"),
        ("v.toml", "v = 1.30"),
    ] {
        run(file, used, "").ok().finds(&["warning[respelt-number]"]).says(&format!("{}:1", file.0));
    }
    with_flags(used, "--var-json v=1.30").ok().finds(&["warning[respelt-number]"]);
    with_flags(used, "--var-json v=[1.33,2,\"1.30\"]").ok().finds(&[]);
    for file in [("v.yaml", "v: [1.33, 1.0, -7, '1.30', 0644]\nother: |\n  a: 1.30"), ("v.toml", "v = [1_000, 0.5]")] {
        run(file, used, "").ok().finds(&[]);
    }
}

#[test]
fn a_name_that_is_set_twice_is_an_error() {
    for file in [
        ("v.json", "{\"v\": \"a\",\n\"v\": \"b\"}"),
        ("v.json", "{\"v\": [{\"a\": 1,\n\"\\u0061\": 2}]}"),
        ("v.yaml", "limits: a\nlimits: b"),
        ("v.toml", "v = 1\nv = 2"),
    ] {
        let run = run(file, "a", "");
        run.fails(1).finds(&["error[invalid-variables]"]).says("set twice").says(&format!("{}:2", file.0));
    }
    with_flags("a", "--var-json v={\"a\":1,\"a\":2}").fails(2).says("twice");
}
