//! Changes to the stored calls and approvals, each with its event and its signal.

pub mod drafts;

use alice_store::{Approval, ApprovalKind, ApprovalState, Call, ChatId, Db, Outcome, Result, Signal, Tx};
use serde::{Deserialize, Serialize};

use crate::chats::records;
use crate::env::LogEvent;
use crate::text::visible_line;

const MAX_KEPT_PREVIEW: usize = 16 * 1024;
const MAX_NAMED_PATHS: usize = 20;

/// Stores a call, and lets its turn and whoever else waits for it go on.
pub(super) fn save_call(tx: &mut Tx, call: &Call) -> Result<()> {
    tx.save_call(call)?;
    tx.raise(Signal::CallChanged);
    call.turn.as_ref().map_or(Ok(()), |turn| records::wake_turn(tx, turn))
}

/// Stores how a call ended.
pub(super) fn end_call(tx: &mut Tx, mut call: Call, mut outcome: Outcome) -> Result<Outcome> {
    let sent = if outcome.error.is_some() { sent_by(tx, &call)? } else { Vec::new() };
    if !sent.is_empty() {
        outcome.text += &format!("\nThis had already been sent, and was not undone: {}.", sent.join("; "));
    }
    let last = tx.last_approval_of_call(&call.id)?;
    let of_changes = last.as_ref().filter(|last| last.kind == ApprovalKind::Changes);
    if let Some(draft) = &call.draft {
        outcome = drafts::settle(tx, draft, of_changes, outcome)?;
    } else if let Some(left_out) = of_changes
        .and_then(left_out)
        .filter(|_| call.staged.as_ref().is_some_and(|staged| staged.error == outcome.error))
    {
        outcome.text += &format!("\n[{left_out}]");
    }
    (call.staged, call.outcome) = (None, Some(outcome.clone()));
    tx.drop_effects(&call.id)?;
    if let Some(left) = last.filter(|last| last.state == ApprovalState::Pending) {
        set_state(tx, left, ApprovalState::Cancelled, Some("the call has ended".into()))?;
    }
    save_call(tx, &call)?;
    Ok(outcome)
}

/// What a call has sent, and what the calls of its delegated task have.
fn sent_by(db: &Db, call: &Call) -> Result<Vec<String>> {
    let of_turn = call.turn.as_ref().map(|turn| db.calls_of_turn(turn)).transpose()?.unwrap_or_default();
    let of_task = of_turn.into_iter().filter(|other| other.parent.as_ref() == Some(&call.id));
    Ok(call.sent.iter().cloned().chain(of_task.flat_map(|other| other.sent)).collect())
}

pub(super) fn add_approval(tx: &mut Tx, approval: &mut Approval, effect: &str) -> Result<()> {
    forget_long_preview(approval);
    tx.add_approval(approval, effect)?;
    announce(tx, approval)
}

/// Closes a pending approval. If that refuses staged changes, their call ends too.
pub(super) fn close_approval(
    tx: &mut Tx,
    approval: Approval,
    state: ApprovalState,
    reason: Option<String>,
) -> Result<Approval> {
    let approval = set_state(tx, approval, state, reason)?;
    drafts::note_answer(tx, &approval)?;
    if approval.kind == ApprovalKind::Changes
        && state != ApprovalState::Approved
        && let Some(call) = tx.call(&approval.call)?
    {
        let text = format!("{} Nothing was changed.", refusal(&approval));
        let facts = call.staged.as_ref().and_then(|staged| staged.call.clone());
        end_call(tx, call, Outcome { call: facts, ..Outcome::failure("denied", text) })?;
    }
    Ok(approval)
}

/// Cancels the pending approvals that match. `because` completes "it was dropped, because …".
pub fn cancel_approvals(tx: &mut Tx, matches: impl Fn(&Approval) -> bool, because: &str) -> Result<()> {
    let mut pending = tx.pending_approvals()?.into_iter().filter(matches);
    pending
        .try_for_each(|one| close_approval(tx, one, ApprovalState::Cancelled, Some(because.into())).map(drop))
}

fn set_state(
    tx: &mut Tx,
    approval: Approval,
    state: ApprovalState,
    reason: Option<String>,
) -> Result<Approval> {
    let mut approval = Approval { state, reason, ..approval };
    forget_long_preview(&mut approval);
    tx.close_approval(&approval)?;
    announce(tx, &approval)?;
    Ok(approval)
}

fn announce(tx: &mut Tx, approval: &Approval) -> Result<()> {
    let event = match approval.state {
        ApprovalState::Pending => LogEvent::ApprovalRequested,
        ApprovalState::Approved => LogEvent::ApprovalApproved,
        ApprovalState::Denied => LogEvent::ApprovalDenied,
        ApprovalState::Expired => LogEvent::ApprovalExpired,
        _ => LogEvent::ApprovalCancelled,
    };
    event(Box::new(approval.clone())).log(tx)?;
    tx.raise(Signal::ApprovalChanged(Box::new(approval.clone())));
    Ok(())
}

/// A closed approval is kept for days, and nobody has to read it any more.
fn forget_long_preview(approval: &mut Approval) {
    approval.preview_omitted &= approval.state == ApprovalState::Pending;
    if approval.state != ApprovalState::Pending && approval.preview.len() > MAX_KEPT_PREVIEW {
        approval.preview = format!("({} lines, no longer kept)\n", approval.preview.lines().count());
    }
}

/// Why an approval was not given, as a sentence for the model.
pub(super) fn refusal(approval: &Approval) -> String {
    match (approval.state, &approval.reason) {
        (ApprovalState::Denied, Some(reason)) => format!("The owner denied it, saying: \"{reason}\"."),
        (ApprovalState::Denied, None) => "The owner denied it.".into(),
        (ApprovalState::Expired, _) => "The owner did not answer in time, which counts as a denial.".into(),
        (_, reason) => {
            format!("The request was dropped, because {}.", reason.as_deref().unwrap_or("it was cancelled"))
        }
    }
}

/// Says which files the owner left out, if any.
pub(super) fn left_out(Approval { except, .. }: &Approval) -> Option<String> {
    let named = visible_line(&except[..except.len().min(MAX_NAMED_PATHS)].join(", "));
    let more = except.len().checked_sub(MAX_NAMED_PATHS + 1).map(|more| format!(" and {} more", more + 1));
    (!except.is_empty()).then(|| {
        format!("The owner left out {named}{}, where nothing was changed.", more.unwrap_or_default())
    })
}

/// The owner has approved one addon's writes in one folder, for the rest of a conversation.
#[derive(Serialize, Deserialize)]
pub(super) struct StandingApproval {
    pub folder: String,
    pub digest: String,
}

fn standing_key(chat: &ChatId) -> String {
    format!("standing/{chat}")
}

pub(super) fn standing_approvals(db: &Db, chat: &ChatId) -> Result<Vec<StandingApproval>> {
    Ok(db.meta(&standing_key(chat))?.unwrap_or_default())
}

pub(super) fn add_standing_approval(tx: &mut Tx, chat: &ChatId, new: StandingApproval) -> Result<()> {
    let mut all = standing_approvals(tx, chat)?;
    all.push(new);
    tx.set_meta(&standing_key(chat), &all)
}

pub fn end_standing_approvals(tx: &mut Tx, chat: &ChatId) -> Result<()> {
    tx.delete_meta(&standing_key(chat))
}
