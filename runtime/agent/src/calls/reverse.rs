//! Keeps the reverse of each change that is applied, and lets the oldest go.
//!
//! The reverse is durable before the change touches the disk, and the change is listed when its call ends.
//! All but [`list`] run while the committer's lock is held.

use std::sync::Arc;

use alice_sandbox::{FileError, Reverse};
use alice_store::{AppliedChange, Approval, Call, ChangeState, Db, Job, Note, Retention, Tx, write_copies};
use bytesize::ByteSize;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::effects::{Change, Effects};
use crate::addons::skills::{Learned, learned_folder};
use crate::config::UndoConfig;
use crate::env::{Env, blocking};
use crate::error::{AgentError, Result};
use crate::profile::ProfileEdit;
use crate::text::{head, visible, visible_line};

/// A diff is kept only if the files that it compares are this small in all, and it is no longer than the second.
const MAX_COMPARED_BYTES: u64 = 4 << 20;
const MAX_DIFF_BYTES: usize = 256 << 10;

/// The reverse of one call's [`Effects`]. Its JSON is a stored format.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct ReverseEffects {
    pub files: Reverse,
    pub skills: Vec<Learned>,
    pub profile: Option<ProfileEdit>,
    pub rows: Vec<Row>,
}

/// What to do to a note or a job.
#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub(super) enum Row {
    DeleteNote { id: String },
    RestoreNote { note: Note },
    DeleteJob { id: String },
    RestoreJob { job: Box<Job> },
}

/// What is restored is read now, since it may have changed or gone while the change waited.
fn reverse_rows(db: &Db, scope: &str, effects: &Effects) -> alice_store::Result<Vec<Row>> {
    let mut rows = Vec::new();
    for change in effects.changes.iter().rev() {
        rows.extend(match change {
            Change::SaveNote { note } => Some(Row::DeleteNote { id: note.id.clone() }),
            Change::ForgetNote { note } => db.note(scope, &note.id)?.map(|note| Row::RestoreNote { note }),
            Change::AddJob { job, .. } => Some(Row::DeleteJob { id: job.id.clone() }),
            Change::RemoveJob { id, .. } => db.job(id)?.map(|job| Row::RestoreJob { job: Box::new(job) }),
            Change::SaveSkill { .. } | Change::EditProfile { .. } | Change::Notify { .. } => None,
        });
    }
    Ok(rows)
}

/// The config's key that limits the room of these changes, and its value.
fn size_limit(config: &UndoConfig, is_owners: bool) -> (&'static str, u64) {
    match is_owners {
        true => ("undo.max_size", config.max_size.0),
        false => ("undo.max_stranger_size", config.max_stranger_size.0),
    }
}

/// Changes from before this time are no longer kept.
pub(super) fn kept_since(env: &Env) -> Timestamp {
    env.now() - SignedDuration::try_from(env.config().undo.max_age.0).unwrap_or_default()
}

fn describe(env: &Env, approval: &Approval, call: &Call, effects: &Effects) -> AppliedChange {
    let shown = |text: &str| visible_line(&env.scrub(text));
    let files = effects.files.paths().into_iter();
    let notifications = effects.changes.iter().filter_map(|change| match change {
        Change::Notify { text, .. } => Some(format!("the notification \"{}\"", head(&shown(text), 80))),
        _ => None,
    });
    let stores = effects.stores.iter().filter(|(_, staged)| !staged.is_empty());
    AppliedChange {
        id: approval.id.clone(),
        applied_at: env.now(),
        conversation: call.conversation.clone(),
        call: call.id.clone(),
        turn: call.turn.clone(),
        draft: call.draft.clone(),
        title: shown(&effects.titles().join(", ")),
        files: files.map(|file| shown(&format!("/{}/{}", file.mount, file.path.display()))).collect(),
        state: ChangeState::Applying,
        undone: false,
        undoable: true,
        reason: None,
        irreversible: notifications
            .chain(stores.map(|(addon, _)| format!("what the addon `{addon}` wrote to its own store")))
            .collect(),
        undone_by_turn: None,
    }
}

/// What is stored for a change.
struct Kept {
    change: AppliedChange,
    reverse: ReverseEffects,
    diff: Option<String>,
    bytes: u64,
    checksum: Option<u32>,
}

fn prepare(env: &Env, mut change: AppliedChange, effects: &Effects) -> Result<Kept> {
    let (conversation, skills) = (&change.conversation, learned_folder(&env.home, &change.conversation));
    let reverse = ReverseEffects {
        files: Reverse::of(&effects.files)?,
        skills: effects.skills().filter(|skill| !skill.has_begun(&skills)).cloned().collect(),
        profile: effects.profile().map(ProfileEdit::reversed),
        rows: env.store.read(|db| reverse_rows(db, &conversation.scope(), effects))?,
    };
    let (key, max_bytes) = size_limit(&env.config().undo, conversation.owner);
    let needed = reverse.files.copied_bytes() + serde_json::to_vec(&reverse)?.len() as u64;
    change.reason = if let Some(path) = reverse.files.lost_special_file() {
        Some(format!("it deleted {}, a pipe, socket or device", visible_line(&path.to_string_lossy())))
    } else if needed > max_bytes {
        let (needed, max) = (ByteSize(needed), ByteSize(max_bytes));
        Some(format!("it is too large: its reverse would take {needed}, and {key} is {max}"))
    } else if effects.changes.iter().all(|one| matches!(one, Change::Notify { .. }))
        && change.files.is_empty()
    {
        Some("it only sent a notification".into())
    } else {
        None
    };
    change.undoable = change.reason.is_none();
    let mut kept = Kept { change, reverse, diff: None, bytes: needed, checksum: None };
    if !kept.change.undoable {
        return Ok(kept);
    }
    let files = &kept.reverse.files;
    if files.copied_bytes() > 0 {
        let fill = |copies: &mut dyn std::io::Write| files.write_copies(copies).map_err(AgentError::from);
        kept.checksum = Some(write_copies(env.store.path(), &kept.change.id, fill)?);
    }
    if files.changed_bytes() <= MAX_COMPARED_BYTES {
        let diff = effects.preview(effects.files.remake_diff()?);
        let room = (max_bytes - needed).min(MAX_DIFF_BYTES as u64);
        kept.diff = Some(visible(&env.scrub(&diff))).filter(|diff| diff.len() as u64 <= room);
        kept.bytes += kept.diff.as_ref().map_or(0, |diff| diff.len() as u64);
    }
    Ok(kept)
}

/// Stores the reverse of effects that are about to be applied, and hands the effects back.
pub(super) async fn keep(
    env: &Arc<Env>,
    approval: &Approval,
    call: &Call,
    effects: Effects,
) -> Result<Effects> {
    if !effects.need_approval() {
        return Ok(effects);
    }
    let (change, id) = (describe(env, approval, call, &effects), approval.id.clone());
    // An attempt that a crash cut short has a row, which must not name copies that are being written again.
    if env.store.read(|db| db.change(&id))?.is_some() {
        env.store.write_synced(move |tx| tx.delete_change(&id)).await?;
    }
    let this = env.clone();
    let (kept, effects) = blocking(move || (prepare(&this, change, &effects), effects)).await?;
    let Kept { change, reverse, diff, bytes, checksum } = kept?;
    let stored = env.store.write_synced(move |tx| {
        tx.save_change(&change)?;
        if change.undoable {
            tx.set_reverse(&change.id, &reverse)?;
            tx.set_change_copies(&change.id, bytes, checksum)?;
            tx.set_change_diff(&change.id, diff.as_deref())?;
        }
        Ok(())
    });
    stored.await?;
    Ok(effects)
}

/// Whether an attempt that a crash cut short has written its files, though some may have been edited since.
pub(super) fn has_written(env: &Env, approval: &Approval) -> Result<bool> {
    let reverse = env.store.read(|db| db.reverse_of::<ReverseEffects>(&approval.id))?;
    Ok(reverse.is_some_and(|reverse| reverse.files.was_change_applied()))
}

/// Completes the reverse, once the files and the skills have been written or have failed to be.
pub(super) async fn note_written(env: &Arc<Env>, approval: &Approval, error: Option<&AgentError>) {
    let (is_unfinished, has_failed) = match error {
        None => (false, false),
        Some(AgentError::Files(FileError::Unfinished { .. })) => (true, true),
        Some(AgentError::Files(_)) => return,
        Some(_) => (false, true),
    };
    let (this, id) = (env.clone(), approval.id.clone());
    let noted = blocking(move || {
        let stored = this.store.read(|db| Ok(db.change(&id)?.zip(db.reverse_of::<ReverseEffects>(&id)?)))?;
        let Some((change, mut reverse)) = stored else { return Ok(()) };
        if !is_unfinished {
            reverse.files.note_modes();
        }
        // The call fails, but its files are on the disk or will be, so they can be undone by themselves.
        let has_only_files = has_failed && !change.files.is_empty();
        if has_only_files {
            let skills = learned_folder(&this.home, &change.conversation);
            reverse.skills.retain(|skill| skill.has_begun(&skills));
            reverse.profile = None;
            reverse.rows.clear();
        }
        this.store.post(move |tx| {
            if has_only_files {
                tx.save_change(&AppliedChange {
                    state: ChangeState::Applied,
                    irreversible: vec![],
                    ..change
                })?;
            }
            tx.set_reverse(&id, &reverse)
        });
        Ok::<_, AgentError>(())
    });
    if let Err(error) = noted.await.and_then(|noted| noted) {
        tracing::warn!("the reverse of change {} could not be completed: {error}", approval.id);
    }
}

/// Lists the change that a call has made, in the transaction that commits the rest of it.
pub(super) fn list(tx: &mut Tx, call: &Call) -> alice_store::Result<()> {
    for change in tx.changes_being_applied(&call.id)? {
        let mut change = AppliedChange { state: ChangeState::Applied, applied_at: tx.now(), ..change };
        note_sent(tx, &mut change)?;
        tx.save_change(&change)?;
    }
    Ok(())
}

/// Adds the requests that the change's call, or its turn, has sent.
pub(super) fn note_sent(db: &Db, change: &mut AppliedChange) -> alice_store::Result<()> {
    let calls = match &change.turn {
        Some(turn) => db.calls_of_turn(turn)?,
        None => Vec::from_iter(db.call(&change.call)?),
    };
    for sent in calls.iter().flat_map(|call| &call.sent) {
        let sent = format!("the request {}", visible_line(sent));
        if !change.irreversible.contains(&sent) {
            change.irreversible.push(sent);
        }
    }
    Ok(())
}

/// Deletes what is too old, what does not fit, and the copies that no change has. A failure is only logged,
/// since the next time makes up for it.
pub(super) async fn prune(env: &Arc<Env>) {
    if let Err(error) = try_prune(env).await {
        tracing::warn!("old undo copies could not be deleted: {error}");
    }
}

async fn try_prune(env: &Arc<Env>) -> Result<()> {
    // The owner and the strangers each have their own room, so that neither pushes the other's out.
    for is_owners in [true, false] {
        let (key, max_bytes) = size_limit(&env.config().undo, is_owners);
        let retention = Retention { is_owners, since: kept_since(env), max_bytes };
        let surplus = move |db: &Db| Ok((db.expired_changes(retention)?, db.changes_over_size(retention)?));
        let (expired, over_size) = env.store.read(surplus)?;
        if expired.is_empty() && over_size.is_empty() {
            continue;
        }
        let pruned = env.store.write_synced(move |tx| {
            let (expired, over_size) = surplus(tx)?;
            for change in over_size {
                let reason = Some(format!("its reverse was deleted to make room for later ones ({key})"));
                tx.save_change(&AppliedChange { undoable: false, reason, ..change })?;
            }
            expired.iter().try_for_each(|id| tx.delete_change(id))
        });
        pruned.await?;
    }
    let strays = env.store.read(|db| db.stray_copies())?;
    Ok(blocking(move || strays.delete()).await??)
}
