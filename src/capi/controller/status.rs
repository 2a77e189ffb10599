//! What a config's status says, and why it is not ready.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use serde::{Deserialize, Serialize};

use super::api::ApiError;
use crate::capi::resource::{BootdataConfig, BootdataConfigStatus};

/// An event's note may have 1,024 bytes.
const MAX_MESSAGE: usize = 1000;

/// The reasons of conditions and events, and the labels of metrics.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, strum::Display)]
pub enum Reason {
    WaitingForCluster,
    WaitingForClusterInfrastructure,
    WaitingForControlPlane,
    KubeconfigUnusable,
    SourceUnavailable,
    SourceForbidden,
    InvalidSpec,
    TemplateTooCostly,
    SecretTaken,
    TokenUnavailable,
    CallFailed,
}

impl Reason {
    /// Whether a watch will tell when this ends.
    pub fn is_a_wait(self) -> bool {
        matches!(self, Self::WaitingForCluster | Self::WaitingForClusterInfrastructure | Self::WaitingForControlPlane)
    }
}

/// Its message holds no secret.
#[derive(Clone)]
pub struct NotReady {
    pub reason: Reason,
    pub message: String,
}

impl NotReady {
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        let mut message: String = message.into();
        message.truncate(message.floor_char_boundary(MAX_MESSAGE));
        Self { reason, message }
    }

    /// `action` completes "cannot …".
    pub fn of_call(action: &str) -> impl FnOnce(ApiError) -> Self + use<'_> {
        move |refusal| Self::new(Reason::CallFailed, format!("cannot {action}: {refusal}"))
    }
}

pub struct Status<'a> {
    config: &'a BootdataConfig,
    pub new: BootdataConfigStatus,
}

impl<'a> Status<'a> {
    pub fn of(config: &'a BootdataConfig) -> Self {
        Self { config, new: config.status.clone().unwrap_or_default() }
    }

    pub fn has_changed(&self) -> bool {
        self.config.status.as_ref() != Some(&self.new)
    }

    pub fn set_paused(&mut self, is_paused: bool) {
        self.set("Paused", is_paused, if is_paused { "Paused" } else { "NotPaused" }, "");
    }

    pub fn set_ready(&mut self) {
        self.new.observed_generation = self.config.metadata.generation;
        (self.new.ready, self.new.initialization.data_secret_created) = (true, true);
        self.new.data_secret_name = Some(self.config.name_any());
        self.set("Ready", true, "Ready", "");
        self.set("UpToDate", true, "UpToDate", "");
    }

    /// Data that was handed out stays ready, and only its upkeep fails. Returns whether this is news.
    pub fn set_blocked(&mut self, obstacle: &NotReady) -> bool {
        self.new.observed_generation = self.config.metadata.generation;
        self.set(
            if self.new.ready { "UpToDate" } else { "Ready" },
            false,
            &obstacle.reason.to_string(),
            &obstacle.message,
        )
    }

    fn set(&mut self, kind: &str, is_true: bool, reason: &str, message: &str) -> bool {
        let status = if is_true { "True" } else { "False" };
        let conditions = &mut self.new.conditions;
        let position = conditions.iter().position(|condition| condition.type_ == kind);
        let old = position.map(|position| conditions.remove(position));
        let since = old.as_ref().filter(|old| old.status == status).map(|old| old.last_transition_time.clone());
        let condition = Condition {
            type_: kind.to_owned(),
            status: status.to_owned(),
            reason: reason.to_owned(),
            message: message.to_owned(),
            observed_generation: self.config.metadata.generation,
            last_transition_time: since.unwrap_or(Time(Timestamp::now())),
        };
        conditions.insert(position.unwrap_or(conditions.len()), condition);
        old.is_none_or(|old| old.reason != reason || old.message != message)
    }
}
