//! Tells an answer that has nothing to say from one that has.

use super::heartbeat::ALL_IS_WELL;

/// What a job is told to answer when it has nothing to say. The heartbeat takes it too.
pub const NOTHING_TO_REPORT: &str = "Nothing to report.";

/// The ways in which models write that, as [`gist`] gives them.
const MARKERS: [&str; 9] = [
    "nothingtoreport",
    "nothingnewtoreport",
    "thereisnothingtoreport",
    "theresnothingtoreport",
    "ihavenothingtoreport",
    "nothingtosay",
    "heartbeatok",
    "noreply",
    "silent",
];
/// What may stand beside a marker and add nothing to it.
const FILLERS: [&str; 8] = ["", "ok", "okay", "done", "allgood", "allclear", "alliswell", "nochanges"];

/// A text's letters and digits, for telling whether two say the same.
pub(super) fn gist(text: &str) -> String {
    text.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Whether an answer is blank, or only says that there is nothing to report. Any other word makes it a report.
pub(super) fn is_quiet(answer: &str) -> bool {
    let clauses: Vec<_> = answer.split(['.', ',', ';', ':', '!', '\n', '—']).map(gist).collect();
    let is_marker = |clause: &String| MARKERS.contains(&clause.as_str());
    let is_filler = |clause: &String| FILLERS.contains(&clause.as_str());
    answer.trim().is_empty()
        || clauses.iter().any(is_marker)
            && clauses.iter().all(|clause| is_marker(clause) || is_filler(clause))
}

/// What is sent of an answer that is not quiet.
pub(super) fn report_in(answer: &str) -> String {
    let lines: Vec<_> = answer.lines().filter(|line| line.trim() != ALL_IS_WELL).collect();
    lines.join("\n").trim().to_owned()
}
