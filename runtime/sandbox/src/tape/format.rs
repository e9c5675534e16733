//! A recorded call. Its JSON is a stored format, which `docs/replay.md` describes.

use std::collections::BTreeMap;
use std::sync::Arc;

use alice_documents::{Capabilities, Context, ToolOutput};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Blob, ENTRY_BYTES};
use crate::denial::Denial;
use crate::error::Failure;
use crate::limits::Limits;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// All that one call took in, and what came of it. It names no chat and no folder of the machine.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Recording {
    /// The addon's name in the config.
    pub addon: String,
    pub call: Asked,
    pub setup: Setup,
    pub inputs: Inputs,
    pub outcome: Outcome,
    /// A secret was taken out of it, so the guest saw other bytes than it holds.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_masked: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub enum Asked {
    Tool { name: String, arguments: Value },
    Program(Command),
}

/// How a program was started, and what it was given to read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Command {
    /// The first is its name.
    pub arguments: Vec<String>,
    pub environment: Vec<(String, String)>,
    pub directory: String,
    pub input: Blob,
    /// Whether it read its input to the end.
    pub input_ended: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Setup {
    pub settings: Arc<Value>,
    /// The settings that the config left to the manifest's default.
    pub defaulted: Vec<String>,
    pub variables: Arc<BTreeMap<String, String>>,
    pub context: Context,
    pub grants: Capabilities,
    pub limits: Limits,
    pub mounts: Vec<MountSetup>,
    /// Whether its caller was read-only.
    pub read_only: bool,
    /// Whether it shared `/tmp` with its caller.
    pub shares_tmp: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct MountSetup {
    pub name: String,
    pub writable: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub granted_with: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Inputs {
    /// Every random byte of the call follows from these.
    #[serde(with = "hex_text")]
    pub seed: [u8; 32],
    /// In nanoseconds since the Unix epoch, as are all times here.
    pub started: u64,
    /// Each clock's readings, in order.
    pub clocks: BTreeMap<String, Vec<u64>>,
    /// Each path as the call first saw it.
    pub files: BTreeMap<String, File>,
    /// The paths that were refused, each with the reason.
    pub excluded: BTreeMap<String, String>,
    pub responses: Vec<Response>,
    pub answers: Vec<Answer>,
    /// The names of the programs that the operator had added.
    pub programs: Vec<String>,
    pub runs: Vec<Run>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FileKind {
    #[default]
    Absent,
    File,
    Folder,
    Link,
    Special,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct File {
    pub kind: FileKind,
    #[serde(skip_serializing_if = "is_default")]
    pub size: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub mode: u32,
    /// In a staged file, only if the guest chose it.
    #[serde(skip_serializing_if = "is_default")]
    pub modified: Option<u64>,
    /// `None` if the call did not read it.
    #[serde(skip_serializing_if = "is_default")]
    pub content: Option<Blob>,
    /// What the call read of a large file that it did not read whole, by offset.
    #[serde(skip_serializing_if = "is_default")]
    pub parts: Vec<(u64, Blob)>,
    /// `None` if the link leads out of its mount.
    #[serde(skip_serializing_if = "is_default")]
    pub target: Option<String>,
    /// `None` if the call did not list it.
    #[serde(skip_serializing_if = "is_default")]
    pub entries: Option<BTreeMap<String, FileKind>>,
    /// The names that its listing left out.
    #[serde(skip_serializing_if = "is_default")]
    pub hidden: Vec<String>,
}

/// What is at each path that a call changed, once it has ended.
pub type Writes = BTreeMap<String, File>;

/// An HTTP request, a call of another tool or a run of an added program.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Request {
    /// Such as `GET https://example.com/`.
    pub line: String,
    #[serde(skip_serializing_if = "is_default")]
    pub headers: Vec<(String, String)>,
    #[serde(skip_serializing_if = "is_default")]
    pub body: Blob,
}

impl Request {
    pub(crate) fn size(&self) -> usize {
        let headers: usize = self.headers.iter().map(|(name, value)| name.len() + value.len()).sum();
        ENTRY_BYTES + self.line.len() + headers + self.body.len()
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Response {
    pub request: Request,
    /// `None` if no response came.
    pub status: Option<u16>,
    pub headers: Vec<(String, Blob)>,
    pub body: Blob,
    /// Whether the body was read to its end.
    pub is_whole: bool,
    /// What came in place of the response, or of the rest of its body.
    #[serde(skip_serializing_if = "is_default")]
    pub error: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub denial: Option<Denial>,
}

/// What one of the host's services answered.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Answer {
    /// Such as `store.get`.
    pub service: String,
    pub request: Box<RawValue>,
    /// `{"Ok": …}` or `{"Err": {code, message}}`.
    pub answer: Box<RawValue>,
}

/// What a nested call leaves behind for its caller.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Left {
    #[serde(skip_serializing_if = "is_default")]
    pub writes: Writes,
    pub fuel: u64,
}

/// What a program wrote, and how it ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Streams {
    pub stdout: Blob,
    pub stderr: Blob,
    /// How many bytes went to each before the next went to the other, starting with `stdout`.
    pub turns: Vec<usize>,
    /// `None` if it did not run to its end.
    pub status: Option<u8>,
}

/// A run of an added program, as its caller saw it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Run {
    pub command: Command,
    pub streams: Streams,
    pub denials: Vec<Denial>,
    pub left: Left,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Outcome {
    #[serde(skip_serializing_if = "is_default")]
    pub output: Option<ToolOutput>,
    #[serde(skip_serializing_if = "is_default")]
    pub streams: Option<Streams>,
    #[serde(skip_serializing_if = "is_default")]
    pub error: Option<Failure>,
    pub files: Writes,
    /// `None` deletes a key.
    pub store: BTreeMap<String, Option<Blob>>,
    /// The notes, jobs, skills and messages that it staged.
    pub changes: Vec<String>,
    pub requests: Vec<Request>,
    pub denials: Vec<Denial>,
    pub fuel: u64,
}

mod hex_text {
    use serde::{Deserialize, Deserializer, Serializer, de};

    pub fn serialize<S: Serializer>(bytes: &[u8; 32], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&hex::encode(bytes))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<[u8; 32], D::Error> {
        hex::FromHex::from_hex(String::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}
