//! Capabilities, as a manifest requests them and as the config grants them.

use std::ops::Not;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Grants {
    /// Names of mounts, or `*`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub read: Vec<String>,
    /// Names of mounts, or `*`. Writing includes reading.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub write: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub http: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub websocket: Vec<String>,
    /// Ask the owner about each public host that `http` does not name.
    #[serde(skip_serializing_if = "Not::not")]
    pub ask_hosts: bool,
    #[serde(skip_serializing_if = "Not::not")]
    pub store: bool,
    #[serde(skip_serializing_if = "Not::not")]
    pub memory: bool,
    #[serde(skip_serializing_if = "Not::not")]
    pub sessions: bool,
    #[serde(skip_serializing_if = "Not::not")]
    pub schedule: bool,
    #[serde(skip_serializing_if = "Not::not")]
    pub notify: bool,
    #[serde(skip_serializing_if = "Not::not")]
    pub skills: bool,
    /// Names of other addons' tools, or `*`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<String>,
    /// Paths on the gateway that a connector serves.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub routes: Vec<String>,
    /// A connector may pass on the owner's answer to an approval.
    #[serde(skip_serializing_if = "Not::not")]
    pub approvals: bool,
    /// A connector's chats are the owner's.
    #[serde(skip_serializing_if = "Not::not")]
    pub owner: bool,
}
