//! Finds the request in a message that came with recordings. The plans go by its words, so no label may be in it.

// How the host begins the line before a transcript, and the line that stands for a missing one.
const TRANSCRIPT: &str = "[Automatic transcript of ";
pub const NO_TRANSCRIPT: &str = "[No transcript of ";

/// The request, and the transcripts that it is about. It is the caption, or else the first transcript.
/// `None` if the message had no recording.
pub fn split(message: &str) -> Option<(&str, Vec<&str>)> {
    let start = [TRANSCRIPT, NO_TRANSCRIPT].iter().filter_map(|label| message.find(label)).min()?;
    let (caption, rest) = message.split_at(start);
    let after_label = rest.lines().zip(rest.lines().skip(1));
    let mut said: Vec<_> =
        after_label.filter(|(label, _)| label.starts_with(TRANSCRIPT)).map(|(_, words)| words).collect();
    // A connector's remark is in brackets, a quote starts with `>`, and a speaker's name ends with a colon.
    let is_typed = |line: &str| !line.is_empty() && !line.ends_with([']', ':']) && !line.starts_with('>');
    let typed = caption.lines().map(str::trim).filter(|line| is_typed(line)).collect::<Vec<_>>();
    Some(match typed[..] {
        [] if said.is_empty() => (rest, said),
        [] => (said.remove(0), said),
        [line] => (line, said),
        _ => (caption.trim(), said),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_request_is_the_caption_or_else_what_was_said() {
        let said = "[Automatic transcript of \"a.ogg\"]\nBuy tea.";
        for before in ["", "Bo: ", "[voice message of 3 s]\n\n"] {
            assert_eq!(split(&format!("{before}{said}")), Some(("Buy tea.", vec![])));
        }
        assert_eq!(split(&format!("What do I buy?\n\n{said}")), Some(("What do I buy?", vec!["Buy tea."])));
        assert_eq!(split("Hello\n\n[No transcript of \"a.ogg\": it is empty]"), Some(("Hello", vec![])));
        assert_eq!(split("Hello"), None);
    }
}
