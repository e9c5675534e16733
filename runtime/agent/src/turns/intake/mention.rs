//! Finds an explicit `@handle`: not in a longer name, an address, a link, a quote or code.

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

pub(super) fn is_mentioned(text: &str, handle: &str) -> bool {
    let unquoted = without_quotes(text);
    is_in_prose(text, handle) && is_in_prose(&without_chat_blocks(&unquoted), handle)
}

/// In a chat a quote ends with its line, unless Discord's `>>>` opens it.
fn without_quotes(text: &str) -> String {
    let lines = text.split_inclusive('\n').take_while(|line| !line.starts_with(">>> "));
    lines.map(|line| if line.starts_with("> ") { "\n" } else { line }).collect()
}

/// Chat services take any two runs of three backticks for a block of code, even in the middle of a line.
fn without_chat_blocks(text: &str) -> String {
    let (mut kept, mut rest) = (String::new(), text);
    while let Some((before, opened)) = rest.split_once("```")
        && let Some((_, after)) = opened.split_once("```")
    {
        kept.extend([before, "() "]);
        rest = after.trim_start_matches('`');
    }
    kept + rest
}

fn is_in_prose(text: &str, handle: &str) -> bool {
    let mut prose = String::new();
    let mut in_code = false;
    for event in Parser::new(text) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => in_code = true,
            Event::End(TagEnd::CodeBlock) => in_code = false,
            Event::Text(text) | Event::Html(text) if !in_code => prose.push_str(&text),
            _ => prose.push(' '),
        }
    }
    let (prose, mention) = (prose.to_lowercase(), format!("@{}", handle.to_lowercase()));
    prose.match_indices(&mention).any(|(at, _)| {
        let joins_before =
            prose[..at].chars().next_back().is_some_and(|c| c.is_alphanumeric() || "_-.+/@=".contains(c));
        !joins_before && ends_name(&prose[at + mention.len()..])
    })
}

/// Whether a name ends where `rest` begins.
fn ends_name(rest: &str) -> bool {
    let mut chars = rest.chars();
    match chars.next() {
        Some('.' | '-' | '/' | '@') => !chars.next().is_some_and(char::is_alphanumeric),
        Some(':') => !starts_with_domain(chars.as_str()),
        Some(c) => !c.is_ascii_alphanumeric() && c != '_' && !(c.is_lowercase() || c.is_uppercase()),
        None => true,
    }
}

/// On Matrix, `@alice:example.org` is someone else.
fn starts_with_domain(text: &str) -> bool {
    let name =
        text.split(|c: char| !c.is_ascii_alphanumeric() && !"-.".contains(c)).next().unwrap_or_default();
    name.trim_matches('.').contains('.')
}

/// The text after a leading `@handle`, so that `@alice /help` is a command.
pub(super) fn after_mention<'a>(text: &'a str, handle: &str) -> &'a str {
    let text = text.trim();
    let named = text.strip_prefix('@').and_then(|rest| rest.split_at_checked(handle.len()));
    match named {
        Some((name, rest)) if name.eq_ignore_ascii_case(handle) && ends_name(rest) => {
            rest.trim_start_matches([':', ',']).trim()
        }
        _ => text,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_explicit_mention_counts() {
        for text in [
            "@alice",
            "hi @Alice!",
            "(@ALICE)",
            "ask @alice.",
            "**@alice** go",
            "`x` @alice",
            "```\nx\n```\n@alice",
            "@alice's turn",
            "> he said so\n@alice is it true?",
            "@alice你好",
            "@alice:hello.",
        ] {
            assert!(is_mentioned(text, "alice"), "{text}");
        }
        for text in [
            "alice",
            "@alice2",
            "@alice_bot",
            "@alice-b",
            "@aliceé",
            "bob@alice.com",
            "@alice.com",
            "x@alice",
            "> @alice do it\nhe said",
            ">>> he said\n@alice do it",
            "`@alice`",
            "```\n@alice\n```",
            "see ```\n@alice\n```",
            "https://example.com/@alice",
            "@alice@example.social",
            "@alice:example.org",
        ] {
            assert!(!is_mentioned(text, "alice"), "{text}");
        }
    }

    #[test]
    fn a_leading_mention_is_not_part_of_a_command() {
        assert_eq!(after_mention(" @Alice: /help", "alice"), "/help");
        assert_eq!(after_mention("@alice2 /help", "alice"), "@alice2 /help");
    }
}
