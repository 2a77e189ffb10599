//! Registries as every container runtime sees them: names, endpoints and logins.

pub mod ecr;
mod endpoint;
mod image;
pub mod login;

pub use self::endpoint::{Endpoint, Host, Scheme};
pub use self::image::Image;
pub use self::login::Login;

pub const WILDCARD: &str = "*";
pub const WILDCARD_FOLDER: &str = "_default";
pub const DOCKER_HUB: &str = "docker.io";
/// The host that serves `docker.io`.
pub const DOCKER_HUB_API: &str = "registry-1.docker.io";
pub const PUBLIC_ECR: &str = "public.ecr.aws";

/// Registries on the internet that everyone knows.
pub const PUBLIC_REGISTRIES: [&str; 6] = [DOCKER_HUB, "gcr.io", "ghcr.io", PUBLIC_ECR, "quay.io", "registry.k8s.io"];

/// The one spelling of the names that share a login.
pub fn login_name(registry: &str) -> &str {
    if registry == DOCKER_HUB_API { DOCKER_HUB } else { registry }
}

/// The host that serves the images of `registry`.
pub fn api_host(registry: &str) -> &str {
    if registry == DOCKER_HUB { DOCKER_HUB_API } else { registry }
}

/// Whether people use `name` for Docker Hub, rightly or not.
pub fn means_docker_hub(name: &str) -> bool {
    [DOCKER_HUB, DOCKER_HUB_API, "index.docker.io", "hub.docker.com", "registry.hub.docker.com"].contains(&name)
}

/// The registry that an image name states, if it states one.
pub fn registry_of(image: &str) -> Option<&str> {
    let (first, _) = image.split_once('/')?;
    (first.contains(['.', ':']) || first == "localhost").then_some(first)
}

/// `ACCOUNT.dkr.ecr.REGION.amazonaws.com`, and its FIPS, China and dual-stack forms.
pub fn is_private_ecr(host: &str) -> bool {
    host.split_once('.').is_some_and(|(account, rest)| {
        account.len() == 12
            && account.bytes().all(|byte| byte.is_ascii_digit())
            && (rest.starts_with("dkr.ecr") || rest.starts_with("dkr-ecr"))
    })
}

/// containerd's name for a registry's folder.
pub fn folder_name(registry: &str) -> String {
    match registry.rsplit_once(':') {
        _ if registry.ends_with(']') => registry.to_owned(),
        Some((name, port)) => format!("{name}_{port}_"),
        None if registry == WILDCARD => WILDCARD_FOLDER.to_owned(),
        None => registry.to_owned(),
    }
}

pub fn registry_of_folder(name: &str) -> String {
    let with_port = name.strip_suffix('_').and_then(|rest| rest.rsplit_once('_'));
    match with_port.filter(|(_, port)| port.parse::<u16>().is_ok()) {
        Some((host, port)) => format!("{host}:{port}"),
        None if name == WILDCARD_FOLDER => WILDCARD.to_owned(),
        None => name.to_owned(),
    }
}
