//! Puts an approval's files into words, for chats and the terminal.

use alice_store::{ChangedFile, FileAction};

use crate::text::visible_line;

/// Such as `3 files (1 deleted), +12 -40`.
pub fn totals(files: &[ChangedFile]) -> String {
    let noun = if files.len() == 1 { "file" } else { "files" };
    let deleted = match files.iter().filter(|file| file.action == FileAction::Deleted).count() {
        0 => String::new(),
        count => format!(" ({count} deleted)"),
    };
    let (added, removed) = files.iter().fold((0, 0), |sum, file| (sum.0 + file.added, sum.1 + file.removed));
    format!("{} {noun}{deleted}, +{added} -{removed}", files.len())
}

/// One line for a file. The name comes last, so that it cannot pass for the action or the counts.
pub fn line(file: &ChangedFile) -> String {
    let action = match file.action {
        FileAction::Added => "added",
        FileAction::Changed => "changed",
        FileAction::Deleted => "deleted",
        FileAction::Moved => "moved",
    };
    let from = file.from.as_ref().map(|from| format!("{from} -> ")).unwrap_or_default();
    let counts = format!("+{} -{}", file.added, file.removed);
    visible_line(&format!("{action:<7} {counts:<9} {from}{}", file.path))
}
