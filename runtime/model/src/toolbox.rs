//! The tools of a request. They seldom change, so what is worked out from them is kept.

use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::Tool;

/// Cheap to clone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Vec<Tool>", into = "Vec<Tool>")]
pub struct Toolbox(Arc<Contents>);

#[derive(Debug, Default, PartialEq)]
struct Contents {
    tools: Vec<Tool>,
    digest: String,
    bytes: usize,
}

impl Toolbox {
    /// Differs whenever a name, a description, a schema or their order does.
    pub fn digest(&self) -> &str {
        &self.0.digest
    }

    /// The length of the names, descriptions and schemas together.
    pub fn bytes(&self) -> usize {
        self.0.bytes
    }
}

impl From<Vec<Tool>> for Toolbox {
    fn from(tools: Vec<Tool>) -> Self {
        if tools.is_empty() {
            return Self::default();
        }
        let (mut digest, mut bytes) = (Sha256::new(), 0);
        for tool in &tools {
            for part in [&tool.name, &tool.description, &tool.input_schema.to_string()] {
                digest.update((part.len() as u64).to_le_bytes());
                digest.update(part);
                bytes += part.len();
            }
        }
        Self(Arc::new(Contents { tools, digest: hex::encode(digest.finalize()), bytes }))
    }
}

impl From<Toolbox> for Vec<Tool> {
    fn from(toolbox: Toolbox) -> Self {
        toolbox.to_vec()
    }
}

impl Deref for Toolbox {
    type Target = [Tool];

    fn deref(&self) -> &[Tool] {
        &self.0.tools
    }
}
