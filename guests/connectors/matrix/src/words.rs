//! A message's words as their sender typed them, with her mention spelled as `@handle`.
//!
//! They come from the plain body, since a client's Markdown takes characters from the HTML, as in `2*3*4`.

use std::collections::BTreeSet;

use chat_kit::{outline, quote};
use pulldown_cmark::{Event, Parser, Tag};
use serde_json::{Value, json};

use crate::html::Html;

/// The most pieces of code, and the most links, that are compared with the body.
const MAX_COMPARED: usize = 100;

pub struct Me {
    pub id: String,
    pub handle: String,
}

pub struct Words {
    pub text: String,
    pub mentioned: bool,
    /// What only the HTML shows, as paragraphs.
    pub extras: Vec<String>,
}

impl Words {
    pub fn read(content: &Value, me: &Me) -> Self {
        let mut body = content["body"].as_str().unwrap_or_default();
        if content["m.relates_to"].get("m.in_reply_to").is_some() {
            body = without_fallback(body);
        }
        let html = Html::read(content["formatted_body"].as_str().unwrap_or_default());
        let pills: Vec<_> = html.links.iter().filter(|link| link.user().as_ref() == Some(&me.id)).collect();
        // Where a client lists its mentions, a pill that it leaves out was only copied, as in a forward.
        let is_listed = content.get("m.mentions").map(|mentions| {
            mentions["user_ids"].as_array().is_some_and(|users| users.iter().any(|user| *user == *me.id))
        });
        let pill = pills.iter().find(|pill| !pill.is_quoted).filter(|_| is_listed != Some(false));

        let (mut text, handle) = (with_code_marked(body, &html), format!("@{}", me.handle));
        let is_named = !pills.is_empty() || text.contains(&me.id);
        if let Some(pill) = pill {
            let spellings = [format!("[{}]({})", pill.text, pill.address), me.id.clone(), pill.text.clone()];
            text = spellings
                .iter()
                .find_map(|spelling| replace_in_prose(&text, spelling, &handle, 1))
                .unwrap_or(text);
        }
        let spelled_out = replace_in_prose(&text, &me.id, &handle, usize::MAX);
        let is_only_quoted = is_named && spelled_out.is_none();
        let mentioned = pill.is_some() || is_listed == Some(true) && !is_only_quoted;
        Self { text: spelled_out.unwrap_or(text), mentioned, extras: extras(body, &html) }
    }
}

/// Older clients start a reply with a quote of the message that it answers.
fn without_fallback(body: &str) -> &str {
    if !body.starts_with("> <") && !body.starts_with("> * <") {
        return body;
    }
    let quote: usize =
        body.split_inclusive('\n').take_while(|line| line.starts_with('>')).map(str::len).sum();
    body[quote..].trim_start_matches('\n')
}

/// Some clients strip the markup from the body, where a name that was in code or a quote would become a mention.
fn with_code_marked(body: &str, html: &Html) -> String {
    if body.contains('`') || body.lines().any(|line| line.starts_with('>')) {
        return body.into();
    }
    let (mut marked, mut rest) = (String::new(), body);
    for piece in
        html.quoted.iter().map(|piece| piece.trim()).filter(|piece| piece.contains('@')).take(MAX_COMPARED)
    {
        if let Some((before, after)) = rest.split_once(piece) {
            let is_block = piece.contains('\n');
            let code =
                if is_block { format!("\n{}\n", quote::code_block("", piece)) } else { quote::code(piece) };
            marked.extend([before, &code]);
            rest = after;
        }
    }
    marked + rest
}

/// Replaces a name where it stands alone, outside code and quotes. `None` if it is nowhere.
fn replace_in_prose(text: &str, name: &str, with: &str, most: usize) -> Option<String> {
    if name.trim().is_empty() || !text.contains(name) {
        return None;
    }
    let mut is_quoted = vec![false; text.len()];
    for (event, range) in Parser::new(text).into_offset_iter() {
        if matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(_) | Tag::BlockQuote(_)))
            && is_quoted.get(range.start) == Some(&false)
        {
            is_quoted[range].fill(true);
        }
    }
    let stands_alone = |at: &usize| {
        let after = &text[at + name.len()..];
        !is_quoted[*at]
            && !text[..*at].ends_with(|c: char| c.is_ascii_alphanumeric() || c == '/' || c == '@')
            && !after
                .strip_prefix(['.', '-'])
                .unwrap_or(after)
                .starts_with(|c: char| c.is_ascii_alphanumeric())
    };
    let (mut replaced, mut copied) = (String::new(), 0);
    for at in text.match_indices(name).map(|(at, _)| at).filter(stands_alone).take(most) {
        replaced.extend([&text[copied..at], with]);
        copied = at + name.len();
    }
    (copied > 0).then(|| replaced + &text[copied..])
}

fn extras(body: &str, html: &Html) -> Vec<String> {
    fn words(text: &str) -> BTreeSet<&str> {
        text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect()
    }
    let links = html.links.iter().filter(|link| link.user().is_none()).take(MAX_COMPARED);
    let mut extras: Vec<_> = links
        .filter(|link| !body.contains(&link.address))
        .map(|link| outline::line("link", Some(json!({"text": link.text, "url": link.address}))))
        .collect();
    if !words(&html.text).is_subset(&words(body)) {
        extras.push(format!("Shown with its formatting, it reads:\n{}", quote::fenced(html.text.trim())));
    }
    extras
}

#[cfg(test)]
mod tests {
    use super::*;

    const PILL: &str = r#"<a href="https://matrix.to/#/%40bot%3Ax.org">Al</a>"#;

    fn read(body: &str, html: &str, listed: Option<&[&str]>) -> Words {
        let mut content = json!({"body": body, "formatted_body": html});
        if let Some(users) = listed {
            content["m.mentions"] = json!({"user_ids": users});
        }
        Words::read(&content, &Me { id: "@bot:x.org".into(), handle: "alice".into() })
    }

    #[test]
    fn her_mention_is_spelled_as_her_handle_but_not_in_code_or_a_quote() {
        let her = Some(&["@bot:x.org"][..]);
        for (body, html, listed, text, mentioned) in [
            ("Also Al: hi", format!("Also {PILL}: hi"), her, "Also @alice: hi", true),
            ("Al: hi", format!("{PILL}: hi"), None, "@alice: hi", true),
            ("[Al](https://matrix.to/#/%40bot%3Ax.org) hi", format!("{PILL} hi"), her, "@alice hi", true),
            ("hi", String::new(), her, "hi", true),
            ("@bot:x.org, not @bot:x.org.uk", String::new(), None, "@alice, not @bot:x.org.uk", false),
            ("Al: forwarded", format!("{PILL}: forwarded"), Some(&[][..]), "Al: forwarded", false),
            ("`@bot:x.org`", "<code>@bot:x.org</code>".into(), her, "`@bot:x.org`", false),
            ("> Al: hi", format!("<blockquote>{PILL}: hi</blockquote>"), her, "> Al: hi", false),
            ("type @alice", "type <code>@alice</code>".into(), None, "type `@alice`", false),
            ("so?", format!("<mx-reply>{PILL}</mx-reply>so?"), None, "so?", false),
        ] {
            let words = read(body, &html, listed);
            assert_eq!((&*words.text, words.mentioned, words.extras.len()), (text, mentioned, 0), "{body}");
        }
    }

    #[test]
    fn what_only_the_html_shows_is_added() {
        assert!(read("2*3*4", "2<em>3</em>4", None).extras.is_empty());
        assert_eq!(
            read("see this", r#"see <a href="https://a.example/?b&amp;c">this</a>"#, None).extras,
            [r#"[link: `{"text":"this","url":"https://a.example/?b&c"}`]"#]
        );
        assert!(read("a table", "<td>@alice</td><td>7</td>", None).extras[0].ends_with("> @alice 7\n```"));
    }
}
