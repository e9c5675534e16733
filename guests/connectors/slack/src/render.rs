//! Turns Markdown into messages of rich text.
//!
//! Slack's `mrkdwn` cannot escape `*` or `_`, so it would lose characters. Rich text keeps styles apart from
//! the words, which Slack never reads as markup or as a mention. `mrkdwn` is only sent for notifications.

use alice_sdk::{Value, json};
use chat_kit::markdown::{self, CodeIn};
use chat_kit::styled::{Markup, Style};

/// In bytes of `mrkdwn`. `chat.update` refuses a text of over 4,000.
const MAX_MESSAGE_BYTES: usize = 3800;
const MAX_SECTION_BYTES: usize = 3000;
/// A link that is longer once escaped is left out of a notification, so that its words still fit.
const MAX_LINK_BYTES: usize = 1500;
/// What each style counts for besides its markers, since Slack also limits the size of the blocks.
const STYLE_BYTES: usize = 24;

const MRKDWN: Markup = Markup { markers, escape };

/// As many UTF-16 units as [`MRKDWN`] has bytes, which is what splitting counts.
const SIZE: Markup = Markup {
    markers: |style| {
        let (opener, closer) = markers(style);
        (" ".repeat(opener.len() + closer.len() + STYLE_BYTES), String::new())
    },
    escape: |text| " ".repeat(escape(text).len()),
};

#[derive(Debug, PartialEq)]
pub struct Part {
    /// What a notification shows.
    pub text: String,
    /// The elements of a `rich_text` block.
    pub elements: Vec<Value>,
}

impl Part {
    pub fn block(&self) -> Value {
        json!({"type": "rich_text", "elements": self.elements})
    }
}

pub fn parts(markdown: &str) -> Vec<Part> {
    let styled = markdown::read(markdown, CodeIn::AnyStyle);
    let stretches = styled.split(MAX_MESSAGE_BYTES, &SIZE).into_iter();
    stretches
        .map(|at| Part { text: styled.write(at.clone(), &MRKDWN), elements: containers(&styled.runs(at)) })
        .collect()
}

/// The arguments of a message that pings nobody. A preview would make Slack fetch any address that she was
/// talked into writing.
pub fn quiet(text: &str, blocks: Vec<Value>) -> Value {
    json!({
        "text": text, "blocks": blocks,
        "parse": "none", "link_names": false, "unfurl_links": false, "unfurl_media": false,
    })
}

/// One block or more, of the oldest kind, that show `mrkdwn` as it is written.
pub fn unstyled(mrkdwn: &str) -> Vec<Value> {
    let (text, mut blocks) = (unescape(mrkdwn), Vec::new());
    let mut rest = text.as_str();
    while rest.len() > MAX_SECTION_BYTES {
        let most = (0..=MAX_SECTION_BYTES).rfind(|&end| rest.is_char_boundary(end)).unwrap_or_default();
        let end = rest[..most].rfind([' ', '\n']).map_or(most, |gap| gap + 1);
        blocks.push(section(&rest[..end]));
        rest = &rest[end..];
    }
    blocks.push(section(rest));
    blocks
}

/// A block that shows a text as it is.
pub fn section(text: &str) -> Value {
    json!({"type": "section", "text": {"type": "plain_text", "text": text, "emoji": false}})
}

/// A line of small print.
pub fn footnote(text: &str) -> Value {
    json!({"type": "context", "elements": [{"type": "plain_text", "text": text, "emoji": false}]})
}

pub fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

pub fn unescape(text: &str) -> String {
    text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
}

fn markers(style: &Style) -> (String, String) {
    let marker = match style {
        Style::Bold => "*",
        Style::Italic => "_",
        Style::Strike => "~",
        Style::Code => "`",
        Style::Quote => return ("&gt; ".into(), String::new()),
        Style::Block(_) => return ("```\n".into(), "\n```".into()),
        Style::Link(url) => {
            let opener = format!("<{}|", escape(url).replace('|', "%7C"));
            return if opener.len() > MAX_LINK_BYTES { Default::default() } else { (opener, ">".into()) };
        }
    };
    (marker.into(), marker.into())
}

const SECTION: &str = "rich_text_section";
const PREFORMATTED: &str = "rich_text_preformatted";

type Run<'a> = (&'a str, Vec<&'a Style>);

fn container_of((_, styles): &Run) -> &'static str {
    if styles.iter().any(|style| matches!(style, Style::Block(_))) {
        PREFORMATTED
    } else if styles.contains(&&Style::Quote) {
        "rich_text_quote"
    } else {
        SECTION
    }
}

/// Each container starts on a line of its own, so the line breaks around it are dropped.
fn containers(runs: &[Run]) -> Vec<Value> {
    let container = |runs: &[Run]| {
        let (kind, mut elements) = (container_of(&runs[0]), Vec::new());
        for (index, (text, styles)) in runs.iter().enumerate() {
            let is_prose = kind != PREFORMATTED;
            let text = if is_prose && index == 0 { text.trim_start_matches('\n') } else { text };
            let text = if is_prose && index + 1 == runs.len() { text.trim_end_matches('\n') } else { text };
            add_run(&mut elements, text, styles);
        }
        (!elements.is_empty()).then(|| json!({"type": kind, "elements": elements}))
    };
    runs.chunk_by(|one, next| container_of(one) == container_of(next)).filter_map(container).collect()
}

fn add_run(elements: &mut Vec<Value>, mut text: &str, styles: &[&Style]) {
    let (mut style, mut link, mut is_code) = (Value::Null, None, false);
    for each in styles {
        match each {
            Style::Bold => style["bold"] = true.into(),
            Style::Italic => style["italic"] = true.into(),
            Style::Strike => style["strike"] = true.into(),
            Style::Code => (style["code"], is_code) = (true.into(), true),
            Style::Block(_) => is_code = true,
            Style::Link(url) => link = Some(url.as_str()),
            Style::Quote => {}
        }
    }
    // Slack refuses an element that has no text.
    let mut add = |text: &str, url: Option<&str>| {
        let mut element = match url {
            _ if text.is_empty() => return,
            Some(url) => json!({"type": "link", "url": url, "text": text}),
            None => json!({"type": "text", "text": text}),
        };
        if !style.is_null() {
            element["style"] = style.clone();
        }
        elements.push(element);
    };
    while let Some((before, address, after)) = find_address(text).filter(|_| link.is_none() && !is_code) {
        add(before, None);
        add(address, Style::link(address).and(Some(address)));
        text = after;
    }
    add(text, link);
}

/// The first web address and what is around it. In rich text, only an element makes a link.
fn find_address(text: &str) -> Option<(&str, &str, &str)> {
    text.match_indices("http").find_map(|(start, _)| {
        let (before, rest) = text.split_at(start);
        let host = rest.strip_prefix("https://").or(rest.strip_prefix("http://"))?;
        host.chars().next().filter(|c| c.is_alphanumeric())?;
        let word = rest.split(|c: char| c.is_whitespace() || "<>\"`".contains(c)).next()?;
        let is_punctuation = |c| ".,;:!?'*]".contains(c) || c == ')' && !word.contains('(');
        let (address, after) = rest.split_at(word.trim_end_matches(is_punctuation).len());
        Some((before, address, after))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn styles_are_kept_apart_from_the_words() {
        let [part] = &parts("**a `b`** <!here> (https://a.example/x).\n```sh\n*c*\n```\n> d")[..] else {
            panic!()
        };
        let text = |text: &str| json!({"type": "text", "text": text});
        let section = [
            json!({"type": "text", "text": "a ", "style": {"bold": true}}),
            json!({"type": "text", "text": "b", "style": {"bold": true, "code": true}}),
            text(" <!here> ("),
            json!({"type": "link", "url": "https://a.example/x", "text": "https://a.example/x"}),
            text(")."),
        ];
        let expected = [
            json!({"type": SECTION, "elements": section}),
            json!({"type": PREFORMATTED, "elements": [text("*c*")]}),
            json!({"type": "rich_text_quote", "elements": [text("d")]}),
        ];
        assert_eq!(part.elements, expected);
        assert_eq!(part.text, "*a `b`* &lt;!here&gt; (https://a.example/x).\n\n```\n*c*\n```\n\n&gt; d");
    }
}
