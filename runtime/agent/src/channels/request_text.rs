//! The text of a request for approval in a chat, and of what came of its answer.
//!
//! A request's last line says how to answer, and ends with the command that denies it. `alice forget` finds it by that.

use alice_store::{Approval, ApprovalKind, ApprovalState, ChangedFile};

use super::changed_files;
use crate::home::Home;
use crate::text::{fenced, head, visible, visible_line};

/// With its heading, a preview of this size fits one message on the strictest chat service.
const MAX_PREVIEW_BYTES: usize = 1500;
const MAX_LIST_BYTES: usize = 1000;
const MAX_PATHS_NAMED: usize = 20;
const MAX_LINE_BYTES: usize = 300;

/// A preview is shown whole or not at all, because a cut one could hide what matters.
pub(super) fn fits(approval: &Approval) -> bool {
    !approval.preview_omitted && approval.preview.len() <= MAX_PREVIEW_BYTES
}

/// `answer` is what she said in the chat where the request arose, for an owner who is not there.
pub(super) fn new(home: &Home, approval: &Approval, answer: &str, has_buttons: bool) -> String {
    let Approval { id, tool, origin, title, preview, .. } = approval;
    let sender = approval.sender.as_ref().map(|sender| format!(", for {}", sender.id)).unwrap_or_default();
    let heading = shortened(&visible_line(&format!("{tool} in {origin}{sender}: {title}")));
    let mut parts = vec!["**Approval needed**".to_owned(), fenced("", &heading)];
    if !answer.trim().is_empty() {
        parts.push(format!("Her answer there:\n{}", fenced("", &shortened(&visible(answer.trim())))));
    }
    let how_to_answer = if has_buttons {
        commands(approval)
    } else {
        let [approve, deny] = ["approve", "deny"].map(|verb| home.command(&format!("{verb} {id}")));
        format!("Answer with {approve} or {deny}.")
    };
    if fits(approval) {
        let language = if approval.kind == ApprovalKind::Changes { "diff" } else { "" };
        parts.extend([fenced(language, preview), how_to_answer]);
    } else {
        let list = home.command("approvals");
        parts.push(format!(
            "It is too long to show here. Read it in the console, or with {list}. {how_to_answer}"
        ));
    }
    parts.join("\n")
}

/// The text of a long request, once its preview has arrived in the chat as a file.
pub(super) fn after_file(text: &str, approval: &Approval, file_name: &str) -> String {
    let (body, _how_to_answer) = text.rsplit_once('\n').unwrap_or_default();
    let files = if approval.files.is_empty() { String::new() } else { summary(&approval.files) + "\n" };
    format!("{body}\n{files}All of it is in the file `{file_name}` above. {}", commands(approval))
}

/// What the owner is told after answering.
pub fn describe_answer(approval: &Approval) -> String {
    let Approval { title, except, .. } = approval;
    if let Some(failure) = &approval.failure {
        return format!("Nothing was applied. {}", visible(failure));
    }
    let verb = if approval.state == ApprovalState::Approved { "Approved" } else { "Denied" };
    let mut paths: Vec<_> = except.iter().take(MAX_PATHS_NAMED).map(|path| visible_line(path)).collect();
    paths.extend((except.len() > paths.len()).then(|| format!("and {} more", except.len() - paths.len())));
    match paths.as_slice() {
        [] => format!("{verb}: {title}"),
        paths => format!("{verb}: {title}. Left out: {}", paths.join(", ")),
    }
}

fn commands(Approval { id, files, .. }: &Approval) -> String {
    let except = if files.len() > 1 { " (add `--except PATH` to leave a file out)" } else { "" };
    format!("Answer with `/approve {id}`{except} or `/deny {id}`.")
}

/// The totals, and as many of the files as fit.
fn summary(files: &[ChangedFile]) -> String {
    let mut list = String::new();
    for (index, file) in files.iter().enumerate() {
        let line = shortened(&changed_files::line(file));
        if list.len() + line.len() > MAX_LIST_BYTES {
            list += &format!("and {} more", files.len() - index);
            break;
        }
        list += &format!("{line}\n");
    }
    format!("{}:\n{}", changed_files::totals(files), fenced("", &list))
}

fn shortened(text: &str) -> String {
    let start = head(text, MAX_LINE_BYTES);
    if start.len() == text.len() { text.to_owned() } else { format!("{start}…") }
}
