//! Recognises content that is still encrypted, or that only points to the real content.

use std::collections::BTreeMap;

use serde::de::IgnoredAny;

/// What such content is, and how to get the real content.
#[derive(Clone, Copy)]
pub struct Ciphertext {
    /// Completes the sentence "this is …".
    pub description: &'static str,
    pub hint: &'static str,
}

const fn kind(description: &'static str, hint: &'static str) -> Ciphertext {
    Ciphertext { description, hint }
}

const SOPS: Ciphertext = kind(
    "still encrypted with SOPS",
    "name the file as `sops://PATH` in a spec, or decrypt it first, with `sops decrypt` or `sops exec-env`",
);
const AGE: Ciphertext = kind("still encrypted with age", "decrypt it first, with `age --decrypt`");
const SOPS_VALUE: &str = "ENC[AES256_GCM,";

/// How each kind of content starts.
const SIGNATURES: [(&str, Ciphertext); 13] = [
    (SOPS_VALUE, SOPS),
    ("age-encryption.org/v1\n", AGE),
    ("-----BEGIN AGE ENCRYPTED FILE-----", AGE),
    ("$ANSIBLE_VAULT;", kind("still encrypted with Ansible Vault", "decrypt it first, with `ansible-vault view`")),
    ("\0GITCRYPT\0", kind("still encrypted with git-crypt", "run `git-crypt unlock`")),
    ("-----BEGIN PGP MESSAGE-----", kind("still encrypted with PGP", "decrypt it first, with `gpg --decrypt`")),
    ("U2FsdGVkX1", kind("still encrypted with OpenSSL or transcrypt", "decrypt it first, with `openssl enc -d`")),
    ("ENC[PKCS7,", kind("still encrypted with eyaml", "decrypt it first, with `eyaml decrypt`")),
    ("EJ[1:", kind("still encrypted with ejson", "decrypt it first, with `ejson decrypt`")),
    ("vault:v1:", kind("still encrypted with Vault's transit engine", "decrypt it first")),
    ("version https://git-lfs.github.com/spec/", kind("a Git LFS pointer, not the file itself", "run `git lfs pull`")),
    ("/annex/objects/", kind("a git-annex pointer, not the file itself", "run `git annex get`")),
    ("op://", kind("a 1Password reference, not the value itself", "run bootdata under `op run`")),
];

impl Ciphertext {
    /// Looks only at how the content starts, so a script that holds ciphertext is not taken for it.
    pub fn by_signature(content: &[u8]) -> Option<Self> {
        let content = content.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(content).trim_ascii_start();
        SIGNATURES.iter().find(|(signature, _)| content.starts_with(signature.as_bytes())).map(|(_, kind)| *kind)
    }

    pub fn has_sops_value(text: &str) -> bool {
        text.contains(SOPS_VALUE)
    }

    /// Also recognises a whole SOPS file, whose keys are readable, and a SOPS value inside one line, such as a URL.
    pub fn detect(text: &str) -> Option<Self> {
        let is_sops = || Self::has_sops_value(text) && (!text.trim().contains('\n') || has_sops_metadata(text));
        Self::by_signature(text.as_bytes()).or_else(|| is_sops().then_some(SOPS))
    }
}

/// SOPS adds its metadata at the top level of JSON, YAML, dotenv and INI files.
fn has_sops_metadata(text: &str) -> bool {
    match serde_json::from_str::<BTreeMap<String, IgnoredAny>>(text) {
        Ok(object) => object.contains_key("sops"),
        Err(_) => {
            let is_metadata = |line: &str| ["sops:", "sops_mac=", "[sops]"].iter().any(|start| line.starts_with(start));
            !text.starts_with("#!") && text.lines().any(is_metadata)
        }
    }
}
