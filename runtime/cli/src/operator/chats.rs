//! Every connector's conversations. Reading them works while the kill switch is engaged.

use std::path::PathBuf;
use std::time::Duration;

use alice_agent::config::MCP_ASK;
use alice_agent::{AgentError, Origin, Result, TERMINAL};
use alice_documents::{Dispatched, Event, History, HistoryQuery, Turn};
use alice_model::Block;
use alice_sandbox::EventSource;
use alice_store::{Attachment, ChatId, ChatSummary, Forgotten, Inbound, Sender, TurnState};
use axum::Json;
use axum::body::Bytes;
use axum::extract::{Path, Query};
use futures_util::{Stream, StreamExt, stream};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Operator, Route, to_the_end};

pub const HISTORY: Route<Query<ChatQuery>, History> = Route::get("/api/conversations/history");
pub const FOLLOW: Route<Query<ChatQuery>, Event> = Route::get("/api/conversations/events");
pub const OPEN_TURNS: Route<Query<ChatId>, Vec<OpenTurn>> = Route::get("/api/conversations/turns");
pub const TURN: Route<Path<String>, Turn> = Route::get("/api/turns/{id}");
pub const CANCEL: Route<Path<String>, Cancelled> = Route::post("/api/turns/{id}/cancel");
pub const FORGET: Route<Json<ChatId>, Forgotten> = Route::post("/api/forget");
pub const SAY: Route<Json<TerminalMessage>, Dispatched> = Route::post("/control/terminal");
pub const UPLOAD: Route<(Query<TerminalFile>, Bytes), Attachment> = Route::post("/control/terminal/media");

/// A chat, with the page of its history to read or the cursor to follow it from.
#[derive(Default, Serialize, Deserialize)]
pub struct ChatQuery {
    pub connector: String,
    pub chat: String,
    pub before: Option<String>,
    pub limit: Option<u64>,
    pub cursor: Option<String>,
}

impl From<ChatId> for ChatQuery {
    fn from(ChatId { connector, chat }: ChatId) -> Self {
        Self { connector, chat, ..Self::default() }
    }
}

/// The chats of one connector or of all, the latest first.
pub async fn list(operator: Operator, connector: Option<&str>) -> Result<Vec<ChatSummary>> {
    Ok(operator.agent.env.store.read(|db| db.chats(connector))?)
}

pub async fn history(operator: Operator, query: ChatQuery) -> Result<History> {
    let ChatQuery { connector, chat, before, limit, .. } = query;
    let limit = limit.map(|limit| limit.try_into().unwrap_or(u32::MAX));
    operator.agent.chats.history(&connector, &HistoryQuery { chat, before, limit }).await
}

/// The content of a record's message, which is text or a list of blocks. Unknown blocks are left out.
pub fn blocks(content: &Value) -> impl Iterator<Item = Block> {
    let listed = content.as_array().into_iter().flatten().filter_map(|block| Block::deserialize(block).ok());
    content.as_str().map(|text| Block::Text { text: text.into() }).into_iter().chain(listed)
}

pub async fn follow(operator: Operator, query: ChatQuery) -> Result<impl Stream<Item = Event>> {
    let follower =
        operator.agent.feeds.follow(&ChatId::new(&query.connector, &query.chat), query.cursor.as_deref());
    let batches = stream::unfold(follower, |mut follower| async {
        Some((stream::iter(follower.next().await?), follower))
    });
    Ok(batches.flatten())
}

#[derive(Serialize)]
pub struct OpenTurn {
    id: String,
    state: TurnState,
    /// The message, until its turn starts and puts it in the history.
    queued: Option<String>,
}

pub async fn open_turns(operator: Operator, chat: ChatId) -> Result<Vec<OpenTurn>> {
    let turns = operator.agent.env.store.read(|db| db.open_turns(&chat))?.into_iter().map(|turn| OpenTurn {
        id: turn.id,
        state: turn.state,
        queued: (!turn.recorded).then_some(turn.message.text),
    });
    Ok(turns.collect())
}

pub async fn turn(Operator { agent, .. }: Operator, id: String) -> Result<Turn> {
    let turn = agent.chats.turn(None, &id)?;
    // The process that took the message may have left, and only a daemon looks for such work by itself.
    agent.queue.wake(ChatId::new(&turn.connector, &turn.chat));
    agent.env.store.files_caught_up().await;
    Ok(turn)
}

#[derive(Serialize, Deserialize)]
pub struct Cancelled {
    stopped: u32,
}

pub async fn cancel(Operator { agent, .. }: Operator, id: String) -> Result<Cancelled> {
    let turn = agent.chats.turn(None, &id)?;
    let chat = ChatId::new(&turn.connector, &turn.chat);
    Ok(Cancelled { stopped: agent.inbox.cancel(&chat, move |turn| turn.id == id).await? })
}

pub async fn forget(Operator { agent, .. }: Operator, chat: ChatId) -> Result<Forgotten> {
    to_the_end(async move { agent.storage.forget(chat).await }).await
}

/// The content of an attachment.
pub fn media(operator: &Operator, connector: &str, id: &str) -> Result<Vec<u8>> {
    tokio::task::block_in_place(|| operator.agent.media.read(connector, id))
}

#[derive(Serialize, Deserialize)]
pub struct TerminalMessage {
    pub chat: String,
    pub text: String,
    pub workspace: Option<PathBuf>,
    #[serde(default)]
    pub attachments: Vec<Attachment>,
}

#[derive(Serialize, Deserialize)]
pub struct TerminalFile {
    pub name: String,
    pub media_type: String,
}

/// Stores a file for a message from the terminal. It expires unless such a message follows.
pub async fn upload(operator: &Operator, file: TerminalFile, content: Bytes) -> Result<Attachment> {
    operator.check_not_killed()?;
    operator.agent.media.put(TERMINAL, &file.name, &file.media_type, content.into(), false).await
}

pub async fn say(operator: Operator, message: TerminalMessage) -> Result<Dispatched> {
    let TerminalMessage { chat, text, workspace, attachments } = message;
    let message = Inbound { chat, text, attachments, private: true, subscribed: true, ..Inbound::default() };
    operator.agent.intake.dispatch(Origin::terminal(workspace), message).await
}

/// Fails if MCP Ask is off or has been stopped.
pub fn check_ask_is_on(operator: &Operator) -> Result<()> {
    operator.agent.supervisor.native_origin(MCP_ASK).map(drop)
}

/// Sends a message on MCP Ask, and gives its turn once that has ended or needs an approval, or as it
/// stands after `timeout`.
pub async fn ask(
    Operator { agent, .. }: &Operator,
    sender: &str,
    chat: &str,
    text: String,
    timeout: Duration,
) -> Result<Turn> {
    let message = Inbound {
        chat: chat.to_owned(),
        text,
        sender: Some(Sender { id: sender.to_owned(), ..Sender::default() }),
        private: true,
        mentioned: true,
        subscribed: true,
        ..Inbound::default()
    };
    let Dispatched { turn, cursor, reason, .. } =
        agent.intake.dispatch(agent.supervisor.native_origin(MCP_ASK)?, message).await?;
    let turn = turn.ok_or_else(|| AgentError::Denied(reason.unwrap_or_default()))?;
    let mut events = agent.feeds.follow(&ChatId::new(MCP_ASK, chat), cursor.as_deref());
    let view = || agent.chats.turn(Some(MCP_ASK), &turn);
    let settled =
        async { while view().is_ok_and(|turn| turn.state.goes_on()) && events.next().await.is_some() {} };
    let _ = tokio::time::timeout(timeout, settled).await;
    view()
}
