//! `alice changes` and `alice undo`.

use alice_agent::describe_undone;
use alice_agent::text::visible_line;
use alice_store::{AppliedChange, ChangeState};
use anyhow::{Result, bail};
use jiff::tz::TimeZone;

use super::{Json, is_id};
use crate::operator::Client;
use crate::operator::changes::{CHANGE, LIST, Latest, UNDO, Which};
use crate::terminal::{BAD, FAINT, STRONG, paint, paint_diff, say_json};

const DEFAULT_LIMIT: u32 = 20;
/// How many of a change's files the list names.
const MAX_FILES_LISTED: usize = 8;

#[derive(clap::Args)]
pub struct Changes {
    /// Show this change, with its diff
    id: Option<String>,
    /// How many of the latest to list [default: 20, or all with --json]
    #[arg(long, short = 'n', conflicts_with = "id")]
    limit: Option<u32>,
    #[command(flatten)]
    format: Json,
}

pub async fn changes(client: &Client, Changes { id, limit, format }: Changes) -> Result<()> {
    if let Some(id) = id {
        return show(client, id, format.json).await;
    }
    let limit = limit.or((!format.json).then_some(DEFAULT_LIMIT));
    let changes = client.send(LIST, &Latest { limit }).await?;
    if format.json {
        return say_json(&changes);
    }
    changes.iter().for_each(|change| say!("{}", describe(change, MAX_FILES_LISTED)));
    if limit == Some(changes.len() as u32) {
        tell!("These are the latest {}; --limit lists more.", changes.len());
    } else if changes.is_empty() {
        tell!("No change has been applied lately.");
    }
    Ok(())
}

async fn show(client: &Client, id: String, as_json: bool) -> Result<()> {
    if !is_id(&id) {
        bail!("that is not a change's id; {} lists them", client.home.command("changes"));
    }
    let shown = client.send(CHANGE, &id).await?;
    if as_json {
        return say_json(&shown);
    }
    say!("{}", describe(&shown.change, usize::MAX));
    match shown.diff {
        Some(diff) => say!("\n{}", paint_diff(&diff)),
        None if shown.change.undoable => tell!("Its diff was too long to keep."),
        None => tell!("A diff is kept only while its change can be undone."),
    }
    Ok(())
}

fn describe(change: &AppliedChange, max_files: usize) -> String {
    let when = change.applied_at.to_zoned(TimeZone::system()).strftime("%Y-%m-%d %H:%M");
    let origin = paint(FAINT, format!("{when}  {}", visible_line(&change.conversation.id.to_string())));
    let state = match (change.state, &change.reason) {
        (ChangeState::Undone, _) => paint(FAINT, "undone"),
        (ChangeState::Undoing, _) => paint(BAD, "being undone"),
        (_, Some(reason)) => paint(BAD, format!("not undoable, because {reason}")),
        (_, None) => "undoable".to_owned(),
    };
    let mut lines = vec![format!("{}  {origin}  {}  ({state})", paint(STRONG, &change.id), change.title)];
    lines.extend(change.files.iter().take(max_files).cloned());
    if change.files.len() > max_files {
        lines.push(format!("and {} more", change.files.len() - max_files));
    }
    lines.extend(change.irreversible.iter().map(|stays| format!("cannot be taken back: {stays}")));
    lines.join("\n    ")
}

pub async fn undo(client: &Client, id: Option<String>) -> Result<()> {
    say!("{}", describe_undone(&client.send(UNDO, &Which { id }).await?));
    Ok(())
}
