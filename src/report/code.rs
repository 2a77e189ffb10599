//! Every kind of finding. `--allow` and the page of codes both come from this list.

use super::Severity;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CodeClass {
    /// The user may accept it.
    Allowable,
    /// It cannot be accepted, since the output would be incomplete.
    Blocking,
    /// Blocking, and the fault lies outside the input.
    Outside,
}

pub struct Description {
    pub topic: &'static str,
    pub cause: &'static str,
    pub fix: &'static str,
}

macro_rules! codes {
    ($($topic:literal { $($code:ident $name:literal $severity:ident $class:ident $cause:literal $fix:literal;)* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Code {
            $($($code,)*)*
        }

        impl Code {
            pub const ALL: &[Self] = &[$($(Self::$code,)*)*];

            /// Scripts depend on these names, so none may change.
            pub fn name(self) -> &'static str {
                match self { $($(Self::$code => $name,)*)* }
            }

            /// The usual severity. The cause says where it differs.
            pub fn severity(self) -> Severity {
                match self { $($(Self::$code => Severity::$severity,)*)* }
            }

            pub fn class(self) -> CodeClass {
                match self { $($(Self::$code => CodeClass::$class,)*)* }
            }

            pub fn description(self) -> Description {
                match self { $($(Self::$code => Description { topic: $topic, cause: $cause, fix: $fix },)*)* }
            }
        }
    };
}

codes! {
    "Reading the input" {
        UnreadableFile "unreadable-file" Error Blocking
            "A spec, layer or file of variables is missing, too large, not UTF-8 or UTF-16, or compressed with something other than gzip."
            "Correct the path, which starts from the folder of the file that names it, or save the file as UTF-8.";
        PastLimit "past-limit" Error Blocking
            "The input passes one of the [limits](limits.md): on nesting, layers, a template's work, or what its sources come to."
            "Look for a mistake, such as a loop that doubles a value. Otherwise split the work among several specs.";
        MoreFindings "more-findings" Note Allowable
            "There are too many findings to show. The most severe come first."
            "Fix these errors, and run it again.";
        TomlSyntax "toml-syntax" Error Blocking
            "The text is not TOML, or has a date or a number that no setting can hold."
            "Correct the line. Text goes in quotes, and so does a key with a dot or a slash.";
        Toml11 "toml-1-1" Error Allowable
            "Finished user data uses TOML 1.1, such as an inline table over several lines or `\\e`. The node reads TOML 1.0."
            "Rewrite the line, or pass the file through `bootdata render`.";
        DuplicateKey "duplicate-key" Error Blocking
            "A key or a table header occurs twice, often because fragments were joined as text, or a setting is given under both its names."
            "Keep one. Combine fragments with `extends` or `--with`, which merge them as data.";
        WrongFormat "wrong-format" Error Blocking
            "The file is MIME, a script, cloud-config, JSON, YAML or a containerd configuration. Bottlerocket reads none of them."
            "Write Bottlerocket settings in TOML, and check that no tool wraps them.";
        UnrenderedTemplate "unrendered-template" Error Blocking
            "The file is not TOML, because it still has a placeholder such as `${name}`."
            "Check the rendered text. A bootdata template's name must end in `.tera`.";
        Placeholder "placeholder" Warning Allowable
            "A password, or any value in finished user data, looks like a placeholder such as `${name}`; or a password looks like a source."
            "Check the rendered text, or write `{ from = SOURCE }`. Allow this code if the text is meant.";
        Encoding "encoding" Error Allowable
            "The node or the delivery cannot read this encoding: UTF-16, base64 twice, a folded YAML block, or gzip where the text is parsed first. It is a warning where it may still work."
            "Save the file as UTF-8, and use an encoding that the delivery takes.";
        Unwrapped "unwrapped" Note Allowable
            "The file was base64, gzip or part of another document, or had a byte-order mark. Lines refer to the text inside."
            "Nothing.";
        NoSettings "no-settings" Error Allowable
            "There is no `settings` table, so the boot stops. It is a warning for a blank file, which the node skips, and for a spec that sets nothing."
            "Put the settings under `[settings]`.";
        IgnoredTable "ignored-table" Warning Allowable
            "A top-level key is not `settings`, so the node drops it, or it belongs to another OS."
            "Move it under `settings`, or take it out.";
    }
    "Specs and templates" {
        UnknownKey "unknown-key" Error Blocking
            "A spec has a key that bootdata does not know."
            "Follow the hint. A name with dots needs quotes.";
        InvalidSpec "invalid-spec" Error Blocking
            "A key of the spec has the wrong type or value, or keys contradict each other."
            "Follow the message.";
        NothingToRemove "nothing-to-remove" Warning Allowable
            "`remove` names a key that no layer beneath sets."
            "Correct the key, or take it out.";
        Template "template" Error Blocking
            "A template does not parse or run, it filters, tests or loops over a `secret(…)`, or it takes the text `false` or YAML's bare `no` for a condition."
            "Correct the tag.";
        UndefinedVariable "undefined-variable" Error Blocking
            "A template reads a variable or a field that is not set, in a condition or anywhere else."
            "Set it, or use `is defined` or `default` if it is optional.";
        UnusedVariable "unused-variable" Warning Allowable
            "A variable is a near miss for a name that a template uses and that is not set, or there is no template."
            "Correct the name, or end the file's name in `.tera`.";
        TextCondition "text-condition" Warning Allowable
            "A condition tests a text such as `no`, `off` or `0` that may have been meant as false. Every text but the empty one counts as true."
            "Set a boolean with `--var-json`, or compare the text with `==` or `!=`.";
        RespeltNumber "respelt-number" Warning Allowable
            "A variable such as `1.30` or `12e34` is a number, so a template prints it as `1.3` or `1.2e+35`."
            "Put it in quotes.";
        InvalidVariables "invalid-variables" Error Blocking
            "A file of variables is not one table in TOML, JSON or YAML."
            "Correct the line that is named.";
        Inexpressible "inexpressible" Error Blocking
            "The spec asks for what the OS or its stated release cannot do, such as no fallback, `skip-verify`, a client certificate, or a login that has no safe form."
            "Take it out; the hint names the alternative.";
        LoginConflict "login-conflict" Error Blocking
            "One registry name would need two logins, because host-ctr uses one for the registry and all its mirrors."
            "Use one login, or point the containers at the mirror and set `host-login = false`.";
        InvalidCertificate "invalid-certificate" Error Blocking
            "A CA or `client-cert` is not an X.509 certificate in PEM or DER, or `client-key` is not its unencrypted key in PEM."
            "Give the certificate, or its key.";
        PrivateKey "private-key" Error Blocking
            "A private key stands where a certificate or a public SSH key belongs."
            "Take it out; a node needs only the public part.";
    }
    "Sources" {
        InvalidSource "invalid-source" Error Blocking
            "A source is malformed, or the content itself stands where a source belongs."
            "Name a source, or give the content as `{ value = … }`.";
        SourceNotFound "source-not-found" Error Blocking
            "The file, variable, secret or version does not exist."
            "Check the name, and for a store the region and the account.";
        SourceForbidden "source-forbidden" Error Blocking
            "A `BootdataConfig` names a file, a variable, a path in `extends`, or a Secret or store that is not open to it."
            "Use a labelled Secret of its own namespace.";
        SourceEmpty "source-empty" Error Blocking
            "A secret, file or field is empty."
            "Give it a value.";
        SourceContent "source-content" Error Blocking
            "The content is not what is needed: invalid JSON, a missing field, no login, or binary data where text belongs."
            "Correct the secret, or the `#field`.";
        Ciphertext "ciphertext" Error Allowable
            "A value is still encrypted, for example with SOPS, age, Ansible Vault or git-crypt, or it is only a pointer, as from Git LFS."
            "Decrypt or download it first. Allow this code if something on the node decrypts it.";
        NoRegion "no-region" Error Blocking
            "No AWS region is set for a source."
            "Add `?region=`, pass `--region`, or set `AWS_REGION`.";
        MissingFeature "missing-feature" Error Blocking
            "This build has no client for the store."
            "Build with the Cargo feature that the message names.";
        NoCredentials "no-credentials" Error Outside
            "No credentials for the store were found, or it refused them as expired or invalid."
            "Log in, or name a profile.";
        StoreDenied "store-denied" Error Outside
            "The store refused access."
            "Grant the action that the hint names.";
        StoreThrottled "store-throttled" Error Outside
            "The store throttled requests until the deadline, or for as many attempts as `AWS_MAX_ATTEMPTS` allows."
            "Raise `--timeout`, or try again later.";
        StoreUnreachable "store-unreachable" Error Outside
            "The store gave no usable answer before the deadline."
            "Check the network path to it, or raise `--timeout`.";
        NotRead "not-read" Note Allowable
            "`check` and `--redact` read no secret and use no network, so a value's content and size were not checked. Nor is what finished user data fetches at boot, or what a script in it does."
            "Nothing; `render` checks them.";
    }
    "Secrets at boot, and Terraform" {
        BootDelivery "boot-delivery" Error Blocking
            "`deliver = \"boot\"` cannot work: before OS 1.55.0, off AWS, over the store's size limit, for a secret that the node needs in order to reach the store, or for one in a bootstrap container."
            "Follow the hint, or use `deliver = \"inline\"`.";
        BootRace "boot-race" Warning Allowable
            "A bootstrap container's image needs a login or a mirror from the stored document, and the node does not wait for those to take effect."
            "Keep that image in private ECR, or use `deliver = \"inline\"`.";
        KmsKey "kms-key" Warning Allowable
            "The stored document has a KMS key of its own, or `publish` may not see which key an SSM parameter has."
            "Attach the policy that `publish` prints, which allows `kms:Decrypt`, and allow this code; or let `publish` call `ssm:DescribeParameters`.";
        Publish "publish" Note Allowable
            "The user data depends on a stored document, or `publish` says what it did with one."
            "Run `bootdata publish` before nodes launch.";
        NotPublished "not-published" Error Blocking
            "`publish --check` found the stored document absent or stale."
            "Run `bootdata publish`.";
        StoreTaken "store-taken" Error Blocking
            "The store holds another spec's document, or a value that bootdata did not publish."
            "Give each spec its own `store`, or pass `--force` to take this one over.";
        UnpublishedLayer "unpublished-layer" Warning Allowable
            "In boot mode, Terraform's variables change what belongs in the stored document, and `publish` does not see them."
            "Move those settings into the spec, or give `publish` the same layer and allow this code.";
        SecretInManifest "secret-in-manifest" Warning Allowable
            "An EC2NodeClass has a secret in its `userData`. A manifest usually goes to git, and the cluster does not treat it as a Secret."
            "On Bottlerocket, [fetch the secrets at boot](fetch-at-boot.md). Otherwise keep the manifest out of git.";
        SecretInState "secret-in-state" Error Blocking
            "`bootdata terraform` would return a secret, which Terraform keeps in plain text in its state."
            "Use `deliver = \"boot\"`, or set `allow_secrets_in_state`.";
    }
    "Decided for you" {
        HostLoginCopied "host-login-copied" Note Allowable
            "A mirror's login is also written under the upstream's name, for host-ctr. On fallback the node offers it to the real upstream."
            "To avoid that, point each container's `source` at the mirror and set `host-login = false`.";
        HostLoginLeftOut "host-login-left-out" Note Allowable
            "On an `aws-*` variant no such copy is written for `public.ecr.aws` unless a container pulls from it."
            "Set `host-login = true` to get it.";
        WildcardKept "wildcard-kept" Note Allowable
            "A registry with a login got the `*` endpoints as a mirror of its own, which its login would otherwise hide."
            "Nothing.";
        CaNodeWide "ca-node-wide" Note Allowable
            "A host's CA is trusted by the whole node, since there is one trust store."
            "Nothing, or move it to `[trust]`.";
        FallbackKept "fallback-kept" Note Allowable
            "Despite `fallback = false`, some pulls go straight to a registry: one that has no mirror, or on k3s and RKE2 a host that is a mirror itself."
            "Add a `*` mirror, or nothing.";
        Repaired "repaired" Note Allowable
            "An entry written by hand was rewritten so that it works: a scheme added, a default port or a repeat dropped, a login put into `auth`."
            "Nothing.";
    }
    "Refused by the API or the datastore: the boot stops" {
        UnknownSetting "unknown-setting" Error Allowable
            "The variant or the release has no such setting. It is a warning on a release newer than the table, for a setting whose release is unconfirmed, and in a credential provider's table, which ignores it."
            "Correct the key, or the stated variant and version. `--allow settings.KEY` accepts one key.";
        WrongType "wrong-type" Error Allowable
            "A value has the wrong type. The API converts nothing."
            "Follow the hint.";
        InvalidValue "invalid-value" Error Allowable
            "A value breaks the setting's rule. It is a warning where the list of values is known to be incomplete."
            "Follow the message.";
        InvalidName "invalid-name" Error Allowable
            "A key that you pick, such as a label or a bundle's name, breaks its rule."
            "Rename it.";
        MissingSetting "missing-setting" Error Allowable
            "A table lacks a key that the API requires."
            "Add the key.";
        DatastoreKey "datastore-key" Error Allowable
            "A key is empty or has a character other than letters, digits and `_-/.`, or its full dotted name passes 255 bytes."
            "Rename it.";
    }
    "Accepted, but it breaks pulls" {
        UnescapedPaste "unescaped-paste" Error Allowable
            "A login, endpoint or sysctl value has a quote, backslash or control character, and the OS pastes it unescaped into TOML. A tab is a warning."
            "Give a login as `auth`, as `render` does.";
        DuplicateRegistry "duplicate-registry" Error Allowable
            "A registry has two mirrors or two logins, so the OS writes a table twice. For logins, `docker.io` and `registry-1.docker.io` are one."
            "Keep one.";
        IncompleteEntry "incomplete-entry" Error Allowable
            "A mirror, login, bundle or container lacks a key that the OS needs to use it. It is a warning for a container that is not switched on."
            "Add the key.";
        EndpointPath "endpoint-path" Warning Allowable
            "An endpoint has a path without `/v2`. A path replaces `/v2`, and so does a lone final slash."
            "Write `https://HOST/v2/PROJECT`.";
        EndpointOrder "endpoint-order" Warning Allowable
            "From 1.56.0 the OS may sort a mirror's endpoints, and these are not in sorted order."
            "Sort them, or keep only the first.";
        BadUrl "bad-url" Warning Allowable
            "A URL or image name passes the API's loose check, but its consumer cannot use it."
            "Correct the scheme, host or port.";
        UnusedMirror "unused-mirror" Warning Allowable
            "No image has this registry's name, or Docker on this ECS variant mirrors only Docker Hub."
            "Name the registry as images do.";
        EcrMirror "ecr-mirror" Warning Allowable
            "Private ECR is the mirror, but the node fetches no token for an image that has another name."
            "Name ECR in the images, or try the ECR credential provider's `image-patterns` (untested).";
        MirrorBehindProxy "mirror-behind-proxy" Warning Allowable
            "`https-proxy` is set and a mirror is not in `no-proxy`."
            "Add the mirror to `no-proxy`.";
        MirrorBypassed "mirror-bypassed" Warning Allowable
            "A host container's image is in private ECR, which host-ctr never takes through a mirror. It is a note unless private ECR is mirrored by name."
            "If the node cannot reach ECR, point each container's `source` at the mirror.";
        UnmatchedLogin "unmatched-login" Warning Allowable
            "A login is filed under a name that is never contacted: a URL, `*`, or another port or spelling than the endpoint's. It is a note if only the upstream of a mirror has a login."
            "Use the endpoint's host and port.";
        IncompleteLogin "incomplete-login" Warning Allowable
            "A login has an empty or missing part, or `auth` is not `user:password`; or a user name, password or token starts or ends with whitespace."
            "Complete it, or remove the whitespace.";
        MissingHostLogin "missing-host-login" Warning Allowable
            "A host or bootstrap container pulls through a mirror that wants a login, and none is filed under the image's registry."
            "Add the mirror's login under that name too, as `render` does.";
        LoginOfferedToMirror "login-offered-to-mirror" Warning Allowable
            "host-ctr offers a registry's own login to its mirrors, in place of theirs."
            "Point the container's `source` at the mirror.";
        WildcardHidden "wildcard-hidden" Warning Allowable
            "With `hosts.toml`, a login hides the `*` mirror for its registry."
            "Give the registry a mirror of its own, as `render` does.";
        PlainHttpLogin "plain-http-login" Warning Allowable
            "A login is sent without TLS."
            "Use HTTPS.";
        ShortLivedToken "short-lived-token" Warning Allowable
            "A login is an ECR token, which expires after 12 hours."
            "Let the node's role fetch tokens.";
        EcsLogin "ecs-login" Warning Allowable
            "The ECS agent reads only `auth`, and only if every login but the last has a `password`."
            "Let `render` write the logins.";
        DiscardedFile "discarded-file" Error Allowable
            "containerd drops a `hosts.toml` that it cannot decode, and pulls from the upstream. In 1.x an IPv6 address in a `[host]` table is enough."
            "Give the mirror a name, or state a `version` that has containerd 2.x.";
        OwnRoutes "own-routes" Warning Allowable
            "An OS's own table sets up registries too, and may undo the spec's routes. It is an error for containerd's `imports`, and for the flags of k3s and RKE2 that replace ours."
            "Move it to `[mirrors]` or `[registries]`, or see with `explain` what it does.";
        ReadableLogin "readable-login" Warning Allowable
            "On AL2023, nodeadm writes containerd's configuration with mode 0644, logins included."
            "Use a login that can only pull.";
        CertificateExpiry "certificate-expiry" Warning Allowable
            "A certificate has expired, expires within 30 days, or is not valid yet."
            "Replace it.";
        CertificateSkipped "certificate-skipped" Warning Allowable
            "The node skips a PEM block whose BEGIN line does not start a line."
            "Put a newline between joined files, or use `[trust]`.";
        KnownBadRelease "known-bad-release" Warning Allowable
            "The stated release has a known fault that these settings run into, or was never released for the variant."
            "Use the release that the hint names.";
    }
    "Accepted, but it breaks something else" {
        KubeletRefuses "kubelet-refuses" Error Allowable
            "The kubelet refuses a label, a taint, a quantity or a pair of settings. It is a warning for quantities, and where other settings could make up for it."
            "Follow the message.";
        UnknownProvider "unknown-provider" Error Allowable
            "A credential provider other than `ecr-credential-provider` is enabled, and stock variants have no other."
            "Take it out, or allow this code for a custom build.";
        Payload "payload" Warning Allowable
            "A base64 value is not what its consumer reads: admin or control JSON, a pod, a certificate, a key, a script or an AWS file. On every OS: a script has Windows line ends or a byte-order mark."
            "Correct the content, encode it once, and save scripts with LF line ends.";
        StaticPodPullSecret "static-pod-pull-secret" Warning Allowable
            "A static pod has `imagePullSecrets`, which it cannot use."
            "Declare the login under `[registries]`.";
        LatestTag "latest-tag" Note Allowable
            "A static pod's image is at `:latest`, or has no tag."
            "Name a version or a digest.";
        HtmlEscaped "html-escaped" Warning Allowable
            "The OS turns `&`, `=`, quotes and angle brackets into HTML entities in proxy, NTP and credential provider values."
            "In a proxy URL, percent-encode them.";
        InvertedLimit "inverted-limit" Warning Allowable
            "A soft resource limit is above its hard limit."
            "Swap or correct them.";
        BootFetch "boot-fetch" Error Allowable
            "A bootstrap command reads from an AWS store before 1.55.0. It is a warning off AWS and behind a proxy."
            "Use a later release, and give the node direct network access to the store.";
        NoEffect "no-effect" Warning Allowable
            "A setting is accepted but does nothing: it is retired, overridden, or never switched on. For boot parameters, which wait for a reboot, it is a note."
            "Follow the hint, or take it out.";
    }
    "Found by `probe`" {
        UnknownHost "unknown-host" Error Outside
            "The name of a registry or of its token service does not resolve on this machine."
            "Correct the name, or probe from the nodes' network.";
        NoConnection "no-connection" Error Outside
            "The connection is refused or broken, the host speaks another protocol, or there is no answer before the deadline."
            "Check the port, the scheme and the firewall.";
        UnknownCa "unknown-ca" Error Outside
            "No CA that the node trusts signed the certificate."
            "Give the CA as `ca`.";
        MissingIntermediate "missing-intermediate" Error Outside
            "The server sends only its own certificate, and its issuer seems to be an intermediate CA."
            "Serve the whole chain, or add the intermediate to `ca`.";
        WrongName "wrong-name" Error Outside
            "The certificate is for other names."
            "Use one of them, or reissue the certificate.";
        ExpiredCertificate "expired-certificate" Error Outside
            "The server's certificate, or a CA above it, is outside its dates."
            "Renew it.";
        TlsFailure "tls-failure" Error Outside
            "The handshake fails in another way, as when the server wants a client certificate."
            "Follow the message.";
        LoginNeeded "login-needed" Error Outside
            "The registry wants a login, and this puller has none for it."
            "Add the login under the host's name and port.";
        WrongLogin "wrong-login" Error Outside
            "The registry or its token service refuses the login."
            "Correct the secret.";
        InsecureLogin "insecure-login" Error Outside
            "An HTTPS registry names a token service on plain HTTP. `probe` sends it nothing, but the node would."
            "Correct the registry's external URL.";
        NoSuchProject "no-such-project" Error Outside
            "The registry has no such project or repository, or the login may not pull from it."
            "Correct the endpoint's path, or the login's rights.";
        NoSuchImage "no-such-image" Error Outside
            "The repository lacks this tag or digest. This and `no-such-project` are warnings if a later mirror has the image."
            "Copy the image there.";
        MissingV2 "missing-v2" Error Outside
            "The API is at another place on this host: Artifactory and Nexus have their `v2` after the path."
            "Write the endpoint that the hint gives.";
        NotARegistry "not-a-registry" Error Outside
            "The answer is a web page, or has a status that no registry gives here."
            "Name the registry's API, not its web interface or a sign-on proxy.";
        Redirected "redirected" Warning Allowable
            "The host redirects to another host or to plain HTTP, which `probe` does not follow."
            "If it leads to a sign-on page or to the upstream, correct the endpoint.";
    }
    "Found by `import`" {
        NotImported "not-imported" Warning Allowable
            "Something in the file has no place in a spec, or means something else there."
            "Follow the hint. The spec's first lines repeat it.";
        Imported "imported" Note Allowable
            "A secret became an `env://` reference, or a line keeps a route that may not have been meant."
            "Set the variable, or take the line out.";
    }
    "The delivery" {
        TooLarge "too-large" Error Allowable
            "The user data passes EC2's 16,384 bytes, with room for what the delivery adds. For VMware's 1 MB default it is a warning."
            "Use gzip where the delivery takes it, or shrink the parts that the message lists.";
        KarpenterDrops "karpenter-drops" Warning Allowable
            "Karpenter drops this key of `settings.kubernetes`, or overwrites it."
            "Set it in the NodePool or the EC2NodeClass, or from a bootstrap command.";
        KarpenterType "karpenter-type" Error Allowable
            "Karpenter cannot read this form of a value, or writes an invalid one in its place."
            "Use the form that the message names.";
        EksSubset "eks-subset" Error Allowable
            "The merge of an EKS managed node group does not take this TOML: an escaped quote, a quote in a key, a quoted key in a header, or a mixed list."
            "Let `render --via eks-managed` write it, or change the value.";
        ModuleHeader "module-header" Error Allowable
            "The Terraform EKS module's header has already opened `[settings.kubernetes]` and set this key."
            "Take it out. If the header is off, the delivery is `eks-managed`.";
        StaleOutput "stale-output" Warning Allowable
            "`--out-dir` holds a tree from an earlier run that this run does not write, with its old routes and logins."
            "Remove that tree, or render its spec too.";
        LeftOut "left-out" Warning Allowable
            "The form that `--as` picks has no place for something. It is an error for the switch against fallback, and a note for the commands that a tree needs."
            "Deliver that part in another way, or use another form.";
        Guestinfo "guestinfo" Note Allowable
            "The output is encoded, so `guestinfo.userdata.encoding` must say how."
            "Set it as the note says.";
    }
}
