//! Capabilities, as a manifest requests them and as the config grants them.

use serde::{Deserialize, Serialize};

use crate::is_default;

/// What an addon requests, with the keys of `grants` in alice.toml. A call gets what is both
/// requested and granted. Unlike in other documents, an unknown key is refused.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Capabilities {
    /// Mounts to read, or `*` for whichever are granted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub read: Vec<String>,
    /// Mounts to change, or `*` for whichever are granted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub write: Vec<String>,
    /// Rules for the hosts to send requests to. `{name}` stands for the value of that setting.
    #[serde(default, skip_serializing_if = "is_default")]
    pub http: Vec<String>,
    /// Rules, as in `http`, for the hosts to open WebSockets to.
    #[serde(default, skip_serializing_if = "is_default")]
    pub websocket: Vec<String>,
    /// Asking the owner about each public host that `http` does not name. Only the config grants it.
    #[cfg(feature = "host")]
    #[serde(default, skip_serializing_if = "is_default")]
    #[cfg_attr(feature = "schemars", schemars(skip))]
    pub ask_hosts: bool,
    /// A private key-value store.
    #[serde(default, skip_serializing_if = "is_default")]
    pub store: bool,
    /// Saving, searching and forgetting notes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub memory: bool,
    /// Searching earlier conversations.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sessions: bool,
    /// Adding, listing and removing jobs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub schedule: bool,
    /// Sending messages to the owner.
    #[serde(default, skip_serializing_if = "is_default")]
    pub notify: bool,
    /// Using and adding to the skill library.
    #[serde(default, skip_serializing_if = "is_default")]
    pub skills: bool,
    /// For a connector: passing on the owner's answer to an approval.
    #[serde(default, skip_serializing_if = "is_default")]
    pub approvals: bool,
    /// For a connector: having its chats count as the owner's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub owner: bool,
    /// Other addons' tools to call, or `*` for whichever are granted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tools: Vec<String>,
    /// Programs that the operator added, or `*` for whichever are granted. The bundled ones need no grant.
    #[serde(default, skip_serializing_if = "is_default")]
    pub programs: Vec<String>,
    /// For a connector: the HTTP paths to serve.
    #[serde(default, skip_serializing_if = "is_default")]
    pub routes: Vec<String>,
}

impl Capabilities {
    pub(crate) fn add(&mut self, capability: Capability) {
        match capability {
            Capability::Read(mount) => self.read.push(mount.into()),
            Capability::Write(mount) => self.write.push(mount.into()),
            Capability::Http(rule) => self.http.push(rule.into()),
            Capability::Websocket(rule) => self.websocket.push(rule.into()),
            Capability::Tool(name) => self.tools.push(name.into()),
            Capability::Program(name) => self.programs.push(name.into()),
            Capability::Route(path) => self.routes.push(path.into()),
            Capability::Store => self.store = true,
            Capability::Memory => self.memory = true,
            Capability::Sessions => self.sessions = true,
            Capability::Schedule => self.schedule = true,
            Capability::Notify => self.notify = true,
            Capability::Skills => self.skills = true,
            Capability::Approvals => self.approvals = true,
            Capability::Owner => self.owner = true,
        }
    }
}

/// One thing to request. The fields of [`Capabilities`] say what each allows.
#[derive(Clone, Copy, Debug)]
pub enum Capability<'a> {
    Read(&'a str),
    Write(&'a str),
    Http(&'a str),
    Websocket(&'a str),
    Tool(&'a str),
    Program(&'a str),
    Route(&'a str),
    Store,
    Memory,
    Sessions,
    Schedule,
    Notify,
    Skills,
    Approvals,
    Owner,
}
