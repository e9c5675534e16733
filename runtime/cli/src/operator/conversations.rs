//! Conversations as the console shows them: listed, searched, read, renamed, exported and sent again.

use alice_agent::text::visible_line;
use alice_agent::{AgentError, CallDetails, Entry, EntryKind, Resend, Result, Timeline};
use alice_documents::Dispatched;
use alice_store::{ChatId, ConversationQuery, ListedConversation};
use axum::Json;
use axum::extract::Query;
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::RawValue;
use tokio::task::block_in_place;

use super::markdown::Renderer;
use super::{Done, Operator, Route, to_the_end};

pub const LIST: Route<Query<ConversationQuery>, Vec<ListedConversation>> = Route::get("/api/conversations");
pub const TIMELINE: Route<Query<PageQuery>, Timeline<Rendered>> = Route::get("/api/conversations/timeline");
pub const CALL: Route<Query<CallQuery>, CallDetails> = Route::get("/api/conversations/call");
pub const EXPORT: Route<Query<ExportQuery>, String> = Route::get("/api/conversations/export");
pub const RENAME: Route<Json<Renaming>, Done> = Route::post("/api/conversations/rename");
pub const RESEND: Route<Json<Resend>, Dispatched> = Route::post("/api/conversations/resend");

/// The connector of the console's own chats. In any other, a message that is sent again would reach nobody.
const WEB: &str = "web";

pub async fn list(operator: Operator, query: ConversationQuery) -> Result<Vec<ListedConversation>> {
    Ok(block_in_place(|| operator.agent.env.store.read(|db| db.conversations(&query)))?)
}

#[derive(Serialize, Deserialize)]
pub struct PageQuery {
    connector: String,
    chat: String,
    before: Option<u64>,
}

#[derive(Serialize)]
pub struct Rendered {
    #[serde(flatten)]
    entry: Entry,
    /// The steps of its text, if that is Markdown.
    markdown: Option<Box<RawValue>>,
}

pub async fn timeline(operator: Operator, query: PageQuery) -> Result<Timeline<Rendered>> {
    let chat = ChatId { connector: query.connector, chat: query.chat };
    let Timeline { title, entries, before, cursor, working, is_waiting } =
        operator.agent.timelines.page(chat, query.before).await?;
    let mut renderer = Renderer::default();
    let render = |entry: Entry| {
        let markdown = entry.is_markdown().then(|| renderer.render(&entry.text)).transpose()?;
        Ok(Rendered { entry, markdown })
    };
    // The newest come first, in case there is too much to render all.
    let mut entries = block_in_place(|| entries.into_iter().rev().map(render).collect::<Result<Vec<_>>>())?;
    entries.reverse();
    Ok(Timeline { title, entries, before, cursor, working, is_waiting })
}

#[derive(Serialize, Deserialize)]
pub struct CallQuery {
    connector: String,
    chat: String,
    record: String,
    call: String,
}

pub async fn call(operator: Operator, query: CallQuery) -> Result<CallDetails> {
    let CallQuery { connector, chat, record, call } = query;
    operator.agent.timelines.call(ChatId { connector, chat }, record, call).await
}

#[derive(Serialize, Deserialize)]
pub struct Renaming {
    connector: String,
    chat: String,
    title: String,
}

pub async fn rename(Operator { agent, .. }: Operator, renaming: Renaming) -> Result<Done> {
    let Renaming { connector, chat, title } = renaming;
    agent.chats.rename(ChatId { connector, chat }, &title).await.map(|()| Done {})
}

pub async fn resend(Operator { agent, .. }: Operator, request: Resend) -> Result<Dispatched> {
    to_the_end(async move { agent.resender.resend(WEB, request).await }).await
}

#[derive(Serialize, Deserialize)]
pub struct ExportQuery {
    connector: String,
    chat: String,
    format: Format,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Format {
    Markdown,
    /// The session's records, with the calls' arguments and results.
    Json,
}

/// The text of a file that has the whole conversation, without the messages that were replaced.
pub async fn export(Operator { agent, .. }: Operator, query: ExportQuery) -> Result<String> {
    let (chat, store) = (ChatId { connector: query.connector, chat: query.chat }, &agent.env.store);
    if !store.read(|db| db.knows_chat(&chat))? {
        return Err(AgentError::NotFound("there is no such conversation".into()));
    }
    let title = store.read(|db| db.title(&chat))?.unwrap_or_else(|| chat.to_string());
    if let Format::Markdown = query.format {
        let entries = agent.timelines.whole(chat).await?.entries;
        let parts = [format!("# {title}")].into_iter().chain(entries.iter().filter_map(as_markdown));
        return Ok(parts.map(|part| part + "\n").collect::<Vec<_>>().join("\n"));
    }
    store.files_caught_up().await;
    block_in_place(|| {
        let records = store.history(&chat, None, usize::MAX)?.records;
        let whole =
            json!({"title": title, "connector": chat.connector, "chat": chat.chat, "records": records});
        Ok(serde_json::to_string_pretty(&whole)?)
    })
}

fn as_markdown(Entry { kind, text, files, at, .. }: &Entry) -> Option<String> {
    let (speaker, ending) = match kind {
        EntryKind::Message { sender, transcript, .. } => {
            let name = sender.as_ref().map_or("You", |sender| sender.name.as_ref().unwrap_or(&sender.id));
            (visible_line(name), transcript.clone())
        }
        EntryKind::Reply { .. } | EntryKind::Output | EntryKind::Notification => ("Alice".into(), None),
        EntryKind::Unfinished { cause, .. } => ("Alice".into(), Some(format!("({cause})"))),
        EntryKind::Call(row) => {
            return Some(format!("> {} {text} ({})", row.tool, json!(row.status).as_str()?));
        }
        EntryKind::Draft { .. } | EntryKind::Divider => return Some(format!("> {text}")),
        EntryKind::Note { .. } => return None,
    };
    let attached = files.iter().map(|file| format!("(Attached: {})", file.name));
    let parts = [format!("## {speaker}, {at}"), text.clone()].into_iter().chain(attached).chain(ending);
    Some(parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n"))
}
