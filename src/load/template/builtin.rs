//! The templates that are compiled in, for `extends = ["builtin:NAME"]`.

pub const PREFIX: &str = "builtin:";

pub const TEMPLATES: [(&str, &str); 8] = [
    ("admin-ssh", include_str!("../../../templates/admin-ssh.toml.tera")),
    ("cis-level-2", include_str!("../../../templates/cis-level-2.toml.tera")),
    ("control-ssm", include_str!("../../../templates/control-ssm.toml.tera")),
    ("ecs", include_str!("../../../templates/ecs.toml.tera")),
    ("eks", include_str!("../../../templates/eks.toml.tera")),
    (
        "eks-hybrid-iam-ra",
        concat!(
            include_str!("../../../templates/eks-hybrid-iam-ra.toml.tera"),
            include_str!("../../../templates/eks-hybrid.toml.tera")
        ),
    ),
    (
        "eks-hybrid-ssm",
        concat!(
            include_str!("../../../templates/eks-hybrid-ssm.toml.tera"),
            include_str!("../../../templates/eks-hybrid.toml.tera")
        ),
    ),
    ("kubeadm", include_str!("../../../templates/kubeadm.toml.tera")),
];
