//! Turns what someone wrote on Slack into Markdown, from its rich text or else from its `mrkdwn`.

use alice_sdk::Value;
use chat_kit::{outline, quote};

use crate::render::unescape;

/// Gives the name of a person or a channel, by its id.
pub type Names<'a> = &'a mut dyn FnMut(&str) -> Option<String>;

pub struct Words<'a> {
    me: &'a str,
    handle: &'a str,
    names: Names<'a>,
    /// Whether she was mentioned outside code and quotes.
    pub mentioned: bool,
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Slack makes a link of anything that looks like one, such as `notes.md`. That is shown as it was typed.
fn link(url: &str, label: &str) -> String {
    let is_as_typed =
        ["", "http://", "mailto:", "tel:"].iter().any(|scheme| url.strip_prefix(scheme) == Some(label));
    match label {
        "" => url.into(),
        _ if is_as_typed => label.into(),
        _ => format!("[{label}]({url})"),
    }
}

impl<'a> Words<'a> {
    pub fn new(me: &'a str, handle: &'a str, names: Names<'a>) -> Self {
        Self { me, handle, names, mentioned: false }
    }

    pub fn name(&mut self, id: &str) -> Option<String> {
        (self.names)(id)
    }

    /// A message's own words. People see its `text` only if it has no rich text.
    pub fn of(&mut self, message: &Value) -> String {
        let rich = items(&message["blocks"]).iter().filter(|block| block["type"] == "rich_text");
        let containers: Vec<_> =
            rich.flat_map(|block| items(&block["elements"])).map(|each| self.container(each)).collect();
        if containers.is_empty() {
            return self.mrkdwn(message["text"].as_str().unwrap_or_default());
        }
        containers.iter().map(|text| text.strip_suffix('\n').unwrap_or(text)).collect::<Vec<_>>().join("\n")
    }

    /// A name must not read as her handle, so it has no `@`.
    fn mention(&mut self, sigil: char, id: &str, label: &str, counts: bool) -> String {
        if id == self.me {
            self.mentioned |= counts;
            return format!("@{}", self.handle);
        }
        let name = if label.is_empty() { self.name(id) } else { Some(label.into()) };
        let name = name.map(|name| format!(" ({})", name.replace(['@', '`', '\n'], ""))).unwrap_or_default();
        format!("<{sigil}{id}>{name}")
    }

    fn container(&mut self, container: &Value) -> String {
        let elements = items(&container["elements"]);
        match container["type"].as_str().unwrap_or_default() {
            "rich_text_preformatted" => {
                let code: String = elements.iter().map(|element| self.bare(element, false)).collect();
                quote::code_block(container["language"].as_str().unwrap_or_default(), &code)
            }
            "rich_text_quote" => {
                self.inline(elements, false).lines().flat_map(|line| ["> ", line, "\n"]).collect()
            }
            "rich_text_list" => {
                let indent = "   ".repeat(container["indent"].as_u64().unwrap_or(0).min(8) as usize);
                // A list with a border is in a quote.
                let is_quoted = container["border"].as_u64().is_some_and(|border| border > 0);
                let first = container["offset"].as_u64().unwrap_or(0).min(u32::MAX.into()) + 1;
                let item = |(number, item): (u64, &Value)| {
                    let marker =
                        if container["style"] == "ordered" { format!("{number}.") } else { "-".into() };
                    let text =
                        format!("{indent}{marker} {}", self.inline(items(&item["elements"]), !is_quoted));
                    if is_quoted { format!("> {}\n", text.replace('\n', "\n> ")) } else { text + "\n" }
                };
                (first..).zip(elements).map(item).collect()
            }
            "rich_text_section" => self.inline(elements, true),
            kind => outline::line(kind, Some(container.clone())),
        }
    }

    /// `counts` says whether a mention here is the sender's own.
    fn inline(&mut self, elements: &[Value], counts: bool) -> String {
        let mut written = String::new();
        for run in elements.chunk_by(|one, next| one["style"] == next["style"]) {
            let has = |name: &str| run[0]["style"][name] == true;
            let text: String = run.iter().map(|element| self.bare(element, counts && !has("code"))).collect();
            let text = if has("code") { quote::code(&text) } else { text };
            let markers = [("strike", "~~"), ("bold", "**"), ("italic", "*")];
            let opener: String =
                markers.iter().filter(|(name, _)| has(name)).map(|(_, marker)| *marker).collect();
            let closer: String = opener.chars().rev().collect();
            written += &match text.trim() {
                "" => text,
                words => text.replacen(words, &format!("{opener}{words}{closer}"), 1),
            };
        }
        written
    }

    /// An element without its style.
    fn bare(&mut self, element: &Value, counts: bool) -> String {
        let field = |name: &str| element[name].as_str().unwrap_or_default();
        match field("type") {
            "text" => field("text").into(),
            "link" => link(field("url"), field("text")),
            "user" => self.mention('@', field("user_id"), "", counts),
            "channel" => self.mention('#', field("channel_id"), "", counts),
            "broadcast" => format!("@{}", field("range")),
            "emoji" => {
                let character = |code| u32::from_str_radix(code, 16).ok().and_then(char::from_u32);
                let emoji: Option<String> = field("unicode").split('-').map(character).collect();
                emoji.unwrap_or_else(|| format!(":{}:", field("name")))
            }
            kind => outline::line(kind, outline::details(element, |name| name == "type" || name == "style")),
        }
    }

    /// Its markers are close enough to Markdown's, so only what stands in angle brackets is rewritten.
    fn mrkdwn(&mut self, text: &str) -> String {
        let (mut written, mut at) = (String::new(), 0);
        // Where the code or the quote that `at` is in ends.
        let (mut code_end, mut quote_end) = (0, 0);
        while let Some(first) = text[at..].chars().next() {
            let rest = &text[at..];
            let line = || rest.split('\n').next().unwrap_or(rest);
            if at >= code_end && (at == 0 || text[..at].ends_with('\n')) {
                if rest.starts_with("&gt;&gt;&gt;") {
                    quote_end = text.len();
                } else if rest.starts_with("&gt;") || first == '>' {
                    quote_end = quote_end.max(at + line().len());
                }
            }
            if first == '`' && at >= code_end {
                let (ticks, within) = if rest.starts_with("```") { ("```", rest) } else { ("`", line()) };
                code_end =
                    at + within[ticks.len()..].find(ticks).map_or(0, |inside| inside + 2 * ticks.len());
            }
            let inside = rest.strip_prefix('<').and_then(|rest| {
                rest.find(['<', '>', '\n'])
                    .filter(|&end| rest[end..].starts_with('>'))
                    .map(|end| &rest[..end])
            });
            let escape = ["&lt;", "&gt;", "&amp;"].into_iter().find(|escape| rest.starts_with(escape));
            let length =
                inside.map(|inside| inside.len() + 2).or(escape.map(str::len)).unwrap_or(first.len_utf8());
            written += &match inside {
                Some(inside) => self.entity(&unescape(inside), at >= code_end.max(quote_end)),
                None => unescape(&rest[..length]),
            };
            at += length;
        }
        written
    }

    fn entity(&mut self, inside: &str, counts: bool) -> String {
        let (target, label) = inside.split_once('|').unwrap_or((inside, ""));
        match target.split_at_checked(1) {
            Some(("@", id)) => self.mention('@', id, label, counts),
            Some(("#", id)) => self.mention('#', id, label, counts),
            Some(("!", range @ ("here" | "channel" | "everyone"))) => format!("@{range}"),
            // A group or a date.
            Some(("!", _)) if !label.is_empty() => self.mention('!', &target[1..], label, false),
            _ if target.contains(':') => link(target, label),
            _ => format!("<{inside}>"),
        }
    }
}

#[cfg(test)]
mod tests {
    use alice_sdk::json;

    use super::*;

    fn read(message: &Value) -> (String, bool) {
        let mut names = |id: &str| (id == "U2").then(|| "@alice two".to_owned());
        let mut words = Words::new("U9", "alice", &mut names);
        (words.of(message), words.mentioned)
    }

    #[test]
    fn only_her_own_mention_counts_and_only_outside_code_and_quotes() {
        for text in ["<@U9>", "`a` <@U9|bot>", "` <@U9>", "&gt; a\n<@U9>", "```\n&gt;&gt;&gt;``` <@U9>"] {
            assert!(read(&json!({"text": text})).1, "{text}");
        }
        for text in [
            "<@U99> <!here>",
            "`<@U9>`",
            "a ```\n<@U9>```",
            "&gt; <@U9>",
            "&gt;&gt;&gt; a\n<@U9>",
            "&lt;@U9&gt;",
        ] {
            assert!(!read(&json!({"text": text})).1, "{text}");
        }
    }

    #[test]
    fn entities_read_as_people_see_them() {
        let text =
            "<@U2> <#C1|general> <!here> <https://a.example/?a&amp;b|it> <http://a.md|a.md> &amp;lt; <b";
        assert_eq!(
            read(&json!({"text": text})).0,
            "<@U2> (alice two) <#C1> (general) @here [it](https://a.example/?a&b) a.md &lt; <b"
        );
    }
}
