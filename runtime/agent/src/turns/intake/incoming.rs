//! A message on its way through intake, and the checks that need nothing but the config and the store.

use std::path::PathBuf;
use std::sync::Arc;

use alice_store::{ChatId, Db, Inbound, TurnKind, Tx, is_too_deep};
use jiff::{SignedDuration, Timestamp};

use super::mention::{after_mention, is_mentioned};
use super::rates::Traffic;
use crate::caller::Caller;
use crate::channels::{Admission, TERMINAL};
use crate::chats::{MAX_ID_BYTES, check_chat_id};
use crate::config::{Config, MCP_ASK, Mention};
use crate::env::Env;
use crate::error::{AgentError, Result};
use crate::text::{head, visible_line};
use crate::turns::commands::{is_command, skips_queue};

const MAX_REPLY_ADDRESS_BYTES: usize = 4096;
/// After this much silence, bots may start a new exchange.
const BOT_PAUSE: SignedDuration = SignedDuration::from_mins(10);

/// Where a message comes from, as the host knows it. No connector can set these.
#[derive(Clone)]
pub struct Origin {
    pub connector: String,
    pub admission: Arc<Admission>,
    /// `None` for a message that a connector received from its chat service.
    pub caller: Option<Caller>,
    pub workspace: Option<PathBuf>,
    pub kind: TurnKind,
}

impl Origin {
    pub fn terminal(workspace: Option<PathBuf>) -> Self {
        let admission = Arc::new(Admission::of_owner());
        Self {
            connector: TERMINAL.into(),
            admission,
            caller: Some(Caller::Owner),
            workspace,
            kind: TurnKind::Chat,
        }
    }
}

/// Why a message is not answered, and only kept as context.
#[derive(Debug, thiserror::Error)]
pub(super) enum Unaddressed {
    #[error("it was sent before the kill switch was released")]
    SentWhileKilled,
    #[error("she answers only messages that mention @{0}")]
    NotMentioned(String),
    #[error("she has answered bots {0} times in a row (policy.max_bot_turns)")]
    BotLoop(u32),
}

pub(super) struct Incoming {
    pub config: Arc<Config>,
    pub origin: Origin,
    pub chat: ChatId,
    pub message: Inbound,
    /// Whether the chat is the owner's own.
    pub is_owners: bool,
    pub unaddressed: Option<Unaddressed>,
}

impl Incoming {
    /// Checks the message's ids, and scrubs its text.
    pub fn new(env: &Env, origin: Origin, mut message: Inbound) -> Result<Self> {
        [&message.chat].into_iter().chain(&message.parent_chat).try_for_each(|chat| check_chat_id(chat))?;
        let mut address = message.reply_to.iter();
        if message.id.as_ref().is_some_and(|id| id.len() > MAX_ID_BYTES)
            || address
                .any(|address| is_too_deep(address) || address.to_string().len() > MAX_REPLY_ADDRESS_BYTES)
        {
            return Err(AgentError::Invalid("the message's `id` or `replyTo` is too long".into()));
        }
        message.text = env.scrub(&message.text);
        if let Some(sender) = &mut message.sender {
            sender.id = head(&sender.id, MAX_ID_BYTES).to_owned();
            sender.name = sender.name.as_ref().map(|name| visible_line(head(&env.scrub(name), 64)));
        }
        let chat = ChatId::new(&origin.connector, &message.chat);
        Ok(Self { config: env.config(), origin, chat, message, is_owners: false, unaddressed: None })
    }

    /// The chat, or for a topic or a thread the chat that it is in.
    pub fn group(&self) -> ChatId {
        ChatId::new(&self.chat.connector, self.message.parent_chat.as_ref().unwrap_or(&self.chat.chat))
    }

    /// Whose allowance the message counts against. Anyone in a group can open topics, and anyone with a
    /// named token can make chats, so a count for each chat would not hold them.
    pub fn counted_as(&self) -> (ChatId, Traffic) {
        match &self.origin.caller {
            None | Some(Caller::Owner) => (self.group(), Traffic::Answered),
            Some(caller) => (ChatId::new(&self.chat.connector, &caller.to_string()), Traffic::Called),
        }
    }

    pub fn is_own(&self) -> bool {
        self.message.sender.as_ref().is_some_and(|sender| sender.is_self)
    }

    /// Whether the owner wrote it in person. What comes over MCP is a model's words, whoever's token it has.
    pub fn is_typed_by_owner(&self, db: &Db) -> alice_store::Result<bool> {
        let Origin { connector, admission, caller, kind, .. } = &self.origin;
        if *kind != TurnKind::Chat || connector == MCP_ASK || self.is_from_bot() {
            return Ok(false);
        }
        Ok(self.is_owners || caller.is_none() && admission.is_from_owner(db, connector, &self.message)?)
    }

    fn is_from_bot(&self) -> bool {
        self.message.sender.as_ref().is_some_and(|sender| sender.is_bot)
    }

    /// Marks a message that lacks the mention that it needs, and takes the mention off a command.
    pub fn check_mention(&mut self) {
        let (handle, message) = (&self.config.identity.handle, &mut self.message);
        let addressed = after_mention(&message.text, handle);
        let is_command = is_command(addressed);
        let is_own_surface = self.is_owners && self.origin.caller.is_some();
        let needs_mention = match self.origin.admission.config.mention {
            Mention::Never => false,
            Mention::Groups => !message.private && !is_own_surface,
            Mention::Always => !(message.private && is_command),
        };
        if needs_mention && !message.mentioned && !is_mentioned(&message.text, handle) {
            self.unaddressed.get_or_insert_with(|| Unaddressed::NotMentioned(handle.clone()));
        } else if is_command {
            message.text = addressed.to_owned();
        }
    }

    pub fn check_bot_loop(&mut self, db: &Db, now: Timestamp) -> alice_store::Result<()> {
        let max = self.config.policy.max_bot_turns;
        if self.is_from_bot() && self.bot_turns(db, now)? >= max {
            self.unaddressed.get_or_insert(Unaddressed::BotLoop(max));
        }
        Ok(())
    }

    fn bot_turns_key(&self) -> String {
        format!("bot-turns/{}", self.chat)
    }

    /// How many bots in a row she has answered in this chat.
    fn bot_turns(&self, db: &Db, now: Timestamp) -> alice_store::Result<u32> {
        let counted: Option<(u32, Timestamp)> = db.meta(&self.bot_turns_key())?;
        Ok(counted.filter(|(_, last)| now.duration_since(*last) < BOT_PAUSE).map_or(0, |(count, _)| count))
    }

    pub fn count_bot_turn(&self, tx: &mut Tx) -> alice_store::Result<()> {
        match (self.is_from_bot(), &self.unaddressed) {
            (false, _) => tx.delete_meta(&self.bot_turns_key()),
            (true, None) => {
                tx.set_meta(&self.bot_turns_key(), &(self.bot_turns(tx, tx.now())? + 1, tx.now()))
            }
            (true, Some(_)) => Ok(()),
        }
    }

    /// The inner error says that too many messages are waiting for their turn already.
    pub fn check_queues(&self, db: &Db) -> alice_store::Result<Result<()>> {
        // The owner's jobs share a chat, and each has only a few open runs.
        let is_owners_job = self.is_owners && self.origin.kind.job().is_some();
        if self.unaddressed.is_some() || is_owners_job || skips_queue(&self.message.text) {
            return Ok(Ok(()));
        }
        let policy = &self.config.policy;
        let (max, of) = if db.count_open_turns(&self.chat)? >= policy.max_queued_per_chat {
            (policy.max_queued_per_chat, "chat")
        } else if !self.is_owners
            && db.count_open_turns_on(&self.chat.connector)? >= policy.max_queued_per_connector
        {
            (policy.max_queued_per_connector, "connector")
        } else {
            return Ok(Ok(()));
        };
        let full = format!("{max} messages of this {of} are waiting already (policy.max_queued_per_{of})");
        Ok(Err(AgentError::Quota(full)))
    }
}
