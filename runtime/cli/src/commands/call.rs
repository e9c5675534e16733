//! `alice call`: one tool, with no model.

use std::process::ExitCode;

use alice_agent::Home;
use alice_agent::text::visible;
use alice_store::Approval;
use anyhow::{Result, anyhow};
use serde_json::{Value, json};

use super::{approvals, or_stdin};
use crate::args::Call;
use crate::home::aim_advice;
use crate::link::Link;
use crate::output::{self, BAD, paint, write_foreign};

pub async fn call(link: &Link, args: Call) -> Result<ExitCode> {
    let arguments: Value = serde_json::from_str(&or_stdin(&args.arguments)?).map_err(|error| {
        anyhow!("the arguments are not JSON ({error}). Write them like '{{\"path\": \"notes.txt\"}}'")
    })?;
    let call = json!({"tool": args.tool, "arguments": arguments, "workspace": args.workspace.path()?});
    let mut state: Value = link.post("/api/calls", call).await?;
    while state["state"] == "waiting" {
        let approval: Approval = serde_json::from_value(state["approval"].take())?;
        let answer = if args.yes {
            json!({"approve": true})
        } else {
            tell!("{}", approvals::describe(&approval));
            let dropped =
                json!({"approve": false, "reason": "there is no terminal to ask in; pass --yes to approve"});
            if output::is_interactive() {
                tokio::select! {
                answer = approvals::ask(&approval) => answer,
                _ = tokio::signal::ctrl_c() => json!({"approve": false}),
                }
            } else {
                dropped
            }
        };
        let answered = link.post::<Value>(&format!("/api/approvals/{}", approval.id), answer).await;
        state = link.get(&format!("/api/calls/{}", approval.call)).await?;
        // Unless it still waits, it was answered elsewhere meanwhile, and the outcome says how.
        if state["approval"]["id"] == approval.id {
            answered?;
        }
    }
    Ok(report(&link.home, &state["outcome"], args.json))
}

pub(super) fn report(home: &Home, outcome: &Value, as_json: bool) -> ExitCode {
    let text = outcome["text"].as_str().unwrap_or_default();
    let failure = outcome["error"].as_str();
    match failure {
        _ if as_json => say!("{outcome:#}"),
        Some(code) => tell!("{}: {}", paint(BAD, visible(code)), visible(&aim_advice(home, text))),
        None if text.is_empty() || text.ends_with('\n') => write_foreign(text),
        None => write_foreign(&format!("{text}\n")),
    }
    if failure.is_some() { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}
