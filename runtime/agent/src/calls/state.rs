//! How far a call has come, as its caller is told.

use alice_store::{Approval, Outcome};
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "lowercase")]
#[allow(clippy::large_enum_variant, reason = "nearly every call is done, so a box would save nothing")]
pub enum CallState {
    Done { outcome: Outcome },
    Waiting { approval: Box<Approval> },
}
