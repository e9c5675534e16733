//! Reads Markdown into styled text, for a service that has a format of its own.

use pulldown_cmark::{CodeBlockKind, Event, LinkType, Options, Tag, TagEnd};

use crate::styled::{Style, Styled};

/// Where a service lets a span of code be. Anywhere else it becomes ordinary text.
#[derive(Clone, Copy, PartialEq)]
pub enum CodeIn {
    AnyStyle,
    QuoteOnly,
}

pub fn read(markdown: &str, code_in: CodeIn) -> Styled {
    let mut reader = Reader::default();
    let options = Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TABLES;
    let mut events = chat_markdown::events(markdown, options);
    while let Some((event, range)) = events.next() {
        match event {
            Event::Start(tag) if is_shown_as_written(&tag) => {
                let is_table = matches!(tag, Tag::Table(_));
                reader.start(is_table.then_some(2), is_table.then(|| Style::block("")));
                reader.styled.text += &markdown[range.clone()];
                reader.styled.close();
                events.find(|(event, at)| *event == Event::End(tag.to_end()) && *at == range);
            }
            Event::Start(tag) => reader.enter(tag),
            Event::End(tag) => reader.leave(tag),
            Event::Code(code) => {
                let is_free =
                    code_in == CodeIn::AnyStyle || !reader.styled.is_in(|style| *style != Style::Quote);
                reader.start(None, is_free.then_some(Style::Code));
                reader.styled.text += &code;
                reader.styled.close();
            }
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => reader.styled.text += &text,
            Event::SoftBreak | Event::HardBreak => reader.styled.text.push('\n'),
            Event::Rule => {
                reader.break_lines(2);
                reader.styled.text += "———";
            }
            _ => {}
        }
    }
    reader.styled
}

/// A chat has no tables, `<ann@example.com>` keeps its brackets, and a link that cannot be one
/// keeps its address.
fn is_shown_as_written(tag: &Tag) -> bool {
    match tag {
        Tag::Link { link_type: LinkType::Email, .. } | Tag::Table(_) => true,
        Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => Style::link(dest_url).is_none(),
        _ => false,
    }
}

#[derive(Default)]
struct Reader {
    styled: Styled,
    /// For each open list, its next number if it has numbers.
    lists: Vec<Option<u64>>,
    /// Where the text of the latest item or quote begins. A block there needs no line of its own.
    fresh_at: usize,
    /// Where the latest link begins, and its address.
    link: (usize, String),
}

impl Reader {
    fn enter(&mut self, tag: Tag) {
        match tag {
            Tag::Heading { .. } => self.start(Some(2), Some(Style::Bold)),
            Tag::CodeBlock(CodeBlockKind::Fenced(info)) => self.start(Some(2), Some(Style::block(&info))),
            Tag::CodeBlock(CodeBlockKind::Indented) => self.start(Some(2), Some(Style::block(""))),
            Tag::BlockQuote(_) => {
                self.start(Some(2), Some(Style::Quote));
                self.fresh_at = self.styled.text.len();
            }
            Tag::List(first) => {
                self.break_lines(if self.lists.is_empty() { 2 } else { 1 });
                self.lists.push(first);
            }
            Tag::Item => self.start_item(),
            Tag::Strong => self.start(None, Some(Style::Bold)),
            Tag::Emphasis => self.start(None, Some(Style::Italic)),
            Tag::Strikethrough => self.start(None, Some(Style::Strike)),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.start(None, Style::link(&dest_url));
                self.link = (self.styled.text.len(), dest_url.to_string());
            }
            _ => self.start(Some(2), None),
        }
    }

    fn leave(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::List(_) => drop(self.lists.pop()),
            TagEnd::Item => self.fresh_at = 0,
            TagEnd::Link | TagEnd::Image if self.link.0 == self.styled.text.len() => {
                self.styled.text += &self.link.1;
                self.styled.close();
            }
            _ => self.styled.close(),
        }
    }

    fn start(&mut self, line_breaks: Option<usize>, style: Option<Style>) {
        self.break_lines(line_breaks.unwrap_or(0));
        self.styled.open(style);
    }

    fn start_item(&mut self) {
        self.break_lines(1);
        self.styled.text += &"  ".repeat(self.lists.len().clamp(1, 8) - 1);
        match self.lists.last_mut() {
            Some(Some(number)) => {
                self.styled.text += &format!("{number}. ");
                *number += 1;
            }
            _ => self.styled.text += "• ",
        }
        self.fresh_at = self.styled.text.len();
    }

    fn break_lines(&mut self, wanted: usize) {
        let text = &mut self.styled.text;
        if text.len() != self.fresh_at {
            let present = text.len() - text.trim_end_matches('\n').len();
            *text += &"\n".repeat(wanted.saturating_sub(present));
        }
    }
}
