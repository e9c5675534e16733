//! The heartbeat's checklist and stored state, and what the owner should hear of an answer.

use alice_store::{Db, Tx};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::quiet::{gist, is_quiet};
use crate::config::{ConfigError, read_text};
use crate::home::Home;

pub const ALL_IS_WELL: &str = "HEARTBEAT_OK";
const KEY: &str = "heartbeat";
const MAX_CHECKLIST_BYTES: usize = 8 * 1024;
/// A longer remark beside `HEARTBEAT_OK` counts as an alert.
const MAX_REMARK_BYTES: usize = 60;
const REPEAT_AFTER: SignedDuration = SignedDuration::from_hours(24);

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    pub beat_at: Option<Timestamp>,
    pub skipped_at: Option<Timestamp>,
    pub alert: Option<(String, Timestamp)>,
    /// Why the last beat failed.
    pub error: Option<String>,
}

impl State {
    pub fn load(db: &Db) -> alice_store::Result<Self> {
        Ok(db.meta(KEY)?.unwrap_or_default())
    }

    pub fn save(&self, tx: &mut Tx) -> alice_store::Result<()> {
        tx.set_meta(KEY, self)
    }

    pub fn recent_alert(&self, now: Timestamp) -> Option<&str> {
        let recent = self.alert.as_ref().filter(|(_, at)| now.duration_since(*at).abs() < REPEAT_AFTER);
        recent.map(|(text, _)| text.as_str())
    }

    pub(super) fn is_repeat(&self, alert: &str, now: Timestamp) -> bool {
        self.recent_alert(now).map(gist) == Some(gist(alert))
    }
}

#[derive(Debug, thiserror::Error)]
pub enum ChecklistError {
    #[error("HEARTBEAT.md cannot be read: {}", .0.message)]
    Unreadable(ConfigError),
    #[error("HEARTBEAT.md has more than {MAX_CHECKLIST_BYTES} bytes; shorten it")]
    TooLong,
}

/// The text of `HEARTBEAT.md`, or `None` if it asks for nothing.
pub fn checklist(home: &Home) -> Result<Option<String>, ChecklistError> {
    let path = home.path().join("HEARTBEAT.md");
    if matches!(path.try_exists(), Ok(false)) {
        return Ok(None);
    }
    let text = read_text(&path).map_err(ChecklistError::Unreadable)?.trim().to_owned();
    if text.len() > MAX_CHECKLIST_BYTES {
        return Err(ChecklistError::TooLong);
    }
    Ok(has_items(&text).then_some(text))
}

/// Headings, comments and empty bullets ask for nothing.
fn has_items(checklist: &str) -> bool {
    let mut parts = checklist.split("<!--");
    let start = parts.next().unwrap_or_default();
    let uncommented = parts.filter_map(|part| Some(part.split_once("-->")?.1));
    let is_item = |line: &str| !line.trim_start().starts_with('#') && line.contains(char::is_alphabetic);
    std::iter::once(start).chain(uncommented).collect::<String>().lines().any(is_item)
}

/// What the owner should hear of the model's answer, if anything.
pub(super) fn alert_in(answer: &str) -> Option<String> {
    let rest = answer.replace(ALL_IS_WELL, "");
    let is_remark = answer.contains(ALL_IS_WELL) && rest.trim().len() <= MAX_REMARK_BYTES;
    (!is_remark && !is_quiet(answer) && !gist(answer).is_empty()).then(|| rest.trim().to_owned())
}
