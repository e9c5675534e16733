//! The agent's services, as one instance of a connector sees them: its own chats and nothing else.

use std::sync::Arc;
use std::time::Duration;

use alice_documents::{Attachment, Chat, Dispatched, History, HistoryQuery, Inbound, Turn};
use alice_sandbox::{ConnectorServices, EventSource, Failure, KeyValueStore, Sandbox};
use alice_store::{ChatId, Db, TurnKind};
use async_trait::async_trait;
use tokio::sync::watch;
use tokio::time::Instant;

use crate::addons::{Entry, Registry};
use crate::caller::Caller;
use crate::calls::key_value::StagedStore;
use crate::calls::{Answer, Calls};
use crate::channels::{ConnectorInfo, describe_answer, owner_chats};
use crate::chats::{Chats, Feeds, Media, check_chat_id};
use crate::env::{Env, LogEvent};
use crate::error::{AgentError, Result};
use crate::text::head;
use crate::turns::{Inbox, Intake, Origin};

/// No conversation's scope is empty, so an addon's tools never share its connector's store.
const CONNECTOR_SCOPE: &str = "";

/// What runs a connector, and the parts behind the WIT's `runtime` interface.
pub struct ConnectorRuntime {
    pub env: Arc<Env>,
    pub sandbox: Sandbox,
    pub registry: Arc<Registry>,
    pub feeds: Arc<Feeds>,
    pub chats: Arc<Chats>,
    pub media: Arc<Media>,
    pub calls: Arc<Calls>,
    pub inbox: Arc<Inbox>,
    pub intake: Arc<Intake>,
}

pub(super) struct ConnectorHost {
    pub runtime: Arc<ConnectorRuntime>,
    pub entry: Arc<Entry>,
    pub info: ConnectorInfo,
    /// Who sent the HTTP request that this instance serves.
    pub caller: Option<Caller>,
    /// When the receive loop has promised to report again.
    pub deadline: Option<watch::Sender<Option<Instant>>>,
}

impl ConnectorHost {
    fn read<T>(&self, query: impl FnOnce(&Db) -> alice_store::Result<T>) -> Result<T> {
        Ok(self.runtime.env.store.read(query)?)
    }

    fn store(&self) -> StagedStore {
        StagedStore::new(&self.entry.config, CONNECTOR_SCOPE)
    }

    /// A connector's write needs no approval, so it is committed at once.
    async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut StagedStore, &Db) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let mut staged = self.store();
        let written = self.runtime.env.store.write_synced(move |tx| match work(&mut staged, tx) {
            Ok(reply) => staged.commit(tx).map(|()| Ok(reply)),
            refused => Ok(refused),
        });
        written.await?
    }
}

#[async_trait]
impl KeyValueStore for ConnectorHost {
    async fn get(&self, key: String) -> Result<Option<Vec<u8>>, Failure> {
        Ok(self.read(|db| Ok(self.store().get(db, &key)))??)
    }

    async fn put(&self, key: String, value: Option<Vec<u8>>) -> Result<(), Failure> {
        Ok(self.write(|store, db| store.put(db, key, value)).await?)
    }

    async fn keys(&self, prefix: String) -> Result<Vec<String>, Failure> {
        Ok(self.read(|db| Ok(self.store().keys(db, &prefix)))??)
    }

    async fn compare_and_swap(
        &self,
        key: String,
        old: Option<Vec<u8>>,
        new: Option<Vec<u8>>,
    ) -> Result<bool, Failure> {
        Ok(self.write(|store, db| store.compare_and_swap(db, key, old, new)).await?)
    }
}

#[async_trait]
impl ConnectorServices for ConnectorHost {
    async fn dispatch(&self, message: Inbound) -> Result<Dispatched, Failure> {
        if let Some(component) = self.entry.component().filter(|_| self.entry.config.grants.owner) {
            component.connector_authority.used().note("owner");
        }
        let (connector, admission) = (self.info.channel.clone(), self.info.admission.clone());
        let origin = Origin {
            connector,
            admission,
            caller: self.caller.clone(),
            workspace: None,
            kind: TurnKind::Chat,
        };
        Ok(self.runtime.intake.dispatch(origin, message).await?)
    }

    async fn subscribe(&self, chat: String, cursor: Option<String>) -> Result<Box<dyn EventSource>, Failure> {
        check_chat_id(&chat)?;
        Ok(Box::new(self.runtime.feeds.follow(&ChatId::new(&self.info.channel, &chat), cursor.as_deref())))
    }

    async fn history(&self, query: HistoryQuery) -> Result<History, Failure> {
        Ok(self.runtime.chats.history(&self.info.channel, &query).await?)
    }

    async fn chats(&self) -> Result<Vec<Chat>, Failure> {
        let chats = self.read(|db| db.chats(Some(&self.info.channel)))?.into_iter();
        Ok(chats
            .map(|one| Chat {
                connector: one.id.connector,
                chat: one.id.chat,
                updated_at: one.updated_at.to_string(),
            })
            .collect())
    }

    async fn turn(&self, id: String, timeout: Duration) -> Result<Turn, Failure> {
        Ok(self.runtime.chats.await_turn(&self.info.channel, &id, timeout).await?)
    }

    async fn cancel(&self, chat: String, only: Option<String>) -> Result<u32, Failure> {
        let chat = ChatId::new(&self.info.channel, &chat);
        Ok(self
            .runtime
            .inbox
            .cancel(&chat, move |turn| only.as_ref().is_none_or(|id| *id == turn.id))
            .await?)
    }

    async fn answer_approval(&self, answer: alice_documents::Answer) -> Result<String, Failure> {
        let alice_documents::Answer { approval, approve, sender, reason, .. } = answer;
        let (admission, channel) = (&self.info.admission, &self.info.channel);
        let is_owner = match &self.caller {
            Some(caller) => *caller == Caller::Owner && admission.owner,
            None => self.read(|db| {
                // Where only the owner's chat is listed, its id may not be theirs. Their message there has that.
                let known = owner_chats::last_message(db, channel, admission)?.and_then(|last| last.sender);
                Ok(known.is_some_and(|owner| owner.id == sender.id)
                    || admission.is_owner(db, channel, &sender.id)?)
            })?,
        };
        if !is_owner || !admission.approvals {
            let (connector, sender) = (channel.clone(), head(&sender.id, 80).into());
            self.runtime.env.log(LogEvent::ApprovalRefused { connector, sender });
            return Err(AgentError::Denied("Only the owner can answer an approval.".into()).into());
        }
        let (answer, by) =
            (Answer { approve, reason, ..Answer::default() }, format!("{channel}:{}", sender.id));
        let approval = self.runtime.calls.answer(&approval, answer, &by).await?;
        Ok(describe_answer(&approval))
    }

    async fn put_media(
        &self,
        name: String,
        media_type: String,
        data: Vec<u8>,
    ) -> Result<Attachment, Failure> {
        // Nobody knows yet whose the file is. It is kept for good once a message of the owner's has it.
        Ok(self.runtime.media.put(&self.info.channel, &name, &media_type, data, false).await?)
    }

    async fn media(&self, id: String) -> Result<Vec<u8>, Failure> {
        Ok(self.runtime.media.read(&self.info.channel, &id)?)
    }

    fn alive(&self, within: Duration) {
        if let Some(deadline) = &self.deadline {
            deadline.send_replace(Some(Instant::now() + within));
        }
    }
}
