//! Turns Markdown into Matrix's HTML and plain body, in parts that fit an event.
//!
//! Matrix has no agreed way to turn previews off: each reader's client asks its homeserver to fetch the
//! addresses that it finds. Element for the web looks at the HTML outside code, so there are no links and an
//! address is code. Element for Android looks in the body for a lower-case scheme, so there it has capitals.

use std::ops::Range;

use chat_kit::markdown::{self, CodeIn};
use chat_kit::styled::{Markup, Style, Styled};
use serde_json::{Value, json};

use crate::message::AUTOMATED;

/// An event has at most 65,536 bytes, of which this leaves enough for its relation, ids and signatures.
const MAX_TEXT_BYTES: usize = 56_000;
/// The lengths of a part that are tried, in UTF-16 units.
const LENGTHS: [usize; 2] = [8000, 2500];
/// This length fits whatever its markup.
const SAFE_LENGTH: usize = 1200;

const PLAIN: Markup = Markup {
    markers: |style| match style {
        Style::Link(url) => (String::new(), format!(" ({url})")),
        _ => Default::default(),
    },
    escape: str::to_owned,
};

#[derive(Debug, Default, PartialEq)]
pub struct Part {
    pub html: String,
    pub plain: String,
}

impl Part {
    /// The content of a message that pings nobody, whatever it says. `kind` is its `msgtype`.
    pub fn content(&self, kind: &str) -> Value {
        let mut content = quiet(kind, &self.plain);
        content["format"] = "org.matrix.custom.html".into();
        content["formatted_body"] = self.html.as_str().into();
        content
    }

    /// An edit has the plain body twice.
    fn fits(&self) -> bool {
        json!([self.html, self.plain, self.plain]).to_string().len() <= MAX_TEXT_BYTES
    }
}

/// Empty lists tell a client that nobody is mentioned, and by MSC4095 that there is nothing to preview.
pub fn quiet(kind: &str, body: &str) -> Value {
    json!({
        "msgtype": kind,
        "body": body,
        "m.mentions": {},
        "m.url_previews": [],
        "com.beeper.linkpreviews": [],
        AUTOMATED: true,
    })
}

pub fn parts(markdown: &str) -> Vec<Part> {
    let styled = markdown::read(markdown, CodeIn::AnyStyle);
    let split = |length| -> Vec<_> {
        styled.split(length, &PLAIN).into_iter().map(|stretch| Writer::write(&styled, stretch)).collect()
    };
    let fitting = LENGTHS.into_iter().map(split).find(|parts| parts.iter().all(Part::fits));
    fitting.unwrap_or_else(|| split(SAFE_LENGTH))
}

#[derive(Default)]
struct Writer<'a> {
    part: Part,
    /// The open styles, each with the place in the plain body where it began.
    open: Vec<(&'a Style, usize)>,
    /// The text since the last tag. It is written as one piece, since a client reads it as one.
    pending: String,
}

impl<'a> Writer<'a> {
    fn write(styled: &'a Styled, stretch: Range<usize>) -> Part {
        let mut writer = Self::default();
        for (text, styles) in styled.runs(stretch) {
            let kept =
                writer.open.iter().zip(&styles).take_while(|((open, _), style)| open == *style).count();
            writer.close_to(kept);
            for &style in &styles[kept..] {
                writer.tag(style, &tags(style).0);
                writer.open.push((style, writer.part.plain.len()));
            }
            writer.text(text);
        }
        writer.close_to(0);
        writer.flush();
        let plain = writer.part.plain.replace("https://", "HTTPS://").replace("http://", "HTTP://");
        Part { plain, ..writer.part }
    }

    fn close_to(&mut self, depth: usize) {
        while let Some(&(style, start)) = self.open.get(depth..).and_then(<[_]>::last) {
            match style {
                Style::Link(url) if self.part.plain[start..] != *url => self.text(&format!(" ({url})")),
                _ => self.tag(style, &tags(style).1),
            }
            self.open.pop();
        }
    }

    fn text(&mut self, text: &str) {
        self.part.plain += text;
        self.pending += text;
    }

    fn tag(&mut self, style: &Style, tag: &str) {
        if tag.is_empty() {
            return;
        }
        // A block starts a line of its own.
        if matches!(style, Style::Block(_) | Style::Quote) {
            self.pending.truncate(self.pending.trim_end_matches('\n').len());
        }
        self.flush();
        self.part.html += tag;
    }

    fn flush(&mut self) {
        let (pending, html) = (std::mem::take(&mut self.pending), &mut self.part.html);
        if self.open.iter().any(|(style, _)| matches!(style, Style::Code | Style::Block(_))) {
            return *html += &escape(&pending);
        }
        let is_after_block = html.ends_with("</pre>") || html.ends_with("</blockquote>");
        let pending = if is_after_block { pending.trim_start_matches('\n') } else { &pending };
        for (index, line) in pending.split('\n').enumerate() {
            let words = if index == 0 { line } else { line.trim_start_matches(' ') };
            *html += if index == 0 { "" } else { "<br>" };
            *html += &"&nbsp;".repeat(line.len() - words.len());
            html.extend(words.split_inclusive(char::is_whitespace).map(without_link));
        }
    }
}

/// The HTML of a word, as code if a client could take it for an address.
fn without_link(word: &str) -> String {
    let rest = word.trim_start_matches(|c| "([\"'".contains(c));
    let core = rest.trim_end_matches(|c: char| c.is_whitespace() || ".,;:!?)]\"'".contains(c));
    // A dot inside a name is a domain's, unless it is before one letter or in a number with no path.
    let is_domain = |label: &str| {
        label.chars().take(2).filter(|c| c.is_alphabetic()).count() == 2
            || label.starts_with(char::is_alphanumeric) && label.contains('/')
    };
    let lower = core.to_ascii_lowercase();
    if !["://", "http:", "https:", "localhost"].iter().any(|sign| lower.contains(sign))
        && !core.split('.').skip(1).any(is_domain)
    {
        return escape(word);
    }
    format!("{}<code>{}</code>{}", &word[..word.len() - rest.len()], escape(core), &rest[core.len()..])
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

fn tags(style: &Style) -> (String, String) {
    let name = match style {
        Style::Bold => "strong",
        Style::Italic => "em",
        Style::Strike => "del",
        Style::Code => "code",
        Style::Quote => "blockquote",
        Style::Link(_) => return Default::default(),
        Style::Block(language) => {
            let class =
                if language.is_empty() { String::new() } else { format!(" class=\"language-{language}\"") };
            return (format!("<pre><code{class}>"), "</code></pre>".into());
        }
    };
    (format!("<{name}>"), format!("</{name}>"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markdown_becomes_html_with_no_link_and_no_image() {
        for (markdown, html) in [
            (
                "**a *b*** ~~c~~ `<d>` & <img src=x>",
                "<strong>a <em>b</em></strong> <del>c</del> <code>&lt;d&gt;</code> &amp; &lt;img src=x&gt;",
            ),
            ("- a\n  - b\n\n> c\n\nd", "• a<br>&nbsp;&nbsp;• b<blockquote>c</blockquote>d"),
            ("a\n```rust\nb\n  c\n```\nd", "a<pre><code class=\"language-rust\">b\n  c</code></pre>d"),
            ("[a](https://a.example/b).", "a (<code>https://a.example/b</code>)."),
            (
                "![](https://a.example) <https://b.example>",
                "<code>https://a.example</code> <code>https://b.example</code>",
            ),
            ("a[.example/b](https://c.example)", "<code>a.example/b</code> (<code>https://c.example</code>)"),
            (
                "e.g. 3.5, b.example or 10.0.0.1/c",
                "e.g. 3.5, <code>b.example</code> or <code>10.0.0.1/c</code>",
            ),
        ] {
            assert_eq!(parts(markdown).iter().map(|part| &part.html).collect::<Vec<_>>(), [html]);
        }
        assert_eq!(parts("[a](https://a.example/?http://b)")[0].plain, "a (HTTPS://a.example/?HTTP://b)");
    }

    #[test]
    fn every_part_fits_an_event_whatever_its_markup() {
        for piece in
            ["你", "\u{1}", "&", "***~~`a`~~*** ", "a.bc ", "```abcdefghijklmnopqrst\na\n```\n", "> a\n\n"]
        {
            let parts = parts(&piece.repeat(4100));
            assert!(!parts.is_empty() && parts.iter().all(Part::fits), "{piece}");
        }
    }
}
