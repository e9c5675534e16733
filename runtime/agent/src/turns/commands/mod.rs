//! Chat commands, such as `/stop`. They work in any chat, and need no model.
//!
//! To add one, give it a row in [`COMMANDS`] and a method of [`Commands`] that returns its answer.

mod plugins;
mod table;

use std::sync::Arc;

use alice_store::{Draft, Outcome, Record, RecordKind, Turn};
use serde_json::{Value, json};

pub use plugins::is_own_command;
use table::{COMMANDS, Command, Said, parse};
pub(super) use table::{is_command, skips_queue};

use super::approve_arguments::except_paths;
use super::pass::{Ending, Halt, Pass};
use super::{HealthBoard, Inbox};
use crate::addons::skills::MAX_LISTED;
use crate::addons::{Catalog, Skills};
use crate::calls::drafts::{STAGED, Shelf};
use crate::calls::{Answer, CallState, Calls, Undo, UndoRequest, describe_undone, rows};
use crate::channels::{Channels, TERMINAL, describe_answer};
use crate::chats::TypedUrls;
use crate::env::Env;
use crate::error::AgentError;
use crate::text::{fenced, suggestion, visible, visible_line, without_markup};

fn bullets(lines: impl IntoIterator<Item = String>) -> String {
    lines.into_iter().map(|line| format!("- {line}")).collect::<Vec<_>>().join("\n")
}

pub struct Commands {
    pub env: Arc<Env>,
    pub channels: Arc<Channels>,
    pub catalog: Arc<Catalog>,
    pub skills: Arc<Skills>,
    pub calls: Arc<Calls>,
    pub shelf: Shelf,
    pub undo: Arc<Undo>,
    pub inbox: Arc<Inbox>,
    pub health: Arc<HealthBoard>,
}

impl Commands {
    /// Ends the turn with a command's answer, if its message is a command.
    pub(super) async fn run(&self, pass: &mut Pass) -> Result<(), Halt> {
        plugins::expand(&self.env, pass).await?;
        let text = pass.turn().message.text.clone();
        let Some((name, rest)) = parse(&text) else { return Ok(()) };
        pass.transcript.record_message(RecordKind::Command, Vec::new()).await?;
        pass.transcript.saved().await?;
        let command = Command::find(name);
        let said = match command {
            Some(command) => (command.run)(self, pass, rest).await,
            None => {
                let added =
                    if pass.turn().conversation.owner { plugins::names(&pass.config) } else { Vec::new() };
                let own = COMMANDS.iter().map(|command| -> &str { command.name() });
                let hint = suggestion(name, own.chain(added.iter().map(String::as_str)));
                Ok(format!("I have no command `{name}`.{hint} `/help` lists them."))
            }
        };
        let mut said = match said {
            Err(Halt::Error(error)) if !matches!(error, AgentError::Store(_)) => error.to_string(),
            said => said?,
        };
        let takes_text = command.is_some_and(|command| command.usage != name);
        if !rest.is_empty() && !takes_text || !pass.turn().message.attachments.is_empty() {
            said += "\n\nI have not read what came with the command. Send that as a message of its own.";
        }
        Err(Halt::Ended(Ending::Said(said)))
    }

    async fn help(&self, pass: &Pass) -> Said {
        let own =
            COMMANDS.iter().filter_map(|command| Some(format!("`{}`: {}", command.usage, command.help?)));
        let added = if pass.turn().conversation.owner { plugins::help(&pass.config) } else { Vec::new() };
        Ok(bullets(own.chain(added)))
    }

    /// In a room, only the owner may act on what is everyone's.
    fn commands_whole_chat(&self, turn: &Turn) -> Result<bool, Halt> {
        let (message, channel) = (&turn.message, &turn.chat().connector);
        if turn.conversation.owner || message.private || message.subscribed {
            return Ok(true);
        }
        let Some(connector) = self.channels.up(channel) else { return Ok(false) };
        Ok(self.env.store.read(|db| connector.info().admission.is_from_owner(db, channel, message))?)
    }

    async fn new_conversation(&self, pass: &mut Pass) -> Said {
        if !self.commands_whole_chat(pass.turn())? {
            return Ok("Only my owner can start a new conversation in a room.".into());
        }
        let (chat, own) = (pass.turn().chat().clone(), pass.turn().id.clone());
        // A turn that still waits would otherwise go on in a conversation that knows nothing of it.
        let shelved = self.cancel(pass.turn(), true, move |other| other.recorded && other.id != own).await?.1;
        let boundary = vec![Record::boundary("", None)];
        pass.transcript
            .begin_append(boundary, move |tx| {
                TypedUrls::clear(tx, &chat)?;
                rows::end_standing_approvals(tx, &chat)
            })
            .await?;
        Ok(format!("A new conversation starts here.{shelved}"))
    }

    /// Stops the chat's turns that match, and returns how many, with a sentence on its draft if that was shelved.
    async fn cancel(
        &self,
        turn: &Turn,
        is_whole_chat: bool,
        matches: impl Fn(&Turn) -> bool + Send + 'static,
    ) -> Result<(u32, String), Halt> {
        let key = turn.draft_key();
        let draft = self.env.store.read(|db| db.open_draft(&key))?;
        let stopped = self.inbox.cancel(turn.chat(), matches).await?;
        let shelved = self.env.store.write(move |tx| {
            if is_whole_chat {
                rows::drafts::shelve(tx, &key, "Nothing was changed.")?;
            }
            let now = draft.map(|draft| tx.draft(&draft.id)).transpose()?.flatten();
            Ok(now
                .filter(|now| now.key.is_none())
                .map(|now| format!(" {}", rows::drafts::how_to_take_up(&now))))
        });
        Ok((stopped, shelved.await?.unwrap_or_default()))
    }

    async fn draft(&self, turn: &Turn, rest: &str) -> Said {
        if !self.commands_whole_chat(turn)? {
            return Ok("Only my owner can do that in a room.".into());
        }
        Ok(match rest.split_whitespace().collect::<Vec<_>>()[..] {
            ["drop"] => format!("Dropped, unapplied: {}.", self.shelf.discard(turn, "").await?.title),
            ["drop", id] => format!("Dropped, unapplied: {}.", self.shelf.discard(turn, id).await?.title),
            [] | [_] => format!("Taken up: {}.", self.shelf.take_up(turn, rest).await?.title),
            _ => "Write `/draft`, `/draft ID` or `/draft drop ID`.".into(),
        })
    }

    async fn drafts(&self, turn: &Turn) -> Said {
        let line = |draft: Draft| {
            let (chat, at) =
                (visible_line(&draft.conversation.id.to_string()), draft.updated_at.strftime("%F %R UTC"));
            format!("{}  {at}  {chat}: {}", draft.id, draft.title)
        };
        let lines: Vec<_> =
            self.shelf.list(&turn.conversation)?.into_iter().take(MAX_LISTED).map(line).collect();
        Ok(match lines.is_empty() {
            true => "No draft is shelved.".into(),
            false => format!("{}\n`/draft ID` takes one up.", fenced("", &lines.join("\n"))),
        })
    }

    async fn stop(&self, turn: &Turn) -> Said {
        let sender = |turn: &Turn| turn.message.sender.as_ref().map(|sender| sender.id.clone());
        let (own, asker, is_whole_chat) = (turn.id.clone(), sender(turn), self.commands_whole_chat(turn)?);
        let may_stop = move |other: &Turn| {
            other.id != own && (is_whole_chat || asker.is_some() && sender(other) == asker)
        };
        let (stopped, shelved) = self.cancel(turn, is_whole_chat, may_stop).await?;
        let said: String = match stopped {
            0 if !is_whole_chat => "There was nothing of yours to stop.".into(),
            0 => "There was nothing to stop.".into(),
            1 => "I stopped 1 turn.".into(),
            many => format!("I stopped {many} turns."),
        };
        Ok(said + &shelved)
    }

    async fn status(&self, pass: &Pass) -> Said {
        let summary = pass.cancel.run(self.health.next()).await?;
        let others = self.env.store.read(|db| db.count_open_turns(pass.turn().chat()))?.saturating_sub(1);
        let mut lines = vec![
            format!("Health: {}", json!(summary.health).as_str().unwrap_or_default()),
            format!("Unfinished in this chat: {others}"),
        ];
        if pass.turn().conversation.owner {
            lines.extend(summary.model.map(|model| format!("Model: {model}")));
            lines.push(format!("Approvals waiting: {}", summary.pending_approvals));
            lines.push(format!("Tokens today: {}", summary.tokens_today));
            lines.extend(summary.problems);
        }
        Ok(bullets(lines))
    }

    async fn tools(&self, turn: &Turn) -> Said {
        let tools = self.catalog.tools(&turn.conversation).await;
        let lines = tools.iter().map(|tool| {
            format!("`{}`: {}", tool.name, tool.spec().description.lines().next().unwrap_or_default())
        });
        Ok(if tools.is_empty() { "This chat has no tools.".into() } else { bullets(lines) })
    }

    async fn skills(&self, turn: &Turn) -> Said {
        let skills = self.skills.list(&turn.conversation).await?;
        let list = bullets(skills.iter().take(MAX_LISTED).map(|skill| match &skill.unavailable {
            Some(cause) => format!("`{}` is not offered: {cause}", skill.name),
            None => format!("`{}`: {}", skill.name, skill.description),
        }));
        Ok(match skills.len() {
            0 => "This chat has no skills.".into(),
            1..=MAX_LISTED => list,
            all => format!(
                "{list}\n\nThere are {} more. {} lists all.",
                all - MAX_LISTED,
                self.env.home.command("skills")
            ),
        })
    }

    async fn tool(&self, pass: &mut Pass, rest: &str) -> Said {
        // An earlier pass may have started the call, and paused for its approval.
        const TOOL_USE_ID: &str = "command";
        let started = |turn: &Turn| {
            let calls = self.env.store.read(|db| db.calls_of_turn(&turn.id))?;
            Ok::<_, Halt>(calls.into_iter().rfind(|call| call.tool_use_id == TOOL_USE_ID).map(|call| call.id))
        };
        let (name, arguments) = rest.split_once(char::is_whitespace).unwrap_or((rest, "{}"));
        let outcome = match (started(pass.turn())?, serde_json::from_str::<Value>(arguments)) {
            (Some(call), _) => pass.outcome_of(&self.calls, &call).await?,
            (None, _) if name.is_empty() => {
                Outcome::failure("invalid", "Write /tool NAME JSON, such as: /tool time_now {}")
            }
            (None, Err(error)) => Outcome::failure("invalid", format!("The arguments are not JSON: {error}")),
            (None, Ok(arguments)) => {
                let mut request = pass.call_request(TOOL_USE_ID, name, arguments);
                if pass.turn().is_typed_by_owner {
                    request.typed_urls = TypedUrls::in_arguments(&request.arguments);
                }
                match self.calls.call_tool(request).await {
                    CallState::Done { outcome } => outcome,
                    // The approval may be for a call of a delegated task.
                    CallState::Waiting { approval } => {
                        pass.outcome_of(&self.calls, &started(pass.turn())?.unwrap_or(approval.call)).await?
                    }
                }
            }
        };
        pass.transcript.turn.reply.attachments = outcome.attachments;
        let heading = if outcome.error.is_some() { "That failed:\n" } else { "" };
        // The request that follows the answer says what is staged.
        let notices = outcome.notices.iter().filter(|notice| *notice != STAGED);
        let text = notices.fold(outcome.text, |text, notice| format!("{text}\n{notice}"));
        Ok(format!("{heading}{}", fenced("", &text)))
    }

    async fn answer(&self, turn: &Turn, approve: bool, rest: &str) -> Said {
        let channel = &turn.chat().connector;
        if !turn.conversation.owner || channel != TERMINAL && !self.channels.takes_approvals(channel) {
            let advice =
                self.channels.owner_advice(turn).map(|advice| format!(" {advice}")).unwrap_or_default();
            return Ok(format!("Only the owner can answer an approval, and not from this chat.{advice}"));
        }
        let (id, words) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
        let answer = match except_paths(words) {
            _ if !approve => Answer { reason: Some(words.to_owned()), ..Answer::default() },
            Some(except) => Answer { approve, except, ..Answer::default() },
            None => {
                return Ok(
                    "Nothing was approved. After the id, I take only `--except PATH`, with quotes around a \
                           path that has spaces. To ask for something else, write `/deny ID REASON`."
                        .into(),
                );
            }
        };
        match self.calls.answer(id, answer, &turn.chat().to_string()).await {
            Ok(approval) => Ok(without_markup(&describe_answer(&approval))),
            Err(AgentError::Invalid(cause)) => {
                Ok(without_markup(&format!("Nothing was approved: {}", visible(&cause))))
            }
            Err(error) => Err(error.into()),
        }
    }

    async fn undo(&self, turn: &Turn, id: &str) -> Said {
        let channel = &turn.chat().connector;
        if !turn.conversation.owner || channel != TERMINAL && !self.channels.takes_approvals(channel) {
            return Ok("Only the owner can undo a change, and not from this chat.".into());
        }
        let (id, from) = ((!id.is_empty()).then(|| id.to_owned()), (turn.chat().clone(), turn.id.clone()));
        Ok(describe_undone(&self.undo.undo(UndoRequest { id, from: Some(from) }).await?))
    }

    async fn pair(&self, turn: &Turn) -> Said {
        Ok(match turn.conversation.owner {
            true => "This chat is paired: I know you as my owner here. Try /help.".into(),
            false => format!(
                "That code is wrong, used or too old. {} prints a new one.",
                self.env.home.command("pair")
            ),
        })
    }
}
