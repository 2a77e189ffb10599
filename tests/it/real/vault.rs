//! `vault://` against a Vault in dev mode, with TLS from a CA of its own.

use super::{provided, tool};
use crate::support::{CANARY, Run, Sandbox};

fn sandbox() -> Sandbox {
    Sandbox::new()
        .env("VAULT_ADDR", &provided("BOOTDATA_TEST_VAULT"))
        .env("VAULT_CACERT", &provided("BOOTDATA_TEST_VAULT_CA"))
        .env("VAULT_TOKEN", "test-root")
}

/// Runs Vault's own client.
fn vault(line: &str) -> String {
    let sandbox = sandbox().file("narrow.hcl", "path \"secret/data/narrow\" { capabilities = [\"read\"] }");
    let output = sandbox.command(&tool("vault")).args(line.split(' ')).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn login(sandbox: Sandbox, source: &str) -> Run {
    sandbox.render(&format!("registries.\"h.example\".login = \"vault://{source}\""))
}

#[test]
#[ignore = "needs vault"]
fn both_kinds_of_kv_are_read_with_the_path_of_vaults_own_client() {
    vault("secrets enable -path=team/old -version=1 kv");
    vault("kv put team/old/a/harbor username=u password=one");
    vault("kv put secret/harbor username=u password=first");
    vault("kv put secret/harbor username=u password=second");
    for (source, password) in
        [("team/old/a/harbor", "one"), ("secret/harbor", "second"), ("secret/harbor?version=1", "first")]
    {
        assert_eq!(login(sandbox(), source).logins(), [format!("h.example u:{password}")]);
    }
    assert_eq!(
        sandbox().render("settings.motd = { from = \"vault://secret/harbor#password\" }").settings()["motd"],
        "second"
    );
}

#[test]
#[ignore = "needs vault"]
fn the_kinds_of_404_are_told_apart() {
    for name in ["deleted", "destroyed", "present"] {
        vault(&format!("kv put secret/{name} username=u password={CANARY}"));
    }
    vault("kv delete secret/deleted");
    vault("kv destroy -versions=1 secret/destroyed");
    for (source, message) in [
        ("secret/absent", "check the path"),
        ("secret/deleted", "vault kv undelete"),
        ("secret/destroyed", "was destroyed"),
        ("secret/present?kv=1", "KV version 2"),
        ("secret/data/present", "leave `data/` out"),
        ("nowhere/a", "nothing is mounted at `nowhere`"),
    ] {
        login(sandbox(), source).fails(1).finds(&["error[source-not-found]"]).says(message);
    }
}

#[test]
#[ignore = "needs vault"]
fn the_token_comes_from_the_variable_or_the_file_and_may_be_narrow() {
    vault("kv put secret/narrow username=u password=p");
    vault("policy write narrow narrow.hcl");
    let token = vault("token create -policy=narrow -no-default-policy -field=token");
    let from_file = || sandbox().without_env("VAULT_TOKEN").file(".vault-token", format!("{token}\n"));
    assert_eq!(login(from_file(), "secret/narrow").logins(), ["h.example u:p"]);
    login(from_file(), "secret/other").fails(3).says("`read` on `secret/data/other`");
    login(sandbox().env("VAULT_TOKEN", CANARY), "secret/narrow").fails(3).finds(&["error[store-denied]"]);
    login(sandbox().without_env("VAULT_TOKEN"), "secret/narrow").fails(3).says("vault login");
}

#[test]
#[ignore = "needs vault"]
fn the_servers_certificate_is_verified() {
    vault("kv put secret/tls username=u password=p");
    let without_ca = || sandbox().without_env("VAULT_CACERT");
    login(without_ca().env("VAULT_SKIP_VERIFY", ""), "secret/tls").fails(3).says("does not verify");
    login(without_ca().env("VAULT_SKIP_VERIFY", "true"), "secret/tls").ok();
    let pem = std::fs::read(provided("BOOTDATA_TEST_VAULT_CA")).unwrap();
    login(without_ca().file("cas/vault.pem", pem).env("VAULT_CAPATH", "cas"), "secret/tls").ok();
}
