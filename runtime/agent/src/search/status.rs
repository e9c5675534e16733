//! How search stands, for `alice status` and the doctor.

use std::fmt;

use alice_model::ModelStatus;
use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SearchStatus {
    /// The embedding model. Both are `None` if search by meaning is off.
    pub model: Option<String>,
    pub model_status: Option<ModelStatus>,
    /// The notes and messages that only words find so far.
    pub pending: u32,
    /// Those that the provider would not embed.
    pub refused: u32,
}

impl fmt::Display for SearchStatus {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Some((model, status)) = self.model.as_ref().zip(self.model_status.as_ref()) else {
            return write!(out, "by words alone");
        };
        match status {
            ModelStatus::Ready => write!(out, "by words and meaning, with {model}")?,
            ModelStatus::NotDownloaded { bytes } => {
                let size = bytes / 1_000_000;
                return write!(out, "by words until {model} ({size} MB) is downloaded, on first need");
            }
            ModelStatus::Downloading { done, total } => {
                write!(out, "by words while {model} downloads ({}%)", done * 100 / total.max(&1))?
            }
            ModelStatus::Preparing => write!(out, "by words while {model} is checked")?,
            ModelStatus::Failed { cause } => return write!(out, "by words alone, without {model}: {cause}"),
        }
        if self.pending > 0 {
            write!(out, "; {} texts are still to be indexed", self.pending)?;
        }
        if self.refused > 0 {
            write!(out, "; the provider refused {} of the texts", self.refused)?;
        }
        Ok(())
    }
}
