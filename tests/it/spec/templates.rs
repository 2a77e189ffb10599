//! Tera templates, their variables and the built-ins.

use bootdata::{Input, Options};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::support::{CANARY, Run, Sandbox, ca, decoded, encoded, seeded, settings_of, utf16};

fn expand(template: &str, variables: &Value) -> Run {
    let sandbox = Sandbox::new()
        .env("SECRET", CANARY)
        .file("node.toml.tera", template)
        .file("vars.json", format!("{variables:#}"));
    sandbox.run("render node.toml.tera --vars vars.json")
}

fn motd(template: &str, variables: &Value) -> Value {
    expand(&format!("[settings]\n{template}"), variables).settings()["motd"].clone()
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn a_value_arrives_exactly_wherever_it_is_printed(value in r#"(["'\\\n\r\t $#=.,\[\]a9é\x00\x1b]|\{\{ v \}\}|\{%|"""|'''|\nevil = 1\n){0,12}"#) {
        let template = r#"
            # {{ v }}
            [settings.ntp]
            options = ["{{ v }}", '{{ v }}', """{{ v }}""", '''{{ v }}''', {{ v }}, {{ v | toml }}, "{{ v | str }}",
                "{% set block %}{{ v }}{% endset %}{{ block }}", "{% filter str %}{{ v }}{% endfilter %}", {{ [v] | first | toml }}]
        "#;
        let options = Options::default().var("v", &value).allow("html-escaped").unwrap().allow("service-fails").unwrap();
        let rendered = bootdata::render(&Input::memory("t.tera", template), &options).unwrap_or_else(|report| panic!("{report}"));
        prop_assert_eq!(settings_of(str::from_utf8(rendered.bytes()).unwrap()), json!({"ntp": {"options": vec![value; 10]}}));
    }
}

#[test]
fn a_value_in_a_key_is_one_key() {
    let template = "[settings.kernel.sysctl]\n{{ name }} = \"1\"\n[settings.{{ group }}]\nlockdown = \
                    \"none\"\n[settings.kubernetes.node-labels]\nv{{ minor }} = \"{{ minor }}\"";
    let settings = expand(template, &json!({"name": "vm.swappiness", "group": "kernel", "minor": 1.5})).settings();
    assert_eq!(
        settings,
        json!({"kernel": {"lockdown": "none", "sysctl": {"vm.swappiness": "1"}}, "kubernetes": {"node-labels": {"v1.5": "1.5"}}})
    );
    expand("[settings]\nmotd = \"a\"\n{{ key }} = \"b\"", &json!({"key": "motd"}))
        .fails(1)
        .finds(&["error[duplicate-key]"]);
}

#[test]
fn numbers_booleans_lists_and_tables_keep_their_types() {
    let template = "[settings.kubernetes]\nmax-pods = {{ n * 2 }}\nseccomp-default = {{ on }}\nnode-labels = {{ \
                    labels | toml }}\nmemory-throttling-factor = {{ f }}";
    let settings = expand(template, &json!({"n": 29, "on": true, "f": 0.5, "labels": {"a.b/c": "d"}})).settings();
    assert_eq!(
        settings["kubernetes"],
        json!({"max-pods": 58, "seccomp-default": true, "memory-throttling-factor": 0.5, "node-labels": {"a.b/c": "d"}})
    );
    for (print, advice) in [
        ("\"{{ list }}\"", "| toml"),
        ("\"{{ list | toml }}\"", "leave the quotes out"),
        ("\"{{ null_value }}\"", "null"),
        ("1{{ text }}", "quotes"),
    ] {
        expand(&format!("settings.motd = {print}"), &json!({"list": ["a"], "null_value": null, "text": "t"}))
            .fails(1)
            .says(advice);
    }
}

#[test]
fn the_language_works_as_tera_documents_it() {
    let variables = json!({"a": "x", "list": ["p", "q"], "map": {"k": {"z": "deep"}}, "n": 3, "rows": [{"id": "r"}]});
    for (template, expected) in [
        ("motd = \"{% for i in list %}{{ loop.index }}{{ i | upper }}{% endfor %}\"", "1P2Q"),
        ("motd = \"{% for k, v in map %}{{ k }}={{ v.z }}{% endfor %}\"", "k=deep"),
        (
            "motd = \"{{ list[n - 2] }}{{ list[:1] | join(sep=a) }}{{ map['k'].z }}{{ rows[0].id }}{{ a[0] }}\"",
            "qpdeeprx",
        ),
        (
            "motd = \"{{ [i ~ a for i in list if i != 'p'] | join }}{{ 'y' if n > 2 and not (a in list) else 'n' }}\"",
            "qxy",
        ),
        ("motd = \"a  {%- if n is odd -%}  b  {#- c -#}  {{- a -}}  {%- endif %}\"", "abx"),
        ("motd = '{% raw %}{{ settings.x }} ${#a[@]}{% endraw %}'", "{{ settings.x }} ${#a[@]}"),
        (
            "{% set b %}<{{ a }}>{% endset %}motd = \"{{ b | upper }}{{ b | length }}{% filter upper %}{{ a }}y{% \
             endfilter %}\"",
            "<X>3XY",
        ),
        ("{% component line(text) %}motd = \"{{ text }}\"{% endcomponent line %}{{ <line text={a ~ '\"'} /> }}", "x\""),
        (
            "{% set t = {'k': a, ...map} %}motd = \"{{ t.k.z }}{{ -n | abs }}{% for i in range(end=2) %}{{ i }}{% \
             endfor %}\"",
            "deep301",
        ),
    ] {
        assert_eq!(motd(template, &variables), expected, "{template}");
    }
}

#[test]
fn an_undefined_variable_is_an_error_everywhere() {
    for template in [
        "{{ typo }}",
        "{% if typo %}{% endif %}",
        "{% if not typo %}{% endif %}",
        "{% if false %}{% elif typo == 1 %}{% endif %}",
        "{% if map.typo %}{% endif %}",
        "{% if map['typo'] %}{% endif %}",
        "{% if typo.field %}{% endif %}",
        "{% for i in typo %}{% endfor %}",
        "{% set x = typo %}",
        "{{ 'a' ~ typo }}",
        "{{ 'a' if typo else 'b' }}",
        "{% for row in [map] %}{% if row.typo %}{% endif %}{% endfor %}",
        "{% if other is defined or typo %}{% endif %}",
    ] {
        expand(&format!("[settings]\nmotd = \"{template}\""), &json!({"map": {}}))
            .fails(1)
            .finds(&["error[undefined-variable]"])
            .says("tera:2:");
    }
}

#[test]
fn a_template_may_test_for_a_variable_on_purpose() {
    let template = "motd = \"{% if x is defined and x %}{{ x }}{% endif %}{% if map.x is undefined %}a{% endif %}{% \
                    if x is not defined %}b{% endif %}{{ x | default(value='c') }}{{ x?.y or 'd' }}\"";
    assert_eq!(motd(template, &json!({"map": {}})), "abcd");
}

#[test]
fn faults_are_shown_on_the_templates_own_lines() {
    let template = "[settings.kubernetes]\n{% for i in [1, 2, 3] %}\n# {{ i }}\n{% endfor %}\ncluster-name = \"{{ \
                    name }}\"\nmax-pods = {{ pods }}\n";
    insta::assert_snapshot!(expand(template, &json!({"name": "a b", "pods": "58"})).fails(1).stderr);
    expand("{# a\ncomment #}\n[settings]\n{% if true %}\nmotd = \"{{ a }}\" x\n{% endif %}", &json!({"a": "1\n2\n3"}))
        .fails(1)
        .says("tera:5:");
    expand("\n\n{{ a | nope }}", &json!({})).fails(1).says("Unknown filter `nope`").says("tera:3:8");
    expand("\n{% if %}", &json!({})).fails(1).finds(&["error[template]"]).says("tera:2:");
    expand("{{ nmae }} {{ other }}", &json!({"name": 1}))
        .fails(1)
        .finds(&["error[undefined-variable]"; 2])
        .says("did you mean `name`?");
    Sandbox::new()
        .file("node.toml", "extends = ['builtin:admin-ssh']\nvars.ssh_key = []")
        .run("check node.toml")
        .says("`ssh_key` is set; rename it to `ssh_keys`");
    expand(&format!("{{{{ {} }}}}", "a[".repeat(30_000)), &json!({})).fails(1).says("more than 2000 parts");
    expand("{% include \"other\" %}", &json!({})).fails(1).says("`extends");
}

#[test]
fn a_secret_stands_inside_a_string_and_is_not_expanded_again() {
    let awkward = "{{ v }} \"q\" \\n $HOME\n[settings.x]";
    let template = "{% set s = secret(from='env://S') %}settings.motd = \"<{{ secret(from=\"env://S\") }}|{{ 'a' ~ s \
                    }}|{{ s if true else '' }}>\"";
    let run = Sandbox::new().env("S", awkward).file("t.tera", template).run("render t.tera");
    assert_eq!(run.settings(), json!({"motd": format!("<{awkward}|a{awkward}|{awkward}>")}));
}

#[test]
fn a_secret_cannot_be_filtered_tested_or_used_as_a_key() {
    for line in [
        "motd = \"{{ secret(from='env://SECRET') | upper }}\"",
        "motd = \"{{ s | length }}\"",
        "motd = \"{{ ('a' ~ s) | trim }}\"",
        "motd = \"{{ s[0:3] }}\"",
        "motd = \"{% filter lower %}{{ s }}{% endfilter %}\"",
        "{% if s %}{% endif %}",
        "{% if secret(from='env://SECRET') == 'x' %}{% endif %}",
        "motd = \"{{ s is string }}\"",
        "\"{{ s }}\" = 1",
    ] {
        expand(&format!("{{% set s = secret(from='env://SECRET') %}}[settings]\n{line}"), &json!({}))
            .fails(1)
            .says("error[template]")
            .says("secret");
    }
}

#[test]
fn a_variable_is_never_quoted_in_a_message() {
    let variables = json!({"pw": CANARY, "quoted": format!("a`{CANARY}`b")});
    for template in [
        "settings.motd = \"{{ pw | int }}\"",
        "settings.motd = \"{{ quoted | float }}\"",
        "settings.motd = \"{{ {'k': 1} | get(key=pw) }}\"",
        "settings.kubernetes.bootstrap-token = \"{{ pw }}\"",
        "[registries.\"h.example\"]\npassword = \"{{ pw }}\" oops",
        "[registries.\"h.example\"]\npassword = \"CANARY-7f3a9{{ pw | nope }}\"",
        "[registries.\"h.example\"]\npassword = \"{{ pw 'CANARY-7f3a9' }}\"",
    ] {
        expand(template, &variables).fails(1);
    }
}

#[test]
fn variables_come_from_three_formats_and_the_flags_win() {
    let template = "settings.motd = \"{{ a }} {{ t.x }} {{ t.y }} {{ n + 1 }} {{ country }} {{ account }}\"";
    let sandbox = Sandbox::new()
        .file("t.tera", template)
        .file("1.toml", "\u{FEFF}a = \"toml\"\r\nt = { x = \"tx\", y = \"old\" }\r\n")
        .file("2.json", utf16(r#"{"t": {"y": "jy"}}"#))
        .file("3.yml", "# site\ncountry: no\naccount: 012345678901\n");
    let run = sandbox.run("render t.tera --var a=x=y --vars 1.toml --vars 2.json --vars 3.yml --var-json n=1");
    assert_eq!(run.settings()["motd"], "x=y tx jy 2 no 012345678901");
    let piped = sandbox
        .file("m.tera", "settings.motd = \"{{ a }}\"")
        .run_with(&["render", "m.tera", "--vars", "-"], b"a: piped\n");
    assert_eq!(piped.settings()["motd"], "piped");
}

#[test]
fn faulty_variables_are_reported_without_their_content() {
    for (name, content) in
        [("v.json", "{\n\"a\": CANARY-7f3a9}"), ("v.toml", "\na = CANARY-7f3a9"), ("v.yaml", "a: 1\na: CANARY-7f3a9")]
    {
        let sandbox = Sandbox::new().file("t.tera", "{{ a }}").file(name, content);
        sandbox
            .run(&format!("render t.tera --vars {name}"))
            .fails(1)
            .finds(&["error[invalid-variables]"])
            .says(&format!("{name}:2:"));
    }
    Sandbox::new().run("render t.tera --var CANARY-7f3a9").fails(2);
    Sandbox::new().run("render t.tera --var-json a=CANARY-7f3a9").fails(2);
}

#[test]
fn a_plain_file_is_taken_literally() {
    let run = Sandbox::new().file("node.toml", "settings.motd = \"{{ a }}\"").run("render node.toml --var a=b");
    assert_eq!(run.finds(&["warning[unused-variable]"]).settings()["motd"], "{{ a }}");
}

#[test]
fn the_built_ins_write_what_their_consumers_read() {
    let pem = ca().pem;
    let variables = json!({
        "cluster_name": "prod", "api_server": "https://k8s.example", "cluster_certificate": pem, "cluster_dns_ip": "10.96.0.10",
        "bootstrap_token": {"from": "env://TOKEN"}, "ssh_keys": ["ssh-ed25519 AAAA \"ops\""], "instance_attributes": {"team": "a"},
        "ssm_activation_id": "id", "ssm_activation_code": {"from": "env://CODE"}, "ssm_region": "eu-west-1",
    });
    let sandbox = Sandbox::new()
        .env("TOKEN", "abcdef.0123456789abcdef")
        .env("CODE", "code")
        .file("vars.json", format!("{variables:#}"));
    let built_in = |name: &str| {
        let spec = format!("extends = [\"builtin:{name}\"]");
        sandbox.run_with(&["render", "-", "--vars", "vars.json", "--strict"], spec.as_bytes()).settings()
    };
    let mut joined = json!({"cluster-name": "prod", "api-server": "https://k8s.example", "cluster-certificate": encoded(&pem), "cluster-dns-ip": "10.96.0.10"});
    assert_eq!(built_in("eks")["kubernetes"], joined);
    joined["authentication-mode"] = "tls".into();
    joined["server-tls-bootstrap"] = false.into();
    joined["bootstrap-token"] = "abcdef.0123456789abcdef".into();
    assert_eq!(built_in("kubeadm")["kubernetes"], joined);
    assert_eq!(built_in("ecs"), json!({"ecs": {"cluster": "prod", "instance-attributes": {"team": "a"}}}));
    let user_data = |name: &str, container: &str| decoded(&built_in(name)["host-containers"][container]["user-data"]);
    assert_eq!(user_data("admin-ssh", "admin"), r#"{"ssh":{"authorized-keys":["ssh-ed25519 AAAA \"ops\""]}}"#);
    assert_eq!(
        user_data("control-ssm", "control"),
        r#"{"ssm":{"activation-id":"id","activation-code":"code","region":"eu-west-1"}}"#
    );
}

#[test]
fn text_that_looks_like_a_boolean_or_a_version_does_not_change_in_silence() {
    let off = json!({"on": "false"});
    for condition in ["on", "not on", "true and on"] {
        expand(&format!("{{% if {condition} %}}{{% endif %}}"), &off).fails(1).says("counts as true");
    }
    assert_eq!(motd("motd = \"{% if on == 'false' and on in ['false'] %}{{ on }}{% endif %}\"", &off), "false");
    let with = |variables: &str| {
        Sandbox::new()
            .file("t.tera", "settings.motd = \"{{ k8s }}\"")
            .file("v.yaml", variables)
            .run("render t.tera --vars v.yaml")
    };
    assert_eq!(with("k8s: 1.30").finds(&[]).settings()["motd"], "1.30");
    with("k8s: '1.30'\nip: 10.0.0.10\nfactor: 1.0").finds(&[]);
}

#[test]
fn a_private_key_is_never_taken_for_an_ssh_key() {
    let sandbox =
        Sandbox::new().file("id", crate::support::ca().key_pem).file("v.toml", "ssh_keys = [{ from = 'id' }]");
    let sandbox = sandbox.file("node.toml", "extends = ['builtin:admin-ssh']");
    sandbox.run("render node.toml --vars v.toml").fails(1).finds(&["error[private-key]"]);
}

#[test]
fn groups_are_sorted_and_slices_work() {
    let items: Vec<_> = "hgfedcba".chars().map(|key| serde_json::json!({ "if": [key], "k": key })).collect();
    let text = "settings.motd = \"{% for key, _ in items | group_by(attribute='k') %}{{ key }}{% endfor %} \
                {{ items[1:][0].k }} {{ absent?[1:] | default(value='z') }} {{ [it for it in items[0].if] | join }}\"";
    let sandbox = Sandbox::new().file("t.tera", text).file("v.json", serde_json::json!({ "items": items }).to_string());
    assert_eq!(sandbox.run("render t.tera --vars v.json").settings()["motd"], "abcdefgh g z h");
}

#[test]
fn a_fault_in_a_built_in_is_on_the_line_that_names_it() {
    let sandbox = Sandbox::new().file("node.toml", "# Workers\nextends = ['builtin:ecs', 'builtin:admin-ssh']");
    let places = |flags: &str| {
        let report = sandbox.run(&format!("check node.toml --format json {flags}")).json();
        let place = |it: &serde_json::Value| format!("{} {}:{}:{}", it["code"], it["file"], it["line"], it["column"]);
        report["findings"].as_array().unwrap().iter().map(|it| place(it).replace('"', "")).collect::<Vec<_>>()
    };
    assert_eq!(places(""), ["not-checked node.toml:2:12", "not-checked node.toml:2:27"]);
    sandbox.run("render node.toml").fails(1).finds(&["error[undefined-variable]"; 2]).says("node.toml:2:27");
    assert_eq!(places("--var cluster_name=a --var-json ssh_keys=[]"), ["empty-value node.toml:2:27"]);
    let faulty = "--var cluster_name=a --var-json instance_attributes={\"a\":\"$\"} --var ssh_keys=id.pub";
    assert_eq!(places(faulty), ["invalid-value node.toml:2:12", "payload node.toml:2:27"]);
    assert_eq!(places(&format!("{faulty} --allow payload:settings.host-containers.admin.user-data")).len(), 1);
    sandbox.run(&format!("check node.toml {faulty}")).says("builtin:ecs:").says("{{ instance_attributes");
}

#[test]
fn safe_is_refused_and_str_makes_a_block_a_value() {
    for template in ["{% filter safe %}a = 1{% endfilter %}", "max-pods = {{ n | safe }}", "{% set a = n | safe %}"] {
        expand(template, &json!({"n": 3}))
            .fails(1)
            .finds(&["error[template]"])
            .says("no filter `safe`")
            .says("remove it");
    }
    for printed in ["\"{{ x | str }}\"", "'{{ x | str }}'"] {
        assert_eq!(
            motd(&format!("{{% set x %}}it's \"C:\\t\"{{% endset %}}motd = {printed}"), &json!({})),
            "it's \"C:\\t\""
        );
    }
}

#[test]
fn printed_syntax_is_named_as_the_cause() {
    let list = |item: &str| format!("settings.ntp.options = [{{% for it in ['a', 'b'] %}}{item}{{% endfor %}}]");
    for template in [
        list("\"{{ it }}\"{{ \", \" if not loop.last else \"\" }}"),
        list("\n  \"{{ it }}\" {{ \",\" if not loop.last else \"\" }}\n"),
        list("{{ it }}{{ \", \" if not loop.last else \"\" }}"),
        "[settings]\n{{ 'motd = 1' }}".to_owned(),
    ] {
        expand(&template, &json!({})).fails(1).says("is always a value").says("| toml");
    }
    let run = expand("settings.motd = \"{{ ',' }}\" x", &json!({}));
    assert!(!run.fails(1).stderr.contains("is always a value"));
}

#[test]
fn what_is_filled_in_later_cannot_be_taken_apart() {
    for template in [
        "{% for c in secret(from='env://SECRET') %}{{ c }}{% endfor %}",
        "{{ [c for c in secret(from='env://SECRET')] | join }}",
        "{% for c in [1] | toml %}{{ c }}{% endfor %}",
        "{{ 'a' | toml | reverse }}",
    ] {
        expand(&format!("settings.motd = \"{template}\""), &json!({})).fails(1).finds(&["error[template]"]);
    }
}

#[test]
fn an_argument_that_would_be_ignored_is_an_error() {
    for (call, said) in [
        ("secret(from='env://X', bogus=1)", "`secret` has no argument `bogus`"),
        ("'a' | toml(pretty=true)", "it takes none"),
        ("'1f' | int(bsae=16)", "did you mean `base`?"),
        ("range(end=3, step=2) | join", "`range` has no argument `step`"),
    ] {
        expand(&format!("settings.motd = \"{{{{ {call} }}}}\""), &json!({}))
            .fails(1)
            .finds(&["error[template]"])
            .says(said);
    }
    assert_eq!(motd("motd = \"{{ range(end=5, step_by=2) | join(sep='-' | trim(pat='x')) }}\"", &json!({})), "0-2-4");
}
