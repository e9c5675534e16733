//! The drafts that were set aside, and taking one up again.

use std::sync::Arc;

use alice_store::{Conversation, Draft, Turn};

use super::read;
use crate::addons::Registry;
use crate::calls::effects::Author;
use crate::calls::rows::drafts as rows;
use crate::config::MCP_ASK;
use crate::env::{Env, blocking};
use crate::error::{AgentError, Result};
use crate::text::{head, visible_line};

pub struct Shelf {
    pub(crate) env: Arc<Env>,
    pub(crate) registry: Arc<Registry>,
}

impl Shelf {
    /// The drafts that a chat may take up, the latest first. The owner's chats and jobs share theirs.
    pub fn list(&self, chat: &Conversation) -> Result<Vec<Draft>> {
        let mut drafts = self.env.store.read(|db| db.shelved_drafts((!chat.owner).then_some(&chat.id)))?;
        drafts.retain(|draft| draft.conversation.owner == chat.owner);
        // A token opens one surface, even where that surface has the owner's tools.
        drafts.retain(|draft| chat.id.connector != MCP_ASK || draft.conversation.id.connector == MCP_ASK);
        Ok(drafts)
    }

    /// The draft `id` or, with none, the chat's open one, or else the last that was shelved there.
    fn find(&self, turn: &Turn, id: &str) -> Result<Draft> {
        let open = self.env.store.read(|db| db.open_draft(&turn.draft_key()))?;
        let is_meant = |draft: &Draft| {
            if id.is_empty() {
                draft.conversation.id == *turn.chat()
            } else {
                draft.id.eq_ignore_ascii_case(id)
            }
        };
        open.into_iter().chain(self.list(&turn.conversation)?).find(is_meant).ok_or_else(|| {
            AgentError::NotFound(match id {
                "" => "This chat has no draft. `/drafts` lists the shelved ones.".into(),
                id => format!("There is no draft `{}`. `/drafts` lists them.", visible_line(head(id, 40))),
            })
        })
    }

    /// Makes a draft this turn's, so that it is offered as the turn ends.
    pub async fn take_up(&self, turn: &Turn, id: &str) -> Result<Draft> {
        let found = self.find(turn, id)?;
        if found.conversation.owner && found.conversation.workspace != turn.conversation.workspace {
            let made = found.conversation.workspace.map_or("without --workspace".into(), |folder| {
                format!("with --workspace {}", folder.display())
            });
            return Err(AgentError::Conflict(format!(
                "That draft was made {made}, so take it up in the same way."
            )));
        }
        let (env, id) = (self.env.clone(), found.id.clone());
        let mut effects = blocking(move || read(&env, &id)).await??;
        // The owner reviews it afresh, so it is bound to the addons as they are now.
        for (name, author) in &mut effects.authors {
            let entry = self.registry.require(name)?;
            if let Some(component) = self.registry.loaded(&entry).await {
                *author = Author::new(&entry.config, component.addon.digest.clone());
            }
        }
        let effect = blocking(move || serde_json::to_string(&effects)).await??;
        let (key, turn, chat) = (turn.draft_key(), turn.id.clone(), turn.conversation.id.clone());
        let taken = self.env.store.write(move |tx| {
            if tx.open_draft(&key)?.is_some_and(|open| open.id != found.id) {
                let message = "This chat has a draft already. Answer that first, or shelve it with `/stop`.";
                return Ok(Err(AgentError::Conflict(message.into())));
            }
            let Some(mut draft) = tx.draft(&found.id)?.filter(|now| now.revision == found.revision) else {
                return Ok(Err(AgentError::Conflict("That draft has just changed. Try again.".into())));
            };
            rows::withdraw_offers(tx, &draft.id, rows::SUPERSEDED)?;
            (draft.key, draft.turn, draft.conversation.id) = (Some(key), turn, chat);
            (draft.revision, draft.is_refused, draft.must_ask) = (draft.revision + 1, false, true);
            draft.conversation.parent_chat =
                draft.conversation.parent_chat.filter(|_| !draft.conversation.owner);
            tx.save_draft(&mut draft)?;
            tx.set_draft_effect(&draft.id, &effect)?;
            rows::note_taken_up(tx, &draft)?;
            Ok(Ok(draft))
        });
        taken.await?
    }

    pub async fn discard(&self, turn: &Turn, id: &str) -> Result<Draft> {
        let found = self.find(turn, id)?;
        let dropped = self.env.store.write_synced(move |tx| {
            let Some(draft) = tx.draft(&found.id)? else { return Ok(None) };
            Ok(rows::discard(tx, &draft, "`/draft drop` was sent")?.then_some(draft))
        });
        dropped.await?.ok_or_else(|| AgentError::Conflict("That draft has just been answered.".into()))
    }
}
