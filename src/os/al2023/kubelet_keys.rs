//! The top-level keys of a `KubeletConfiguration` in Kubernetes 1.34, by their types.

use super::node_config::Type;

#[rustfmt::skip]
const KEYS: [(Type, &[&str]); 7] = [
    (Type::Integer, &[
        "containerLogMaxFiles", "containerLogMaxWorkers", "eventBurst", "eventRecordQPS", "evictionMaxPodGracePeriod",
        "healthzPort", "imageGCHighThresholdPercent", "imageGCLowThresholdPercent", "kubeAPIBurst", "kubeAPIQPS",
        "maxOpenFiles", "maxParallelImagePulls", "maxPods", "nodeLeaseDurationSeconds", "nodeStatusMaxImages",
        "oomScoreAdj", "podPidsLimit", "podsPerCore", "port", "readOnlyPort", "registryBurst", "registryPullQPS",
    ]),
    (Type::Bool, &[
        "cgroupsPerQOS", "cpuCFSQuota", "enableDebuggingHandlers", "enableProfilingHandler", "enableServer",
        "enableSystemLogHandler", "enableSystemLogQuery", "failCgroupV1", "failSwapOn", "kernelMemcgNotification",
        "localStorageCapacityIsolation", "makeIPTablesUtilChains", "mergeDefaultEvictionSettings",
        "protectKernelDefaults", "registerNode", "rotateCertificates", "seccompDefault", "serializeImagePulls",
        "serverTLSBootstrap", "singleProcessOOMKill",
    ]),
    (Type::Text, &[
        "cgroupDriver", "cgroupRoot", "clusterDomain", "containerLogMaxSize", "containerLogMonitorInterval",
        "containerRuntimeEndpoint", "cpuCFSQuotaPeriod", "cpuManagerPolicy", "cpuManagerReconcilePeriod",
        "evictionPressureTransitionPeriod", "hairpinMode", "imageMaximumGCAge", "imageMinimumGCAge",
        "imageServiceEndpoint", "kubeReservedCgroup", "memoryManagerPolicy", "nodeStatusReportFrequency",
        "nodeStatusUpdateFrequency", "podLogsDir", "providerID", "reservedSystemCPUs", "resolvConf",
        "runtimeRequestTimeout", "shutdownGracePeriod", "shutdownGracePeriodCriticalPods", "staticPodPath",
        "streamingConnectionIdleTimeout", "systemReservedCgroup", "tlsMinVersion", "topologyManagerPolicy",
        "topologyManagerScope",
    ]),
    (Type::List(&Type::Text), &["allowedUnsafeSysctls", "clusterDNS", "enforceNodeAllocatable", "tlsCipherSuites"]),
    (Type::List(&Type::Map(&Type::Any)), &["registerWithTaints", "reservedMemory", "shutdownGracePeriodByPodPriority"]),
    (Type::Map(&Type::Text), &[
        "cpuManagerPolicyOptions", "evictionHard", "evictionMinimumReclaim", "evictionSoft", "evictionSoftGracePeriod",
        "kubeReserved", "systemReserved", "topologyManagerPolicyOptions",
    ]),
    (Type::Map(&Type::Any), &["authentication", "authorization", "featureGates", "logging", "memorySwap", "userNamespaces"]),
];

pub fn type_of(key: &str) -> Option<Type> {
    KEYS.iter().find(|(_, names)| names.contains(&key)).map(|(of_key, _)| *of_key)
}

pub fn names() -> impl Iterator<Item = &'static str> {
    KEYS.iter().flat_map(|(_, names)| names.iter().copied())
}
