//! How each of the model's calls stands, from its result's record and from what is stored of it.

use alice_documents::CallReport;
use alice_model::Block;
use alice_store::{ApprovalState, Attachment, Db, Record, Result, TurnState};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::calls::rows::drafts::Fate;
use crate::turns::transcript::history::{self, ERROR_CODE, FACTS, IS_STAGED, blocks, is_placeholder};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum CallStatus {
    /// It comes after a call that waits.
    Queued,
    Running,
    /// For the owner's answer.
    Waiting,
    /// What it changed is in a draft, and not applied yet.
    Staged,
    Done,
    Denied,
    Expired,
    Stopped,
    Failed,
    /// It ended later than its turn was told, and how is no longer stored.
    Ended,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CallRow {
    /// The uuid of the record that has the call, and the id that the model gave it.
    pub record: String,
    pub call: String,
    pub tool: String,
    pub status: CallStatus,
    pub elapsed_ms: Option<f64>,
}

/// The rest of a call, which can be long and is only read when asked for.
#[derive(Serialize)]
pub struct CallDetails {
    pub arguments: Value,
    pub result: Option<String>,
    pub report: Option<CallReport>,
    /// The files that the model was shown with the result.
    pub files: Vec<Attachment>,
}

/// The result of a call among the records that follow it, with whether it is an error.
fn find_result<'a>(later: &'a [Record], call: &str) -> Option<(&'a Record, String, bool)> {
    let has_id = |block: &Value| block["tool_use_id"] == call;
    let record = later
        .iter()
        .find(|record| record.message.content.as_array().is_some_and(|all| all.iter().any(has_id)))?;
    blocks(record).into_iter().find_map(|block| match block {
        Block::ToolResult { tool_use_id, content, is_error } if tool_use_id == call => {
            Some((record, content, is_error))
        }
        _ => None,
    })
}

fn report_in(result: &Record) -> Option<CallReport> {
    CallReport::deserialize(result.rest.get(FACTS)?).ok()
}

impl CallStatus {
    fn of_failure(code: Option<&str>, report: Option<&CallReport>) -> Self {
        match code {
            Some("cancelled" | "killed") => Self::Stopped,
            _ if code == Some("denied") || report.is_some_and(|report| !report.denials.is_empty()) => {
                Self::Denied
            }
            _ => Self::Failed,
        }
    }

    /// What a draft's fate makes of the calls that staged it.
    pub(super) fn of_fate(fate: Fate) -> Self {
        match fate {
            Fate::Applied => Self::Done,
            Fate::Denied => Self::Denied,
            Fate::Expired => Self::Expired,
            Fate::Stale => Self::Failed,
            Fate::Shelved | Fate::Dropped => Self::Stopped,
            Fate::Resumed | Fate::Superseded => Self::Staged,
        }
    }
}

/// What is stored of one turn and of its calls that had, or waited to have, an effect.
#[derive(Default)]
pub(super) struct StoredTurn {
    state: Option<TurnState>,
    /// Each with the state of its last approval.
    calls: Vec<(alice_store::Call, Option<ApprovalState>)>,
}

impl StoredTurn {
    pub fn read(db: &Db, turn: &str) -> Result<Self> {
        let with_approval = |call: alice_store::Call| {
            let approval = db.last_approval_of_call(&call.id)?.map(|approval| approval.state);
            Ok((call, approval))
        };
        let calls = db.calls_of_turn(turn)?.into_iter().map(with_approval).collect::<Result<_>>()?;
        Ok(Self { state: db.turn(turn)?.map(|turn| turn.state), calls })
    }

    pub fn row(&self, record: &Record, call: String, tool: String, later: &[Record]) -> CallRow {
        // Records of other programs have no turn, and their results never have the host's facts.
        let result = find_result(later, &call).map(|(result, _, is_error)| (result, is_error));
        let is_late = result.is_some_and(|(result, _)| result.turn.is_some() && is_placeholder(result));
        let stored =
            self.calls.iter().rfind(|(stored, _)| stored.tool_use_id == call && stored.draft.is_none());
        let outcome = stored.and_then(|(stored, _)| stored.outcome.as_ref());
        let report = result.and_then(|(result, _)| report_in(result)).or_else(|| outcome?.call.clone());
        let status = match (stored.and_then(|(_, approval)| *approval), result.filter(|_| !is_late), outcome)
        {
            (Some(ApprovalState::Pending), ..) => CallStatus::Waiting,
            (Some(ApprovalState::Denied), ..) => CallStatus::Denied,
            (Some(ApprovalState::Expired), ..) => CallStatus::Expired,
            (Some(ApprovalState::Cancelled), ..) => CallStatus::Stopped,
            (_, Some((result, true)), _) => {
                CallStatus::of_failure(result.rest.get(ERROR_CODE).and_then(Value::as_str), report.as_ref())
            }
            (_, Some((result, false)), _) if result.rest.contains_key(IS_STAGED) => CallStatus::Staged,
            (_, Some(_), _) => CallStatus::Done,
            (.., Some(outcome)) if outcome.error.is_none() => CallStatus::Done,
            (.., Some(outcome)) => CallStatus::of_failure(outcome.error.as_deref(), report.as_ref()),
            _ => match self.state {
                Some(TurnState::Waiting) if stored.is_none() && self.has_waiting_row() => CallStatus::Queued,
                Some(TurnState::Waiting) if self.has_pending_approval() => CallStatus::Waiting,
                // A turn goes on waiting while its approved call runs.
                Some(state) if state.is_open() => CallStatus::Running,
                _ if is_late => CallStatus::Ended,
                _ => CallStatus::Stopped,
            },
        };
        let elapsed_ms = report.map(|report| report.elapsed_ms);
        CallRow { record: record.uuid.clone(), call, tool, status, elapsed_ms }
    }

    fn has_pending_approval(&self) -> bool {
        self.calls.iter().any(|(_, approval)| *approval == Some(ApprovalState::Pending))
    }

    /// The calls of a delegated task have no id of the model's, and so no row. It is the task's row that waits then.
    fn has_waiting_row(&self) -> bool {
        self.calls.iter().any(|(call, _)| call.outcome.is_none() && !call.tool_use_id.is_empty())
    }

    /// The call that applied a draft.
    pub fn application(&self, draft: &str) -> Option<&str> {
        let has_applied = |call: &&alice_store::Call| {
            call.draft.as_deref() == Some(draft)
                && call.outcome.as_ref().is_some_and(|outcome| outcome.error.is_none())
        };
        self.calls.iter().map(|(call, _)| call).rfind(has_applied).map(|call| call.id.as_str())
    }
}

impl CallDetails {
    /// `records` start with the one that has the call.
    pub(super) fn find(records: &[Record], call: &str) -> Option<Self> {
        let (record, later) = records.split_first()?;
        let arguments = blocks(record).into_iter().find_map(|block| match block {
            Block::ToolUse { id, input, .. } if id == call => Some(input),
            _ => None,
        })?;
        let (record, result) = find_result(later, call).map(|(record, text, _)| (record, text)).unzip();
        let files = record.into_iter().flat_map(history::files).map(|(file, _)| file).collect();
        Some(Self { arguments, result, report: record.and_then(report_in), files })
    }
}
