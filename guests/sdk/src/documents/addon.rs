//! What an addon says about itself, and what it is told about its instance.

use alice_sdk_macros::document;
use serde_json::Value;

/// Who an addon is and what it asks for.
#[document]
pub struct Manifest {
    /// Always 1.
    pub manifest_version: u32,
    pub name: String,
    pub version: String,
    /// For a skill, this is what the model chooses it by.
    pub description: String,
    /// For information only: an addon's kinds follow from its exports.
    #[optional]
    pub kinds: Vec<String>,
    #[optional]
    pub capabilities: Capabilities,
    #[optional]
    pub settings: Vec<Setting>,
    #[optional]
    pub secrets: Vec<Secret>,
    #[optional]
    pub connector: Option<Connector>,
}

/// What an addon requests, with the keys of `grants` in alice.toml. A call gets what is both
/// requested and granted. Unlike in other documents, an unknown key is refused.
#[document]
#[serde(deny_unknown_fields)]
pub struct Capabilities {
    /// Mounts to read, or `*` for whichever are granted.
    #[optional]
    pub read: Vec<String>,
    /// Mounts to change, or `*` for whichever are granted.
    #[optional]
    pub write: Vec<String>,
    /// Rules for the hosts to send requests to. `{name}` stands for the value of that setting.
    #[optional]
    pub http: Vec<String>,
    /// Rules, as in `http`, for the hosts to open WebSockets to.
    #[optional]
    pub websocket: Vec<String>,
    /// A private key-value store.
    #[optional]
    pub store: bool,
    /// Saving, searching and forgetting notes.
    #[optional]
    pub memory: bool,
    /// Searching earlier conversations.
    #[optional]
    pub sessions: bool,
    /// Adding, listing and removing jobs.
    #[optional]
    pub schedule: bool,
    /// Sending messages to the owner.
    #[optional]
    pub notify: bool,
    /// Using and adding to the skill library.
    #[optional]
    pub skills: bool,
    /// For a connector: passing on the owner's answer to an approval.
    #[optional]
    pub approvals: bool,
    /// For a connector: having its chats count as the owner's.
    #[optional]
    pub owner: bool,
    /// Other addons' tools to call, or `*` for whichever are granted.
    #[optional]
    pub tools: Vec<String>,
    /// For a connector: the HTTP paths to serve.
    #[optional]
    pub routes: Vec<String>,
}

/// A value that the operator configures and the addon reads.
#[document]
pub struct Setting {
    pub name: String,
    pub description: String,
    #[optional]
    pub required: bool,
    #[optional]
    pub default: Option<Value>,
}

/// A value that the host adds to the addon's requests. The addon never sees it.
#[document]
pub struct Secret {
    pub name: String,
    pub description: String,
    #[optional]
    pub required: bool,
    /// A suggestion for the installer. Only the config pins a secret to a place.
    #[optional]
    pub places: Vec<Place>,
}

/// Where a secret goes: a host, and one of `header`, `path`, `query` and `json`.
#[document]
pub struct Place {
    /// A rule, as in the `http` capability.
    pub host: String,
    /// The name of a request header.
    #[optional]
    pub header: Option<String>,
    /// Text to put before the secret, such as `Bot `.
    #[optional]
    pub prefix: Option<String>,
    /// The start of a path. With `/bot`, a request for `/bot/getMe` goes to `/botSECRET/getMe`.
    #[optional]
    pub path: Option<String>,
    /// A key of the query string.
    #[optional]
    pub query: Option<String>,
    /// A field such as `d.token`, which is overwritten in any outgoing text frame that has it.
    #[optional]
    pub json: Option<String>,
}

/// What a chat surface can do.
#[document]
pub struct Connector {
    /// The default is the addon's name.
    #[optional]
    pub channel: Option<String>,
    /// Whether it can deliver a message that nobody asked for.
    pub push: bool,
    /// Whether it carries attachments.
    pub media: bool,
    /// A regular expression for the whole id of a chat that is sure to be private, and has the id of
    /// the person in it. With it, the host can notify an owner who has not spoken yet.
    #[optional]
    pub private_chats: Option<String>,
    #[optional]
    pub routes: Vec<Route>,
    /// The connector's own requests. Without them, an addon that has no tools uses the manifest's.
    #[optional]
    pub capabilities: Option<Capabilities>,
}

/// An HTTP path that the host mounts. The host authenticates the caller, strips `Authorization` and
/// `Cookie`, and sets `x-alice-caller` to `owner`, `public` or the token's name.
#[document]
pub struct Route {
    pub path: String,
    pub access: Access,
}

/// Who may use a route.
#[document]
#[derive(Copy, Eq)]
pub enum Access {
    /// Whoever has the owner's token.
    #[default]
    Owner,
    /// Whoever has this surface's own token.
    Token,
    /// Anyone.
    Public,
}

/// A function for the model.
#[document]
pub struct Tool {
    pub name: String,
    pub description: String,
    /// The JSON Schema of the arguments, which are an object.
    pub input_schema: Value,
    /// A read-only tool never needs approval, and the host lets it change nothing.
    pub read_only: bool,
    /// Names of settings or secrets. The tool is offered once any one of them is set.
    #[optional]
    pub offered_with: Vec<String>,
}

/// What a tool returns.
#[document]
pub struct ToolOutput {
    /// What the model reads.
    pub text: String,
    /// The result in a form for programs.
    #[optional]
    pub data: Option<Value>,
    /// Files that go to the chat with the reply.
    #[optional]
    pub attachments: Vec<OutputFile>,
}

/// A file that a tool made.
#[document]
pub struct OutputFile {
    pub name: String,
    pub media_type: String,
    /// The bytes, which are base64 in JSON.
    #[serde(with = "base64_text")]
    #[schemars(with = "String")]
    pub data: Vec<u8>,
}

/// Where an addon is running.
#[document]
pub struct Context {
    pub instance: Instance,
    /// An IANA name, such as `Europe/Paris`.
    pub time_zone: String,
    /// The names of this addon's secrets that are set.
    #[optional]
    pub secrets: Vec<String>,
    /// Each is preopened at `/NAME`. The first is the working directory, and is also preopened as `.`.
    #[optional]
    pub mounts: Vec<Mount>,
}

/// The agent that runs the addon.
#[document]
pub struct Instance {
    pub id: String,
    /// The name that people mention her by, without the `@`.
    pub handle: String,
    pub version: String,
    /// The address at which others reach her.
    #[optional]
    pub public_url: Option<String>,
}

/// A folder that this call may use.
#[document]
pub struct Mount {
    pub name: String,
    pub writable: bool,
}

mod base64_text {
    use base64::prelude::{BASE64_STANDARD, Engine};
    use serde::{Deserialize, Deserializer, Serializer, de};

    pub fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
        BASE64_STANDARD.decode(String::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}
