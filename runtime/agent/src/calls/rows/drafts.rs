//! What becomes of a stored draft. Each outcome is written to its chat's history in the same transaction.

use alice_store::{
    Approval, ApprovalState, Db, Draft, Outcome, Record, RecordKind, Result, Turn, TurnKind, TurnState, Tx,
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{cancel_approvals, left_out, refusal};
use crate::chats::records;

/// The subtype of the record that says what became of a draft.
const SUBTYPE: &str = "draft";
/// The key of that record that has the draft's id.
pub const ID: &str = "draft";
/// Why an approval is withdrawn when its draft changes.
pub(in crate::calls) const SUPERSEDED: &str = "a later turn went on in its draft, which is offered again";
const MAX_SHELVED_PER_CHAT: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Fate {
    Applied,
    Denied,
    Expired,
    /// It was approved but could not be applied, most often because a file had changed meanwhile.
    Stale,
    Shelved,
    Resumed,
    Dropped,
    Superseded,
}

/// The `data` of the outcome of a draft's call.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Verdict {
    pub fate: Fate,
    /// The draft is kept, and the model takes another step in it.
    pub goes_on: bool,
    /// It was applied whole, so her answer stands as it is.
    pub is_whole: bool,
}

impl Verdict {
    pub fn of(outcome: &Outcome) -> Option<Self> {
        Self::deserialize(outcome.data.as_ref()?).ok()
    }
}

/// The pending approvals that would apply a draft.
pub(in crate::calls) fn offers(db: &Db, id: &str) -> Result<Vec<Approval>> {
    let mut pending = db.pending_approvals()?;
    pending.retain(|approval| approval.draft.as_deref() == Some(id));
    Ok(pending)
}

/// If so, the end of its call deals with it.
fn is_being_applied(db: &Db, draft: &Draft) -> Result<bool> {
    let has_call = db.open_calls()?.iter().any(|call| call.draft.as_ref() == Some(&draft.id));
    Ok(has_call && offers(db, &draft.id)?.is_empty())
}

pub(in crate::calls) fn withdraw_offers(tx: &mut Tx, id: &str, because: &str) -> Result<()> {
    cancel_approvals(tx, |approval| approval.draft.as_deref() == Some(id), because)
}

/// Makes way for a new offer of a draft, by the turn that is then to deal with it.
pub(in crate::calls) fn claim(tx: &mut Tx, id: &str, turn: Option<&str>) -> Result<()> {
    withdraw_offers(tx, id, SUPERSEDED)?;
    let Some((draft, turn)) = tx.draft(id)?.zip(turn) else { return Ok(()) };
    tx.save_draft(&mut Draft { turn: turn.into(), ..draft })
}

/// Once the owner has not let all of a draft through, no standing approval covers it.
pub(super) fn note_answer(tx: &mut Tx, approval: &Approval) -> Result<()> {
    let is_refused = matches!(approval.state, ApprovalState::Denied | ApprovalState::Expired);
    let id = approval.draft.as_deref().filter(|_| is_refused || !approval.except.is_empty());
    let draft = id.map(|id| tx.draft(id)).transpose()?.flatten();
    draft.map_or(Ok(()), |draft| tx.save_draft(&mut Draft { must_ask: true, ..draft }))
}

/// Deals with the draft `id` as its call ends, and returns the outcome in words for people.
pub(super) fn settle(
    tx: &mut Tx,
    id: &str,
    approval: Option<&Approval>,
    outcome: Outcome,
) -> Result<Outcome> {
    let Some(approval) = approval else {
        // It held nothing that needs one.
        return tx.delete_draft(id).map(|()| outcome);
    };
    let (fate, goes_on, said) = match (approval.state, &outcome.error) {
        (ApprovalState::Approved, None) => (Fate::Applied, false, applied(approval)),
        (ApprovalState::Approved, Some(_)) => (Fate::Stale, true, outcome.text.clone()),
        (ApprovalState::Denied, _) => (Fate::Denied, approval.reason.is_some(), outcome.text.clone()),
        (ApprovalState::Expired, _) => (Fate::Expired, false, outcome.text.clone()),
        _ if approval.reason.as_deref() == Some(SUPERSEDED) => (Fate::Superseded, false, refusal(approval)),
        // Whoever cancelled the approval deals with the draft.
        _ => (Fate::Shelved, false, outcome.text.clone()),
    };
    let said = match (tx.draft(id)?, fate) {
        (None, _) | (_, Fate::Superseded | Fate::Shelved) => said,
        (Some(draft), Fate::Expired) => put_on_shelf(tx, draft, fate, &said)?,
        (Some(mut draft), _) if goes_on => {
            (draft.revision, draft.is_refused) = (draft.revision + 1, true);
            tx.save_draft(&mut draft)?;
            let advice = "It is kept, and your tools still see it. Mend it and answer, and it is offered again. \
                          If you leave it as it is, it is shelved.";
            let told = format!("was not applied. {}. {advice}", said.trim_end_matches('.'));
            tell(tx, &draft, fate, &said, &told)?;
            said
        }
        (Some(draft), _) => {
            tx.delete_draft(id)?;
            let told = if fate == Fate::Applied { "is done." } else { "is dropped." };
            tell(tx, &draft, fate, &said, &format!("{told} {said}"))?;
            said
        }
    };
    let is_whole = fate == Fate::Applied && approval.except.is_empty();
    Ok(Outcome { text: said, data: Some(json!(Verdict { fate, goes_on, is_whole })), ..outcome })
}

fn applied(approval: &Approval) -> String {
    match left_out(approval) {
        Some(left_out) => format!("Applied in part: {}. {left_out}", approval.title),
        None => format!("Applied: {}.", approval.title),
    }
}

/// What became of a draft, if the record tells that.
pub fn fate_in(record: &Record) -> Option<Fate> {
    Fate::deserialize(record.rest.get("outcome").filter(|_| record.subtype.as_deref() == Some(SUBTYPE))?).ok()
}

/// `told` completes "Your draft …" for the model, and `said` is for people.
pub fn record(draft: &Draft, fate: Fate, said: &str, told: &str) -> Record {
    let mut record = Record::new(RecordKind::User, "user", format!("[Your draft {told}]"));
    record.subtype = Some(SUBTYPE.into());
    let fields = [("outcome", json!(fate)), (records::SAID, json!(said)), (ID, json!(draft.id))];
    record.rest.extend(fields.map(|(key, value)| (key.into(), value)));
    record
}

fn tell(tx: &mut Tx, draft: &Draft, fate: Fate, said: &str, told: &str) -> Result<()> {
    let record = Record { turn: Some(draft.turn.clone()), ..record(draft, fate, said, told) };
    records::append(tx, &draft.conversation.id, record)
}

/// Sets an open draft aside, unapplied. Returns `cause`, with how to take the draft up again.
pub fn shelve(tx: &mut Tx, key: &str, cause: &str) -> Result<Option<String>> {
    let Some(draft) = tx.open_draft(key)? else { return Ok(None) };
    if is_being_applied(tx, &draft)? {
        return Ok(None);
    }
    if draft.title.is_empty() {
        return tx.delete_draft(&draft.id).map(|()| None);
    }
    withdraw_offers(tx, &draft.id, "its draft was shelved")?;
    put_on_shelf(tx, draft, Fate::Shelved, cause).map(Some)
}

fn put_on_shelf(tx: &mut Tx, mut draft: Draft, fate: Fate, cause: &str) -> Result<String> {
    (draft.key, draft.must_ask, draft.revision) = (None, true, draft.revision + 1);
    tx.save_draft(&mut draft)?;
    for old in tx.shelved_drafts(Some(&draft.conversation.id))?.iter().skip(MAX_SHELVED_PER_CHAT) {
        tx.delete_draft(&old.id)?;
    }
    let said = format!("{cause} {}", how_to_take_up(&draft));
    tell(tx, &draft, fate, &said, &format!("was not applied, and your tools no longer see it. {said}"))?;
    Ok(said)
}

pub fn how_to_take_up(Draft { id, title, .. }: &Draft) -> String {
    format!("The draft ({title}) is shelved, and `/draft {id}` takes it up again.")
}

pub(in crate::calls) fn note_taken_up(tx: &mut Tx, draft: &Draft) -> Result<()> {
    let said = format!("The draft ({}) was taken up again.", draft.title);
    tell(tx, draft, Fate::Resumed, &said, &format!("is back, and your tools see it. {said}"))
}

/// Shelves the open drafts that `addon` has a part in.
pub fn shelve_open(tx: &mut Tx, addon: &str, cause: &str) -> Result<()> {
    let drafts = tx.open_drafts()?.into_iter().filter(|draft| draft.authors.contains(addon));
    drafts.filter_map(|draft| draft.key).try_for_each(|key| shelve(tx, &key, cause).map(drop))
}

/// Drops the open drafts that `addon` has a part in, or all.
pub fn drop_open(tx: &mut Tx, addon: Option<&str>, because: &str) -> Result<()> {
    let mut drafts = tx.open_drafts()?;
    drafts.retain(|draft| addon.is_none_or(|addon| draft.authors.contains(addon)));
    drafts.iter().try_for_each(|draft| discard(tx, draft, because).map(drop))
}

/// Returns false if it is too late for that.
pub(in crate::calls) fn discard(tx: &mut Tx, draft: &Draft, because: &str) -> Result<bool> {
    if is_being_applied(tx, draft)? {
        return Ok(false);
    }
    withdraw_offers(tx, &draft.id, because)?;
    tx.delete_draft(&draft.id)?;
    if draft.key.is_none() {
        return Ok(true);
    }
    let said =
        format!("The draft ({}) was dropped, because {because}. Nothing of it was applied.", draft.title);
    tell(tx, draft, Fate::Dropped, &said, &format!("is gone. {said}")).map(|()| true)
}

/// Deals with the draft of a turn that ends with no answer, and returns what its chat should be told of that.
pub fn abandon(tx: &mut Tx, turn: &Turn, state: TurnState, is_killed: bool) -> Result<Option<String>> {
    let Some(mut draft) = tx.open_draft(&turn.draft_key())?.filter(|draft| draft.turn == turn.id) else {
        return Ok(None);
    };
    if is_killed {
        return discard(tx, &draft, "the kill switch was engaged").map(|_| None);
    }
    if state != TurnState::Failed || turn.kind != TurnKind::Chat || draft.title.is_empty() {
        return shelve(tx, &turn.draft_key(), "Nothing was changed.");
    }
    draft.must_ask = true;
    tx.save_draft(&mut draft)?;
    Ok(Some(format!(
        "My draft ({}) is kept, and not applied. Write again to go on in it, or review it with `/draft`.",
        draft.title
    )))
}
