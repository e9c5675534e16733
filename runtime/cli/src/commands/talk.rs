//! `alice ask` and `alice chat`.

use std::io::IsTerminal;
use std::process::ExitCode;

use alice_agent::text::{head, visible, visible_line};
use alice_agent::{Home, TERMINAL};
use alice_documents::{Dispatched, EventKind, SessionLine, Turn};
use alice_model::Block;
use alice_store::{ApprovalKind, ApprovalState, ChatId, Reply, TurnState};
use anyhow::{Result, bail};
use futures_util::TryStreamExt;
use rustyline::error::ReadlineError;

use super::attachments::{Files, stored_at};
use super::{WAITS_FOR_APPROVAL, Workspace, current_status, prompt, show_problems};
use crate::operator::chats::{self, ChatQuery, TerminalMessage};
use crate::operator::{Client, approvals};
use crate::terminal::{self, BAD, FAINT, or_stdin, paint, write_foreign};

#[derive(clap::Args)]
pub struct Session {
    /// The conversation to continue
    #[arg(long = "session", default_value = "default", value_name = "NAME")]
    pub name: String,
    #[command(flatten)]
    pub workspace: Workspace,
}

pub async fn ask(client: &Client, message: &str, files: &Files, session: &Session) -> Result<ExitCode> {
    converse(client, or_stdin(message)?, files, session).await
}

pub async fn chat(client: &Client, session: &Session) -> Result<()> {
    let status = current_status(client).await?;
    let (model, is_starter) = status.model.map(|model| (model.name, model.starter)).unwrap_or_default();
    let starter = if is_starter { ", a small starter model" } else { "" };
    let greeting =
        format!("{} on {model}{starter}. /help lists the commands; Ctrl-D leaves.", status.identity);
    tell!("{}", paint(FAINT, visible_line(&greeting)));
    let mut editor = rustyline::DefaultEditor::new()?;
    // The session serves as the line history, since its secrets are scrubbed already.
    let past = ChatQuery { limit: Some(500), ..ChatId::new(TERMINAL, &session.name).into() };
    for SessionLine { message, subtype, .. } in client.send(chats::HISTORY, &past).await?.records {
        if let Some(line) = message.content.as_str().filter(|_| message.role == "user" && subtype.is_none()) {
            editor.add_history_entry(line)?;
        }
    }
    loop {
        let line = match tokio::task::block_in_place(|| editor.readline("> ")) {
            Ok(line) if line.trim().is_empty() => continue,
            Ok(line) => line,
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => return Ok(()),
            Err(error) => return Err(error.into()),
        };
        editor.add_history_entry(&line)?;
        if let Err(error) = converse(client, line, &Files::default(), session).await {
            tell!("{}", paint(BAD, visible(&error.to_string())));
        }
    }
}

async fn converse(client: &Client, text: String, files: &Files, session: &Session) -> Result<ExitCode> {
    let (workspace, attachments) = (session.workspace.path()?, files.upload(client).await?);
    let message = TerminalMessage { chat: session.name.clone(), text, workspace, attachments };
    let Dispatched { turn, cursor, reason, .. } = client.send(chats::SAY, &message).await?;
    let Some(turn) = turn else { bail!("{}", reason.unwrap_or_default()) };
    let chat = ChatId::new(TERMINAL, &session.name);
    let status = tokio::select! {
        ended = follow(client, &chat, &turn, cursor.unwrap_or_default(), String::new()) => ended?,
        _ = tokio::signal::ctrl_c() => {
            client.send(chats::CANCEL, &turn).await?;
            tell!("");
            bail!("stopped")
        }
    };
    files.save(client, &turn).await?;
    Ok(status)
}

/// Shows a turn from `cursor` until it ends, or waits for an answer that nobody here can give. `told` is the
/// outcome of its draft, if the owner knows that already.
pub(super) async fn follow(
    client: &Client,
    chat: &ChatId,
    turn: &str,
    cursor: String,
    told: String,
) -> Result<ExitCode> {
    let mut screen = Screen { streams: std::io::stdout().is_terminal(), told, ..Screen::default() };
    let mut query = ChatQuery { cursor: Some(cursor), ..chat.clone().into() };
    loop {
        let mut events = client.follow(chats::FOLLOW, &query).await?;
        while let Some(event) = events.try_next().await? {
            query.cursor = Some(event.cursor);
            let (state, reply) = match event.kind {
                EventKind::Reset => {
                    let Turn { state, text, approval_id, attachments, .. } =
                        client.send(chats::TURN, &turn.into()).await?;
                    (state, Reply { text, approval_id, attachments })
                }
                _ if event.turn.as_deref() != Some(turn) => continue,
                EventKind::Turn { state, text, approval_id, attachments } => {
                    (state, Reply { text, approval_id, attachments })
                }
                other => {
                    screen.show(other);
                    continue;
                }
            };
            match state {
                TurnState::Queued | TurnState::Running => {}
                TurnState::Done => {
                    screen.finish(&reply, &client.home);
                    return Ok(if screen.has_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS });
                }
                TurnState::Waiting => {
                    // The last paragraph says what waits. Her answer, if she has given it, comes before.
                    screen.answer(reply.text.rsplit_once("\n\n").unwrap_or_default().0);
                    if !settle_approval(client, reply.approval_id.unwrap_or_default()).await? {
                        return Ok(ExitCode::from(WAITS_FOR_APPROVAL));
                    }
                }
                _ => {
                    screen.end_line();
                    // A chat's reply never names the home, but the status does.
                    if client.home.is_named() && current_status(client).await?.model.is_none() {
                        show_problems(client).await?;
                    }
                    bail!("{}", reply.text);
                }
            }
        }
    }
}

/// Has the approval answered if that can be done here, and returns whether the turn goes on.
async fn settle_approval(client: &Client, id: String) -> Result<bool> {
    let approval = client.send(approvals::APPROVAL, &id).await?;
    if approval.state != ApprovalState::Pending {
        return Ok(true);
    }
    tell!("{}", prompt::describe(&approval));
    let answer = if terminal::is_interactive() {
        prompt::ask(&approval).await
    } else if approval.kind == ApprovalKind::Changes || current_status(client).await?.daemon {
        tell!("{}", prompt::how_to_answer(&client.home, &id, approval.files.len() > 1));
        return Ok(false);
    } else {
        // A held request would not outlive this command.
        prompt::deny(Some("nobody was there to approve it".into()))
    };
    // It may have been answered elsewhere meanwhile, and the turn goes on all the same.
    if let Err(error) = client.send(approvals::ANSWER, &(id, answer)).await {
        tell!("{}", visible(&error.to_string()));
    }
    Ok(true)
}

/// What has been shown of a turn.
#[derive(Default)]
struct Screen {
    /// Whether text is shown as it arrives. A pipe gets only the final answer.
    streams: bool,
    /// The id of the message that is being written, and its text so far.
    draft: String,
    shown: String,
    mid_line: bool,
    /// The outcome of her staged changes, which has been told as an aside.
    told: String,
    /// They were approved, and could not be applied.
    has_failed: bool,
}

impl Screen {
    fn end_line(&mut self) {
        if std::mem::take(&mut self.mid_line) {
            say!("");
        }
    }

    fn aside(&mut self, line: &str) {
        self.end_line();
        tell!("{}", paint(FAINT, line));
    }

    fn show(&mut self, event: EventKind) {
        match event {
            EventKind::Delta { draft, text } if self.streams => {
                if draft != self.draft {
                    self.end_line();
                    (self.draft, self.shown) = (draft, String::new());
                }
                write_foreign(&text);
                self.shown += &text;
                self.mid_line = !self.shown.ends_with('\n');
            }
            EventKind::Status { text } => self.aside(&visible(&text)),
            EventKind::Record { record } if record.subtype.as_deref() == Some("draft") => {
                let field =
                    |key: &str| record.rest.get(key).and_then(|value| value.as_str()).unwrap_or_default();
                self.aside(&visible(field("said")));
                self.told = field("said").to_owned();
                match field("outcome") {
                    "stale" => self.has_failed = true,
                    "applied" | "denied" => self.has_failed = false,
                    _ => {}
                }
            }
            EventKind::Record { record } => {
                if record.message.role == "assistant" && record.uuid != self.draft {
                    self.shown.clear();
                }
                for block in chats::blocks(&record.message.content) {
                    match block {
                        Block::ToolUse { name, input, .. } => {
                            self.aside(&visible_line(&format!("· {name} {}", head(&input.to_string(), 160))));
                        }
                        Block::ToolResult { content, is_error: true, .. } => {
                            self.aside(&format!(
                                "  {}",
                                visible_line(&head(&content, 300).replace('\n', " "))
                            ));
                        }
                        _ => {}
                    }
                }
            }
            _ => {}
        }
    }

    /// Shows as much of her answer as has not been shown.
    fn answer(&mut self, text: &str) {
        self.end_line();
        let rest = text
            .trim_start()
            .strip_prefix(self.shown.trim())
            .filter(|_| !self.shown.is_empty())
            .unwrap_or(text)
            .trim_start_matches('\n');
        if !rest.trim().is_empty() {
            write_foreign(&format!("{rest}\n"));
            self.shown = text.to_owned();
        }
    }

    fn finish(&mut self, Reply { text, attachments, .. }: &Reply, home: &Home) {
        let without_outcome = text.strip_suffix(&self.told).filter(|_| !self.told.is_empty());
        self.answer(without_outcome.map_or(text.as_str(), str::trim_end));
        for file in attachments {
            self.aside(&visible_line(&format!(
                "Attached: {} ({})",
                file.name,
                stored_at(home, file).display()
            )));
        }
    }
}
