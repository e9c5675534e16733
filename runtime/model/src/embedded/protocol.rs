//! What the daemon and its worker say to each other, one JSON value a line.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::Usage;

#[derive(Serialize, Deserialize)]
pub enum Order {
    Quantise {
        folder: PathBuf,
        target: PathBuf,
    },
    Generate {
        model: PathBuf,
        prompt: Prompt,
        max_tokens: u64,
    },
    /// Ends the order in progress, which still reports `Done`.
    Cancel,
}

#[derive(Serialize, Deserialize)]
pub struct Prompt {
    /// The start that other prompts are likely to share.
    pub head: String,
    pub rest: String,
    /// Stop after one JSON object, or as soon as the output is something else.
    pub one_object: bool,
}

#[derive(Serialize, Deserialize)]
pub enum Report {
    Working,
    Text(String),
    Done(Summary),
    Failed(String),
}

#[derive(Default, Serialize, Deserialize)]
pub struct Summary {
    pub usage: Usage,
    pub truncated: bool,
}
