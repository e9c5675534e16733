//! Shows an approval in the terminal, and asks for its answer.

use alice_agent::text::visible_line;
use alice_agent::{Answer, Home, changed_files};
use alice_store::{Approval, ApprovalKind, ChangedFile, FileAction};

use crate::terminal::{self, BAD, FAINT, NOTICE, paint, paint_diff};

pub fn approve(remember: bool) -> Answer {
    Answer { approve: true, remember, ..Answer::default() }
}

pub fn deny(reason: Option<String>) -> Answer {
    Answer { approve: false, reason, ..Answer::default() }
}

pub fn how_to_answer(home: &Home, id: &str, has_many_files: bool) -> String {
    let except = if has_many_files { " Add `--except PATH` to approve all but a file." } else { "" };
    format!(
        "Answer with {} or {}.{except}",
        home.command(&format!("approve {id}")),
        home.command(&format!("deny {id}"))
    )
}

/// Shows the files, the whole effect and then the question, so that a long effect cannot push that out of sight.
pub fn describe(approval: &Approval) -> String {
    let Approval { id, tool, addon, origin, title, preview, files, .. } = approval;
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
    let (list, totals) = match files.as_slice() {
        [] => Default::default(),
        files => (
            files.iter().map(|file| format!("{}\n", file_line(file))).collect::<String>() + "\n",
            format!("{}\n", changed_files::totals(files)),
        ),
    };
    format!(
        "{list}{preview}\n{totals}{} {}",
        paint(NOTICE, format!("Approval {id}: {title}")),
        paint(FAINT, format!("({source})"))
    )
}

fn file_line(file: &ChangedFile) -> String {
    let line = changed_files::line(file);
    if file.action == FileAction::Deleted { paint(BAD, line) } else { line }
}

/// Asks in the terminal. Anything but the offered choices is a denial, and words other than no are its reason.
pub async fn ask(approval: &Approval) -> Answer {
    let always = approval
        .folder
        .as_ref()
        .map(|folder| format!(", [a]ll in {}", visible_line(folder)))
        .unwrap_or_default();
    let has_files = !approval.files.is_empty();
    let except = if approval.files.len() > 1 { ", [e]xcept some files" } else { "" };
    let question = format!("Approve? [y]es{always}{except}, [n]o, or say why not:");
    loop {
        let typed = terminal::ask(&question).await.unwrap_or_default();
        return match typed.to_lowercase().as_str() {
            "y" | "yes" => approve(false),
            "a" | "all" if approval.folder.is_some() => approve(true),
            "e" | "except" if has_files => match pick(&approval.files).await {
                Some(except) => Answer { except, ..approve(false) },
                None => continue,
            },
            "" | "n" | "no" => deny(None),
            _ => deny(Some(typed)),
        };
    }
}

/// Asks which files to leave out. Gives `None` unless the answer is nothing but numbers of the list.
async fn pick(files: &[ChangedFile]) -> Option<Vec<String>> {
    for (index, file) in files.iter().enumerate() {
        tell!("{:>3}  {}", index + 1, file_line(file));
    }
    let typed = terminal::ask("Leave out which? Type their numbers, and the rest is approved:").await?;
    let path = |number: &str| Some(files.get(number.parse::<usize>().ok()?.checked_sub(1)?)?.path.clone());
    let numbers = typed.split([' ', ',']).filter(|number| !number.is_empty());
    let paths = numbers.map(path).collect::<Option<Vec<_>>>().filter(|paths| !paths.is_empty());
    if paths.is_none() {
        tell!("Nothing was answered: the numbers go from 1 to {}.", files.len());
    }
    paths
}
