//! Every kind of finding. Each has a page in `docs/rules`, which is compiled in.

use std::str::FromStr;

use super::Severity;
use crate::base::{near_miss, one_of};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CodeClass {
    /// The user may accept it.
    Allowable,
    /// It cannot be accepted, since the output would be incomplete.
    Blocking,
    /// Blocking, and the fault lies outside the input.
    Outside,
    /// It cannot be accepted, since exceptions stand in the policy.
    OfPolicy,
}

/// Faults that have two codes, so that allowing the doubtful case never hides the certain one.
const ERRORS_AND_WARNINGS: [(Code, Code); 5] = [
    (Code::CannotJoin, Code::MayNotJoin),
    (Code::CommandFails, Code::CommandMayFail),
    (Code::IncompleteEntry, Code::PartialEntry),
    (Code::KubeletRefuses, Code::KubeletMayRefuse),
    (Code::UnescapedPaste, Code::FragilePaste),
];

/// The codes that the error for `no-effect` suggests.
const INSTEAD_OF_NO_EFFECT: [Code; 11] = [
    Code::InactiveSetting,
    Code::IgnoredValue,
    Code::IgnoredKey,
    Code::OverriddenSetting,
    Code::RetiredSetting,
    Code::EmptyValue,
    Code::NeedsReboot,
    Code::UnusedOption,
    Code::IgnoredNodeConfig,
    Code::NothingProbed,
    Code::CannotPull,
];

macro_rules! codes {
    ($($topic:literal { $($code:ident $name:literal $severity:ident $class:ident;)* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Code {
            $($($code,)*)*
        }

        impl Code {
            pub const ALL: &[Self] = &[$($(Self::$code,)*)*];

            /// Scripts depend on these names, so none may change.
            pub fn name(self) -> &'static str {
                match self { $($(Self::$code => $name,)*)* }
            }

            /// A warning may be lowered to a note, or be a [refusal](Self::stops_output). Nothing else changes it.
            pub fn severity(self) -> Severity {
                match self { $($(Self::$code => Severity::$severity,)*)* }
            }

            pub fn class(self) -> CodeClass {
                match self { $($(Self::$code => CodeClass::$class,)*)* }
            }

            /// The heading under which the index lists it.
            pub fn topic(self) -> &'static str {
                match self { $($(Self::$code => $topic,)*)* }
            }

            /// What happens on the node, why, how to fix it, and an example, in Markdown.
            pub fn page(self) -> &'static str {
                match self { $($(Self::$code => include_str!(concat!("../../docs/rules/", $name, ".md")),)*)* }
            }
        }
    };
}

impl Code {
    /// The paragraph beneath the title of its page, on one line.
    pub fn summary(self) -> String {
        self.page().split("\n\n").nth(1).unwrap_or_default().replace('\n', " ")
    }

    /// Whether its warnings stand for harm that is certain, so that a spec with one gives no output. In finished user
    /// data they stay warnings, since that may be a fragment which other user data mends.
    pub fn stops_output(self) -> bool {
        matches!(
            self,
            Self::BadNoProxy
                | Self::BadUrl
                | Self::BlockBypassed
                | Self::BootRace
                | Self::MayNotJoin
                | Self::CertificateSkipped
                | Self::CommandMayFail
                | Self::EcrMirror
                | Self::EcrTokenOffered
                | Self::EcrTokenToMirror
                | Self::EcsLogin
                | Self::HtmlEscaped
                | Self::IgnoredTable
                | Self::PartialEntry
                | Self::IncompleteLogin
                | Self::InvertedLimit
                | Self::KarpenterDrops
                | Self::KubeletMayRefuse
                | Self::LeftOut
                | Self::LoginOfferedToMirror
                | Self::LoginOfferedToUpstream
                | Self::MirrorsReplaced
                | Self::MissingHostLogin
                | Self::Payload
                | Self::ReadableLogin
                | Self::ServiceFails
                | Self::ShortLivedToken
                | Self::FragilePaste
                | Self::UnmatchedLogin
                | Self::UnusedMirror
                | Self::WildcardHidden
        )
    }

    /// The error that this warning is reported as where its harm is certain.
    pub(super) fn when_certain(self) -> Self {
        ERRORS_AND_WARNINGS.iter().find(|(_, warning)| *warning == self).map_or(self, |(error, _)| *error)
    }

    /// The warning that this error is reported as where its harm is in doubt.
    pub(super) fn when_uncertain(self) -> Self {
        ERRORS_AND_WARNINGS.iter().find(|(error, _)| *error == self).map_or(self, |(_, warning)| *warning)
    }

    pub fn by_topic() -> impl Iterator<Item = (&'static str, &'static [Self])> {
        Self::ALL.chunk_by(|first, second| first.topic() == second.topic()).map(|group| (group[0].topic(), group))
    }
}

impl FromStr for Code {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        Self::ALL.iter().copied().find(|code| code.name() == name).ok_or_else(|| {
            match near_miss(name, Self::ALL.iter().map(|code| code.name())) {
                _ if name == "no-effect" => format!(
                    "`{name}` is split into several codes; use {}",
                    one_of(&INSTEAD_OF_NO_EFFECT.map(Self::name))
                ),
                Some(meant) => format!("`{name}` is not a finding code; did you mean `{meant}`?"),
                None => format!("`{name}` is not a finding code; `bootdata rule` lists them"),
            }
        })
    }
}

// Each group is a section of `docs/codes.md`. Each code has its variant, its public name, its severity and its
// `CodeClass`.
codes! {
    "Reading the input" {
        UnreadableFile "unreadable-file" Error Blocking;
        PastLimit "past-limit" Error Blocking;
        MoreFindings "more-findings" Note Allowable;
        TomlSyntax "toml-syntax" Error Blocking;
        Toml11 "toml-1-1" Error Allowable;
        DuplicateKey "duplicate-key" Error Blocking;
        WrongFormat "wrong-format" Error Blocking;
        UnrenderedTemplate "unrendered-template" Error Blocking;
        Placeholder "placeholder" Warning Allowable;
        Encoding "encoding" Error Allowable;
        BrokenMime "broken-mime" Error Allowable;
        FragileEncoding "fragile-encoding" Warning Allowable;
        Unwrapped "unwrapped" Note Allowable;
        NotChecked "not-checked" Warning Allowable;
        FaultyDefault "faulty-default" Warning Allowable;
        NoUserData "no-user-data" Error Allowable;
        NoSettings "no-settings" Error Allowable;
        EmptyUserData "empty-user-data" Warning Allowable;
        IgnoredTable "ignored-table" Warning Allowable;
    }
    "Specs and templates" {
        UnknownKey "unknown-key" Error Blocking;
        InvalidSpec "invalid-spec" Error Blocking;
        InvalidFleet "invalid-fleet" Error Blocking;
        OverriddenByClusters "overridden-by-clusters" Note Allowable;
        NothingToRemove "nothing-to-remove" Warning Allowable;
        UnusedOption "unused-option" Warning Allowable;
        Template "template" Error Blocking;
        UndefinedVariable "undefined-variable" Error Blocking;
        UnusedVariable "unused-variable" Warning Allowable;
        TextCondition "text-condition" Error Allowable;
        RespeltNumber "respelt-number" Error Allowable;
        InvalidVariables "invalid-variables" Error Blocking;
        Inexpressible "inexpressible" Error Blocking;
        LoginConflict "login-conflict" Error Blocking;
        InvalidCertificate "invalid-certificate" Error Blocking;
        PrivateKey "private-key" Error Blocking;
    }
    "Sources" {
        InvalidSource "invalid-source" Error Blocking;
        SourceNotFound "source-not-found" Error Blocking;
        SourceForbidden "source-forbidden" Error Blocking;
        SourceEmpty "source-empty" Error Blocking;
        SourceContent "source-content" Error Blocking;
        Ciphertext "ciphertext" Error Allowable;
        NoRegion "no-region" Error Blocking;
        MissingFeature "missing-feature" Error Blocking;
        MissingProgram "missing-program" Error Outside;
        NoCredentials "no-credentials" Error Outside;
        StoreDenied "store-denied" Error Outside;
        StoreThrottled "store-throttled" Error Outside;
        StoreUnreachable "store-unreachable" Error Outside;
        NotRead "not-read" Note Allowable;
    }
    "Secrets at boot, and Terraform" {
        BootDelivery "boot-delivery" Error Blocking;
        BootRace "boot-race" Warning Allowable;
        KmsKey "kms-key" Warning Allowable;
        Publish "publish" Note Allowable;
        NotPublished "not-published" Error Blocking;
        StoreTaken "store-taken" Error Blocking;
        KeptOnNodes "kept-on-nodes" Warning Allowable;
        UnpublishedLayer "unpublished-layer" Error Allowable;
        SecretInManifest "secret-in-manifest" Error Allowable;
        SecretInGit "secret-in-git" Error Allowable;
        SecretInState "secret-in-state" Error Blocking;
    }
    "Decisions that bootdata made for you" {
        HostLoginCopied "host-login-copied" Note Allowable;
        HostLoginLeftOut "host-login-left-out" Note Allowable;
        UpstreamBlocked "upstream-blocked" Note Allowable;
        WildcardKept "wildcard-kept" Note Allowable;
        CaNodeWide "ca-node-wide" Note Allowable;
        FallbackKept "fallback-kept" Note Allowable;
        Repaired "repaired" Note Allowable;
        RunOnNode "run-on-node" Note Allowable;
        Hardened "hardened" Note Allowable;
    }
    "Refused by the API or the datastore: the boot stops" {
        UnknownSetting "unknown-setting" Error Allowable;
        UnconfirmedSetting "unconfirmed-setting" Warning Allowable;
        WrongType "wrong-type" Error Allowable;
        InvalidValue "invalid-value" Error Allowable;
        InvalidName "invalid-name" Error Allowable;
        MissingSetting "missing-setting" Error Allowable;
        DatastoreKey "datastore-key" Error Allowable;
    }
    "Accepted, but it breaks pulls" {
        UnescapedPaste "unescaped-paste" Error Allowable;
        FragilePaste "fragile-paste" Warning Allowable;
        DuplicateRegistry "duplicate-registry" Error Allowable;
        IncompleteEntry "incomplete-entry" Error Allowable;
        PartialEntry "partial-entry" Warning Allowable;
        EndpointPath "endpoint-path" Warning Allowable;
        EndpointOrder "endpoint-order" Warning Allowable;
        BadUrl "bad-url" Warning Allowable;
        NotDockerHub "not-docker-hub" Warning Allowable;
        UnusedMirror "unused-mirror" Warning Allowable;
        EcrMirror "ecr-mirror" Warning Allowable;
        EcrPatterns "ecr-patterns" Warning Allowable;
        MirrorsReplaced "mirrors-replaced" Warning Allowable;
        PeerMirror "peer-mirror" Warning Allowable;
        MirrorBehindProxy "mirror-behind-proxy" Warning Allowable;
        BadNoProxy "bad-no-proxy" Warning Allowable;
        PartialProxy "partial-proxy" Warning Allowable;
        ProxyCaTooLate "proxy-ca-too-late" Warning Allowable;
        MirrorBypassed "mirror-bypassed" Warning Allowable;
        UnmatchedLogin "unmatched-login" Warning Allowable;
        UnmatchedCa "unmatched-ca" Warning Allowable;
        IncompleteLogin "incomplete-login" Warning Allowable;
        MissingHostLogin "missing-host-login" Warning Allowable;
        LoginOfferedToMirror "login-offered-to-mirror" Warning Allowable;
        LoginOfferedToUpstream "login-offered-to-upstream" Warning Allowable;
        EcrTokenOffered "ecr-token-offered" Warning Allowable;
        EcrTokenToMirror "ecr-token-to-mirror" Warning Allowable;
        BlockBypassed "block-bypassed" Warning Allowable;
        SociBypass "soci-bypass" Warning Allowable;
        SociBreaksPulls "soci-breaks-pulls" Error Allowable;
        WildcardHidden "wildcard-hidden" Warning Allowable;
        PlainHttpLogin "plain-http-login" Warning Allowable;
        ShortLivedToken "short-lived-token" Warning Allowable;
        EcsLogin "ecs-login" Warning Allowable;
        DiscardedFile "discarded-file" Error Allowable;
        OwnRoutes "own-routes" Warning Allowable;
        RoutesReplaced "routes-replaced" Error Allowable;
        ContainerdFails "containerd-fails" Error Allowable;
        LostPauseImage "lost-pause-image" Warning Allowable;
        ReadableLogin "readable-login" Warning Allowable;
        CertificateExpiry "certificate-expiry" Warning Allowable;
        CertificateSkipped "certificate-skipped" Warning Allowable;
        KnownBadRelease "known-bad-release" Warning Allowable;
    }
    "Accepted, but it breaks something else" {
        KubeletRefuses "kubelet-refuses" Error Allowable;
        KubeletMayRefuse "kubelet-may-refuse" Warning Allowable;
        CommandFails "command-fails" Error Allowable;
        CommandMayFail "command-may-fail" Warning Allowable;
        ServiceFails "service-fails" Warning Allowable;
        CannotJoin "cannot-join" Error Allowable;
        MayNotJoin "may-not-join" Warning Allowable;
        UnknownProvider "unknown-provider" Error Allowable;
        Payload "payload" Warning Allowable;
        StaticPodPullSecret "static-pod-pull-secret" Warning Allowable;
        LatestTag "latest-tag" Note Allowable;
        HtmlEscaped "html-escaped" Warning Allowable;
        InvertedLimit "inverted-limit" Warning Allowable;
        BootFetch "boot-fetch" Error Allowable;
        FetchMayFail "fetch-may-fail" Warning Allowable;
    }
    "Accepted, but it does nothing" {
        IgnoredKey "ignored-key" Warning Allowable;
        IgnoredValue "ignored-value" Warning Allowable;
        IgnoredNodeConfig "ignored-node-config" Warning Allowable;
        InactiveSetting "inactive-setting" Warning Allowable;
        OverriddenSetting "overridden-setting" Warning Allowable;
        RetiredSetting "retired-setting" Warning Allowable;
        EmptyValue "empty-value" Warning Allowable;
        NeedsReboot "needs-reboot" Note Allowable;
    }
    "Policies" {
        InvalidConfig "invalid-config" Error Blocking;
        InvalidPolicy "invalid-policy" Error Blocking;
        OwnConfig "own-config" Warning Allowable;
        Policy "policy" Error OfPolicy;
        PolicyUndecided "policy-undecided" Warning OfPolicy;
        CommittedSecret "committed-secret" Warning Allowable;
    }
    "Found by `probe`" {
        UnknownHost "unknown-host" Error Outside;
        NoConnection "no-connection" Error Outside;
        ProxyFailure "proxy-failure" Error Outside;
        UnknownCa "unknown-ca" Error Outside;
        MissingIntermediate "missing-intermediate" Error Outside;
        WrongName "wrong-name" Error Outside;
        ExpiredCertificate "expired-certificate" Error Outside;
        TlsFailure "tls-failure" Error Outside;
        LoginNeeded "login-needed" Error Outside;
        WrongLogin "wrong-login" Error Outside;
        InsecureLogin "insecure-login" Error Outside;
        NoSuchProject "no-such-project" Error Outside;
        NoSuchImage "no-such-image" Error Outside;
        MissingV2 "missing-v2" Error Outside;
        NotARegistry "not-a-registry" Error Outside;
        Redirected "redirected" Warning Allowable;
        MissingOnMirror "missing-on-mirror" Warning Allowable;
        CannotPull "cannot-pull" Error Allowable;
        NothingProbed "nothing-probed" Warning Allowable;
    }
    "Found by `import`" {
        NotImported "not-imported" Warning Allowable;
        Imported "imported" Note Allowable;
    }
    "The delivery" {
        TooLarge "too-large" Error Allowable;
        LargeForVmware "large-for-vmware" Warning Allowable;
        KarpenterDrops "karpenter-drops" Warning Allowable;
        KarpenterType "karpenter-type" Error Allowable;
        EksSubset "eks-subset" Error Allowable;
        ModuleHeader "module-header" Error Allowable;
        DroppedArgument "dropped-argument" Warning Allowable;
        EksctlRefuses "eksctl-refuses" Error Allowable;
        OutOfDate "out-of-date" Error Blocking;
        CannotCompare "cannot-compare" Error Blocking;
        StaleOutput "stale-output" Warning Allowable;
        OutputTaken "output-taken" Error Blocking;
        LeftOut "left-out" Warning Allowable;
        FallbackLeftOut "fallback-left-out" Error Allowable;
        Guestinfo "guestinfo" Note Allowable;
    }
}
