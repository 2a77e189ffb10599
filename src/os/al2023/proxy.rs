//! Gives the proxy to nodeadm, which calls EC2 before cloud-init runs, and so can get it only from the NodeConfig.

use super::{image, secrets};
use crate::base::pattern;
use crate::document::Node;
use crate::model::Target;
use crate::model::proxy::excludes;
use crate::model::registry::Host;
use crate::os::passthrough;
use crate::plan::Plan;
use crate::plan::proxy::{ClusterAddresses, PlannedProxy};
use crate::report::{Code, Findings};

pub const WITHOUT_THE_CALL: &str = "add `ec2.REGION.amazonaws.com` to `no-proxy` and give the VPC an endpoint for EC2, or \
                                turn on the feature gate `InstanceIdNodeName`, which spares nodeadm that call";

/// Adds what nodeadm needs to `spec`, and returns the proxy for the services.
pub fn add<'a>(plan: &Plan<'a>, image: &Target, spec: &mut Node, findings: &mut Findings) -> Option<PlannedProxy<'a>> {
    let (api_server, domain) = (spec.at("cluster.apiServerEndpoint"), spec.at("kubelet.config.clusterDomain"));
    let cluster = ClusterAddresses::new(api_server, domain, Vec::from_iter(spec.at("cluster.cidr")), plan.origin);
    let proxy = plan.proxy(cluster, findings)?;
    for service in ["default", "containerd", "kubelet"] {
        let variables = spec.at("instance.environment").and_then(|environment| environment.get(service));
        variables.into_iter().for_each(|variables| passthrough::refuse_own_proxy(variables, &proxy, findings));
    }
    let is_needed = calls_ec2_through(&mut proxy.no_proxy.iter().filter_map(Node::expose), spec);
    match proxy.settings.secret() {
        Some(_) if !is_needed => return Some(proxy),
        Some(secret) => {
            secrets::report("nodeadm needs the proxy to call EC2, so its login", secret, WITHOUT_THE_CALL, findings);
        }
        None => {}
    }
    if is_needed {
        image::check_proxy_is_used(&proxy.settings.origin, image, findings);
    }
    if let Some(ca) = proxy.settings.ca.as_ref()
        && is_needed
    {
        let message = "nodeadm calls EC2 before this CA is installed, so the node joins only if the proxy does not \
                       intercept that call";
        findings
            .add(Code::ProxyCaTooLate, ca, message)
            .hint(format!("exempt EC2's API at the proxy; or {WITHOUT_THE_CALL}"));
    }
    // nodeadm reaches no mirror, so it can do without one whose name is secret.
    let no_proxy = proxy.no_proxy.iter().filter(|entry| entry.first_secret().is_none()).cloned().collect();
    let variables = PlannedProxy { no_proxy, ..proxy }.variables();
    spec.merge(variables.under(&["instance", "environment", "default"]));
    Some(proxy)
}

/// Whether nodeadm needs a proxy with these `exclusions`. The region is not known, so an entry for any one counts.
pub fn calls_ec2_through<'a>(exclusions: &mut impl Iterator<Item = &'a str>, spec: &Node) -> bool {
    let is_named_by_id = spec.get("featureGates").and_then(|gates| gates.flag("InstanceIdNodeName")) == Some(true);
    let names_ec2 = |entry: &str| {
        let region = pattern(r"(^|\.)([a-z]{2,4}(-[a-z]+)+-\d+)\.").captures(entry);
        let region = region.as_ref().map_or("us-east-1", |found| &found[2]);
        let domain =
            if region.starts_with("cn-") || entry.ends_with(".cn") { "amazonaws.com.cn" } else { "amazonaws.com" };
        excludes(entry, &Host { name: format!("ec2.{region}.{domain}"), port: None })
    };
    !is_named_by_id && !exclusions.any(names_ec2)
}
