//! Lists the changes that were applied, and undoes one whole or not at all.
//!
//! An undo is first stored as begun. Then come its files, in one journal, its skills, and last one transaction
//! with everything else. After a crash, the disk tells whether it is to be finished or given up.

use std::sync::Arc;

use alice_sandbox::FileError;
use alice_store::{AppliedChange, ChangeState, ChatId, Tx, copies_path};
use serde_json::json;

use super::Committer;
use super::reverse::{self, ReverseEffects, Row};
use crate::addons::skills::learned_folder;
use crate::chats::records;
use crate::env::{Env, LogEvent, blocking};
use crate::error::{AgentError, Result};
use crate::jobs;
use crate::text::{head, visible_line};

/// How many files the model is told of by name.
const MAX_FILES_NAMED: usize = 20;

#[derive(Default)]
pub struct UndoRequest {
    /// With `None`, it is the last change that has not been undone.
    pub id: Option<String>,
    /// The chat that asks, and its turn. Without an id, only that chat's changes count.
    pub from: Option<(ChatId, String)>,
}

pub struct Undo {
    pub(crate) env: Arc<Env>,
    pub(crate) committer: Arc<Committer>,
}

/// What the owner is told of a change that has been undone.
pub fn describe_undone(change: &AppliedChange) -> String {
    let done = format!("Undid change {}: {}.", change.id, change.title);
    match change.irreversible.as_slice() {
        [] => done,
        stays => format!("{done}\nThis cannot be taken back: {}.", stays.join("; ")),
    }
}

fn refusal(change: &AppliedChange, cause: impl std::fmt::Display) -> AgentError {
    AgentError::Conflict(format!("change {} was not undone, and nothing was changed: {cause}", change.id))
}

impl Undo {
    /// The latest first.
    pub fn list(&self, limit: u32) -> Result<Vec<AppliedChange>> {
        Ok(self.env.store.read(|db| db.changes(reverse::kept_since(&self.env), limit))?)
    }

    pub fn get(&self, id: &str) -> Result<AppliedChange> {
        let found =
            self.env.store.read(|db| db.change_of_approval(id))?.filter(|change| self.is_listed(change));
        found.ok_or_else(|| {
            let unknown = format!("there is no applied change `{}`; ", visible_line(head(id, 40)));
            AgentError::advised("not-found", unknown, "changes", " lists them")
        })
    }

    fn is_listed(&self, change: &AppliedChange) -> bool {
        change.state != ChangeState::Applying && change.applied_at >= reverse::kept_since(&self.env)
    }

    pub async fn undo(&self, request: UndoRequest) -> Result<AppliedChange> {
        self.env.switch.check(None)?;
        self.env.tasks.check_not_stopping()?;
        let _committing = self.committer.committing.lock().await;
        self.env.switch.check(None)?;
        let undone = self.undo_alone(request).await;
        reverse::prune(&self.env).await;
        undone
    }

    async fn undo_alone(&self, UndoRequest { id, from }: UndoRequest) -> Result<AppliedChange> {
        let (store, (chat, turn)) = (&self.env.store, from.unzip());
        let finished = self.settle_interrupted().await?;
        // A turn that runs again after a crash must not go on to the change before.
        let repeated = turn.as_ref().map(|turn| store.read(|db| db.change_undone_by(turn))).transpose()?;
        let is_asked = |change: &AppliedChange| id.as_ref().is_none_or(|id| *id == change.id);
        if let Some(undone) = repeated.flatten().or(finished.into_iter().find(is_asked)) {
            return Ok(undone);
        }
        let change = match &id {
            Some(id) => self.get(id)?,
            None => (store.read(|db| db.last_change(chat.as_ref()))?)
                .filter(|change| self.is_listed(change))
                .ok_or_else(|| AgentError::NotFound("there is no change left to undo".into()))?,
        };
        if change.undone {
            return Err(AgentError::Conflict(format!("change {} has already been undone", change.id)));
        }
        let Some(reverse) = store.read(|db| db.reverse_of::<ReverseEffects>(&change.id))? else {
            let (reason, title) = (change.reason.as_deref().unwrap_or("its reverse is gone"), &change.title);
            let text = format!("change {} ({title}) cannot be undone, because {reason}; ", change.id);
            return Err(AgentError::advised("conflict", text, "changes", " lists the others"));
        };
        self.check(&change, &reverse).map_err(|error| refusal(&change, error))?;

        let change = AppliedChange { undone_by_turn: turn, ..change };
        self.set_state(&change, ChangeState::Undoing).await?;
        let (copies, journal) = (copies_path(store.path(), &change.id), self.env.home.journal());
        let (written, reverse) = blocking(move || (reverse.files.apply(&copies, &journal), reverse)).await?;
        let cause = match written {
            Ok(()) => return self.finish(change, reverse).await,
            Err(error @ FileError::Unfinished { .. }) => return Err(error.into()),
            Err(FileError::Changed { path }) => format!("{} has changed since", path.display()),
            Err(error) => error.to_string(),
        };
        self.set_state(&change, ChangeState::Applied).await?;
        Err(refusal(&change, visible_line(&cause)))
    }

    /// Fails if a mount no longer allows it, or a skill or the profile has changed. The files are checked as they are written.
    fn check(&self, change: &AppliedChange, reverse: &ReverseEffects) -> Result<()> {
        let paths = reverse.files.paths();
        if !paths.is_empty() {
            let mounts = self.env.config().mounts_for(&change.conversation)?;
            let is_allowed = |file: &&alice_sandbox::ChangedPath| {
                mounts.iter().any(|mount| mount.root == file.root && mount.allows_change(&file.path))
            };
            if let Some(file) = paths.iter().find(|file| !is_allowed(file)) {
                let (mount, path) = (&file.mount, visible_line(&file.path.to_string_lossy()));
                return Err(AgentError::Conflict(format!(
                    "the mount `{mount}` no longer allows changing {path}"
                )));
            }
        }
        reverse.profile.iter().try_for_each(|edit| edit.check(&self.env.home))?;
        let skills = learned_folder(&self.env.home, &change.conversation);
        reverse.skills.iter().try_for_each(|skill| skill.check_uninstall(&skills))
    }

    async fn set_state(&self, change: &AppliedChange, state: ChangeState) -> Result<()> {
        let undone_by_turn = change.undone_by_turn.clone().filter(|_| state != ChangeState::Applied);
        let change = AppliedChange { state, undone_by_turn, ..change.clone() };
        // Its chat may have been forgotten meanwhile.
        let save = move |tx: &mut Tx| tx.change(&change.id)?.map_or(Ok(()), |_| tx.save_change(&change));
        Ok(self.env.store.write_synced(save).await?)
    }

    /// Undoes what is not a file of a mount. Doing it again after a crash does no harm.
    async fn finish(&self, change: AppliedChange, reverse: ReverseEffects) -> Result<AppliedChange> {
        let (folder, ReverseEffects { skills, profile, rows, .. }) =
            (learned_folder(&self.env.home, &change.conversation), reverse);
        blocking(move || skills.iter().try_for_each(|skill| skill.uninstall(&folder))).await??;
        // After a crash the owner may have edited the profile, and their text then stays.
        let home = self.env.home.clone();
        if let Some(edit) = profile.filter(|edit| edit.check(&home).is_ok()) {
            blocking(move || edit.apply(&home)).await??;
        }
        Ok(self.env.store.write_synced(move |tx| write_undone(tx, change, rows)).await?)
    }

    /// Finishes each undo that was interrupted after it had changed the disk, and returns those. It gives up
    /// the others.
    async fn settle_interrupted(&self) -> Result<Vec<AppliedChange>> {
        let mut finished = Vec::new();
        for change in self.env.store.read(|db| db.changes_being_undone())? {
            let reverse: ReverseEffects =
                self.env.store.read(|db| db.reverse_of(&change.id))?.unwrap_or_default();
            let (skills, journal) =
                (learned_folder(&self.env.home, &change.conversation), self.env.home.journal());
            let has_profile = reverse.profile.iter().any(|edit| edit.is_applied(&self.env.home));
            let examined = blocking(move || {
                alice_sandbox::recover_files(&journal)?;
                let has_begun = has_profile
                    || reverse.files.was_applied()
                    || reverse.skills.iter().any(|skill| skill.is_being_uninstalled(&skills));
                if !has_begun {
                    reverse.files.clean_up();
                }
                Ok::<_, AgentError>(has_begun.then_some(reverse))
            });
            match examined.await?? {
                Some(reverse) => finished.push(self.finish(change, reverse).await?),
                None => self.set_state(&change, ChangeState::Applied).await?,
            }
        }
        Ok(finished)
    }

    /// Settles the undo that a crash interrupted. It comes before anything else may change the disk.
    pub(crate) async fn recover(&self) {
        let _committing = self.committer.committing.lock().await;
        if let Err(error) = self.settle_interrupted().await {
            tracing::error!("an undo could not be finished: {error}");
        }
    }

    /// Deletes the reverses that are too old or too many.
    pub(crate) async fn expire(&self) {
        let _committing = self.committer.committing.lock().await;
        reverse::prune(&self.env).await;
    }
}

fn write_undone(tx: &mut Tx, change: AppliedChange, rows: Vec<Row>) -> alice_store::Result<AppliedChange> {
    let mut change = AppliedChange { state: ChangeState::Undone, undone: true, undoable: false, ..change };
    // Its chat may have been forgotten meanwhile, and nothing of it may come back then.
    if tx.change(&change.id)?.is_none() {
        return Ok(change);
    }
    let scope = change.conversation.scope();
    let deletes_notes = rows.iter().any(|row| matches!(row, Row::DeleteNote { .. }));
    for row in rows {
        match row {
            Row::DeleteNote { id } => tx.forget_note(&scope, &id)?,
            Row::RestoreNote { note } if tx.note(&scope, &note.id)?.is_none() => {
                tx.add_note(&scope, note).map(drop)?
            }
            Row::DeleteJob { id } => jobs::delete(tx, id).map(drop)?,
            Row::RestoreJob { job } if tx.job(&job.id)?.is_none() => jobs::insert(tx, *job)?,
            Row::RestoreNote { .. } | Row::RestoreJob { .. } => {}
        }
    }
    if deletes_notes {
        tx.erase_forgotten_words()?;
    }
    reverse::note_sent(tx, &mut change)?;
    tx.save_change(&change)?;
    let (id, chat, title) = (change.id.clone(), change.conversation.id.clone(), change.title.clone());
    LogEvent::ChangeUndone { id, chat, call: change.call.clone(), title }.log(tx)?;
    // A call with no turn has no history.
    if change.turn.is_some() {
        let mut note = records::note(note_for_model(&change));
        note.rest.insert(records::SAID.into(), format!("Undone: {}.", change.title).into());
        records::append(tx, &change.conversation.id, note)?;
    }
    Ok(change)
}

fn note_for_model(change: &AppliedChange) -> String {
    let mut note = format!("[The owner has undone an earlier change of this chat: {}.", json!(change.title));
    if !change.files.is_empty() {
        let (named, others) = change.files.split_at(change.files.len().min(MAX_FILES_NAMED));
        let others = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
        note += &format!(" These are again as they were before it: {}{others}.", json!(named));
    }
    note + " Do not make it again unless you are asked to.]"
}
