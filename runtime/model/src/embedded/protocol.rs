//! What the daemon and its worker say to each other, one JSON value a line.

use std::{path::PathBuf, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{intent::Intent, schema::Field};
use crate::{TranscribeError, Usage};

#[derive(Serialize, Deserialize)]
pub enum Order {
    Quantise {
        folder: PathBuf,
        target: PathBuf,
    },
    /// Writes free text, reported piece by piece as `Text`.
    Generate {
        model: PathBuf,
        prompt: Prompt,
        max_tokens: u64,
    },
    /// Writes a JSON object with these fields, reported as `Filled` unless the tokens run out.
    Fill {
        model: PathBuf,
        prompt: Prompt,
        fields: Vec<Field>,
        max_tokens: u64,
    },
    /// Scores a message against the intents and the tools' descriptions, reported as `Routed`.
    Route {
        /// The folder of the embedding model. Without it, only words are compared.
        encoder: Option<PathBuf>,
        message: String,
        descriptions: Vec<String>,
    },
    /// Decodes a recording and looks for speech in it, reported as `Inspected`.
    Inspect {
        file: PathBuf,
        max_length: Duration,
    },
    /// Writes down what is said in a recording, reported as one `Text`.
    Transcribe {
        model: PathBuf,
        file: PathBuf,
        max_length: Duration,
        language: Option<String>,
    },
    /// Embeds some of the texts for search, reported as `Embedded`.
    Embed {
        model: PathBuf,
        texts: Vec<String>,
    },
    /// Ends the order in progress, which still reports `Done`.
    Cancel,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Prompt {
    /// The start that other prompts are likely to share.
    pub head: String,
    pub rest: String,
    /// Whether the next prompt is likely to begin with all of this one, as in a chat.
    pub continues: bool,
}

#[derive(Serialize, Deserialize)]
pub enum Report {
    Working,
    Text(String),
    Filled(Map<String, Value>),
    Routed(Scores),
    Embedded(crate::embedding::Embedded),
    /// A recording's length.
    Inspected(Result<Duration, TranscribeError>),
    Done(Summary),
    Failed(String),
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Scores {
    /// The best first. A sure match is near 1, and an unrelated intent near 0.
    pub intents: Vec<(Intent, f32)>,
    /// The cosine similarity to each description, in the order given.
    pub descriptions: Vec<f32>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Summary {
    pub usage: Usage,
    pub truncated: bool,
}
