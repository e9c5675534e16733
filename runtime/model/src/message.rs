//! A conversation, in the shape that session files also use.

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    User,
    Assistant,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub role: Role,
    pub content: Vec<Block>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Block {
    Text {
        text: String,
    },
    Image {
        media_type: String,
        /// Base64.
        data: String,
    },
    ToolUse {
        id: String,
        name: String,
        /// An object, or the raw text as a string when the model's JSON was broken.
        input: Value,
        /// What the provider wants back with this call, such as a signature.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        extra: Option<Value>,
    },
    ToolResult {
        tool_use_id: String,
        content: String,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_error: bool,
    },
    /// The model's reasoning. It is never shown, and is sent back unchanged to the provider that wrote it.
    Reasoning {
        provider: String,
        data: Value,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tool {
    pub name: String,
    pub description: String,
    pub input_schema: Value,
    /// Whether the host keeps it from changing anything. Only the starter model is told.
    #[serde(skip)]
    pub read_only: bool,
}

impl Tool {
    /// About how much of a request it takes.
    pub fn bytes(&self) -> usize {
        self.name.len() + self.description.len() + self.input_schema.to_string().len()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub system: String,
    pub messages: Vec<Message>,
    pub tools: Vec<Tool>,
    /// A limit on this one reply. It counts where it is below the model's own.
    pub max_output_tokens: Option<u64>,
}

impl Request {
    pub(crate) fn max_output(&self, of_model: u64) -> u64 {
        self.max_output_tokens.map_or(of_model, |max| max.min(of_model))
    }

    /// The length of the tools' names, descriptions and schemas together.
    pub fn tool_bytes(&self) -> usize {
        self.tools.iter().map(Tool::bytes).sum()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    /// The prompt's tokens, cached or not.
    pub input_tokens: u64,
    pub output_tokens: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Response {
    pub content: Vec<Block>,
    /// Zero when the provider did not say.
    pub usage: Usage,
    /// The reply hit the limit on output tokens.
    pub truncated: bool,
}
