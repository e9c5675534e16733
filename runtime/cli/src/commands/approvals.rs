//! Approvals in the terminal: `alice approvals`, `approve` and `deny`.

use std::process::ExitCode;

use alice_agent::text::{visible, visible_line};
use alice_agent::{Answer, CallState, TERMINAL, describe_answer};
use alice_store::{ApprovalKind, ApprovalState};
use anyhow::{Result, bail};

use super::{call, current_status, is_id, prompt, talk};
use crate::operator::{Client, approvals, calls};
use crate::terminal::say_json;

pub async fn list(client: &Client, as_json: bool) -> Result<()> {
    let pending = client.send(approvals::PENDING, &()).await?;
    if as_json {
        say_json(&pending)?;
    } else if pending.is_empty() {
        tell!("Nothing is waiting.");
    } else {
        say!("{}", pending.iter().map(prompt::describe).collect::<Vec<_>>().join("\n\n"));
        let has_many_files = pending.iter().any(|approval| approval.files.len() > 1);
        tell!("\n{}", prompt::how_to_answer(&client.home, "ID", has_many_files));
    }
    Ok(())
}

pub async fn approve(client: &Client, id: String, remember: bool, except: Vec<String>) -> Result<ExitCode> {
    let cwd = std::env::current_dir().ok().and_then(|folder| folder.to_str().map(str::to_owned));
    answer(client, id, Answer { except, cwd, ..prompt::approve(remember) }).await
}

/// Answers, and then shows what came of it. With no daemon, the turn goes on in this process.
pub async fn answer(client: &Client, id: String, answer: Answer) -> Result<ExitCode> {
    if !is_id(&id) {
        bail!("that is not an approval's id; {} lists them", client.home.command("approvals"));
    }
    let approval = client.send(approvals::ANSWER, &(id, answer)).await?;
    let is_approved = approval.state == ApprovalState::Approved;
    let state = client.send(calls::AWAIT_CALL, &approval.call).await?;
    let exit_code = match &state {
        CallState::Done { outcome }
            if is_approved && outcome.error.is_some() && approval.failure.is_none() =>
        {
            call::report(outcome, false)?
        }
        _ => {
            tell!("{}", describe_answer(&approval));
            if approval.failure.is_some() { ExitCode::FAILURE } else { ExitCode::SUCCESS }
        }
    };
    // The turn's text may end with the outcome of its draft, which has just been told in other words.
    let told = match &state {
        CallState::Done { outcome } if is_approved && approval.kind == ApprovalKind::Changes => {
            outcome.text.clone()
        }
        _ => String::new(),
    };
    let is_daemon = current_status(client).await?.daemon;
    match (&approval.turn, state) {
        (Some(turn), _) if !is_daemon || approval.origin.connector == TERMINAL => {
            // An empty cursor starts with the turn's present state.
            if let Err(error) = talk::follow(client, &approval.origin, turn, String::new(), told).await {
                tell!("{}", visible(&error.to_string()));
            }
        }
        (_, CallState::Waiting { approval }) => {
            tell!("The call now waits for approval {}.", visible_line(&approval.id))
        }
        _ => {}
    }
    Ok(exit_code)
}
