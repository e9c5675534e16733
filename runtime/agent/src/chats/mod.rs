//! What a connector or the console can see of a chat: its turns, its history, its feed and its files.

mod documents;
mod feeds;
mod media;
pub mod records;
mod typed_urls;
mod uploads;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use alice_documents::{History, HistoryQuery, Turn};
use alice_store::{ChatId, Listener, Signal};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

pub use feeds::Feeds;
pub use media::Media;
pub use typed_urls::TypedUrls;
pub use uploads::{Location, Uploads};

use crate::env::Env;
use crate::error::{AgentError, Result};
use crate::text::visible_line;

pub const MAX_ID_BYTES: usize = 256;
const MAX_TITLE_CHARS: usize = 200;
const NOT_OVER: &str = "The message is saved, but its turn is not over. See the history.";

pub fn check_chat_id(chat: &str) -> Result<()> {
    if chat.is_empty() || chat.len() > MAX_ID_BYTES || chat.contains(char::is_control) {
        let message = format!("a chat's id must be 1 to {MAX_ID_BYTES} bytes of printable text");
        return Err(AgentError::Invalid(message));
    }
    Ok(())
}

pub struct Chats {
    env: Arc<Env>,
    feeds: Arc<Feeds>,
    /// For each turn that someone waits for, a token that is cancelled when it ends or needs an approval.
    awaited: Mutex<HashMap<String, CancellationToken>>,
}

impl Listener for Chats {
    fn on_signal(self: Arc<Self>, signal: &Signal) {
        if let Signal::TurnChanged(turn) = signal
            && !turn.state.goes_on()
        {
            self.wake_waiters(&turn.id);
        }
    }
}

impl Chats {
    pub(crate) fn new(env: &Arc<Env>, feeds: &Arc<Feeds>) -> Arc<Self> {
        env.store.subscribe(Self { env: env.clone(), feeds: feeds.clone(), awaited: Mutex::default() })
    }

    fn wake_waiters(&self, turn: &str) {
        self.awaited.lock().remove(turn).iter().for_each(CancellationToken::cancel);
    }

    /// With a `channel`, another connector's turn is not found.
    pub fn turn(&self, channel: Option<&str>, id: &str) -> Result<Turn> {
        let turn = self.env.store.read(|db| db.turn(id))?;
        let turn = turn.filter(|turn| channel.is_none_or(|own| turn.chat().connector == own));
        turn.map(documents::turn).ok_or_else(|| AgentError::NotFound("there is no such turn".into()))
    }

    /// A connector's turn once it has ended or needs an approval, or as it is after `timeout`.
    pub(crate) async fn await_turn(&self, channel: &str, id: &str, timeout: Duration) -> Result<Turn> {
        let deadline = Instant::now() + timeout;
        while Instant::now() < deadline {
            // The token is taken before the read, so that an end just after the read is not missed.
            let halted = self.awaited.lock().entry(id.to_owned()).or_default().clone();
            let turn = self.turn(Some(channel), id);
            if !turn.as_ref().is_ok_and(|turn| turn.state.goes_on()) {
                self.wake_waiters(id);
                return turn;
            }
            tokio::select! {
                biased;
                () = halted.cancelled() => {}
                () = self.env.tasks.stopped.cancelled() => return Err(AgentError::Unavailable(NOT_OVER.into())),
                () = sleep_until(deadline) => {}
            }
        }
        self.turn(Some(channel), id)
    }

    /// An empty title brings back the one that is made from the first message.
    pub async fn rename(&self, chat: ChatId, title: &str) -> Result<()> {
        if title.chars().count() > MAX_TITLE_CHARS {
            return Err(AgentError::Invalid(format!(
                "a title can have at most {MAX_TITLE_CHARS} characters"
            )));
        }
        let title = visible_line(&self.env.scrub(title.trim()));
        let renamed = self
            .env
            .store
            .write_synced(move |tx| tx.knows_chat(&chat)?.then(|| tx.set_title(&chat, &title)).transpose());
        renamed.await?.ok_or_else(|| AgentError::NotFound("there is no such conversation".into()))
    }

    pub async fn history(&self, channel: &str, query: &HistoryQuery) -> Result<History> {
        check_chat_id(&query.chat)?;
        let (store, chat) = (&self.env.store, ChatId::new(channel, &query.chat));
        let before = query.before.as_ref().map(|before| before.parse()).transpose();
        let before =
            before.map_err(|_| AgentError::Invalid("`before` must come from an earlier page".into()))?;
        // The cursor is taken first, so a record may come twice but is never missed.
        let cursor = self.feeds.cursor(&chat);
        // This is read before the page, so that a chat which is not busy never lacks its last reply.
        let busy = store.read(|db| db.open_turns(&chat))?.iter().any(|turn| turn.state.goes_on());
        store.files_caught_up().await;
        let page = store.history(&chat, before, query.limit.unwrap_or(50).clamp(1, 500) as usize)?;
        let records = page.records.into_iter().map(documents::session_line).collect();
        Ok(History { records, before: page.before.map(|at| at.to_string()), cursor, busy })
    }
}
