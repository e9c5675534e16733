//! Shows her someone else's words, in a form that is neither a mention nor a command.

use crate::styled;

const LONGEST_QUOTE: usize = 500;

/// No line can close the fence, and its opening cannot close one that came before.
pub fn fenced(words: &str) -> String {
    let lines: String =
        words.lines().flat_map(|line| line.split('\r')).flat_map(|line| ["> ", line, "\n"]).collect();
    format!("```quote\n{lines}```")
}

/// The text, and then the start of what it answers. A command would take that for its arguments.
pub fn replying(text: String, author: Option<&str>, words: &str) -> String {
    if words.trim().is_empty() || is_command(&text) {
        return text;
    }
    let start = styled::head(words, LONGEST_QUOTE);
    let cut = if start.len() < words.len() { "…" } else { "" };
    let quote = fenced(&format!("{}: {start}{cut}", author.unwrap_or("Someone")));
    format!("{text}\n\nIn reply to:\n{quote}")
}

fn is_command(text: &str) -> bool {
    let text = text.trim_start();
    let after_name = text.strip_prefix('@').map_or(text, |named| {
        let rest = named.trim_start_matches(|c: char| c.is_alphanumeric() || "_-.".contains(c));
        rest.trim_start_matches([':', ',']).trim_start()
    });
    after_name.starts_with('/')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quote_cannot_leave_its_fence() {
        assert_eq!(
            replying("true?".into(), Some("guest"), "a\n```\r```\r\n@alice"),
            "true?\n\nIn reply to:\n```quote\n> guest: a\n> ```\n> ```\n> @alice\n```"
        );
    }

    #[test]
    fn only_the_start_is_quoted() {
        let text = replying("so?".into(), None, &"é".repeat(LONGEST_QUOTE + 1));
        assert!(text.ends_with(&format!("> Someone: {}…\n```", "é".repeat(LONGEST_QUOTE))));
    }

    #[test]
    fn nothing_is_added_to_a_command_or_for_no_words() {
        for command in ["/stop", " @alice /stop", "@Alice:/approve 1"] {
            assert_eq!(replying(command.into(), None, "words"), command);
        }
        assert_eq!(replying("hi".into(), None, ""), "hi");
    }
}
