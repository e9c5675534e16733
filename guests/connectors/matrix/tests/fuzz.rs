//! Fuzzes what she writes against what Matrix's clients do with it, and what she reads against any sender.
//! It is outside `src/`, so that changing it does not make the bundled component stale.
#![allow(dead_code, reason = "it uses a part of each module")]

#[path = "../src/event.rs"]
mod event;
#[path = "../../../../tests/fuzz/fuzzer.rs"]
mod fuzzer;
#[path = "../src/html.rs"]
mod html;
#[path = "../../../../tests/fuzz/markdown.rs"]
mod markdown;
#[path = "../src/message.rs"]
mod message;
#[path = "../src/render.rs"]
mod render;
#[path = "../src/words.rs"]
mod words;

use html5gum::{Token, Tokenizer};
use serde_json::json;

/// The text that the HTML shows, after checking its tags and that no address is outside code.
fn shown(html: &str) -> String {
    let (mut text, mut open) = (String::new(), Vec::new());
    for Ok(token) in Tokenizer::new(html) {
        match token {
            Token::StartTag(tag) if tag.name == b"br" => text.push('\n'),
            Token::StartTag(tag) => {
                let name = String::from_utf8_lossy(&tag.name).into_owned();
                assert!(["strong", "em", "del", "code", "pre", "blockquote"].contains(&&*name), "{html}");
                open.push(name);
            }
            Token::EndTag(tag) => {
                assert_eq!(open.pop().as_deref(), Some(&*String::from_utf8_lossy(&tag.name)))
            }
            Token::String(piece) => {
                let piece = String::from_utf8_lossy(&piece);
                let has_address = piece.contains("://") || piece.contains("example.com");
                assert!(!has_address || open.iter().any(|name| name == "code"), "{html}");
                text += &piece;
            }
            _ => {}
        }
    }
    assert!(open.is_empty(), "{html}");
    text
}

fn letters(text: &str) -> Vec<char> {
    text.chars().filter(|c| c.is_alphanumeric()).map(|c| c.to_ascii_lowercase()).collect()
}

#[test]
fn fuzz_every_part_fits_an_event_and_has_no_address_to_preview() {
    fuzzer::fuzz(1500, &markdown::EXAMPLES, &markdown::WORDS, |markdown| {
        let parts = render::parts(markdown);
        for part in &parts {
            assert!(json!([part.content("m.text"), part.plain]).to_string().len() < 60_000);
            assert!(!part.plain.trim().is_empty() && !part.plain.contains("https://"), "{part:?}");
            assert_eq!(letters(&shown(&part.html)), letters(&part.plain));
        }
        !parts.is_empty()
    });
}

#[test]
fn fuzz_a_preview_cannot_leave_its_block_or_lose_a_letter() {
    fuzzer::fuzz(1000, &markdown::EXAMPLES, &markdown::WORDS, |preview| {
        let fence = "`".repeat(preview.matches('`').count() + 3);
        let parts = render::parts(&format!("{fence}diff\n{preview}\n{fence}"));
        for part in &parts {
            let inside = part.html.strip_prefix("<pre><code class=\"language-diff\">");
            let inside = inside.and_then(|html| html.strip_suffix("</code></pre>"));
            assert!(inside.is_some_and(|inside| !inside.contains('<')), "{part:?}");
        }
        assert_eq!(
            letters(&parts.iter().map(|part| shown(&part.html)).collect::<String>()),
            letters(preview)
        );
        !parts.is_empty()
    });
}

#[test]
fn what_is_not_markup_keeps_every_character() {
    for text in markdown::NOT_MARKUP {
        assert_eq!(render::parts(text).iter().map(|part| shown(&part.html)).collect::<Vec<_>>(), [text]);
    }
}

#[test]
fn fuzz_any_event_is_read_and_mentions_her_only_if_it_names_her() {
    let examples = [
        r#"{"type":"m.room.message","content":{"msgtype":"m.text","body":"> <@a:x> q\n\nAl: `b` !stop","formatted_body":"<mx-reply>q</mx-reply><a href=\"https://matrix.to/#/@bot:x\">Al</a>: <code>b</code>","m.relates_to":{"m.in_reply_to":{"event_id":"$a"}}}}"#,
        r#"{"type":"m.room.message","content":{"msgtype":"m.audio","body":"@bot:x é","filename":"a.ogg","url":"mxc://x/a","info":{"duration":1500},"org.matrix.msc3245.voice":{},"m.mentions":{"user_ids":["@bot:x"]}}}"#,
        r#"{"type":"m.poll.start","content":{"m.poll":{"question":"Tea?"},"m.relates_to":{"rel_type":"m.thread","event_id":"$a"}},"unsigned":{"m.relations":{"m.replace":{"content":{"m.new_content":{}}}}}}"#,
    ];
    let pieces = ["@bot:x", "<code>", "</a>", "<blockquote>", "```", "\\n> ", "\\ud800", "&#0;", "m.text"];
    let me = words::Me { id: "@bot:x".into(), handle: "alice".into() };
    fuzzer::fuzz(4000, &examples, &pieces, |json| {
        let Ok(event) = serde_json::from_str::<event::Event>(json) else { return false };
        let content = message::read(&event.kind, event.latest_content(), &me);
        assert!(!content.mentioned || json.contains("bot"));
        assert!(event.related("m.thread").is_none_or(event::is_id));
        true
    });
}

#[test]
fn an_event_too_deep_to_read_is_said_to_be_unreadable_and_fails_no_other() {
    let deep = format!(r#"{{"a":{}{}}}"#, "[".repeat(5000), "]".repeat(5000));
    let json = format!(r#"{{"events":[{{"type":"m.room.message","content":{deep}}},{{"event_id":"$b"}}]}}"#);
    let events = serde_json::from_str::<event::Events>(&json).unwrap().events;
    let me = words::Me { id: "@bot:x".into(), handle: "alice".into() };
    assert_eq!(message::read(&events[0].kind, &events[0].content, &me).text, chat_kit::outline::UNREADABLE);
    assert_eq!(events[1].id, "$b");
}
