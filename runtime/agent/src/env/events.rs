//! The types of the event log. A variant's fields are its payload.

use alice_documents::{CallReport, RunState};
use alice_store::{Approval, ChatId, DeliveryKind, Sender, TurnState, Tx};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Serialize)]
#[serde(tag = "type", content = "payload")]
#[rustfmt::skip]
pub enum LogEvent {
    #[serde(rename = "addon.accepted")] AddonAccepted { addon: String, digest: String },
    #[serde(rename = "addon.changed")] AddonChanged { addon: String, held: Vec<String> },
    #[serde(rename = "addon.disabled")] AddonDisabled { addon: String },
    #[serde(rename = "addon.enabled")] AddonEnabled { addon: String },
    #[serde(rename = "addon.failed")] AddonFailed { addon: String, cause: String },
    #[serde(rename = "addon.loaded")] AddonLoaded { addon: String, digest: String },
    #[serde(rename = "addon.recovered")] AddonRecovered { addon: String, cause: () },
    #[serde(rename = "addon.stopped")] AddonStopped { addon: String },
    #[serde(rename = "approval.approved")] ApprovalApproved(Box<Approval>),
    #[serde(rename = "approval.cancelled")] ApprovalCancelled(Box<Approval>),
    #[serde(rename = "approval.denied")] ApprovalDenied(Box<Approval>),
    #[serde(rename = "approval.expired")] ApprovalExpired(Box<Approval>),
    #[serde(rename = "approval.refused")] ApprovalRefused { connector: String, sender: String },
    #[serde(rename = "approval.requested")] ApprovalRequested(Box<Approval>),
    #[serde(rename = "budget.reached")] BudgetReached { spender: &'static str, cause: String },
    #[serde(rename = "capability.denied")]
    CapabilityDenied { addon: String, capability: String, action: String, remedy: String },
    #[serde(rename = "change.undone")]
    ChangeUndone { id: String, #[serde(flatten)] chat: ChatId, call: String, title: String },
    #[serde(rename = "chat.forgotten")] ChatForgotten { connector: String },
    #[serde(rename = "chat.paired")] ChatPaired { connector: String, chat: String, sender: String },
    #[serde(rename = "chat.unpaired")] ChatUnpaired { connector: String },
    #[serde(rename = "config.loaded")] ConfigLoaded {},
    #[serde(rename = "config.rejected")] ConfigRejected { cause: String },
    #[serde(rename = "cron.added")] CronAdded { job: String, origin: String, next: Option<Timestamp> },
    #[serde(rename = "cron.done")] CronDone { #[serde(flatten)] run: RunEvent, to: Option<String>, state: RunState },
    #[serde(rename = "cron.error")] CronError { #[serde(flatten)] run: RunEvent, cause: String },
    #[serde(rename = "cron.fire")] CronFire(Firing),
    #[serde(rename = "cron.moved")] CronMoved { job: String, next: Option<Timestamp> },
    #[serde(rename = "cron.paused")] CronPaused { job: String },
    #[serde(rename = "cron.removed")] CronRemoved { job: String },
    #[serde(rename = "cron.resumed")] CronResumed { job: String, next: Option<Timestamp> },
    #[serde(rename = "effect.applied")]
    EffectApplied { addon: String, digest: String, call: String, effects: Vec<String> },
    #[serde(rename = "effect.refused")]
    EffectRefused {
        addon: String,
        call: String,
        #[serde(skip_serializing_if = "Vec::is_empty")] effects: Vec<String>,
        cause: String,
    },
    #[serde(rename = "effect.sent")] EffectSent { addon: String, digest: String, call: String, effect: String },
    #[serde(rename = "heartbeat.done")] HeartbeatDone { turn: String, to: String },
    #[serde(rename = "heartbeat.error")] HeartbeatError { cause: String },
    #[serde(rename = "heartbeat.skip")]
    HeartbeatSkip { reason: &'static str, #[serde(skip_serializing_if = "Option::is_none")] turn: Option<String> },
    #[serde(rename = "kill.engaged")] KillEngaged { addon: Option<String>, cause: String, stopped: Vec<String> },
    #[serde(rename = "kill.released")] KillReleased { addon: Option<String> },
    #[serde(rename = "message.delivered")]
    MessageDelivered { #[serde(flatten)] chat: ChatId, id: String, kind: DeliveryKind },
    #[serde(rename = "message.received")]
    MessageReceived {
        #[serde(flatten)] chat: ChatId,
        turn: String,
        sender: Option<Sender>,
        bytes: usize,
        unanswered: Option<String>,
    },
    #[serde(rename = "message.refused")] MessageRefused { #[serde(flatten)] chat: ChatId, cause: String },
    #[serde(rename = "message.sent")]
    MessageSent { #[serde(flatten)] chat: ChatId, turn: String, state: TurnState, bytes: usize, steps: u32, tokens: u64 },
    #[serde(rename = "message.undelivered")]
    MessageUndelivered { #[serde(flatten)] chat: ChatId, id: String, cause: String, instead: Option<String> },
    #[serde(rename = "model.chosen")] ModelChosen { provider: alice_model::Provider, name: Option<String> },
    #[serde(rename = "model.failed")] ModelFailed { cause: String },
    #[serde(rename = "model.recovered")] ModelRecovered {},
    #[serde(rename = "note.forgotten")] NoteForgotten { id: String },
    #[serde(rename = "note.saved")] NoteSaved { id: String },
    #[serde(rename = "profile.saved")] ProfileSaved {},
    #[serde(rename = "session.compacted")]
    SessionCompacted { #[serde(flatten)] chat: ChatId, before: usize, after: usize },
    #[serde(rename = "session.withheld")] SessionWithheld(ChatId),
    #[serde(rename = "token.revoked")] TokenRevoked { surface: String, name: String },
    #[serde(rename = "token.shown")] TokenShown { surface: String, name: String },
    #[serde(rename = "tool.call")] ToolCall(Box<CallEvent>),
    #[serde(rename = "tool.refused")] ToolRefused { tool: String, #[serde(flatten)] chat: ChatId, cause: String },
}

#[derive(Serialize)]
pub struct CallEvent {
    pub call: String,
    pub tool: String,
    #[serde(flatten)]
    pub chat: ChatId,
    pub turn: Option<String>,
    pub arguments: String,
    pub error: Option<String>,
    pub cause: Option<String>,
    pub effects: Vec<String>,
    pub log: String,
    #[serde(flatten)]
    pub facts: CallReport,
}

/// A job that has come due. The scheduler reads these back from the log.
#[derive(Serialize, Deserialize)]
pub struct Firing {
    pub job: String,
    pub due: Timestamp,
    pub key: String,
    /// Set by `alice cron run`, which leaves the schedule alone.
    pub manual: bool,
}

/// Which run of a job has ended. One that was refused has no turn.
#[derive(Serialize)]
pub struct RunEvent {
    pub job: String,
    pub key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turn: Option<String>,
}

impl LogEvent {
    /// Logs the event with the rest of a transaction. The caller has scrubbed its text.
    pub(crate) fn log(self, tx: &mut Tx) -> alice_store::Result<()> {
        self.log_numbered(tx).map(drop)
    }

    /// As [`Self::log`], and returns the event's `seq`.
    pub(crate) fn log_numbered(self, tx: &mut Tx) -> alice_store::Result<u64> {
        let (kind, payload) = self.into_parts();
        tx.log(&kind, payload)
    }

    pub(super) fn into_parts(self) -> (String, Value) {
        let mut event = json!(self);
        let mut payload = event["payload"].take();
        // An approval's preview can be very large, so the log leaves it out.
        payload.as_object_mut().map(|fields| fields.shift_remove("preview"));
        (event["type"].as_str().unwrap_or_default().to_owned(), payload)
    }
}
