//! The notes and the profile, as the owner reads and edits them by hand. That needs no approval, and has no undo.

use std::sync::Arc;

use alice_store::{Note, NotePage, NoteScope, Tx};

use super::Committer;
use super::effects::Change;
use super::host::checked_text;
use super::staged::new_note;
use crate::env::{Env, LogEvent, blocking};
use crate::error::{AgentError, Result};
use crate::profile::Profile;
use crate::search::Search;
use crate::text::{head, visible, visible_line};

/// What stands in an approval or a diff in place of a note that the owner has forgotten.
const FORGOTTEN: &str = "(forgotten)";

pub struct Memory {
    pub(crate) env: Arc<Env>,
    pub(crate) search: Arc<Search>,
    pub(crate) committer: Arc<Committer>,
}

impl Memory {
    pub fn list(&self, scope: &str, before: Option<i64>, limit: u32) -> Result<NotePage> {
        Ok(self.env.store.read(|db| db.notes(scope, before, limit))?)
    }

    pub fn scopes(&self) -> Result<Vec<NoteScope>> {
        Ok(self.env.store.read(|db| db.note_scopes())?)
    }

    pub async fn search(&self, scope: &str, query: &str, limit: u32) -> Result<Vec<Note>> {
        self.search.notes(scope, query, limit).await
    }

    /// An exact repeat gives the note that is there.
    pub async fn add(&self, scope: String, text: &str) -> Result<Note> {
        let note = new_note(&self.env, checked_text(&self.env, text.trim())?);
        Ok(self.env.store.write_synced(move |tx| save(tx, &scope, note)).await?)
    }

    /// The corrected note has a new id, so that nothing which names the old one can bring its text back or
    /// overwrite the new.
    pub async fn edit(&self, scope: String, id: String, text: &str) -> Result<Note> {
        let (new, missing) = (new_note(&self.env, checked_text(&self.env, text.trim())?), no_such_note(&id));
        let edited = self.env.store.write_synced(move |tx| match tx.note(&scope, &id)? {
            Some(old) if old.text != new.text => {
                erase(tx, &scope, old)?;
                save(tx, &scope, new).map(Some)
            }
            unchanged => Ok(unchanged),
        });
        let note = edited.await?.ok_or(missing)?;
        self.erase_old_pages().await;
        Ok(note)
    }

    pub async fn forget(&self, scope: String, id: String) -> Result<()> {
        let missing = no_such_note(&id);
        let forget = move |tx: &mut Tx| tx.note(&scope, &id)?.map(|note| erase(tx, &scope, note)).transpose();
        self.env.store.write_synced(forget).await?.ok_or(missing)?;
        self.erase_old_pages().await;
        Ok(())
    }

    /// The note is gone by now, so a failure is only logged.
    async fn erase_old_pages(&self) {
        if let Err(error) = self.env.store.erase_old_pages().await {
            tracing::warn!("a forgotten note may stay in the database's files until she next stops: {error}");
        }
    }

    pub fn profile(&self) -> Profile {
        Profile::load(&self.env.home)
    }

    /// Fails if the profile has changed since `version`.
    pub async fn set_profile(&self, text: String, version: String) -> Result<Profile> {
        let (_committing, home) = (self.committer.committing.lock().await, self.env.home.clone());
        let profile = blocking(move || Profile::save(&home, &text, &version)).await??;
        self.env.log(LogEvent::ProfileSaved {});
        Ok(profile)
    }
}

fn no_such_note(id: &str) -> AgentError {
    let text =
        format!("there is no note `{}`, or it has been edited or forgotten; ", visible_line(head(id, 40)));
    AgentError::advised("not-found", text, "memory list", " lists the notes")
}

fn save(tx: &mut Tx, scope: &str, note: Note) -> alice_store::Result<Note> {
    let (id, saved) = (note.id.clone(), tx.add_note(scope, note)?);
    if saved.id == id {
        LogEvent::NoteSaved { id }.log(tx)?;
    }
    Ok(saved)
}

/// Deletes a note, with its words in the index and its copies in the record of how it was saved.
fn erase(tx: &mut Tx, scope: &str, note: Note) -> alice_store::Result<()> {
    tx.forget_note(scope, &note.id)?;
    tx.erase_forgotten_words()?;
    tx.replace_in_results(&note, FORGOTTEN)?;
    let (id, blank) = (note.id.clone(), Note { text: FORGOTTEN.into(), ..note.clone() });
    for change in [|note| Change::SaveNote { note }, |note| Change::ForgetNote { note }] {
        let [old, new] = [&note, &blank].map(|note| visible(&change(note.clone()).preview()));
        tx.replace_in_previews(&old, &new)?;
    }
    LogEvent::NoteForgotten { id }.log(tx)
}
