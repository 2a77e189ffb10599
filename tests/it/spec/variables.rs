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
        with_flags(template, "--var v=off").fails(1).finds(&["error[text-condition]"]);
        with_flags(template, "--var v=0").fails(1).finds(&["error[text-condition]"]);
        run(("v.json", r#"{"v": "no"}"#), template, "").fails(1).finds(&["error[text-condition]"]);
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
fn a_word_that_is_both_bare_and_quoted_is_refused_unless_that_is_allowed() {
    let with = |flags| run(("v.yaml", "debug: no\ncountry: 'no'"), "{% if country %}{{ country }}{% endif %}", flags);
    with("").fails(1).finds(&["error[text-condition]"]);
    assert_eq!(with("--allow text-condition").settings()["motd"], "no");
}

#[test]
fn a_number_is_printed_as_it_was_typed() {
    for (file, typed) in [
        (("v.yaml", "v: 1234e56"), "1234e56"),
        (("v.yaml", "v: 0x1F"), "0x1F"),
        (("v.json", "{\"v\": 1e3}"), "1e3"),
        (("v.json", "{\"v\": 123456789012345678901234}"), "123456789012345678901234"),
        (("v.toml", "v = 1.30"), "1.30"),
        (("v.toml", "v = 1_000"), "1000"),
    ] {
        assert_eq!(run(file, "{{ v }}", "").finds(&[]).settings()["motd"], typed);
    }
    assert_eq!(with_flags("{{ v }}", "--var-json v=1.30").settings()["motd"], "1.30");
    assert_eq!(run(("v.yaml", "v: 1.30"), "{{ v }}", "--var-json v=1.3").settings()["motd"], "1.3");
    let fleet = "[fleet]\nvars.v = 1.30\n[groups.a]\nspec = 'a.toml'\n[clusters.a]";
    let sandbox =
        Sandbox::new().file("fleet.toml", fleet).file("a.toml", "extends = ['t.tera']\nvars = { v = 1, w = 2.50 }");
    let sandbox = sandbox.file("t.tera", "settings.motd = '{{ v }} {{ w }}'");
    assert_eq!(sandbox.run("render fleet.toml -o -").settings()["motd"], "1.30 2.50");
}

#[test]
fn such_a_number_is_text_where_it_is_printed_and_a_number_where_it_is_computed() {
    let file = ("v.yaml", "v: 1.30\nsame: 1.3\nall: [1.29, 1.30]\nami: { '1.30': new }\nzero: 0.00");
    for (template, printed) in [
        ("{{ v }} {{ same }}", "1.30 1.3"),
        ("{{ 'v' ~ v }} {{ (absent | default(value=v)) ~ '.0' }}", "v1.30 1.30.0"),
        ("{{ v | str | replace(from='.', to='-') }}", "1-30"),
        ("{% set w = v %}{{ w }} {{ w or 1 }} {{ w if true else 1 }}", "1.30 1.30 1.30"),
        (
            "{% for it in all %}{{ it }};{% endfor %}{{ all | join(sep=',') }} {{ all | last }}",
            "1.29;1.30;1.29,1.30 1.30",
        ),
        ("{{ ami[v] }} {{ all[1] }}", "new 1.30"),
        ("{{ v * 10 }} {{ v | round }} {{ -v }}", "13.0 1.0 -1.3"),
        (
            "{{ v == 1.3 }} {{ v > 1.29 }} {{ same in all }} {{ same in [v] }} {{ v is number }}",
            "true true true true true",
        ),
        ("{{ all | last == 1.3 }} {{ 'a' if zero else 'b' }} {{ 'v' ~ v == 'v1.30' }}", "true b true"),
    ] {
        assert_eq!(run(file, template, "").finds(&[]).settings()["motd"], printed, "{template}");
    }
    run(file, "{{ all | sort | last }}", "").fails(1).finds(&["error[respelt-number]"]);
    for value in ["{{ v }}", "{{ all | toml }}"] {
        let template = format!("target.os = 'k3s'\nk3s.a = {value}");
        let sandbox = Sandbox::new().file(file.0, file.1).file("t.tera", template);
        sandbox.run("render t.tera --vars v.yaml").fails(1).finds(&["error[respelt-number]"]);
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

#[test]
fn a_comparison_that_could_never_hold_is_an_error() {
    let test = |condition: &str, flags: &str| {
        let template = format!("settings.motd = \"{{% if {condition} %}}yes{{% else %}}no{{% endif %}}\"");
        let sandbox = Sandbox::new().file("t.tera", template).file("v.yaml", "word: yes\nnew: 1.30\nold: 1.29");
        sandbox.run(&format!("render t.tera --vars v.yaml {flags}"))
    };
    for (condition, flags) in [
        ("a == true", "--var a=true"),
        ("false != a", "--var a=false"),
        ("word == true", ""),
        ("a == 3", "--var a=3"),
        ("a == 1.29", "--var a=1.29"),
        ("a == 'true'", "--var-json a=true"),
        ("new == '1.30'", ""),
        ("old != '1.29'", ""),
    ] {
        test(condition, flags).fails(1).finds(&["error[text-condition]"]);
    }
    for (condition, flags) in [
        ("a == true", "--var-json a=true"),
        ("a == 'true'", "--var a=true"),
        ("a == true or a == 'true'", "--var a=true"),
        ("a | int == 3", "--var a=3"),
        ("a != 3", "--var a=auto"),
        ("old != 'auto'", ""),
        ("new | str == '1.30'", ""),
        ("'v' ~ old != '1.29'", ""),
    ] {
        assert_eq!(test(condition, flags).finds(&[]).settings()["motd"], "yes", "{condition}");
    }
}
