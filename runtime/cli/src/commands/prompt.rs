//! Shows an approval in the terminal, and asks for its answer.

use alice_agent::text::visible_line;
use alice_agent::{Answer, Home};
use alice_store::{Approval, ApprovalKind};

use crate::terminal::{self, FAINT, NOTICE, paint, paint_diff};

pub fn approve(remember: bool) -> Answer {
    Answer { approve: true, remember, ..Answer::default() }
}

pub fn deny(reason: Option<String>) -> Answer {
    Answer { approve: false, reason, ..Answer::default() }
}

pub fn how_to_answer(home: &Home, id: &str) -> String {
    format!(
        "Answer with {} or {}.",
        home.command(&format!("approve {id}")),
        home.command(&format!("deny {id}"))
    )
}

/// Shows the whole effect and then the question, so that a long effect cannot push that out of sight.
pub fn describe(approval: &Approval) -> String {
    let Approval { id, tool, addon, origin, title, preview, .. } = approval;
    let preview = if approval.kind == ApprovalKind::Changes {
        paint_diff(preview)
    } else {
        preview.trim_end().to_owned()
    };
    let sender = approval.sender.as_ref().map(|sender| format!(", for {}", sender.id)).unwrap_or_default();
    let source = visible_line(&format!(
        "{tool} of the addon {addon}, in {origin}{sender}; {} lines above",
        preview.lines().count()
    ));
    format!(
        "{preview}\n{} {}",
        paint(NOTICE, format!("Approval {id}: {title}")),
        paint(FAINT, format!("({source})"))
    )
}

/// Asks in the terminal. Anything but yes is a denial, and words other than no are its reason.
pub async fn ask(approval: &Approval) -> Answer {
    let always = approval
        .folder
        .as_ref()
        .map(|folder| format!(", [a]ll in {}", visible_line(folder)))
        .unwrap_or_default();
    let typed =
        terminal::ask(&format!("Approve? [y]es{always}, [n]o, or say why not:")).await.unwrap_or_default();
    match typed.to_lowercase().as_str() {
        "y" | "yes" => approve(false),
        "a" | "all" if approval.folder.is_some() => approve(true),
        "" | "n" | "no" => deny(None),
        _ => deny(Some(typed)),
    }
}
