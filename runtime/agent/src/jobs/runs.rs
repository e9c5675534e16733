//! How each run of a job went. One that has ended has a row, and one that has not is read from its turn.

use alice_documents::{JobRun, RunState};
use alice_store::{AppliedChange, ApprovalKind, ApprovalState, Db, Result, Turn, TurnState};
use jiff::Timestamp;

use super::quiet::is_quiet;
use crate::text::head;

const MAX_TEXT_BYTES: usize = 16 * 1024;
const MAX_CHANGES_LISTED: usize = 100;
/// How many runs of one of the owner's jobs may wait for approval. A stranger's job has one.
const MAX_WAITING_RUNS: usize = 3;

pub(super) fn shortened(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    format!("{} [Cut: this is the start of {} bytes.]", head(text, bytes), text.len())
}

pub(super) fn time(at: Timestamp) -> String {
    format!("{at:.3}")
}

/// A run as its turn has it now.
pub(super) fn of_turn(db: &Db, job: &str, turn: &Turn) -> Result<JobRun> {
    let (mut changed, mut answer, mut is_unapplied) = (Vec::new(), None, false);
    for call in db.calls_of_turn(&turn.id)? {
        answer = db.last_approval_of_call(&call.id)?.map(|approval| approval.state).or(answer);
        if call.draft.is_some() {
            is_unapplied = call.outcome.is_some_and(|outcome| outcome.error.is_some());
        }
        if let Some(AppliedChange { title, files, .. }) = db.change_of_call(&call.id)? {
            let unnamed = files.into_iter().filter(|file| !title.contains(file.trim_start_matches('/')));
            changed.extend([title.clone()].into_iter().chain(unnamed));
        }
        changed.extend(call.sent);
    }
    let state = match (turn.state, answer) {
        (TurnState::Queued | TurnState::Running, _) => RunState::Running,
        (TurnState::Waiting, _) => RunState::Waiting,
        (TurnState::Failed, _) if turn.over_budget => RunState::Skipped,
        (TurnState::Failed, _) => RunState::Failed,
        (_, Some(ApprovalState::Denied)) => RunState::Denied,
        (_, Some(ApprovalState::Expired)) => RunState::Expired,
        (TurnState::Done, _) if is_unapplied => RunState::Failed,
        (TurnState::Done, _) if has_report(turn) => RunState::Said,
        (TurnState::Done, _) => RunState::Quiet,
        _ => RunState::Stopped,
    };
    if changed.len() > MAX_CHANGES_LISTED {
        let more = changed.split_off(MAX_CHANGES_LISTED).len();
        changed.push(format!("and {more} more"));
    }
    Ok(JobRun {
        job: job.to_owned(),
        at: time(turn.created_at),
        state,
        text: shortened(&turn.reply.text, MAX_TEXT_BYTES),
        changed,
        turn: Some(turn.id.clone()),
        approval_id: turn.reply.approval_id.clone().filter(|_| state == RunState::Waiting),
    })
}

pub(super) fn has_report(turn: &Turn) -> bool {
    !is_quiet(&turn.reply.text) || !turn.reply.attachments.is_empty()
}

/// The runs of one job or of all, the latest first. `open` are all the turns that have not ended.
pub(super) fn latest(db: &Db, open: &[Turn], job: Option<&str>, limit: u32) -> Result<Vec<JobRun>> {
    let mut runs = Vec::new();
    for turn in open.iter().rev() {
        if let Some(id) = turn.kind.job().filter(|id| job.is_none_or(|job| job == *id)) {
            runs.push(of_turn(db, id, turn)?);
        }
    }
    runs.extend(db.job_runs(job, limit)?);
    runs.sort_by(|a, b| b.at.cmp(&a.at));
    runs.truncate(limit as usize);
    Ok(runs)
}

/// The earlier run that must give way, if `turn` is a run that now waits too. At most `max_held` runs of a chat may wait in
/// the middle of a call, because each keeps one of the sandbox's few instances.
pub fn displaced_by(db: &Db, turn: &Turn, max_held: usize) -> Result<Option<Turn>> {
    if turn.state != TurnState::Waiting || turn.kind.job().is_none() {
        return Ok(None);
    }
    let mut waiting = db.open_turns(turn.chat())?;
    waiting.retain(|run| run.state == TurnState::Waiting && run.kind.job().is_some() && run.id != turn.id);
    let own: Vec<_> = waiting.iter().filter(|run| run.kind == turn.kind).collect();
    let max = if turn.conversation.owner { MAX_WAITING_RUNS } else { 1 };
    if own.len() >= max {
        // The first stays if it can, since the owner may be reading it, and a frequent job would snatch it away.
        return Ok(own.get(1).or(own.first()).copied().cloned());
    }
    let mut held = Vec::new();
    for run in waiting.iter().chain([turn]) {
        let approval = run.reply.approval_id.as_ref().map(|id| db.approval(id)).transpose()?.flatten();
        held.extend(approval.filter(|approval| approval.kind != ApprovalKind::Changes).map(|_| run));
    }
    let is_repeated = |run: &&&Turn| held.iter().any(|other| other.kind == run.kind && other.id != run.id);
    let first = held.iter().find(is_repeated).or(held.first());
    Ok(first.filter(|run| held.len() > max_held && run.id != turn.id).copied().cloned())
}
