//! Reads what was said while she was not connected, since Slack retries an event for only six minutes.
//!
//! It reads one chat at a time, so that new messages are answered in between.

use std::collections::VecDeque;
use std::time::Duration;

use alice_sdk::time::Instant;
use alice_sdk::{Failure, Result, Value, config, json, log, runtime};
use chat_kit::{SendError, SendResult};

use crate::address::{Chat, micros};
use crate::api::Api;
use crate::connection::Connection;
use crate::inbox::{self, Entry};
use crate::{Settings, history};

/// Each thread takes a request, and Slack allows 50 a minute.
const MAX_THREADS: usize = 100;
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(5);

#[derive(PartialEq)]
enum Step {
    Read(Chat),
    /// Finds the direct messages that she has not heard from yet, from this cursor.
    ListDirectMessages(String),
}

pub struct CatchUp {
    api: Api,
    /// In microseconds.
    since: i64,
    steps: VecDeque<Step>,
    /// The chats that have had a step.
    known: Vec<Chat>,
    resume_at: Instant,
}

impl CatchUp {
    /// `None` if she is not behind.
    pub fn begin(api: &Api) -> Result<Option<Self>> {
        let Some(since) = inbox::behind_since()? else { return Ok(None) };
        let (steps, known, resume_at) = (VecDeque::new(), Vec::new(), Instant::now());
        let mut this = Self { api: api.clone(), since, steps, known, resume_at };
        let ids = runtime::chats()?
            .into_iter()
            .map(|known| known.chat)
            .chain(config::settings::<Settings>()?.chat_ids);
        let chats: Vec<_> = ids.filter_map(|id| Chat::parse(&id)).collect();
        chats.iter().for_each(|chat| this.add(Chat { channel: chat.channel.clone(), thread: None }));
        this.steps.push_back(Step::ListDirectMessages(String::new()));
        chats
            .into_iter()
            .filter(|chat| chat.thread.is_some())
            .take(MAX_THREADS)
            .for_each(|chat| this.add(chat));
        Ok(Some(this))
    }

    fn add(&mut self, chat: Chat) {
        if !self.known.contains(&chat) {
            self.known.push(chat.clone());
            self.steps.push_back(Step::Read(chat));
        }
    }

    /// How long it is until the next step, or `None` if none is left.
    pub fn due_in(&self) -> Option<Duration> {
        (!self.steps.is_empty()).then(|| self.resume_at - Instant::now())
    }

    /// Makes this chat the next to be read, and says whether it has yet to be.
    pub fn prefer(&mut self, chat: Chat) -> bool {
        let step = Step::Read(chat);
        let found = self.steps.iter().position(|other| *other == step);
        found.inspect(|&index| self.steps.rotate_left(index)).is_some()
    }

    pub fn step(&mut self, connection: &mut Connection) -> Result<()> {
        let Some(step) = self.steps.pop_front() else { return Ok(()) };
        let taken = match &step {
            Step::Read(chat) => self.read(chat, connection),
            Step::ListDirectMessages(cursor) => self.list_direct_messages(cursor, connection),
        };
        let pause = match taken {
            Ok(()) => return Ok(()),
            Err(SendError::Refused { message, .. }) => {
                log!("Some of what was said meanwhile cannot be read. {message}");
                return Ok(());
            }
            Err(SendError::BadToken(message)) => return Err(Failure::rejected(message)),
            Err(SendError::Wait(wait)) => wait,
            Err(SendError::Failed(failure)) => {
                log!("What was said meanwhile will be read later: {failure}");
                PAUSE_AFTER_FAILURE
            }
        };
        self.resume_at = Instant::now() + pause;
        self.steps.push_back(step);
        Ok(())
    }

    fn read(&mut self, chat: &Chat, connection: &mut Connection) -> SendResult<()> {
        // The history of a channel lacks the replies in threads, but says when each thread had its last.
        let mut threads = Vec::new();
        let is_missed = |message: &Value| {
            if let (Some(ts), Some(latest)) = (message["ts"].as_str(), micros(&message["latest_reply"])) {
                threads.push((Chat { channel: chat.channel.clone(), thread: Some(ts.into()) }, latest));
            }
            micros(&message["ts"]) >= Some(self.since)
        };
        // Once a page has been read, a wait is sat out, so that a long history still comes to its end.
        let call = |method: &str, arguments: &Value| match arguments.get("cursor") {
            Some(_) => self.api.call_patiently(method, arguments, &mut || connection.attend()),
            None => self.api.call_while(method, arguments, &mut || connection.attend()),
        };
        for message in history::read(chat, self.since, is_missed, call)? {
            connection.attend();
            Entry::new(&chat.channel, message).map_or(Ok(()), |entry| connection.take_missed(entry))?;
        }
        for (thread, latest) in threads {
            if latest >= self.since {
                self.add(thread);
            } else {
                self.steps.retain(|step| !matches!(step, Step::Read(chat) if *chat == thread));
            }
        }
        Ok(())
    }

    fn list_direct_messages(&mut self, cursor: &str, connection: &mut Connection) -> SendResult<()> {
        let mut arguments = json!({"types": "im", "limit": 200});
        if !cursor.is_empty() {
            arguments["cursor"] = cursor.into();
        }
        let answer = self.api.call_while("users.conversations", &arguments, &mut || connection.attend())?;
        let ids =
            answer["channels"].as_array().into_iter().flatten().filter_map(|channel| channel["id"].as_str());
        ids.filter_map(Chat::parse).filter(Chat::is_private).for_each(|chat| self.add(chat));
        self.steps
            .extend(history::next_cursor(&answer).map(|cursor| Step::ListDirectMessages(cursor.into())));
        Ok(())
    }
}
