//! The two files that hold a recording: the home's, which has a checksum, and a project's test, which may be edited.

use std::sync::Arc;

use alice_sandbox::Scrubber;
use alice_sandbox::recording::{Recording, Unrecorded, archives_may_hold_secret, mask};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::addons::{Component, Tool};
use crate::config::Config;
use crate::text::sha256;

const FORMAT: u64 = 1;

#[derive(Debug, thiserror::Error)]
pub enum FormatError {
    #[error("it cannot be read: {0}")]
    Unreadable(#[from] std::io::Error),
    #[error("it is damaged or cut short: {0}")]
    Damaged(#[from] serde_json::Error),
    #[error("it is damaged: its checksum is wrong")]
    WrongChecksum,
    #[error("it has format {0}, and this Alice reads format {FORMAT}")]
    OtherFormat(u64),
    #[error("it holds a secret that cannot be masked")]
    Secret,
    #[error("it holds an archive that has a secret, or is too large to search for one")]
    SecretInArchive,
}

#[derive(Serialize, Deserialize)]
struct Stored<'a> {
    format: u64,
    /// Of the text of `call`.
    sha256: String,
    #[serde(borrow)]
    call: &'a RawValue,
}

fn check_format(bytes: &[u8]) -> Result<(), FormatError> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u64,
    }
    let Versioned { format } = serde_json::from_slice(bytes)?;
    if format == FORMAT { Ok(()) } else { Err(FormatError::OtherFormat(format)) }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct RecordedCall {
    pub tool: String,
    /// These two are of the component that served it.
    pub digest: String,
    pub version: String,
    /// Or why the call has none.
    pub recording: Result<Arc<Recording>, String>,
}

impl RecordedCall {
    pub(super) fn new(tool: &Tool, component: &Component, recording: Result<Recording, Unrecorded>) -> Self {
        let (addon, configured) = (&component.addon, &tool.entry.config.settings);
        let recording = recording.map_err(|cause| match cause {
            Unrecorded::TooLarge(_) => format!("{cause}; recordings.max_call_size sets that"),
            Unrecorded::Unrepeatable(_) => cause.to_string(),
        });
        let recording = recording.map(|mut recording| {
            let defaults = addon.manifest.settings.iter().filter(|spec| !configured.contains_key(&spec.name));
            recording.setup.defaulted = defaults.map(|spec| spec.name.clone()).collect();
            Arc::new(recording)
        });
        let (digest, version) = (addon.digest.clone(), addon.manifest.version.clone());
        Self { tool: tool.spec().name.clone(), digest, version, recording }
    }

    pub(super) fn into_text(mut self, scrubber: &Scrubber) -> serde_json::Result<String> {
        if let Ok(recording) = self.recording {
            self.recording = masked(recording, scrubber).map_err(|error| error.to_string());
        }
        let call = serde_json::value::to_raw_value(&self)?;
        serde_json::to_string(&Stored { format: FORMAT, sha256: sha256(call.get()), call: &call })
    }

    pub(super) fn read(bytes: &[u8]) -> Result<Self, FormatError> {
        check_format(bytes)?;
        let stored: Stored = serde_json::from_slice(bytes)?;
        if sha256(stored.call.get()) != stored.sha256 {
            return Err(FormatError::WrongChecksum);
        }
        Ok(serde_json::from_str(stored.call.get())?)
    }

    /// Masks the secrets that a home has gained since the call was recorded.
    pub fn mask(&mut self, config: &Config) {
        if let Ok(recording) = self.recording.clone() {
            let scrubber = Scrubber::new(config.secret_values());
            self.recording = masked(recording, &scrubber).map_err(|error| error.to_string());
        }
    }
}

fn masked(mut recording: Arc<Recording>, scrubber: &Scrubber) -> Result<Arc<Recording>, FormatError> {
    let mut json = serde_json::to_value(&recording)?;
    if archives_may_hold_secret(&json, scrubber) {
        return Err(FormatError::SecretInArchive);
    }
    if mask(&mut json, scrubber) {
        json["isMasked"] = true.into();
        recording = serde_json::from_value(json).or(Err(FormatError::Secret))?;
    }
    // JSON's own escapes could spell one too.
    if scrubber.finds(&serde_json::to_vec(&recording)?) { Err(FormatError::Secret) } else { Ok(recording) }
}

/// A recording as a test in an author's project.
pub fn test_text(recording: &Recording) -> serde_json::Result<String> {
    let mut test = json!({"format": FORMAT});
    if let (Some(test), Value::Object(fields)) = (test.as_object_mut(), serde_json::to_value(recording)?) {
        test.extend(fields);
    }
    Ok(format!("{test:#}\n"))
}

pub fn read_test(bytes: &[u8]) -> Result<Recording, FormatError> {
    check_format(bytes)?;
    let mut fields: serde_json::Map<String, Value> = serde_json::from_slice(bytes)?;
    fields.remove("format");
    Ok(serde_json::from_value(fields.into())?)
}
