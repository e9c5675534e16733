//! Hands Slack's messages and edits to the host.

use std::collections::BTreeMap;
use std::time::Duration;

use alice_sdk::documents::{DispatchStatus, Inbound, Sender};
use alice_sdk::http::Request;
use alice_sdk::{Failure, Result, Value, config, json, runtime};
use chat_kit::download::Meanwhile;
use chat_kit::inbound::{self, Content, Handoff, RemoteFile};
use chat_kit::{SendError, expiring, outline, quote, styled};

use crate::account::Account;
use crate::address::micros;
use crate::api::{self, Api, MISSING_SCOPE, REQUEST_TIMEOUT};
use crate::inbox::{self, Entry};
use crate::words::{Names, Words};
use crate::{history, message};

/// These commands are handed over at once, even during a download.
const URGENT_COMMANDS: &str = "approve deny status stop";
const MAX_NAMES: usize = 5000;
const MAX_LOOKUPS_PER_MESSAGE: usize = 30;
/// The most that is quoted of one message of a thread, and of all its replies, in UTF-16 units.
const MAX_QUOTE: usize = 4096;
const MAX_REPLIES_QUOTE: usize = 8000;
const REMEMBER_THREADS_FOR: Duration = Duration::from_secs(30 * 86_400);

/// Why a message was refused, which its sender should be told.
pub type Refusal = Option<String>;

pub enum Triage {
    /// It is in an admitted chat, and should wait for its files and names.
    Queue,
    Handled(Refusal),
}

#[derive(Clone)]
pub struct Events {
    api: Api,
    pub account: Account,
    handle: String,
    /// The names of people and channels, by id.
    names: BTreeMap<String, Option<String>>,
}

impl Events {
    pub fn new(api: Api, account: Account) -> Result<Self> {
        Ok(Self { api, account, handle: config::context()?.instance.handle, names: BTreeMap::new() })
    }

    /// Deals with all that needs no request to Slack. So nothing from a chat that is not admitted is stored.
    pub fn triage(&self, entry: &Entry, is_live: bool) -> Result<Triage> {
        if self.account.wrote(&entry.message) || inbox::is_handled(entry)? {
            return Ok(Triage::Handled(None));
        }
        let (facts, files) = self.read(entry, &mut |id| self.names.get(id).cloned().flatten());
        let is_urgent =
            quote::command_name(&facts.text).is_some_and(|name| outline::lists(URGENT_COMMANDS, name));
        if !(is_urgent && is_live) {
            let addressed = Inbound { mentioned: true, time_ms: None, ..facts.clone() };
            if inbound::probe(&addressed)?.status == DispatchStatus::Accepted {
                return Ok(Triage::Queue);
            }
        }
        let no_time =
            |_: &RemoteFile| Err(SendError::Refused { status: 429, message: "send it again.".into() });
        finish(entry, inbound::hand_over(facts, &files, no_time, &mut || {})?).map(Triage::Handled)
    }

    pub fn hand_over(&mut self, entry: &mut Entry, meanwhile: Meanwhile) -> Result<Refusal> {
        if inbox::is_handled(entry)? {
            return Ok(None);
        }
        self.complete_files(&mut entry.message, meanwhile);
        self.learn_names([&entry.message], meanwhile);
        let (mut facts, mut files) = self.read(entry, &mut |id| self.names.get(id).cloned().flatten());
        let thread_key = format!("thread/{}", facts.chat);
        let mut quotes_thread = facts.parent_chat.is_some()
            && !quote::is_command(&facts.text)
            && expiring::remaining(&thread_key)?.is_none()
            && inbound::probe(&facts)?.status == DispatchStatus::Accepted;
        if quotes_thread {
            let thread = self.thread_before(entry, meanwhile).unwrap_or_else(|error| {
                quotes_thread = false;
                let reason = Failure::from(error).message;
                Content {
                    text: outline::line("the thread cannot be read", Some(reason.into())),
                    ..Content::default()
                }
            });
            facts.text = outline::paragraphs([facts.text, thread.text]);
            files.extend(thread.files);
        }
        let locate = |file: &RemoteFile| match self.account.lacks("files:read") {
            true => {
                Err(SendError::Refused { status: MISSING_SCOPE, message: api::missing_scope("files:read") })
            }
            false => Ok(Request::get(&file.source).timeout(REQUEST_TIMEOUT)),
        };
        let handed = inbound::hand_over(facts, &files, locate, meanwhile)?;
        if quotes_thread && matches!(handed, Handoff::Taken) {
            expiring::set(&thread_key, &(), REMEMBER_THREADS_FOR)?;
        }
        finish(entry, handed)
    }

    fn read(&self, entry: &Entry, names: Names) -> (Inbound, Vec<RemoteFile>) {
        let mut words = Words::new(&self.account.user, &self.handle, names);
        let (chat, content) = (entry.chat(), message::read(&entry.message, &mut words));
        let text = match content.text.as_str() {
            _ if content.is_blank() => outline::UNREADABLE.into(),
            text if entry.is_edit => quote::edited(text),
            // A code pairs only if the message starts with the command.
            text if chat.is_private() && quote::is_command(text) => {
                text.strip_prefix(&format!("@{} ", self.handle)).unwrap_or(text).into()
            }
            text => text.into(),
        };
        let facts = Inbound {
            chat: chat.to_string(),
            parent_chat: chat.thread.is_some().then(|| chat.channel.clone()),
            id: Some(entry.id.clone()),
            time_ms: Some(entry.time / 1000),
            text,
            sender: Some(sender(&entry.message, &mut words)),
            private: chat.is_private(),
            mentioned: content.mentioned,
            ..Inbound::default()
        };
        (facts, content.files)
    }

    /// What the sender sees above their message: the thread's first message, and its latest replies.
    fn thread_before(&mut self, entry: &Entry, meanwhile: Meanwhile) -> Result<Content, SendError> {
        let own = micros(&entry.message["ts"]);
        let is_earlier = |message: &Value| micros(&message["ts"]) < own && !message::is_notice(message);
        // Every later message would wait with this one, so a rate limit leaves the quote to her next turn.
        let call = |method: &str, arguments: &Value| {
            runtime::alive(REQUEST_TIMEOUT * 3);
            self.api.call_while(method, arguments, meanwhile)
        };
        let earlier = history::read(&entry.chat(), 0, is_earlier, call)?;
        let Some((first, replies)) = earlier.split_first() else { return Ok(Content::default()) };
        self.learn_names([first].into_iter().chain(replies.iter().rev()), meanwhile);

        let mut files = Vec::new();
        let mut line = |message: &Value| {
            let mut names = |id: &str| self.names.get(id).cloned().flatten();
            let mut words = Words::new(&self.account.user, &self.handle, &mut names);
            let (content, Sender { id, name, .. }) =
                (message::read(message, &mut words), sender(message, &mut words));
            let is_own = self.account.wrote(message);
            let name = if is_own { "You".into() } else { name.unwrap_or(id) };
            let line = format!("{name}: {}", styled::shorten(&content.text_and_file_names(), MAX_QUOTE));
            files.extend(content.files.into_iter().filter(|_| !is_own));
            line
        };
        let (mut lines, mut length) = (vec![line(first)], 0);
        for (index, reply) in replies.iter().enumerate().rev() {
            if length > MAX_REPLIES_QUOTE {
                lines.insert(1, format!("[{} replies are left out]", index + 1));
                break;
            }
            lines.insert(1, line(reply));
            length += styled::units(&lines[1]);
        }
        let text = format!("Earlier in this thread:\n{}", quote::fenced(&lines.join("\n")));
        Ok(Content { text, mentioned: false, files })
    }

    /// In a channel that is shared with another workspace, an event has only the id of a file.
    fn complete_files(&self, message: &mut Value, meanwhile: Meanwhile) {
        let files = message.get_mut("files").and_then(Value::as_array_mut).into_iter().flatten();
        for file in files.filter(|file| file["file_access"] == "check_file_info") {
            if let Ok(mut answer) =
                self.api.call_patiently("files.info", &json!({"file": file["id"]}), meanwhile)
            {
                *file = answer["file"].take();
            }
        }
    }

    /// Looks up the people and channels that these messages name. An id stands in for a name that is refused.
    fn learn_names<'a>(&mut self, messages: impl IntoIterator<Item = &'a Value>, meanwhile: Meanwhile) {
        if self.names.len() > MAX_NAMES {
            self.names.clear();
        }
        let mut unknown = Vec::new();
        let mut note = |id: &str| {
            let is_new = !self.names.contains_key(id) && !unknown.iter().any(|other| other == id);
            if is_new && unknown.len() < MAX_LOOKUPS_PER_MESSAGE {
                unknown.push(id.to_owned());
            }
            None
        };
        let mut words = Words::new(&self.account.user, &self.handle, &mut note);
        for message in messages.into_iter().filter(|message| !self.account.wrote(message)) {
            sender(message, &mut words);
            message::read(message, &mut words);
        }
        for id in unknown {
            runtime::alive(REQUEST_TIMEOUT * 3);
            let is_person = id.starts_with(['U', 'W']);
            let (method, kind) =
                if is_person { ("users.info", "user") } else { ("conversations.info", "channel") };
            let found = match self.api.call_while(method, &json!({kind: id}), meanwhile) {
                Ok(mut answer) => answer[kind].take(),
                Err(SendError::Refused { .. }) => Value::Null,
                Err(_) => return,
            };
            let names = [&found["profile"]["display_name"], &found["real_name"], &found["name"]];
            let name = names.into_iter().filter_map(Value::as_str).find(|name| !name.is_empty());
            // The bot may be in a private channel that the sender is not in.
            self.names.insert(id, name.filter(|_| found["is_private"] != true).map(String::from));
        }
    }
}

fn finish(entry: &Entry, handed: Handoff) -> Result<Refusal> {
    inbox::mark_handled(entry)?;
    Ok(if let Handoff::Refused(reason) = handed { Some(reason) } else { None })
}

/// What an app posts in a person's name counts as a bot's.
fn sender(message: &Value, words: &mut Words) -> Sender {
    let (user, bot) = (message["user"].as_str(), message["bot_id"].as_str());
    let own_name = message["username"].as_str().or(message["bot_profile"]["name"].as_str());
    Sender {
        id: user.or(bot).unwrap_or_default().into(),
        name: own_name.map(String::from).or_else(|| words.name(user?)),
        is_bot: bot.is_some() || user.is_none_or(|user| user == "USLACKBOT"),
        is_self: false,
    }
}
