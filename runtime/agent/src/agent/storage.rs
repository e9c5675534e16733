//! The upkeep of stored data: checks, expiry, and forgetting a conversation.

use std::sync::Arc;
use std::time::Duration;

use alice_store::{ChatId, Depth, Forgetting, Forgotten, file_name};
use jiff::SignedDuration;
use tokio::time::{Instant, sleep, timeout};

use crate::calls::rows::cancel_approvals;
use crate::chats::{Feeds, Media};
use crate::env::{Env, LogEvent};
use crate::error::{AgentError, Result};
use crate::recordings::Recordings;
use crate::text::{head, visible_line};
use crate::turns::Inbox;

/// How long a daemon's start waits for the check, so that a small home is never seen unchecked.
const CHECK_WAIT: Duration = Duration::from_millis(250);
const CHECK_INTERVAL: Duration = Duration::from_secs(24 * 3600);
/// How long a chat's turns and calls get to stop before it is forgotten.
const STOP_TIMEOUT: Duration = Duration::from_secs(10);
/// How long finished turns are kept, and so how long a duplicate message is recognised.
const MAX_TURN_AGE: SignedDuration = SignedDuration::from_hours(14 * 24);
const MAX_DRAFT_AGE: SignedDuration = SignedDuration::from_hours(30 * 24);

pub(super) async fn check_daily(env: Arc<Env>) {
    loop {
        sleep(CHECK_INTERVAL).await;
        env.store.start_check(Depth::Everything);
    }
}

pub struct Storage {
    pub(super) env: Arc<Env>,
    pub(super) feeds: Arc<Feeds>,
    pub(super) media: Arc<Media>,
    pub(super) recordings: Arc<Recordings>,
    pub(super) inbox: Arc<Inbox>,
}

impl Storage {
    /// Readies a store that has just been opened.
    pub(super) async fn prepare(&self) -> Result<()> {
        let (store, path) = (&self.env.store, self.env.home.path().to_owned());
        if self.env.is_daemon {
            // After this she starts anyway, and health says that the check goes on.
            let _ = timeout(CHECK_WAIT, store.checked()).await;
        }
        if !store.read(|db| db.is_home(&path))? {
            store.write(move |tx| tx.set_home(&path)).await?;
        }
        Ok(())
    }

    pub(super) fn expire(&self) {
        self.env.store.post(|tx| tx.prune(tx.now() - MAX_TURN_AGE));
        self.env.store.post(|tx| tx.prune_drafts(tx.now() - MAX_DRAFT_AGE));
        self.media.expire();
        self.recordings.expire();
    }

    /// Stops whatever a chat is doing, and deletes it everywhere.
    pub async fn forget(&self, chat: ChatId) -> Result<Forgotten> {
        let (Env { store, home, tasks, .. }, name) = (&*self.env, visible_line(head(&chat.to_string(), 300)));
        tasks.check_not_stopping()?;
        // A stranger's chat has a workspace and skills of its own.
        let own =
            |folder| home.data().join(folder).join(file_name(&chat.connector)).join(file_name(&chat.chat));
        let folders = Vec::from(["workspaces", "skills"].map(own));
        store.flush().await?;
        if !store.read(|db| db.knows_chat(&chat))?
            && !folders.iter().any(|folder| folder.exists())
            && !self.recordings.forget(&chat).await?
        {
            let unknown = format!("there is no conversation {name}; the console lists them, and ");
            return Err(AgentError::advised("not-found", unknown, "events", " names them"));
        }
        let deadline = Instant::now() + STOP_TIMEOUT;
        while Instant::now() < deadline {
            self.inbox.cancel(&chat, |_| true).await?;
            let origin = chat.clone();
            let is_busy = store.write(move |tx| {
                cancel_approvals(tx, |approval| approval.origin == origin, "its conversation was forgotten")?;
                tx.is_chat_busy(&origin)
            });
            let is_busy = is_busy.await?;
            if !is_busy {
                self.recordings.forget(&chat).await?;
            }
            if !is_busy
                && let Some(forgotten) =
                    store.forget(Forgetting { chat: chat.clone(), folders: folders.clone() }).await?
            {
                self.feeds.clear(&chat);
                self.env.log(LogEvent::ChatForgotten { connector: chat.connector });
                return Ok(forgotten);
            }
            sleep(Duration::from_millis(20)).await;
        }
        Err(AgentError::advised(
            "conflict",
            format!("{name} is still busy, so nothing was deleted; "),
            "kill",
            " stops it",
        ))
    }
}
