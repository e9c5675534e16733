//! A tool, and what it returns.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::is_default;

/// A function for the model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Tool {
    pub name: String,
    pub description: String,
    /// The JSON Schema of the arguments, which are an object.
    pub input_schema: Value,
    /// A read-only tool never needs approval, and the host lets it change nothing.
    #[serde(default)]
    #[cfg_attr(feature = "schemars", schemars(!default))]
    pub read_only: bool,
    /// Names of settings or secrets. The tool is offered once any one of them is set.
    #[serde(default, skip_serializing_if = "is_default")]
    pub offered_with: Vec<String>,
}

/// What a tool returns.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct ToolOutput {
    /// What the model reads.
    pub text: String,
    /// The result in a form for programs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub data: Option<Value>,
    /// Files that go to the chat with the reply.
    #[serde(default, skip_serializing_if = "is_default")]
    pub attachments: Vec<OutputFile>,
    /// Images that the model is shown with the text. They do not go to the chat.
    #[serde(default, skip_serializing_if = "is_default")]
    pub images: Vec<OutputFile>,
    /// It ran to its end but did not succeed, as a command does that exits with 1. The result counts as an
    /// error, and unlike after a failure, what it staged is kept.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_error: bool,
}

impl ToolOutput {
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// One line per item, or `if_empty` so that the model never gets a blank answer.
    pub fn lines(lines: impl IntoIterator<Item = String>, if_empty: &str) -> Self {
        let text = lines.into_iter().collect::<Vec<_>>().join("\n");
        Self::new(if text.is_empty() { if_empty } else { &text })
    }

    /// Adds the result in a form for programs.
    pub fn with_data(self, data: Value) -> Self {
        Self { data: Some(data), ..self }
    }

    /// Adds a file, which goes to the chat with the reply.
    pub fn attach(mut self, name: impl Into<String>, media_type: impl Into<String>, data: Vec<u8>) -> Self {
        self.attachments.push(OutputFile { name: name.into(), media_type: media_type.into(), data });
        self
    }

    /// Adds an image, which the model is shown if it can see.
    pub fn show(mut self, name: impl Into<String>, media_type: impl Into<String>, data: Vec<u8>) -> Self {
        self.images.push(OutputFile { name: name.into(), media_type: media_type.into(), data });
        self
    }
}

/// A file that a tool made.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct OutputFile {
    pub name: String,
    pub media_type: String,
    /// The bytes, which are base64 in JSON.
    #[serde(with = "base64_text")]
    #[cfg_attr(feature = "schemars", schemars(with = "String"))]
    pub data: Vec<u8>,
}

mod base64_text {
    use base64::prelude::{BASE64_STANDARD, Engine};
    use serde::{Deserialize, Deserializer, Serializer, de};

    pub fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
        let bytes = BASE64_STANDARD.decode(String::deserialize(deserializer)?);
        bytes.map_err(|_| de::Error::custom("an attachment is not base64"))
    }
}
