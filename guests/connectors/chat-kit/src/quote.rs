//! Shows her someone else's words, in a form that is neither a mention nor a command.

use crate::{outline, styled};

/// The longest quote, in UTF-16 units. It holds a whole message of either service.
const MAX_QUOTE: usize = 4096;
/// The longest quote of her own words. She has them already, and needs only to know which are meant.
const MAX_OWN_QUOTE: usize = 500;
const COMMANDS_WITH_ARGUMENTS: &str = "approve deny draft pair start tool undo";
/// These ignore whatever follows them.
const OTHER_COMMANDS: &str = "drafts help new skills status stop tools";

/// No line can close the fence, and its opening cannot close one that came before.
pub fn fenced(words: &str) -> String {
    let lines: String =
        words.lines().flat_map(|line| line.split('\r')).flat_map(|line| ["> ", line, "\n"]).collect();
    format!("```quote\n{lines}```")
}

/// A code span, on one line, that no backtick in the text can close.
pub fn code(text: &str) -> String {
    let ticks = "`".repeat(longest_backticks(text) + 1);
    let pad = if text.starts_with('`') || text.ends_with('`') { " " } else { "" };
    format!("{ticks}{pad}{}{pad}{ticks}", text.replace(['\n', '\r'], " "))
}

/// A block of code that no line of the text can close.
pub fn code_block(language: &str, text: &str) -> String {
    let fence = "`".repeat(longest_backticks(text).max(2) + 1);
    format!("{fence}{}\n{text}\n{fence}", language.replace(['`', '\n', '\r'], ""))
}

fn longest_backticks(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

pub fn forwarded(author: Option<&str>, words: &str) -> String {
    let author = author.map(|name| format!("{name}: ")).unwrap_or_default();
    format!("Forwarded message:\n{}", fenced(&format!("{author}{words}")))
}

/// An edit is never a command, since the first version may have run already.
pub fn edited(text: &str) -> String {
    format!("[An earlier message was edited, and now reads:]\n\n{text}")
}

pub enum Author {
    Herself,
    Other(Option<String>),
}

/// The text, and then what it answers. `is_excerpt` means that the sender selected these words.
pub fn replying(text: String, author: &Author, words: &str, is_excerpt: bool) -> String {
    if words.trim().is_empty() || is_command(&text) {
        return text;
    }
    let (name, limit) = match author {
        Author::Herself => ("You", if is_excerpt { MAX_QUOTE } else { MAX_OWN_QUOTE }),
        Author::Other(name) => (name.as_deref().unwrap_or("Someone"), MAX_QUOTE),
    };
    let heading = if is_excerpt { "In reply to this part of a message:" } else { "In reply to:" };
    let quote = fenced(&format!("{name}: {}", styled::shorten(words, limit)));
    outline::paragraphs([text, format!("{heading}\n{quote}")])
}

/// The `@name` that a text starts with, if any, and the rest.
fn split_name(text: &str) -> (&str, &str) {
    let text = text.trim();
    let rest = text.strip_prefix('@').map_or(text, |named| {
        let rest = named.trim_start_matches(|c: char| c.is_alphanumeric() || "_-.".contains(c));
        rest.trim_start_matches([':', ',']).trim_start()
    });
    text.split_at(text.len() - rest.len())
}

/// The name of the command that the text is, such as `stop`.
pub fn command_name(text: &str) -> Option<&str> {
    let command = split_name(text).1.strip_prefix('/')?;
    let (name, arguments) = command.split_once(char::is_whitespace).unwrap_or((command, ""));
    let is_word = !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_lowercase());
    (outline::lists(COMMANDS_WITH_ARGUMENTS, name) || arguments.is_empty() && is_word).then_some(name)
}

/// Whether the host would misread the text if anything were added to it.
pub fn is_command(text: &str) -> bool {
    command_name(text).is_some()
}

/// For a service whose app keeps a leading slash for itself: `!stop` stands for `/stop`, and so does a
/// command that was copied from her message as code.
pub fn typed_command(text: &str) -> Option<String> {
    let (name, rest) = split_name(text);
    let code = rest.strip_prefix('`').and_then(|code| code.strip_suffix('`'));
    let typed = code.filter(|code| !code.contains('`')).unwrap_or(rest).strip_prefix(['!', '/'])?;
    let command = format!("{name}/{typed}");
    let word = command_name(&command)?;
    [COMMANDS_WITH_ARGUMENTS, OTHER_COMMANDS]
        .iter()
        .any(|known| outline::lists(known, word))
        .then_some(command)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOMEONE: Author = Author::Other(None);

    #[test]
    fn a_quote_cannot_leave_its_fence() {
        assert_eq!(
            replying("true?".into(), &Author::Other(Some("guest".into())), "a\n```\r```\r\n@alice", false),
            "true?\n\nIn reply to:\n```quote\n> guest: a\n> ```\n> ```\n> @alice\n```"
        );
        assert_eq!(code("`a``\nb"), "``` `a`` b ```");
        assert_eq!(code_block("sh", "```"), "````sh\n```\n````");
    }

    #[test]
    fn only_the_start_of_her_own_message_is_quoted_unless_it_was_selected() {
        let words = "é".repeat(MAX_OWN_QUOTE + 1);
        let quote = |author, is_excerpt| replying("so?".into(), author, &words, is_excerpt);
        assert!(
            quote(&Author::Herself, false).ends_with(&format!("> You: {}…\n```", "é".repeat(MAX_OWN_QUOTE)))
        );
        assert!(quote(&Author::Herself, true).contains(&words) && quote(&SOMEONE, false).contains(&words));
    }

    #[test]
    fn a_known_command_can_be_typed_without_a_leading_slash() {
        for (typed, command) in
            [("!stop", "/stop"), ("@alice !undo 7", "@alice /undo 7"), (" `/approve 1`", "/approve 1")]
        {
            assert_eq!(typed_command(typed).as_deref(), Some(command));
        }
        for text in ["!important", "!new idea", "`/deny 1` or `/approve 1`", "say !stop", "!"] {
            assert_eq!(typed_command(text), None, "{text}");
        }
    }

    #[test]
    fn nothing_is_added_to_a_command_or_for_no_words() {
        for command in ["/stop", " @alice /stop", "@Alice:/approve 1"] {
            assert_eq!(replying(command.into(), &SOMEONE, "words", false), command);
        }
        assert_eq!(replying("hi".into(), &SOMEONE, "", false), "hi");
        assert!(!is_command("/etc/hosts") && !is_command("/summarise this"));
    }
}
