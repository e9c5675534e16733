//! Turns Markdown into steps that the page builds elements from, so that no browser parses it as HTML.
//!
//! Only the tags named here can come out. HTML stays text, and an image becomes a link to it.

#[cfg(test)]
mod fuzz;

use alice_agent::Result;
use axum::Json;
use pulldown_cmark::{Alignment, CodeBlockKind, Event, Options, Tag};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};
use url::Url;

use super::{Operator, Route};

pub const RENDER: Route<Json<Vec<String>>, Vec<Box<RawValue>>> = Route::post("/api/markdown");

/// Deeper nesting is flattened: it could bring a browser's layout down.
const MAX_DEPTH: usize = 24;
/// Text that is longer, or has more steps, is shown as it was written. A step takes some 400 bytes.
const MAX_TEXT_BYTES: usize = 256 << 10;
const MAX_STEPS: usize = 20_000;
/// The remaining texts of a request are shown as written too, once its answer has this size.
const MAX_RENDERED_BYTES: usize = 2 << 20;

pub async fn render(_: Operator, texts: Vec<String>) -> Result<Vec<Box<RawValue>>> {
    let mut renderer = Renderer::default();
    tokio::task::block_in_place(|| texts.iter().map(|text| renderer.render(text)).collect())
}

/// Renders the texts of one answer.
#[derive(Default)]
pub(super) struct Renderer {
    rendered_bytes: usize,
}

impl Renderer {
    pub fn render(&mut self, text: &str) -> Result<Box<RawValue>> {
        let steps = if self.rendered_bytes < MAX_RENDERED_BYTES { steps(text) } else { as_written(text) };
        Ok(to_raw_value(&steps).inspect(|json| self.rendered_bytes += json.get().len())?)
    }
}

fn as_written(text: &str) -> Vec<Value> {
    vec![json!({"tag": "p"}), json!(text), Value::Null]
}

/// A string is text, an object opens an element, and `null` closes the last one opened.
fn steps(text: &str) -> Vec<Value> {
    if text.len() > MAX_TEXT_BYTES {
        return as_written(text);
    }
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let (mut steps, mut table, mut depth) = (Vec::new(), Table::default(), 0);
    for (event, _) in chat_markdown::events(text, options) {
        // A wide table fills in its missing cells, so a few kilobytes could become millions of elements.
        if steps.len() > MAX_STEPS.min(4 * text.len() + 100) {
            return as_written(text);
        }
        match event {
            Event::Start(tag) => {
                depth += 1;
                steps.extend((depth <= MAX_DEPTH).then(|| element(tag, &mut table)));
            }
            Event::End(_) => {
                steps.extend((depth <= MAX_DEPTH).then_some(Value::Null));
                depth -= 1;
            }
            Event::Code(code) => steps.extend([json!({"tag": "code"}), json!(*code), Value::Null]),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => steps.push(json!(*text)),
            Event::SoftBreak | Event::HardBreak => steps.extend([json!({"tag": "br"}), Value::Null]),
            Event::Rule => steps.extend([json!({"tag": "hr"}), Value::Null]),
            Event::TaskListMarker(done) => steps.push(json!(if done { "☑ " } else { "☐ " })),
            _ => {}
        }
    }
    steps
}

#[derive(Default)]
struct Table {
    alignments: Vec<Alignment>,
    column: usize,
    in_head: bool,
}

fn element(tag: Tag, table: &mut Table) -> Value {
    let name = match tag {
        Tag::Heading { level, .. } => return json!({"tag": format!("h{}", (level as u8 + 1).min(6))}),
        Tag::CodeBlock(CodeBlockKind::Fenced(info)) => {
            return json!({"tag": "pre", "language": info.split_whitespace().next()});
        }
        Tag::List(Some(start)) => return json!({"tag": "ol", "start": start}),
        Tag::Link { link_type: pulldown_cmark::LinkType::Email, dest_url, .. } => {
            return link(&format!("mailto:{}", &*dest_url), false);
        }
        Tag::Link { dest_url, .. } => return link(&dest_url, false),
        Tag::Image { dest_url, .. } => return link(&dest_url, true),
        Tag::Table(alignments) => {
            table.alignments = alignments;
            "table"
        }
        Tag::TableHead | Tag::TableRow => {
            (table.column, table.in_head) = (0, matches!(tag, Tag::TableHead));
            "tr"
        }
        Tag::TableCell => {
            let align = match table.alignments.get(table.column) {
                Some(Alignment::Right) => "right",
                Some(Alignment::Center) => "center",
                _ => "left",
            };
            table.column += 1;
            return json!({"tag": if table.in_head { "th" } else { "td" }, "align": align});
        }
        Tag::Paragraph | Tag::HtmlBlock => "p",
        Tag::CodeBlock(CodeBlockKind::Indented) => "pre",
        Tag::BlockQuote(_) => "blockquote",
        Tag::List(None) => "ul",
        Tag::Item => "li",
        Tag::Emphasis => "em",
        Tag::Strong => "strong",
        Tag::Strikethrough => "del",
        _ => "span",
    };
    json!({"tag": name})
}

fn link(target: &str, image: bool) -> Value {
    match Url::parse(target) {
        Ok(url) if matches!(url.scheme(), "http" | "https" | "mailto") => {
            json!({"tag": "a", "href": url.as_str(), "image": image})
        }
        _ => json!({"tag": "span", "image": image}),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_far_larger_than_its_text_stays_text() {
        let text = format!("{}|\n{}|\n{}", "|a".repeat(500), "|-".repeat(500), "x\n".repeat(520));
        assert_eq!(steps(&text), [json!({"tag": "p"}), json!(text), Value::Null]);
        assert_eq!(steps("|a|b|\n|-|-|\n|1|")[0]["tag"], "table");
    }
}
